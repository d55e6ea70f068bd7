"""Kernel phase-locking values: one positive definite matrix for each trial and band."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from pydantic import PositiveFloat
from scipy.fft import irfft, rfft
from scipy.signal import butter, sosfilt, sosfilt_zi

from mieeg_bench.core.schema import checked
from mieeg_bench.errors import InputError, did_you_mean

Bands = Sequence[Sequence[float]]

BANDS = ((8.0, 13.0), (13.0, 20.0), (20.0, 30.0), (30.0, 40.0))  # mu, low and high beta, gamma
SIGMA = 1.0
RIDGE = 1e-4

PADDING = 27  # samples at each end; SciPy's own choice for this filter
_FLAT = 1e-12  # a channel this small beside the trial's peak is rounding error
_TINY = float(np.finfo(np.float64).tiny)


def kplv(
    x: np.ndarray,
    sfreq: float,
    bands: Bands = BANDS,
    sigma: float = SIGMA,
    ridge: float = RIDGE,
    reference: str | None = None,
) -> np.ndarray:
    """Return a positive definite kernel of phase locking for each trial and band.

    With z a band's analytic signals (channels, T), scaled to unit length at each sample,

        P = |z zᴴ| / T
        K = exp(−(1 − P²) / 2σ²) + ridge · I, divided by its trace

    where squares and exponentials are taken entry by entry. A flat channel has no phase and is
    locked to no other.

    Parameters
    ----------
    x : array (..., channels, times)
        Trials, in any unit.
    sfreq : float
        The sampling rate in Hz.
    bands : sequence of (low, high)
        In Hz. Each is a Butterworth band-pass of order 4, run forward and backward.
    sigma : float
        The kernel's width σ.
    ridge : float
        Added to the diagonal.
    reference : "average" or None
        "average" first subtracts the mean of the channels that are not flat.

    Returns
    -------
    float64 array (..., bands, channels, channels)
    """
    bands = checked_bands(bands)
    check_kernel(sigma, ridge, reference)
    x = np.asarray(x)
    if x.ndim < 2:
        raise InputError(f"Kernel PLV needs an array (..., channels, times), not shape {x.shape}.")
    n_chans, n_times = x.shape[-2:]
    check_trials(n_chans, n_times, sfreq, bands, reference)

    trials = x.reshape(-1, n_chans, n_times)
    matrices = np.empty((len(trials), len(bands), n_chans, n_chans))
    for trial, out in zip(trials, matrices, strict=True):
        locking = squared_locking(_referenced(trial, reference), float(sfreq), bands)
        out[:] = _kernel(locking, sigma, ridge)
    return matrices.reshape(*x.shape[:-2], *matrices.shape[1:])


def squared_locking(trial: np.ndarray, sfreq: float, bands: Bands) -> np.ndarray:
    """Map (channels, times) to P² (bands, channels, channels), where P = |z zᴴ| / T.

    z is the band's analytic signal, scaled to unit length. A channel of zeros has z = 0.
    """
    n_chans, n_times = trial.shape
    odd_ends = np.pad(trial, ((0, 0), (PADDING, PADDING)), "reflect", reflect_type="odd")
    locking = np.empty((len(bands), n_chans, n_chans))
    z = np.empty((2, n_chans, n_times))  # the real and the imaginary part
    rows = z.reshape(-1, n_times)
    for band, out in zip(bands, locking, strict=True):
        z[0] = _band_passed(odd_ends, band, sfreq)[:, PADDING:-PADDING]
        # The mean and the Nyquist term become imaginary, which `irfft` drops.
        z[1] = irfft(-1j * rfft(z[0]), n_times, overwrite_x=True)
        z *= 1 / np.sqrt(np.maximum(np.einsum("pct,pct->ct", z, z), _TINY))
        sums = (rows @ rows.T).reshape(2, n_chans, 2, n_chans).swapaxes(1, 2)
        out[:] = (sums[0, 0] + sums[1, 1]) ** 2 + (sums[1, 0] - sums[0, 1]) ** 2
    return locking / n_times**2


def _band_passed(x: np.ndarray, band: Sequence[float], sfreq: float) -> np.ndarray:
    """Filter forward and backward. `sosfiltfilt` would solve for the initial state at each call."""
    sections, at_rest = _band_pass(band, sfreq)
    for _ in range(2):
        x = sosfilt(sections, x, zi=at_rest * x[:, :1])[0][:, ::-1]
    return x


@lru_cache(maxsize=64)
def _band_pass(band: Sequence[float], sfreq: float) -> tuple[np.ndarray, np.ndarray]:
    sections = butter(4, band, "bandpass", fs=sfreq, output="sos")
    return sections, sosfilt_zi(sections)[:, None]


def checked_bands(bands: Bands) -> tuple[tuple[float, float], ...]:
    """Return the bands as pairs of floats, or refuse them."""
    try:
        pairs = tuple((float(low), float(high)) for low, high in bands)
    except (TypeError, ValueError):
        pairs = ()
    if not pairs or not all(0 < low < high for low, high in pairs):
        raise InputError(
            f"bands is {bands!r}. Give a list of [low, high] pairs in Hz with 0 < low < high, "
            "such as [[8, 13]]."
        )
    return pairs


def check_kernel(sigma: float, ridge: float, reference: str | None) -> None:
    """Refuse settings that give no positive definite kernel."""
    checked("sigma", sigma, PositiveFloat, f"a positive number, such as {SIGMA}")
    checked("ridge", ridge, PositiveFloat, f"a positive number, such as {RIDGE}")
    if reference not in ("average", None):
        raise InputError(
            f"reference is {reference!r}. {did_you_mean(reference, ['average'])} "
            "None (null in YAML) keeps the recording's reference."
        )


def check_trials(
    n_chans: int, n_times: int | None, sfreq: float, bands: Bands, reference: str | None
) -> None:
    """Refuse trials whose size or sampling rate leaves no phase locking to measure."""
    for low, high in bands:
        if not high < sfreq / 2:
            raise InputError(
                f"The band {low:g}–{high:g} Hz must end below the Nyquist frequency, "
                f"{sfreq / 2:g} Hz. Lower the band, or sample faster than {2 * high:g} Hz."
            )
    if n_times is not None and n_times <= PADDING:
        raise InputError(
            f"Kernel PLV needs at least {PADDING + 1} samples, not {n_times}. Use longer trials."
        )
    if n_chans < 2:
        raise InputError(f"Kernel PLV needs at least 2 channels, not {n_chans}. Add channels.")
    if n_chans == 2 and reference == "average":
        raise InputError(
            "The average reference locks 2 channels to each other in every trial. "
            "Add a channel, or set reference to None."
        )


def _referenced(trial: np.ndarray, reference: str | None) -> np.ndarray:
    """Return a float64 trial with a peak near 1, in which flat channels are exactly zero."""
    trial = trial.astype(np.float64, order="C")
    high, low = trial.max(axis=1), trial.min(axis=1)
    peak = np.maximum(high, -low).max()
    if not np.isfinite(peak):
        raise InputError("The trials hold NaN or infinite values. Drop or repair those trials.")
    live = high - low > _FLAT * peak
    if reference == "average" and live.any():
        trial -= trial[live].mean(axis=0)
        live &= np.ptp(trial, axis=1) > _FLAT * peak
    # A power of two rounds nothing, and keeps squared amplitudes in range whatever the units.
    trial *= np.ldexp(live.astype(np.float64), -np.frexp(max(peak, _TINY))[1])[:, None]
    return trial


def _kernel(locking: np.ndarray, sigma: float, ridge: float) -> np.ndarray:
    """Map P² to K."""
    # P² is positive semi-definite by Schur's product theorem, and so is its exponential. P is not.
    kernel = np.exp((locking - 1) / (2 * sigma**2))
    n_chans = kernel.shape[-1]
    kernel[..., range(n_chans), range(n_chans)] = 1 + ridge  # flat channels too
    return kernel / (n_chans * (1 + ridge))
