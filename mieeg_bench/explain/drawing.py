"""The kinds of figure that several analyses draw. Sizes are in inches."""

from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mieeg_bench.report.figures.layout import WIDTH, add_legend, grid_shape, label_rows, new_figure
from mieeg_bench.report.figures.style import GREY, INK
from mieeg_bench.stats.subjects import interval

COLUMN = 3.5  # of a journal
DASHED: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 0.8}

_DOT = "#56b4e9"

Part = TypeVar("Part")


def panels(
    title: str,
    parts: Iterable[tuple[Any, Part]],
    columns: int = 2,
    height: float = 1.4,
    width: float = COLUMN,
    **settings: Any,
) -> tuple[Figure, list[tuple[Axes, Part]]]:
    """Start a figure with a panel for each named part, such as the groups of a table.

    Return it with each panel and its part. `height` is a panel's, and `settings` are `Axes.set`'s.
    """
    named = dict(iter(parts))
    shape = grid_shape(len(named), columns)
    figure = new_figure(title, 0.5 + shape[0] * height, width)
    figure.set_layout_engine("constrained")  # compressing would measure every panel again
    return figure, [
        (figure.add_subplot(*shape, number, title=name, **settings), part)
        for number, (name, part) in enumerate(named.items(), start=1)
    ]


def gather_legend(figure: Figure) -> None:
    """Replace the panels' legends by one below the figure, with each label once."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
        axes.legend_ = None
    add_legend(figure, list(entries.items()))


def draw_means(axes: Axes, values: pd.Series, rows: pd.Series) -> None:
    """Draw each subject's value as a dot in its row, and each row's mean with its t interval."""
    for row, (_, subjects) in enumerate(values.groupby(rows, sort=False)):
        offsets = np.linspace(-0.4, 0.4, len(subjects) + 2)[1:-1]
        axes.plot(subjects, row + offsets, "o", color=_DOT, markersize=2.5, label="subject")
        axes.plot(interval(subjects.to_frame()), [row, row], color=INK, label="95 % interval")
        axes.plot(subjects.mean(), row, "D", color=INK, markersize=3.5, label="mean")
    label_rows(axes, list(rows.unique()))


def draw_classes(axes: Axes, table: pd.DataFrame, by: str) -> None:
    """Draw each subject's `value` as a dot and their mean as a dash, by class side by side."""
    places, names = pd.factorize(table[by])
    codes, classes = pd.factorize(table["label"], sort=True)
    dots = table.set_index(places + (codes + 1) / (len(classes) + 1) - 0.5)
    for label, values in dots.groupby("label")["value"]:
        axes.plot(values, "o", markersize=3, alpha=0.8, label=label)
    axes.plot(dots["value"].groupby(level=0).mean(), "_", color=INK, markersize=8)
    axes.set_xticks(range(len(names)), names)
    axes.set_xlim(-0.5, len(names) - 0.5)


def tsne_figure(title: str, table: pd.DataFrame, by: str, hue: str, columns: int) -> Figure:
    """Draw a table of `tsne_table`, with a panel for each value of `by`."""
    parts = (
        (f"{name}\nsilhouette {rows['silhouette'].mean():.2f}", rows)
        for name, rows in table.groupby(by, sort=False)
    )
    figure, pairs = panels(title, parts, columns, 1.7, columns * COLUMN / 2, xticks=[], yticks=[])
    for axes, rows in pairs:
        for name, points in rows.groupby(hue):
            axes.plot("tsne_1", "tsne_2", ".", data=points, markersize=4, label=name)
        axes.set(xlabel="t-SNE 1 (no unit)", ylabel="t-SNE 2 (no unit)")
    return figure


def heat_maps(title: str, maps: dict[str, Any], columns: int, label: str, **shown: Any) -> Figure:
    """Draw square matrices beside one colour bar. `shown` are arguments of `imshow`."""
    figure, pairs = panels(title, maps.items(), columns, 0.3 + 5.5 / columns, WIDTH)
    for axes, values in pairs:
        image = axes.imshow(values, cmap="viridis", **shown)
        axes.grid(visible=False)
        axes.label_outer()
    figure.colorbar(image, ax=figure.axes, label=label)
    return figure
