"""Phase locking in a band, compiled for groups of channels that lie side by side in a register.

Signals here have the shape (groups, times, WIDTH). Channels never mix before the last product.
"""

from functools import lru_cache
from math import prod

import numba
import numpy as np
from scipy.fft import irfft, rfft
from scipy.signal import butter, sosfilt_zi

from mieeg_bench.signal.lanes import WIDTH, Lanes, compiler, load, spread, store

PADDING = 27  # samples at each end; SciPy's own choice for this filter

_FILTER_ORDER = 4  # a band-pass has as many second-order sections
_TINY = float(np.finfo(np.float64).tiny)
_COS_1, _COS_2 = np.cos(2 * np.pi / 5), np.cos(4 * np.pi / 5)
_SIN_1, _SIN_2 = np.sin(2 * np.pi / 5), np.sin(4 * np.pi / 5)

_compiled = compiler()
_inlined = numba.njit(forceinline=True)


def squared_locking(
    trial: np.ndarray, sfreq: float, bands: tuple[tuple[float, float], ...]
) -> np.ndarray:
    """Map (channels, times) to P² (bands, channels, channels), where P = |z zᴴ| / T.

    z is SciPy's `hilbert(sosfiltfilt(...))` scaled to unit length. A channel of zeros has z = 0.
    The trial must be longer than `PADDING`, and the squares of its amplitudes must fit float64.
    """
    n_chans, n_times = trial.shape
    padded = _padded_groups(trial)
    real, imag = _aligned((2, len(padded), n_times, WIDTH))
    locking = np.empty((len(bands), n_chans, n_chans))
    for band, out in zip(bands, locking, strict=True):
        _filter_both_ways(padded, *_band_pass(band, sfreq), real)
        _hilbert_transform(real, imag)
        _scale_to_unit_length(real.reshape(-1), imag.reshape(-1))
        _mean_products(real, imag, out)
    return locking


