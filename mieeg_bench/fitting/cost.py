"""Measuring what a fitted pipeline costs. See "Cost" in docs/report.md."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median
from time import perf_counter

import numpy as np
from sklearn.pipeline import Pipeline

from mieeg_bench.core.resources import one_quiet_thread
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import Features, Trials
from mieeg_bench.loading.features import feature_seconds
from mieeg_bench.store import FoldRecord
from mieeg_bench.training.devices import torch_threads
from mieeg_bench.training.prediction import decode, network_of, transformed

_MOST_CALLS = 5
_ENOUGH_SECONDS = 0.03
# Counting is slow, and every fold gives the same.
_flops_by_network: dict[tuple[type, str], int] = {}


def measure_cost(record: FoldRecord, pipeline: Pipeline, train: TrialSet, plain: TrialSet) -> None:
    """Fill in the record from the training trials as the fit got them, and plain test trials."""
    with torch_threads(1), one_quiet_thread(), warnings.catch_warnings(action="ignore"):
        with _noting_failure(record):
            record.feature_seconds = feature_seconds(train)
        with _noting_failure(record):
            record.latency_seconds = _latency(pipeline, plain, train.info.features)
        if network_of(pipeline):
            with _noting_failure(record):
                record.flops = _flops(pipeline, _trial(plain, 0))


@contextmanager
def _noting_failure(record: FoldRecord) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a figure is not worth a fit
        record.cost_not_measured = f"{type(error).__name__}: {error}"


def _latency(pipeline: Pipeline, plain: TrialSet, features: Features | None) -> float:
    """Time single trials from plain signal to probabilities, with any copies to and from a GPU.

    `NetworkClassifier`'s input checks, seeding and thread set-up are left out.
    """
    decode(pipeline, _trial(plain, 0), features)  # loads kernels and plans transforms
    seconds: list[float] = []
    while len(seconds) < _MOST_CALLS and sum(seconds) < _ENOUGH_SECONDS:
        trial = _trial(plain, (len(seconds) + 1) % len(plain))
        start = perf_counter()
        decode(pipeline, trial, features)
        seconds.append(perf_counter() - start)
    return median(seconds)


def _flops(pipeline: Pipeline, trial: Trials) -> int:
    network = pipeline[-1]
    key = type(network.module_), repr([network.model, network.info_, len(network.classes_)])
    if key not in _flops_by_network:
        from mieeg_bench.fitting.flops import count_flops  # and with it braindecode

        x, _ = next(network.batches(transformed(pipeline, trial)).epoch(1))
        _flops_by_network[key] = count_flops(network.module_.eval(), x.to(network.trainer_.device))
    return _flops_by_network[key]


def _trial(trials: TrialSet, row: int) -> Trials:
    return trials.take(np.array([row])).load()
