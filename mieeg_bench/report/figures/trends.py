"""A panel for each pipeline, with dots, a line with its interval, and a dashed line to compare."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mieeg_bench.report.figures import layout
from mieeg_bench.report.figures.style import GREY, INK, Colours, pipeline_style


class Trend(NamedTuple):
    """The `line` has `estimate`, `low` and `high` by x, and `dots` is (dots, 2), in fractions."""

    verdict: str
    line: pd.DataFrame
    dots: np.ndarray


def trends_figure(
    trends: dict[str, Trend], colours: Colours, title: str, labels: tuple[str, str], guide: int
) -> Figure:
    """Draw in percent. `labels` are those of x and y, and the dashed line is y = `guide` · x."""
    headings = [f"{name}: {trend.verdict}" for name, trend in trends.items()]
    figure = layout.new_panels(title, headings, 4, 1.5, sharex=True, sharey=True)
    for axes, (name, (_, line, dots)) in zip(figure.axes, trends.items(), strict=True):
        x, y = 100 * line.index, 100 * line
        axes.fill_between(x, y["low"], y["high"], color=colours[name], alpha=0.25, lw=0)
        axes.plot(x, y["estimate"], color=INK, lw=1, zorder=3)  # over the dots of 100 subjects
        axes.plot(*100 * dots.T, **pipeline_style(name, colours), ls="", ms=3.5)
        axes.axline((x[0], guide * x[0]), slope=guide, color=GREY, ls="--", lw=1)
    layout.label_edges(figure, *labels)
    return figure
