"""What RMF-Net learned: its attention, its modes, and their fractal measures."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import mne
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.signal import welch
from sklearn.manifold import TSNE
from sklearn.metrics import silhouette_score

from mieeg_bench.core.electrodes import standard_info
from mieeg_bench.core.trials import TrialInfo, pick_channels
from mieeg_bench.explain.fractals import MEASURES, components, decompose, fractal_measures
from mieeg_bench.explain.saved_models import Analysis, Explained
from mieeg_bench.explain.tables import between_classes, class_means, long_table
from mieeg_bench.report.figures.style import GREY, INK, pipeline_colours
from mieeg_bench.signal.region_modes import RegionModes

SEED = 0
PER_FOLD = 64  # trials whose attention is read
PER_CLASS = 30  # trials of a subject in the test between classes
N_DECOMPOSED = 40  # trials whose modes are shown
N_COMPARED = 12  # of those, the trials that every method decomposes
MODE_COUNTS = (3, 4, 5, 6)

_HAND_AREAS = ("C3", "C4")
_FEWEST_ON_SCALP = 4
_NEUTRAL = 0.5
_LEAST_REACH = 0.05  # a narrower scale would show rounding errors as a pattern
_SHOWN_POWER = 0.999  # the frequency axis ends where this share of the power lies below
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
    probed: dict[tuple[str, str], list[np.ndarray]]  # by subject and label, each (probes, times)


def draw_sample(explained: Explained) -> Sample:
    """Keep all that the analyses need from one pass over the folds."""
    rng = np.random.default_rng(SEED)
    attention, probed = [], defaultdict[Any, list](list)
    kept: list[tuple[float, np.ndarray]] = []
    mode_sum: Any = 0
    n_read = 0
    for fit in explained.fits():
        network, info = fit.network, fit.info
        regions = network.region_channels
        probes = _probes(info, regions)
        trials = np.asarray(pick_channels(fit.trials, info.ch_names))
        signals = np.asarray(pick_channels(fit.trials, list(probes)))
        who = list(zip(fit.table["subject"].astype(str), fit.table["label"], strict=True))
        order = rng.permutation(len(trials))
        for row in order:
            if len(probed[who[row]]) < PER_CLASS:
                probed[who[row]].append(signals[row].astype(float))
        # The trials with the smallest random keys are a uniform draw from all folds.
        kept += zip(rng.random(len(trials)), trials, strict=True)
        kept = [(key, x.copy()) for key, x in sorted(kept, key=lambda k: k[0])[:N_DECOMPOSED]]

        rows = order[:PER_FOLD]
        weights, shown = fit.collect(network.attention_weights, rows), {}
        if "excitation" in weights:
            shown["excitation"] = weights["excitation"]
        if "modes" in weights:
            shown["share of modes"] = weights["fusion"][:, :, 1]
            mode_sum += weights["modes"].sum(axis=0, dtype=float)
        n_read += len(rows)
        attention += [
            (*who[row], kind, region, float(value))
            for kind, values in shown.items()
            for row, means in zip(rows, values.mean(axis=-1), strict=True)
            for region, value in zip(regions, means, strict=True)
        ]
    return Sample(
        title=explained.title,
        info=info,
        regions=regions,
        modes=network.features,
        probes=probes,
        attention=pd.DataFrame(
            attention, columns=["subject", "label", "weight", "region", "value"]
        ),
        mode_weights=mode_sum / n_read,
        trials=np.array([x for _, x in kept], float),
        probed=probed,
    )


def _probes(info: TrialInfo, regions: dict[str, list[int]]) -> dict[str, str]:
    """Choose C3 and C4, or else the first channel that the network reads."""
    region_of = {index: name for name, members in regions.items() for index in members}
    hands = [index for index in sorted(region_of) if info.ch_names[index] in _HAND_AREAS]
    return {info.ch_names[index]: region_of[index] for index in hands or [min(region_of)]}


def region_attention(sample: Sample) -> Analysis:
    """Return each region's mean weights, by subject and on the scalp."""
    table = class_means(sample.attention, "weight", "region")
    kinds, names, placed = table["weight"].unique(), list(sample.regions), _placed(sample)
    columns = 1 if placed is None else 2
    figure, axes = panels(sample.title, columns * len(kinds), columns, height=1.5)
    for row, kind in enumerate(kinds):
        subjects = (
            table[table["weight"] == kind].pivot_table("value", "region", "subject").loc[names]
        )
        means, ax = subjects.mean(axis=1), axes[row * columns]
        rows = np.arange(len(names))
        reach = max(_LEAST_REACH, 1.1 * (subjects - _NEUTRAL).abs().max(axis=None))
        limits = _NEUTRAL - reach, _NEUTRAL + reach
        ax.plot(
            subjects.to_numpy().ravel(),
            rows.repeat(subjects.shape[1]),
            ".",
            color=GREY,
            alpha=0.6,
            label="Subject",
        )
        ax.plot(means.to_numpy(), rows, "|", color=INK, markersize=10, mew=1.5, label="Mean")
        ax.set_yticks(rows, names)
        ax.set(xlabel=f"{kind.capitalize()} (0–1)", xlim=limits, ylim=(len(names) - 0.5, -0.5))
        ax.locator_params(axis="x", nbins=3)
        if placed is not None:
            _scalp(axes[row * columns + 1], sample, placed, means, limits)
    legend_below(figure, axes[0])
    caption = (
        f"Each region's mean weight ({' and '.join(kinds)}) on up to {PER_FOLD} random test "
        "trials of each fold, which need not say how much the decision depends on that region."
    )
    return Analysis("region-attention", caption, table, figure)


