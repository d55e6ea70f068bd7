"""Figures with a row for each pipeline: scores, and paired differences from the reference."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mieeg_bench.report.figures import layout
from mieeg_bench.report.figures.style import (
    GREY,
    INK,
    STRIPE,
    Colour,
    Colours,
    pipeline_marker,
    pipeline_style,
)
from mieeg_bench.stats.metrics import Measure

_ONE_SUBJECT = "One subject", layout.symbol("o", "0.75", 4)


def ranking_figure(
    panels: dict[str, pd.DataFrame], labels: Iterable[str], colours: Colours, metric: Measure
) -> Figure:
    """Draw each `summary` under its heading, with its column `text` on the right.

    All have the same rows, which get the `labels`. It is narrow, to be read on a phone.
    """
    names = [layout.wrap(label, 22) for label in labels]
    height = 0.2 + len(names) * (0.05 + layout.LINE * layout.most_lines(names))
    width = 4.4 if len(panels) == 1 else 5.6
    figure = layout.new_panels(metric.heading, panels, 3, height, width, sharey=True)
    for axes, table in zip(figure.axes, panels.values(), strict=True):
        _stripe_rows(axes, names)
        axes.axvline(metric.factor * table["metric_chance"].iloc[0], color=GREY, ls="--", lw=1)
        values = metric.factor * table[[metric.name + end for end in ("", "_low", "_high")]]
        for row, (name, mean, low, high) in enumerate(values.itertuples()):
            axes.plot([low, high], [row, row], color=INK, lw=1.2)
            axes.plot(mean, row, **pipeline_style(name, colours))
        right = axes.secondary_yaxis("right", frame_on=False)
        right.set_yticks(range(len(names)), table["text"], ha="right")
        right.tick_params(length=0, pad=30)
    return figure


def subjects_figure(
    scores: pd.DataFrame, colours: Colours, title: str, metric: Measure, chance: float
) -> Figure:
    """Draw scores (subjects × pipelines). A pipeline that lacks a subject gets no mean.

    `chance` is NaN if it is unknown.
    """
    scale = metric.factor
    shown = scale * scores
    figure, axes = _subject_rows(title, shown, colours)
    means = shown.mean(skipna=False).reset_index(drop=True).dropna()
    if len(means):
        axes.vlines(means, means.index - 0.42, means.index + 0.42, INK, label="Mean", zorder=4)
    if not np.isnan(chance):
        axes.axvline(scale * chance, color=GREY, ls="--", lw=1, label="Chance")
    # The axis reaches a perfect score, so that a small gap does not look large.
    axes.set(xlim=(None, 1.01 * scale), xlabel=metric.heading)
    layout.add_legend(figure, [_ONE_SUBJECT, *layout.labelled(figure)])
    return figure


def differences_figure(
    differences: pd.DataFrame,
    pairs: pd.DataFrame,
    colours: Colours,
    title: str,
    metric: Measure,
    reference: str,
) -> Figure:
    """Draw each subject's difference (subjects × pipelines) under the mean and its interval."""
    figure, axes = _subject_rows(title, metric.factor * differences, colours)
    for row, name in enumerate(differences):
        _draw_estimate(axes, row, pairs.loc[name], metric, "D", INK)
    _mark_reference(axes, metric, reference)
    layout.add_legend(figure, [_ONE_SUBJECT, *_means("D"), *layout.labelled(figure)], columns=4)
    return figure


def forest_figure(pairs: pd.DataFrame, colours: Colours, metric: Measure, reference: str) -> Figure:
    """Draw each pipeline's difference from the reference on each dataset."""
    pairs = pairs.set_index("pipeline").loc[pairs["pipeline"].unique()]
    labels = [layout.wrap(f"{name} on {dataset}", 56) for name, dataset in pairs["dataset"].items()]
    figure, axes = _new_rows("Differences by dataset", labels, 0.18)
    for row, (name, pair) in enumerate(pairs.iterrows()):
        _draw_estimate(axes, row, pair, metric, pipeline_marker(name, colours), colours[name])
    _mark_reference(axes, metric, reference)
    layout.add_legend(figure, _means("o") + layout.labelled(figure))
    return figure


def _new_rows(title: str, labels: list[str], least_height: float) -> tuple[Figure, Axes]:
    height = max(least_height, layout.LINE * layout.most_lines(labels) + 0.04)
    figure = layout.new_figure(title, 0.8 + height * len(labels))
    axes = figure.subplots()
    _stripe_rows(axes, labels)
    return figure, axes


def _stripe_rows(axes: Axes, labels: list[str]) -> None:
    layout.label_rows(axes, labels)
    for row in range(0, len(labels), 2):
        axes.axhspan(row - 0.5, row + 0.5, color=STRIPE, zorder=0)


def _subject_rows(title: str, values: pd.DataFrame, colours: Colours) -> tuple[Figure, Axes]:
    """Draw a row per column of `values` and a dot per subject, and say where some are missing."""
    total = len(values)
    labels = [
        layout.wrap(name) + (f"\n({count} of {total} subjects)" if count < total else "")
        for name, count in values.count().items()
    ]
    figure, axes = _new_rows(title, labels, 0.4)
    # A subject has the same height in every row, so equal scores stay apart.
    offsets = np.linspace(-0.38, 0.38, total + 2)[1:-1]
    size = 4.5 if total < 40 else 2.5
    for row, name in enumerate(values):
        axes.plot(values[name], row + offsets, ls="", ms=size, **pipeline_style(name, colours))
    return figure, axes


def _draw_estimate(
    axes: Axes, row: int, pair: pd.Series, metric: Measure, marker: str, colour: Colour | str
) -> None:
    """Draw a mean, filled if significant, and its interval if it has one."""
    mean, low, high = metric.factor * pair[["difference", "low", "high"]]
    axes.plot([low, high], [row, row], color=INK, label="95 % interval" if low < high else "")
    axes.plot(mean, row, marker=marker, mfc=colour if pair["significant"] else "white", mec=INK)


def _mark_reference(axes: Axes, metric: Measure, reference: str) -> None:
    axes.axvline(0, color=GREY, linewidth=1)
    axes.set_xlabel(layout.wrap(f"Difference from {reference}: {metric.in_points}", 64))


def _means(marker: str) -> layout.Legend:
    return [
        ("Mean, significant", layout.symbol(marker, INK)),
        ("Mean, not significant", layout.symbol(marker, "white")),
    ]
