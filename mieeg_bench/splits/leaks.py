"""Refusing folds whose test signal is also in their training trials."""

import numpy as np
import pandas as pd

from mieeg_bench.errors import InputError
from mieeg_bench.signal.fingerprints import alike
from mieeg_bench.splits.within_session import Split

_SHARED = 0.05  # the part of a window that two trials may have in common
_CHANCE = 4  # the z-score that a pair of unrelated trials in two runs can reach
_EVIDENCE = 6  # the sum of z-scores beyond that, which shows one run to be a copy of another
_CLEAR = 1.5  # times better than any other, a trial matches its copy


class SharedSignal:
    """The pairs of trials that have signal in common.

    `trials` has each one's place, `file`, `checksum` and `fingerprint`, and they last `seconds`.
    """

    def __init__(self, trials: pd.DataFrame, seconds: float, across_subjects: bool) -> None:
        self.trials, self.seconds = trials, seconds
        rows = pd.Series(np.arange(len(trials)))
        runs = trials.groupby(["subject", "session", "run"], sort=False)
        overlaps = (runs["onset"].diff().abs() < seconds * (1 - _SHARED)).to_numpy()
        self.equal = np.column_stack([rows.groupby(trials["checksum"]).transform("first"), rows])
        self.overlapping = np.column_stack([rows - overlaps, rows])
        groups = (
            [rows.to_numpy()] if across_subjects else trials.groupby("subject").indices.values()
        )
        self.copies = np.vstack([self._copies(own, runs.ngroup().to_numpy()) for own in groups])

    def check_datasets(self) -> None:
        """Refuse one recording in two datasets, which would be two people."""
        pairs, codes = np.vstack([self.equal, self.copies]), self.trials["dataset"].to_numpy()
        for one, other in pairs[codes[pairs[:, 0]] != codes[pairs[:, 1]]]:
            raise InputError(
                f"{codes[one]} and {codes[other]} hold the same signal: {self._name(one)} and "
                f"{self._name(other)}. Keep each recording in one dataset."
            )

    def check(self, folds: list[Split], other_split: str = "use `split: runs`") -> None:
        causes = (
            (self.equal, "are the same signal. Remove the copy of the file."),
            (
                self.overlapping,
                f"overlap, as a trial lasts {self.seconds:g} s. If a marker is repeated, mend it. "
                f"Otherwise shorten the window or {other_split}.",
            ),
            (
                self.copies,
                "are the same signal, processed in two ways. Keep one version of the recording.",
            ),
        )
        for pairs, cause in causes:
            pairs = pairs[pairs[:, 0] != pairs[:, 1]]
            for train, test in folds if len(pairs) else ():
                role = np.zeros(len(self.trials))
                role[train], role[test] = -1, 1
                if len(parted := pairs[role[pairs].prod(1) < 0]):
                    first, second = map(self._name, parted[0])
                    raise InputError(
                        f"a fold would train on one and test the other of two trials, {first} and "
                        f"{second}, which {cause}"
                    )

    def _copies(self, rows: np.ndarray, runs: np.ndarray) -> np.ndarray:
        found, scores = alike(self.trials["fingerprint"].iloc[rows].tolist())
        (one, other), onsets = rows[found].T, self.trials["onset"].to_numpy()
        pairs = pd.DataFrame({"one": one, "other": other, "z": scores})
        pairs = pairs.assign(one_run=runs[one], other_run=runs[other])
        pairs = pairs[
            (runs[one] != runs[other]) | (abs(onsets[one] - onsets[other]) >= self.seconds)
        ]
        # A steady artefact makes many trials alike, and none of them stands out.
        clear = pd.Series(True, pairs.index)
        for keys in (["one", "other_run"], ["other", "one_run"]):
            is_best = pairs.groupby(keys)["z"].rank(method="first", ascending=False) == 1
            runner_up = pairs.assign(z=pairs["z"] * ~is_best).groupby(keys)["z"].transform("max")
            clear &= is_best & (pairs["z"] > _CLEAR * runner_up)
        pairs = pairs.assign(z=pairs["z"] - _CHANCE)[clear]
        evidence = pairs.groupby(["one_run", "other_run"])["z"].transform("sum")
        return pairs.loc[evidence >= _EVIDENCE, ["one", "other"]].to_numpy(int)

    def _name(self, row: int) -> str:
        trial = self.trials.iloc[row]
        place = "subject {subject}, session {session}, run {run} at {onset:.2f} s".format(**trial)
        return f"{place} ({trial['file']})" if trial["file"] else place
