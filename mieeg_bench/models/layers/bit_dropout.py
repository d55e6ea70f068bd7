"""Dropout that spends 16 random bits on an element."""

import torch
from torch import Tensor, nn

_LEVELS = 2**16


class BitDropout(nn.Dropout):
    """`nn.Dropout` with cheaper masks on the CPU, where drawing numbers is most of its cost.

    One 64-bit draw serves four elements, so the rate is rounded to a multiple of 1 / 65536.
    """

    def forward(self, x: Tensor) -> Tensor:
        n_dropped = round(self.p * _LEVELS)
        if not (self.training and x.is_cpu and 0 < n_dropped < _LEVELS):
            return super().forward(x)
        words = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = words.view(torch.int16)[: x.numel()].view(x.shape)
        # Clamping gives 0 or 1 without a boolean tensor, which converts slowly.
        first_kept = n_dropped - _LEVELS // 2
        kept = draws.clamp_(first_kept - 1, first_kept).sub_(first_kept - 1)
        return x * kept.to(x.dtype).mul_(_LEVELS / (_LEVELS - n_dropped))
