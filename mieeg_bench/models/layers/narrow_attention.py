"""Attention for very narrow heads, compiled for the CPU.

torch multiplies matrices along the head's width, which leaves most of a vector register idle at
a width of 2 or 4. Here every inner loop runs along the queries, and no score is stored.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import scaled_dot_product_attention

from mieeg_bench.models.layers.compiled import LOG2_E, compiled, exp2

Array = NDArray[np.float32]

_MAX_WIDTH = 4  # wider heads suit torch's own kernel
_LANES = 32  # queries are padded to a multiple of this, so that no loop has a scalar tail


def self_attention(qkv: Tensor) -> Tensor:
    """Return softmax(q kᵀ / √width) v for each head.

    Maps (batch, tokens, 3, heads, width) to (batch, tokens, heads, width).
    """
    if qkv.is_cpu and qkv.dtype == torch.float32 and qkv.shape[-1] <= _MAX_WIDTH:
        return _NarrowAttention.apply(qkv.contiguous())
    return scaled_dot_product_attention(*qkv.permute(2, 0, 3, 1, 4)).transpose(1, 2)


class _NarrowAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, qkv: Tensor) -> Tensor:
        output, log_sums = map(torch.from_numpy, _forward(qkv.detach().numpy(), _dims(qkv)))
        ctx.save_for_backward(qkv, output, log_sums)
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        qkv, output, log_sums = ctx.saved_tensors
        arrays = [t.detach().contiguous().numpy() for t in (qkv, output, log_sums, gradient)]
        return torch.from_numpy(_backward(*arrays, _dims(qkv)))


def _dims(qkv: Tensor) -> tuple[int, ...]:
    """A tuple's length is part of its type, so loops over it are unrolled for each width."""
    return (0,) * qkv.shape[-1]


@compiled
def _forward(qkv: Array, dims: tuple[int, ...]) -> tuple[Array, Array]:
    """Return the output, and the base-2 logarithm of each softmax's denominator."""
    n_trials, n_tokens, _, n_heads, _ = qkv.shape
    width, n_padded = len(dims), -(-n_tokens // _LANES) * _LANES
    scale = np.float32(LOG2_E / np.sqrt(width))
    output = np.empty((n_trials, n_tokens, n_heads, width), np.float32)
    log_sums = np.empty((n_trials, n_heads, n_tokens), np.float32)
    queries = np.zeros((width, n_padded), np.float32)
    mixed = np.empty_like(queries)
    peak, total = np.empty(n_padded, np.float32), np.empty(n_padded, np.float32)
    for trial, head in np.ndindex(n_trials, n_heads):
        for i, d in np.ndindex(n_tokens, width):
            queries[d, i] = scale * qkv[trial, i, 0, head, d]
        peak[:], total[:], mixed[:] = -np.inf, 0, 0
        for j in range(n_tokens):
            for i in range(n_padded):
                score = np.float32(0)
                for d in range(width):
                    score += queries[d, i] * qkv[trial, j, 1, head, d]
                peak[i] = max(peak[i], score)
        for j in range(n_tokens):
            for i in range(n_padded):
                score = np.float32(0)
                for d in range(width):
                    score += queries[d, i] * qkv[trial, j, 1, head, d]
                weight = exp2(score - peak[i])
                total[i] += weight
                for d in range(width):
                    mixed[d, i] += weight * qkv[trial, j, 2, head, d]
        for i in range(n_tokens):
            log_sums[trial, head, i] = peak[i] + np.log2(total[i])
            for d in range(width):
                output[trial, i, head, d] = mixed[d, i] / total[i]
    return output, log_sums


@compiled
def _backward(
    qkv: Array, output: Array, log_sums: Array, gradient: Array, dims: tuple[int, ...]
) -> Array:
    """Return the gradient of `qkv`. The weights are computed again, one key at a time."""
    n_trials, n_tokens, _, n_heads, _ = qkv.shape
    width, n_padded = len(dims), -(-n_tokens // _LANES) * _LANES
    scale = np.float32(LOG2_E / np.sqrt(width))
    d_qkv = np.empty_like(qkv)
    queries = np.zeros((width, n_padded), np.float32)
    d_output, d_queries = np.zeros_like(queries), np.zeros_like(queries)
    log_sum, expected = np.zeros(n_padded, np.float32), np.zeros(n_padded, np.float32)
    weights, d_scores = np.empty_like(log_sum), np.empty_like(log_sum)
    for trial, head in np.ndindex(n_trials, n_heads):
        expected[:], d_queries[:] = 0, 0
        for i in range(n_tokens):
            log_sum[i] = log_sums[trial, head, i]
            for d in range(width):
                queries[d, i] = scale * qkv[trial, i, 0, head, d]
                d_output[d, i] = gradient[trial, i, head, d]
                expected[i] += gradient[trial, i, head, d] * output[trial, i, head, d]
        for j in range(n_tokens):
            for i in range(n_padded):
                score, d_weight = np.float32(0), np.float32(0)
                for d in range(width):
                    score += queries[d, i] * qkv[trial, j, 1, head, d]
                    d_weight += d_output[d, i] * qkv[trial, j, 2, head, d]
                weight = exp2(score - log_sum[i])
                weights[i], d_scores[i] = weight, weight * (d_weight - expected[i])
            for d in range(width):
                key, d_key, d_value = qkv[trial, j, 1, head, d], np.float32(0), np.float32(0)
                for i in range(n_padded):
                    d_queries[d, i] += d_scores[i] * key
                    d_key += d_scores[i] * queries[d, i]
                    d_value += weights[i] * d_output[d, i]
                d_qkv[trial, j, 1, head, d] = d_key / LOG2_E
                d_qkv[trial, j, 2, head, d] = d_value
        for i, d in np.ndindex(n_tokens, width):
            d_qkv[trial, i, 0, head, d] = d_queries[d, i] / np.sqrt(width)
    return d_qkv
