"""One subject's sensorimotor rhythms: at rest, and as each class changes them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import mne
import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import spectrogram, welch

from mieeg_bench.core.electrodes import Electrode, is_lettered, parse_electrode
from mieeg_bench.datasets import Epoched
from mieeg_bench.datasets.notes import notes
from mieeg_bench.preprocessing.cutting import cut_trials
from mieeg_bench.preprocessing.settings import TrialSettings
from mieeg_bench.signal.quality import Finding
from mieeg_bench.signal.spectra import hann_spectra
from mieeg_bench.study.datasets import Source

HERTZ = np.arange(5, 35.1, 1)
_LOW, _HIGH = 8, 30  # Hz: the mu and beta rhythms
_LEAD, _WINDOW, _STEP, _ONSET = 1.5, 0.5, 0.1, 0.5  # seconds. Imagery sets in after the cue
_RINGS = {  # from the nearest
    "C3": ("FC3 CP3 C1 C5", "FC5 FC1 CP5 CP1", "F3 P3 T7 Cz"),
    "C4": ("FC4 CP4 C2 C6", "FC6 FC2 CP6 CP2", "F4 P4 T8 Cz"),
}
_FEWEST_AVERAGED = 8  # channels, for an average reference
_TINY = 1e-12


class Rhythms:
    """Collects decibels trial by trial, so that no loud trial outweighs the rest."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.sites: list[str] = []  # the channels over the motor cortex
        self.labels: list[str] = []
        self._maps: list[np.ndarray] = []  # (sites, hertz, times)
        self._rest: list[np.ndarray] = []  # (sites, hertz)
        self._powers: list[pd.DataFrame] = []  # each run's: trials by channels
        self.start, self.end = -_LEAD, source.settings.tmax or 0
        if isinstance(source.dataset, Epoched):
            self.start = max(source.dataset.tmin, -_LEAD)
        self.times = np.empty(0)

    @property
    def has_rest(self) -> bool:
        """Whether the trials start early enough to show the rest before the cue."""
        return self.start <= -_WINDOW

    def add(self, raw: mne.io.BaseRaw, findings: Sequence[Finding]) -> tuple[Counter[str], int]:
        """Take in a run, and return how many trials it has of each class and how many are lost."""
        raw[:] = np.nan_to_num(raw.get_data())
        epochs, labels = self._cut(raw, self.source.settings.tmin)
        counts = Counter(labels), 0 if epochs is None else len(notes(epochs)["dropped"])
        longer = self._cut(raw, self.start)
        if not self.labels and len(longer[1]) < len(labels) / 2:
            self.start = self.source.settings.tmin  # the trials were joined end to end
        else:
            epochs, labels = longer
        broken = {
            found.channel for found in findings if found.problem not in ("bridged", "line noise")
        }
        if epochs and "" not in broken and self.end - self.start >= 2 * _WINDOW:
            self._add_trials(epochs, labels, broken)
        return counts

    def _cut(self, raw: mne.io.BaseRaw, tmin: float) -> tuple[mne.BaseEpochs | None, list[str]]:
        steps = self.source.preprocessor
        settings = TrialSettings(band=None, sfreq=None, tmin=tmin, tmax=self.end)
        epochs = cut_trials(raw, settings, steps.used_events, steps.interval)
        names = {int(c): name for name, codes in steps.used_events.items() for c in np.ravel(codes)}
        return epochs, [names[code] for code in epochs.events[:, 2]] if epochs else []

    def _add_trials(self, epochs: mne.BaseEpochs, labels: list[str], broken: set[str]) -> None:
        names = [name for name in epochs.ch_names if name not in broken]
        self.sites = self.sites or _motor_sites(names)
        if not names or not set(self.sites) <= set(names):
            return
        x, sfreq = epochs.get_data(names) * self.source.dataset.unit_factor, epochs.info["sfreq"]
        at_sites = np.stack([_laplacian(x, names, site) for site in self.sites], axis=1)
        length, n_fft = round(_WINDOW * sfreq), round(sfreq)
        hertz, seconds, power = spectrogram(
            at_sites, sfreq, "hann", length, length - round(_STEP * sfreq), n_fft, "linear"
        )
        centres = np.arange(_WINDOW / 2, self.end - self.start - _WINDOW / 2 + 1e-6, _STEP)
        rows, columns = _nearest(hertz, HERTZ), _nearest(seconds, centres)
        self.times = centres + self.start
        self._maps.extend(_decibels(power[:, :, rows][..., columns]))
        rest = at_sites[..., : round(-self.start * sfreq)] if self.has_rest else at_sites
        power = welch(rest, sfreq, nperseg=min(n_fft, rest.shape[-1]), nfft=n_fft)[1]
        self._rest.extend(_decibels(power[..., rows]))
        during = x[..., max(0, min(round((_ONSET - self.start) * sfreq), x.shape[-1] - length)) :]
        if len(names) >= _FEWEST_AVERAGED:
            during = during - during.mean(1, keepdims=True)
        in_band = [_band_power(trial, sfreq, length) for trial in during]
        self._powers.append(pd.DataFrame(_decibels(np.array(in_band)), columns=names))
        self.labels += labels

    def changes(self) -> Iterator[tuple[str, np.ndarray]]:
        """Yield each class's power (sites, hertz, times) in % of that at rest, or of the mean."""
        maps, labels = np.array(self._maps), np.array(self.labels)
        at_rest = self.times <= (1e-6 - _WINDOW / 2 if self.has_rest else np.inf)
        baseline = maps[..., at_rest].mean((0, 3))[..., None]
        for name in sorted(set(self.labels)):
            yield name, 100 * (10 ** ((maps[labels == name].mean(0) - baseline) / 10) - 1)

    def differences(self) -> dict[str, pd.Series]:
        """Return each channel's decibels at 8–30 Hz in each class, less those in the others."""
        classes, labels = sorted(set(self.labels)), np.array(self.labels)
        powers = pd.concat(self._powers, join="inner")
        others = "others"
        if len(classes) <= 2:  # the last one's map would only mirror the first's
            others = classes.pop()
        return {
            f"{name} − {others}": powers[labels == name].mean() - powers[labels != name].mean()
            for name in classes
        }

    def resting_spectra(self) -> np.ndarray:
        """Return the mean decibels (sites, hertz) before the cue, or else in the trials."""
        return np.mean(self._rest, axis=0)

    def measures(self) -> dict[str, Any]:
        """Return the resting peak above its flanks, and each class's change at 8–30 Hz."""
        if not self.labels:
            return {}
        spectrum = pd.Series(self.resting_spectra().mean(0), HERTZ)
        peak = spectrum.loc[spectrum.loc[5:8].idxmin() : spectrum.loc[14:18].idxmin()]
        excess = peak - np.linspace(peak.iloc[0], peak.iloc[-1], len(peak))
        band, during = (HERTZ >= _LOW) & (HERTZ <= _HIGH), self.times >= min(_ONSET, self.times[-1])
        return {"rhythm_db": excess.max(), "rhythm_hz": excess.idxmax()} | {
            f"{name} at {site}": at_site[band][:, during].mean()
            for name, change in self.changes()
            for site, at_site in zip(self.sites, change, strict=True)
        }


