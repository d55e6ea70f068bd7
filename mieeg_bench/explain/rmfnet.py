"""What RMF-Net learned: its attention, its modes, and their fractal measures."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from heapq import nsmallest
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.signal import welch

from mieeg_bench.core.trials import TrialInfo, pick_channels
from mieeg_bench.explain.drawing import (
    COLUMN,
    DASHED,
    draw_classes,
    draw_means,
    panels,
    tsne_figure,
)
from mieeg_bench.explain.fractals import MEASURES, components, decompose, fractal_measures
from mieeg_bench.explain.saved_models import Analysis, Explained
from mieeg_bench.explain.tables import between_classes, class_means, long_table, tsne_table
from mieeg_bench.report.figures.layout import new_figure
from mieeg_bench.report.figures.scalp import draw_scalp, on_scalp
from mieeg_bench.signal.region_modes import RegionModes

SEED = 0
PER_FOLD = 64  # trials whose attention is read
PER_CLASS = 30  # trials of a subject in the test between classes
N_DECOMPOSED = 40  # trials whose modes are shown
N_COMPARED = 12  # of those, the trials that every method decomposes
MODE_COUNTS = (3, 4, 5, 6)

_HAND_AREAS = ("C3", "C4")
_TINY = np.finfo(float).tiny
_WHOLE = "Whole signal"


def analyses(explained: Explained) -> Iterator[Analysis]:
    """Yield the analyses that this variant of the network allows."""
    sample = draw_sample(explained)
    if len(sample.regions) > 1 and len(sample.attention):
        yield region_attention(sample)
    if sample.modes is not None:
        yield mode_spectra(sample, sample.modes)
        yield mode_weights(sample)
        yield mode_tsne(sample, sample.modes)
        yield fractals_by_method(sample, sample.modes)
    yield fractals_by_class(sample)


@dataclass(frozen=True)
class Sample:
    """Seeded draws from the test trials, and the weights that their own fold gave them."""

    title: str
    info: TrialInfo
    regions: dict[str, list[int]]
    modes: RegionModes | None
    probes: dict[str, str]  # the channels whose fractal measures are taken, and their regions
    attention: pd.DataFrame  # subject, label, weight, region, value
    mode_weights: np.ndarray  # (regions, modes, times), the mean over trials
    trials: np.ndarray  # (trials, channels, times), in random order
    probed: pd.DataFrame  # subject, label, and a trial's `signals` (probes, times)


def draw_sample(explained: Explained) -> Sample:
    """Keep all that the analyses need from one pass over the folds."""
    rng = np.random.default_rng(SEED)
    attention, probed = [], []
    kept: list[tuple[float, np.ndarray]] = []
    mode_sum: Any = 0
    n_read = 0
    for fit in explained.fits():
        network, info = fit.network, fit.info
        regions = network.region_channels
        probes = _probes(info, regions)
        order = rng.permutation(len(fit.y))
        shuffled = fit.table[["subject", "label"]].astype(str).iloc[order]
        signals = np.asarray(pick_channels(fit.trials, list(probes)), float)
        probed.append(shuffled.assign(signals=list(signals[order])))
        # The trials with the smallest random keys are a uniform draw from all folds.
        trials = np.asarray(pick_channels(fit.trials, info.ch_names))
        kept += zip(rng.random(len(trials)), trials, strict=True)
        kept = [(key, x.astype(float)) for key, x in nsmallest(N_DECOMPOSED, kept)]

        read = shuffled[:PER_FOLD]
        weights, shown = fit.collect(network.attention_weights, order[:PER_FOLD]), {}
        if "excitation" in weights:
            shown["excitation"] = weights["excitation"]
        if "modes" in weights:
            shown["share of modes"] = weights["fusion"][:, :, 1]
            mode_sum += weights["modes"].sum(axis=0, dtype=float)
        n_read += len(read)
        attention += [
            read.assign(weight=kind, region=region, value=means)
            for kind, values in shown.items()
            for region, means in zip(regions, values.mean(-1, float).T, strict=True)
        ]
    return Sample(
        title=explained.title,
        info=info,
        regions=regions,
        modes=network.features,
        probes=probes,
        attention=pd.concat(attention or [pd.DataFrame()]),
        mode_weights=mode_sum / n_read,
        trials=np.array([x for _, x in kept]),
        probed=pd.concat(probed).groupby(["subject", "label"]).head(PER_CLASS),
    )


def _probes(info: TrialInfo, regions: dict[str, list[int]]) -> dict[str, str]:
    """Choose C3 and C4, or else the first channel that the network reads."""
    region_of = {index: name for name, members in regions.items() for index in members}
    hands = [index for index in sorted(region_of) if info.ch_names[index] in _HAND_AREAS]
    return {info.ch_names[index]: region_of[index] for index in hands or [min(region_of)]}


def region_attention(sample: Sample) -> Analysis:
    """Return each region's mean weights, by subject and on the scalp."""
    table = class_means(sample.attention, "weight", "region")
    kinds = table["weight"].unique()
    members = pd.Series(sample.regions).explode().map(sample.info.ch_names.__getitem__)
    placed = on_scalp(members.unique())
    figure = new_figure(sample.title, 1.7 * len(kinds), COLUMN)
    grid = figure.subplots(len(kinds), 2 if placed else 1, squeeze=False)
    for axes, (kind, rows) in zip(grid, table.groupby("weight"), strict=True):
        subjects = rows.groupby(["region", "subject"], sort=False, as_index=False)["value"].mean()
        draw_means(axes[0], subjects["value"], subjects["region"])
        axes[0].set(xlabel=f"{kind.capitalize()} (0–1)", xlim=(0, 1))
        if placed:
            # Regions may overlap, and then a channel shows their mean.
            means = subjects.groupby("region")["value"].mean()[members.index]
            by_channel = means.groupby(members.to_numpy()).mean()[placed]
            image = draw_scalp(axes[1], by_channel, image_interp="nearest", vlim=(0, 1))
            figure.colorbar(image, location="bottom", label="Mean (0–1)")
    caption = (
        f"Each region's mean weight ({' and '.join(kinds)}) on up to {PER_FOLD} random test "
        "trials of each fold, which need not say how much the decision depends on that region."
    )
    return Analysis("region-attention", caption, table, figure)


