"""A value for each subject, with the mean over subjects and its 95 % interval."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mieeg_bench.report.figures.layout import add_legend, label_rows, symbol
from mieeg_bench.report.figures.style import INK
from mieeg_bench.stats.subjects import interval

_DOT = "#56b4e9"


def subject_means(trials: pd.DataFrame, by: list[str], value: str) -> pd.DataFrame:
    """Average each subject's rows, and add `mean`, `low` and `high` of `value` over subjects."""
    groups = trials.groupby([*by, "subject"], sort=False)
    table = groups.mean().assign(n_trials=groups.size()).reset_index()
    parts = []
    for _, own in table.groupby(by, sort=False):
        low, high = interval(own[[value]])
        parts.append(own.assign(mean=own[value].mean(), low=low[value], high=high[value]))
    return pd.concat(parts, ignore_index=True)


def draw_means(axes: Axes, table: pd.DataFrame, by: str, value: str) -> None:
    """Draw a row for each value of `by`, with shares as percentages."""
    for row, (_, own) in enumerate(table.groupby(by, sort=False)):
        offsets = np.linspace(-0.4, 0.4, len(own) + 2)[1:-1]
        axes.plot(100 * own[value], row + offsets, "o", color=_DOT, markersize=2.5)
        mean, low, high = 100 * own[["mean", "low", "high"]].to_numpy(float)[0]
        axes.plot([low, high], [row, row], color=INK, linewidth=1)
        axes.plot(mean, row, "D", color=INK, markersize=3.5)
    label_rows(axes, list(table[by].unique()))


def means_legend(figure: Figure) -> None:
    mean = Line2D([], [], color=INK, marker="D", markersize=3.5, linewidth=1)
    add_legend(figure, [("subject", symbol("o", _DOT, 3)), ("mean, 95 % interval", mean)])
