"""What planning can tell of a search before it starts."""

import warnings

import numpy as np
import pandas as pd

from mieeg_bench.errors import InputError
from mieeg_bench.evaluation.inner_folds import inner_folds
from mieeg_bench.evaluation.within import Split
from mieeg_bench.signal.trials import TrialInfo, Trials, with_features
from mieeg_bench.study.loading import blaming
from mieeg_bench.study.pipelines import Recipe
from mieeg_bench.study.spaces import count_candidates, extremes, with_settings
from mieeg_bench.training.networks import build_network

# Trials of noise for each class. The second count clears a value that merely needs more trials.
_FEW, _MANY = 6, 150


def plan_inner_folds(table: pd.DataFrame, folds: list[Split], most: int) -> list[tuple[str, int]]:
    """Return, for each fold, the unit that its inner folds keep whole and their number."""
    planned = []
    for number, (train, _) in enumerate(folds):
        with blaming(f"fold {number}"):
            unit, inner = inner_folds(table.iloc[train], most)
        planned.append((unit, len(inner)))
    return planned


def check_space(recipe: Recipe, info: TrialInfo, n_classes: int) -> None:
    """Refuse a choice, or an end of a range, that the pipeline cannot take for such trials."""
    if not recipe.space or _refusal(with_settings(recipe, {}), info, n_classes, _FEW):
        return  # a pipeline that cannot be fitted to noise at all tells nothing about a value
    for key, values in recipe.space.items():
        for value in () if key.startswith("training.") else extremes(values):
            changed = with_settings(recipe, {key: value})
            if _refusal(changed, info, n_classes, _FEW) and (
                reason := _refusal(changed, info, n_classes, _MANY)
            ):
                raise InputError(
                    f"pipeline {recipe.name}: space: {key} cannot be {value!r}. "
                    f"Give a `space` without it. The cause: {reason}"
                )


def budget_remarks(recipes: list[Recipe]) -> list[str]:
    """Return a line for each pipeline that cannot spend the whole budget."""
    return [
        f"{recipe.name} tries {count} of the {recipe.search.candidates} candidates, as its "
        "`space` holds no more."
        for recipe in recipes
        if recipe.search and (count := count_candidates(recipe)) < recipe.search.candidates
    ]


def _refusal(recipe: Recipe, info: TrialInfo, n_classes: int, n_each: int) -> str | None:
    """Networks check their arguments when they are built, and other steps when they are fitted."""
    try:
        with warnings.catch_warnings(action="ignore"):
            estimator = recipe.build()
            if (network := recipe.network) is None:
                y = np.tile(np.arange(n_classes), n_each)
                shape = len(y), len(info.ch_names), info.n_times
                noise = Trials(np.random.default_rng(0).normal(size=shape), info)
                estimator.fit(with_features(noise, recipe.filter_bank), y)
            elif recipe.is_plain_network:
                build_network(network["network"], network["model"], info, n_classes)
    except Exception as error:
        return str(error) or type(error).__name__
    return None
