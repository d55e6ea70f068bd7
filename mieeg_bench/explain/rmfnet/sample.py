"""One pass over the folds, which keeps all that the analyses need."""

import warnings
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from sklearn.exceptions import ConvergenceWarning

from mieeg_bench.core.trials import TrialInfo, Trials, pick_channels, with_features
from mieeg_bench.explain.saved_models import Explained, SavedFold
from mieeg_bench.signal.region_modes import RegionModes
from mieeg_bench.training.batches import Batches

SEED = 0
PER_FOLD = 64  # trials whose attention is read
PER_CLASS = 30  # trials of a subject in the test between classes
N_DECOMPOSED = 40

_BATCH = 16
_HAND_AREAS = ("C3", "C4")


@dataclass(frozen=True)
class Sample:
    """Seeded draws from the test trials, and the weights that their own fold gave them."""

    title: str
    info: TrialInfo
    regions: dict[str, list[int]]
    modes: RegionModes | None
    probes: dict[int, str]  # the channels whose fractal measures are taken, and their regions
    attention: pd.DataFrame  # subject, label, weight, region, value
    mode_weights: np.ndarray  # (regions, modes, times), the mean over trials
    trials: np.ndarray  # (trials, channels, times), in random order
    probed: list[tuple[str, str, np.ndarray]]  # subject, label, (probes, times)


def draw_sample(explained: Explained) -> Sample:
    rng = np.random.default_rng(SEED)
    attention: list[dict] = []
    mode_sums: list[np.ndarray] = []
    kept: list[tuple[float, np.ndarray]] = []
    probed: list[tuple[str, str, np.ndarray]] = []
    seen: Counter[tuple[str, str]] = Counter()
    n_read = 0
    for fit in explained.fits():
        info, module = fit.model[-1].info_, fit.model[-1].module_.eval()
        probes = _probes(info, module.region_channels)
        trials = np.asarray(pick_channels(fit.trials, info.ch_names))
        who = list(zip(fit.table["subject"].astype(str), fit.table["label"], strict=True))
        order = rng.permutation(len(trials))
        for row in order:
            seen[who[row]] += 1
            if seen[who[row]] <= PER_CLASS:
                subject, label = who[row]
                probed.append((subject, label, trials[row, list(probes)].astype(float)))
        # The trials with the smallest random keys are a uniform draw from all folds.
        kept += zip(rng.random(len(trials)), trials, strict=True)
        kept = [(key, x.copy()) for key, x in sorted(kept, key=lambda k: k[0])[:N_DECOMPOSED]]
        for start in range(0, min(len(order), PER_FOLD), _BATCH):
            rows = order[:PER_FOLD][start : start + _BATCH]
            weights = _weights(fit, trials[rows])
            n_read += len(rows)
            if "modes" in weights:
                mode_sums = [sum(mode_sums, weights["modes"].sum(axis=0, dtype=float))]
            attention += _by_region(weights, [who[row] for row in rows], module.region_channels)
    return Sample(
        title=explained.title,
        info=info,
        regions=module.region_channels,
        modes=module.features,
        probes=probes,
        attention=pd.DataFrame(attention),
        mode_weights=np.sum(mode_sums, axis=0) / n_read,
        trials=np.array([x for _, x in kept], float),
        probed=probed,
    )


def _probes(info: TrialInfo, regions: dict[str, list[int]]) -> dict[int, str]:
    """Choose C3 and C4, or else the first channel that the network reads."""
    region_of = {index: name for name, members in regions.items() for index in members}
    hands = [index for index in sorted(region_of) if info.ch_names[index] in _HAND_AREAS]
    return {index: region_of[index] for index in hands or [min(region_of)]}


def _weights(fit: SavedFold, values: np.ndarray) -> dict[str, np.ndarray]:
    network = fit.model[-1]
    plain = Trials(values, replace(network.info_, features=None))
    rows = np.arange(len(values))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # as in the run
        featured = with_features(plain, network.info_.features)
    batches = Batches(featured, rows, rows, network.scaling_)
    x: torch.Tensor = batches[rows][0].to(next(network.module_.parameters()).device)
    return {kind: w.cpu().numpy() for kind, w in network.module_.attention_weights(x).items()}


def _by_region(
    weights: dict[str, np.ndarray], who: list[tuple[str, str]], regions: dict[str, list[int]]
) -> list[dict]:
    means = {}
    if "excitation" in weights:
        means["excitation"] = weights["excitation"].mean(axis=-1)
    if "fusion" in weights:
        means["share of modes"] = weights["fusion"][:, :, 1].mean(axis=-1)
    return [
        {"subject": subject, "label": label, "weight": kind, "region": name, "value": float(value)}
        for kind, values in means.items()
        for (subject, label), row in zip(who, values, strict=True)
        for name, value in zip(regions, row, strict=True)
    ]
