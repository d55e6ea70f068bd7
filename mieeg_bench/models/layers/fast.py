"""Stock layers that take a compiled kernel where one suits, and plain PyTorch elsewhere.

The kernels check no bounds, so shapes that do not fit go to torch, which refuses them.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional as F
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from mieeg_bench import kernels

_MIN_ROWS = 256  # of a linear layer. Fewer do not repay the call
_MAX_HEAD = 16  # wider heads suit torch's own attention


def is_compiled(x: Tensor, *types: torch.dtype) -> bool:
    """Tell whether a kernel for these types takes `x`. One that counts operations must see all."""
    suits = x.is_cpu and x.dtype in (types or [torch.float32])
    return suits and kernels.enabled() and not is_in_torch_dispatch_mode()


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    fits = x.shape[-1] == weight.shape[1] and x.dtype == weight.dtype and bias is not None
    if fits and x.shape[:-1].numel() >= _MIN_ROWS and is_compiled(x):
        return kernels.products.Linear.apply(x, weight, bias)
    return F.linear(x, weight, bias)


def long_conv1d(x: Tensor, weight: Tensor) -> Tensor:
    """Return `conv1d(x, weight, padding="same")`. A kernel stores the result maps last."""
    if x.shape[1] == weight.shape[1] and x.numel() and is_compiled(x, torch.float32, torch.float64):
        return kernels.convolution.conv1d_same(x, weight)
    return F.conv1d(F.pad(x, ((weight.shape[-1] - 1) // 2, weight.shape[-1] // 2)), weight)


def mixed_maps(regions: Sequence[Tensor], matrices: Sequence[Tensor]) -> Tensor:
    """Return the sum of maps (batch, times, n) times their matrices (batch, n, n)."""
    if is_compiled(regions[0]) and regions[0].shape[-1] % 32 == 0:
        return kernels.products.MixedMaps.apply(*regions, *matrices)
    mixed = regions[0] @ matrices[0]
    for maps, matrix in zip(regions[1:], matrices[1:], strict=True):
        mixed.baddbmm_(maps, matrix)
    return mixed


def self_attention(qkv: Tensor, drop_prob: float = 0.0) -> Tensor:
    """Return dropout(softmax(q kᵀ / √width)) v for each head.

    Maps (batch, tokens, 3, heads, width) to (batch, tokens, heads, width).
    """
    if qkv.shape[-1] <= _MAX_HEAD and drop_prob < 1 and is_compiled(qkv):
        return kernels.attention.self_attention(qkv, drop_prob)
    queries, keys, values = qkv.permute(2, 0, 3, 1, 4)
    mixed = F.scaled_dot_product_attention(queries, keys, values, dropout_p=drop_prob)
    return mixed.transpose(1, 2)


def bit_dropout(x: Tensor, rate: float) -> Tensor:
    if 0 < rate < 1 and is_compiled(x):
        return kernels.dropout.dropout(x, rate)
    return F.dropout(x, rate)


class FastGELU(nn.Module):
    """Equal to `nn.GELU()`, up to the rounding of numbers near 1."""

    def forward(self, x: Tensor) -> Tensor:
        return kernels.activations.GELU.apply(x.contiguous()) if is_compiled(x) else F.gelu(x)


class FastELU(nn.Module):
    """`nn.ELU()` through `exp`, which on a CPU is several times faster than torch's `expm1`."""

    def forward(self, x: Tensor) -> Tensor:
        return _ExpELU.apply(x) if is_compiled(x, x.dtype) else F.elu(x)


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


def norm_activation(maps: Tensor, norm: nn.BatchNorm1d, activation: nn.Module) -> Tensor:
    """Return `activation(norm(maps))` for maps (batch, maps, times) that are stored maps last."""
    rows = maps.mT.flatten(0, 1).contiguous()
    if norm.training and type(activation) is nn.ELU and activation.alpha == 1 and is_compiled(rows):
        arguments = norm.weight, norm.bias, norm.eps, partial(track, norm)
        return kernels.activations.NormELU.apply(rows, *arguments).view(maps.mT.shape).mT
    return activation(norm(rows).view(maps.mT.shape).mT)


def running_statistics(norm: nn.BatchNorm1d) -> tuple[Tensor, Tensor]:
    return norm.get_buffer("running_mean"), norm.get_buffer("running_var")


@torch.no_grad()
def track(norm: nn.BatchNorm1d, mean: Tensor, variance: Tensor, count: int) -> None:
    """Update the running statistics as `norm` itself would."""
    if not norm.track_running_stats:
        return
    n_batches = norm.get_buffer("num_batches_tracked").add_(1)
    momentum = 1 / int(n_batches) if norm.momentum is None else norm.momentum
    running_mean, running_variance = running_statistics(norm)
    running_mean.lerp_(mean, momentum)
    running_variance.lerp_(variance * count / (count - 1), momentum)
