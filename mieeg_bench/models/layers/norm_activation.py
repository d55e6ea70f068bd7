"""A batch norm and the ELU after it in two passes over memory each way, compiled for the CPU."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from mieeg_bench.models.layers.compiled import LOG2_E, compiled, exp2
from mieeg_bench.models.layers.fast_elu import FastELU
from mieeg_bench.models.layers.running_statistics import track

Array = NDArray[np.float32]


def norm_activation(maps: Tensor, norm: nn.BatchNorm1d, activation: nn.Module) -> Tensor:
    """Return `activation(norm(maps))` for maps (batch, maps, times) that are stored maps last."""
    rows = maps.mT.flatten(0, 1).contiguous()
    if norm.training and isinstance(activation, FastELU) and rows.is_cpu and rows.itemsize == 4:
        return _NormELU.apply(rows, norm.weight, norm.bias, norm).view(maps.mT.shape).mT
    return activation(norm(rows).view(maps.mT.shape).mT)


class _NormELU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, norm: nn.BatchNorm1d) -> Tensor:
        mean, variance = (torch.from_numpy(part).float() for part in _moments(*_arrays(x)))
        track(norm, mean, variance, count=len(x))
        precision = torch.rsqrt(variance + norm.eps)
        y = torch.empty_like(x)
        _forward(*_arrays(x, mean, weight * precision, bias, y))
        ctx.save_for_backward(x, y, mean, precision, weight)
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_y: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        x, y, mean, precision, weight = ctx.saved_tensors
        d_x = torch.empty_like(x)
        sums = _through_elu(*_arrays(x, y, d_y, mean, d_x))
        d_bias, moment = (torch.from_numpy(part).float() for part in sums)
        slope = moment * precision**2 / len(x)
        _through_norm(*_arrays(x, mean, weight * precision, d_bias / len(x), slope, d_x))
        return d_x, moment * precision, d_bias, None


def _arrays(*tensors: Tensor) -> list[Array]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


@compiled
def _moments(x: Array) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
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
def _through_elu(
    x: Array, y: Array, d_y: Array, mean: Array, d_z: Array
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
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
