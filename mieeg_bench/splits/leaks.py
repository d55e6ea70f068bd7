"""Refusing a test on signal that was trained on: in a fold, in another dataset or by weights."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
from scipy.stats import norm

from mieeg_bench.core.trial_kinds import RUN
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.errors import InputError
from mieeg_bench.evaluations import FoldRows
from mieeg_bench.signal.fingerprints import MAY_SHARE, alike

_CHANCE = 4  # the z-score that a pair of unrelated trials in two short runs can reach
_EVIDENCE = 6  # the sum of z-scores beyond that, which shows one run to be a copy of another
_CLEAR = 1.5  # times better than the other trials of a run, a trial matches its copies
_MOST_COPIES = 0.125  # the part of a run that can be copies of one trial
_FINGERPRINT = "fingerprint:"
_KEPT_LANDMARKS = 3  # of each trial that weights remember


class SharedSignal:
    """The trials that have signal in common.

    Their table has each one's place, `file`, `checksum`, `fingerprint` and `landmarks`, and they
    last `seconds`.
    """

    def __init__(self, trials: pd.DataFrame, seconds: float, across_subjects: bool) -> None:
        self.trials, self.seconds = trials, seconds
        rows = np.arange(len(trials))
        gaps = trials.groupby(RUN, sort=False)["onset"].diff().abs()
        later = rows[gaps < seconds * (1 - MAY_SHARE)]
        groups = [rows] if across_subjects else trials.groupby("subject").indices.values()
        copies = [group[find_copies(trials.iloc[group], seconds)] for group in groups]
        # Each is a key for some rows. The rows that have the same key share their signal.
        self.equal = _repeated(trials["checksum"])
        self.overlapping = _as_keys(np.column_stack([later - 1, later]))
        self.copies = _as_keys(np.vstack(copies))
        self.crops = _repeated(_landmarks_of(trials))

    def check_datasets(self) -> None:
        """Refuse one recording in two datasets, which would be two people."""
        codes, rows = self.trials["dataset"].to_numpy(), np.arange(len(self.trials))
        for code in pd.unique(codes)[:-1]:
            for keys in (self.equal, self.copies, self.crops):
                for one, other in _parted(keys, rows[codes == code], rows[codes != code]):
                    raise InputError(
                        f"{codes[one]} and {codes[other]} hold the same signal: {self._name(one)} "
                        f"and {self._name(other)}. Keep each recording in one dataset."
                    )

    def check(self, folds: list[FoldRows], other_split: str = "use `split: runs`") -> None:
        """Refuse a fold that parts two of them."""
        causes = (
            (self.equal, "are the same signal. Remove the copy of the file."),
            (
                self.overlapping,
                f"overlap, as a trial lasts {self.seconds:g} s. If a marker is repeated, mend it. "
                f"Otherwise shorten the window or {other_split}.",
            ),
            (
                self.crops,
                "overlap: a part of them is the same signal. Keep one version of a recording, and "
                "cut trials that do not overlap. If each trial's N crops follow each other, you "
                "can write `facts: {epochs_per_trial: N}` in the dataset's entry.",
            ),
            (
                self.copies,
                "are the same signal, processed in two ways. Keep one version of the recording.",
            ),
        )
        for keys, cause in causes:
            if keys.empty:
                continue
            for train, test in folds:
                for pair in _parted(keys, train, test):
                    first, second = map(self._name, sorted(pair))
                    raise InputError(
                        f"a fold would train on one and test the other of two trials, {first} and "
                        f"{second}, which {cause}"
                    )

    def _name(self, row: int) -> str:
        trial = self.trials.iloc[row]
        place = "subject {subject}, session {session}, run {run} at {onset:.2f} s".format(**trial)
        return f"{place} ({trial['file']})" if trial["file"] else place


def find_copies(trials: pd.DataFrame, seconds: float) -> np.ndarray:
    """Return the positions (pairs, 2) of trials that are processed copies of each other."""
    found, scores = alike(trials["fingerprint"].tolist())
    (one, other), onsets = found.T, trials["onset"].to_numpy()
    runs = trials.groupby(RUN, sort=False).ngroup().to_numpy()
    pairs = pd.DataFrame({"one": one, "other": other, "z": scores})
    pairs = pairs.assign(one_run=runs[one], other_run=runs[other])
    pairs = pairs[(runs[one] != runs[other]) | (abs(onsets[one] - onsets[other]) >= seconds)]
    pairs = pairs.sort_values("z", ascending=False, kind="stable")
    # A steady artefact makes a good part of a run alike, and none of it stands out.
    is_clear, sizes = pd.Series(True, pairs.index), np.bincount(runs)
    for trial, run in (("one", "other_run"), ("other", "one_run")):
        rank = pairs.groupby([trial, run]).cumcount()
        is_rival = rank >= np.maximum(_MOST_COPIES * sizes[pairs[run]], 1)
        rivals = (pairs["z"] * is_rival).groupby([pairs[trial], pairs[run]]).transform("max")
        is_clear &= pairs["z"] > _CLEAR * rivals
    pairs = pairs[is_clear]
    # The more pairs two runs have, the more some agree by chance. Overlapping windows count once.
    n_pairs = sizes[pairs["one_run"]] * sizes[pairs["other_run"]]
    beyond_chance = (pairs["z"] - np.maximum(norm.isf(1 / n_pairs), _CHANCE)).clip(lower=0)
    is_counted = ~pairs.assign(at=onsets[pairs["one"]] // seconds).duplicated(
        ["one_run", "other_run", "at"]
    )
    by_runs = (beyond_chance * is_counted).groupby([pairs["one_run"], pairs["other_run"]])
    return pairs.loc[by_runs.transform("sum") >= _EVIDENCE, ["one", "other"]].to_numpy(int)


def traces(trials: TrialSet, most: int | None = None) -> set[str]:
    """Return texts by which `find_seen` knows these people and their signal again.

    They hold no signal. With `most`, they are of so many trials, spread over all.
    """
    table = trials.table
    found = set(table.filter(["person", "signature"]).to_numpy().flat)
    if "fingerprint" in table:
        table = trials.kind.spaced(table, trials.seconds)
        table = table.iloc[:: 1 + len(table) // most] if most else table
        found.update(_FINGERPRINT + table["fingerprint"])
        found.update(*(sorted(codes.split())[:_KEPT_LANDMARKS] for codes in table["landmarks"]))
    return found - {""}


def find_seen(trials: TrialSet, seen: Collection[str]) -> pd.DataFrame:
    """Return the rows of the trials whose recording or signal is among the `traces` in `seen`."""
    table, marks = trials.table, _landmarks_of(trials.table)
    rows = {*np.flatnonzero(table["signature"].isin(seen)), *marks.index[marks.isin(seen)]}
    prints = [text.removeprefix(_FINGERPRINT) for text in seen if text.startswith(_FINGERPRINT)]
    as_one_run = pd.DataFrame(
        {"fingerprint": sorted(prints), "onset": trials.seconds * np.arange(len(prints))}
    ).assign(**dict.fromkeys(RUN, ""))
    one, other = find_copies(pd.concat([table, as_one_run]), trials.seconds).T
    rows.update(one[(one < len(table)) & (other >= len(table))])
    return table.iloc[sorted(rows)]


def _landmarks_of(trials: pd.DataFrame) -> pd.Series:
    return trials["landmarks"].reset_index(drop=True).str.split().explode().dropna()


def _repeated(keys: pd.Series) -> pd.Series:
    keys = keys[keys.duplicated(keep=False)]
    return pd.Series(pd.factorize(keys)[0], keys.index)


def _as_keys(pairs: np.ndarray) -> pd.Series:
    return pd.Series(np.arange(len(pairs)).repeat(2), pairs.ravel())


def _parted(
    keys: pd.Series, one_side: np.ndarray, other_side: np.ndarray
) -> Iterator[tuple[int, int]]:
    """Yield pairs of rows that have the same key, one on each side."""
    here, there = keys[np.isin(keys.index, one_side)], keys[np.isin(keys.index, other_side)]
    for row, key in here[here.isin(there)].items():
        yield row, there.index[there == key][0]
