"""Sliding windows from a signal as it arrives. A study, a replay and a live stream all use this."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import pairwise
from statistics import median
from typing import Any

import mne
import numpy as np
from scipy.signal import sosfilt

from mieeg_bench.core.trials import TrialInfo, channel_indices
from mieeg_bench.preprocessing.cleaning import mixing_matrix
from mieeg_bench.preprocessing.filtering import check_rate, filter_sections, resample, state_at_rest
from mieeg_bench.preprocessing.settings import Online, TrialSettings, count_samples, samples_to_cut
from mieeg_bench.signal.amplitude import dropouts, trial_amplitude

WRONG_SCALE = "wrong unit or gain"
SECONDS_AT_ONCE = 10  # of a long signal, since its filtered copies and windows take much memory

_SCALE_MEMORY = 30  # seconds
_NO_EEG = 2000  # µV from peak to peak, after the filter


@dataclass(frozen=True)
class Window:
    """One sliding window, or why it is bad."""

    end: int  # the samples so far
    filtered: np.ndarray | None  # a view (channels, samples) of the signal. None for a bad window
    fault: str = ""
    amplitude: float = np.nan  # in µV. NaN if another fault came first
    finish: Callable[[np.ndarray], np.ndarray] = np.asarray

    @cached_property
    def values(self) -> np.ndarray | None:
        """What a pipeline gets of it: (channels, times), or None for a bad window."""
        return None if self.filtered is None else self.finish(self.filtered)


def as_window(filtered: np.ndarray, rate: float, info: TrialInfo, dtype: Any) -> np.ndarray:
    """Resample one window by itself, so that no later sample reaches it."""
    if info.sfreq != rate:
        filtered = resample(filtered, rate, info.sfreq, info.n_times)
    return filtered.astype(dtype, copy=False)


class Windower:
    """Takes microvolts of the channels of `info`. How they are cut into chunks changes nothing.

    A signal whose amplitude lies outside `scale` has a wrong unit or gain, and gives bad windows.
    """

    def __init__(
        self,
        info: mne.Info,
        settings: TrialSettings,
        online: Online,
        scale: tuple[float, float] = (0, np.inf),
        dtype: type = np.float32,
    ) -> None:
        names, self.rate = list(settings.channels or ()), info["sfreq"]
        check_rate(settings, self.rate, "the signal")
        sfreq = settings.sfreq or self.rate
        self.info = TrialInfo(tuple(names), sfreq, count_samples(online.window, sfreq))
        self.length = samples_to_cut(self.info.n_times, sfreq, self.rate)
        mixing = mixing_matrix(info, settings)[channel_indices(names, info.ch_names, "The signal")]
        self._used = np.flatnonzero(mixing.any(0))
        self._mixing, self._names = mixing[:, self._used], np.array(info.ch_names)[self._used]
        self._is_decoded = np.isin(self._names, names) & ~np.isin(
            self._names, settings.reference_sites
        )
        self._sections = filter_sections(settings, self.rate)
        self._step, self._limit = online.step * self.rate, settings.max_amplitude or _NO_EEG
        self._finish = partial(as_window, rate=self.rate, info=self.info, dtype=dtype)
        self._scale, self._amplitudes = scale, deque[float](maxlen=int(_SCALE_MEMORY / online.step))
        self._n_samples = self._n_windows = 0
        self.interrupt()

    def interrupt(self, n_lost: int = 0, fault: str = "break in the recording") -> list[Window]:
        """Start afresh, as the next sample does not continue the last."""
        self._state, self._fault = None, fault
        self._raw, self._filtered = np.empty((len(self._used), 0)), np.empty((len(self._mixing), 0))
        self._n_samples += n_lost
        return list(self._completed())

    def push(self, chunk: np.ndarray) -> list[Window]:
        """Return the windows that this chunk of (channels, samples) completes."""
        chunk, windows = chunk[self._used], list[Window]()
        is_whole = np.isfinite(chunk).all(0)
        edges = {0, *(1 + np.flatnonzero(np.diff(is_whole))), chunk.shape[1]}
        for start, stop in pairwise(sorted(edges)):
            if is_whole[start]:
                self._append(chunk[:, start:stop])
                windows += self._completed()
            else:
                windows += self.interrupt(stop - start, "missing samples")
        return windows

    def amplitude(self) -> float:
        """Return the median channel's deviation over the latest window, in µV."""
        latest = self._filtered[:, -self.length :]
        return float(np.median(latest.std(1))) if latest.size else np.nan

    def _append(self, raw: np.ndarray) -> None:
        signals = self._mixing @ raw
        if len(self._sections):
            state = state_at_rest(self._sections, signals) if self._state is None else self._state
            signals, self._state = sosfilt(self._sections, signals, zi=state)
        self._raw = np.hstack([self._raw[:, -self.length :], raw])
        self._filtered = np.hstack([self._filtered[:, -self.length :], signals])
        self._n_samples += raw.shape[1]

    def _completed(self) -> Iterator[Window]:
        # A window's fault also shows in all the signal that is held, which seldom has one.
        has_fault = cache(lambda: self._fault_in(slice(None)))
        while (end := self.length + round(self._n_windows * self._step)) <= self._n_samples:
            self._n_windows += 1
            stop = self._raw.shape[1] - (self._n_samples - end)
            part = slice(stop - self.length, stop)
            fault = self._fault if part.start < 0 else has_fault() and self._fault_in(part)
            if fault:
                yield Window(end, None, fault)
                continue
            values = self._filtered[:, part]
            amplitude = float(trial_amplitude(values))
            if self._is_in_scale(amplitude):
                yield Window(end, values, "", amplitude, self._finish)
            else:
                yield Window(end, None, WRONG_SCALE, amplitude)

    def _is_in_scale(self, amplitude: float) -> bool:
        """An artefact makes some windows large, so only a lasting excess counts."""
        self._amplitudes.append(amplitude)
        least, most = self._scale
        return amplitude >= least and (amplitude <= most or median(self._amplitudes) <= most)

    def _fault_in(self, part: slice) -> str:
        is_still = np.diff(self._raw[:, part]) == 0
        if len(dropouts(is_still.all(0), self.rate)):
            return "no signal"
        is_flat = self._is_decoded & (is_still.sum(1) / (self.length - 1) > 0.9)
        if is_flat.any():
            return f"{' '.join(self._names[is_flat])} flat"
        is_large = np.ptp(self._filtered[:, part], axis=1) > self._limit
        if is_large.any():
            return f"amplitude of {' '.join(np.array(self.info.ch_names)[is_large])}"
        return ""


def pieces(
    n_times: int, bad_spans: list[tuple[int, int, str]], longest: int
) -> Iterator[tuple[int, int, str | None]]:
    """Yield the start and stop of each part of a recording, and any cause to skip it."""
    at = 0
    for start, stop, cause in [*sorted(bad_spans), (n_times, n_times, "")]:
        start, stop = (int(np.clip(edge, at, n_times)) for edge in (start, stop))
        yield from (
            (first, min(first + longest, start), None) for first in range(at, start, longest)
        )
        if cause:
            yield start, stop, cause
        at = stop
