"""MI-MBFT's merged convolution and its encoder layer. Tokens are (batch, tokens, width)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mieeg_bench.models.layers.fast import (
    BitDropout,
    FastGELU,
    FastLinear,
    long_conv1d,
    self_attention,
)

_EXPANSION = 4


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
        return long_conv1d(x, kernel).contiguous() + bias[:, None]


class SelfAttention(nn.Module):
    """Multi-head self-attention without dropout on its weights, which need not be stored."""

    def __init__(self, width: int, n_heads: int) -> None:
        super().__init__()
        self.n_heads = n_heads
        self.qkv = FastLinear(width, 3 * width)
        self.output = FastLinear(width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.output(self_attention(self._heads(tokens)).flatten(2))

    def weights(self, tokens: Tensor) -> Tensor:
        """Return the attention (batch, heads, queries, keys). Rows sum to one."""
        queries, keys, _ = self._heads(tokens).permute(2, 0, 3, 1, 4)
        return (queries @ keys.mT / keys.shape[-1] ** 0.5).softmax(-1)

    def _heads(self, tokens: Tensor) -> Tensor:
        return self.qkv(tokens).unflatten(2, (3, self.n_heads, -1))


class EncoderLayer(nn.Module):
    def __init__(self, width: int, n_heads: int, drop_prob: float) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.attention = SelfAttention(width, n_heads)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            FastLinear(width, _EXPANSION * width),
            FastGELU(),
            BitDropout(drop_prob),
            FastLinear(_EXPANSION * width, width),
        )
        self.dropout = BitDropout(drop_prob)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.dropout(self.attention(self.attention_norm(tokens)))
        return tokens + self.dropout(self.feed_forward(tokens))
