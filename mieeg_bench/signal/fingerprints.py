"""Recognising a trial in a copy that was filtered, re-referenced, rescaled or cleaned.

From one frequency to the next, a trial's spectrum rises or falls by chance. A filter changes it
only smoothly, so a copy keeps that pattern, and other trials agree with half of it.
"""

from collections.abc import Sequence

import numpy as np
from scipy.signal import periodogram

_BITS = 512
_RHYTHMS = (6, 30)  # Hz, which nearly any processing of motor imagery keeps
_ALIKE = 5.0  # standard deviations above the agreement of unrelated trials
_LEAST_AGREEMENT = 0.25  # as a correlation
_BLOCK = 1000


def fingerprints(trials: np.ndarray, sfreq: float, band: Sequence[float | None]) -> list[str]:
    """Return up to 512 bits, as text, for each of (trials, channels, times) in `band`."""
    hertz = np.fft.rfftfreq(trials.shape[-1], 1 / sfreq)
    held = (hertz >= (band[0] or 0)) & (hertz <= (band[1] or np.inf))
    rhythms = held & (hertz >= _RHYTHMS[0]) & (hertz <= _RHYTHMS[1])
    bins = rhythms if rhythms.sum() > 8 else held
    # Channels far apart share the least. Less the mean of all, they are free of the reference.
    n_chans = min(trials.shape[1], 8)
    chosen = trials[:, np.linspace(0, trials.shape[1] - 1, n_chans).round().astype(int)]
    if n_chans > 1:
        chosen = (chosen - trials.mean(1, keepdims=True))[:, : 1 if n_chans == 2 else None]
    rises = np.diff(periodogram(chosen, sfreq, ("tukey", 0.25))[1][..., bins]) > 0
    bits = rises.swapaxes(1, 2).reshape(len(trials), -1)[:, :_BITS]
    return [row.tobytes().hex() for row in np.packbits(bits[:, : bits.shape[1] // 8 * 8], axis=1)]


def alike(prints: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs (pairs, 2) of fingerprints that agree beyond chance, and their z-scores."""
    bits = np.unpackbits(np.array([list(bytes.fromhex(text)) for text in prints], np.uint8), axis=1)
    n_trials, n_bits = bits.shape
    if n_trials < 2 or n_bits == 0:
        return np.empty((0, 2), int), np.empty(0)
    signs = np.where(bits, 1, -1).astype(np.float32)
    # Bits depend on each other, by as much as the data show. Few of all pairs are copies.
    sample = signs[:: 1 + n_trials // 300]
    usual = (sample @ sample.T)[np.triu_indices(len(sample), 1)]
    centre = np.median(usual)
    spread = max(1.48 * np.median(np.abs(usual - centre)), np.sqrt(n_bits))
    least = max(centre + _ALIKE * spread, _LEAST_AGREEMENT * n_bits)
    pairs, scores = [], []
    for start in range(0, n_trials, _BLOCK):
        agreement = np.triu(signs[start : start + _BLOCK] @ signs[start:].T, 1)
        pairs.append(start + np.argwhere(agreement > least))
        scores.append((agreement[agreement > least] - centre) / spread)
    return np.vstack(pairs), np.concatenate(scores)
