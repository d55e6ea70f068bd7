"""Four ways to split one channel into components, each slowest first."""

import numpy as np
import pywt
from PyEMD import EMD

from mieeg_bench.explain.rmfnet.modes import decompose
from mieeg_bench.signal.region_modes import RegionModes

_WAVELET = "db4"


def components(region: np.ndarray, channel: int, settings: RegionModes) -> dict[str, np.ndarray]:
    """Split one of a region's signals (channels, times). Only MVMD sees the other channels."""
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
