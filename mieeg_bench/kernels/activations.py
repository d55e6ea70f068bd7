"""An exponential that vectorises, and the activations that are built on it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from mieeg_bench.kernels.compiler import Array, compiled
from mieeg_bench.kernels.vectors import as_exponent, larger, spread

LOG2_E = float(np.log2(np.e))

# Chebyshev interpolant of 2ˣ on [-1/2, 1/2], from the highest power down.
_SERIES = (
    0.000154614447, 0.00134004282, 0.00961805668, 0.0555032723, 0.240226509, 0.693147207, 1.0,
)  # fmt: skip
_FLOOR = -64  # weights below 2⁻⁶⁴ vanish in any sum, and subnormals are slow
# The normal tail over the density, as a polynomial in 1 / (1 + _STRETCH |x|), highest power first.
_STRETCH = 0.2316419
_TAIL = (1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.319381530)


@compiled
def exp2(x: np.float32) -> np.float32:
    """Return 2ˣ for x ≤ 1, to float32 precision. A call to the C library would not vectorise."""
    x = np.float32(_FLOOR) if x < np.float32(_FLOOR) else x
    whole = np.rint(x)
    rest, value = x - whole, np.float32(_SERIES[0])
    for power in range(1, len(_SERIES)):
        value = value * rest + np.float32(_SERIES[power])
    return value * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@compiled
def vector_exp2(x: Any) -> Any:
    """Return `exp2` of each number in a vector."""
    x = larger(spread(np.float32(_FLOOR)), x)
    # Adding this rounds to a whole number, and leaves it in the lowest bits as a biased exponent.
    shift = spread(np.float32(1.5 * 2**23 + 127))
    shifted = x + shift
    rest, value = x - (shifted - shift), spread(np.float32(_SERIES[0]))
    for power in range(1, len(_SERIES)):
        value = value * rest + spread(np.float32(_SERIES[power]))
    return value * as_exponent(shifted)


class NormELU(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, eps: float, track: Any
    ) -> Tensor:
        mean, variance = (torch.from_numpy(part).float() for part in _moments(*_arrays(x)))
        track(mean, variance, count=len(x))
        precision = torch.rsqrt(variance + eps)
        y = torch.empty_like(x)
        _forward(*_arrays(x, mean, weight * precision, bias, y))
        ctx.save_for_backward(x, y, mean, precision, weight)
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_y: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        x, y, mean, precision, weight = ctx.saved_tensors
        d_x = torch.empty_like(x)
        sums = _through_elu(*_arrays(x, y, d_y, mean, d_x))
        d_bias, moment = (torch.from_numpy(part).float() for part in sums)
        slope = moment * precision**2 / len(x)
        _through_norm(*_arrays(x, mean, weight * precision, d_bias / len(x), slope, d_x))
        return d_x, moment * precision, d_bias, None, None


def _arrays(*tensors: Tensor) -> list[Array]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


@compiled
def _moments(x: Array) -> tuple[Array, Array]:
    sums, squares = np.zeros(x.shape[1]), np.zeros(x.shape[1])
    for row in range(len(x)):
        for m in range(x.shape[1]):
            value = np.float64(x[row, m])
            sums[m] += value
            squares[m] += value * value
    mean = sums / len(x)
    return mean, np.maximum(squares / len(x) - mean * mean, 0)


@compiled
def _forward(x: Array, mean: Array, scale: Array, bias: Array, y: Array) -> None:
    for row in range(len(x)):
        for m in range(x.shape[1]):
            z = (x[row, m] - mean[m]) * scale[m] + bias[m]
            below = exp2(np.float32(LOG2_E) * (np.float32(0) if z > 0 else z)) - np.float32(1)
            y[row, m] = z if z > 0 else below


@compiled
def _through_elu(x: Array, y: Array, d_y: Array, mean: Array, d_z: Array) -> tuple[Array, Array]:
    """Fill in the gradient before the ELU. Return its sum, and that of its product with x."""
    sums, moments = np.zeros(x.shape[1]), np.zeros(x.shape[1])
    for row in range(len(x)):
        for m in range(x.shape[1]):
            output = y[row, m]
            value = d_y[row, m] * (np.float32(1) if output > 0 else output + np.float32(1))
            d_z[row, m] = value
            sums[m] += value
            moments[m] += value * (x[row, m] - mean[m])
    return sums, moments


@compiled
def _through_norm(
    x: Array, mean: Array, scale: Array, offset: Array, slope: Array, gradient: Array
) -> None:
    for row in range(len(x)):
        for m in range(x.shape[1]):
            explained = offset[m] + slope[m] * (x[row, m] - mean[m])
            gradient[row, m] = scale[m] * (gradient[row, m] - explained)


class GELU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        y, slope = x.new_empty(x.shape), x.new_empty(x.shape)
        _gelu(*(t.detach().numpy().ravel() for t in (x, y, slope)))
        ctx.save_for_backward(slope)
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return gradient * ctx.saved_tensors[0]


@compiled
def _gelu(x: Array, y: Array, slope: Array) -> None:
    one = np.float32(1)
    for i in range(len(x)):
        value = x[i]
        density = exp2(np.float32(-LOG2_E / 2) * value * value) * np.float32((2 * np.pi) ** -0.5)
        t, ratio = one / (one + np.float32(_STRETCH) * abs(value)), np.float32(0)
        for power in range(len(_TAIL)):
            ratio = (ratio + np.float32(_TAIL[power])) * t
        below = one - density * ratio if value > 0 else density * ratio
        y[i], slope[i] = value * below, below + value * density
