"""Measuring what a fitted pipeline costs. docs/cost.md defines the figures."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from statistics import median
from time import perf_counter

import mne
import numpy as np
import torch
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import Features, Trials, with_features
from mieeg_bench.loading.features import feature_seconds
from mieeg_bench.store import FoldRecord
from mieeg_bench.training.batches import Batches
from mieeg_bench.training.prediction import network_of, transformed

_MOST_CALLS = 5
_ENOUGH_SECONDS = 0.03
# Counting is slow, and every fold gives the same.
_flops_by_network: dict[tuple[type, str], int] = {}


def measure_cost(record: FoldRecord, pipeline: Pipeline, train: TrialSet, plain: TrialSet) -> None:
    """Fill in the record from the training trials as the fit got them, and plain test trials."""
    threads = torch.get_num_threads()
    with threadpool_limits(1), mne.use_log_level("error"), warnings.catch_warnings(action="ignore"):
        torch.set_num_threads(1)
        with _noting_failure(record):
            record.feature_seconds = feature_seconds(train)
        with _noting_failure(record):
            record.latency_seconds = _latency(pipeline, plain, train.info.features)
        if network_of(pipeline):
            with _noting_failure(record):
                record.flops = _flops(pipeline, _trial(plain, 0))
        torch.set_num_threads(threads)


def decode(pipeline: Pipeline, trial: Trials, features: Features | None) -> np.ndarray:
    """Go from a plain trial to probabilities, or to a class if the pipeline gives none."""
    if (network := network_of(pipeline)) and network.is_alone:
        with torch.no_grad():  # `predict_proba` would spend longer on seeds and thread pools
            logits = network.module_.eval()(_network_input(pipeline, trial))
        return logits.cpu().double().softmax(1).numpy()  # the copy waits for a GPU
    predict = pipeline.predict_proba if hasattr(pipeline, "predict_proba") else pipeline.predict
    return predict(with_features(trial, features))


@contextmanager
def _noting_failure(record: FoldRecord) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a figure is not worth a fit
        record.cost_not_measured = f"{type(error).__name__}: {error}"


def _latency(pipeline: Pipeline, plain: TrialSet, features: Features | None) -> float:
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
        from mieeg_bench.evaluation.flops import count_flops  # and with it braindecode

        batch = _network_input(pipeline, trial)
        _flops_by_network[key] = count_flops(network.module_.eval(), batch)
    return _flops_by_network[key]


def _trial(trials: TrialSet, row: int) -> Trials:
    return trials.take(np.array([row])).load()


def _network_input(pipeline: Pipeline, trial: Trials) -> torch.Tensor:
    network = pipeline[-1]
    plain = Trials(transformed(pipeline, trial), replace(network.info_, features=None))
    rows = np.arange(1)
    batches = Batches(with_features(plain, network.info_.features), rows, rows, network.scaling_)
    return batches[rows][0].to(network.trainer_.device)
