"""Each branch's own accuracy and its weight in the fusion, over all folds."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch

from mieeg_bench.explain.mbft.passes import inputs, network_of
from mieeg_bench.explain.saved_models import Analysis, Explained, SavedFold
from mieeg_bench.explain.subject_means import draw_means, means_legend, subject_means
from mieeg_bench.models.mbft.layers import SelfAttention
from mieeg_bench.report.figures.layout import new_figure
from mieeg_bench.report.figures.style import GREY


@torch.no_grad()
def branch_values(fit: SavedFold) -> pd.DataFrame:
    """Return a row for each trial, branch and `measure`: "accuracy" or "weight"."""
    network, found = network_of(fit), defaultdict(list)
    heads = [*network.branch_classifiers, "fused"]
    weighs = isinstance(network.fusion, SelfAttention) and len(network.branches) > 1
    for x in inputs(fit, np.arange(len(fit.y))):
        if len(heads) > 1:
            for name, logits in zip(heads, network.training_logits(x), strict=True):
                found["accuracy", name].append(logits.argmax(1))
        if weighs:
            received = network.attention_maps(x)["fusion"].mean((1, 2, 3))
            for name, weights in zip(network.branches, received.T, strict=True):
                found["weight", name].append(weights)
    tables = []
    for (measure, name), batches in found.items():
        values = torch.cat(batches).numpy()
        value = (values == fit.y if measure == "accuracy" else values).astype(float)
        tables.append(fit.table[["subject"]].assign(measure=measure, branch=name, value=value))
    return pd.concat(tables) if tables else pd.DataFrame(columns=["measure", "branch"])


def branch_analyses(explained: Explained, values: pd.DataFrame) -> Iterator[Analysis]:
    for measure, own in values.groupby("measure"):
        trials = own.drop(columns="measure").rename(columns={"value": measure})
        table, n_rows = subject_means(trials, ["branch"], measure), own["branch"].nunique()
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
