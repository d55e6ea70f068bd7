"""What MFMSRNet learned: its attention to bands, and the connectivity that it fuses."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from math import ceil, comb
from typing import Any

import mne
import numpy as np
import pandas as pd
import torch
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from mieeg_bench.core.electrodes import electrode_key, parse_electrode, standard_info
from mieeg_bench.explain.drawing import (
    COLUMN,
    DASHED,
    draw_classes,
    heat_maps,
    panels,
)
from mieeg_bench.explain.graphs import N_RANDOM, connected_graph, small_world_measures
from mieeg_bench.explain.saved_models import Analysis, Explained, SavedFold
from mieeg_bench.explain.tables import between_classes, class_means, long_table
from mieeg_bench.report.figures.layout import new_figure
from mieeg_bench.report.figures.scalp import on_scalp
from mieeg_bench.signal.regions import REGIONS, region_of

PER_CLASS = 32
TRIALS = f"up to {PER_CLASS} random test trials per fold, subject and class"
STRENGTH = "Kernel PLV (unit diagonal)"

_SIDES = {-1: "left", 0: "midline", 1: "right"}
_ENDS = ["channel_a", "channel_b"]
_MOST_TICKS = 18
_PERCENT = 5  # of the links are drawn on the scalp
_FEWEST_CHANNELS = 10  # with fewer, a graph holds half of all links and hardly differs from chance
_MOST_SUBJECTS = 20
_UNITS = {"clustering": "0–1", "path length": "links", "small-world index": "ratio"}


def analyses(explained: Explained) -> Iterator[Analysis]:
    """Yield the analyses that this variant and its channels allow."""
    sample = sample_of(explained)
    yield from band_attention(sample)
    note = " The kernels are not centred here." if explained.pipeline.centres_features else ""
    for make in region_connectivity, strongest_links, small_world, bands_and_fused:
        yield from (replace(found, caption=found.caption + note) for found in make(sample))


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

    def links(self) -> pd.DataFrame:
        """Return each class's and band's links, averaged over subjects, who all count alike."""
        by_class = defaultdict(list)
        for (_, label), matrices in self.matrices.items():
            by_class[label].append(matrices)
        labels = sorted(by_class)
        table = long_table(
            [np.mean(by_class[label], axis=0) for label in labels],
            "value",
            label=labels,
            band=[*self.bands, "fused"],
            channel_a=self.ch_names,
            channel_b=self.ch_names,
        )
        return table.query("channel_a != channel_b")


def sample_of(explained: Explained) -> Sample:
    """Pass some test trials of each fold through its network."""
    generator = np.random.default_rng(0)
    sums: dict[tuple[str, str], Any] = defaultdict(float)
    counts: Counter[tuple[str, str]] = Counter()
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
    Centred kernels would show no connectivity, so the matrices get their session's mean back.

    The fused matrix is exp(Σ wᵦ log Kᵦ), over the bands' kernels K. With the default `sigma`, a
    band's link runs from 0.61, for no locking, to 1. With `bisre_before_fusion`, the matrices have
    passed learned layers that mix channels.
    """
    network = fit.network

    x = torch.from_numpy(fit.collect(lambda x: {"x": x}, rows, PER_CLASS)["x"])
    with torch.no_grad():
        logarithms = network.band_logarithms(x)
        weights = network.attention(logarithms)
        if fit.means is not None:
            logarithms = network.band_logarithms(x + torch.from_numpy(fit.means[rows]))
        fused = (weights[..., None, None] * logarithms).sum(1, keepdim=True)
        kernels = network.exp(torch.cat([logarithms, fused], dim=1))
    scale = kernels.diagonal(dim1=2, dim2=3).sqrt()
    return weights.numpy(), (kernels / scale[..., None] / scale[..., None, :]).numpy()


def band_attention(sample: Sample) -> Iterator[Analysis]:
    """Yield the weight of each band by subject and class, if the network weighs bands."""
    if sample.attention.empty:
        return
    values = class_means(sample.attention, "band")
    figure = new_figure(sample.title, 2.2, COLUMN)
    axes = figure.add_subplot(xlabel="Band", ylabel="Weight (the bands sum to 1)")
    draw_classes(axes, values, "band")
    axes.axhline(1 / len(sample.bands), label="equal weights", **DASHED)
    table, verdict = _with_tests(values, "band")
    caption = (
        f"The weight of each band for each subject (dots) and their mean (dashes), on {TRIALS}; "
        f"{verdict}."
    )
    yield Analysis("band-attention", caption, table, figure)


def small_world(sample: Sample) -> Iterator[Analysis]:
    """Yield graph measures by subject and class, if there are enough channels for a graph."""
    if len(sample.ch_names) < _FEWEST_CHANNELS:
        return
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
    figure, pairs = panels(sample.title, values.groupby("measure"), columns=3, height=1.6)
    for axes, measured in pairs:
        draw_classes(axes, measured, "measure")
        axes.axhline(measured["random"].mean(), label="random graphs", **DASHED)
        name = axes.get_title()
        axes.set(title="", xticks=[], ylabel=f"{name.capitalize()} ({_UNITS[name]})")
    table, verdict = _with_tests(values, "measure")
    caption = (
        f"Graphs of {len(graph.edges)} links from the mean fused matrices of {len(chosen)} of "
        f"{len(subjects)} subjects (dots, and dashes for their mean), each against {N_RANDOM} "
        f"random graphs with the same degrees; {verdict}."
    )
    yield Analysis("small-world", caption, table, figure)


