"""Refusing a pipeline that predicts a test trial from other test trials without saying so.

A few trials are predicted apart from the rest. Rounding, randomness and a need for more trials can
change the outcome as well. So a change only counts if it also shows in a batch of the same size
and order, with the same seeds, in which the other trials' signal is replaced.

It misses a change of under 0.002 % in a probability, one too small to change a class where there
are no probabilities, and one that drowns in unseeded randomness. It cannot see the memory of a
pipeline that allows no copy, or that holds a random generator.
"""

import random
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.pipeline import Pipeline, make_pipeline

from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.errors import AccessError
from mieeg_bench.fitting.estimator import seed_globally
from mieeg_bench.study.pipeline_spec import PipelineSpec
from mieeg_bench.training.prediction import decide_all, fresh_copy, predict

_FEW = 8  # trials
_STAND_INS = 32  # training trials, where none is tested
_ROUNDING = 2e-5  # of a probability's logarithm
_LEAST_PROBABILITY = 1e-9
_TIMES_THE_NOISE = 5
_REPEATED = 64  # predictions, among which randomness would show
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random, torch.Generator)


class AccessProbe:
    """Made before the pipeline sees a test trial, since it may remember what it saw."""

    def __init__(self, spec: PipelineSpec, pipeline: Pipeline) -> None:
        self._spec, self._pipeline = spec, pipeline
        if spec.needs_probe:
            self._pipeline = self._fresh()

    def check(self, train: TrialSet, test: TrialSet, predictions: pd.DataFrame) -> None:
        """Raise AccessError if these predictions rest on other test trials, and may not.

        `train` and `test` are parts of one set of trials. The global seeds are set anew.
        """
        if not (self._spec.needs_probe and self._finds_use(train, test, predictions)):
            return
        cure = "Add `test_access: unlabelled` to its entry, or `test_access: causal` if it can take"
        if self._spec.is_online:
            cure = "Add `test_access: causal` to its entry, and it gets"
        raise AccessError(
            f"pipeline {self._spec.name}: its prediction for a trial changes with the other test "
            f"trials, which it does not declare. {cure} one trial a call, in time order."
        )

    def _finds_use(self, train: TrialSet, test: TrialSet, predictions: pd.DataFrame) -> bool:
        chosen = np.searchsorted(test.classes, predictions["predicted"])
        probabilities = np.column_stack([predictions[f"p_{name}"] for name in test.classes])
        together = _as_numbers(chosen, probabilities)
        # Trials that look alike, and barely so, have the most to lose from standing alone.
        alike = np.flatnonzero(chosen == np.bincount(chosen).argmax())[::-1]
        alike = alike[np.argsort(together[alike, 1:].max(1), kind="stable")][: ceil(len(test) / 2)]
        rows = alike[:_FEW]
        with suppress(Exception):  # it may need more trials
            few, used = test.take(rows), self._fresh()
            apart = _predict(used, few)
            is_changed = self._is_clear(np.abs(_predict(used, few) - apart), few, apart)
            if is_changed and not self._holds_generator():  # by its earlier call
                return True
            if np.abs(apart - together[rows]).max() <= _ROUNDING:
                return False
            if self._others_matter(few, np.arange(ceil(len(few) / 2), len(few)), train, apart):
                return True
        with suppress(Exception):
            return self._others_matter(test, alike, train, _predict(self._fresh(), test))
        return False

    def _others_matter(
        self, batch: TrialSet, kept: np.ndarray, train: TrialSet, usual: np.ndarray
    ) -> bool:
        """Put training trials in the place of all but the `kept`, and see if these change."""
        of_one_class = train.y == usual[kept[0], 0]  # which moves the batch furthest
        places = np.resize(train.places[of_one_class], batch.places.shape)
        places[kept] = batch.places[kept]
        change = np.abs(_predict(self._fresh(), replace(batch, places=places)) - usual)
        return self._is_clear(change[kept], batch, usual)

    def _is_clear(self, change: np.ndarray, batch: TrialSet, usual: np.ndarray) -> bool:
        """Tell whether a change from the `usual` predictions is more than their randomness."""
        if change.max() <= _ROUNDING:
            return False
        # Finely graded probabilities show randomness at once. Votes and classes can hide it.
        is_graded = len(np.unique(usual[:, 1:], axis=0)) > max(2, len(usual) / 2)
        for _ in range(1 + _REPEATED // len(batch)):
            noise = np.abs(_predict(self._fresh(), batch) - usual)
            if noise.max() <= _ROUNDING:
                if is_graded:
                    break
            elif change[:, 1:].max() <= _TIMES_THE_NOISE * noise[:, 1:].max() + _ROUNDING:
                return False
        return True

    def _holds_generator(self) -> bool:
        """A random generator of its own moves on with each call, which tells nothing of a trial."""
        parts: dict[int, Any] = {}
        deepcopy(self._pipeline, parts)
        return any(isinstance(part, _GENERATORS) for part in parts.values())

    def _fresh(self) -> Pipeline:
        return fresh_copy(self._pipeline) or self._pipeline


def check_without_test(spec: PipelineSpec, pipeline: Pipeline, trials: TrialSet) -> None:
    """Probe a pipeline on some of the trials, for a decoder or a network that is yet to train."""
    if not spec.needs_probe:
        return
    some = trials.take(np.unique(np.linspace(0, len(trials) - 1, _STAND_INS).astype(int)))
    probe = AccessProbe(spec, pipeline)
    try:
        predictions = predict(fresh_copy(pipeline) or pipeline, some)
    except Exception:  # it may need more trials, or its training
        return
    probe.check(trials, some, predictions)


def check_untrained(spec: PipelineSpec, trials: TrialSet) -> None:
    """Probe a network of the user's before any training, as it can predict without."""
    network = spec.network
    is_users = network is not None and "." in str(network.network) and not network.reads_features
    if is_users and spec.is_plain_network and spec.needs_probe:
        classifier = spec.classifier()
        with classifier.reproducibly():
            classifier.assemble(trials.info, np.arange(len(trials.classes)))
            check_without_test(spec, make_pipeline(classifier), trials)


def _predict(pipeline: Pipeline, trials: TrialSet) -> np.ndarray:
    seed_globally(0)
    return _as_numbers(*decide_all(pipeline, trials))


def _as_numbers(chosen: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return each trial's class, and the logarithms of its probabilities or else zeros.

    In logarithms, a change also shows where the pipeline is all but certain.
    """
    return np.column_stack([chosen, np.nan_to_num(np.log(probabilities + _LEAST_PROBABILITY))])
