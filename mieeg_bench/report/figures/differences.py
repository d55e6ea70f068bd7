"""Paired differences from the reference pipeline, within a dataset and across datasets."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mieeg_bench.report.figures import layout
from mieeg_bench.report.figures.style import GREY, INK, Colour, Colours, pipeline_marker
from mieeg_bench.stats.metrics import Measure


def differences_figure(
    differences: pd.DataFrame,
    pairs: pd.DataFrame,
    colours: Colours,
    title: str,
    metric: Measure,
    reference: str,
) -> Figure:
    """Draw each subject's difference (subjects × pipelines) under the mean and its interval."""
    names = layout.in_study_order(differences, colours)
    figure, axes = layout.subject_rows(title, metric.factor * differences[names], colours)
    for dots in axes.lines:
        dots.set_alpha(0.65)
    for row, name in enumerate(names):
        _draw_estimate(axes, row, pairs.loc[name], metric.factor, "D", INK)
    _mark_reference(figure, axes, metric, reference)
    subject = ("One subject", layout.symbol("o", "0.75", 4))
    layout.add_legend(figure, [subject, *_legend(pairs, "D", INK)], columns=4)
    return figure


def forest_figure(pairs: pd.DataFrame, colours: Colours, metric: Measure, reference: str) -> Figure:
    """Draw a block per pipeline, with its difference from the reference on each dataset."""
    labels: list[str] = []
    headings: dict[int, str] = {}
    estimates: dict[int, pd.Series] = {}
    for name in layout.in_study_order(pairs["pipeline"], colours):
        for line in layout.wrap(name, 60).split("\n"):
            headings[len(labels)] = line
            labels.append("")
        for _, pair in pairs[pairs["pipeline"] == name].iterrows():
            estimates[len(labels)] = pair
            labels.append(layout.wrap(pair["dataset"], 40))
    row_height = layout.LINE * layout.most_lines(labels) + 0.025
    figure = layout.new_figure("Differences by dataset", 0.7 + row_height * len(labels))
    axes = figure.subplots()
    for row, pair in estimates.items():
        name = pair["pipeline"]
        marker = pipeline_marker(name, colours)
        _draw_estimate(axes, row, pair, metric.factor, marker, colours[name])
    layout.label_rows(axes, labels)
    for row, line in headings.items():
        axes.axhspan(row - 0.5, row + 0.5, color="#e9edf2", linewidth=0, zorder=2.5)
        axes.text(0.01, row, line, transform=axes.get_yaxis_transform(), va="center", weight="bold")
    _mark_reference(figure, axes, metric, reference)
    layout.add_legend(figure, _legend(pairs, "o", GREY))
    return figure


def _draw_estimate(
    axes: Axes, row: int, pair: pd.Series, scale: int, marker: str, colour: Colour | str
) -> None:
    """Draw a mean, filled if significant, and its interval if it has one."""
    mean, low, high = scale * pair[["difference", "low", "high"]].astype(float)
    face = colour if pair["significant"] else "white"
    axes.plot([low, high], [row, row], color=INK, linewidth=1.2, solid_capstyle="butt", zorder=4)
    axes.plot(mean, row, marker=marker, markersize=5.5, mfc=face, mec=INK, mew=0.7, zorder=5)


def _mark_reference(figure: Figure, axes: Axes, metric: Measure, reference: str) -> None:
    axes.axvline(0, color=GREY, linewidth=1)
    axes.update_datalim([(0, 0)], updatey=False)
    axes.autoscale(axis="x")
    unit = " (percentage points)" if metric.percent else ""
    label = layout.wrap(f"{metric.title}: difference from {reference}{unit}", 72)
    axes.set_xlabel(label)
    figure.set_figheight(figure.get_figheight() + layout.LINE * label.count("\n"))


def _legend(pairs: pd.DataFrame, marker: str, colour: str) -> layout.Legend:
    entries: layout.Legend = [
        ("Mean, significant", layout.symbol(marker, colour)),
        ("Mean, not significant", layout.symbol(marker, "white")),
    ]
    if pairs["low"].notna().any():
        entries.append(("95 % interval", Line2D([], [], color=INK, linewidth=1.2)))
    return entries
