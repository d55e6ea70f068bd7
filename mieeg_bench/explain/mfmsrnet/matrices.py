"""Connectivity as matrices: between regions, and of each band beside the fusion."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mieeg_bench.core.electrodes import parse_electrode
from mieeg_bench.explain.mfmsrnet.sample import STRENGTH, TRIALS, Sample
from mieeg_bench.explain.saved_models import Analysis
from mieeg_bench.signal.regions import REGIONS, region_of

_SIDES = {-1: "left", 0: "midline", 1: "right"}
_MOST_TICKS = 11


def sided_regions(ch_names: list[str]) -> dict[str, list[int]]:
    """Split each region by side, since the two hands differ by side and little else."""
    places = [(e.side, region_of(e)) if e else None for e in map(parse_electrode, ch_names)]
    return {
        f"{_SIDES[side]} {region}": [i for i, own in enumerate(places) if own == (side, region)]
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
    regions = sided_regions(sample.ch_names)
    if len(regions) < 2:
        return None
    means = {label: region_means(own[-1], regions) for label, own in sample.by_class().items()}
    figure = _heat_maps(sample, means, list(regions), "Region", columns=2, every=1)
    caption = (
        "The mean link of the fused matrix between regions, over subjects and "
        f"{TRIALS}, blank where a region has one channel."
    )
    table = _long(means, list(regions), ["label", "region_a", "region_b"])
    return Analysis("region-connectivity", caption, table, figure)


def bands_and_fused(sample: Sample) -> Analysis | None:
    if len(sample.bands) < 2:
        return None
    names, mean = sample.ch_names, np.mean(list(sample.by_class().values()), axis=0)
    mean[:, np.eye(len(names), dtype=bool)] = np.nan
    matrices = dict(zip([*sample.bands, "fused"], mean, strict=True))
    every = -(-len(names) // _MOST_TICKS)
    figure = _heat_maps(sample, matrices, names, "Channel", columns=3, every=every)
    caption = (
        "Each band's matrix as it enters the fusion, beside the fused matrix, with channels in "
        f"the network's order, averaged over classes, subjects and {TRIALS}."
    )
    table = _long(matrices, names, ["band", "channel_a", "channel_b"])
    return Analysis("bands-and-fused", caption, table, figure)


def _long(matrices: dict[str, np.ndarray], names: list[str], columns: list[str]) -> pd.DataFrame:
    index = pd.MultiIndex.from_product([list(matrices), names, names], names=columns)
    return pd.DataFrame({"value": np.ravel(list(matrices.values()))}, index).dropna().reset_index()


def _heat_maps(
    sample: Sample,
    matrices: dict[str, np.ndarray],
    names: list[str],
    kind: str,
    columns: int,
    every: int,
) -> Figure:
    rows = -(-len(matrices) // columns)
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
