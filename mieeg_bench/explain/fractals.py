"""Fractal measures of a signal, and four ways to split it into components."""

import numpy as np
import pywt
from MFDFA import MFDFA
from PyEMD import EMD

from mieeg_bench.signal.mvmd import MVMDResult, mvmd
from mieeg_bench.signal.region_modes import RegionModes

# Column name -> axis label. None of them has a unit.
MEASURES = {
    "fractal_dimension": "Fractal dimension",
    "hurst": "Hurst exponent",
    "mfdfa_width": "MFDFA width",
}

_HIGUCHI_LAGS = np.arange(1, 11)
_ORDERS = np.array([-5.0, -4, -3, -2, -1, 1, 2, 3, 4, 5])
_SHORTEST_WINDOW = 10  # shorter ones bias the slope upwards
_N_WINDOWS = 10
_WAVELET = "db4"


def fractal_measures(x: np.ndarray) -> dict[str, float]:
    """Return Higuchi's dimension, DFA's exponent h(2), and the singularity spectrum's width.

    Windows run from 10 samples to a quarter of the signal. A flat signal gives NaN.
    """
    if np.ptp(x) == 0:
        return dict.fromkeys(MEASURES, np.nan)
    x = (x - x.mean()) / x.std()
    windows = np.unique(np.geomspace(_SHORTEST_WINDOW, len(x) // 4, _N_WINDOWS).round().astype(int))
    with np.errstate(divide="ignore", invalid="ignore"):  # a flat stretch has no fluctuation
        windows, fluctuation = MFDFA(x, windows, q=_ORDERS, order=1)
        h = _exponent(windows, fluctuation)
        # Not MFDFA's `singularity_spectrum`, which fits only some of the windows by default.
        width = np.ptp(np.gradient(_ORDERS * h - 1, _ORDERS))
        values = _higuchi_dimension(x), h[_ORDERS == 2].item(), width
    return {
        name: float(value) if np.isfinite(value) else np.nan
        for name, value in zip(MEASURES, values, strict=True)
    }


def _higuchi_dimension(x: np.ndarray) -> np.ndarray:
    """AntroPy gives the same, but compiles all its measures at every import, for seconds."""
    lengths = []
    for lag in _HIGUCHI_LAGS:
        starts = np.arange(len(x) - lag) % lag  # of the curve to which each step belongs
        mean_steps = np.bincount(starts, abs(x[lag:] - x[:-lag])) / np.bincount(starts)
        lengths.append(mean_steps.mean() / lag**2)
    return -_exponent(_HIGUCHI_LAGS, np.array(lengths))


def _exponent(scales: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Fit a power law by least squares. `values` has a row for each scale."""
    centred = np.log(scales) - np.log(scales).mean()
    return centred @ np.log(values) / (centred @ centred)


def decompose(x: np.ndarray, settings: RegionModes) -> MVMDResult:
    """Run MVMD as the network does."""
    return mvmd(x, settings.n_modes, settings.alpha, settings.tol, settings.max_iter)


def components(region: np.ndarray, channel: int, settings: RegionModes) -> dict[str, np.ndarray]:
    """Split one of a region's signals (channels, times) by each method, slowest component first.

    Only MVMD sees the other channels.
    """
    x = region[channel]
    return {
        "DWT": _dwt(x, settings.n_modes),
        "EMD": _emd(x, settings.n_modes),
        "VMD": decompose(x[None], settings).modes[:, 0],
        "MVMD": decompose(region, settings).modes[:, channel],
    }


def _dwt(x: np.ndarray, count: int) -> np.ndarray:
    level = min(count - 1, pywt.dwt_max_level(len(x), _WAVELET))
    if level == 0:
        return x[None]
    return np.array(pywt.mra(x, _WAVELET, level, transform="dwt", mode="symmetric"))


def _emd(x: np.ndarray, count: int) -> np.ndarray:
    """Return up to `count` - 1 intrinsic mode functions, after what they leave over."""
    if count == 1 or np.ptp(x) == 0:
        return x[None]
    # Scaled, since EMD's thresholds are absolute.
    return EMD().emd(x / x.std(), max_imf=count - 1)[::-1] * x.std()
