"""What is wrong with a recording's channels, from a sample of its seconds and with no label.

The measures are those of the PREP pipeline (Bigdely-Shamlo and others, 2015) and of eBridge
(Alschuler and others, 2014), which pyprep and MNE apply to every sample and pair in a loop.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from scipy.sparse.csgraph import connected_components

from mieeg_bench.signal.amplitude import POSSIBLE_EEG
from mieeg_bench.signal.spectra import hann_spectra

Channels = np.ndarray | Sequence[np.ndarray]  # (channels, times), or each channel by itself
HERTZ = np.arange(2, 40.1, 0.5)  # of a run's typical spectrum

_SECONDS, _MOST_WINDOWS = 2, 40
_RHYTHMS = (5, 40)  # Hz: above blinks and drift
_MAINS = (50, 60)
_LOUD, _FAINT = 4.0, 0.05  # times the typical channel
_TOO_LARGE = 150  # µV at those rhythms
_UNRELATED, _DENSE_CAP = 0.4, 16  # PREP's correlation, and the channels at which it means something
_CLIPPED = 0.01  # of the samples
_BRIDGE, _NEAR = 4.0, 0.05  # µV², and the share of the usual distance of neighbours
_SAME_WIRE = 0.1  # µV². Two inputs of an amplifier differ by more, even through a bridge
_FEW_BRIDGED = 8  # channels. Interpolating more is no cure, so they are one finding on the cap
_LINE = 30  # times the power beside it
_OTHER_RUN, _OTHER_SUBJECT, _STOP_BAND = 6.0, 10.0, 40.0  # dB
_STEADY = 0.25  # the spread of a peak's power over its mean. It is near 1 in EEG


@dataclass(frozen=True)
class Finding:
    """A problem, as `noisy`, and in a sentence how it shows."""

    channel: str  # empty for the whole run
    problem: str
    detail: str


def _windows(signals: Channels, length: int, breaks: np.ndarray) -> np.ndarray:
    """Return (windows, channels, times), spread over the run and with no break inside."""
    n_times = len(signals[0])
    length = min(length, int(np.diff([0, *breaks, n_times]).max()))
    starts = np.arange(0, n_times - length + 1, max(length // 4, 1))
    starts = starts[breaks.searchsorted(starts, "right") == breaks.searchsorted(starts + length)]
    step = max(4, ceil(len(starts) / _MOST_WINDOWS))
    chosen = starts[::step].tolist() or [0]
    windows = [[signal[start : start + length] for signal in signals] for start in chosen]
    finite = np.nan_to_num(windows, posinf=0, neginf=0)
    is_live = np.ptp(finite, axis=-1).any(1)
    return finite[is_live] if is_live.any() else finite


class Quality:
    """Measures of (channels, times), in which no filter has been applied."""

    def __init__(
        self,
        signals: Channels,
        sfreq: float,
        names: Sequence[str],
        breaks: Sequence[int] = (),
        to_microvolts: float = 1,
    ) -> None:
        self.names, self.sfreq = np.array(names), sfreq
        self.missing = np.array([not np.isfinite(signal).all() for signal in signals])
        self.windows = to_microvolts * _windows(signals, round(_SECONDS * sfreq), np.sort(breaks))
        self.hertz, self.power = hann_spectra(self.windows, sfreq, without_slope=True)
        self.spectra = np.median(self.power, axis=0)  # µV²/Hz
        self._sizes = self._rms(self.power, *_RHYTHMS)
        self.amplitudes = np.median(self._sizes, axis=0)

    def typical_spectrum(self) -> list[float]:
        """Return the median channel's decibels at `HERTZ`."""
        decibels = 10 * np.log10(np.median(self.spectra, axis=0) + 1e-12)
        return np.interp(HERTZ, self.hertz, decibels).round(1).tolist()

    def findings(self, notch: Sequence[float] = ()) -> list[Finding]:
        """Return each channel's first problem and the run's, less the hum that `notch` removes."""
        if self._is_generated():
            return [Finding("", "test signal", "It repeats too exactly to be EEG")]
        found: dict[str, Finding] = {}
        for finding in (*self._dead(), *self._loud()):  # its first problem explains the rest
            found.setdefault(finding.channel, finding)
        sound = np.flatnonzero(~np.isin(self.names, list(found)))
        for finding in (*self._between_channels(sound), *self._line_noise(sound, notch)):
            found.setdefault(finding.channel or finding.detail, finding)
        return list(found.values())

    def _rms(self, power: np.ndarray, low: float, high: float) -> np.ndarray:
        inside = (self.hertz >= low) & (self.hertz <= high)
        return np.sqrt(power[..., inside].sum(-1) * self.sfreq / self.windows.shape[-1])

    def _each(
        self, marked: np.ndarray, problem: str, text: str, values: np.ndarray
    ) -> list[Finding]:
        pairs = zip(self.names[marked].tolist(), values[marked], strict=True)
        return [Finding(name, problem, text.format(value)) for name, value in pairs]

    def _is_generated(self) -> bool:
        """A board's square wave or sine has the same power at its peak in every window."""
        band = self.power[..., (self.hertz >= 2.5) & (self.hertz <= _RHYTHMS[1])]
        if len(band) < 8 or not band.size:
            return False
        peaks = band[:, np.arange(band.shape[1]), np.median(band, axis=0).argmax(-1)]
        low, middle, high = np.quantile(peaks, [0.16, 0.5, 0.84], axis=0)
        return bool(np.mean((high - low) / 2 < _STEADY * middle) > 0.5)

    def _dead(self) -> Iterator[Finding]:
        yield from self._each(self.missing, "missing samples", "It has NaN", self.amplitudes)
        x, still = self.windows, np.mean(np.ptp(self.windows, axis=-1) == 0, axis=0)
        at_limit = (x == x.max((0, 2), keepdims=True)) | (x == x.min((0, 2), keepdims=True))
        clipped = (at_limit[..., 1:] & (np.diff(x) == 0)).sum((0, 2)) / x[:, 0].size
        is_faint = self.amplitudes < _FAINT * np.median(self._usual())
        is_clipped = (clipped > _CLIPPED + 2 / x[:, 0].size) & (still < 0.5) & ~is_faint
        text = "{:.0%} of its samples lie at its limits"
        yield from self._each(is_clipped, "saturated", text, clipped)
        yield from self._each(still > 0.1, "flat", "It stands still in {:.0%} of the run", still)
        yield from self._each(is_faint, "flat", "It has only {:.2g} µV", self.amplitudes)

    def _usual(self) -> np.ndarray:
        """Return each window's typical amplitude, among the channels that could be EEG."""
        possible = (self.amplitudes > POSSIBLE_EEG[0]) & (self.amplitudes < POSSIBLE_EEG[1])
        sizes = self._sizes[:, possible] if possible.any() else self._sizes
        return np.quantile(sizes, 0.5, axis=1, method="lower") + 1e-12

    def _loud(self) -> Iterator[Finding]:
        sizes = np.quantile(self._sizes, 0.8, axis=0)
        times = np.quantile(self._sizes / self._usual()[:, None], 0.8, axis=0)
        yield from self._each(sizes > _TOO_LARGE, "noisy", "It has {:,.0f} µV", sizes)
        yield from self._each(
            times > _LOUD, "noisy", "It is {:.0f} times as large as the others", times
        )

    def _between_channels(self, sound: np.ndarray) -> Iterator[Finding]:
        if len(sound) < 2:
            return
        length = self.windows.shape[-1]
        spectra = np.fft.rfft(self.windows[:, sound] * np.hanning(length))
        spectra = spectra[..., (self.hertz >= 2) & (self.hertz <= 30)]
        covariances = (spectra @ spectra.conj().mT).real * 16 / (3 * length**2)
        variances = covariances.diagonal(axis1=1, axis2=2) + 1e-12
        others = np.where(np.eye(len(sound)), np.nan, 1)
        distances = np.median(variances[..., None] + variances[:, None] - 2 * covariances, axis=0)
        yield from self._bridges(self.names[sound], distances * others, np.median(variances))
        correlations = np.abs(covariances) / np.sqrt(variances[..., None] * variances[:, None])
        best = np.median(np.nanmax(correlations * others, axis=2), axis=0)
        if len(sound) >= _DENSE_CAP and np.median(best) > 2 * _UNRELATED:
            for row in np.flatnonzero(best < _UNRELATED):
                detail = f"Its correlation with any other is {best[row]:.2f} at most"
                yield Finding(str(self.names[sound[row]]), "noisy", detail)

    @staticmethod
    def _bridges(names: np.ndarray, distances: np.ndarray, variance: float) -> Iterator[Finding]:
        nearest, partners = np.nanmin(distances, 1), np.nanargmin(distances, 1)
        # With few channels or many bridges, the usual distance is itself a bridge's.
        limit = min(_BRIDGE, _NEAR * max(np.quantile(nearest, 0.75), 0.1 * variance))
        count = np.sum(nearest < limit)
        if count > _FEW_BRIDGED:
            groups = connected_components(distances < limit)[1]
            joined = (
                "=".join(names[groups == group]) for group in np.unique(groups[nearest < limit])
            )
            yield Finding("", "bridged", f"{count} channels are joined: {', '.join(joined)}")
            limit = min(limit, _SAME_WIRE)
        for row in np.flatnonzero(nearest < limit):
            detail = f"It differs from {names[partners[row]]} by {abs(nearest[row]) ** 0.5:.1f} µV"
            yield Finding(str(names[row]), "bridged", detail)

    def _line_noise(self, sound: np.ndarray, notch: Sequence[float]) -> Iterator[Finding]:
        for mains in _MAINS:
            if any(abs(hertz - mains) <= 0.5 for hertz in notch):
                continue
            offsets = np.abs(self.hertz - mains)
            peak, flanks = offsets <= 0.5, (offsets >= 2) & (offsets <= 6)
            if mains + 1 >= self.sfreq / 2 or not (len(sound) and peak.any() and flanks.any()):
                continue
            beside = np.median(self.spectra[:, flanks], axis=1)
            stands_out = self.spectra[:, peak].max(1) > _LINE * beside
            hum = self._rms(self.spectra, mains - 1, mains + 1)
            is_large = hum > 0.25 * self.amplitudes
            text = f"It has {{:,.0f}} µV at {mains} Hz"
            if stands_out[sound].mean() > 0.5 and is_large[sound].mean() >= 0.5:
                yield Finding("", "line noise", text.format(np.median(hum[sound])))
            is_alone = stands_out & (hum > self.amplitudes) & (hum > _LOUD * np.median(hum[sound]))
            yield from self._each(is_alone, "line noise", text, hum)


