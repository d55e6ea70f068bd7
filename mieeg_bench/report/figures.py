"""Figures, drawn without pyplot and without changing matplotlib's settings."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import matplotlib.style
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from mieeg_bench.store import DatasetRecord

Colour = tuple[float, ...]

_INK = "#1c2430"
_STYLE = {
    "text.parse_math": False,  # a name may hold dollar signs
    "svg.fonttype": "none",  # the browser has fonts for every script
    "svg.hashsalt": "mieeg-bench",  # the same figure gives the same file
    "grid.color": "#e3e7ec",
}


def pipeline_colours(names: Sequence[str]) -> dict[str, Colour]:
    """Give seaborn's ten colour-blind safe colours, and darker shades of them from then on."""
    palette = sns.color_palette("colorblind")
    return {
        name: tuple(part * 0.6 ** (n // len(palette)) for part in palette[n % len(palette)])
        for n, name in enumerate(names)
    }


@contextmanager
def house_style() -> Iterator[None]:
    """Apply the report's style. A figure must be both drawn and saved inside it."""
    styles = ["default", sns.axes_style("whitegrid"), _STYLE]
    with matplotlib.style.context(styles), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def as_svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()


def subjects_figure(
    dataset: DatasetRecord, scores: pd.DataFrame, summary: pd.DataFrame, colours: dict[str, Colour]
) -> Figure:
    """Draw a row per pipeline and a dot per subject. Labels, not colours, tell the rows apart."""
    rows = {name: row for row, name in enumerate(summary["pipeline"])}
    subjects = list(dict.fromkeys(str(tested.subject) for tested in dataset.tested))
    # A subject has the same height in every row, so equal scores stay apart.
    offsets = dict(zip(subjects, np.linspace(-0.36, 0.36, len(subjects) + 2)[1:-1], strict=True))
    labels = [
        textwrap.fill(name, 32, max_lines=2, placeholder="…") + ("\n(incomplete)" if gap else "")
        for name, gap in zip(rows, summary["missing_folds"], strict=True)
    ]
    figure = Figure(figsize=(9, 1.2 + 0.5 * len(rows)), layout="constrained")
    axes = figure.subplots()
    sns.scatterplot(
        x=100 * scores["accuracy"],
        y=scores["pipeline"].map(rows) + scores["subject"].map(offsets),
        hue=scores["pipeline"],
        palette=colours,
        s=np.interp(len(subjects), [1, 20, 100], [70, 32, 11]),
        edgecolor=_INK,  # yellow and pink are faint without it
        linewidth=0.3,
        legend=False,
        clip_on=False,
        zorder=3,
        ax=axes,
    )
    heights = np.arange(len(rows))
    chance = 100 * summary["chance"].iloc[0]
    axes.vlines(
        100 * summary["accuracy"], heights - 0.38, heights + 0.38, _INK, label="mean", zorder=4
    )
    axes.axvline(chance, color="#6b7685", linestyle="--", linewidth=1, label="chance")
    lowest = min(chance, 100 * scores["accuracy"].min())
    axes.set(xlim=(max(0, lowest - 5), 100), ylim=(len(rows) - 0.5, -0.5))
    axes.set(xlabel="Accuracy per subject (%)", ylabel="")
    axes.set_yticks(heights, labels)
    axes.grid(visible=False, axis="y")
    for row in heights[::2]:
        axes.axhspan(row - 0.5, row + 0.5, color="#f5f7f9", linewidth=0, zorder=0)
    title = textwrap.fill(dataset.code, 40)
    axes.set_title(title + (" (simulated data)" if dataset.simulated else ""), loc="left")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderpad=0)
    sns.despine(ax=axes, left=True)
    return figure
