"""Phase locking in a band. Signals are (times, lanes), and each lane is a channel."""

from functools import lru_cache
from math import prod
from typing import Any

import numpy as np
from scipy.fft import irfft, rfft
from scipy.signal import sosfilt_zi

from mieeg_bench.kernels import fft
from mieeg_bench.kernels.compiler import Array, compiled, inlined
from mieeg_bench.kernels.vectors import WIDTH, load, spread, store

_TINY = float(np.finfo(np.float64).tiny)


def squared_locking(trial: Array, filters: Array, padding: int) -> Array:
    """Map (channels, times) to P² (bands, channels, channels), as `signal.kplv` defines it.

    `filters` has four second-order sections for each band.
    """
    n_chans, n_times = trial.shape
    locking = np.empty((len(filters), n_chans, n_chans))
    n_groups = -(-n_chans // WIDTH)
    padded, both_ways = _aligned(2, n_groups, n_times + 2 * padding, WIDTH)
    imag = _aligned(n_groups, n_times, WIDTH)
    _extend(trial, padding, padded)
    for sections, out in zip(filters, locking, strict=True):
        rest = _at_rest(sections.tobytes())
        for signals, filtered, shifted in zip(padded, both_ways, imag, strict=True):
            _filter(signals, sections, rest, 0, 1, filtered)
            _filter(filtered, sections, rest, len(filtered) - 1, -1, filtered)
            _hilbert_transform(real := filtered[padding:-padding], shifted)
            _scale_to_unit_length(real.reshape(-1), shifted.reshape(-1))
        _mean_products(both_ways, padding, imag, out)
    return locking


def _aligned(*shape: int) -> Array:
    """Return an empty array whose rows do not straddle cache lines."""
    memory = np.empty(prod(shape) + WIDTH)
    start = -(memory.ctypes.data // 8) % WIDTH
    return memory[start : start + prod(shape)].reshape(shape)


@compiled
def _extend(trial: Array, padding: int, padded: Array) -> None:
    """Group the channels, with odd extensions in time and zeros in the spare lanes."""
    padded[-1] = 0
    for c in range(len(trial)):
        x, lane = trial[c], padded[c // WIDTH, :, c % WIDTH]
        for t in range(len(x)):
            lane[padding + t] = x[t]
        for t in range(1, padding + 1):
            lane[padding - t] = 2 * x[0] - x[t]
            lane[t - padding - 1] = 2 * x[-1] - x[-1 - t]


@lru_cache(maxsize=64)
def _at_rest(sections: bytes) -> Array:
    return sosfilt_zi(np.frombuffer(sections).reshape(-1, 6))


@compiled
def _filter(x: Array, sections: Array, rest: Array, t: int, step: int, out: Array) -> None:
    """Filter from the end `t` to the other. The states are named to keep them in registers."""
    value = load(x, (t, 0))
    a, b = _state(value, rest, 0), _state(value, rest, 1)
    c, d = _state(value, rest, 2), _state(value, rest, 3)
    for _ in range(len(x)):
        value, a = _section(load(x, (t, 0)), a, sections, 0)
        value, b = _section(value, b, sections, 1)
        value, c = _section(value, c, sections, 2)
        value, d = _section(value, d, sections, 3)
        store(out, (t, 0), value)
        t += step


@inlined
def _state(value: Any, rest: Array, s: int) -> tuple:
    return spread(rest[s, 0]) * value, spread(rest[s, 1]) * value


@inlined
def _section(value: Any, state: tuple, sos: Array, s: int) -> tuple[Any, tuple]:
    """Pass one sample through one section, in the transposed direct form II."""
    out = spread(sos[s, 0]) * value + state[0]
    first = spread(sos[s, 1]) * value + state[1] - spread(sos[s, 4]) * out
    return out, (first, spread(sos[s, 2]) * value - spread(sos[s, 5]) * out)


def _hilbert_transform(x: Array, out: Array) -> None:
    """Use a complex FFT of half the length, where ours suits it.

    At an even length the transform has only odd taps, which map even samples to odd ones and odd to
    even. So the even samples can be the real part, and the odd samples the imaginary part.
    """
    if len(x) % 2 or not fft.suits(len(x) // 2):
        out[:] = _hilbert_of_any_length(x)
    else:
        out[0], out[1:] = x[-1], x[:-1]  # delayed by one sample, the lag of the first tap
        _convolve(out.reshape(-1, 2, WIDTH), *_hilbert_taps(len(x)))


def _hilbert_of_any_length(x: Array) -> Array:
    # The mean and the Nyquist term become imaginary, which `irfft` drops.
    return irfft(-1j * rfft(x, axis=0), len(x), axis=0, overwrite_x=True)


@lru_cache(maxsize=16)
def _hilbert_taps(n_times: int) -> tuple[Array, Array]:
    """Return the spectrum of the odd taps, and the roots for the FFT."""
    taps, angles = (
        np.zeros((n_times // 2, 2, WIDTH)),
        np.arange(0, n_times, 2) * 2 * np.pi / n_times,
    )
    taps[:, 0, 0] = _hilbert_of_any_length(np.eye(1, n_times)[0])[1::2] / len(taps)
    fft.transform(taps, roots := np.column_stack([np.cos(angles), np.sin(angles)]))
    return taps[..., 0].copy(), roots


@compiled
def _convolve(z: Array, spectrum: Array, roots: Array) -> None:
    fft.transform(z, roots)
    for f in range(len(z)):
        a, b = load(z, (f, 0, 0)), load(z, (f, 1, 0))
        real, imag = spread(spectrum[f, 0]), spread(spectrum[f, 1])
        store(z, (f, 0, 0), real * a - imag * b)
        store(z, (f, 1, 0), real * b + imag * a)
    fft.transform_back(z, roots)


@compiled
def _scale_to_unit_length(real: Array, imag: Array) -> None:
    for i in range(len(real)):
        a, b = real[i], imag[i]
        scale = 1 / np.sqrt(max(a * a + b * b, _TINY))
        real[i], imag[i] = a * scale, b * scale


@compiled
def _mean_products(real: Array, padding: int, imag: Array, out: Array) -> None:
    """Set `out` to |z zᴴ / T|², for four channels against one group at a time."""
    n_chans, n_times = len(out), imag.shape[1]
    sums = np.empty((4, WIDTH))
    for first in range(0, n_chans, 4):
        x, y, lane = real[first // WIDTH, padding:], imag[first // WIDTH], first % WIDTH
        for group in range(first // WIDTH + 1):
            a = b = c = d = (spread(0.0), spread(0.0))
            for t in range(n_times):
                z = load(real, (group, padding + t, 0)), load(imag, (group, t, 0))
                a = _plus_product(a, z, x[t, lane], y[t, lane])
                b = _plus_product(b, z, x[t, lane + 1], y[t, lane + 1])
                c = _plus_product(c, z, x[t, lane + 2], y[t, lane + 2])
                d = _plus_product(d, z, x[t, lane + 3], y[t, lane + 3])
            for row, total in enumerate((a, b, c, d)):
                store(sums, (row, 0), total[0] * total[0] + total[1] * total[1])
            for i in range(first, min(first + 4, n_chans)):
                for j in range(group * WIDTH, min((group + 1) * WIDTH, i + 1)):
                    out[i, j] = out[j, i] = sums[i - first, j % WIDTH] / n_times**2


@inlined
def _plus_product(total: tuple, z: tuple, x: float, y: float) -> tuple:
    """total + z (x − iy)"""
    real, imag = spread(x), spread(y)
    return total[0] + real * z[0] + imag * z[1], total[1] + real * z[1] - imag * z[0]
