"""t-SNE of one model's features after each stage."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from sklearn.manifold import TSNE
from sklearn.metrics import silhouette_score
from torch import nn

from mieeg_bench.explain.mbft.passes import inputs, network_of, outputs_of
from mieeg_bench.explain.saved_models import Analysis, SavedFold
from mieeg_bench.report.figures import pipeline_colours
from mieeg_bench.report.figures.layout import add_legend, new_figure, symbol

_FEWEST_TRIALS = 5
_COLUMNS = 4
_TINY_VARIANCE = 1e-12  # keeps the logarithm of a flat channel finite


@torch.no_grad()
def stage_features(fit: SavedFold, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Return (trials, features) for each stage: log variances of signals, and means of tokens."""
    network, found = network_of(fit), defaultdict(list)
    signals: dict[str, nn.Module] = {}
    if len(network.initial_features):
        signals["initial features"] = network.initial_features
    tokens = {f"branch {name}": branch for name, branch in network.branches.items()}
    tokens["fusion"] = network.fusion
    with outputs_of(signals | tokens) as outputs:
        for x in inputs(fit, rows):
            network(x)
            for name, y in ({"input": x} | outputs).items():
                found[name].append(
                    y.mean(1) if name in tokens else (y.var(2) + _TINY_VARIANCE).log()
                )
    return {name: torch.cat(batches).numpy() for name, batches in found.items()}


def stage_analyses(title: str, fit: SavedFold, rows: np.ndarray, source: str) -> Iterator[Analysis]:
    trials = fit.table.iloc[rows][["subject", "trial", "label"]]
    labels = trials["label"].to_numpy()
    if len(rows) < _FEWEST_TRIALS or not 1 < len(set(labels)) < len(rows):
        return
    stages = {name: x for name, x in stage_features(fit, rows).items() if np.ptp(x, axis=0).any()}
    colours = pipeline_colours(sorted(set(labels)))
    n_rows = -(-len(stages) // _COLUMNS)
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
