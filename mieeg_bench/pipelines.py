"""What pipeline files import. Doing so also registers the paradigms that they name with MOABB."""

from importlib import import_module
from typing import Any, Self

import numpy as np
from pyriemann.estimation import Covariances
from sklearn.base import BaseEstimator, TransformerMixin

import mieeg_bench.paradigms  # noqa: F401
from mieeg_bench.core.inputs import as_trials
from mieeg_bench.training import NetworkClassifier
from mieeg_bench.training.batches import as_in_training, in_memory
from mieeg_bench.training.ensemble import TangentAndNetwork

__all__ = ["Covariances", "NetworkClassifier", "TangentAndNetwork"]


class ToTrials(TransformerMixin, BaseEstimator):
    """A pipeline's first step, which turns `Epochs` into an array of microvolts that has names."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Note the channels and the rate."""
        self.info_ = as_trials(X)[1]
        return self

    def transform(self, X: Any) -> Any:
        """Later steps may know channels by their position alone, so they come as in `fit`."""
        trials = as_in_training(in_memory(X), self.info_)
        return trials if self.info_.sfreq else np.asarray(trials)


def __getattr__(name: str) -> Any:
    if name == "SymmetricTangentClassifier":  # its package imports braindecode
        return getattr(import_module("mieeg_bench.models.symmetric"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
