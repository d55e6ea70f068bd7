"""A temporal and a spatial convolution, run as one."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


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
        length = kernel.shape[-1]
        padded = F.pad(x, ((length - 1) // 2, length // 2))
        convolve = _fft_conv1d if x.is_cpu else F.conv1d
        return convolve(padded, kernel) + bias[:, None]


def _fft_conv1d(x: Tensor, kernel: Tensor) -> Tensor:
    """Return `conv1d(x, kernel)` by overlap-save: one matrix product for each frequency."""
    length = kernel.shape[-1]
    n_fft = 1 << (4 * length).bit_length()
    step, n_out = n_fft - length + 1, x.shape[-1] - length + 1
    blocks = F.pad(x, (0, -n_out % step)).unfold(2, n_fft, step).transpose(1, 2)
    spectra = torch.fft.rfft(blocks).flatten(0, 1).permute(2, 0, 1).contiguous()
    response = torch.fft.rfft(kernel.flip(2), n_fft).permute(2, 1, 0).contiguous()
    mixed = (spectra @ response).permute(1, 2, 0).contiguous()
    valid = torch.fft.irfft(mixed, n_fft)[..., length - 1 :].unflatten(0, blocks.shape[:2])
    return valid.transpose(1, 2).flatten(2)[..., :n_out]
