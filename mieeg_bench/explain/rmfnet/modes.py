"""The spectra of the modes, and how far apart they lie. Neither depends on the trained weights."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.signal import welch
from sklearn.exceptions import ConvergenceWarning
from sklearn.manifold import TSNE
from sklearn.metrics import silhouette_score

from mieeg_bench.explain.rmfnet.panels import legend_below, mode_colours, panels
from mieeg_bench.explain.rmfnet.sample import SEED, Sample
from mieeg_bench.explain.saved_models import Analysis
from mieeg_bench.signal.mvmd import MVMDResult, mvmd
from mieeg_bench.signal.region_modes import RegionModes

MODE_COUNTS = (3, 4, 5, 6)

_SHOWN_POWER = 0.999  # the frequency axis ends where this share of the power lies below
_TINY = np.finfo(float).tiny


def decompose(x: np.ndarray, settings: RegionModes) -> MVMDResult:
    """Run MVMD as the network does, which also keeps the modes that have not settled."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return mvmd(x, settings.n_modes, settings.alpha, settings.tol, settings.max_iter)


def mode_spectra(sample: Sample, settings: RegionModes) -> Analysis:
    figure, axes = panels(sample.title, len(sample.regions))
    parts = []
    for ax, (region, members) in zip(axes, sample.regions.items(), strict=True):
        result = decompose(sample.trials[:, members], settings)
        hertz, power = _spectra(result.modes, sample.info.sfreq)
        # Each trial counts alike, however strong its signal.
        total = power.sum(axis=(1, 2), keepdims=True) * hertz[1]
        density = 100 * (power / np.maximum(total, _TINY)).mean(axis=0)
        centres = np.median(result.frequencies, axis=0) * sample.info.sfreq
        for mode, colour in enumerate(mode_colours(settings.n_modes)):
            ax.plot(hertz, density[mode], color=colour, linewidth=1, label=f"Mode {mode + 1}")
            ax.axvline(centres[mode], color=colour, linewidth=0.7, linestyle=":")
            columns = {"region": region, "mode": mode + 1, "centre_hz": centres[mode]}
            parts.append(pd.DataFrame(columns | {"hz": hertz, "percent_per_hz": density[mode]}))
        below = density.sum(axis=0).cumsum()
        top = max(hertz[np.searchsorted(below, _SHOWN_POWER * below[-1])], centres.max())
        ax.set(title=region, xlabel="Frequency (Hz)", xlim=(0, top + hertz[1]))
    figure.supylabel("Power (% of all modes per Hz)")
    legend_below(figure, axes[0])
    caption = (
        "The mean spectrum of each region's modes, with their median centre frequencies dotted, "
        f"on {len(sample.trials)} random test trials."
    )
    return Analysis("mode-spectra", caption, pd.concat(parts, ignore_index=True), figure)


def mode_tsne(sample: Sample, settings: RegionModes) -> Analysis:
    region = next(iter(sample.probes.values()))
    x = sample.trials[:, sample.regions[region]]
    figure, axes = panels(sample.title, len(MODE_COUNTS), height=1.5)
    parts = []
    for ax, count in zip(axes, MODE_COUNTS, strict=True):
        modes = decompose(x, replace(settings, n_modes=count)).modes
        power = np.concatenate(_spectra(modes, sample.info.sfreq)[1])
        shapes = np.sqrt(power / np.maximum(power.sum(axis=1, keepdims=True), _TINY))
        mode = np.tile(np.arange(count), len(x))
        perplexity = min(30, (len(shapes) - 1) / 3)
        points = TSNE(perplexity=perplexity, max_iter=500, random_state=SEED).fit_transform(shapes)
        apart = silhouette_score(shapes, mode) if len(x) > 1 else np.nan
        for k, colour in enumerate(mode_colours(count)):
            ax.plot(*points[mode == k].T, ".", color=colour, markersize=3, label=f"Mode {k + 1}")
        ax.set(title=f"{count} modes, silhouette {apart:.2f}", xticks=[], yticks=[])
        ax.set(xlabel="t-SNE 1 (no unit)", ylabel="t-SNE 2 (no unit)")
        columns = {"region": region, "n_modes": count, "silhouette": apart, "mode": mode + 1}
        parts.append(pd.DataFrame(columns | {"tsne_1": points[:, 0], "tsne_2": points[:, 1]}))
    legend_below(figure, axes[-1], columns=3)
    caption = (
        f"t-SNE of the modes' spectra in the region {region} on {len(x)} random test trials, "
        "where a higher silhouette means that a mode keeps its own band from trial to trial."
    )
    return Analysis("mode-tsne", caption, pd.concat(parts, ignore_index=True), figure)


def _spectra(modes: np.ndarray, sfreq: float) -> tuple[np.ndarray, np.ndarray]:
    """Return frequencies, and power (trials, modes, frequencies) averaged over channels."""
    hertz, power = welch(modes, sfreq, nperseg=min(modes.shape[-1], round(sfreq)))
    return hertz, power.mean(axis=2)
