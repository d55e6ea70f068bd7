"""What a score costs in time."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from mieeg_bench.report.figures import layout
from mieeg_bench.report.figures.style import Colours, pipeline_style
from mieeg_bench.stats.metrics import Measure

_COSTS = {"train_seconds": "Training time (s)", "latency_ms": "Latency per trial (ms)"}


def cost_figure(cost: pd.DataFrame, colours: Colours, title: str, metric: Measure) -> Figure:
    """Draw the score against each cost that was measured.

    Every pipeline has a score and a training time, but its latency may be NaN.
    """
    measured = cost[list(_COSTS)].dropna(axis=1, how="all")
    figure = layout.new_figure(title, 3)
    figure.subplots(1, measured.shape[1], sharey=True)
    for axes, (column, times) in zip(figure.axes, measured.items(), strict=True):
        for name, score in cost["score"].items():
            axes.plot(times[name], metric.factor * score, **pipeline_style(name, colours))
        axes.set_xlabel(_COSTS[column])
        axes.locator_params(axis="x", nbins=5)
        if 0 < 100 * times.min() <= times.max():  # so that two powers of ten are labelled
            axes.set(xscale="log", xlabel=f"{_COSTS[column]}, log scale")
            axes.xaxis.set_major_formatter("{x:g}")  # the default needs mathtext, which is off
            axes.xaxis.set_minor_locator(NullLocator())
    figure.axes[0].set_ylabel(metric.heading)
    layout.add_legend(figure, layout.pipeline_symbols(cost.index, colours))
    return figure
