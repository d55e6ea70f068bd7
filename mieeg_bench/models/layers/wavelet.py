"""One level of the Daubechies-4 wavelet transform."""

import torch
from torch import Tensor, nn

_LOW_PASS = (
    -0.0105974018, 0.0328830117, 0.0308413818, -0.1870348117,
    -0.0279837694, 0.6308807679, 0.7148465706, 0.2303778133,
)  # fmt: skip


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
