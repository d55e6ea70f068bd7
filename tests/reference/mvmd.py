"""MVMD as published: ADMM on the complex spectrum of every channel and mode."""

import numpy as np


def reference_mvmd(x, n_modes=4, alpha=1000.0, tol=1e-8, max_iter=10_000):
    """Return one trial's modes (modes, channels, times), centres and number of rounds.

    The dual step τ is 0, so the multipliers stay 0 and are left out.
    """
    n_times = x.shape[-1]
    half = n_times // 2
    mirrored = np.concatenate([x[:, :half][:, ::-1], x, x[:, half:][:, ::-1]], axis=1)
    spectrum = np.fft.rfft(mirrored)
    frequency = np.fft.rfftfreq(2 * n_times)
    energy = np.sum(np.abs(spectrum) ** 2)
    modes = np.zeros((n_modes, *spectrum.shape), dtype=complex)
    centres = 0.5 * np.arange(n_modes) / n_modes
    n_iter, change = 0, np.inf
    while n_iter < max_iter and change >= tol:
        previous = modes.copy()
        for k in range(n_modes):
            others = modes.sum(axis=0) - modes[k]
            modes[k] = (spectrum - others) / (1 + alpha * (frequency - centres[k]) ** 2)
            power = np.abs(modes[k]) ** 2
            centres[k] = np.sum(frequency * power) / np.sum(power)
        change = np.sum(np.abs(modes - previous) ** 2) / energy
        n_iter += 1
    order = np.argsort(centres)
    return np.fft.irfft(modes[order])[..., half : half + n_times], centres[order], n_iter
