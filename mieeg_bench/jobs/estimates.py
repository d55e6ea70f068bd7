"""Estimates of the memory, the disk and the time that a benchmark needs."""

import warnings
from collections import Counter

import numpy as np
from sklearn.model_selection import ParameterGrid

from mieeg_bench.core.clock import working_seconds
from mieeg_bench.core.trials import Features
from mieeg_bench.jobs.benchmark import Benchmark
from mieeg_bench.splits.dataset import SplitDataset
from mieeg_bench.splits.windows import for_training
from mieeg_bench.store import Entry
from mieeg_bench.study.pipeline_spec import PipelineSpec
from mieeg_bench.study.spaces import count_candidates
from mieeg_bench.training.batches import n_batches
from mieeg_bench.training.rules import RATES, n_epochs, probe_steps
from mieeg_bench.training.settings import AUTO, Training

_LIBRARIES_AND_A_BATCH = 2 * 10**9
_SMALL_FOLD = 50_000  # a fold's record, predictions and classical model
_GPU_CONTEXT_AND_A_STEP = 6 * 10**9  # an allowance, not a measurement
_SMALL_BATCH = 128 * 22 * 1000  # samples
_MOST_PER_GPU = 4
_TIMED_TRIALS = 16


def trial_bytes(dataset: SplitDataset, features: Features | None) -> int:
    info = dataset.trials.info
    trial = np.zeros((1, len(info.ch_names), info.n_times))
    if features is None:
        return trial.nbytes
    return features(trial.astype(np.float32), info.ch_names, info.sfreq).nbytes


def worker_bytes(benchmark: Benchmark) -> int:
    """Estimate a worker's peak. Plain networks map their trials, and the rest copy them twice."""
    copies = [
        max(len(train) for train, _ in dataset.folds)
        * trial_bytes(dataset, None)
        * (2 if spec.augment else 1)
        * (2 if spec.filter_bank is None else 2 * len(spec.filter_bank.bands))
        for dataset in benchmark.datasets.values()
        for spec in benchmark.pipelines.values()
        if not spec.is_plain_network or spec.search or "segments" in spec.augment
    ]
    return _LIBRARIES_AND_A_BATCH + max(copies, default=0)


def folds_per_gpu(benchmark: Benchmark, memory: int) -> int:
    """Return how many folds share a GPU. A small one leaves it idle between its short kernels."""
    need = 0
    for code, dataset in benchmark.datasets.items():
        for name, spec in benchmark.pipelines.items():
            if spec.network is not None:
                samples = len(dataset.trials.info.ch_names) * dataset.trials.info.n_times
                if spec.training.batch_size * samples > _SMALL_BATCH:
                    return 1
                need = max(
                    need, len(dataset.table) * trial_bytes(dataset, benchmark.features(code, name))
                )
    return max(1, min(_MOST_PER_GPU, memory // (need + _GPU_CONTEXT_AND_A_STEP)))


def cache_bytes(benchmark: Benchmark) -> int:
    total = 0
    for code, dataset in benchmark.datasets.items():
        used = (None, *(benchmark.features(code, name) for name in benchmark.pipelines))
        forms = {repr(features): features for features in used}
        total += len(dataset.table) * sum(trial_bytes(dataset, form) for form in forms.values())
    return total


def store_bytes(benchmark: Benchmark, entries: list[Entry]) -> int:
    sizes = {}
    for code, name in {(entry.dataset, entry.pipeline) for entry in entries}:
        dataset, sizes[code, name] = benchmark.datasets[code], _SMALL_FOLD
        if (spec := benchmark.pipelines[name]).network and len(spec.steps) == 1:
            sizes[code, name] += spec.network.needs(
                dataset.trials.info, len(dataset.source.classes)
            ).n_bytes
    return sum(sizes[entry.dataset, entry.pipeline] for entry in entries)


def estimate_duration(benchmark: Benchmark, to_do: list[Entry]) -> list[str]:
    trials: Counter[tuple[str, str]] = Counter()
    for entry in to_do:
        dataset, spec = benchmark.datasets[entry.dataset], benchmark.pipelines[entry.pipeline]
        if spec.network is not None and len(spec.steps) == 1:
            training, n = spec.training, len(dataset.folds[entry.fold][0])
            if dataset.trials.are_windows:
                n = len(for_training(dataset.trials.take(dataset.folds[entry.fold][0])))
            passed = _trials_passed(training, n) * (
                1 + dataset.trials.are_windows
            )  # and for its rule
            if spec.param_grid:  # three inner fits on two thirds of the trials
                passed *= 1 + 2 * len(ParameterGrid(spec.param_grid))
            if spec.search:
                k = dataset.inner_folds[entry.fold][1]
                passed += count_candidates(spec) * k * _trials_passed(training, n - n // k)
            trials[entry.dataset, entry.pipeline] += passed
    seconds: dict[str, float] = {}
    for (code, name), count in trials.items():
        pace = _seconds_a_trial(benchmark.datasets[code], benchmark.pipelines[name])
        seconds[name] = seconds.get(name, 0) + count * pace
    if not seconds:
        return []
    each = ", ".join(f"{name} {_time(own)}" for name, own in seconds.items())
    return [
        f"Estimated training time on one core of this machine: {_time(sum(seconds.values()))} "
        f"({each}). Jobs share it, and a GPU or early stopping shortens it."
    ]


def _trials_passed(training: Training, n_trials: int) -> int:
    """Count each trial as often as a step takes it."""
    n_trials = round((1 - training.validation) * n_trials)
    batches = n_batches(n_trials, training.batch_size)
    steps = n_epochs(training, n_trials) * batches
    probes = len(RATES) * probe_steps(steps) * (training.lr == AUTO)
    return (steps + probes) * n_trials // batches


def _seconds_a_trial(dataset: SplitDataset, spec: PipelineSpec) -> float:
    """Time a spare network on one batch. The first step pays for memory, and is left out."""
    some = dataset.trials.take(np.arange(min(_TIMED_TRIALS, len(dataset.table))))
    spare = spec.classifier().assemble(dataset.trials.info, np.array(dataset.source.classes))
    batch, training, times = spare.batches(some.load()), Training(lr=RATES[0]).completed(), []
    with spare.reproducibly(), warnings.catch_warnings(action="ignore"):
        for _ in range(3):
            start = working_seconds()
            spare.trainer_.probe(batch, training, None, 1)
            times.append(working_seconds() - start)
    return min(times) / len(batch)


def _time(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
