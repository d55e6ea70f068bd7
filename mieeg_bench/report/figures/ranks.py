"""The critical-difference diagram of several datasets."""

import math

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mieeg_bench.report.figures import layout
from mieeg_bench.report.figures.style import INK, Colour


def critical_difference_figure(
    ranks: pd.Series, p_values: pd.DataFrame, colours: dict[str, Colour], title: str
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
        label.set(text=layout.wrap(label.get_text(), 26), color=INK, fontsize=7.5)
        label.set(x=-0.01 if left else 1.01, transform=axes.get_yaxis_transform())
    depth = 0.5 - min(label.get_position()[1] for label in drawn["labels"])
    lines = layout.most_lines(label.get_text() for label in drawn["labels"])
    figure.set_figheight(figure.get_figheight() + depth * (0.05 + layout.LINE * lines))
    axes.set(xlim=(1 - margin, len(names) + margin), ylim=(-depth, 0))
    axes.set_xticks(range(1, len(names) + 1, math.ceil(len(names) / 12)))
    axes.set_xlabel("Mean rank (1 is best)")
    axes.xaxis.set_label_position("top")
    axes.spines["top"].set(visible=True, color=INK)
    axes.grid(visible=False)
    bar = Line2D([], [], color=INK, linewidth=2)
    layout.add_legend(figure, [("No significant difference shown (Nemenyi, p ≥ 0.05)", bar)])
    return figure
