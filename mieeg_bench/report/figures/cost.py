"""What a score costs in time."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Annotation
from matplotlib.ticker import LogLocator, NullLocator
from scipy.spatial.distance import cdist

from mieeg_bench.report.figures import layout
from mieeg_bench.report.figures.style import INK, Colours, pipeline_marker
from mieeg_bench.stats.metrics import Measure

_COSTS = {"train_seconds": "Training time (s)", "latency_ms": "Latency per trial (ms)"}
_NUMBER: dict[str, Any] = {"fontsize": 7, "ha": "center", "va": "center", "in_layout": False}
# Where a number may stand, in points from its marker.
_PLACES = np.array([(8, 0), (-8, 0), (0, 9), (0, -9), (8, 8), (-8, 8), (8, -8), (-8, -8)])


def cost_figure(cost: pd.DataFrame, colours: Colours, title: str, metric: Measure) -> Figure:
    """Draw the score against each cost that was measured. Numbers tie points to their names.

    Every pipeline has a score and a training time, but its latency may be NaN.
    """
    names = layout.in_study_order(cost.index, colours)
    times = cost.loc[names, list(_COSTS)].dropna(axis=1, how="all")
    figure, legend = layout.new_figure(title, 3), []
    panels = figure.subplots(1, times.shape[1], sharey=True, squeeze=False)[0]
    for number, name in enumerate(names, 1):
        marker, colour = pipeline_marker(name, colours), colours[name]
        legend.append((layout.wrap(f"{number}  {name}"), layout.symbol(marker, colour, 6)))
        for axes, time in zip(panels, times.loc[name], strict=True):
            if np.isfinite(time):
                point = time, metric.factor * cost.at[name, "score"]
                axes.plot(*point, marker=marker, color=colour, mec=INK, mew=0.4, ms=6)
                axes.annotate(str(number), point, (0, 0), textcoords="offset points", **_NUMBER)
    for axes, column in zip(panels, times, strict=True):
        _scale_time(axes, times[column], _COSTS[column])
        axes.margins(0.1)
    panels[0].set_ylabel(metric.heading)
    layout.add_legend(figure, legend)
    figure.draw_without_rendering()
    for axes in panels:
        _place_numbers(axes)
    return figure


def _place_numbers(axes: Axes) -> None:
    """Move each number to the first side of its marker that is free, or else to the freest."""
    notes = [text for text in axes.texts if isinstance(text, Annotation)]
    points = axes.transData.transform(np.reshape([note.xy for note in notes], (-1, 2)))
    points *= 72 / axes.figure.dpi
    for n, note in enumerate(notes):
        places = points[n] + _PLACES
        room = cdist(places, np.delete(points, n, axis=0), "chebyshev").min(axis=1, initial=10)
        note.set_position(tuple(_PLACES[room.argmax()]))
        points = np.vstack([points, places[room.argmax()]])


def _scale_time(axes: Axes, times: pd.Series, label: str) -> None:
    """Use a logarithmic axis where the times span a factor of ten and none is zero."""
    if 0 < 10 * times.min() <= times.max():
        axes.set_xscale("log")
        subs = [1, 3] if times.max() < 300 * times.min() else [1]
        axes.xaxis.set_major_locator(LogLocator(subs=subs))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter("{x:g}")  # the default needs mathtext, which is off
        label += ", log scale"
    else:
        axes.locator_params(axis="x", nbins=5)
    axes.set_xlabel(label)
