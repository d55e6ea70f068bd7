"""One subject's picture: spectra, amplitudes, and what the classes do to the rhythms."""

import gc
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter

from mieeg_bench.core.electrodes import canonical_order
from mieeg_bench.inspection.rhythms import HERTZ, Rhythms
from mieeg_bench.report.figures import house_style
from mieeg_bench.report.figures.layout import WIDTH, wrap
from mieeg_bench.report.figures.scalp import draw_scalp, on_scalp
from mieeg_bench.report.figures.style import GREY, INK
from mieeg_bench.signal.quality import Quality

_SOUND, _MARKED = "#0173b2", "#d55e00"
_MOST_CLASSES = 4
_MOST_NAMED = 70  # channels on an axis
_DECIBELS = "dB of 1 µV²/Hz"


def save_subject_figure(
    path: Path, title: str, runs: list[Quality], marked: Collection[str], rhythms: Rhythms
) -> None:
    """Draw a subject's runs, with the `marked` channels in orange."""
    heights = [1.7, 1.4, 2.4, 1.8] if rhythms.labels else [1.7, 1.4]
    # A title's own search for a free place measures every tick again, in each pass of the layout.
    with house_style(), rc_context({"axes.titley": 1.0}):
        figure = Figure(figsize=(WIDTH, sum(heights) + 0.3), layout="constrained")
        figure.suptitle(wrap(title, 70), x=0.01, ha="left", fontweight="bold")
        rows: Any = figure.subfigures(len(heights), height_ratios=heights)
        colours = {
            name: _MARKED if name in marked else _SOUND for run in runs for name in run.names
        }
        _spectra(rows[0], runs, colours)
        _amplitudes(rows[1].subplots(), runs, colours)
        if rhythms.labels:
            _changes(rows[2], rhythms)
            _scalp(rows[3], rhythms)
        path.parent.mkdir(exist_ok=True)
        figure.savefig(path, dpi=130)
    figure.clear()
    gc.collect(1)  # its pixels hang in cycles, and the command collects rarely


def _spectra(row: Any, runs: list[Quality], colours: dict[str, str]) -> None:
    by_channel, by_run = row.subplots(1, 2, sharex=True, sharey=True)
    hertz = np.arange(1, min(70, *(run.sfreq / 2 for run in runs)), 0.5)
    power = {
        (run, name): np.interp(hertz, quality.hertz, spectrum)
        for run, quality in enumerate(runs)
        for name, spectrum in zip(quality.names, quality.spectra, strict=True)
    }
    decibels = 10 * np.log10(pd.DataFrame(power, hertz).T + 1e-4)
    for colour, channels in decibels.groupby(level=1).mean().groupby(colours):
        by_channel.plot(channels.T, color=colour, lw=0.5, alpha=0.6)
    by_run.plot(decibels.groupby(level=0).median().T, color=INK, lw=0.6)
    by_channel.set(title="Spectrum of each channel", xlabel="Hz", ylabel=_DECIBELS)
    by_run.set(title="Spectrum of each run", xlabel="Hz")


def _amplitudes(axes: Any, runs: list[Quality], colours: dict[str, str]) -> None:
    sizes = pd.concat(pd.Series(run.amplitudes, run.names) for run in runs)
    sizes = sizes.iloc[canonical_order(sizes.index)].clip(lower=0.01)
    axes.scatter(sizes.index, sizes, 6, sizes.index.map(colours))
    axes.set(yscale="log", ylim=(min(sizes.min() / 1.5, 1), max(1.5 * sizes.max(), 100)))
    if len(colours) > _MOST_NAMED:
        axes.set_xticks([name for name in colours if colours[name] == _MARKED])
    axes.tick_params("x", rotation=90, labelsize=6)
    axes.minorticks_off()
    axes.yaxis.set_major_formatter("{x:,g}")
    axes.set(title="Amplitude at 5–40 Hz in each run. Orange has a problem", ylabel="µV RMS")
    axes.grid(visible=False, axis="x")


def _changes(row: Any, rhythms: Rhythms) -> None:
    changes = list(rhythms.changes())[:_MOST_CLASSES]
    panels = row.subplots(len(rhythms.sites), len(changes), squeeze=False, sharex=True, sharey=True)
    for (site, column), axes in np.ndenumerate(panels):
        name, change = changes[column]
        smooth = gaussian_filter(change[site], (0.7, 1.5))
        image = axes.pcolormesh(rhythms.times, HERTZ, smooth, cmap="RdBu_r", clim=(-80, 80))
        axes.axvline(0, color=INK, lw=0.7)
        axes.set_title(f"{wrap(name, 16)}, {rhythms.sites[site]}")
    row.supxlabel("Seconds from the cue")
    row.supylabel("Hz")
    against = "rest" if rhythms.has_rest else "the mean"
    row.colorbar(image, ax=panels, label=f"Power against {against} (%)", pad=0.01)


def _scalp(row: Any, rhythms: Rhythms) -> None:
    differences = list(rhythms.differences().items())[:_MOST_CLASSES]
    rest, *panels = row.subplots(1, 1 + len(differences), squeeze=False)[0]
    rest.plot(HERTZ, rhythms.resting_spectra().T, lw=1)
    rest.legend(rhythms.sites)
    title = "Rhythm before the cue" if rhythms.has_rest else "Rhythm in the trials"
    rest.set(title=title, xlabel="Hz", ylabel=_DECIBELS)
    limit = max([1, *(values.abs().max() for _, values in differences)])
    for axes, (title, values) in zip(panels, differences, strict=True):
        placed = on_scalp(values.index)
        if placed:
            image = draw_scalp(axes, values[placed], vlim=(-limit, limit))
            row.colorbar(image, ax=axes, label="dB at 8–30 Hz", shrink=0.8)
        else:
            axes.bar(values.index, values, color=GREY, lw=0)
            axes.tick_params("x", rotation=90, labelsize=6)
            axes.set(ylabel="dB at 8–30 Hz", ylim=(-limit, limit))
        axes.set_title(wrap(title))
