"""How training went, epoch by epoch."""

from itertools import zip_longest

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mieeg_bench.report.figures import layout
from mieeg_bench.report.figures.style import INK, PALE, STRIPE, Colour, Colours
from mieeg_bench.report.numbers import count

Fit = dict[str, list[float | None]]


def curves_figure(curves: dict[str, list[Fit]], colours: Colours, title: str) -> Figure:
    """Draw each pipeline's median loss, and then the validation accuracy of those that have one.

    An epoch counts only the fits that reached it. Those are no random sample once some have
    stopped, so a shade behind the curves rises with the share that has.
    """
    names = list(curves)
    validated = [name for name in names if any(fit.get("valid_accuracy") for fit in curves[name])]
    panels = names + validated
    headings = [f"{name} ({count(len(curves[name]), 'fit')})" for name in panels]
    figure = layout.new_panels(title, headings, 4, 1.4)
    for position, (axes, name) in enumerate(zip(figure.axes, panels, strict=True)):
        fits, colour = curves[name], colours[name]
        if position < len(names):
            _draw_spread(axes, _by_epoch(fits, "train_loss"), INK, "--", "Training")
            _draw_spread(axes, _by_epoch(fits, "valid_loss"), colour, "-", "Validation")
            axes.set(xlabel="Epoch", ylabel="Loss")
        else:
            _draw_spread(axes, 100 * _by_epoch(fits, "valid_accuracy"), colour, "-", "Validation")
            axes.set(xlabel="Epoch", ylabel="Accuracy (%)", ylim=(0, 102))
        _shade_stopped(axes, sorted(len(fit["train_loss"]) for fit in fits))
        axes.locator_params(axis="x", nbins=4, integer=True, min_n_ticks=1)
    layout.add_legend(figure, layout.labelled(figure), columns=2)
    return figure


def _by_epoch(fits: list[Fit], key: str) -> pd.DataFrame:
    """Give epochs × fits, with NaN where a fit had stopped or has no finite value."""
    values = pd.DataFrame(zip_longest(*(fit.get(key, []) for fit in fits)), dtype=float)
    return values.where(np.isfinite(values)).dropna(how="all")


def _draw_spread(
    axes: Axes, table: pd.DataFrame, colour: Colour | str, dashes: str, part: str
) -> None:
    if table.empty:
        return
    epochs = table.index + 1
    low, median, high = np.nanquantile(table, [0.25, 0.5, 0.75], axis=1)
    marker = "." if len(epochs) == 1 else ""
    axes.plot(epochs, median, marker + dashes, color=colour, lw=1, label=f"{part}, median")
    label = "Middle half of the fits still running"
    axes.fill_between(epochs, low, high, color=colour, alpha=0.2, lw=0, label=label)


def _shade_stopped(axes: Axes, lengths: list[int]) -> None:
    """Shade the share of fits that ended before each epoch. `lengths` is sorted."""
    epochs = np.arange(lengths[0], lengths[-1] + 1)
    if len(epochs) > 1:
        axes.fill_between(
            epochs,
            np.searchsorted(lengths, epochs) / len(lengths),
            step="mid",
            transform=axes.get_xaxis_transform(),
            zorder=0,
            facecolor=STRIPE,
            edgecolor=PALE,
            label="Share of fits that had stopped (full height: all)",
        )
