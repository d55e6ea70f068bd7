"""What MFMSRNet learned: its attention to bands, and the connectivity that it fuses."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import ceil
from typing import Any

import mne
import numpy as np
import pandas as pd
import torch
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from mieeg_bench.core.electrodes import parse_electrode, standard_info
from mieeg_bench.explain.graphs import N_RANDOM, connected_graph, ranked_links, small_world_measures
from mieeg_bench.explain.saved_models import Analysis, Explained, SavedFold
from mieeg_bench.explain.tables import between_classes, class_means, long_table
from mieeg_bench.report.figures.style import GREY, INK, pipeline_colours
from mieeg_bench.signal.regions import REGIONS, region_of

PER_CLASS = 32
TRIALS = f"up to {PER_CLASS} random test trials per fold, subject and class"
STRENGTH = "Kernel PLV (unit diagonal)"

_SIDES = {-1: "left", 0: "midline", 1: "right"}
_MOST_TICKS = 11
_PERCENT = 5  # of the links are drawn on the scalp
_FEWEST_ON_SCALP = 4
_FEWEST_CHANNELS = 10  # with fewer, a graph holds half of all links and hardly differs from chance
_MOST_SUBJECTS = 20
_UNITS = {"clustering": "0–1", "path length": "links", "small-world index": "ratio"}


def analyses(explained: Explained) -> Iterator[Analysis]:
    """Yield the analyses that this variant and its channels allow."""
    sample = sample_of(explained)
    for make in band_attention, region_connectivity, strongest_links, small_world, bands_and_fused:
        if analysis := make(sample):
            yield analysis


@dataclass(frozen=True)
class Sample:
    """`matrices` maps (subject, label) to the mean (bands + 1, channels, channels), fused last.

    `attention` has each trial's weight for each band, and no row if the weights are fixed.
    """

    title: str
    ch_names: list[str]
    bands: list[str]
    attention: pd.DataFrame
    matrices: dict[tuple[str, str], np.ndarray]

    def by_class(self) -> dict[str, np.ndarray]:
        """Average the matrices over subjects, who all count alike."""
        return {
            label: np.mean([m for key, m in self.matrices.items() if key[1] == label], axis=0)
            for label in sorted({label for _, label in self.matrices})
        }

    def figure(self, width: float, height: float) -> Figure:
        """Start a figure with the title. Sizes are in inches."""
        figure = Figure(figsize=(width, height), layout="constrained")
        figure.suptitle(self.title, fontsize=8, wrap=True)
        return figure


def sample_of(explained: Explained) -> Sample:
    """Pass some test trials of each fold through its network."""
    generator = np.random.default_rng(0)
    sums: dict[tuple[str, str], Any] = defaultdict(float)
    counts: dict[tuple[str, str], int] = defaultdict(int)
    attention = []
    for fit in explained.fits():
        network = fit.network
        bands = [f"{low:g}–{high:g} Hz" for low, high in network.features.bands]
        groups = fit.table.astype({"subject": str, "label": str}).groupby(["subject", "label"])
        for key, rows in groups.indices.items():
            weights, matrices = fusion(fit, np.sort(generator.permutation(rows)[:PER_CLASS]))
            sums[key] += matrices.sum(0)
            counts[key] += len(matrices)
            if network.attention.score is not None and len(bands) > 1:
                attention += [
                    (*key, *pair) for trial in weights for pair in zip(bands, trial, strict=True)
                ]
    return Sample(
        explained.title,
        [network.ch_names[index] for index in network.order],
        bands,
        pd.DataFrame(attention, columns=["subject", "label", "band", "value"]),
        {key: total / counts[key] for key, total in sums.items()},
    )


def fusion(fit: SavedFold, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return some trials' band weights, and their band and fused matrices at unit diagonal.

    The channels are in the network's inner order, `module_.order`, not in that of the trials.
    """
    network = fit.network

    def read(x: torch.Tensor) -> dict[str, torch.Tensor]:
        logarithms = network.band_logarithms(x)
        weights = network.attention(logarithms)
        fused = (weights[..., None, None] * logarithms).sum(1, keepdim=True)
        kernels = network.exp(torch.cat([logarithms, fused], dim=1))
        scale = kernels.diagonal(dim1=2, dim2=3).sqrt()
        return {"weights": weights, "matrices": kernels / scale[..., None] / scale[..., None, :]}

    found = fit.collect(read, rows, PER_CLASS)
    return found["weights"], found["matrices"]


