"""Pages, rows, legends and labels that make room for any names. Sizes are in inches."""

import math
import textwrap
from collections.abc import Collection, Iterable, Sequence
from io import BytesIO
from itertools import zip_longest
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mieeg_bench.report.figures.style import (
    INK,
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


class _ShownInNotebooks(Figure):
    """A notebook shows a figure by itself only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        picture = BytesIO()
        with house_style():
            self.savefig(picture, format="png", dpi=110)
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


def new_panels(
    title: str,
    headings: Collection[str],
    most_columns: int,
    height: float,
    width: float = WIDTH,
    **shared: Any,
) -> Figure:
    """Start a figure with a panel of this `height` under each heading, in evenly filled rows.

    `shared` goes to `Figure.subplots`, as `sharey=True` does.
    """
    rows, columns = grid_shape(len(headings), most_columns)
    wrapped = [wrap(heading, int(11.9 * width) // columns) for heading in headings]
    figure = new_figure(title, rows * (height + LINE * most_lines(wrapped)) + 0.3, width)
    figure.subplots(rows, columns, **shared)
    for axes, heading in zip_longest(figure.axes, wrapped):
        if heading is None:
            axes.remove()
        else:
            axes.set_title(heading, y=1, pad=4)
    return figure


def label_edges(figure: Figure, xlabel: str, ylabel: str) -> None:
    """Label the lowest panel of each column, and the first of each row."""
    columns = figure.axes[0].get_gridspec().ncols  # type: ignore[union-attr]
    for axes in figure.axes[::columns]:
        axes.set_ylabel(ylabel)
    for axes in figure.axes[-columns:]:
        axes.set_xlabel(xlabel)
        axes.tick_params(labelbottom=True)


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


def labelled(figure: Figure) -> Legend:
    """Return the legend of what was drawn with a `label`, each as the first panel drew it."""
    found: dict[str, Artist] = {}
    for axes in figure.axes:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            found.setdefault(label, handle)
    return list(found.items())


def pipeline_symbols(names: Iterable[str], colours: Colours) -> Legend:
    """Return the legend of the pipelines' markers."""
    return [(wrap(name), symbol(pipeline_marker(name, colours), colours[name])) for name in names]


def symbol(marker: str, face: Colour | str, size: float = 5) -> Line2D:
    """Make a legend's sample of a marker."""
    return Line2D([], [], linestyle="", marker=marker, mfc=face, mec=INK, mew=0.6, markersize=size)


def label_rows(axes: Axes, labels: Sequence[str]) -> None:
    """Name rows 0, 1, … from the top."""
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    axes.grid(visible=False, axis="y")
    axes.spines["left"].set_visible(False)
