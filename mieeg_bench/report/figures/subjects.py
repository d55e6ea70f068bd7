"""Every subject's score under every pipeline."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from mieeg_bench.report.figures import layout
from mieeg_bench.report.figures.style import GREY, INK, Colour


def subjects_figure(
    scores: pd.DataFrame,
    colours: dict[str, Colour],
    title: str,
    metric: str,
    percent: bool,
    chance: float | None,
) -> Figure:
    """Draw scores (subjects × pipelines). A pipeline that lacks a subject gets no mean."""
    scale = 100 if percent else 1
    shown = scale * scores[layout.in_study_order(scores.columns, colours)].astype(float)
    figure, axes = layout.subject_rows(title, shown, colours)
    legend: list[tuple[str, Artist]] = [("One subject", layout.symbol("o", "0.75", 4))]
    means = shown.mean(skipna=False).to_numpy()
    rows = np.flatnonzero(~np.isnan(means))
    if rows.size:
        axes.vlines(means[rows], rows - 0.42, rows + 0.42, INK, linewidth=1.6, zorder=4)
        legend.append(("Mean", layout.symbol("|", INK, 9)))
        legend[-1][1].set(markeredgewidth=1.6)
    if chance is not None:
        legend.append(("Chance", axes.axvline(scale * chance, color=GREY, ls="--", lw=1)))
    # The axis reaches a perfect score, so that a small gap does not look large.
    known = [*shown.min().dropna(), *shown.max().dropna(), scale]
    known += [] if chance is None else [scale * chance]
    axes.set_xlim(min(known) - 0.04 * scale, max(known) + 0.01 * scale)
    axes.set_xlabel(layout.score_label(metric, percent))
    layout.add_legend(figure, legend)
    return figure
