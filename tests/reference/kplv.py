"""Kernel PLV as its formula reads: one pair of channels at a time."""

import numpy as np
from scipy.signal import butter, hilbert, sosfiltfilt


def reference_kplv(trial, sfreq, bands, sigma=1.0, ridge=1e-4, reference=None):
    """Map one trial (channels, times) to (bands, channels, channels)."""
    if reference == "average":
        trial = trial - trial.mean(axis=0)
    kernels = []
    for band in bands:
        sos = butter(4, band, "bandpass", fs=sfreq, output="sos")
        phases = [np.angle(hilbert(sosfiltfilt(sos, channel))) for channel in trial]
        plv = np.array([[abs(np.exp(1j * (a - b)).mean()) for b in phases] for a in phases])
        kernel = np.exp(-(1 - plv**2) / (2 * sigma**2)) + ridge * np.eye(len(trial))
        kernel /= np.trace(kernel)
        kernels.append((kernel + kernel.T) / 2)
    return np.array(kernels)
