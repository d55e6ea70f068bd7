"""Pages, rows, legends and labels that make room for any names. Sizes are in inches."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from io import BytesIO

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mieeg_bench.report.figures.style import (
    INK,
    STRIPE,
    Colour,
    Colours,
    house_style,
    pipeline_marker,
)

WIDTH = 7.2  # two columns of a journal
LINE = 0.135  # a line of text

Legend = list[tuple[str, Artist]]


def wrap(text: object, width: int = 28) -> str:
    """Break a name into lines. It is never cut: variants often differ only at the end."""
    return textwrap.fill(str(text), width)


def most_lines(labels: Iterable[str]) -> int:
    """Return the lines of the tallest label."""
    return max((label.count("\n") + 1 for label in labels), default=1)


def in_study_order(names: Iterable[str], colours: Colours) -> list[str]:
    """Return each of the pipelines once, in the order of the study."""
    return sorted(set(names), key=list(colours).index)


class _ShownInNotebooks(Figure):
    """A notebook shows a figure by itself only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        with house_style():
            self.savefig(picture := BytesIO(), format="png", dpi=110)
        return picture.getvalue()


def new_figure(title: str, height: float, width: float = WIDTH) -> Figure:
    """Start a figure without pyplot, which would keep it alive. The title adds to `height`."""
    title = wrap(title, int(10 * width))
    figure = _ShownInNotebooks(
        figsize=(width, height + 0.1 + 0.18 * most_lines([title])), layout="compressed"
    )
    figure.suptitle(title, x=0.01, ha="left", fontweight="bold")
    return figure


def grid_shape(n_panels: int, most_columns: int) -> tuple[int, int]:
    """Return the fewest rows that hold the panels, and the columns that fill them most evenly."""
    rows = math.ceil(n_panels / most_columns)
    return rows, math.ceil(n_panels / rows)


def add_legend(figure: Figure, entries: Sequence[tuple[str, Artist]], columns: int = 3) -> None:
    """Put a legend below the figure, which grows to hold it."""
    if not entries:
        return
    labels, handles = zip(*entries, strict=True)
    legend = figure.legend(handles, [""] * len(labels), loc="outside lower center", ncols=columns)
    # Set afterwards, because matplotlib before 3.10 drops a label that starts with "_".
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)
    figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / figure.dpi)


def symbol(marker: str, face: Colour | str, size: float = 5) -> Line2D:
    """Make a legend's sample of a marker."""
    return Line2D([], [], linestyle="", marker=marker, mfc=face, mec=INK, mew=0.6, markersize=size)


def label_rows(axes: Axes, labels: Sequence[str]) -> None:
    """Name rows 0, 1, … from the top."""
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    axes.grid(visible=False, axis="y")
    axes.spines["left"].set_visible(False)


def subject_rows(title: str, values: pd.DataFrame, colours: Colours) -> tuple[Figure, Axes]:
    """Draw a row per column of `values` and a dot per subject, and say where some are missing."""
    total = len(values)
    labels = [
        wrap(name) + (f"\n({count} of {total} subjects)" if count < total else "")
        for name, count in values.count().items()
    ]
    row_height = max(np.interp(len(labels), [4, 20], [0.5, 0.34]), LINE * most_lines(labels) + 0.05)
    figure = new_figure(title, 0.6 + row_height * len(labels))
    axes = figure.subplots()
    # A subject has the same height in every row, so equal scores stay apart.
    offsets = np.linspace(-0.38, 0.38, total + 2)[1:-1]
    for row, name in enumerate(values):
        axes.plot(
            values[name].to_numpy(float),
            row + offsets,
            linestyle="",
            marker=pipeline_marker(name, colours),
            markersize=np.interp(total, [1, 20, 100], [6, 4, 2.4]),
            color=colours[name],
            markeredgecolor=INK,  # yellow and pink are faint without it
            markeredgewidth=0.2,
            zorder=3,
        )
    label_rows(axes, labels)
    for row in range(0, len(labels), 2):
        axes.axhspan(row - 0.5, row + 0.5, color=STRIPE, linewidth=0, zorder=0)
    return figure, axes
