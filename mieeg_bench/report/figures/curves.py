"""How training went, epoch by epoch."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from mieeg_bench.report.figures import layout
from mieeg_bench.report.figures.style import GREY, INK, Colour, Colours
from mieeg_bench.report.numbers import count

Fit = dict[str, list[float | None]]

_STOPPED: dict[str, Any] = {"facecolor": "#e9edf2", "edgecolor": GREY, "linewidth": 0.4}


def curves_figure(curves: dict[str, list[Fit]], colours: Colours, title: str) -> Figure:
    """Draw each pipeline's median loss and validation accuracy, with the quartiles of its fits.

    An epoch counts only the fits that reached it. Those are no random sample once some have
    stopped, so a shade behind the curves rises with the share that has.
    """
    names = layout.in_study_order(curves, colours)
    tables = {
        key: {name: _by_epoch(curves[name], key) for name in names}
        for key in ("train_loss", "valid_loss", "valid_accuracy")
    }
    present = {key for key in tables if any(t.count().any() for t in tables[key].values())}
    panels = 2 if "valid_accuracy" in present else 1
    rows, columns = layout.grid_shape(len(names), 5 if len(names) > 16 else 4)
    headings = [
        f"{layout.wrap(name, min(60, 85 // columns))}\n{count(len(curves[name]), 'fit')}"
        for name in names
    ]
    panel = 1.3 if rows == 1 else 0.75
    block = panels * panel + 0.35 + layout.LINE * layout.most_lines(headings)
    figure = layout.new_figure(title, rows * block + 0.2)
    grid = figure.add_gridspec(rows * panels, columns)
    for n, name in enumerate(names):
        row, column = divmod(n, columns)
        stack = [figure.add_subplot(grid[row * panels + k, column]) for k in range(panels)]
        loss, bottom = stack[0], stack[-1]
        loss.set_title(headings[n], y=1, pad=4)
        _draw_spread(loss, tables["train_loss"][name], INK, "--")
        _draw_spread(loss, tables["valid_loss"][name], colours[name], "-")
        loss.yaxis.set_major_locator(MaxNLocator(3))
        if panels == 2:
            _draw_accuracy(bottom, tables["valid_accuracy"][name], colours[name])
            loss.tick_params(labelbottom=False)
        for axes, label in zip(stack, ["Loss", "Accuracy (%)"], strict=False):
            _draw_epochs(axes, [len(fit["train_loss"]) for fit in curves[name]])
            axes.set_ylabel(label if column == 0 else "")
        bottom.set_xlabel("Epoch" if n + columns >= len(names) else "")
    figure.align_ylabels()
    legend: layout.Legend = [("Training, median", Line2D([], [], c=INK, ls="--", lw=1))]
    if present - {"train_loss"}:
        sample = colours[names[0]] if len(names) == 1 else GREY
        legend.append(("Validation, median", Line2D([], [], color=sample)))
    legend.append(("Middle half of the fits still running", Patch(color=GREY, alpha=0.4, lw=0)))
    if any(len({len(fit["train_loss"]) for fit in fits}) > 1 for fits in curves.values()):
        legend.append(("Share of fits that had stopped (full height: all)", Patch(**_STOPPED)))
    layout.add_legend(figure, legend, columns=2)
    return figure


def _by_epoch(fits: list[Fit], key: str) -> pd.DataFrame:
    """Give epochs × fits, with NaN where a fit had stopped or has no finite value."""
    curves = [fit.get(key, []) for fit in fits]
    values = np.full((max(map(len, curves)), len(fits)), np.nan)
    for column, curve in zip(values.T, curves, strict=True):
        column[: len(curve)] = curve
    return pd.DataFrame(values, range(1, len(values) + 1)).where(np.isfinite(values))


def _draw_spread(axes: Axes, table: pd.DataFrame, colour: Colour | str, dashes: str) -> None:
    table = table.dropna(how="all")
    if table.empty:
        return
    low, median, high = np.nanquantile(table, [0.25, 0.5, 0.75], axis=1)
    training = dashes == "--"
    axes.fill_between(table.index, low, high, color=colour, alpha=0.15 if training else 0.3, lw=0)
    marker = "o" if len(table) == 1 else ""
    width = 0.9 if training else 1.2
    axes.plot(table.index, median, color=colour, ls=dashes, lw=width, marker=marker, markersize=3)


def _draw_accuracy(axes: Axes, table: pd.DataFrame, colour: Colour) -> None:
    _draw_spread(axes, 100 * table, colour, "-")
    axes.set(ylim=(0, 102), yticks=[0, 50, 100])
    if not axes.lines:
        axes.text(0.5, 0.7, "no validation", transform=axes.transAxes, ha="center", color=GREY)


def _draw_epochs(axes: Axes, lengths: list[int]) -> None:
    """Set the axis of epochs, and shade the share of fits that ended before each."""
    last = max(lengths)
    if len(set(lengths)) > 1:
        epochs = np.arange(min(lengths), last + 1)
        axes.fill_between(
            epochs,
            np.searchsorted(np.sort(lengths), epochs) / len(lengths),
            step="mid",
            transform=axes.get_xaxis_transform(),
            zorder=0,
            **_STOPPED,
        )
    axes.set_xlim(0.5, last + 0.5)
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
