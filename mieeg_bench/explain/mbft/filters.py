"""The spectra of one model's temporal filters."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mieeg_bench.explain.mbft.passes import network_of
from mieeg_bench.explain.saved_models import Analysis, SavedFold
from mieeg_bench.report.figures.layout import new_figure
from mieeg_bench.report.figures.style import INK

_N_FFT = 512


def filter_analyses(title: str, fit: SavedFold) -> Iterator[Analysis]:
    convolution = getattr(network_of(fit).initial_features, "convolution", None)
    if convolution is None:
        return
    hertz = np.fft.rfftfreq(_N_FFT, 1 / fit.model[-1].info_.sfreq)
    gains = np.abs(np.fft.rfft(convolution.temporal.weight.detach().numpy()[:, 0, 0], _N_FFT))
    index = pd.MultiIndex.from_product([range(1, len(gains) + 1), hertz], names=["filter", "hertz"])
    table = pd.DataFrame({"gain": gains.ravel()}, index).reset_index()

    figure = new_figure(title, 3, 3.5)
    each, mean = figure.subplots(2, sharex=True, height_ratios=[5, 2])
    order = np.argsort(gains.argmax(1), kind="stable")
    mesh = each.pcolormesh(
        hertz, np.arange(len(gains)) + 1, gains[order], vmin=0, cmap="viridis", rasterized=True
    )
    each.set_ylabel("Filter, by peak frequency")
    figure.colorbar(mesh, ax=each, label="Gain (ratio)")
    mean.plot(hertz, gains.mean(0), color=INK, linewidth=1)
    mean.set(xlabel="Frequency (Hz)", ylabel="Mean gain", ylim=(0, 1.15 * gains.mean(0).max()))
    caption = (
        "Amplitude response of the temporal filters of the largest fold's model; outside the "
        "trials' band they keep their random start."
    )
    yield Analysis("mbft-filters", caption, table, figure)
