"""How long the networks of a study will train, from a few timed steps of each."""

import warnings
from collections import Counter

import numpy as np
from sklearn.model_selection import ParameterGrid

from mieeg_bench.clock import working_seconds
from mieeg_bench.evaluation.dataset_plan import DatasetPlan
from mieeg_bench.evaluation.plan import Plan
from mieeg_bench.signal.trials import with_features
from mieeg_bench.store import Entry
from mieeg_bench.study.pipelines import Recipe
from mieeg_bench.study.spaces import count_candidates
from mieeg_bench.training import NetworkClassifier
from mieeg_bench.training.batches import Batches
from mieeg_bench.training.learning_rate import RATES, probe_steps
from mieeg_bench.training.recipes import AUTO, Training, n_batches, n_epochs, resolve_training

_TIMED_TRIALS = 16


def describe_duration(plan: Plan, to_do: list[Entry]) -> list[str]:
    trials: Counter[tuple[str, str]] = Counter()
    for entry in to_do:
        dataset, recipe = plan.datasets[entry.dataset], plan.recipes[entry.pipeline]
        if recipe.network is not None and len(recipe.steps) == 1:
            training, n = resolve_training(recipe.network), len(dataset.folds[entry.fold][0])
            passed = _trials_passed(training, n)
            if recipe.param_grid:  # three inner fits on two thirds of the trials
                passed *= 1 + 2 * len(ParameterGrid(recipe.param_grid))
            if recipe.search:
                k = dataset.inner_folds[entry.fold][1]
                passed += count_candidates(recipe) * k * _trials_passed(training, n - n // k)
            trials[entry.dataset, entry.pipeline] += passed
    seconds: dict[str, float] = {}
    for (code, name), count in trials.items():
        pace = _seconds_a_trial(plan.datasets[code], plan.recipes[name])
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


def _seconds_a_trial(dataset: DatasetPlan, recipe: Recipe) -> float:
    """Time a spare network on one batch. The first step pays for memory, and is left out."""
    side = dataset.side(np.arange(min(_TIMED_TRIALS, len(dataset.table))), None)
    spare = NetworkClassifier(**recipe.network or {}).set_params(device="cpu")
    spare.assemble(dataset.info, np.array(dataset.source.classes))
    trials = with_features(side.mapped().load(np.float32), spare.info_.features)
    rows = np.arange(len(trials))
    batch, times = Batches(trials, rows % 2, rows, spare.scaling_), []
    with spare._reproducibly(), warnings.catch_warnings(action="ignore"):
        for _ in range(3):
            start = working_seconds()
            spare.trainer_.probe(batch, Training(lr=RATES[0]), None, 1)
            times.append(working_seconds() - start)
    return min(times) / len(rows)


def _time(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
