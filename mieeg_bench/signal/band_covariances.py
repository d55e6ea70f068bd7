"""The part of Tensor-CSPNet and Graph-CSPNet that learns nothing, and so can be computed once."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import signal

from mieeg_bench.core.trials import MatrixFeatures
from mieeg_bench.errors import InputError

BANDS = tuple((low, low + 4) for low in range(4, 40, 4))
SHRINKAGE = 0.01

_TRANSITION_HZ = 2
_PASS_LOSS_DB, _STOP_LOSS_DB = 3, 30
_FIRST_FAST_HZ = 28  # Graph-CSPNet's windows are half as long from here up
_TENSOR_WINDOW = 5 / 8  # of the trial: 2.5 s of the authors' 4 s
_CHUNK_TRIALS = 64


def band_filter(band: tuple[int, int], sfreq: float) -> np.ndarray:
    """Return the sections of a Chebyshev II band-pass whose stop edges lie 2 Hz outside `band`."""
    stop = (band[0] - _TRANSITION_HZ, band[1] + _TRANSITION_HZ)
    order, _ = signal.cheb2ord(band, stop, _PASS_LOSS_DB, _STOP_LOSS_DB, fs=sfreq)
    return signal.cheby2(order, _STOP_LOSS_DB, stop, "bandpass", output="sos", fs=sfreq)


@dataclass(frozen=True)
class BandCovariances(MatrixFeatures, ABC):
    """Shrunk covariances by band, then window, as float32 (trials, channels, windows, channels)."""

    shrinkage: float = SHRINKAGE

    def __post_init__(self) -> None:
        if isinstance(self.shrinkage, str) or not 0 < self.shrinkage < 1:
            raise InputError(f"shrinkage is {self.shrinkage!r}. Give a number between 0 and 1.")

    @abstractmethod
    def _cut(self, band: tuple[int, int], n_times: int, sfreq: float) -> list[slice]:
        """Return the windows of one band, in samples."""

    def windows(self, n_times: int, sfreq: float) -> list[list[slice]]:
        """Return each band's windows, or refuse trials that cannot hold them."""
        least = 2 * (BANDS[-1][1] + _TRANSITION_HZ)
        if sfreq <= least:
            raise InputError(
                f"The filter bank reaches {least // 2} Hz, and needs a rate above {least} Hz, "
                f"not {sfreq:g} Hz. Raise the rate."
            )
        if n_times < round(sfreq):
            raise InputError(
                f"Band covariances need trials of at least 1 s, not {n_times / sfreq:g} s. "
                "Use a longer window."
            )
        return [self._cut(band, n_times, sfreq) for band in BANDS]

    def __call__(self, x: np.ndarray, ch_names: Sequence[str], sfreq: float) -> np.ndarray:
        """Transform plain trials (trials, channels, times)."""
        n_trials, n_chans, n_times = x.shape
        windows = self.windows(n_times, sfreq)
        filters = [band_filter(band, sfreq) for band in BANDS]
        features = np.empty((n_trials, n_chans, sum(map(len, windows)), n_chans), np.float32)
        for start in range(0, n_trials, _CHUNK_TRIALS):
            chunk, matrices = slice(start, start + _CHUNK_TRIALS), []
            for sections, cuts in zip(filters, windows, strict=True):
                filtered = signal.sosfilt(sections, np.asarray(x[chunk], np.float64))
                matrices += [self._covariance(filtered[..., cut]) for cut in cuts]
            features[chunk] = np.stack(matrices, axis=2)
        return features

    def _covariance(self, x: np.ndarray) -> np.ndarray:
        """Map (trials, channels, times) to (1 − s) S + s tr(S) I / channels, for shrinkage s."""
        centred = x - x.mean(-1, keepdims=True)
        sample = centred @ centred.mT / x.shape[-1]
        power = sample.diagonal(axis1=1, axis2=2).mean(1)[:, None, None]
        return (1 - self.shrinkage) * sample + self.shrinkage * power * np.eye(x.shape[1])


@dataclass(frozen=True)
class TensorCovariances(BandCovariances):
    """Two overlapping windows in each band: the first and the last five eighths of the trial."""

    def _cut(self, band: tuple[int, int], n_times: int, sfreq: float) -> list[slice]:
        length = round(_TENSOR_WINDOW * n_times)
        return [slice(0, length), slice(n_times - length, n_times)]


@dataclass(frozen=True)
class GraphCovariances(BandCovariances):
    """Windows that tile the trial: of about 1 s, and half that in the bands from 28 Hz."""

    def _cut(self, band: tuple[int, int], n_times: int, sfreq: float) -> list[slice]:
        count = round(n_times / sfreq) * (2 if band[0] >= _FIRST_FAST_HZ else 1)
        edges = [n_times * index // count for index in range(count + 1)]
        return [slice(start, stop) for start, stop in pairwise(edges)]
