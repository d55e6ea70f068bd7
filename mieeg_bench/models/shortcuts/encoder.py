"""Conformer's transformer on the compiled layers. Tokens are (batch, tokens, width)."""

from collections.abc import Iterable
from typing import Any

import torch
from braindecode.modules import FeedForwardBlock, MultiHeadAttention
from torch import Tensor, nn
from torch.nn.functional import linear

from mieeg_bench.models.layers.fast import bit_dropout, self_attention


def encode(blocks: Any, tokens: Tensor) -> Tensor:
    """Return `blocks(tokens)`. In float32, dropout draws other masks than the stock layers do."""
    for block in blocks:
        for residual in block:
            tokens = _run(residual.fn, tokens) + tokens
    return tokens


def _run(layers: Iterable[nn.Module], x: Tensor) -> Tensor:
    for layer in layers:
        if type(layer) is MultiHeadAttention:
            x = _attend(layer, x)
        elif type(layer) is FeedForwardBlock:
            x = _run(layer.children(), x)
        elif type(layer) is nn.Dropout and layer.training:
            x = bit_dropout(x, layer.p)
        else:
            x = layer(x)
    return x


def _attend(layer: MultiHeadAttention, tokens: Tensor) -> Tensor:
    parts = layer.queries, layer.keys, layer.values
    weight, bias = torch.cat([p.weight for p in parts]), torch.cat([p.bias for p in parts])
    qkv = linear(tokens, weight, bias).unflatten(2, (3, layer.num_heads, -1))
    mixed = self_attention(qkv, layer.att_drop if layer.training else 0.0).flatten(2)
    return layer.projection(mixed)
