"""Keeping sliding windows that overlap on one side of every split."""

import numpy as np
import pandas as pd

from mieeg_bench.core.trial_set import TrialSet, are_windows
from mieeg_bench.errors import InputError
from mieeg_bench.preprocessing.settings import REST, Online
from mieeg_bench.signal.commands import rest_seconds
from mieeg_bench.training.batches import MIN_SUBJECTS

_RUN = ["subject", "session", "run"]
_OVERLAPPING = 4  # training windows that hold one sample, at most
_LEAST_REST = 10  # seconds


def apart(
    table: pd.DataFrame, train: np.ndarray, test: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Take from the training side each window that shares a sample or a trial with a tested one."""
    if not are_windows(table):
        return train, test
    runs = table.groupby(_RUN, sort=False).ngroup().to_numpy()
    starts, ends, cues = (table[name].to_numpy(float) for name in ("onset", "time", "cue"))
    is_cued, keep = (table["label"] != REST).to_numpy(), np.ones(len(train), bool)
    for run in np.intersect1d(runs[train], runs[test]):
        positions, tested = np.flatnonzero(runs[train] == run), np.sort(test[runs[test] == run])
        own = train[positions]
        overlaps = np.searchsorted(starts[tested], ends[own], "right") > np.searchsorted(
            ends[tested], starts[own]
        )
        same_trial = is_cued[own] & np.isin(cues[own], cues[tested[is_cued[tested]]])
        keep[positions] = ~(overlaps | same_trial)
    return train[keep], test


def for_training(trials: TrialSet) -> TrialSet:
    """Return the windows to train on: thinned in time, and with no more rest than a class has.

    With few people, pipelines validate on single windows. Then none of them overlap.
    """
    if not trials.are_windows:
        return trials
    table, chosen = trials.table, []
    share = 1 / _OVERLAPPING if len(np.unique(trials.subjects)) >= MIN_SUBJECTS else 1
    gap = share * trials.seconds - 1e-6
    starts, is_rest = table["onset"].to_numpy(), (table["label"] == REST).to_numpy()
    for rows in table.groupby(_RUN, sort=False).indices.values():
        thinned, free = [], -np.inf
        for row in rows:
            if starts[row] >= free:
                thinned.append(row)
                free = starts[row] + gap
        own = np.array(thinned)
        rest, cued = own[is_rest[own]], own[~is_rest[own]]
        n_rest = min(len(rest), -(-len(cued) // (len(trials.classes) - 1)))
        chosen += [*cued, *rest[np.linspace(0, len(rest) - 1, n_rest).round().astype(int)]]
    return trials.take(np.sort(chosen))


def check_rest(train: pd.DataFrame, online: Online, seconds: float) -> None:
    if (
        online.threshold is None
        and (rest := rest_seconds(train, seconds, online.step)) < _LEAST_REST
    ):
        raise InputError(
            f"online: the training recordings have {rest:.0f} s of rest that lie over "
            f"{seconds:g} s after a cue, too little to choose a rule on. Check `interval`, or "
            "state `threshold`."
        )
