"""A temporal and a spatial convolution, without the large tensor between them.

The functions map (batch, channels, times) to (batch, maps, times).
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mieeg_bench.models.layers.fast import long_conv1d, track
from mieeg_bench.models.shortcuts.depthwise import depthwise_conv1d
from mieeg_bench.models.shortcuts.lag_moments import filtered_moments


def merged(x: Tensor, temporal: nn.Conv2d, spatial: nn.Conv2d, padded: bool = False) -> Tensor:
    """Return `spatial(temporal(x))` through the product of their weights.

    With `padded`, zeros around `x` keep its length.
    """
    mixing = spatial.weight.flatten(2)
    kernel = torch.einsum("mfc,fk->mck", mixing, temporal.weight.flatten(1))
    bias = F.linear(temporal.bias, mixing.sum(2), spatial.bias)  # type: ignore[arg-type]
    maps, taps = long_conv1d(x, kernel), kernel.shape[-1]
    if not padded:
        maps = maps[..., (taps - 1) // 2 : x.shape[-1] - taps // 2]
    # Stored maps last and given an axis of size 1, it would get wrong gradients from BatchNorm2d.
    return maps.contiguous() + bias[:, None]


def merged_with_norm(
    x: Tensor, spatial: nn.Conv1d, norm: nn.BatchNorm1d, temporal: nn.Conv1d
) -> Tensor:
    """Return `temporal(norm(spatial(x)))` for no biases, as one convolution of the few channels.

    All three are linear once the norm's statistics are known.
    """
    filters = spatial.weight[..., 0]
    scale, shift = _as_affine(norm, partial(_mixed_moments, x, filters), len(x) * x.shape[2])
    # The shift rides on a channel of ones, since it must end where the zero padding starts.
    mixing = torch.cat([scale[:, None] * filters, shift[:, None]], dim=1)
    kernel = mixing.T.expand(len(temporal.weight), -1, -1).bmm(temporal.weight)
    return long_conv1d(F.pad(x, (0, 0, 0, 1), value=1.0), kernel)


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
    rows = x.flatten(0, 1)
    count = len(rows) * (x.shape[2] + sum(padding) - taps + 1)
    scale, shift = _as_affine(norm, partial(filtered_moments, rows, filters, padding), count)
    scaled = (filters * scale[:, None]).repeat_interleave(depth, 0)
    bias = shift.repeat_interleave(depth) * mixing.sum(1)
    mixed = mixing.expand(len(x), -1, -1).bmm(x)
    return depthwise_conv1d(mixed, scaled, padding) + bias[:, None]


def _as_affine(
    norm: Any, batch_moments: Callable[[], tuple[Tensor, Tensor]], count: int
) -> tuple[Tensor, Tensor]:
    """Return the scale and the shift that the norm gives each map, and update its statistics."""
    mean, variance = norm.running_mean, norm.running_var
    if norm.training or mean is None:
        mean, variance = batch_moments()
    if norm.training:
        track(norm, mean, variance, count)
    scale = norm.weight * (variance + norm.eps).rsqrt()
    return scale, norm.bias - mean * scale


def _mixed_moments(x: Tensor, filters: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean and the variance of `filters @ x` over batch and time."""
    # Neighbouring electrodes are nearly equal, so their covariances cancel. MPS lacks float64.
    precise = torch.float32 if x.is_mps else torch.float64
    samples, filters = x.transpose(0, 1).flatten(1).to(precise), filters.to(precise)
    mean = samples.mean(dim=1)
    centred = samples - mean[:, None]
    covariance = centred @ centred.T / samples.shape[1]
    variance = (filters @ covariance * filters).sum(dim=1).clamp(min=0)
    return (filters @ mean).to(x.dtype), variance.to(x.dtype)