def _with_tests(values: pd.DataFrame, by: str) -> tuple[pd.DataFrame, str]:
    """Return the subjects' rows followed by the tests' rows, and the tests in words."""
    tests = between_classes(values, [by])
    table = pd.concat([values.assign(row="subject"), tests.assign(row="test")], ignore_index=True)
    if tests["p_holm"].isna().all():
        return table, "there are too few subjects to test between classes"
    return table, f"the smallest Holm-corrected p between classes is {tests['p_holm'].min():.2g}"


def strongest_links(sample: Sample) -> Iterator[Analysis]:
    """Yield the fused matrix's strongest links on the scalp, if the channels have positions."""
    names = on_scalp(sample.ch_names)
    if not names:
        return
    links = sample.links().query("band == 'fused' and channel_a < channel_b").drop(columns="band")
    links = links[links[_ENDS].isin(names).all(axis=1)]
    ranked = links.sort_values(["label", "value"], ascending=[True, False])
    n_links = ceil(comb(len(names), 2) * _PERCENT / 100)
    table = ranked.groupby("label").head(n_links).reset_index(drop=True)

    info = standard_info(list(map(electrode_key, names)))
    figure, pairs = panels(sample.title, table.groupby("label"), height=1.9)
    for axes, rows in pairs:
        mne.viz.plot_sensors(info, axes=axes, show=False, pointsize=3, linewidth=0)
        positions = dict(zip(names, np.asarray(axes.collections[0].get_offsets()), strict=True))
        ends = [[positions[a], positions[b]] for a, b in rows[_ENDS].to_numpy()]
        lines = LineCollection(ends, array=rows["value"], cmap="viridis", clim=_limits(table))
        axes.add_collection(lines)
    figure.colorbar(lines, ax=figure.axes, location="bottom", label=STRENGTH)
    caption = (
        f"The strongest {_PERCENT} % of the fused matrix's links, averaged over subjects and "
        f"{TRIALS}, with the nose up; volume conduction favours neighbouring electrodes."
    )
    yield Analysis("strongest-links", caption, table, figure)


def sided_regions(ch_names: list[str]) -> dict[str, str]:
    """Return each channel's region with its side, since the two hands differ by little else."""
    return {
        name: f"{_SIDES[side]} {region}"
        for side, region in product(_SIDES, REGIONS)
        for name, site in zip(ch_names, map(parse_electrode, ch_names), strict=True)
        if site and (site.side, region_of(site)) == (side, region)
    }


def region_connectivity(sample: Sample) -> Iterator[Analysis]:
    """Yield the fused matrix between regions, if the channels span two."""
    regions = sided_regions(sample.ch_names)
    names = list(dict.fromkeys(regions.values()))
    if len(names) < 2:
        return
    links = sample.links().query("band == 'fused'")
    links[["region_a", "region_b"]] = links[_ENDS].map(regions.get)
    table = links.groupby(["label", "region_a", "region_b"], as_index=False)["value"].mean()
    caption = (
        "The mean link of the fused matrix between regions, over subjects and "
        f"{TRIALS}, blank where a region has one channel."
    )
    figure = _matrices_figure(sample.title, table, names, columns=2)
    yield Analysis("region-connectivity", caption, table, figure)


def bands_and_fused(sample: Sample) -> Iterator[Analysis]:
    """Yield each band's matrix beside the fused one, if there are several bands."""
    if len(sample.bands) < 2:
        return
    table = sample.links().groupby(["band", *_ENDS], sort=False, as_index=False)["value"].mean()
    caption = (
        "Each band's matrix as it enters the fusion, beside the fused matrix, with channels in "
        f"the network's order, averaged over classes, subjects and {TRIALS}."
    )
    figure = _matrices_figure(sample.title, table, sample.ch_names, columns=3)
    yield Analysis("bands-and-fused", caption, table, figure)


def _matrices_figure(title: str, table: pd.DataFrame, names: list[str], columns: int) -> Figure:
    """Draw a table whose columns are a matrix's name, its row, its column and the value."""
    name, row, column, value = table.columns
    matrices = {
        key: rows.pivot_table(value, row, column).reindex(index=names, columns=names)
        for key, rows in table.groupby(name, sort=False)
    }
    figure = heat_maps(title, matrices, columns, STRENGTH, clim=_limits(table))
    ticks = pd.Series(names)[:: ceil(len(names) / _MOST_TICKS)]
    for axes in figure.axes[:-1]:  # the last is the colour bar
        axes.set_xticks(ticks.index, ticks, rotation=90)
        axes.set_yticks(ticks.index, ticks)
    return figure


def _limits(table: pd.DataFrame) -> tuple[float, float]:
    return table["value"].min(), table["value"].max()
