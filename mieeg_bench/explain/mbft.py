"""What MI-MBFT learned: its stages, its temporal filters, its attention and its branches."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from torch import Tensor
from torch.nn import functional as F

from mieeg_bench.explain.drawing import COLUMN, DASHED, draw_means, heat_maps, tsne_figure
from mieeg_bench.explain.saved_models import Analysis, Explained, SavedFold
from mieeg_bench.explain.tables import long_table, subject_means, tsne_table
from mieeg_bench.models.hooks import record
from mieeg_bench.models.mbft.layers import SelfAttention
from mieeg_bench.models.mbft.network import BRANCHES
from mieeg_bench.report.figures.layout import new_figure
from mieeg_bench.report.figures.style import INK

_FEWEST_TRIALS, _MOST_TRIALS = 5, 300
_TINY_VARIANCE = 1e-12  # keeps the logarithm of a flat channel finite
_N_FFT = 512
_MOST_BINS = 25  # the finest branch's table would have 600,000 rows


def analyses(explained: Explained) -> Iterator[Analysis]:
    """Yield the analyses that this variant of the network allows."""
    # Filters, heads and features of different folds are unrelated, so those come from one model.
    fits = explained.fits()
    shown = next(fits)
    values = branch_values(shown)
    for fit in fits:
        values = pd.concat([values, branch_values(fit)])
        if len(fit.y) > len(shown.y):
            shown = fit
    rows = np.sort(np.random.default_rng(0).permutation(len(shown.y))[:_MOST_TRIALS])
    source = f"{len(rows)} of the {len(shown.y)} test trials of the largest fold"
    tmin = explained.run.manifest.study.trials.tmin
    yield from stage_analyses(explained.title, shown, rows, source)
    yield from filter_analyses(explained.title, shown)
    yield from attention_analyses(explained.title, shown, rows, source, tmin)
    yield from branch_analyses(explained, values)


def stage_features(fit: SavedFold, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Return (trials, features) for each stage: log variances of signals, and means of tokens."""
    network = fit.network
    tokens = {f"branch {name}": branch for name, branch in network.branches.items()}
    tokens["fusion"] = network.fusion

    def read(x: Tensor) -> dict[str, Tensor]:
        _, outputs = record(network, x, [network.initial_features, *tokens.values()])
        signals = {"input": x}
        if network.initial_features:
            signals["initial features"] = outputs[network.initial_features]
        powers = {name: (maps.var(2) + _TINY_VARIANCE).log() for name, maps in signals.items()}
        return powers | {name: outputs[layer].mean(1) for name, layer in tokens.items()}

    return fit.collect(read, rows)


def stage_analyses(title: str, fit: SavedFold, rows: np.ndarray, source: str) -> Iterator[Analysis]:
    """Yield the t-SNE of one model's features after each stage, if the trials allow one."""
    trials = fit.table.iloc[rows][["subject", "trial", "label"]].reset_index(drop=True)
    labels = trials["label"].to_numpy()
    if len(rows) < _FEWEST_TRIALS or not 1 < len(set(labels)) < len(rows):
        return
    table = pd.concat(
        trials.assign(stage=stage).join(tsne_table(features, labels))
        for stage, features in stage_features(fit, rows).items()
        if np.ptp(features, axis=0).any()
    )
    figure = tsne_figure(title, table, "stage", "label", columns=4)
    caption = (
        f"t-SNE of {source} after each stage, with the classes' silhouette in the features "
        "themselves (0 is mixed, 1 is apart)."
    )
    table = table.rename(columns={"tsne_1": "x", "tsne_2": "y"})
    yield Analysis("mbft-stages", caption, table, figure)


def filter_analyses(title: str, fit: SavedFold) -> Iterator[Analysis]:
    """Yield the spectra of one model's temporal filters, if it has any."""
    convolution = getattr(fit.network.initial_features, "convolution", None)
    if convolution is None:
        return
    hertz = np.fft.rfftfreq(_N_FFT, 1 / fit.info.sfreq)
    gains = np.abs(np.fft.rfft(convolution.temporal.weight.detach().numpy()[:, 0, 0], _N_FFT))
    numbers = np.arange(len(gains)) + 1
    table = long_table(gains, "gain", filter=numbers, hertz=hertz)

    figure = new_figure(title, 3, COLUMN)
    each, mean = figure.subplots(2, sharex=True, height_ratios=[5, 2])
    order = np.argsort(gains.argmax(1), kind="stable")
    mesh = each.pcolormesh(hertz, numbers, gains[order], vmin=0, cmap="viridis", rasterized=True)
    each.set_ylabel("Filter, by peak frequency")
    figure.colorbar(mesh, ax=each, label="Gain (ratio)")
    mean.plot(hertz, gains.mean(0), color=INK, linewidth=1)
    mean.set(xlabel="Frequency (Hz)", ylabel="Mean gain", ylim=0)
    caption = (
        "Amplitude response of the temporal filters of the largest fold's model; outside the "
        "trials' band they keep their random start."
    )
    yield Analysis("mbft-filters", caption, table, figure)