def _motor_sites(names: list[str]) -> list[str]:
    """Return the channels nearest to C3 and C4, or the first two if they have no known places."""
    central, distances = Electrode("C", 3), defaultdict[int, dict](dict)  # by side and name
    for name in names:
        site = parse_electrode(name)
        if site and site.side and not is_lettered(names):
            rows, columns = site.place - central.place, site.offset - central.offset
            distances[site.side][name] = abs(rows) / 2 + abs(columns)
    return [min(side, key=side.__getitem__) for _, side in sorted(distances.items())] or names[:2]


def _laplacian(x: np.ndarray, names: list[str], site: str) -> np.ndarray:
    """Subtract the nearest ring of neighbours, if the cap has one."""
    signal = x[:, names.index(site)]
    for ring in _RINGS.get(site, ()):
        rows = [names.index(name) for name in ring.split() if name in names]
        if len(rows) >= 3:
            return signal - x[:, rows].mean(1)
    return signal


def _band_power(trial: np.ndarray, sfreq: float, length: int) -> np.ndarray:
    """Return each channel's power at 8–30 Hz, by Welch's method with segments of this length."""
    segments = sliding_window_view(trial, length, -1)[:, :: length - length // 2]
    hertz, power = hann_spectra(segments, sfreq)
    return power[..., (hertz >= _LOW) & (hertz <= _HIGH)].sum(-1).mean(-1)


def _nearest(values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return np.abs(values - wanted[:, None]).argmin(1)


def _decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(power + _TINY)