def unlike_the_rest(spectra: dict[tuple, list[float]]) -> Iterator[tuple[tuple, Finding]]:
    """Compare the typical spectra of runs, given by subject, session and run.

    Yield the place of each odd run, and of each odd subject with an empty session and run.
    """
    by_subject: dict[object, dict[tuple, np.ndarray]] = {}
    for place, spectrum in spectra.items():
        by_subject.setdefault(place[0], {})[place] = np.array(spectrum)
    for runs in by_subject.values():
        yield from _far_from_median(runs, _OTHER_RUN, "unlike the other runs", "the subject's")
    usual = {(s, "", ""): np.median(list(runs.values()), axis=0) for s, runs in by_subject.items()}
    yield from _far_from_median(usual, _OTHER_SUBJECT, "unlike the other subjects", "the dataset's")


def _far_from_median(
    spectra: dict[tuple, np.ndarray], limit: float, problem: str, whose: str
) -> Iterator[tuple[tuple, Finding]]:
    if len(spectra) < 3:  # of two, neither is the odd one
        return
    values = np.array(list(spectra.values()))
    usual = np.median(values, axis=0)
    passed = usual > usual.max() - _STOP_BAND  # files may come filtered
    distances = np.sqrt(np.mean((values - usual)[:, passed] ** 2, axis=1))
    for place, distance in zip(spectra, distances, strict=True):
        if distance > limit:
            detail = f"Its spectrum is {distance:.0f} dB from {whose} usual one"
            yield place, Finding("", problem, detail)
