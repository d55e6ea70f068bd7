"""The FFT of many signals side by side, in place, for a length that is a product of twos and fives.

An array is (samples, real and imaginary part, lanes). Frequencies are in digit-reversed order,
which a product of two spectra does not notice.
"""

from typing import Any

from mieeg_bench.kernels.compiler import Array, compiled, inlined
from mieeg_bench.kernels.vectors import WIDTH, load, spread, store


def suits(length: int) -> bool:
    return length > 0 and 10 ** length.bit_length() % length == 0


@compiled
def transform(z: Array, roots: Array) -> None:
    """`roots` has the cosine and the sine of 2πk / length, for each k below the length."""
    span = len(z)
    while span % 2 == 0:
        span //= 2
        _twos(z, roots, span, False)
    while span > 1:
        span //= 5
        _fives(z, roots, span, False)


@compiled
def transform_back(z: Array, roots: Array) -> None:
    """The adjoint of `transform`, which is its inverse times the length."""
    span = 1
    while len(z) // span % 5 == 0:
        _fives(z, roots, span, True)
        span *= 5
    while span < len(z):
        _twos(z, roots, span, True)
        span *= 2


@compiled
def _twos(z: Array, roots: Array, span: int, back: bool) -> None:
    stride = len(z) // (2 * span)
    for group in range(0, len(z), 2 * span):
        for k in range(span):
            i, j = group + k, group + k + span
            cos, sin = spread(roots[k * stride, 0]), spread(roots[k * stride, 1])
            for m in range(0, z.shape[2], WIDTH):
                (a, b), (c, d) = _get(z, i, m, 0), _get(z, j, m, 0)
                if back:
                    real, imag = c * cos - d * sin, c * sin + d * cos
                    _put(z, i, m, 0, (a + real, b + imag))
                    _put(z, j, m, 0, (a - real, b - imag))
                else:
                    _put(z, i, m, 0, (a + c, b + d))
                    real, imag = (a - c) * cos + (b - d) * sin, (b - d) * cos - (a - c) * sin
                    _put(z, j, m, 0, (real, imag))


@compiled
def _fives(z: Array, roots: Array, span: int, back: bool) -> None:
    """Going back is the same with the two parts swapped, and with the turns first."""
    stride, swap, fifth = len(z) // (5 * span), int(back), len(z) // 5
    cos1, sin1 = spread(roots[fifth, 0]), spread(roots[fifth, 1])
    cos2, sin2 = spread(roots[2 * fifth, 0]), spread(roots[2 * fifth, 1])
    for group in range(0, len(z), 5 * span):
        for i in range(group, group + span):
            k = (i - group) * stride
            for m in range(0, z.shape[2], WIDTH):
                a, b = _get(z, i, m, swap), _get(z, i + span, m, swap)
                c, d = _get(z, i + 2 * span, m, swap), _get(z, i + 3 * span, m, swap)
                e = _get(z, i + 4 * span, m, swap)
                if back and k:
                    b, c = _turned(b, roots, k), _turned(c, roots, 2 * k)
                    d, e = _turned(d, roots, 3 * k), _turned(e, roots, 4 * k)
                real = _five_sums(a[0], b[0], c[0], d[0], e[0], cos1, sin1, cos2, sin2)
                imag = _five_sums(a[1], b[1], c[1], d[1], e[1], cos1, sin1, cos2, sin2)
                b, e = (
                    (real[1] + imag[3], imag[1] - real[3]),
                    (real[1] - imag[3], imag[1] + real[3]),
                )
                c, d = (
                    (real[2] + imag[4], imag[2] - real[4]),
                    (real[2] - imag[4], imag[2] + real[4]),
                )
                if k and not back:
                    b, c = _turned(b, roots, k), _turned(c, roots, 2 * k)
                    d, e = _turned(d, roots, 3 * k), _turned(e, roots, 4 * k)
                _put(z, i, m, swap, (real[0], imag[0]))
                _put(z, i + span, m, swap, b)
                _put(z, i + 2 * span, m, swap, c)
                _put(z, i + 3 * span, m, swap, d)
                _put(z, i + 4 * span, m, swap, e)


@inlined
def _five_sums(
    a: Any, b: Any, c: Any, d: Any, e: Any, cos1: Any, sin1: Any, cos2: Any, sin2: Any
) -> tuple:
    """The sum of five real samples, then their two cosine sums and their two sine sums."""
    return (
        a + (b + e) + (c + d),
        a + cos1 * (b + e) + cos2 * (c + d),
        a + cos2 * (b + e) + cos1 * (c + d),
        sin1 * (b - e) + sin2 * (c - d),
        sin2 * (b - e) - sin1 * (c - d),
    )


@inlined
def _get(z: Array, i: int, m: int, swap: int) -> tuple:
    return load(z, (i, swap, m)), load(z, (i, 1 - swap, m))


@inlined
def _put(z: Array, i: int, m: int, swap: int, value: tuple) -> None:
    store(z, (i, swap, m), value[0])
    store(z, (i, 1 - swap, m), value[1])


@inlined
def _turned(value: tuple, roots: Array, k: int) -> tuple:
    cos, sin = spread(roots[k, 0]), spread(roots[k, 1])
    return value[0] * cos + value[1] * sin, value[1] * cos - value[0] * sin
