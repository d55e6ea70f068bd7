"""One subject's picture: spectra, amplitudes, and what the classes do to the rhythms."""

import gc
from collections.abc import Collection, Mapping
from math import ceil
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter

from mieeg_bench.core.electrodes import canonical_order, standard_info
from mieeg_bench.inspection.rhythms import HERTZ, Rhythms
from mieeg_bench.report.figures import house_style
from mieeg_bench.report.figures.layout import WIDTH, wrap
from mieeg_bench.report.figures.style import GREY, INK
from mieeg_bench.signal.quality import Quality

_SOUND, _MARKED, _COLOURS = "#0173b2", "#d55e00", "RdBu_r"
_MOST_CLASSES, _MOST_NAMED, _FEWEST_MAPPED, _PERCENT = 4, 70, 5, 80


def save_subject_figure(
    path: Path, title: str, runs: Mapping[str, Quality], marked: Collection[str], rhythms: Rhythms
) -> None:
    """Draw a subject's runs, by their names, with the `marked` channels in orange."""
    n_classes = min(len(set(rhythms.labels)), _MOST_CLASSES)
    heights = [1.7, 1.4]
    if n_classes:
        heights += [1.25 * ceil(n_classes / 2) + 0.4, 1.8]
    with house_style():
        figure = Figure(figsize=(WIDTH, sum(heights) + 0.3), layout="constrained")
        figure.suptitle(wrap(title, 70), x=0.01, ha="left", fontweight="bold")
        rows: Any = figure.subfigures(len(heights), height_ratios=heights)
        _spectra(rows[0], runs, marked)
        _amplitudes(rows[1].subplots(), runs, marked)
        if n_classes:
            _changes(rows[2], rhythms, n_classes)
            _scalp(rows[3], rhythms)
        path.parent.mkdir(exist_ok=True)
        figure.savefig(path, dpi=130)
    figure.clear()
    gc.collect(1)  # its pixels hang in cycles, and the command collects rarely


def _spectra(row: Any, runs: Mapping[str, Quality], marked: Collection[str]) -> None:
    by_channel, by_run = row.subplots(1, 2, sharex=True, sharey=True)
    hertz = np.arange(1, min(70, *(run.sfreq / 2 for run in runs.values())), 0.5)
    decibels = pd.DataFrame(
        {
            (run, name): 10 * np.log10(np.interp(hertz, quality.hertz, spectrum) + 1e-4)
            for run, quality in runs.items()
            for name, spectrum in zip(quality.names, quality.spectra, strict=True)
        },
        hertz,
    ).T
    channels = decibels.groupby(level=1).mean()
    for is_marked, group in channels.groupby(channels.index.isin(list(marked))):
        by_channel.plot(group.T, color=_MARKED if is_marked else _SOUND, lw=0.5, alpha=0.6)
    by_run.plot(decibels.groupby(level=0).median().T, color=INK, lw=0.6)
    by_channel.set(title="Spectrum of each channel", xlabel="Hz", ylabel="dB of 1 µV²/Hz")
    by_run.set(title="Spectrum of each run", xlabel="Hz")


def _amplitudes(axes: Any, runs: Mapping[str, Quality], marked: Collection[str]) -> None:
    table = pd.DataFrame(
        {run: pd.Series(quality.amplitudes, quality.names) for run, quality in runs.items()}
    )
    table = table.iloc[canonical_order(list(table.index))].clip(lower=0.01)
    colours = np.where(table.index.isin(list(marked)), _MARKED, _SOUND)
    places = np.arange(len(table))
    axes.scatter(places.repeat(len(runs)), table.to_numpy().flat, 6, colours.repeat(len(runs)))
    named = places[(len(table) <= _MOST_NAMED) | (colours == _MARKED)]
    axes.set_xticks(named, table.index[named], rotation=90, fontsize=6)
    least, most = np.nanmin(table), np.nanmax(table)
    axes.set(yscale="log", ylim=(min(least / 1.5, 1), max(1.5 * most, 100)), xlim=(-1, len(table)))
    axes.minorticks_off()
    axes.yaxis.set_major_formatter("{x:,g}")
    axes.set(title="Amplitude at 5–40 Hz in each run. Orange has a problem", ylabel="µV RMS")
    axes.grid(visible=False, axis="x")


def _changes(row: Any, rhythms: Rhythms, n_classes: int) -> None:
    maps = [
        (f"{wrap(name, 16)}, {site}", values)
        for name, change in list(rhythms.changes())[:n_classes]
        for site, values in zip(rhythms.sites, change, strict=True)
    ]
    panels = row.subplots(ceil(len(maps) / 4), min(4, len(maps)), squeeze=False, sharey=True)
    for axes, (title, values) in zip(panels.flat, maps, strict=False):
        image = axes.pcolormesh(
            rhythms.times, HERTZ, gaussian_filter(values, (0.7, 1.5)), cmap=_COLOURS,
            vmin=-_PERCENT, vmax=_PERCENT,
        )  # fmt: skip
        if rhythms.times[0] < 0:
            axes.axvline(0, color=INK, lw=0.7)
        axes.set(title=title, xlabel="Seconds from the cue")
        axes.grid(visible=False)
    for unused in panels.flat[len(maps) :]:
        unused.set_visible(False)
    panels[0, 0].set_ylabel("Hz")
    against = "rest" if rhythms.has_rest else "the mean"
    row.colorbar(image, ax=panels, label=f"Power against {against} (%)", pad=0.01)


def _scalp(row: Any, rhythms: Rhythms) -> None:
    differences = list(rhythms.differences().items())[:_MOST_CLASSES]
    rest, *panels = row.subplots(1, 1 + len(differences), squeeze=False)[0]
    for site, spectrum in zip(rhythms.sites, rhythms.resting_spectra(), strict=True):
        rest.plot(HERTZ, spectrum, lw=1, label=site)
    rest.legend()
    title = "Rhythm before the cue" if rhythms.has_rest else "Rhythm in the trials"
    rest.set(title=title, xlabel="Hz", ylabel="dB of 1 µV²/Hz")
    limit = max([1, *(values.abs().max() for _, values in differences)])
    for axes, (title, values) in zip(panels, differences, strict=True):
        info = standard_info(values.index)
        placed = np.flatnonzero([np.isfinite(channel["loc"][:3]).all() for channel in info["chs"]])
        if len(placed) >= _FEWEST_MAPPED and "A3" not in values:
            image, _ = mne.viz.plot_topomap(
                values.to_numpy()[placed], mne.pick_info(info, placed), axes=axes,
                cmap=_COLOURS, vlim=(-limit, limit), contours=0, show=False,
            )  # fmt: skip
            row.colorbar(image, ax=axes, label="dB", shrink=0.8)
        else:
            axes.bar(values.index, values, color=GREY)
            axes.tick_params("x", rotation=90, labelsize=6)
            axes.set(ylabel="dB", ylim=(-limit, limit))
        axes.set_title("\n".join(wrap(line, 30) for line in title.splitlines()))
