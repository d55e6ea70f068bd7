"""MI-MBFT's blocks, in the order of the paper's figure. Tokens are (batch, tokens, width)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_EXPANSION = 4


class TemporalSpatialConv(nn.Module):
    """Map (batch, channels, times) to (batch, maps, times): temporal filters, then spatial ones."""

    def __init__(self, n_chans: int, n_filters: int, length: int, n_maps: int) -> None:
        super().__init__()
        self.pad = nn.ZeroPad1d(((length - 1) // 2, length // 2))
        self.temporal = nn.Conv2d(1, n_filters, (1, length))
        self.spatial = nn.Conv2d(n_filters, n_maps, (n_chans, 1))

    def forward(self, x: Tensor) -> Tensor:
        return self.spatial(self.temporal(self.pad(x)[:, None])).squeeze(2)


class Excitation(nn.Module):
    """Scale each map of (batch, maps, times) by a gate computed from all maps' means."""

    def __init__(self, n_maps: int, ratio: int) -> None:
        super().__init__()
        n_hidden = max(1, n_maps // ratio)
        self.gate = nn.Sequential(
            nn.Linear(n_maps, n_hidden), nn.ReLU(), nn.Linear(n_hidden, n_maps), nn.Sigmoid()
        )

    def forward(self, maps: Tensor) -> Tensor:
        return maps * self.gate(maps.mean(2))[..., None]


class PatchEmbedding(nn.Module):
    """Map (batch, maps, times) to tokens (batch, times // patch, width) with learned positions."""

    def __init__(self, n_maps: int, n_times: int, patch: int, width: int) -> None:
        super().__init__()
        self.patch = patch
        self.projection = nn.Linear(n_maps * patch, width)
        # Positions start as slow cosines. Small random ones drown in the patches, and the mean over
        # time then hides anything locked to the cue for hundreds of steps.
        n_tokens = n_times // patch
        times = (torch.arange(n_tokens)[:, None] + 0.5) / n_tokens
        self.positions = nn.Parameter(torch.cos(torch.pi * times * torch.linspace(1, 10, width)))

    def forward(self, maps: Tensor) -> Tensor:
        # A convolution whose stride is its length is a linear layer on each patch.
        patches = maps[..., : len(self.positions) * self.patch].unflatten(2, (-1, self.patch))
        return self.projection(patches.transpose(1, 2).flatten(2)) + self.positions


class SelfAttention(nn.Module):
    """Multi-head self-attention without dropout on its weights, which need not be stored."""

    def __init__(self, width: int, n_heads: int) -> None:
        super().__init__()
        self.n_heads = n_heads
        self.qkv = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        queries, keys, values = self._heads(tokens)
        mixed = F.scaled_dot_product_attention(queries, keys, values)
        return self.output(mixed.transpose(1, 2).flatten(2))

    def weights(self, tokens: Tensor) -> Tensor:
        """Return the attention (batch, heads, queries, keys). Rows sum to one."""
        queries, keys, _ = self._heads(tokens)
        return (queries @ keys.mT / keys.shape[-1] ** 0.5).softmax(-1)

    def _heads(self, tokens: Tensor) -> tuple[Tensor, ...]:
        """Return queries, keys and values, each (batch, heads, tokens, width // heads)."""
        return self.qkv(tokens).unflatten(2, (3, self.n_heads, -1)).transpose(1, 3).unbind(2)


class EncoderLayer(nn.Module):
    """A pre-norm transformer layer: self-attention and a feed-forward, each with a residual."""

    def __init__(self, width: int, n_heads: int, drop_prob: float) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.attention = SelfAttention(width, n_heads)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, _EXPANSION * width),
            nn.GELU(),
            nn.Dropout(drop_prob),
            nn.Linear(_EXPANSION * width, width),
        )
        self.dropout = nn.Dropout(drop_prob)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.dropout(self.attention(self.attention_norm(tokens)))
        return tokens + self.dropout(self.feed_forward(tokens))
