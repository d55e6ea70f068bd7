"""The faster `forward` of each layer of RMF-Net, MI-MBFT and MFMSRNet that has one.

A route takes the plain layer and its input, and reads the layer's own weights. It chooses by
itself between a compiled kernel and PyTorch, so it serves every device and type.
"""

from collections.abc import Callable

import torch
from scipy.fft import dct, idct
from torch import Tensor, nn

from mieeg_bench.models.layers import fast
from mieeg_bench.models.layers.spd import bisre, expm
from mieeg_bench.models.mbft.layers import SelfAttention, TemporalSpatialConv
from mieeg_bench.models.mbft.network import MBFT
from mieeg_bench.models.mfmsrnet import MFMSRNet
from mieeg_bench.models.rmfnet.layers import (
    POOL,
    CrossRegionFusion,
    ModeFilter,
    Pointwise,
    SpatialTemporalConv,
)
from mieeg_bench.models.rmfnet.network import RMFNet
from mieeg_bench.models.shortcuts.first_layers import merged, merged_with_norm
from mieeg_bench.models.spd import BiSRe, ExpEig

_PLAIN_POOL = (POOL,), (POOL,), (0,), False


def _elu(layer: nn.ELU, x: Tensor) -> Tensor:
    return fast.elu(x) if layer.alpha == 1 else nn.ELU.forward(layer, x)


def _modes(layer: ModeFilter, x: Tensor, gains: Tensor) -> Tensor:
    """SciPy has the cosine transform, which is half the work of torch's mirrored FFT."""
    if x.requires_grad or not fast.is_compiled(x):
        return ModeFilter.forward(layer, x, gains)
    spectra = gains.numpy(force=True)[:, :, None] * dct(x.numpy())[:, None]
    return torch.from_numpy(idct(spectra, overwrite_x=True))


def _pointwise(layer: Pointwise, x: Tensor) -> Tensor:
    """For a few channels, a matrix product is faster than a convolution."""
    mixed = torch.bmm(layer.weight[..., 0].expand(len(x), -1, -1), x)
    return mixed if layer.bias is None else mixed + layer.bias[:, None]


def _norm_of_rows(layer: nn.BatchNorm1d, maps: Tensor) -> Tensor:
    """The merged convolution stores the maps of one sample side by side, and so does this."""
    if maps.ndim != 3:  # as in a head of the user's
        return nn.BatchNorm1d.forward(layer, maps)
    return nn.BatchNorm1d.forward(layer, maps.mT.flatten(0, 1).contiguous()).view(maps.mT.shape).mT


def _cross_region(block: CrossRegionFusion, regions: list[Tensor]) -> Tensor:
    """Apply each step to the reduction's small matrix, so that the maps are never joined.

    That is possible since every step mixes maps linearly, and alike at each sample.
    """
    batch, n_maps, n_times = regions[0].shape
    mixing = reduction = block.reduction.weight[..., 0]
    if block.shuffle:
        mixing = mixing.unflatten(1, (n_maps, len(regions))).mT.flatten(1)
    if block.excitation is not None:
        # The gradient of a sum is a view, while that of a mean fills a tensor of full size.
        squeezed = torch.cat([maps.mT.sum(dim=1) for maps in regions], dim=1) / n_times
        mixing = mixing * block.excitation(squeezed)[:, None]
    if block.residual is not None:
        mixing = mixing + reduction @ block.residual.weight[..., 0]
    # Transposed, since the maps of one sample lie side by side in memory.
    parts = mixing.expand(batch, -1, -1).mT.split(n_maps, dim=1)
    fused = regions[0].mT @ parts[0]
    for maps, part in zip(regions[1:], parts[1:], strict=True):
        fused.baddbmm_(maps.mT, part)
    return fused.mT


def _pool_of_rows(layer: nn.AvgPool1d, maps: Tensor) -> Tensor:
    """Average without first turning maps that are stored side by side."""
    if (layer.kernel_size, layer.stride, layer.padding, layer.ceil_mode) != _PLAIN_POOL:
        return nn.AvgPool1d.forward(layer, maps)
    return maps.mT[:, : maps.shape[2] // POOL * POOL].unflatten(1, (-1, POOL)).mean(2).mT


def _contiguous_dropout(layer: nn.Dropout, maps: Tensor) -> Tensor:
    """A mask is drawn in the order of memory, and must be the plain network's."""
    return nn.Dropout.forward(layer, maps.contiguous())


def _self_attention(layer: SelfAttention, tokens: Tensor) -> Tensor:
    qkv = layer.qkv(tokens).unflatten(2, (3, layer.n_heads, -1))
    return layer.output(fast.self_attention(qkv).flatten(2))


def _spatial_temporal(block: SpatialTemporalConv, x: Tensor) -> Tensor:
    return merged_with_norm(x, block.spatial, block.norm, block.temporal)


def _temporal_spatial(block: TemporalSpatialConv, x: Tensor) -> Tensor:
    return merged(x, block.temporal, block.spatial, padded=True)


def _bit_dropout(layer: nn.Dropout, x: Tensor) -> Tensor:
    return fast.bit_dropout(x, layer.p) if layer.training else x


def _exp(_: ExpEig, matrices: Tensor) -> Tensor:
    return expm(matrices)


def _bisre(layer: BiSRe, matrices: Tensor) -> Tensor:
    return bisre(layer, matrices)


# For each network, the route of each kind of layer in it. A route is pickled by its name.
LAYER_ROUTES: dict[type[nn.Module], dict[type[nn.Module], Callable[..., Tensor]]] = {
    RMFNet: {
        ModeFilter: _modes,
        Pointwise: _pointwise,
        SpatialTemporalConv: _spatial_temporal,
        CrossRegionFusion: _cross_region,
        nn.BatchNorm1d: _norm_of_rows,
        nn.AvgPool1d: _pool_of_rows,
        nn.Dropout: _contiguous_dropout,
        nn.ELU: _elu,
    },
    MBFT: {
        TemporalSpatialConv: _temporal_spatial,
        SelfAttention: _self_attention,
        nn.Dropout: _bit_dropout,
        nn.ELU: _elu,
    },
    MFMSRNet: {ExpEig: _exp, BiSRe: _bisre},
}