def band_attention(sample: Sample) -> Analysis | None:
    """Return the weight of each band by subject and class, if the network weighs bands."""
    if sample.attention.empty:
        return None
    values = class_means(sample.attention, "band")
    figure = sample.figure(3.5, 2.8)
    axes = figure.subplots()
    _draw(axes, values, "band")
    axes.axhline(1 / len(sample.bands), color=GREY, linestyle="--", lw=1, label="equal weights")
    axes.set(xlabel="Band (Hz)", ylabel="Weight (the bands sum to 1)")
    _legend(figure, axes)
    table, verdict = _with_tests(values, "band")
    caption = f"The weight of each band for each subject (dots), on {TRIALS}; {verdict}."
    return Analysis("band-attention", caption, table, figure)


def small_world(sample: Sample) -> Analysis | None:
    """Return graph measures by subject and class, if there are enough channels for a graph."""
    if len(sample.ch_names) < _FEWEST_CHANNELS:
        return None
    subjects = sorted({subject for subject, _ in sample.matrices})
    chosen = np.random.default_rng(0).permutation(subjects)[:_MOST_SUBJECTS].tolist()
    rows = []
    for (subject, label), matrices in sample.matrices.items():
        if subject in chosen:
            graph = connected_graph(matrices[-1])
            measures = small_world_measures(graph).items()
            rows += [(name, subject, label, *pair, len(graph.edges)) for name, pair in measures]
    columns = ["measure", "subject", "label", "value", "random", "n_links"]
    values = pd.DataFrame(rows, columns=columns)
    figure = sample.figure(3.5, 2.6)
    for axes, (name, unit) in zip(figure.subplots(1, len(_UNITS)), _UNITS.items(), strict=True):
        measured = values[values["measure"] == name]
        _draw(axes, measured, "measure")
        axes.axhline(
            measured["random"].mean(), color=GREY, linestyle="--", lw=1, label="random graphs"
        )
        axes.set(xticks=[], ylabel=f"{name.capitalize()} ({unit})")
    _legend(figure, axes)
    table, verdict = _with_tests(values, "measure")
    caption = (
        f"Graphs of {len(graph.edges)} links from the mean fused matrices of {len(chosen)} of "
        f"{len(subjects)} subjects (dots), each against {N_RANDOM} random graphs with the same "
        f"degrees; {verdict}."
    )
    return Analysis("small-world", caption, table, figure)


def _with_tests(values: pd.DataFrame, by: str) -> tuple[pd.DataFrame, str]:
    """Return the subjects' rows followed by the tests' rows, and the tests in words."""
    tests = between_classes(values, [by])
    table = pd.concat([values.assign(row="subject"), tests.assign(row="test")], ignore_index=True)
    if tests["p_holm"].isna().all():
        return table, "there are too few subjects to test between classes"
    return table, f"the smallest Holm-corrected p between classes is {tests['p_holm'].min():.2g}"


def _draw(axes: Axes, values: pd.DataFrame, by: str) -> None:
    names = list(values[by].unique())
    colours = pipeline_colours(sorted(values["label"].unique()))
    offsets = np.linspace(-0.5, 0.5, len(colours) + 2)[1:-1]
    for offset, (label, colour) in zip(offsets, colours.items(), strict=True):
        dots = values[values["label"] == label]
        x = dots[by].map(names.index) + offset
        axes.plot(x, dots["value"], "o", color=colour, markersize=3, alpha=0.8, label=label)
        means = dots["value"].groupby(x).mean()
        axes.plot(means.index, means, "_", color=INK, markersize=8, label="mean")
    axes.set_xticks(range(len(names)), [name.removesuffix(" Hz") for name in names])
    axes.set_xlim(-0.5, len(names) - 0.5)
    axes.grid(False, axis="x")