def mode_weights(sample: Sample) -> Analysis:
    """Return each mode's mean weight over the trial's time."""
    _, n_modes, n_times = sample.mode_weights.shape
    times = np.arange(n_times) / sample.info.sfreq
    figure, axes = panels(sample.title, len(sample.regions))
    for ax, region, weights in zip(axes, sample.regions, sample.mode_weights, strict=True):
        for mode, colour in enumerate(sns.color_palette("colorblind", n_modes)):
            ax.plot(times, weights[mode], color=colour, linewidth=0.7, label=f"Mode {mode + 1}")
        ax.set(title=region, xlabel="Time in trial (s)")
        if ax is not axes[0]:
            ax.sharey(axes[0])
    axes[0].autoscale()
    figure.supylabel("Weight (the modes sum to 1)")
    legend_below(figure, axes[0])
    table = long_table(
        sample.mode_weights,
        "weight",
        region=sample.regions,
        mode=range(1, n_modes + 1),
        seconds=times,
    )
    caption = (
        "The weight of each mode, slowest first, at each sample, "
        f"averaged over up to {PER_FOLD} random test trials of each fold."
    )
    return Analysis("mode-weights", caption, table, figure)


def _placed(sample: Sample) -> mne.Info | None:
    """Return the regions' channels that have a standard position, if they are enough for a map."""
    montage = mne.channels.make_standard_montage("colin27_1005")
    used = sorted({index for members in sample.regions.values() for index in members})
    names = [sample.info.ch_names[index] for index in used]
    placed = [name for name in names if name in montage.ch_names]
    return standard_info(placed) if len(placed) >= _FEWEST_ON_SCALP else None


def _scalp(
    ax: Axes, sample: Sample, placed: mne.Info, means: pd.Series, limits: tuple[float, float]
) -> None:
    # Regions may overlap, and then a channel shows their mean.
    values = [
        means[[region for region, members in sample.regions.items() if index in members]].mean()
        for index in map(sample.info.ch_names.index, placed.ch_names)
    ]
    image, _ = mne.viz.plot_topomap(
        np.array(values),
        placed,
        axes=ax,
        show=False,
        contours=0,
        cmap="RdBu_r",
        image_interp="nearest",
        vlim=limits,
    )
    bar = ax.figure.colorbar(image, ax=ax, location="bottom", label="Mean (0–1)")
    bar.ax.locator_params(axis="x", nbins=3)


