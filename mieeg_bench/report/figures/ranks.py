"""The critical-difference diagram of several datasets."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mieeg_bench.report.figures import layout
from mieeg_bench.report.figures.style import INK, Colours


def critical_difference_figure(
    ranks: pd.Series, p_values: pd.DataFrame, colours: Colours, title: str
) -> Figure:
    """Draw mean ranks, 1 being best, and join those that Nemenyi's test does not tell apart."""
    # Imported late: it is slow to import, and a study of one dataset has no use for it.
    from scikit_posthocs import critical_difference_diagram

    names = layout.in_study_order(ranks.index, colours)
    figure = layout.new_figure(title, 0.7)
    axes = figure.subplots()
    drawn = critical_difference_diagram(
        ranks[names],
        p_values.loc[names, names],
        ax=axes,
        color_palette={name: colours[name] for name in names},
        label_fmt_left="{label} ({rank:.2f})",
        label_fmt_right="({rank:.2f}) {label}",
        elbow_props={"linewidth": 1.1},
        marker_props={"s": 20, "edgecolor": INK, "linewidth": 0.4, "clip_on": False},
        crossbar_props={"color": INK, "marker": "|", "markersize": 4},
    )
    # Names go beyond the ends of the axis, where the layout can make room for them.
    margin = 0.03 * len(names)
    for label, elbow in zip(drawn["labels"], drawn["elbows"], strict=True):
        left = label.get_horizontalalignment() == "right"
        end = 1 - margin if left else len(names) + margin
        elbow.set_xdata([end, *elbow.get_xdata()[1:]])
        label.set(text=layout.wrap(label.get_text(), 30), color=INK, fontsize=7.5)
        label.set(x=-0.01 if left else 1.01, transform=axes.get_yaxis_transform())
    # Heights become inches, so that the bars stay close together however long the names are.
    row = 0.05 + layout.LINE * layout.most_lines(label.get_text() for label in drawn["labels"])
    levels = len({bar.get_ydata()[0] for (bar,) in drawn["crossbars"]})
    for line in axes.lines:
        steps = -np.asarray(line.get_ydata())
        line.set_ydata(-0.12 * np.minimum(steps, levels) - row * np.maximum(steps - levels, 0))
    for label, elbow in zip(drawn["labels"], drawn["elbows"], strict=True):
        label.set_y(elbow.get_ydata()[0])
    depth = row / 2 - min(label.get_position()[1] for label in drawn["labels"])
    figure.set_figheight(figure.get_figheight() + depth)
    axes.set(xlim=(1 - margin, len(names) + margin), ylim=(-depth, 0))
    axes.set_xticks(range(1, len(names) + 1, math.ceil(len(names) / 12)))
    axes.set_xlabel("Mean rank (1 is best)")
    axes.xaxis.set_label_position("top")
    axes.tick_params(length=3)
    axes.spines["top"].set(visible=True, color=INK)
    axes.grid(visible=False)
    bar = Line2D([], [], color=INK, linewidth=2)
    layout.add_legend(figure, [("No significant difference shown (Nemenyi, p ≥ 0.05)", bar)])
    return figure
