"""The layout and colours that RMF-Net's figures share."""

import textwrap

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_COLUMN = 3.5  # inches
_TITLE_CHARACTERS = 40


def panels(title: str, n: int, columns: int = 2, height: float = 1.3) -> tuple[Figure, list[Axes]]:
    """Return a figure one column wide, with `n` panels that are each `height` inches high."""
    columns = min(columns, n)
    rows = -(-n // columns)
    figure = Figure(figsize=(_COLUMN, 1.1 + rows * height), layout="constrained")
    figure.suptitle(textwrap.fill(title, _TITLE_CHARACTERS))
    return figure, [figure.add_subplot(rows, columns, k + 1) for k in range(n)]


def mode_colours(n_modes: int) -> np.ndarray:
    return np.array(sns.color_palette("colorblind", n_modes))


def legend_below(figure: Figure, ax: Axes, title: str | None = None, columns: int = 4) -> None:
    """Give the figure the legend of one panel."""
    handles, labels = ax.get_legend_handles_labels()
    figure.legend(
        handles,
        labels,
        title=title,
        loc="outside lower center",
        ncols=columns,
        columnspacing=1,
        handlelength=1.2,
    )