def mode_spectra(sample: Sample, settings: RegionModes) -> Analysis:
    """Return the modes' spectra, which do not depend on the trained weights."""
    figure, axes = panels(sample.title, len(sample.regions))
    parts = []
    for ax, (region, members) in zip(axes, sample.regions.items(), strict=True):
        result = decompose(sample.trials[:, members], settings)
        hertz, power = _spectra(result.modes, sample.info.sfreq)
        # Each trial counts alike, however strong its signal.
        total = power.sum(axis=(1, 2), keepdims=True) * hertz[1]
        density = 100 * (power / np.maximum(total, _TINY)).mean(axis=0)
        centres = np.median(result.frequencies, axis=0) * sample.info.sfreq
        for mode, colour in enumerate(sns.color_palette("colorblind", settings.n_modes)):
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
    """Return how far apart the modes lie for several mode counts."""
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
        for k, colour in enumerate(sns.color_palette("colorblind", count)):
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

    figure, axes = panels(sample.title, len(MEASURES), columns=1, height=1.15)
    colours = pipeline_colours(split)
    for ax, (measure, label) in zip(axes, MEASURES.items(), strict=True):
        rows = table[table["measure"] == measure]
        whole = rows["mean"][rows["method"] == _WHOLE].item()
        ax.axhline(whole, color=GREY, linestyle="--", linewidth=0.8, label=_WHOLE)
        for k, (method, colour) in enumerate(colours.items()):
            line = rows[rows["method"] == method]
            at = line["component"] + 0.06 * (k - 1.5)
            ax.errorbar(
                at,
                line["mean"],
                line["sd"],
                label=method,
                color=colour,
                marker="os^D"[k],
                ms=3,
                lw=0.9,
            )
        ax.set(ylabel=f"{label}\n(no unit)", xticks=range(1, settings.n_modes + 1))
    axes[-1].set_xlabel("Component, slowest first")
    legend_below(figure, axes[0], columns=3)
    caption = (
        f"Fractal measures of each decomposition's components at {' and '.join(sample.probes)}, "
        f"as mean and standard deviation over {len(trials)} random test trials."
    )
    return Analysis("fractals-by-method", caption, table, figure)


def fractals_by_class(sample: Sample) -> Analysis:
    """Return the tests of the fractal measures between classes."""
    names = sample.probes
    values = pd.DataFrame(
        {"subject": subject, "label": label, "channel": name, **fractal_measures(x)}
        for (subject, label), trials in sample.probed.items()
        for signals in trials
        for name, x in zip(names, signals, strict=True)
    ).melt(["subject", "label", "channel"], var_name="measure")
    table = between_classes(values, ["measure", "channel"])
    means = values.groupby(["measure", "channel", "label", "subject"])["value"].mean()
    overall = means.groupby(["measure", "channel", "label"]).mean()
    for side in "ab":
        keys = zip(table["measure"], table["channel"], table[f"class_{side}"], strict=True)
        table[f"mean_{side}"] = [overall[key] for key in keys]

    figure, axes = panels(sample.title, len(MEASURES), columns=1, height=1.25)
    colours = pipeline_colours(sorted(values["label"].unique()))
    offsets = np.linspace(-0.4, 0.4, len(colours) + 2)[1:-1]
    for ax, (measure, axis_label) in zip(axes, MEASURES.items(), strict=True):
        ticks = []
        for at, name in enumerate(names):
            subjects = means.loc[measure, name].unstack("subject").reindex(list(colours))
            ax.plot(at + offsets, subjects.to_numpy(), color=GREY, linewidth=0.5, alpha=0.6)
            for offset, (label, colour) in zip(offsets, colours.items(), strict=True):
                dots = subjects.loc[label].to_numpy()
                ax.plot(np.full(len(dots), at + offset), dots, "o", color=colour, ms=3, label=label)
            p = table["p_holm"][(table["measure"] == measure) & (table["channel"] == name)].min()
            ticks.append(f"{name}, not tested" if pd.isna(p) else f"{name}, p = {p:.2g}")
        ax.set_xticks(range(len(names)), ticks)
        ax.set(ylabel=f"{axis_label}\n(no unit)", xlim=(-0.5, len(names) - 0.5))
    legend_below(figure, axes[0], columns=2)
    caption = (
        f"Each subject's mean fractal measures on up to {PER_CLASS} test trials of each class, "
        "with the smallest Holm-corrected p of the paired tests between classes."
    )
    return Analysis("fractals-by-class", caption, table, figure)


def panels(title: str, n: int, columns: int = 2, height: float = 1.3) -> tuple[Figure, list[Axes]]:
    """Return a figure one journal column wide, with `n` panels that are `height` inches high."""
    columns = min(columns, n)
    rows = ceil(n / columns)
    figure = Figure(figsize=(3.5, 1.1 + rows * height), layout="constrained")
    figure.suptitle(textwrap.fill(title, 40))
    return figure, [figure.add_subplot(rows, columns, k + 1) for k in range(n)]


def legend_below(figure: Figure, ax: Axes, columns: int = 4) -> None:
    """Give the figure the legend of one panel, with each label once."""
    handles, labels = ax.get_legend_handles_labels()
    once = dict(zip(labels, handles, strict=True))
    figure.legend(
        once.values(),
        once,
        loc="outside lower center",
        ncols=columns,
        columnspacing=1,
        handlelength=1.2,
    )
