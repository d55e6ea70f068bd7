"""The look that all figures share, and their files."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
import seaborn as sns
from matplotlib.figure import Figure

from mieeg_bench.core.files import atomic

Colour = tuple[float, float, float]
Colours = dict[str, Colour]  # by pipeline

INK = "#1c2430"
GREY = "#6b7685"
PALE = "#c3cad4"
STRIPE = "#f3f5f8"

# Petroff's (2021) ten colours, which people with any common colour blindness can tell apart.
_PALETTE = sns.color_palette(
    [
        "#3f90da", "#ffa90e", "#bd1f01", "#94a4a2", "#832db6",
        "#a96b59", "#e76300", "#b9ac70", "#717581", "#92dadd",
    ]
)  # fmt: skip
_MARKERS = "os^Dv<>PXph"
_STYLE = {
    "text.parse_math": False,  # a name may hold dollar signs
    "pdf.fonttype": 42,  # TrueType: publishers refuse Type 3
    "font.sans-serif": ["DejaVu Sans"],  # comes with matplotlib, so all machines draw alike
    "font.size": 8,
    "axes.titlesize": 8,
    "figure.titlesize": 10,
    "figure.labelsize": 8,
    "xtick.labelsize": 7.5,
    "ytick.labelsize": 7.5,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e3e7ec",
    "grid.linewidth": 0.6,
    # Text must be as wide in both files as it was when laid out, or the page cuts it off.
    "figure.dpi": 200,
    "text.hinting": "no_hinting",
    "figure.constrained_layout.w_pad": 0.06,
    "figure.constrained_layout.h_pad": 0.05,
}


@contextmanager
def house_style() -> Iterator[None]:
    """Apply the report's style. A figure must be both drawn and saved inside it."""
    styles = ["default", sns.axes_style("whitegrid"), _STYLE]
    with matplotlib.style.context(styles), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def pipeline_colours(names: Iterable[str]) -> Colours:
    """Give the ten colours, and darker shades of them from then on."""
    return {
        name: tuple(part * 0.7 ** (n // len(_PALETTE)) for part in _PALETTE[n % len(_PALETTE)])
        for n, name in enumerate(names)
    }


def pipeline_marker(name: str, colours: Colours) -> str:
    """A shape tells pipelines apart in grey print too. No two have the same shape and colour."""
    return _MARKERS[list(colours).index(name) % len(_MARKERS)]


def pipeline_style(name: str, colours: Colours) -> dict[str, Any]:
    """Return the arguments with which `Axes.plot` draws a pipeline's points."""
    # Yellow and pink are faint without an edge.
    return {
        "color": colours[name],
        "marker": pipeline_marker(name, colours),
        "mec": INK,
        "mew": 0.3,
    }


def save(figure: Figure, stem: Path) -> None:
    """Write `stem`.png and `stem`.pdf. The same figure gives the same bytes."""
    # Laying out is the slow part, so it is done once for both files.
    engine = figure.get_layout_engine()
    if engine:
        engine.execute(figure)
        figure.set_layout_engine(None)
    for kind, metadata in {"png": {}, "pdf": {"CreationDate": None}}.items():
        with atomic(stem.with_name(f"{stem.name}.{kind}")) as partial:
            figure.savefig(partial, format=kind, metadata=metadata)
