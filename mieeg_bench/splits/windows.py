"""What the training side of an `online` study needs: enough rest, and not too many windows."""

import math

import numpy as np
import pandas as pd

from mieeg_bench.core.trial_kinds import REST, RUN
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.errors import InputError
from mieeg_bench.preprocessing.settings import Online
from mieeg_bench.signal.commands import rest_seconds
from mieeg_bench.training.batches import MIN_SUBJECTS

_OVERLAPPING = 4  # training windows that hold one sample, at most
_LEAST_REST = 10  # seconds


def for_training(trials: TrialSet) -> TrialSet:
    """Return all cued trials, or windows thinned in time and with no more rest than a class has.

    With few people, pipelines validate on single windows. Then none of them overlap.
    """
    if not trials.are_windows:
        return trials
    share = 1 / _OVERLAPPING if len(np.unique(trials.subjects)) >= MIN_SUBJECTS else 1
    starts, labels = trials.table["onset"].to_numpy(), trials.table["label"].to_numpy()
    chosen = []
    for rows in trials.table.groupby(RUN).indices.values():
        rest, cued, free = list[int](), list[int](), -np.inf
        for row in rows:
            if starts[row] >= free:
                (rest if labels[row] == REST else cued).append(row)
                free = starts[row] + (share * trials.seconds - 1e-6)
        n_rest = min(len(rest), math.ceil(len(cued) / (len(trials.classes) - 1)))
        chosen += cued + [rest[round(at)] for at in np.linspace(0, len(rest) - 1, n_rest)]
    return trials.take(np.sort(chosen))


def check_rest(train: pd.DataFrame, online: Online, seconds: float) -> None:
    """Refuse to choose a threshold on too little rest. A command counts for `seconds`."""
    rest = rest_seconds(train, seconds, online.step)
    if online.threshold is None and rest < _LEAST_REST:
        raise InputError(
            f"online: the training recordings have {rest:.0f} s of rest that lie over "
            f"{seconds:g} s after a cue, too little to choose a rule on. Check `interval`, or "
            "state `threshold`."
        )
