"""Accuracy against the number of calibration trials."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from mieeg_bench.report.figures import layout
from mieeg_bench.report.figures.style import GREY, INK, Colours
from mieeg_bench.stats.metrics import metric_named

_OTHERS = "#c3cad4"


def calibration_figure(table: pd.DataFrame, colours: Colours, title: str) -> Figure:
    """Draw the calibration table. A pipeline has its own panel, or the intervals would merge."""
    names = layout.in_study_order(table["pipeline"], colours)
    metric = table["metric"].iloc[0]
    curves = {
        name: 100 * rows.set_index("n")[[metric, f"{metric}_low", f"{metric}_high"]]
        for name, rows in table.groupby("pipeline")
    }
    n_rows, n_columns = layout.grid_shape(len(names), 5)
    headings = [layout.wrap(name, min(60, 85 // n_columns)) for name in names]
    block = (2.1 if n_rows == 1 else 1.4) + layout.LINE * layout.most_lines(headings)
    figure = layout.new_figure(title, n_rows * block + 0.4)
    panels = figure.subplots(n_rows, n_columns, sharex=True, sharey=True, squeeze=False).ravel()
    for place, (axes, name, wrapped) in enumerate(zip(panels, names, headings, strict=False)):
        for other in names[:place] + names[place + 1 :]:
            axes.plot(curves[other][metric], color=_OTHERS, lw=0.7)
        n, (mean, low, high) = curves[name].index, curves[name].to_numpy().T
        axes.fill_between(n, low, high, color=colours[name], alpha=0.25, lw=0, zorder=2)
        axes.plot(n, mean, color=colours[name], lw=1.5, marker="o", ms=4, mec=INK, mew=0.4)
        chance = axes.axhline(100 * table["chance"].iloc[0], color=GREY, ls="--", lw=1)
        axes.set_title(wrapped, y=1, pad=4)
        axes.tick_params(labelbottom=place + n_columns >= len(names))
    for unused in panels[len(names) :]:
        unused.remove()
    panels[0].xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
    for axes in panels[::n_columns]:
        axes.set_ylabel(metric_named(metric).heading)
    sample = colours[names[0]] if len(names) == 1 else GREY
    legend: layout.Legend = [("Mean", Line2D([], [], c=sample, marker="o", ms=4))]
    if table[f"{metric}_low"].notna().any():
        legend.append(("95 % interval", Patch(color=sample, alpha=0.25, lw=0)))
    if len(names) > 1:
        legend.append(("The other pipelines", Line2D([], [], color=_OTHERS, lw=0.7)))
    for axes in panels[len(names) - n_columns : len(names)]:
        axes.set_xlabel("Own trials, n")
    layout.add_legend(figure, [*legend, ("Chance", chance)], columns=4)
    return figure