def mode_weights(sample: Sample) -> Analysis:
    """Return each mode's mean weight over the trial's time."""
    _, n_modes, n_times = sample.mode_weights.shape
    table = long_table(
        sample.mode_weights,
        "weight",
        region=sample.regions,
        mode=range(1, n_modes + 1),
        seconds=np.arange(n_times) / sample.info.sfreq,
    )
    figure, pairs = panels(
        sample.title,
        table.groupby("region", sort=False),
        xlabel="Time in trial (s)",
        ylim=(0.98 * table["weight"].min(), 1.02 * table["weight"].max()),
    )
    for axes, rows in pairs:
        for mode, line in rows.groupby("mode"):
            axes.plot("seconds", "weight", data=line, linewidth=0.7, label=f"Mode {mode}")
    figure.supylabel("Weight (the modes sum to 1)")
    caption = (
        "The weight of each mode, slowest first, at each sample, "
        f"averaged over up to {PER_FOLD} random test trials of each fold."
    )
    return Analysis("mode-weights", caption, table, figure)


def mode_spectra(sample: Sample, settings: RegionModes) -> Analysis:
    """Return the modes' spectra, which do not depend on the trained weights."""
    figure, pairs = panels(sample.title, sample.regions.items(), xlabel="Frequency (Hz)")
    parts = []
    for region, (axes, members) in zip(sample.regions, pairs, strict=True):
        result = decompose(sample.trials[:, members], settings)
        hertz, power = _spectra(result.modes, sample.info.sfreq)
        # Each trial counts alike, however strong its signal.
        total = power.sum(axis=(1, 2), keepdims=True) * hertz[1]
        density = 100 * (power / np.maximum(total, _TINY)).mean(axis=0)
        centres = np.median(result.frequencies, axis=0) * sample.info.sfreq
        for mode, (centre, line) in enumerate(zip(centres, density, strict=True), start=1):
            (curve,) = axes.plot(hertz, line, linewidth=1, label=f"Mode {mode}")
            axes.axvline(centre, color=curve.get_color(), linewidth=0.7, linestyle=":")
            columns = {"region": region, "mode": mode, "centre_hz": centre}
            parts.append(pd.DataFrame(columns | {"hz": hertz, "percent_per_hz": line}))
        axes.set_xlim(0, min(2 * centres.max() + 1, hertz[-1]))
    figure.supylabel("Power (% of all modes per Hz)")
    caption = (
        "The mean spectrum of each region's modes, with their median centre frequencies dotted, "
        f"on {len(sample.trials)} random test trials."
    )
    return Analysis("mode-spectra", caption, pd.concat(parts, ignore_index=True), figure)


