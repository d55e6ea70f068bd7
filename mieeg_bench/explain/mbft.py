"""What MI-MBFT learned: its stages, its temporal filters, its attention and its branches."""

from collections.abc import Iterator
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.manifold import TSNE
from sklearn.metrics import silhouette_score
from torch import Tensor
from torch.nn import functional as F

from mieeg_bench.explain.saved_models import Analysis, Explained, SavedFold
from mieeg_bench.explain.tables import draw_means, long_table, means_legend, subject_means
from mieeg_bench.models.hooks import record
from mieeg_bench.models.mbft.layers import SelfAttention
from mieeg_bench.models.mbft.network import BRANCHES
from mieeg_bench.report.figures.layout import WIDTH, add_legend, new_figure, symbol
from mieeg_bench.report.figures.style import GREY, INK, pipeline_colours

_FEWEST_TRIALS, _MOST_TRIALS = 5, 300
_COLUMNS = 4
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
    trials = fit.table.iloc[rows][["subject", "trial", "label"]]
    labels = trials["label"].to_numpy()
    if len(rows) < _FEWEST_TRIALS or not 1 < len(set(labels)) < len(rows):
        return
    stages = {name: x for name, x in stage_features(fit, rows).items() if np.ptp(x, axis=0).any()}
    colours = pipeline_colours(sorted(set(labels)))
    n_rows = ceil(len(stages) / _COLUMNS)
    figure, tables = new_figure(title, 0.2 + 1.7 * n_rows), []
    for number, (stage, features) in enumerate(stages.items(), start=1):
        start = "pca" if features.shape[1] > 1 else "random"
        tsne = TSNE(perplexity=min(30, (len(rows) - 1) / 3), init=start, random_state=0)
        x, y = tsne.fit_transform(features).T
        silhouette = silhouette_score(features, labels)
        tables.append(trials.assign(stage=stage, x=x, y=y, silhouette=silhouette))
        axes = figure.add_subplot(n_rows, _COLUMNS, number)
        size = np.interp(len(rows), [10, 300], [16, 4])
        axes.scatter(x, y, size, [colours[label] for label in labels], linewidths=0)
        axes.set(title=f"{stage}\nsilhouette {silhouette:.2f}", xticks=[], yticks=[])
        axes.set(xlabel="t-SNE 1 (no unit)", ylabel="t-SNE 2 (no unit)")
    add_legend(figure, [(name, symbol("o", colour)) for name, colour in colours.items()], 4)
    caption = (
        f"t-SNE of {source} after each stage, with the classes' silhouette in the features "
        "themselves (0 is mixed, 1 is apart)."
    )
    yield Analysis("mbft-stages", caption, pd.concat(tables, ignore_index=True), figure)


def filter_analyses(title: str, fit: SavedFold) -> Iterator[Analysis]:
    """Yield the spectra of one model's temporal filters, if it has any."""
    convolution = getattr(fit.network.initial_features, "convolution", None)
    if convolution is None:
        return
    hertz = np.fft.rfftfreq(_N_FFT, 1 / fit.info.sfreq)
    gains = np.abs(np.fft.rfft(convolution.temporal.weight.detach().numpy()[:, 0, 0], _N_FFT))
    numbers = np.arange(len(gains)) + 1
    table = long_table(gains, "gain", filter=numbers, hertz=hertz)

    figure = new_figure(title, 3, 3.5)
    each, mean = figure.subplots(2, sharex=True, height_ratios=[5, 2])
    order = np.argsort(gains.argmax(1), kind="stable")
    mesh = each.pcolormesh(hertz, numbers, gains[order], vmin=0, cmap="viridis", rasterized=True)
    each.set_ylabel("Filter, by peak frequency")
    figure.colorbar(mesh, ax=each, label="Gain (ratio)")
    mean.plot(hertz, gains.mean(0), color=INK, linewidth=1)
    mean.set(xlabel="Frequency (Hz)", ylabel="Mean gain", ylim=(0, 1.15 * gains.mean(0).max()))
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
        figure = _attention_figure(title, name, maps, tmin, tmin + seconds)
        yield Analysis(f"mbft-attention-{name}", caption, table, figure)


def _attention_figure(
    title: str, branch: str, maps: np.ndarray, start: float, stop: float
) -> Figure:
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
        figure = new_figure(explained.title, 0.5 + 0.25 * n_rows, 3.5)
        axes = figure.subplots()
        axes.axvline(100 * line, color=GREY, linewidth=0.8, linestyle="--")
        draw_means(axes, table, "branch", measure)
        axes.set(xlabel=label, ylabel="Branch")
        means_legend(figure)
        yield Analysis(f"mbft-{name}", caption, table, figure)
