"""What the analyses share: long tables, and means and tests with the subject as the unit."""

from collections.abc import Iterable
from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.manifold import TSNE
from sklearn.metrics import silhouette_score

from mieeg_bench.stats.subjects import holm, interval, permutation_p


def long_table(values: np.ndarray | list, name: str, **axes: Iterable) -> pd.DataFrame:
    """Return a row for each entry of `values`: a column for each of its `axes`, then `name`."""
    index = pd.MultiIndex.from_product(axes.values(), names=axes)
    return pd.DataFrame({name: np.ravel(values)}, index).reset_index()


def class_means(trials: pd.DataFrame, *by: str) -> pd.DataFrame:
    """Average `value` over the trials of each subject and label, and count them."""
    groups = trials.groupby([*by, "subject", "label"], sort=False)
    return groups["value"].agg(value="mean", n_trials="size").reset_index()


def between_classes(values: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Test `value` between each two classes, for each combination of the columns `by`.

    `values` also has `subject` and `label`. A subject's rows are averaged first, the test is a
    paired permutation test, and Holm's correction is over all rows of the result.
    """
    means = values.groupby([*by, "subject", "label"], sort=False)["value"].mean().unstack("label")
    rows, scaled = [], []
    for key, subjects in means.groupby(by, sort=False):
        for a, b in combinations(sorted(means.columns), 2):
            paired = (subjects[a] - subjects[b]).dropna().reset_index(drop=True)
            rows.append([*key, a, b, len(paired), paired.mean(), *subjects[[a, b]].mean()])
            # The test rounds its sums, and these values can have any size.
            scaled.append(paired / (paired.abs().max() or 1))
    columns = [*by, "class_a", "class_b", "n_subjects", "difference", "mean_a", "mean_b"]
    table = pd.DataFrame(rows, columns=columns)
    table["p"] = permutation_p(pd.DataFrame(scaled).T)
    table["p_holm"] = holm(table["p"])
    return table


def subject_means(trials: pd.DataFrame, by: list[str], value: str) -> pd.DataFrame:
    """Average each subject's rows, and add `mean`, `low` and `high` of `value` over subjects."""
    groups = trials.groupby([*by, "subject"], sort=False)
    table = groups.mean().assign(n_trials=groups.size()).reset_index()
    parts = []
    for _, subjects in table.groupby(by, sort=False):
        low, high = interval(subjects[[value]])
        parts.append(subjects.assign(mean=subjects[value].mean(), low=low[value], high=high[value]))
    return pd.concat(parts, ignore_index=True)


def tsne_table(features: np.ndarray, labels: np.ndarray, max_iter: int = 1000) -> pd.DataFrame:
    """Return a point for each row of `features`, and the labels' silhouette before t-SNE."""
    start = "pca" if features.shape[1] > 1 else "random"
    perplexity = min(30, (len(features) - 1) / 3)
    tsne = TSNE(perplexity=perplexity, init=start, max_iter=max_iter, random_state=0)
    silhouette = silhouette_score(features, labels) if len(set(labels)) < len(labels) else np.nan
    points = pd.DataFrame(tsne.fit_transform(features), columns=["tsne_1", "tsne_2"])
    return points.assign(silhouette=silhouette)
