"""A temporal and a spatial convolution, run as one."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mieeg_bench.models.layers.block_fft import block_fft_conv1d


class MergedConvolution(nn.Module):
    """Map (batch, channels, times) to (batch, maps, times), as `spatial(temporal(x))` would.

    Both are linear, so their weights multiply into one kernel at each step, and the
    (batch, filters, channels, times) tensor between them never exists.
    """

    def __init__(self, n_chans: int, n_filters: int, length: int, n_maps: int) -> None:
        super().__init__()
        self.temporal = nn.Conv2d(1, n_filters, (1, length), padding="same")
        self.spatial = nn.Conv2d(n_filters, n_maps, (n_chans, 1))

    def forward(self, x: Tensor) -> Tensor:
        spatial = self.spatial.weight[..., 0]
        kernel = torch.einsum("mfc,fk->mck", spatial, self.temporal.weight[:, 0, 0])
        bias = F.linear(self.temporal.bias, spatial.sum(2), self.spatial.bias)  # type: ignore[arg-type]
        return block_fft_conv1d(x, kernel).contiguous() + bias[:, None]
