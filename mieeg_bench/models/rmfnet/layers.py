"""RMF-Net's blocks, in the order of the paper's figure."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

N_MAPS = 64
TAPS = 63
POOL = 125

_ATTENTION_REDUCTION = 4


class Pointwise(nn.Conv1d):
    """A 1×1 convolution, which mixes the maps alike at each sample."""

    def __init__(self, n_inputs: int, n_outputs: int, bias: bool = False) -> None:
        super().__init__(n_inputs, n_outputs, 1, bias=bias)


class RegionBranch(nn.Module):
    """One region's path from its channels to its feature maps."""

    channels: Tensor

    def __init__(
        self, name: str, channels: list[int], n_modes: int | None, activation: type[nn.Module]
    ) -> None:
        super().__init__()
        self.name = name
        # Not saved with the weights, which therefore fit any order of the same channels.
        self.register_buffer("channels", torch.tensor(channels), persistent=False)
        self.mode_fusion = None if n_modes is None else ModeFusion(len(channels), n_modes)
        self.convolution = SpatialTemporalConv(len(channels), N_MAPS, TAPS)
        self.norm = nn.BatchNorm1d(N_MAPS)
        self.activation = activation()

    def forward(self, trials: Tensor, modes: Tensor | None = None) -> Tensor:
        """Map whole trials (batch, channels, times) to the region's maps (batch, 64, times)."""
        x = trials.index_select(1, self.channels)
        if self.mode_fusion is not None:
            x = self.mode_fusion(x, modes)
        return self.activation(self.norm(self.convolution(x)))

    def extra_repr(self) -> str:
        return self.name


class ModeFusion(nn.Module):
    """Weigh the modes at each sample, then weigh their sum against the raw signal."""

    def __init__(self, n_chans: int, n_modes: int) -> None:
        super().__init__()
        hidden = max(1, n_chans // _ATTENTION_REDUCTION)
        self.mode_attention = _attention(n_chans, hidden, n_modes, bias=False)
        self.adaptive_fusion = _attention(n_chans, n_chans, 2, bias=True)

    def forward(self, x: Tensor, modes: Tensor) -> Tensor:
        """Fuse signals (batch, channels, times) with modes (batch, modes, channels, times)."""
        shares, fused = self.mode_attention(x).split(1, dim=1), torch.zeros_like(x)
        for share, mode in zip(shares, modes.unbind(1), strict=True):
            fused = fused.addcmul(share, mode)
        raw_share, fused_share = self.adaptive_fusion(x + fused).split(1, dim=1)
        return (raw_share * x).addcmul(fused_share, fused)


def _attention(n_chans: int, hidden: int, n_choices: int, bias: bool) -> nn.Sequential:
    return nn.Sequential(
        Pointwise(n_chans, hidden, bias),
        nn.ReLU(),
        Pointwise(hidden, n_choices, bias),
        nn.Softmax(dim=1),
    )


class SpatialTemporalConv(nn.Sequential):
    """Map (batch, channels, times) to (batch, maps, times): spatial filters, then temporal ones."""

    def __init__(self, n_chans: int, n_maps: int, taps: int) -> None:
        super().__init__()
        self.spatial = Pointwise(n_chans, n_maps)
        self.norm = nn.BatchNorm1d(n_maps)
        self.temporal = nn.Conv1d(n_maps, n_maps, taps, padding="same", bias=False)


class CrossRegionFusion(nn.Module):
    """Compute `reduction(shuffle(excitation(maps) * maps) + residual(maps))` on the joined maps."""

    def __init__(
        self, n_regions: int, hidden: int, *, excitation: bool, shuffle: bool, residual: bool
    ) -> None:
        super().__init__()
        width = n_regions * N_MAPS
        self.shuffle = shuffle
        self.excitation = None
        if excitation:
            self.excitation = nn.Sequential(
                nn.Linear(width, hidden, bias=False),
                nn.ReLU(),
                nn.Linear(hidden, width, bias=False),
                nn.Sigmoid(),
            )
        self.residual = Pointwise(width, width) if residual else None
        self.reduction = Pointwise(width, N_MAPS)

    def forward(self, regions: list[Tensor]) -> Tensor:
        """Fuse the regions' maps, each (batch, 64, times), into one such tensor."""
        maps = joined = torch.cat(regions, dim=1)
        if self.excitation is not None:
            maps = maps * self.excitation(maps.mean(dim=2))[..., None]
        if self.shuffle:  # written out, since Apple's GPUs lack `channel_shuffle`
            maps = maps.unflatten(1, (len(regions), -1)).transpose(1, 2).flatten(1, 2)
        if self.residual is not None:
            maps = maps + self.residual(joined)
        return self.reduction(maps)

    def extra_repr(self) -> str:
        return f"shuffle={self.shuffle}"


class ModeFilter(nn.Module):
    """Split signals into their modes, each of which is a gain on the cosine spectrum."""

    def forward(self, x: Tensor, gains: Tensor) -> Tensor:
        """Return `idct(gains * dct(x))` as (batch, modes, channels, times). Torch has no DCT."""
        n_times = x.shape[-1]
        mirrored = torch.fft.rfft(torch.cat([x, x.flip(-1)], dim=-1))
        gains = F.pad(gains, (0, 1)).to(mirrored.dtype)
        return torch.fft.irfft(gains[:, :, None] * mirrored[:, None])[..., :n_times]
