"""Finding out whether a pipeline predicts a test trial from other test trials too.

A few trials are predicted apart from the rest. Rounding, randomness and a need for more trials can
change the outcome as well. So a change only counts if it also shows in a batch of the same size
and order, with the same seeds, in which the other trials' signal is replaced.
"""

from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from math import ceil

import numpy as np
import pandas as pd
import torch
from sklearn.pipeline import Pipeline

from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.fitting.estimator import seed_globally
from mieeg_bench.store.access import Access
from mieeg_bench.training.prediction import decide_all

_FEW = 8  # trials
_ROUNDING = 2e-5  # of a probability's logarithm
_LEAST_PROBABILITY = 1e-9
_TIMES_THE_NOISE = 5
_REPEATED = 64  # predictions, among which randomness would show


class AccessProbe:
    """Made before the pipeline sees a test trial, since it may remember what it saw."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._is_copy = pipeline, False
        # Copying a network builds it, which draws random numbers.
        with suppress(Exception), torch.random.fork_rng(devices=[]):
            self._pipeline, self._is_copy = deepcopy(pipeline), True

    def find(self, train: TrialSet, test: TrialSet, predictions: pd.DataFrame) -> Access | None:
        """Return what the pipeline used of `test` for these predictions, or None if it is unclear.

        `train` and `test` are parts of one set of trials.
        """
        chosen = np.searchsorted(test.classes, predictions["predicted"])
        probabilities = np.column_stack([predictions[f"p_{name}"] for name in test.classes])
        access = self._find(train, test, _as_numbers(chosen, probabilities))
        # Without a copy, what it remembers of the test trials stays hidden.
        return None if access == "none" and not self._is_copy else access

    def _find(self, train: TrialSet, test: TrialSet, together: np.ndarray) -> Access | None:
        # Trials that look alike, and barely so, have the most to lose from standing alone.
        usual_class = np.bincount(together[:, 0].astype(int)).argmax()
        alike = np.flatnonzero(together[:, 0] == usual_class)[::-1]
        alike = alike[np.argsort(together[alike, 1:].max(1), kind="stable")][: ceil(len(test) / 2)]
        few = alike[:_FEW]
        with suppress(Exception):  # it may need more trials
            apart = self._predict(test.take(few))
            if np.abs(apart - together[few]).max() <= _ROUNDING:
                return "none"
            half = np.arange(ceil(len(few) / 2), len(few))
            if self._with_others(test.take(few), half, train, apart) == "unlabelled":
                return "unlabelled"
        with suppress(Exception):
            return self._with_others(test, alike, train, self._predict(test))
        return None

    def _with_others(
        self, batch: TrialSet, kept: np.ndarray, train: TrialSet, usual: np.ndarray
    ) -> Access | None:
        """Put training trials in the place of all but the `kept`, and see if these change."""
        of_one_class = train.y == usual[kept[0], 0]  # which moves the batch furthest
        places = np.resize(train.places[of_one_class], batch.places.shape)
        places[kept] = batch.places[kept]
        change = np.abs(self._predict(replace(batch, places=places)) - usual)[kept]
        if change.max() <= _ROUNDING:
            return "none"
        # Finely graded probabilities show randomness at once. Votes and classes can hide it.
        is_graded = len(np.unique(usual[:, 1:], axis=0)) > max(2, len(usual) / 2)
        repeats = [np.abs(self._predict(batch) - usual)]
        if not is_graded or repeats[0].max() > _ROUNDING:
            repeats += [
                np.abs(self._predict(batch) - usual) for _ in range(_REPEATED // len(batch))
            ]
        noise = np.concatenate(repeats)
        if noise.max() <= _ROUNDING:
            return "unlabelled"
        is_clear = change[:, 1:].max() > _TIMES_THE_NOISE * noise[:, 1:].max() + _ROUNDING
        return "unlabelled" if is_clear else None

    def _predict(self, trials: TrialSet) -> np.ndarray:
        pipeline = deepcopy(self._pipeline) if self._is_copy else self._pipeline
        seed_globally(0)
        return _as_numbers(*decide_all(pipeline, trials))


def _as_numbers(chosen: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return each trial's class, and the logarithms of its probabilities or else zeros.

    In logarithms, a change also shows where the pipeline is all but certain.
    """
    return np.column_stack([chosen, np.nan_to_num(np.log(probabilities + _LEAST_PROBABILITY))])
