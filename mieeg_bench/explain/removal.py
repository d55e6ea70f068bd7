"""The accuracy that a pipeline loses without a brain region, a frequency band or a time window.

A part is exchanged between one subject's test trials at random. It then says nothing about the
label and still looks like EEG, whereas zeros would break every covariance and phase.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import mne
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.fft import dct, idct

from mieeg_bench.core.electrodes import parse_electrode
from mieeg_bench.core.trials import TrialInfo, Trials
from mieeg_bench.explain.drawing import COLUMN, draw_means
from mieeg_bench.explain.saved_models import Analysis, Explained, SavedFold
from mieeg_bench.explain.tables import subject_means
from mieeg_bench.report.figures.layout import new_figure
from mieeg_bench.report.figures.style import GREY
from mieeg_bench.signal.regions import assign_regions

# Maps trials, and the index of each one's donor, to the trials without a part.
Removal = Callable[[np.ndarray, np.ndarray], np.ndarray]
Parts = dict[tuple[str, str], Removal]

_BAND_EDGES = (0, 4, 8, 13, 30, np.inf)
_N_WINDOWS = 4
_FADE_SECONDS = 0.05
_MOST_TRIALS = 150  # of one subject's session in one fold


def analyses(explained: Explained) -> Iterator[Analysis]:
    """Yield the table of losses, unless no session has two test trials to exchange."""
    settings = explained.run.manifest.study.trials
    info = next(iter(explained.subjects.values())).info
    removals = parts(info, settings.tmin, settings.band)
    rng = np.random.default_rng(0)
    with mne.use_log_level("error"):
        losses = pd.concat(trial_losses(fit, removals, rng) for fit in explained.fits())
    if len(losses):
        table = subject_means(losses, ["kind", "part"], "lost")
        caption = (
            "Accuracy lost when one part of each test trial is replaced by that of a random test "
            f"trial of the same subject and session (at most {_MOST_TRIALS} trials of each in a "
            "fold)."
        )
        yield Analysis("removal", caption, table, _figure(explained.title, table))


def parts(info: TrialInfo, tmin: float, band: list[float | None] | None) -> Parts:
    """Return each removal by its kind and name. `band` is what the trials were filtered to."""
    found: Parts = {}
    named = [name for name in info.ch_names if parse_electrode(name)]
    for region, members in (assign_regions(named) if named else {}).items():
        channels = [info.ch_names.index(named[member]) for member in members]
        if len(channels) < len(info.ch_names):
            found["region", region] = partial(without_channels, channels=channels)
    lowest, highest = band or (None, None)
    for low, high in pairwise(_BAND_EDGES):
        start, stop = max(low, lowest or 0), min(high, highest or info.sfreq / 2)
        if start < stop:
            # A filter's slopes pass some signal, which goes with the outermost bands.
            edges = (0 if start == lowest else low, np.inf if stop == highest else high)
            found["band", f"{start:g}-{stop:g} Hz"] = partial(
                without_band, band=edges, sfreq=info.sfreq
            )
    for first, last in pairwise(np.unique(np.linspace(0, info.n_times, _N_WINDOWS + 1, dtype=int))):
        name = " to ".join(f"{round(tmin + n / info.sfreq, 2):g}" for n in (first, last))
        found["time", f"{name} s"] = partial(without_window, window=(first, last), sfreq=info.sfreq)
    return found


def without_channels(x: np.ndarray, donors: np.ndarray, channels: list[int]) -> np.ndarray:
    """Exchange whole channels. Exchanging only what is theirs alone misses wide sources."""
    changed = x.copy()
    changed[:, channels] = x[:, channels][donors]
    return changed


def without_band(
    x: np.ndarray, donors: np.ndarray, band: tuple[float, float], sfreq: float
) -> np.ndarray:
    """Exchange cosine coefficients: Fourier's would spread the jump between a trial's ends."""
    spectra = dct(x)
    hertz = np.arange(x.shape[-1]) * sfreq / (2 * x.shape[-1])
    return idct(np.where((band[0] <= hertz) & (hertz < band[1]), spectra[donors], spectra))


def without_window(
    x: np.ndarray, donors: np.ndarray, window: tuple[int, int], sfreq: float
) -> np.ndarray:
    """Exchange some samples. A fade of constant power on both sides avoids a click."""
    samples = np.arange(x.shape[-1])
    outside = np.maximum(window[0] - samples, samples - window[1] + 1)
    angle = np.pi / 2 * np.clip(1 - outside / (_FADE_SECONDS * sfreq), 0, 1)
    changed, reached = x.copy(), slice(*np.flatnonzero(angle)[[0, -1]] + [0, 1])
    own, angle = x[..., reached], angle[reached]
    mean = own.mean(0)  # common to both trials, so the fade would enlarge it
    faded = mean + np.cos(angle) * (own - mean) + np.sin(angle) * (own[donors] - mean)
    changed[..., reached] = np.where((donors == np.arange(len(x)))[:, None, None], own, faded)
    return changed


def trial_losses(fit: SavedFold, removals: Parts, rng: np.random.Generator) -> pd.DataFrame:
    """Return whether each trial is decoded rightly when `intact` and with each part `removed`."""
    info = fit.trials.info
    assert info is not None

    def is_right(x: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        trials = Trials(x, info, fit.table["subject"].to_numpy()[chosen])
        return (fit.predict(trials, chosen) == fit.y[chosen]).astype(float)

    rows = []
    for (subject, _), session in fit.table.groupby(["subject", "session"], observed=True):
        if len(session) < 2:
            continue
        chosen = np.sort(rng.permutation(session.index)[:_MOST_TRIALS])
        # A trial may draw itself. Otherwise its donor would tend to be of another class.
        x, donors = np.asarray(fit.trials)[chosen], rng.permutation(len(chosen))
        intact = is_right(x.copy(), chosen)  # a step might write into its input
        for (kind, part), remove in removals.items():
            removed = is_right(remove(x, donors), chosen)
            scores = {"intact": intact, "removed": removed, "lost": intact - removed}
            rows.append(pd.DataFrame({"kind": kind, "part": part, "subject": subject, **scores}))
    return pd.concat(rows) if rows else pd.DataFrame()


def _figure(title: str, table: pd.DataFrame) -> Figure:
    rows = table["kind"].str.capitalize() + ": " + table["part"]
    figure = new_figure(title, 0.5 + 0.22 * rows.nunique(), COLUMN)
    axes = figure.add_subplot(xlabel="Accuracy lost (percentage points)")
    axes.axvline(0, color=GREY, linewidth=0.8)
    draw_means(axes, 100 * table["lost"], rows)
    return figure
