"""A temporal and a spatial convolution, without the large tensor between them.

Both functions map (batch, channels, times) to (batch, maps, times).
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mieeg_bench.models.layers.fast import long_conv1d
from mieeg_bench.models.shortcuts.depthwise import depthwise_conv1d
from mieeg_bench.models.shortcuts.lag_moments import filtered_moments


def merged(x: Tensor, temporal: nn.Conv2d, spatial: nn.Conv2d) -> Tensor:
    """Return `spatial(temporal(x))` without padding, through the product of their weights."""
    mixing = spatial.weight.flatten(2)
    kernel = torch.einsum("mfc,fk->mck", mixing, temporal.weight.flatten(1))
    bias = F.linear(temporal.bias, mixing.sum(2), spatial.bias)  # type: ignore[arg-type]
    taps = kernel.shape[-1]
    unpadded = slice((taps - 1) // 2, x.shape[-1] - taps // 2)
    # Stored maps last and given an axis of size 1, it would get wrong gradients from BatchNorm2d.
    return long_conv1d(x, kernel)[..., unpadded].contiguous() + bias[:, None]


def spatial_first(
    x: Tensor, temporal: nn.Conv2d, norm: nn.BatchNorm2d, spatial: nn.Conv2d
) -> Tensor:
    """Return `spatial(norm(temporal(x)))` for a depthwise `spatial` and no biases.

    The norm scales and shifts all channels alike, so the channels can be mixed first.
    """
    filters, mixing = temporal.weight.flatten(1), spatial.weight.flatten(1)
    taps, depth = filters.shape[1], len(mixing) // len(filters)
    # "same" puts the odd zero last.
    padding = ((taps - 1) // 2 if temporal.padding == "same" else taps // 2, taps // 2)
    scale, shift = _as_affine(norm, x, filters, padding)
    scaled = (filters * scale[:, None]).repeat_interleave(depth, 0)
    bias = shift.repeat_interleave(depth) * mixing.sum(1)
    mixed = mixing.expand(len(x), -1, -1).bmm(x)
    return depthwise_conv1d(mixed, scaled, padding) + bias[:, None]


def _as_affine(
    norm: Any, x: Tensor, filters: Tensor, padding: tuple[int, int]
) -> tuple[Tensor, Tensor]:
    """Return the scale and the shift that the norm gives each filter's output, and update it."""
    mean, variance = norm.running_mean, norm.running_var
    if norm.training or mean is None:
        rows = x.flatten(0, 1)
        mean, variance = filtered_moments(rows, filters, padding)
        if norm.training and norm.track_running_stats:
            n = len(rows) * (rows.shape[1] + sum(padding) - filters.shape[1] + 1)
            norm.num_batches_tracked += 1
            share = 1 / int(norm.num_batches_tracked) if norm.momentum is None else norm.momentum
            norm.running_mean.lerp_(mean.detach(), share)
            norm.running_var.lerp_(variance.detach() * (n / (n - 1)), share)
    scale = norm.weight * (variance + norm.eps).rsqrt()
    return scale, norm.bias - mean * scale
