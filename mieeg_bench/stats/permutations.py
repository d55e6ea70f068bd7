"""Labels as they might have been, for a table of `subject`, `session`, `fold` and `label`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mieeg_bench.evaluations import split_named
from mieeg_bench.evaluations.order import in_blocks


def mixed_groups(trials: pd.DataFrame) -> np.ndarray:
    """Number the trials by session and fold, or by something wider if none holds two classes."""
    names = ["subject", "session", "fold"]
    while names and trials.groupby(names)["label"].nunique().max() < 2:
        names.pop()
    return trials.groupby(names).ngroup().to_numpy() if names else np.zeros(len(trials), int)


def keeps_blocks(trials: pd.DataFrame, split: str, order: str = "unknown") -> bool:
    """Tell whether drift can make a block's trials right or wrong together, and no more.

    Trials whose `order` is "by_class" were recorded mixed, so their stretches are no blocks.
    """
    kind = split_named(split)
    if order == "by_class" or kind.shuffles:
        return False
    return kind.keeps_blocks or (len(trials) > 0 and in_blocks(trials))


def stretches(trials: pd.DataFrame) -> np.ndarray:
    """Number the unbroken stretches of one class."""
    return np.cumsum(np.diff(pd.factorize(trials["label"])[0], prepend=-1) != 0)


def permuted_labels(
    trials: pd.DataFrame, n: int, whole_blocks: bool, seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each group's rows and class indices (rows, 1 + n): the true ones, then permutations.

    Labels move only within a group, so every fold keeps its classes. `whole_blocks` moves each
    stretch of one class as a whole, since drift makes its trials right or wrong together.
    """
    true, rng = pd.factorize(trials["label"], sort=True)[0], np.random.default_rng(seed)
    units = stretches(trials) if whole_blocks else np.arange(len(true))
    for rows in trials.groupby(mixed_groups(trials)).indices.values():
        _, first, unit = np.unique(units[rows], return_index=True, return_inverse=True)
        moved = rng.permuted(np.repeat(true[rows[first], None], n, axis=1), axis=0)
        yield rows, np.column_stack([true[rows], moved[unit]])
