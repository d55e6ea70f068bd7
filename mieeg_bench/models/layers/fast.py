"""Faster forms of stock layers on the CPU. Where one does not suit, torch's own runs."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional as F
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from mieeg_bench import kernels
from mieeg_bench.models.layers.convolution import block_conv1d

_MAX_HEAD = 16  # wider heads suit torch's own attention


def is_compiled(x: Tensor, *types: torch.dtype) -> bool:
    """Tell whether a kernel for these types takes `x`. One that counts operations must see all."""
    suits = x.is_cpu and x.dtype in (types or [torch.float32])
    return suits and kernels.enabled() and not is_in_torch_dispatch_mode()


def long_conv1d(x: Tensor, weight: Tensor) -> Tensor:
    """Return `conv1d(x, weight, padding="same")`. On a CPU the result is stored maps last."""
    if x.shape[1] == weight.shape[1] and x.numel() and is_compiled(x, torch.float32, torch.float64):
        return block_conv1d(x, weight)
    return F.conv1d(F.pad(x, ((weight.shape[-1] - 1) // 2, weight.shape[-1] // 2)), weight)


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
    """`F.dropout` with cheaper masks on the CPU, where drawing numbers is most of its cost."""
    if 0 < rate < 1 and is_compiled(x):
        return kernels.dropout.dropout(x, rate)
    return F.dropout(x, rate)


def elu(x: Tensor) -> Tensor:
    """`F.elu` through `exp`, which on a CPU is faster than torch's `expm1`."""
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


@torch.no_grad()
def track(norm: nn.BatchNorm1d, mean: Tensor, variance: Tensor, count: int) -> None:
    """Update the running statistics as `norm` itself would."""
    if not norm.track_running_stats:
        return
    n_batches = norm.get_buffer("num_batches_tracked").add_(1)
    momentum = 1 / int(n_batches) if norm.momentum is None else norm.momentum
    norm.get_buffer("running_mean").lerp_(mean, momentum)
    norm.get_buffer("running_var").lerp_(variance * count / (count - 1), momentum)
