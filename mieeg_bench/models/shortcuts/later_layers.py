"""Stock layers that torch runs slowly on maps with one row or one column."""

import math
from collections.abc import Iterable

from torch import Tensor, nn

from mieeg_bench.models.layers.fast import elu, long_conv1d
from mieeg_bench.models.shortcuts.depthwise import depthwise_conv1d


def run_layers(layers: Iterable[nn.Module], x: Tensor) -> Tensor:
    """Apply the layers in turn to (batch, maps, 1, times) or (batch, maps, times, 1)."""
    for layer in layers:
        if type(layer) is nn.ELU and layer.alpha == 1:
            x = elu(x)
        elif type(layer) is nn.AvgPool2d:
            x = _average(x, layer)
        elif type(layer) is nn.Conv2d and layer.groups > 1:  # EEGNet's separable convolution
            padding = (int(layer.padding[1]),) * 2
            x = depthwise_conv1d(x[:, :, 0], layer.weight.flatten(1), padding)[:, :, None]
        elif isinstance(layer, nn.Conv2d) and layer.padding == "same":  # ATCNet's last one
            x = long_conv1d(x[..., 0], layer.weight[..., 0]).contiguous()[..., None]
        else:
            x = layer(x)
    return x


def _average(x: Tensor, pool: nn.AvgPool2d) -> Tensor:
    """Sum the pieces that overlapping windows share only once."""
    axis = 3 if x.shape[2] == 1 else 2
    size, stride = math.prod(pool.kernel_size), math.prod(pool.stride)  # type: ignore[arg-type]
    if not 1 < size <= x.shape[axis]:
        return pool(x)
    piece = math.gcd(size, stride)
    series = x.flatten(2)
    pieces = series[..., : x.shape[axis] // piece * piece].unflatten(2, (-1, piece))
    means = pieces.sum(3) / size
    if size != piece or stride != piece:
        means = means.unfold(2, size // piece, stride // piece).sum(3)
    return means.unsqueeze(5 - axis)
