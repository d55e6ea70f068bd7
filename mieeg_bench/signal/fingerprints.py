"""Recognising a signal that comes twice. Each of two methods finds what the other misses.

A fingerprint survives filtering, a new reference, rescaling and cleaning, but not another start.
Landmarks survive any new cut, offset or unit, but no filter.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.signal import periodogram

MAY_SHARE = 0.05  # the part of a window that two trials may have in common

_BITS = 512
_LEAST_BITS, _JOINED_BITS = 40, 128  # by which a trial can be known, and a row of trials is
_SEGMENT = 2.0  # seconds. Trials of any length then start with the same bits
_RHYTHMS = (8, 30)  # Hz, which nearly any processing of motor imagery keeps
_ALIKE = 5.0  # standard deviations above the agreement of unrelated trials
_LEAST_AGREEMENT = 0.25  # as a correlation
_SMOOTH = 0.2  # the excess of rises over falls, or the reverse, that chance does not give
_BLOCK = 1000

_APART = 0.1  # seconds between two landmarks, at least
_VALUES, _VALUE_RATE = 24, 100  # in a landmark, and in a second
_PRECISION = 1e-4  # of a landmark's first value. Saving as float32 changes less
_GOLDEN = (1 + 5**0.5) / 2  # irrational, so that whole numbers give no ties


def fingerprints(trials: np.ndarray, sfreq: float, band: Sequence[float | None]) -> list[str]:
    """Return up to 512 bits, as text, for each of (trials, channels, times) in `band`.

    From one frequency to the next, a trial's spectrum rises or falls by chance. A filter changes it
    only smoothly, so a copy keeps that pattern, and other trials agree with half of it.
    """
    # Channels far apart share the least. Less the mean of all, they are free of the reference.
    n_chans = min(trials.shape[1], 8)
    chosen = trials[:, np.linspace(0, trials.shape[1] - 1, n_chans).round().astype(int)]
    if n_chans > 1:
        chosen = chosen - trials.mean(1, keepdims=True)
    if n_chans == 2:
        chosen = chosen[:, :1]  # the other is now its negative
    length = min(round(_SEGMENT * sfreq), trials.shape[-1])
    segments = np.lib.stride_tricks.sliding_window_view(chosen, length, -1)[:, :, ::length]
    hertz, power = periodogram(segments, sfreq, ("tukey", 0.25))
    passed = (hertz >= (band[0] or 0)) & (hertz <= (band[1] or np.inf))
    rhythms = passed & (hertz >= _RHYTHMS[0]) & (hertz <= _RHYTHMS[1])
    rises = np.diff(power[..., rhythms if rhythms.sum() > 8 else passed]) > 0
    bits = np.moveaxis(rises, 1, -1).reshape(len(trials), -1)[:, :_BITS]
    return [row.tobytes().hex() for row in np.packbits(bits[:, : bits.shape[1] // 8 * 8], axis=1)]


def lengthened(prints: list[str]) -> list[str]:
    """Where fingerprints are too short to know a trial by, know it by the next trials too."""
    n_bits = 4 * len(prints[0])
    if not 0 < n_bits < _LEAST_BITS:
        return prints
    octets = np.array([list(bytes.fromhex(text)) for text in prints], np.uint8)
    # Take what changes from trial to trial, since an evoked response makes all of them alike.
    changes = octets ^ np.roll(octets, -1, axis=0)
    count = min(_JOINED_BITS // n_bits, len(prints))
    joined = np.hstack([np.roll(changes, -step, axis=0) for step in range(count)])
    return [row.tobytes().hex() for row in joined]


def alike(prints: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs (pairs, 2) of fingerprints that agree beyond chance, and their z-scores."""
    shortest = min(map(len, prints))
    octets = [list(bytes.fromhex(text[:shortest])) for text in prints]
    bits = np.unpackbits(np.array(octets, np.uint8), axis=1)
    n_trials, n_bits = bits.shape
    if n_trials < 2 or n_bits == 0:
        return np.empty((0, 2), int), np.empty(0)
    signs = np.where(bits, 1, -1).astype(np.float32)
    # An electrode's pop gives a spectrum that only falls, as does every other pop.
    slopes = signs.mean(1)
    is_smooth = np.abs(slopes - np.median(slopes)) > max(_SMOOTH, 3 / np.sqrt(n_bits))
    signs[is_smooth] = 0
    # Bits depend on each other, by as much as the data show. Few of all pairs are copies.
    sample = signs[:: 1 + n_trials // 300]
    usual = (sample @ sample.T)[np.triu_indices(len(sample), 1)]
    centre = np.median(usual)
    spread = max(1.48 * np.median(np.abs(usual - centre)), np.sqrt(n_bits))
    least = max(centre + _ALIKE * spread, _LEAST_AGREEMENT * n_bits)
    pairs, scores = [], []
    for start in range(0, n_trials, _BLOCK):
        agreement = signs[start : start + _BLOCK] @ signs[start:].T
        found = np.column_stack(np.divmod(np.flatnonzero(agreement > least), n_trials - start))
        found = found[found[:, 0] < found[:, 1]]
        pairs.append(start + found)
        scores.append((agreement[*found.T] - centre) / spread)
    return np.vstack(pairs), np.concatenate(scores)


def landmarks(channel: np.ndarray, sfreq: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the first and last sample (landmarks, 2) of some short stretches, and a code for each.

    A stretch starts at a sharp bend, which any cut of this signal has at the same place. Its code
    holds its shape so exactly that no other signal has it.
    """
    stride = max(round(sfreq / _VALUE_RATE), 1)
    rises = channel[stride:] - channel[:-stride]
    bends = rises[stride:] - _GOLDEN * rises[:-stride]
    if len(bends) <= _VALUES * stride:
        return np.empty((0, 2), int), np.empty(0, np.uint64)
    sizes = np.abs(bends)
    is_peak = (sizes == maximum_filter1d(sizes, 2 * round(_APART * sfreq) + 1)) & (sizes > 0)
    starts = np.flatnonzero(is_peak[: -_VALUES * stride])
    shapes = bends[starts[:, None] + stride * np.arange(1, _VALUES + 1)] / bends[starts, None]
    shapes = np.round(np.clip(shapes, -10, 10) / _PRECISION).astype(np.int64)
    weights = np.random.default_rng(0).bit_generator.random_raw(_VALUES)
    codes = shapes.view(np.uint64) @ weights
    # Flat stretches, square waves and a flickering last bit do repeat themselves.
    is_varied = (np.diff(np.sort(shapes)) > 0).sum(1) >= 0.75 * _VALUES
    starts = starts[is_varied]
    return np.column_stack([starts, starts + (_VALUES + 2) * stride]), codes[is_varied]
