"""Figures with a line for each pipeline: calibration, a sweep, and an online study."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mieeg_bench.report.figures import layout
from mieeg_bench.report.figures.style import GREY, INK, PALE, STRIPE, Colours, pipeline_style
from mieeg_bench.stats.metrics import metric_named
from mieeg_bench.study.sweep import ALL


def calibration_figure(table: pd.DataFrame, colours: Colours, title: str) -> Figure:
    """Draw the calibration table. A pipeline has its own panel, or the intervals would merge."""
    names = table["pipeline"].unique()
    metric, chance = table.iloc[0][["metric", "chance"]]
    means, lows, highs = (
        100 * table.pivot(index="n", columns="pipeline", values=metric + end)
        for end in ("", "_low", "_high")
    )
    figure = layout.new_panels(title, names, 5, 1.8, sharex=True, sharey=True)
    for axes, name in zip(figure.axes, names, strict=True):
        for other in means.drop(columns=name):
            axes.plot(means[other], color=PALE, lw=0.7, label="The other pipelines")
        axes.plot(means[name], **pipeline_style(name, colours), ms=4, label="Mean")
        if lows[name].notna().any():
            band = means.index, lows[name], highs[name]
            axes.fill_between(*band, color=colours[name], alpha=0.25, lw=0, label="95 % interval")
        axes.axhline(100 * chance, color=GREY, ls="--", lw=1, label="Chance")
        axes.locator_params(axis="x", nbins=4, integer=True)
    layout.label_edges(figure, "Own trials, n", metric_named(metric).heading)
    layout.add_legend(figure, layout.labelled(figure), columns=4)
    return figure


def place_of(name: str) -> float:
    """Return the number that a swept value's name stands for, or else NaN."""
    return np.inf if name == ALL else pd.to_numeric(name, errors="coerce")


def sweep_figure(table: pd.DataFrame, colours: Colours, title: str, chance: float) -> Figure:
    """Draw the `sweeps` table, with a panel for each setting."""
    names = table["pipeline"].unique()
    metric = metric_named(table["metric"].iloc[0])
    shifts = dict(zip(names, np.linspace(-0.2, 0.2, len(names) + 2)[1:], strict=False))
    figure = layout.new_panels(title, table["setting"].unique(), 3, 2.3, sharey=True)
    for axes, (_, rows) in zip(figure.axes, table.groupby("setting", sort=False), strict=True):
        points = rows.drop_duplicates("value")
        values, x = points["value"], np.arange(len(points))
        at = points["is_own"].argmax()
        axes.axvspan(
            at - 0.3, at + 0.3, fc=STRIPE, ec=PALE, zorder=0, label="The study's own value"
        )
        axes.axhline(metric.factor * chance, color=GREY, ls="--", lw=1, label="Chance")
        # No line leads to the study's own value where that has no place among the others.
        cuts = [at] if at == x[-1] and np.isnan(place_of(values.iloc[at])) else []
        for name, curve in rows.groupby("pipeline"):
            mean, low, high = metric.factor * curve[["mean", "low", "high"]].to_numpy().T
            axes.vlines(x + shifts[name], low, high, color=colours[name], lw=1)
            for part in np.split(x, cuts):
                axes.plot(part + shifts[name], mean[part], **pipeline_style(name, colours), ms=4.5)
        labels = values.where(points["failed_controls"] == "", values + "*")
        is_tight = labels.str.len().max() * len(labels) > 25  # the letters that a panel holds
        axes.set_xticks(
            x, [layout.wrap(label, 16) for label in labels], rotation=90 if is_tight else 0
        )
        axes.grid(visible=False, axis="x")
        axes.set_xlim(-0.5, len(x) - 0.5)
    layout.label_edges(figure, "", metric.heading)
    _add_legend(figure, names, colours)
    return figure


def online_figure(
    table: pd.DataFrame,
    by_lag: pd.Series,
    by_threshold: pd.DataFrame,
    colours: Colours,
    title: str,
) -> Figure:
    """Draw accuracy by the time since the cue, and hits against false commands.

    The first level of each table's index is the pipeline.
    """
    figure = layout.new_figure(title, 2.8)
    left, right = figure.subplots(1, 2)
    for name, chosen in table.iterrows():
        style, curve = pipeline_style(name, colours), by_threshold.loc[name]
        left.plot(100 * by_lag.loc[name], **style, ms=4.5, markevery=4)
        right.plot(curve["false_per_minute"], 100 * curve["hit_rate"], color=colours[name])
        right.plot(chosen["false_per_minute"], 100 * chosen["hit_rate"], **style, zorder=3)
    false, hits = table.iloc[0][["timer_false_per_minute", "timer_hit_rate"]]
    right.plot(false, 100 * hits, "*", c=INK, ms=9, label="Timer, with no EEG")
    left.set(
        xlabel="Seconds from the cue to a window's end", ylabel="Windows with the cued class (%)"
    )
    right.set(xlabel="False commands a minute of rest", ylabel="Hits (%)")
    for axes in figure.axes:
        axes.set_ylim(bottom=0)
    _add_legend(figure, table.index, colours)
    return figure


def _add_legend(figure: Figure, names: Iterable[str], colours: Colours) -> None:
    entries = layout.pipeline_symbols(names, colours) + layout.labelled(figure)
    layout.add_legend(figure, entries, columns=4)
