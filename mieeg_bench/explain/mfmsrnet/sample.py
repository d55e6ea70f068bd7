"""One pass of the fitted networks over some of their test trials."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure

from mieeg_bench.core.trials import pick_channels, with_features
from mieeg_bench.explain.saved_models import Explained, SavedFold
from mieeg_bench.models.layers.spd import expm
from mieeg_bench.training.batches import Batches

PER_CLASS = 32
TRIALS = f"up to {PER_CLASS} random test trials per fold, subject and class"
STRENGTH = "Kernel PLV (unit diagonal)"

_BATCH_SIZE = 32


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
            label: np.mean([m for (_, own), m in self.matrices.items() if own == label], axis=0)
            for label in sorted({label for _, label in self.matrices})
        }

    def figure(self, width: float, height: float) -> Figure:
        figure = Figure(figsize=(width, height), layout="constrained")
        figure.suptitle(self.title, fontsize=8, wrap=True)
        return figure


def sample_of(explained: Explained) -> Sample:
    generator = np.random.default_rng(0)
    sums: dict[tuple[str, str], np.ndarray] = {}
    counts: dict[tuple[str, str], int] = defaultdict(int)
    attention = []
    for fit in explained.fits():
        network = fit.model[-1].module_
        bands = [f"{low:g}–{high:g} Hz" for low, high in network.features.bands]
        groups = fit.table[["subject", "label"]].astype(str).groupby(["subject", "label"])
        for key, rows in groups.indices.items():
            weights, matrices = fusion(fit, np.sort(generator.permutation(rows)[:PER_CLASS]))
            sums[key] = sums.get(key, 0) + matrices.sum(0)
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


@torch.no_grad()
def fusion(fit: SavedFold, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return some trials' band weights, and their band and fused matrices at unit diagonal.

    The channels are in the network's inner order, `module_.order`, not in that of the trials.
    """
    classifier = fit.model[-1]
    network, info = classifier.module_.cpu().eval(), classifier.info_
    trials = with_features(pick_channels(fit.trials[rows], info.ch_names), info.features)
    batches = Batches(trials, fit.y[rows], np.arange(len(rows)), classifier.scaling_)
    weights, matrices = [], []
    for x, _ in batches.epoch(_BATCH_SIZE):
        logarithms = network.band_logarithms(x)
        weights.append(network.attention(logarithms))
        fused = (weights[-1][..., None, None] * logarithms).sum(1, keepdim=True)
        kernels = expm(torch.cat([logarithms, fused], dim=1))
        scale = kernels.diagonal(dim1=2, dim2=3).sqrt()
        matrices.append(kernels / scale[..., None] / scale[..., None, :])
    return torch.cat(weights).numpy(), torch.cat(matrices).numpy()
