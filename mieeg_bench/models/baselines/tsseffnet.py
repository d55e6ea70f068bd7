"""TS-SEFFNet: a temporal and a wavelet branch, each with a squeeze-and-excitation gate."""

import torch
from braindecode.models.base import EEGModuleMixin
from braindecode.modules import CombinedConv
from torch import Tensor, nn

from mieeg_bench.models.checks import check_length

_STEM_MAPS, _WAVELET_MAPS, _MAPS = 25, 10, 100
_KERNEL, _POOL = 11, 3
_LEVELS = 4
_MIN_TIMES = 481  # leaves one step after the four convolutions and pools
_LOW_PASS = (
    -0.0105974018, 0.0328830117, 0.0308413818, -0.1870348117,
    -0.0279837694, 0.6308807679, 0.7148465706, 0.2303778133,
)  # fmt: skip


class TSSEFFNet(EEGModuleMixin, nn.Module):
    """Temporal-spectral squeeze-and-excitation feature fusion network.

    From "A Temporal-Spectral-Based Squeeze-and-Excitation Feature Fusion Network for Motor Imagery
    EEG Decoding". Its kernels are counted in samples, and were designed for 250 Hz::

        stem          temporal and spatial filters                   (batch, 25, times - 10)
        temporal      three convolutions with pools, and a gate      (batch, 100, steps)
        spectral      five wavelet bands, a gate and a convolution   (batch, 100, 1)
        final_layer   a convolution across both                      (batch, classes)

    The wavelet filters are the Daubechies-4 pair, so the bands move with the rate. The authors'
    code overwrites them with random values. As released, 20,000 weights of the temporal branch's
    last convolution are idle.

    Parameters
    ----------
    drop_prob : float
        Dropout before each convolution of the temporal branch.
    activation : type of nn.Module
        Activation after each batch normalisation, and inside the gates.
    """

    n_chans: int
    n_outputs: int
    n_times: int

    def __init__(
        self,
        n_chans: int | None = None,
        n_outputs: int | None = None,
        n_times: int | None = None,
        sfreq: float | None = None,
        chs_info: list[dict] | None = None,
        input_window_seconds: float | None = None,
        *,
        drop_prob: float = 0.5,
        activation: type[nn.Module] = nn.ELU,
    ) -> None:
        super().__init__(n_outputs, n_chans, chs_info, n_times, input_window_seconds, sfreq)
        check_length("TSSEFFNet", self.n_times, _MIN_TIMES)

        def unit(n_in: int) -> nn.Sequential:
            return nn.Sequential(
                nn.Dropout(drop_prob),
                nn.Conv1d(n_in, _MAPS, _KERNEL, bias=False),
                nn.BatchNorm1d(_MAPS),
                activation(),
                nn.MaxPool1d(_POOL),
            )

        self.stem = nn.Sequential(
            CombinedConv(self.n_chans, _STEM_MAPS, _STEM_MAPS, _KERNEL, bias_spat=False),
            nn.Flatten(2),
            nn.BatchNorm1d(_STEM_MAPS),
            activation(),
        )
        self.temporal = nn.Sequential(
            nn.MaxPool1d(_POOL),
            unit(_STEM_MAPS),
            unit(_MAPS),
            unit(_MAPS),
            _Gate(_MAPS, activation),
            # As released: the three taps lie across an axis of size one, not along time.
            nn.Unflatten(2, (1, -1)),
            nn.Conv2d(_MAPS, _MAPS, (3, 1), padding=(1, 0)),
            nn.Flatten(2),
            nn.BatchNorm1d(_MAPS),
            activation(),
        )
        n_band_maps = (_LEVELS + 1) * _WAVELET_MAPS
        self.spectral = nn.Sequential(
            nn.Conv1d(_STEM_MAPS, _WAVELET_MAPS, 1),
            _WaveletBands(),
            _Gate(n_band_maps, activation),
            nn.Conv1d(n_band_maps, _MAPS, 7),
            nn.BatchNorm1d(_MAPS),
            activation(),
            nn.MaxPool1d(_POOL),
            nn.AdaptiveAvgPool1d(1),
        )
        length = self.n_times
        for _ in range(4):
            length = (length - _KERNEL + 1) // _POOL
        self.final_layer = nn.Conv1d(_MAPS, self.n_outputs, length + 1)
        for layer in self.modules():
            if isinstance(layer, nn.Conv1d | nn.Conv2d):
                nn.init.xavier_uniform_(layer.weight)

    def forward(self, x: Tensor) -> Tensor:
        """Map trials (batch, channels, times) to logits (batch, classes)."""
        maps = self.stem(x.mT[:, None])
        fused = torch.cat([self.temporal(maps), self.spectral(maps)], dim=2)
        return self.final_layer(fused).squeeze(2)


class _WaveletBands(nn.Module):
    """Stack a4, d4, d3, d2 and d1 of each map, all averaged to the length of a4."""

    def __init__(self) -> None:
        super().__init__()
        self.level = WaveletLevel(_WAVELET_MAPS)

    def forward(self, x: Tensor) -> Tensor:
        details = []
        for _ in range(_LEVELS):
            x, detail = self.level(x)
            details.append(detail)
        pooled = [nn.functional.adaptive_avg_pool1d(detail, x.shape[2]) for detail in details]
        return torch.cat([x, *reversed(pooled)], dim=1)


class _Gate(nn.Module):
    """Squeeze-and-excitation: scale each map of (batch, maps, times) by all maps' means."""

    def __init__(self, n_maps: int, activation: type[nn.Module]) -> None:
        super().__init__()
        self.excitation = nn.Sequential(
            nn.Linear(n_maps, n_maps // 8, bias=False),
            activation(),
            nn.Linear(n_maps // 8, n_maps, bias=False),
            nn.Sigmoid(),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x * self.excitation(x.mean(2))[..., None]


class WaveletLevel(nn.Module):
    """Split (batch, maps, times) into approximation and detail, with circular borders."""

    def __init__(self, n_maps: int) -> None:
        super().__init__()
        low = torch.tensor(_LOW_PASS)
        high = low.flip(0) * torch.tensor([-1.0, 1.0]).repeat(len(low) // 2)
        # torch correlates, so the taps are reversed. The published count includes them.
        filters = torch.stack([low, high]).flip(1).repeat(n_maps, 1)[:, None]
        self.filters = nn.Parameter(filters, requires_grad=False)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        padded = nn.functional.pad(x, (3, 3), mode="circular")
        both = nn.functional.conv1d(padded, self.filters, stride=2, groups=x.shape[1])
        return both[:, 0::2], both[:, 1::2]
