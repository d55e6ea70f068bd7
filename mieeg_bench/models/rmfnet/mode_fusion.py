"""RMF-Net's fusion of a region's MVMD modes with its raw signal."""

import torch
from torch import Tensor, nn

_ATTENTION_REDUCTION = 4


class ModeFusion(nn.Module):
    """Weigh the modes at each sample, then weigh their sum against the raw signal."""

    def __init__(self, n_chans: int, n_modes: int) -> None:
        super().__init__()
        hidden = max(1, n_chans // _ATTENTION_REDUCTION)
        self.mode_attention = _attention(n_chans, hidden, n_modes, bias=False)
        self.adaptive_fusion = _attention(n_chans, n_chans, 2, bias=True)

    def forward(self, x: Tensor, modes: Tensor) -> Tensor:
        """Fuse signals (batch, channels, times) with modes (batch, modes, channels, times)."""
        fused = (self.mode_attention(x)[:, :, None] * modes).sum(dim=1)
        raw_share, fused_share = self.adaptive_fusion(x + fused).split(1, dim=1)
        return raw_share * x + fused_share * fused


class Pointwise(nn.Conv1d):
    """A 1×1 convolution as a matrix product, which is faster for a few channels."""

    def __init__(self, n_inputs: int, n_outputs: int, bias: bool) -> None:
        super().__init__(n_inputs, n_outputs, 1, bias=bias)

    def forward(self, x: Tensor) -> Tensor:
        mixed = torch.bmm(self.weight[..., 0].expand(len(x), -1, -1), x)
        return mixed if self.bias is None else mixed + self.bias[:, None]


def _attention(n_chans: int, hidden: int, n_choices: int, bias: bool) -> nn.Sequential:
    return nn.Sequential(
        Pointwise(n_chans, hidden, bias),
        nn.ReLU(),
        Pointwise(hidden, n_choices, bias),
        nn.Softmax(dim=1),
    )


def modes_from_gains(x: Tensor, gains: Tensor) -> Tensor:
    """Return `idct(gains * dct(x))` as (batch, modes, channels, times). Torch has no DCT."""
    n_times = x.shape[-1]
    mirrored = torch.fft.rfft(torch.cat([x, x.flip(-1)], dim=-1))
    gains = nn.functional.pad(gains, (0, 1)).to(mirrored.dtype)
    return torch.fft.irfft(gains[:, :, None] * mirrored[:, None])[..., :n_times]