def _aligned(shape: tuple[int, ...]) -> np.ndarray:
    """Return an empty array whose rows do not straddle cache lines."""
    size = int(np.prod(shape))
    memory = np.empty(size + WIDTH)
    start = -(memory.ctypes.data // 8) % WIDTH
    return memory[start : start + size].reshape(shape)


@_compiled
def _padded_groups(trial: np.ndarray) -> np.ndarray:
    """Group the channels, with odd extensions in time and zeros in the spare lanes."""
    n_chans, n_times = trial.shape
    padded = np.zeros((-(-n_chans // WIDTH), n_times + 2 * PADDING, WIDTH))
    for c in range(n_chans):
        x, lane = trial[c], padded[c // WIDTH, :, c % WIDTH]
        for t in range(n_times):
            lane[PADDING + t] = x[t]
        for t in range(1, PADDING + 1):
            lane[PADDING - t] = 2 * x[0] - x[t]
            lane[t - PADDING - 1] = 2 * x[-1] - x[-1 - t]
    return padded


@lru_cache(maxsize=64)
def _band_pass(band: tuple[float, float], sfreq: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the filter's sections, and their state at rest under a constant input of 1."""
    sections = butter(_FILTER_ORDER, band, "bandpass", fs=sfreq, output="sos")
    return sections, sosfilt_zi(sections)


@_compiled
def _filter_both_ways(
    padded: np.ndarray, sections: np.ndarray, rest: np.ndarray, out: np.ndarray
) -> None:
    n_padded = padded.shape[1]
    forward = np.empty((n_padded, WIDTH))
    for group in range(len(padded)):
        _filter(padded[group], sections, rest, 0, 1, forward)
        _filter(forward, sections, rest, n_padded - 1, -1, forward)
        narrow = out[group]
        for t in range(len(narrow)):
            store(narrow, t, load(forward, PADDING + t))


@_compiled
def _filter(
    x: np.ndarray, sections: np.ndarray, rest: np.ndarray, t: int, step: int, out: np.ndarray
) -> None:
    """Filter from the end `t` to the other. The states are named to keep them in registers."""
    value = load(x, t)
    a, b = (rest[0, 0] * value, rest[0, 1] * value), (rest[1, 0] * value, rest[1, 1] * value)
    c, d = (rest[2, 0] * value, rest[2, 1] * value), (rest[3, 0] * value, rest[3, 1] * value)
    for _ in range(len(x)):
        value, a = _section(load(x, t), a, sections, 0)
        value, b = _section(value, b, sections, 1)
        value, c = _section(value, c, sections, 2)
        value, d = _section(value, d, sections, 3)
        store(out, t, value)
        t += step


@_inlined
def _section(value: Lanes, state: tuple, sos: np.ndarray, s: int) -> tuple[Lanes, tuple]:
    """Pass one sample through one section, in the transposed direct form II."""
    out = sos[s, 0] * value + state[0]
    first = sos[s, 1] * value + state[1] - sos[s, 4] * out
    return out, (first, sos[s, 2] * value - sos[s, 5] * out)


def _hilbert_transform(x: np.ndarray, out: np.ndarray) -> None:
    plan = _hilbert_plan(x.shape[1])
    if plan is None:
        out[:] = _hilbert_of_any_length(x, axis=1)
    else:
        _convolve_halves(x, *plan, out)


def _hilbert_of_any_length(x: np.ndarray, axis: int) -> np.ndarray:
    spectra = rfft(x, axis=axis)
    spectra *= -1j  # the mean and the Nyquist term become imaginary, which `irfft` drops
    return irfft(spectra, x.shape[axis], axis=axis, overwrite_x=True)


@lru_cache(maxsize=16)
def _hilbert_plan(n_times: int) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Return radices, twiddles and the taps' spectrum, for an even product of twos and fives."""
    half = n_times // 2
    radices: list[int] = []
    for radix in (2, 5):
        while half // prod(radices) % radix == 0:
            radices.append(radix)
    if 2 * prod(radices) != n_times:
        return None
    twiddles = np.exp(-2j * np.pi * np.arange(half) / half)
    taps = _hilbert_of_any_length(np.eye(1, n_times)[0], axis=0)[1::2]
    # The forward stages leave the frequencies in digit-reversed order.
    spectrum = np.fft.fft(taps).reshape(radices[::-1]).T.ravel() / half
    return np.array(radices), twiddles, spectrum


@_compiled
def _convolve_halves(
    x: np.ndarray, radices: np.ndarray, twiddles: np.ndarray, spectrum: np.ndarray, out: np.ndarray
) -> None:
    """The Hilbert transform by a complex FFT of half the length.

    At an even length it has only odd taps, which map even samples to odd ones and odd to even.
    So the even samples can be the real part, and the odd samples the imaginary part.
    """
    n_times = x.shape[1]
    for group in range(len(x)):
        source, z = x[group], out[group]
        for t in range(n_times):  # delayed by one sample, the lag of the first tap
            store(z, t, load(source, t - 1 if t else n_times - 1))
        span = len(spectrum)
        for radix in radices:
            span //= radix
            _stage(z, twiddles, radix, span, False)
        for i in range(len(spectrum)):
            _put(z, i, 0, _rotated(_get(z, i, 0), spectrum[i]))
        for radix in radices[::-1]:
            _stage(z, twiddles, radix, span, True)
            span *= radix


@_compiled
def _stage(z: np.ndarray, twiddles: np.ndarray, radix: int, span: int, inverse: bool) -> None:
    """One FFT stage in place. The inverse twiddles first, and swaps real and imaginary parts."""
    swap, stride = int(inverse), len(twiddles) // (radix * span)
    for start in range(0, len(twiddles), radix * span):
        for j in range(span):
            i, k = start + j, j * stride
            a, b = _get(z, i, swap), _get(z, i + span, swap)
            if radix == 2:
                if inverse:
                    b = _rotated(b, twiddles[k])
                a, b = (a[0] + b[0], a[1] + b[1]), (a[0] - b[0], a[1] - b[1])
                if not inverse:
                    b = _rotated(b, twiddles[k])
            else:
                c, d = _get(z, i + 2 * span, swap), _get(z, i + 3 * span, swap)
                e = _get(z, i + 4 * span, swap)
                if inverse and k:
                    b, c, d, e = _twiddled(b, c, d, e, twiddles, k)
                a, b, c, d, e = _five_point_dft(a, b, c, d, e)
                if not inverse and k:
                    b, c, d, e = _twiddled(b, c, d, e, twiddles, k)
                _put(z, i + 2 * span, swap, c)
                _put(z, i + 3 * span, swap, d)
                _put(z, i + 4 * span, swap, e)
            _put(z, i, swap, a)
            _put(z, i + span, swap, b)


@_inlined
def _get(z: np.ndarray, i: int, swap: int) -> tuple[Lanes, Lanes]:
    return load(z, 2 * i + swap), load(z, 2 * i + 1 - swap)


@_inlined
def _put(z: np.ndarray, i: int, swap: int, value: tuple[Lanes, Lanes]) -> None:
    store(z, 2 * i + swap, value[0])
    store(z, 2 * i + 1 - swap, value[1])


@_inlined
def _rotated(value: tuple[Lanes, Lanes], by: complex) -> tuple[Lanes, Lanes]:
    return by.real * value[0] - by.imag * value[1], by.real * value[1] + by.imag * value[0]


@_inlined
def _twiddled(b: tuple, c: tuple, d: tuple, e: tuple, w: np.ndarray, k: int) -> tuple:
    return _rotated(b, w[k]), _rotated(c, w[2 * k]), _rotated(d, w[3 * k]), _rotated(e, w[4 * k])


@_inlined
def _five_point_dft(a: tuple, b: tuple, c: tuple, d: tuple, e: tuple) -> tuple:
    real, cos1_real, cos2_real, sin1_real, sin2_real = _five_sums(a[0], b[0], c[0], d[0], e[0])
    imag, cos1_imag, cos2_imag, sin1_imag, sin2_imag = _five_sums(a[1], b[1], c[1], d[1], e[1])
    return (
        (real, imag),
        (cos1_real + sin1_imag, cos1_imag - sin1_real),
        (cos2_real + sin2_imag, cos2_imag - sin2_real),
        (cos2_real - sin2_imag, cos2_imag + sin2_real),
        (cos1_real - sin1_imag, cos1_imag + sin1_real),
    )


@_inlined
def _five_sums(a: Lanes, b: Lanes, c: Lanes, d: Lanes, e: Lanes) -> tuple:
    """The sum of five real samples, then their two cosine sums and their two sine sums."""
    return (
        a + (b + e) + (c + d),
        a + _COS_1 * (b + e) + _COS_2 * (c + d),
        a + _COS_2 * (b + e) + _COS_1 * (c + d),
        _SIN_1 * (b - e) + _SIN_2 * (c - d),
        _SIN_2 * (b - e) - _SIN_1 * (c - d),
    )


@_compiled
def _scale_to_unit_length(real: np.ndarray, imag: np.ndarray) -> None:
    for i in range(len(real)):
        a, b = real[i], imag[i]
        scale = 1 / np.sqrt(a * a + b * b + _TINY)
        real[i], imag[i] = a * scale, b * scale


@_compiled
def _mean_products(real: np.ndarray, imag: np.ndarray, out: np.ndarray) -> None:
    """Set `out` to |z zᴴ / T|², for four channels against one group at a time."""
    n_chans, n_times = len(out), real.shape[1]
    sums = np.empty((4, WIDTH))
    for first in range(0, n_chans, 4):
        x, y, lane = real[first // WIDTH], imag[first // WIDTH], first % WIDTH
        for group in range(first // WIDTH + 1):
            group_real, group_imag = real[group], imag[group]
            a = b = c = d = (spread(0.0), spread(0.0))
            for t in range(n_times):
                z = load(group_real, t), load(group_imag, t)
                a = _plus_product(a, z, x[t, lane], y[t, lane])
                b = _plus_product(b, z, x[t, lane + 1], y[t, lane + 1])
                c = _plus_product(c, z, x[t, lane + 2], y[t, lane + 2])
                d = _plus_product(d, z, x[t, lane + 3], y[t, lane + 3])
            for row, total in enumerate((a, b, c, d)):
                store(sums, row, total[0] * total[0] + total[1] * total[1])
            for i in range(first, min(first + 4, n_chans)):
                for j in range(group * WIDTH, min((group + 1) * WIDTH, i + 1)):
                    out[i, j] = out[j, i] = sums[i - first, j % WIDTH] / n_times**2


@_inlined
def _plus_product(total: tuple, z: tuple, x: float, y: float) -> tuple[Lanes, Lanes]:
    """total + z (x − iy)"""
    return total[0] + x * z[0] + y * z[1], total[1] + x * z[1] - y * z[0]
