"""Estimates of the memory and the disk that a plan needs."""

import numpy as np

from mieeg_bench.evaluation.dataset_plan import DatasetPlan
from mieeg_bench.evaluation.plan import Plan
from mieeg_bench.signal.features import Features
from mieeg_bench.store import Entry
from mieeg_bench.training.networks import build_network

_LIBRARIES_AND_A_BATCH = 2 * 10**9
_SMALL_FOLD = 50_000  # a fold's record, predictions and classical model
_GPU_CONTEXT_AND_A_STEP = 6 * 10**9  # an allowance, not a measurement
_SMALL_BATCH = 128 * 22 * 1000  # samples
_MOST_PER_GPU = 4


def trial_bytes(dataset: DatasetPlan, features: Features | None) -> int:
    info = dataset.info
    trial = np.zeros((1, len(info.ch_names), info.n_times))
    if features is None:
        return trial.nbytes
    return features(trial.astype(np.float32), info.ch_names, info.sfreq).nbytes


def worker_bytes(plan: Plan) -> int:
    """Estimate a worker's peak. Plain networks map their trials, and the rest copy them twice."""
    copies = [
        max(len(train) for train, _ in dataset.folds)
        * trial_bytes(dataset, None)
        * (2 if recipe.augment else 1)
        * (2 if recipe.filter_bank is None else 2 * len(recipe.filter_bank.bands))
        for dataset in plan.datasets.values()
        for recipe in plan.recipes.values()
        if not recipe.is_plain_network or recipe.search or "segments" in recipe.augment
    ]
    return _LIBRARIES_AND_A_BATCH + max(copies, default=0)


def folds_per_gpu(plan: Plan, memory: int) -> int:
    """Return how many folds share a GPU. A small one leaves it idle between its short kernels."""
    need = 0
    for dataset in plan.datasets.values():
        for name, recipe in plan.recipes.items():
            if recipe.network is not None:
                samples = len(dataset.info.ch_names) * dataset.info.n_times
                if recipe.network["batch_size"] * samples > _SMALL_BATCH:
                    return 1
                need = max(need, len(dataset.table) * trial_bytes(dataset, dataset.features[name]))
    return max(1, min(_MOST_PER_GPU, memory // (need + _GPU_CONTEXT_AND_A_STEP)))


def cache_bytes(plan: Plan) -> int:
    total = 0
    for dataset in plan.datasets.values():
        first = next(iter(dataset.subjects.values()))
        forms = {first.path(features): features for features in (None, *dataset.features.values())}
        total += len(dataset.table) * sum(trial_bytes(dataset, form) for form in forms.values())
    return total


def store_bytes(plan: Plan, entries: list[Entry]) -> int:
    sizes = {}
    for code, name in {(entry.dataset, entry.pipeline) for entry in entries}:
        dataset, sizes[code, name] = plan.datasets[code], _SMALL_FOLD
        if plan.recipes[name].is_plain_network and (settings := plan.recipes[name].network):
            n_classes = len(dataset.source.classes)
            network = build_network(settings["network"], settings["model"], dataset.info, n_classes)
            sizes[code, name] += sum(weights.nbytes for weights in network.state_dict().values())
    return sum(sizes[entry.dataset, entry.pipeline] for entry in entries)
