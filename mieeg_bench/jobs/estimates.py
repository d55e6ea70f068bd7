"""Estimates of the memory, the disk and the time that a benchmark needs."""

import warnings
from collections import defaultdict

import numpy as np
from sklearn.model_selection import ParameterGrid

from mieeg_bench.core.clock import working_seconds
from mieeg_bench.core.trials import Features
from mieeg_bench.jobs.benchmark import Benchmark
from mieeg_bench.preprocessing.settings import Online
from mieeg_bench.preprocessing.window_views import WindowViews
from mieeg_bench.splits.dataset import SplitDataset
from mieeg_bench.splits.windows import for_training
from mieeg_bench.store import Entry
from mieeg_bench.study.pipeline_spec import PipelineSpec
from mieeg_bench.study.spaces import count_candidates
from mieeg_bench.training.adaptation import adaptation_arguments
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
    """Return the size of one trial in this form."""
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
        for part in benchmark.by_evaluation
        for dataset in part.datasets.values()
        for spec in part.pipelines.values()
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
    """Return the size of the trials, their whitened copies and all features in the cache."""
    sizes: dict[str, int] = {}  # by the subject's trials, which datasets and evaluations share
    for part in benchmark.by_evaluation:
        for code, dataset in part.datasets.items():
            cut, whitened = _plain_bytes(dataset, part.study.online)
            forms = {"cut": cut}
            for name, spec in part.pipelines.items():
                if spec.align and not spec.centres_features:
                    forms[spec.align] = whitened
                if features := part.features(code, name):
                    forms[f"{spec.align} {features}"] = trial_bytes(dataset, features)
            sizes |= (sum(forms.values()) * dataset.table["content"].value_counts()).to_dict()
    return sum(sizes.values())


def _plain_bytes(dataset: SplitDataset, online: Online | None) -> tuple[int, int]:
    """Return what the cache keeps of a trial as it was cut, and to whiten it."""
    size, trials = trial_bytes(dataset, None), dataset.trials
    if online is None:
        return size, size
    share = online.step / online.window if isinstance(trials.arrays[0], WindowViews) else 1
    return round(size / 2 * share), 8 * len(trials.info.ch_names) ** 2


def store_bytes(benchmark: Benchmark, entries: list[Entry]) -> int:
    """Return the size of these fits in the run folder."""
    total = _SMALL_FOLD * len(entries)
    for (code, name), fits in _of_networks(benchmark, entries).items():
        dataset, network = benchmark.datasets[code], benchmark.pipelines[name].network
        assert network is not None
        total += len(fits) * network.needs(dataset.trials.info, len(dataset.source.classes)).n_bytes
    return total


def estimate_duration(to_do: list[tuple[Benchmark, list[Entry]]]) -> list[str]:
    """Return a line on the networks' time for each evaluation's fits, from three timed steps."""
    seconds: dict[str, float] = defaultdict(float)
    for benchmark, entries in to_do:
        for (code, name), folds in _of_networks(benchmark, entries).items():
            dataset, spec = benchmark.datasets[code], benchmark.pipelines[name]
            passed = sum(_trials_in_fold(dataset, spec, fold) for fold in folds)
            if benchmark.study.calibration:  # its rehearsal and tuning take about as long again
                passed *= 2
            seconds[name] += passed * _seconds_a_trial(dataset, spec)
    if not seconds:
        return []
    each = ", ".join(f"{name} {_time(taken)}" for name, taken in seconds.items())
    return [
        f"Estimated training time on one core of this machine: {_time(sum(seconds.values()))} "
        f"({each}). Jobs share it, and a GPU or early stopping shortens it."
    ]


def _of_networks(benchmark: Benchmark, entries: list[Entry]) -> dict[tuple[str, str], list[int]]:
    """Return the entries' folds by dataset and pipeline, for networks behind no other step."""
    folds = defaultdict(list)
    for entry in entries:
        spec = benchmark.pipelines[entry.pipeline]
        if spec.network and len(spec.steps) == 1:
            folds[entry.dataset, entry.pipeline].append(entry.fold)
    return folds


def _trials_in_fold(dataset: SplitDataset, spec: PipelineSpec, fold: int) -> int:
    """Count the trials that pass through all of a fold's trainings."""
    rows, tested = dataset.folds[fold]
    n = len(for_training(dataset.trials.take(rows)))
    n_fits = dataset.trials.kind.fits_per_fold
    if spec.param_grid:  # three inner fits on two thirds of the trials
        n_fits *= 1 + 2 * len(ParameterGrid(spec.param_grid))
    passed = n_fits * _trials_passed(spec.training, n)
    if spec.search:
        _, k = dataset.inner_folds[fold]
        passed += count_candidates(spec) * k * _trials_passed(spec.training, n - n // k)
    return passed + dataset.table["person"].iloc[tested].nunique() * _trials_adapting(spec, n)


def _trials_adapting(spec: PipelineSpec, n_trials: int) -> int:
    """Count those of one person's further training, whose steps also take a batch of theirs."""
    network = spec.classifier()
    if not network.trains_with_target:
        return 0
    if steps := adaptation_arguments(network.adapt).get("steps"):
        return 2 * steps * min(spec.training.batch_size, n_trials)
    return 2 * _trials_passed(spec.training, n_trials)


def _trials_passed(training: Training, n_trials: int) -> int:
    """Count each trial as often as a step takes it."""
    n_trials = round((1 - training.validation) * n_trials)
    batches = n_batches(n_trials, training.batch_size)
    steps = n_epochs(training, n_trials) * batches
    probes = len(RATES) * probe_steps(steps) if training.lr == AUTO else 0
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
