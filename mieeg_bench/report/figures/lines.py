"""Figures with a line for each pipeline: a sweep, and an online study."""

import math
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mieeg_bench.report.figures import layout
from mieeg_bench.report.figures.style import GREY, INK, STRIPE, Colours, pipeline_marker
from mieeg_bench.stats.metrics import metric_named
from mieeg_bench.study.sweep import ALL, AS_IN_STUDY


def _style(name: str, colours: Colours) -> dict[str, Any]:
    marker = pipeline_marker(name, colours)
    return {"color": colours[name], "marker": marker, "ms": 4.5, "mec": INK, "mew": 0.4, "lw": 1.3}


def _legend(figure: Figure, names: list[str], colours: Colours, more: list[Any]) -> None:
    samples = [
        (layout.wrap(n), layout.symbol(pipeline_marker(n, colours), colours[n])) for n in names
    ]
    layout.add_legend(figure, [*samples, *more], columns=4)


def place_of(name: str) -> float | None:
    """Return the number that a value's name stands for, if there is one."""
    with suppress(ValueError):
        return np.inf if name == ALL else float(name)
    return None


def _joined_parts(values: list[str], at: int) -> list[slice]:
    """No line leads to the study's own value where that has no place among the others."""
    kinds = {place_of(value) is None for value in values[:-1] if value != ALL}
    is_apart = values[at] == AS_IN_STUDY or (place_of(values[at]) is None) not in kinds
    if at == len(values) - 1 and values[at] != ALL and is_apart:
        return [slice(at), slice(at, None)]
    return [slice(None)]


def sweep_figure(table: pd.DataFrame, colours: Colours, title: str, chance: float) -> Figure:
    """Draw the `sweeps` table, with a panel for each setting."""
    names = layout.in_study_order(table["pipeline"], colours)
    metric = metric_named(table["metric"].iloc[0])
    settings, scale = list(table.groupby("setting", sort=False)), metric.factor
    n_rows = math.ceil(len(settings) / 3)
    figure = layout.new_figure(title, 2.5 * n_rows)
    panels = figure.subplots(n_rows, min(3, len(settings)), sharey=True, squeeze=False)
    for axes, (setting, rows) in zip(panels.flat, settings, strict=False):
        values = list(dict.fromkeys(rows["value"]))
        at = values.index(rows["value"][rows["is_own"]].iloc[0])
        band = axes.axvspan(at - 0.3, at + 0.3, color=STRIPE, ec="#c3cad4", lw=0.5, zorder=0)
        line = axes.axhline(scale * chance, color=GREY, ls="--", lw=1)
        for shift, name in zip(np.linspace(-0.2, 0.2, len(names) + 2)[1:], names, strict=False):
            if len(curve := scale * rows[rows["pipeline"] == name][["mean", "low", "high"]]):
                x = np.arange(len(values)) + shift
                axes.vlines(x, curve["low"], curve["high"], color=colours[name], lw=1)
                for part in _joined_parts(values, at):
                    axes.plot(x[part], curve["mean"].iloc[part], **_style(name, colours))
        failed = set(rows["value"][rows["failed_controls"] != ""])
        room = max(4, 84 // panels.shape[1] // len(values))  # letters
        labels = [f"{value}*" if value in failed else value for value in values]
        is_tight = max(len(word) for label in labels for word in label.split() or [""]) > room
        labels = [layout.wrap(label, 16 if is_tight else room) for label in labels]
        axes.set_xticks(range(len(values)), labels, rotation=90 if is_tight else 0)
        axes.set(xlabel=setting, xlim=(-0.5, len(values) - 0.5))
        axes.grid(visible=False, axis="x")
    for unused in panels.flat[len(settings) :]:
        unused.remove()
    for axes in panels[:, 0]:
        axes.set_ylabel(metric.heading)
    _legend(figure, names, colours, [("The study's own value", band), ("Chance", line)])
    return figure


def online_figure(
    table: pd.DataFrame,
    by_lag: pd.DataFrame,
    by_threshold: pd.DataFrame,
    colours: Colours,
    title: str,
) -> Figure:
    """Draw accuracy by the time since the cue, and hits against false commands."""
    names, figure = layout.in_study_order(table["pipeline"], colours), layout.new_figure(title, 2.8)
    left, right = figure.subplots(1, 2)
    for name in names:
        style, curve = _style(name, colours), by_lag[by_lag["pipeline"] == name]
        left.plot(curve["lag"], 100 * curve["right"], **style, markevery=4)
        curve = by_threshold[by_threshold["pipeline"] == name]
        right.plot(curve["false_per_minute"], 100 * curve["hit_rate"], color=colours[name], lw=1.1)
        chosen = table.loc[name]
        right.plot(
            chosen["false_per_minute"], 100 * chosen["hit_rate"], **style | {"ms": 6}, zorder=3
        )
    timer = table.iloc[0]
    (star,) = right.plot(
        timer["timer_false_per_minute"], 100 * timer["timer_hit_rate"], "*", c=INK, ms=9
    )
    left.set(
        xlabel="Seconds from the cue to a window's end", ylabel="Windows with the cued class (%)"
    )
    right.set(xlabel="False commands a minute of rest", ylabel="Hits (%)")
    for axes in (left, right):
        axes.set_ylim(bottom=0)
    _legend(figure, names, colours, [("Timer, with no EEG", star)])
    return figure
