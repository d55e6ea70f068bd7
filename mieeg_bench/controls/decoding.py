"""Ridge classifiers for many labellings at once."""

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mieeg_bench.evaluations import SPLIT_SEED, FoldRows
from mieeg_bench.splits.dataset import SplitDataset
from mieeg_bench.stats.permutations import keeps_blocks, permuted_labels


def permuted(dataset: SplitDataset, n: int) -> np.ndarray:
    """Return class indices (trials, 1 + n): the true ones, then permutations within the folds."""
    table = dataset.table.assign(fold=-1)
    for number, (_, test) in enumerate(dataset.folds):
        table.loc[test, "fold"] = number
    whole_blocks = keeps_blocks(table, dataset.split, dataset.source.facts.order)
    labels = np.empty((len(table), 1 + n), int)
    for rows, permutations in permuted_labels(table, n, whole_blocks, SPLIT_SEED):
        labels[rows] = permutations
    return labels


def shuffled(dataset: SplitDataset, n: int) -> np.ndarray:
    """Return class indices (trials, 1 + n): the true ones, then permutations over all trials."""
    true = pd.factorize(dataset.table["label"], sort=True)[0][:, None]
    return np.hstack([true, np.random.default_rng(SPLIT_SEED).permuted(true.repeat(n, 1), axis=0)])


def hits_under(
    values: np.ndarray,
    folds: list[FoldRows],
    trained_on: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """Train on each column of `trained_on`, and return whether each test trial matches `truth`.

    A trial that has NaN features, or that no fold tests, gets NaN. `weights` are those of the
    classes, in training and in the hits.
    """
    usable, hits = np.isfinite(values).all(1), np.full(trained_on.shape, np.nan)
    weights = np.ones(trained_on.max() + 1) if weights is None else weights
    targets = np.diag(weights).astype(np.float32)[trained_on].reshape(len(trained_on), -1)
    values = values.astype(np.float32)
    for split in folds:
        train, test = (rows[usable[rows]] for rows in split)
        if len(train) and len(test):
            # A fixed shrinkage: a tenth of each feature's variance, and more for few trials.
            model = make_pipeline(StandardScaler(), Ridge(0.1 * len(train) + values.shape[1]))
            scores = model.fit(values[train], targets[train]).predict(values[test])
            hits[test] = scores.reshape(len(test), trained_on.shape[1], -1).argmax(2) == truth[test]
    return hits * weights[truth]