def attention_analyses(
    title: str, fit: SavedFold, rows: np.ndarray, source: str, tmin: float
) -> Iterator[Analysis]:
    """Yield each branch's mean attention by layer and head, as multiples of even weights."""
    network, info = fit.network, fit.info

    def read(x: Tensor) -> dict[str, Tensor]:
        maps, sums = network.attention_maps(x), {}
        for name in network.branches:
            n_tokens = maps[name].shape[-1]
            binned = F.adaptive_avg_pool2d(maps[name].sum(0), min(n_tokens, _MOST_BINS))
            sums[name] = n_tokens * binned[None]
        return sums

    for name, batch_sums in fit.collect(read, rows).items():
        maps = batch_sums.sum(0) / len(rows)
        layers, heads, bins, _ = maps.shape
        if bins < 2:
            continue
        patch = BRANCHES[name][0]
        seconds = info.n_times // patch * patch / info.sfreq
        times = (tmin + (np.arange(bins) + 0.5) * seconds / bins).round(4)
        table = long_table(
            maps,
            "attention",
            branch=[name],
            layer=range(1, layers + 1),
            head=range(1, heads + 1),
            query_seconds=times,
            key_seconds=times,
        )
        caption = (
            f"Mean attention in the branch {name} (patches of {1000 * patch / info.sfreq:.0f} ms) "
            f"over {source}, in {bins} time bins; a bright column is a time that is attended to."
        )
        by_head = {
            f"Layer {layer + 1}\nHead {head + 1}": maps[layer, head]
            for layer, head in np.ndindex(layers, heads)
        }
        figure = heat_maps(
            title, by_head, heads, "Attention (1 is even)", origin="lower",
            extent=(tmin, tmin + seconds) * 2, vmin=maps.min(),
            vmax=np.quantile(maps, 0.995),  # or one bright cell darkens every map
        )  # fmt: skip
        figure.supxlabel(f"Key's time after the cue (s), branch {name}")
        figure.supylabel("Query's time (s)")
        yield Analysis(f"mbft-attention-{name}", caption, table, figure)


def branch_values(fit: SavedFold) -> pd.DataFrame:
    """Return a row for each trial, branch and `measure`: "accuracy" or "weight"."""
    network = fit.network

    def read(x: Tensor) -> dict[tuple[str, str], Tensor]:
        values = {}
        if network.branch_classifiers:
            heads = [*network.branch_classifiers, "fused"]
            for name, logits in zip(heads, network.training_logits(x), strict=True):
                values["accuracy", name] = logits.argmax(1)
        if isinstance(network.fusion, SelfAttention) and len(network.branches) > 1:
            received = network.attention_maps(x)["fusion"].mean((1, 2, 3))
            for name, weights in zip(network.branches, received.T, strict=True):
                values["weight", name] = weights
        return values

    tables = []
    for (measure, name), values in fit.collect(read, np.arange(len(fit.y))).items():
        value = (values == fit.y if measure == "accuracy" else values).astype(float)
        tables.append(fit.table[["subject"]].assign(measure=measure, branch=name, value=value))
    return pd.concat(tables) if tables else pd.DataFrame(columns=["measure", "branch"])


def branch_analyses(explained: Explained, values: pd.DataFrame) -> Iterator[Analysis]:
    """Yield each branch's accuracy and its weight in the fusion, over all folds."""
    for measure, rows in values.groupby("measure"):
        trials = rows.drop(columns="measure").rename(columns={"value": measure})
        table, n_rows = subject_means(trials, ["branch"], measure), rows["branch"].nunique()
        if measure == "accuracy":
            name, label, line = "branch-accuracy", "Accuracy (%)", explained.dataset.largest_class
            caption = (
                "Test accuracy of each branch's own classifier and of the fused one; the dashed "
                "line is the largest class's share."
            )
        else:
            name, label, line = "fusion-weights", "Share of the fusion's attention (%)", 1 / n_rows
            caption = (
                "The fusion's attention to each branch, averaged over heads, queries and test "
                "trials; the dashed line is an even share."
            )
        figure = new_figure(explained.title, 0.5 + 0.25 * n_rows, COLUMN)
        axes = figure.add_subplot(xlabel=label, ylabel="Branch")
        axes.axvline(100 * line, **DASHED)
        draw_means(axes, 100 * table[measure], table["branch"])
        yield Analysis(f"mbft-{name}", caption, table, figure)
