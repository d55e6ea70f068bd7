"""Cutting a fold's training trials into the folds that score a search's candidates."""

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold

from mieeg_bench.core.trial_kinds import kind_of
from mieeg_bench.errors import InputError
from mieeg_bench.evaluations import FoldRows
from mieeg_bench.evaluations.base import BLOCKS, STRETCHES
from mieeg_bench.evaluations.session_splits import default_split, split_session

_CURE = "Train on more trials, or remove `search`."


def inner_folds(train: pd.DataFrame, most: int) -> tuple[str, list[FoldRows]]:
    """Return the unit that is kept whole, and each fold's positions to fit on and to score on.

    The unit is the largest of which there are two. Trials are never shuffled, since neighbours in
    time are alike and would favour the settings that overfit.
    """
    train = train.reset_index(drop=True)
    unit, folds = _by_largest_unit(train, most)
    return unit, [(kind_of(train).apart(train, fitted, held), held) for fitted, held in folds]


def _by_largest_unit(train: pd.DataFrame, most: int) -> tuple[str, list[FoldRows]]:
    if "person" in train:  # who may be a subject in two datasets
        train = train.assign(subject=train["person"])
    labels = train["label"].to_numpy()
    for unit in ("subject", "session"):
        if train[unit].nunique() > 1:
            folds = _grouped(train[unit], most)
            if any(len(set(labels[rows])) < 2 for rows, _ in folds):
                raise InputError(f"without one of its {unit}s, it trains on one class. {_CURE}")
            return f"{unit}s", folds
    if train["run"].nunique() > 1:
        folds = _grouped(train["run"], most)
        # A run may hold one class only, or be a remnant that the outer split left.
        if all(
            set(labels[rows]) == set(labels) and 3 * len(rows) >= len(train) for rows, _ in folds
        ):
            return "runs", folds
    if default_split(train) == BLOCKS:
        try:
            return BLOCKS.name, list(split_session(train, BLOCKS, most))
        except InputError:
            raise InputError(
                "it trains on one block of a class, in which no inner fold can tell the class "
                "from slow drift. Train on more blocks, or remove `search`. If the classes were "
                "recorded mixed and then sorted, write `facts: {order: by_class}` in the "
                "dataset's entry."
            ) from None
    try:
        return STRETCHES.name, list(split_session(train, STRETCHES, most))
    except InputError as error:
        raise InputError(f"its training side {error} {_CURE}") from None


def _grouped(column: pd.Series, most: int) -> list[FoldRows]:
    groups, names = pd.factorize(column)
    return list(GroupKFold(min(most, len(names))).split(np.zeros(len(groups)), groups=groups))