def mode_tsne(sample: Sample, settings: RegionModes) -> Analysis:
    """Return how far apart the modes lie for several mode counts."""
    region = next(iter(sample.probes.values()))
    x = sample.trials[:, sample.regions[region]]
    parts = []
    for count in MODE_COUNTS:
        modes = decompose(x, replace(settings, n_modes=count)).modes
        power = np.concatenate(_spectra(modes, sample.info.sfreq)[1])
        shapes = np.sqrt(power / np.maximum(power.sum(axis=1, keepdims=True), _TINY))
        mode = np.tile(np.arange(count) + 1, len(x))
        points = tsne_table(shapes, mode, max_iter=500)
        parts.append(points.assign(region=region, n_modes=count, mode=mode))
    table = pd.concat(parts)
    named = table.assign(
        n_modes=table["n_modes"].map("{} modes".format), mode=table["mode"].map("Mode {}".format)
    )
    figure = tsne_figure(sample.title, named, "n_modes", "mode", columns=2)
    caption = (
        f"t-SNE of the modes' spectra in the region {region} on {len(x)} random test trials, "
        "where a higher silhouette means that a mode keeps its own band from trial to trial."
    )
    return Analysis("mode-tsne", caption, table, figure)


def _spectra(modes: np.ndarray, sfreq: float) -> tuple[np.ndarray, np.ndarray]:
    """Return frequencies, and power (trials, modes, frequencies) averaged over channels."""
    hertz, power = welch(modes, sfreq, nperseg=min(modes.shape[-1], round(sfreq)))
    return hertz, power.mean(axis=2)


def fractals_by_method(sample: Sample, settings: RegionModes) -> Analysis:
    """Return the fractal measures of the components of DWT, EMD, VMD and MVMD."""
    trials, found = sample.trials[:N_COMPARED], []
    for trial in trials:
        for name, region in sample.probes.items():
            index, members = sample.info.ch_names.index(name), sample.regions[region]
            split = components(trial[members], members.index(index), settings)
            found.append({"method": _WHOLE, "component": 0, **fractal_measures(trial[index])})
            found += [
                {"method": method, "component": number, **fractal_measures(part)}
                for method, parts in split.items()
                for number, part in enumerate(parts, start=1)
            ]
    values = pd.DataFrame(found).melt(["method", "component"], var_name="measure")
    groups = values.groupby(["measure", "method", "component"], sort=False)["value"]
    table = groups.agg(mean="mean", sd="std", n_signals="count").reset_index()

    figure, pairs = _by_measure(sample.title, table, "Component, slowest first")
    for axes, rows in pairs:
        (_, whole), *methods = rows.groupby("method", sort=False)
        axes.axhline(whole["mean"].item(), label=_WHOLE, **DASHED)
        for k, (method, line) in enumerate(methods):
            x = line["component"] + 0.06 * (k - 1.5)  # or the bars hide each other
            axes.errorbar(x, line["mean"], line["sd"], label=method, marker="os^D"[k], ms=3, lw=0.9)
        axes.set_xticks(range(1, settings.n_modes + 1))
    caption = (
        f"Fractal measures of each decomposition's components at {' and '.join(sample.probes)}, "
        f"as mean and standard deviation over {len(trials)} random test trials."
    )
    return Analysis("fractals-by-method", caption, table, figure)


def fractals_by_class(sample: Sample) -> Analysis:
    """Return the tests of the fractal measures between classes."""
    values = pd.DataFrame(
        {"subject": subject, "label": label, "channel": name, **fractal_measures(x)}
        for subject, label, signals in sample.probed.to_numpy()
        for name, x in zip(sample.probes, signals, strict=True)
    ).melt(["subject", "label", "channel"], var_name="measure")
    by = ["measure", "channel"]
    table = between_classes(values, by)

    means = class_means(values, *by)
    p = table.groupby(by)["p_holm"].min().map(", p = {:.2g}".format, na_action="ignore")
    means["channel"] += means.join(p, on=by)["p_holm"].astype(object).fillna(", not tested")
    figure, pairs = _by_measure(sample.title, means, "Channel")
    for axes, rows in pairs:
        draw_classes(axes, rows, "channel")
    caption = (
        f"Each subject's mean fractal measures (dots) on up to {PER_CLASS} test trials of each "
        "class, with their mean (dashes) and the smallest Holm-corrected p of the paired tests "
        "between classes."
    )
    return Analysis("fractals-by-class", caption, table, figure)


def _by_measure(title: str, values: pd.DataFrame, xlabel: str) -> tuple[Figure, list]:
    groups = values.groupby(values["measure"].map(MEASURES), sort=False)
    return panels(title, groups, columns=1, xlabel=xlabel, ylabel="No unit")
