"""The weights that RMF-Net gives to regions, and to modes over time."""

import mne
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mieeg_bench.explain.rmfnet.panels import legend_below, mode_colours, panels
from mieeg_bench.explain.rmfnet.sample import PER_FOLD, Sample
from mieeg_bench.explain.saved_models import Analysis
from mieeg_bench.report.figures.style import GREY, INK

_FEWEST_ON_SCALP = 4
_NEUTRAL = 0.5
_LEAST_REACH = 0.05  # a narrower scale would show rounding errors as a pattern


def region_attention(sample: Sample) -> Analysis:
    groups = sample.attention.groupby(["weight", "region", "subject", "label"], sort=False)
    table = groups["value"].agg(value="mean", n_trials="size").reset_index()
    kinds, names, placed = table["weight"].unique(), list(sample.regions), _placed(sample)
    columns = 1 if placed is None else 2
    figure, axes = panels(sample.title, columns * len(kinds), columns, height=1.5)
    for row, kind in enumerate(kinds):
        own = table[table["weight"] == kind]
        subjects = own.groupby(["region", "subject"])["value"].mean().unstack().loc[names]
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
    _, n_modes, n_times = sample.mode_weights.shape
    times = np.arange(n_times) / sample.info.sfreq
    figure, axes = panels(sample.title, len(sample.regions))
    for ax, region, weights in zip(axes, sample.regions, sample.mode_weights, strict=True):
        for mode, colour in enumerate(mode_colours(n_modes)):
            ax.plot(times, weights[mode], color=colour, linewidth=0.7, label=f"Mode {mode + 1}")
        ax.set(title=region, xlabel="Time in trial (s)")
        if ax is not axes[0]:
            ax.sharey(axes[0])
    axes[0].autoscale()
    figure.supylabel("Weight (the modes sum to 1)")
    legend_below(figure, axes[0])
    index = pd.MultiIndex.from_product(
        [list(sample.regions), range(1, n_modes + 1), times], names=["region", "mode", "seconds"]
    )
    table = pd.DataFrame({"weight": sample.mode_weights.ravel()}, index).reset_index()
    caption = (
        "The weight of each mode, slowest first, at each sample, "
        f"averaged over up to {PER_FOLD} random test trials of each fold."
    )
    return Analysis("mode-weights", caption, table, figure)


def _placed(sample: Sample) -> mne.Info | None:
    """Return the regions' channels that have a standard position, if they are enough for a map."""
    montage = mne.channels.make_standard_montage("colin27_1005")
    used = sorted({index for members in sample.regions.values() for index in members})
    names = [name for index in used if (name := sample.info.ch_names[index]) in montage.ch_names]
    if len(names) < _FEWEST_ON_SCALP:
        return None
    return mne.create_info(names, sample.info.sfreq, "eeg").set_montage(montage, verbose="error")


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
