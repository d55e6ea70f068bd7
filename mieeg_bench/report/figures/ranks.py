"""The critical-difference diagram of several datasets."""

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

    figure = layout.new_figure(title, 0.7)
    axes = figure.subplots()
    drawn = critical_difference_diagram(
        ranks,
        p_values,
        ax=axes,
        color_palette={name: colours[name] for name in ranks.index},
        label_fmt_left="{label} ({rank:.2f})",
        label_fmt_right="({rank:.2f}) {label}",
        elbow_props={"linewidth": 1.1},
        marker_props={"s": 20, "edgecolor": INK, "linewidth": 0.4, "clip_on": False},
        crossbar_props={"color": INK, "marker": "|", "markersize": 4},
    )
    # Names go beyond the ends of the axis, where the layout can make room for them.
    first, last = 0.9, len(ranks) + 0.1
    for label, elbow in zip(drawn["labels"], drawn["elbows"], strict=True):
        is_left = label.get_horizontalalignment() == "right"
        elbow.set_xdata([first if is_left else last, *elbow.get_xdata()[1:]])
        label.set(text=layout.wrap(label.get_text(), 30), color=INK, fontsize=7.5)
        label.set(x=-0.01 if is_left else 1.01, transform=axes.get_yaxis_transform())
    # Each bar and each pair of names has a row, one unit high.
    n_rows = 0.5 - axes.dataLim.ymin
    row_height = 0.03 + layout.LINE * layout.most_lines(text.get_text() for text in axes.texts)
    figure.set_figheight(figure.get_figheight() + n_rows * row_height)
    axes.set(xlim=(first, last), ylim=(-n_rows, 0), xlabel="Mean rank (1 is best)")
    axes.locator_params(axis="x", integer=True)
    axes.xaxis.set_label_position("top")
    axes.spines["top"].set(visible=True, color=INK)
    axes.grid(visible=False)
    bar = Line2D([], [], color=INK, linewidth=2)
    layout.add_legend(figure, [("No significant difference shown (Nemenyi, p ≥ 0.05)", bar)])
    return figure
