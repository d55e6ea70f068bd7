"""Which classes each pipeline mistakes for which."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from mieeg_bench.report.figures import layout
from mieeg_bench.report.figures.style import INK

_SMALLEST_CELL = 0.2  # inches that "100" needs


def confusion_figure(counts: dict[str, pd.DataFrame], title: str) -> Figure:
    """Draw each matrix of counts (true × predicted) as percentages of its rows.

    All matrices have the same classes, in their rows and in their columns.
    """
    classes = next(iter(counts.values())).index
    ticks = [layout.wrap(name, 16) for name in classes]
    cell = max(_SMALLEST_CELL, layout.LINE * layout.most_lines(ticks))
    fitting = int(np.clip(5.2 // (cell * len(classes)), 1, 5 if len(counts) > 16 else 4))
    rows, columns = layout.grid_shape(len(counts), fitting)
    side = min(5.2 / columns, max(1.9, cell * len(classes)))
    names = [layout.wrap(name, int(13.5 * side)) for name in counts]
    tick_room = 0.065 * max(len(line) for tick in ticks for line in tick.split("\n"))
    lines = sum(layout.most_lines(names[n : n + columns]) for n in range(0, len(names), columns))
    height = rows * (side + 0.15) + layout.LINE * lines + tick_room + 0.3
    figure = layout.new_figure(title, height, min(layout.WIDTH, columns * side + 2))
    shades = ScalarMappable(Normalize(0, 100), "Blues")
    for n, (name, table) in enumerate(zip(names, counts.values(), strict=True)):
        axes = figure.add_subplot(rows, columns, n + 1)
        _draw_matrix(axes, 100 * table[classes].div(table.sum(axis=1), axis=0).to_numpy(), shades)
        axes.set_title(name, y=1, pad=4)
        axes.set(xticks=[], yticks=[])
        if n % columns == 0:
            axes.set_yticks(range(len(classes)), ticks)
            axes.set_ylabel("True class")
        if n + columns >= len(counts):
            axes.set_xticks(range(len(classes)), ticks, rotation=90)
            axes.set_xlabel("Predicted class")
    label = "Trials of the true class (%)"
    figure.colorbar(shades, ax=figure.axes, label=label, shrink=min(1, 2 / rows), aspect=25)
    return figure


def _draw_matrix(axes: Axes, shares: np.ndarray, shades: ScalarMappable) -> None:
    edges = np.arange(len(shares) + 1) - 0.5
    axes.grid(visible=False)
    low, high = shades.get_clim()
    axes.pcolormesh(edges, edges, shares, cmap=shades.cmap, vmin=low, vmax=high, ec="white", lw=0.5)
    axes.set(aspect="equal", ylim=(edges[-1], edges[0]), frame_on=False)
    for (true, predicted), share in np.ndenumerate(shares):
        axes.text(
            predicted,
            true,
            "–" if np.isnan(share) else f"{share:.0f}",  # a class without trials has no shares
            color="white" if share > 60 else INK,
            fontsize=7 if len(shares) <= 24 else 160 / len(shares),
            ha="center",
            va="center",
            in_layout=False,
        )
