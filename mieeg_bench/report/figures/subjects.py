"""Every subject's score under every pipeline."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mieeg_bench.report.figures import layout
from mieeg_bench.report.figures.style import GREY, INK, Colours
from mieeg_bench.stats.metrics import Measure


def subjects_figure(
    scores: pd.DataFrame,
    colours: Colours,
    title: str,
    metric: Measure,
    chance: float,
) -> Figure:
    """Draw scores (subjects × pipelines). A pipeline that lacks a subject gets no mean.

    `chance` is NaN if it is unknown.
    """
    scale = metric.factor
    shown = scale * scores[layout.in_study_order(scores.columns, colours)].astype(float)
    figure, axes = layout.subject_rows(title, shown, colours)
    legend: layout.Legend = [("One subject", layout.symbol("o", "0.75", 4))]
    means = shown.mean(skipna=False).to_numpy()
    rows = np.flatnonzero(~np.isnan(means))
    if rows.size:
        axes.vlines(means[rows], rows - 0.42, rows + 0.42, INK, linewidth=1.6, zorder=4)
        legend.append(("Mean", layout.symbol("|", INK, 9)))
        legend[-1][1].set(markeredgewidth=1.6)
    if not np.isnan(chance):
        legend.append(("Chance", axes.axvline(scale * chance, color=GREY, ls="--", lw=1)))
    # The axis reaches a perfect score, so that a small gap does not look large.
    known = pd.Series([*shown.min(), *shown.max(), scale, scale * chance])
    axes.set_xlim(known.min() - 0.04 * scale, known.max() + 0.01 * scale)
    axes.set_xlabel(metric.heading)
    layout.add_legend(figure, legend)
    return figure
