"""Cutting validation trials from the training trials."""

from typing import NamedTuple

import numpy as np

MIN_SUBJECTS = 5


class Split(NamedTuple):
    """The rows to train on, those to validate on, and augmented copies of the first."""

    train: np.ndarray
    valid: np.ndarray
    copies: np.ndarray = np.empty(0, np.int64)


def split_validation(
    y: np.ndarray, subjects: np.ndarray | None, fraction: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows to train on and the rows to validate on.

    Whole subjects are held out when there are enough, so that validation asks what the test asks.
    Otherwise each class gives its share. No class ever leaves the training side.
    """
    rng = np.random.default_rng(seed)
    held = np.zeros(len(y), dtype=bool)
    if fraction > 0 and subjects is not None and len(names := np.unique(subjects)) >= MIN_SUBJECTS:
        held = np.isin(subjects, rng.permutation(names)[: _share(len(names), fraction)])
    if fraction > 0 and (not held.any() or set(y[~held]) != set(y)):
        held[:] = False
        for label in np.unique(y):
            rows = np.flatnonzero(y == label)
            held[rng.permutation(rows)[: _share(len(rows), fraction)]] = True
    return np.flatnonzero(~held), np.flatnonzero(held)


def _share(total: int, fraction: float) -> int:
    return min(max(1, round(fraction * total)), total - 1)
