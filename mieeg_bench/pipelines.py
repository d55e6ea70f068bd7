"""What pipeline files import. Doing so also registers the paradigms that they name with MOABB."""

from importlib import import_module
from typing import Any, Self

import numpy as np
from pyriemann.estimation import Covariances
from sklearn.base import BaseEstimator, TransformerMixin

import mieeg_bench.paradigms  # noqa: F401
from mieeg_bench.core.inputs import as_trials
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import pick_channels
from mieeg_bench.errors import InputError
from mieeg_bench.training import NetworkClassifier
from mieeg_bench.training.ensemble import TangentAndNetwork

__all__ = ["Covariances", "NetworkClassifier", "TangentAndNetwork"]


class ToTrials(TransformerMixin, BaseEstimator):
    """A pipeline's first step, which turns `Epochs` into an array of microvolts that has names."""

    def fit(self, X: Any, y: Any = None) -> Self:
        self.info_ = as_trials(X)[1]
        return self

    def transform(self, X: Any) -> Any:
        """Later steps may know channels by their position alone, so they come as in `fit`."""
        trials, info = as_trials(X)
        fitted = getattr(self, "info_", info)  # which older pickles lack
        if bool(info.sfreq) != bool(fitted.sfreq):
            raise InputError(
                "Only one of the training and the test trials has channel names. "
                "Pass both in the same form."
            )
        if info.sfreq != fitted.sfreq:
            raise InputError(f"It was fitted at {fitted.sfreq:g} Hz. Resample the trials to that.")
        if not info.sfreq:
            return np.asarray(trials)
        loaded = trials.load() if isinstance(trials, TrialSet) else trials
        return pick_channels(loaded, fitted.ch_names)


def __getattr__(name: str) -> Any:
    if name == "SymmetricTangentClassifier":  # its package imports braindecode
        return getattr(import_module("mieeg_bench.models.symmetric"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