def _legend(figure: Figure, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    once = dict(sorted(zip(labels, handles, strict=True), key=lambda pair: pair[0] == "mean"))
    figure.legend(list(once.values()), list(once), loc="outside lower center", ncols=2)


def strongest_links(sample: Sample) -> Analysis | None:
    """Return the fused matrix's strongest links on the scalp, if the channels have positions."""
    montage = mne.channels.make_standard_montage("colin27_1005")
    standard = [e.name if e else "" for e in map(parse_electrode, sample.ch_names)]
    placed = [standard.index(name) for name in montage.ch_names if name in standard]
    if len(placed) < _FEWEST_ON_SCALP:
        return None
    info = standard_info([standard[index] for index in placed])
    names = [sample.ch_names[index] for index in placed]
    n_links = ceil(len(names) * (len(names) - 1) / 2 * _PERCENT / 100)
    rows = []
    for label, matrices in sample.by_class().items():
        fused = matrices[-1][np.ix_(placed, placed)]
        rows += [(label, names[a], names[b], fused[a, b]) for a, b in ranked_links(fused)[:n_links]]
    table = pd.DataFrame(rows, columns=["label", "channel_a", "channel_b", "value"])

    n_rows = ceil(table["label"].nunique() / 2)
    figure = sample.figure(3.5, 0.8 + 1.8 * n_rows)
    norm = Normalize(table["value"].min(), table["value"].max())
    for place, (label, links) in enumerate(table.groupby("label"), start=1):
        axes = figure.add_subplot(n_rows, 2, place)
        mne.viz.plot_sensors(info, axes=axes, show=False, pointsize=3, linewidth=0)
        positions = dict(zip(names, np.asarray(axes.collections[0].get_offsets()), strict=True))
        ends = [
            [positions[a], positions[b]] for a, b in links[["channel_a", "channel_b"]].to_numpy()
        ]
        lines = LineCollection(
            ends, array=links["value"], norm=norm, cmap="viridis", linewidths=1.5
        )
        axes.add_collection(lines)
        axes.set_title(label)
    figure.colorbar(lines, ax=figure.axes, location="bottom", shrink=0.8, label=STRENGTH)
    caption = (
        f"The strongest {_PERCENT} % of the fused matrix's links, averaged over subjects and "
        f"{TRIALS}, with the nose up; volume conduction favours neighbouring electrodes."
    )
    return Analysis("strongest-links", caption, table, figure)


def sided_regions(ch_names: list[str]) -> dict[str, list[int]]:
    """Split each region by side, since the two hands differ by side and little else."""
    places = [(e.side, region_of(e)) if e else None for e in map(parse_electrode, ch_names)]
    return {
        f"{_SIDES[side]} {region}": [i for i, place in enumerate(places) if place == (side, region)]
        for side, region in product(_SIDES, REGIONS)
        if (side, region) in places
    }


def region_means(matrix: np.ndarray, regions: dict[str, list[int]]) -> np.ndarray:
    """Average the links between each two regions. A lone channel has none inside its region."""
    links = np.ma.masked_array(matrix, np.eye(len(matrix), dtype=bool))
    means = np.ma.zeros((len(regions), len(regions)))
    for (row, a), (column, b) in product(enumerate(regions.values()), repeat=2):
        means[row, column] = links[np.ix_(a, b)].mean()
    return means.filled(np.nan)


def region_connectivity(sample: Sample) -> Analysis | None:
    """Return the fused matrix between regions, if the channels span two."""
    regions = sided_regions(sample.ch_names)
    if len(regions) < 2:
        return None
    means = {label: region_means(stack[-1], regions) for label, stack in sample.by_class().items()}
    figure = _heat_maps(sample, means, list(regions), "Region", columns=2, every=1)
    caption = (
        "The mean link of the fused matrix between regions, over subjects and "
        f"{TRIALS}, blank where a region has one channel."
    )
    table = long_table([*means.values()], "value", label=means, region_a=regions, region_b=regions)
    return Analysis("region-connectivity", caption, table.dropna(ignore_index=True), figure)


def bands_and_fused(sample: Sample) -> Analysis | None:
    """Return each band's matrix beside the fused one, if there are several bands."""
    if len(sample.bands) < 2:
        return None
    names, mean = sample.ch_names, np.mean(list(sample.by_class().values()), axis=0)
    mean[:, np.eye(len(names), dtype=bool)] = np.nan
    matrices = dict(zip([*sample.bands, "fused"], mean, strict=True))
    every = ceil(len(names) / _MOST_TICKS)
    figure = _heat_maps(sample, matrices, names, "Channel", columns=3, every=every)
    caption = (
        "Each band's matrix as it enters the fusion, beside the fused matrix, with channels in "
        f"the network's order, averaged over classes, subjects and {TRIALS}."
    )
    table = long_table(mean, "value", band=matrices, channel_a=names, channel_b=names)
    return Analysis("bands-and-fused", caption, table.dropna(ignore_index=True), figure)


def _heat_maps(
    sample: Sample,
    matrices: dict[str, np.ndarray],
    names: list[str],
    kind: str,
    columns: int,
    every: int,
) -> Figure:
    rows = ceil(len(matrices) / columns)
    figure = sample.figure(6.8, 0.7 + rows * 6.8 / columns)
    values, ticks = np.array(list(matrices.values())), range(0, len(names), every)
    for place, (title, matrix) in enumerate(matrices.items()):
        axes = figure.add_subplot(rows, columns, place + 1)
        image = axes.imshow(matrix, cmap="viridis", vmin=np.nanmin(values), vmax=np.nanmax(values))
        axes.set_xticks(ticks, names[::every], rotation=90)
        axes.set_yticks(ticks, names[::every])
        axes.tick_params(labelleft=place % columns == 0, labelsize=7)
        axes.set_title(title)
        axes.grid(False)
    figure.supxlabel(kind)
    figure.colorbar(image, ax=figure.axes, shrink=0.7, label=STRENGTH)
    return figure
