"""MSCFormer: convolutions at three time scales, read by a transformer."""

import torch
from braindecode.models.base import EEGModuleMixin
from torch import Tensor, nn

from mieeg_bench.errors import InputError

_DESIGN_SFREQ = 250
_KERNELS = (85, 65, 45)
_BRANCH_MAPS = 16
_WIDTH = len(_KERNELS) * _BRANCH_MAPS
_HEADS, _DEPTH = 8, 5
_POSITIONS = 100
_POSITION_DROP, _ENCODER_DROP, _FINAL_DROP = 0.1, 0.5, 0.25


class MSCFormer(EEGModuleMixin, nn.Module):
    """Multi-scale convolutional transformer.

    From "Multi-scale convolutional transformer network for motor imagery brain-computer interface".
    It needs `sfreq`: kernels and pool keep their durations at every rate. For T samples::

        branches      three of temporal and spatial filters, then a pool   (batch, 48, T // pool)
        encoder       a class token and positions, five blocks             (batch, tokens, 48)
        final_layer   linear, on the class token                           (batch, classes)

    The authors train on unfiltered trials at 250 Hz, with three synthetic trials for each real one.
    They z-score all channels together, and choose the epoch by validation accuracy. Our training
    z-scores each channel, and validates by the loss.

    Parameters
    ----------
    pool_size : int
        Samples at 250 Hz that make one token. The authors use 44 for BCI IV 2a and 52 for 2b.
    drop_prob : float
        Dropout after the pool. The authors use 0.5 within a subject and 0.25 across subjects.
    activation : type of nn.Module
        Activation in the convolutional branches.
    """

    n_chans: int
    n_outputs: int
    n_times: int
    sfreq: float

    def __init__(
        self,
        n_chans: int | None = None,
        n_outputs: int | None = None,
        n_times: int | None = None,
        sfreq: float | None = None,
        chs_info: list[dict] | None = None,
        input_window_seconds: float | None = None,
        *,
        pool_size: int = 44,
        drop_prob: float = 0.5,
        activation: type[nn.Module] = nn.ELU,
    ) -> None:
        super().__init__(n_outputs, n_chans, chs_info, n_times, input_window_seconds, sfreq)
        scale = self.sfreq / _DESIGN_SFREQ
        pool = round(pool_size * scale)
        if not 1 <= pool <= self.n_times:
            raise InputError(
                f"MSCFormer pools {pool} samples into a token, and the trials have {self.n_times}. "
                "Change the window or pool_size."
            )
        self.branches = nn.ModuleList(
            nn.Sequential(
                TemporalSpatial(self.n_chans, 2 * int(kernel * scale / 2) + 1),
                nn.BatchNorm1d(_BRANCH_MAPS),
                activation(),
                nn.AvgPool1d(pool),
                nn.Dropout(drop_prob),
            )
            for kernel in _KERNELS
        )
        n_positions = max(_POSITIONS, self.n_times // pool + 1)
        self.positions = nn.Parameter(torch.randn(n_positions, _WIDTH))
        self.encoder = nn.Sequential(
            nn.Dropout(_POSITION_DROP), *(_EncoderBlock() for _ in range(_DEPTH))
        )
        self.dropout = nn.Dropout(_FINAL_DROP)
        self.final_layer = nn.Linear(_WIDTH, self.n_outputs)

    def forward(self, x: Tensor) -> Tensor:
        """Map trials (batch, channels, times) to logits (batch, classes)."""
        maps = torch.cat([branch(x) for branch in self.branches], dim=1)
        tokens = nn.functional.pad(maps, (1, 0)).mT  # the class token is zero, and comes first
        encoded = self.encoder(tokens * _WIDTH**0.5 + self.positions[: tokens.shape[1]])
        return self.final_layer(self.dropout(encoded[:, 0]))


class TemporalSpatial(nn.Module):
    """A temporal convolution, then one spatial filter for each map.

    The two commute. With the spatial filter first, each map convolves one row, not every channel.
    """

    def __init__(self, n_chans: int, kernel: int) -> None:
        super().__init__()
        self.temporal = nn.Conv2d(1, _BRANCH_MAPS, (1, kernel), padding="same")
        self.spatial = nn.Conv2d(_BRANCH_MAPS, _BRANCH_MAPS, (n_chans, 1), groups=_BRANCH_MAPS)

    def forward(self, x: Tensor) -> Tensor:
        assert self.temporal.bias is not None and self.spatial.bias is not None
        filters = self.spatial.weight.flatten(1)
        bias = self.temporal.bias * filters.sum(1) + self.spatial.bias
        kernels = self.temporal.weight[:, 0]
        return nn.functional.conv1d(filters @ x, kernels, bias, padding="same", groups=_BRANCH_MAPS)


class _EncoderBlock(nn.Module):
    """A post-norm block whose attention divides by the root of the whole width, not a head's."""

    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Linear(_WIDTH, 3 * _WIDTH)
        self.output = nn.Linear(_WIDTH, _WIDTH)
        self.attention_norm = nn.LayerNorm(_WIDTH)
        self.feed_forward = nn.Sequential(
            nn.Linear(_WIDTH, 4 * _WIDTH),
            nn.GELU(),
            nn.Dropout(_ENCODER_DROP),
            nn.Linear(4 * _WIDTH, _WIDTH),
        )
        self.feed_forward_norm = nn.LayerNorm(_WIDTH)
        self.dropout = nn.Dropout(_ENCODER_DROP)

    def forward(self, tokens: Tensor) -> Tensor:
        heads = self.qkv(tokens).unflatten(2, (3, _HEADS, -1))
        queries, keys, values = heads.permute(2, 0, 3, 1, 4)
        weights = self.dropout((queries @ keys.mT / _WIDTH**0.5).softmax(-1))
        attended = self.output((weights @ values).transpose(1, 2).flatten(2))
        tokens = self.attention_norm(tokens + self.dropout(attended))
        return self.feed_forward_norm(tokens + self.dropout(self.feed_forward(tokens)))
