"""One model's mean attention maps, by branch, layer and head."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from torch.nn import functional as F

from mieeg_bench.explain.mbft.passes import inputs, network_of
from mieeg_bench.explain.saved_models import Analysis, SavedFold
from mieeg_bench.models.mbft.network import BRANCHES
from mieeg_bench.report.figures.layout import WIDTH, new_figure

_MOST_BINS = 25  # the finest branch's table would have 600,000 rows


@torch.no_grad()
def mean_attention(fit: SavedFold, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Return each branch's (layers, heads, query bins, key bins), as multiples of even weights."""
    network, means = network_of(fit), dict[str, np.ndarray]()
    for x in inputs(fit, rows):
        maps = network.attention_maps(x)
        for name in network.branches:
            n_tokens = maps[name].shape[-1]
            binned = F.adaptive_avg_pool2d(maps[name].sum(0), min(n_tokens, _MOST_BINS))
            means[name] = means.get(name, 0) + binned.numpy() * n_tokens / len(rows)
    return means


def attention_analyses(
    title: str, fit: SavedFold, rows: np.ndarray, source: str, tmin: float
) -> Iterator[Analysis]:
    info = fit.model[-1].info_
    for name, maps in mean_attention(fit, rows).items():
        layers, heads, bins, _ = maps.shape
        if bins < 2:
            continue
        patch = BRANCHES[name][0]
        seconds = info.n_times // patch * patch / info.sfreq
        times = (tmin + (np.arange(bins) + 0.5) * seconds / bins).round(4)
        index = pd.MultiIndex.from_product(
            [[name], range(1, layers + 1), range(1, heads + 1), times, times],
            names=["branch", "layer", "head", "query_seconds", "key_seconds"],
        )
        table = pd.DataFrame({"attention": maps.ravel()}, index).reset_index()
        caption = (
            f"Mean attention in the branch {name} (patches of {1000 * patch / info.sfreq:.0f} ms) "
            f"over {source}, in {bins} time bins; a bright column is a time that is attended to."
        )
        figure = _figure(title, name, maps, tmin, tmin + seconds)
        yield Analysis(f"mbft-attention-{name}", caption, table, figure)


def _figure(title: str, branch: str, maps: np.ndarray, start: float, stop: float) -> Figure:
    layers, heads = maps.shape[:2]
    figure = new_figure(title, 0.7 + 0.9 * layers, min(WIDTH, max(3.5, 1.4 + 0.9 * heads)))
    panels = figure.subplots(layers, heads, sharex=True, sharey=True, squeeze=False)
    top = np.quantile(maps, 0.995)  # or one bright cell darkens every map
    shared = {"vmin": maps.min(), "vmax": top, "extent": (start, stop, start, stop)}
    for (layer, head), axes in np.ndenumerate(panels):
        image = axes.imshow(maps[layer, head], cmap="viridis", origin="lower", **shared)
        axes.grid(visible=False)
        axes.set_title(f"Head {head + 1}" if layer == 0 else "")
        axes.set_ylabel(f"Layer {layer + 1}" if head == 0 else "")
    figure.supxlabel(f"Key's time after the cue (s), branch {branch}")
    figure.supylabel("Query's time (s)")
    figure.colorbar(image, ax=panels, label="Attention (1 is even)", extend="max")
    return figure
