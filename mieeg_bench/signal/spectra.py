"""Power spectra of many short stretches."""

import numpy as np
from scipy.fft import rfft, rfftfreq
from scipy.signal import get_window


def hann_spectra(
    stretches: np.ndarray, sfreq: float, without_slope: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return the hertz and the density of (..., times), less the mean, under a Hann window.

    SciPy's `periodogram` gives the same, but takes several times as long.
    """
    length = stretches.shape[-1]
    centred = stretches - stretches.mean(-1, keepdims=True)
    if without_slope and length > 1:
        ramp = np.linspace(-1, 1, length)
        centred -= (centred @ ramp / (ramp @ ramp))[..., None] * ramp
    window = get_window("hann", length)
    spectra = rfft(centred * window)
    density = (spectra.real**2 + spectra.imag**2) / (sfreq * (window @ window))
    density[..., 1 : (length + 1) // 2] *= 2  # for the negative frequencies
    return rfftfreq(length, 1 / sfreq), density
