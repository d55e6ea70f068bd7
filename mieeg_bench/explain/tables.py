"""What the analyses share: long tables, and means and tests with the subject as the unit."""

from collections.abc import Iterable
from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mieeg_bench.report.figures.layout import add_legend, label_rows, symbol
from mieeg_bench.report.figures.style import INK
from mieeg_bench.stats.subjects import holm, interval, permutation_p

_DOT = "#56b4e9"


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
            rows.append([*key, a, b, len(paired), paired.mean()])
            # The test rounds its sums, and these values can have any size.
            scaled.append(paired / (paired.abs().max() or 1))
    table = pd.DataFrame(rows, columns=[*by, "class_a", "class_b", "n_subjects", "difference"])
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


def draw_means(axes: Axes, table: pd.DataFrame, by: str, value: str) -> None:
    """Draw a row for each value of `by`, with shares as percentages."""
    for row, (_, subjects) in enumerate(table.groupby(by, sort=False)):
        offsets = np.linspace(-0.4, 0.4, len(subjects) + 2)[1:-1]
        axes.plot(100 * subjects[value], row + offsets, "o", color=_DOT, markersize=2.5)
        mean, low, high = 100 * subjects[["mean", "low", "high"]].to_numpy(float)[0]
        axes.plot([low, high], [row, row], color=INK, linewidth=1)
        axes.plot(mean, row, "D", color=INK, markersize=3.5)
    label_rows(axes, list(table[by].unique()))


def means_legend(figure: Figure) -> None:
    """Add the legend of `draw_means`."""
    mean = Line2D([], [], color=INK, marker="D", markersize=3.5, linewidth=1)
    add_legend(figure, [("subject", symbol("o", _DOT, 3)), ("mean, 95 % interval", mean)])
