"""MI-MBFT: transformers at four time scales, fused by attention."""

from collections import OrderedDict
from collections.abc import Sequence
from numbers import Integral

import torch
from braindecode.models.base import EEGModuleMixin
from torch import Tensor, nn
from torch.nn import functional as F

from mieeg_bench.errors import InputError
from mieeg_bench.models.checks import check_drop_prob, check_length, check_subset
from mieeg_bench.models.hooks import record
from mieeg_bench.models.mbft.layers import (
    EncoderLayer,
    Excitation,
    PatchEmbedding,
    SelfAttention,
    TemporalSpatialConv,
)

# Each branch's patch length in samples, and its width.
BRANCHES = {"high": (5, 10), "mid1": (10, 20), "mid2": (20, 40), "low": (40, 80)}

_N_FILTERS = 40
_FILTER_LENGTH = 50
_N_MAPS = 16
_FUSION_WIDTH = 80


class MBFT(EEGModuleMixin, nn.Module):
    """Multi-branch and fusion transformer [1]. Sizes are in samples; the paper's rate is 250 Hz.

    For T samples, and a branch with patches of P samples and width W:

        initial_features
            convolution   40 temporal filters of 50 taps, 16 spatial filters   (batch, 16, T)
            excitation    squeeze-and-excitation over the maps                 (batch, 16, T)
        branches          P = 5, 10, 20, 40 and W = 10, 20, 40, 80
                          patch embedding, then pre-norm encoder layers [2]    (batch, T // P, W)
                          mean over time, interpolated to width 80             (batch, 80)
        fusion            self-attention among the branches                    (batch, 4, 80)
        final_layer       mean over the branches, layer norm, linear           (batch, classes)

    A branch leaves out the samples after its last whole patch. Positions are learned, so the
    network takes only the length that it was built for.

    `forward` returns the fused logits. `training_logits(x)` stacks each branch's and then the fused
    ones, and the paper's loss is the sum of their cross-entropies. After `eval()`,
    `attention_maps(x)` returns the attention of each branch and of the fusion.

    Parameters
    ----------
    temporal_spatial : bool
        Start with the two convolutions. Without them the excitation sees the channels.
    excitation : bool
        Weigh the maps by squeeze-and-excitation.
    excitation_ratio : int
        Maps per hidden unit of the excitation.
    branches : sequence of "high", "mid1", "mid2", "low"
        The branches to use. Their patches are 5, 10, 20 and 40 samples long. With one branch, the
        fusion and both heads stay.
    depth : int
        Encoder layers in a branch.
    branch_heads : int
        Attention heads in a branch. It must divide each branch's width: 10, 20, 40, 80.
    fusion_attention : bool
        Fuse the branches by self-attention. Without it they are only stacked.
    fusion_heads : int
        Attention heads in the fusion. It must divide 80.
    branch_losses : bool
        Give each branch a classification head of its own for `training_logits`.
    drop_prob : float
        Dropout after the convolutions, on the residual branches and in the feed-forwards.
    activation : type of nn.Module
        Activation after the convolutions.

    References
    ----------
    [1] Luo, Cheng, Wang, Du, Wang and Li, "MI-MBFT: Superior Motor Imagery Decoding of Raw EEG
    Data Based on a Multi-Branch and Fusion Transformer Framework".

    [2] Vaswani and others (2017), "Attention Is All You Need", NeurIPS 30.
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
        temporal_spatial: bool = True,
        excitation: bool = True,
        excitation_ratio: int = 4,
        branches: Sequence[str] = tuple(BRANCHES),
        depth: int = 3,
        branch_heads: int = 5,
        fusion_attention: bool = True,
        fusion_heads: int = 8,
        branch_losses: bool = True,
        drop_prob: float = 0.5,
        activation: type[nn.Module] = nn.ELU,
    ) -> None:
        super().__init__(n_outputs, n_chans, chs_info, n_times, input_window_seconds, sfreq)
        check_subset("branches", branches, BRANCHES)
        sizes = {name: size for name, size in BRANCHES.items() if name in branches}
        patches, widths = zip(*sizes.values(), strict=True)
        check_length("MBFT", self.n_times, max(patches))
        _check_counts(depth=depth, excitation_ratio=excitation_ratio)
        _check_heads("branch_heads", branch_heads, min(widths))
        _check_heads("fusion_heads", fusion_heads, _FUSION_WIDTH)
        check_drop_prob(drop_prob)

        n_maps = _N_MAPS if temporal_spatial else self.n_chans
        layers: OrderedDict[str, nn.Module] = OrderedDict()
        if temporal_spatial:
            layers.update(
                convolution=TemporalSpatialConv(self.n_chans, _N_FILTERS, _FILTER_LENGTH, n_maps),
                norm=nn.BatchNorm1d(n_maps),
                activation=activation(),
                dropout=nn.Dropout(drop_prob),
            )
        if excitation:
            layers.update(excitation=Excitation(n_maps, excitation_ratio))
        self.initial_features = nn.Sequential(layers)

        self.branches = nn.ModuleDict()
        self.branch_classifiers = nn.ModuleDict()
        for name, (patch, width) in sizes.items():
            self.branches[name] = nn.Sequential(
                PatchEmbedding(n_maps, self.n_times, patch, width),
                *(EncoderLayer(width, branch_heads, drop_prob) for _ in range(depth)),
            )
            if branch_losses:
                self.branch_classifiers[name] = _classifier(width, self.n_outputs)
        self.fusion = (
            SelfAttention(_FUSION_WIDTH, fusion_heads) if fusion_attention else nn.Identity()
        )
        self.final_layer = _classifier(_FUSION_WIDTH, self.n_outputs)

    def forward(self, x: Tensor) -> Tensor:
        """Map trials (batch, channels, times) to the fused logits (batch, classes)."""
        return self._fused_logits(self._branch_means(x))

    def training_logits(self, x: Tensor) -> Tensor:
        """Return (heads, batch, classes), the fused head last. The loss sums over the heads."""
        means = self._branch_means(x)
        logits = [classify(means[name]) for name, classify in self.branch_classifiers.items()]
        return torch.stack([*logits, self._fused_logits(means)])

    def attention_maps(self, x: Tensor) -> dict[str, Tensor]:
        """Return the attention (batch, layers, heads, queries, keys) of each branch and "fusion".

        Call `eval()` first, or dropout changes the maps.
        """
        inputs, _ = record(self, x, (m for m in self.modules() if isinstance(m, SelfAttention)))
        maps = {
            name: [m.weights(inputs[m]) for m in part.modules() if isinstance(m, SelfAttention)]
            for name, part in (*self.branches.items(), ("fusion", self.fusion))
        }
        return {name: torch.stack(layers, dim=1) for name, layers in maps.items() if layers}

    def _branch_means(self, x: Tensor) -> dict[str, Tensor]:
        if x.shape[1:] != (self.n_chans, self.n_times):
            raise InputError(
                f"This MBFT takes trials (batch, {self.n_chans}, {self.n_times}), not "
                f"{tuple(x.shape)}. Build it with the trials' n_chans and n_times."
            )
        maps = self.initial_features(x)
        return {name: branch(maps).mean(1) for name, branch in self.branches.items()}

    def _fused_logits(self, means: dict[str, Tensor]) -> Tensor:
        rows = [F.interpolate(m[:, None], _FUSION_WIDTH, mode="linear") for m in means.values()]
        return self.final_layer(self.fusion(torch.cat(rows, dim=1)).mean(1))


def _classifier(width: int, n_outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, n_outputs))


def _check_counts(**counts: int) -> None:
    for name, value in counts.items():
        if not isinstance(value, Integral) or value < 1:
            raise InputError(f"{name} is {value!r}. Give a whole number of at least 1.")


def _check_heads(name: str, n_heads: int, width: int) -> None:
    divisors = [n for n in range(1, width + 1) if width % n == 0]
    if not isinstance(n_heads, Integral) or n_heads not in divisors:
        raise InputError(
            f"{name} is {n_heads!r}, which does not divide the width {width}. "
            f"Choose from: {', '.join(map(str, divisors))}."
        )
