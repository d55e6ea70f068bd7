"""GELU and its slope from one exponential, compiled for the CPU."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from mieeg_bench.models.layers.compiled import LOG2_E, compiled, exp2

Array = NDArray[np.float32]

# The normal tail over the density, as a polynomial in 1 / (1 + _STRETCH |x|), highest power first.
_STRETCH = 0.2316419
_SERIES = (1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.319381530)


class FastGELU(nn.Module):
    """Equal to `nn.GELU()`, up to the rounding of numbers near 1."""

    def forward(self, x: Tensor) -> Tensor:
        if x.is_cpu and x.dtype == torch.float32:
            return _GELU.apply(x.contiguous())
        return nn.functional.gelu(x)


class _GELU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        y, slope = x.new_empty(x.shape), x.new_empty(x.shape)
        _forward(*(t.detach().numpy().ravel() for t in (x, y, slope)))
        ctx.save_for_backward(slope)
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return gradient * ctx.saved_tensors[0]


@compiled
def _forward(x: Array, y: Array, slope: Array) -> None:
    one = np.float32(1)
    for i in range(len(x)):
        value = x[i]
        density = exp2(np.float32(-LOG2_E / 2) * value * value) * np.float32((2 * np.pi) ** -0.5)
        t, ratio = one / (one + np.float32(_STRETCH) * abs(value)), np.float32(0)
        for power in range(len(_SERIES)):
            ratio = (ratio + np.float32(_SERIES[power])) * t
        below = one - density * ratio if value > 0 else density * ratio
        y[i], slope[i] = value * below, below + value * density
