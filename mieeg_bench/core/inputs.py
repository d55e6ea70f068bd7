"""The forms in which trials reach our classifiers."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import mne
import numpy as np

from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import TrialInfo, Trials, join_runs
from mieeg_bench.errors import InputError

Input: TypeAlias = np.ndarray | mne.BaseEpochs | TrialSet | list[mne.BaseEpochs]


def with_channels(values: np.ndarray, ch_names: Sequence[str], sfreq: float) -> Trials:
    """Return an array (trials, channels, times) of microvolts that knows its channels and rate.

    It keeps them when scikit-learn cuts it into folds.
    """
    if np.ndim(values) != 3 or np.shape(values)[1] != len(ch_names) or not sfreq > 0:
        raise InputError(
            f"Got the shape {np.shape(values)} and {len(ch_names)} names at {sfreq} Hz. Pass "
            "(trials, channels, times), a name for each channel, and the rate."
        )
    return Trials(values, TrialInfo(tuple(ch_names), float(sfreq), np.shape(values)[2]))


def as_trials(X: Input) -> tuple[Trials | TrialSet, TrialInfo]:
    """Describe any input. A bare array gets numbered channels and a rate of 0."""
    if isinstance(X, TrialSet):  # checked when they were loaded
        return X, X.info
    if isinstance(X, list) and X and isinstance(X[0], mne.BaseEpochs):  # as scikit-learn cuts them
        parts: Any = [(f"Trial {number}", as_trials(one)[0]) for number, one in enumerate(X)]
        return as_trials(join_runs(parts))
    if isinstance(X, mne.BaseEpochs):
        names = [X.ch_names[index] for index in mne.pick_types(X.info, eeg=True)]
        info = TrialInfo(tuple(names), X.info["sfreq"], len(X.times))
        trials = Trials(X.get_data(names, units="uV", verbose="error"), info)
    elif isinstance(X, Trials) and X.info is not None:
        trials, info = X, X.info
    else:
        values = np.asarray(X)
        if values.ndim != 3:
            raise InputError(
                f"Expected trials (trials, channels, times), not an array of shape {values.shape}. "
                "A paradigm's features must reach the classifier unchanged."
            )
        numbers = tuple(f"unnamed {index:04}" for index in range(values.shape[1]))
        info = TrialInfo(numbers, 0.0, values.shape[2])
        trials = Trials(values, info)
    if len(trials) == 0:
        raise InputError("There are no trials.")
    for number, trial in enumerate(np.asarray(trials)):
        if not np.isfinite(trial).all():
            raise InputError(f"Trial {number} holds NaN or infinite values. Remove or repair it.")
    return trials, info
