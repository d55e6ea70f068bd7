"""ELU through `exp`, which on a CPU is several times faster than the `expm1` that torch uses."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable


class FastELU(nn.Module):
    """Equal to `nn.ELU()`, up to the rounding of numbers near 1."""

    def forward(self, x: Tensor) -> Tensor:
        return _ExpELU.apply(x) if x.is_cpu else nn.functional.elu(x)


class _ExpELU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        slope = x.clamp(max=0).exp_()
        ctx.save_for_backward(slope)
        return (slope - 1).clamp_(min=x)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return grad * ctx.saved_tensors[0]
