"""Attention for narrow heads, compiled for the CPU.

torch multiplies matrices along the head's width, which leaves most of a vector register idle at
a small width. Here every inner loop runs along the queries, and no score is stored.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from mieeg_bench.kernels.compiler import Array, compiled
from mieeg_bench.kernels.dropout import dropout
from mieeg_bench.kernels.vectors import (
    WIDTH,
    as_exponent,
    larger,
    load,
    registers,
    spread,
    store,
    total,
)

_LOG2_E = float(1 / np.log(2))
# Chebyshev interpolant of 2ˣ on [-1/2, 1/2], from the highest power down.
_SERIES = (
    0.000154614447, 0.00134004282, 0.00961805668, 0.0555032723, 0.240226509, 0.693147207, 1.0,
)  # fmt: skip
_FLOOR = -64  # weights below 2⁻⁶⁴ vanish in any sum, and subnormals are slow


def self_attention(qkv: Tensor, drop_prob: float) -> Tensor:
    """Map float32 (batch, tokens, 3, heads, width) to (batch, tokens, heads, width)."""
    if qkv.ndim != 5 or qkv.shape[2] != 3 or qkv.dtype != torch.float32:
        raise ValueError(
            "Attention needs float32 (batch, tokens, 3, heads, width), "
            f"not {qkv.dtype} {tuple(qkv.shape)}."
        )
    n_trials, n_tokens, _, n_heads, _ = qkv.shape
    mask = None
    if drop_prob:
        ones = qkv.new_ones(n_trials, n_heads, n_tokens, _padded(n_tokens))  # keys, then queries
        mask = dropout(ones, drop_prob).numpy()
    return _NarrowAttention.apply(qkv.contiguous(), mask)


class _NarrowAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, qkv: Tensor, mask: Array | None) -> Tensor:
        n_trials, n_tokens, _, n_heads, width = qkv.shape
        output = qkv.new_empty(n_trials, n_tokens, n_heads, width)
        softmax = qkv.new_empty(n_trials, n_heads, 2, n_tokens)
        _forward(*(t.detach().numpy() for t in (qkv, output, softmax)), mask, *_workspace(qkv))
        ctx.mask = mask
        ctx.save_for_backward(qkv, output, softmax)
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        qkv, output, softmax = ctx.saved_tensors
        d_qkv = torch.empty_like(qkv)
        tensors = qkv, output, softmax, gradient.contiguous(), d_qkv
        _backward(*(t.detach().numpy() for t in tensors), ctx.mask, *_workspace(qkv))
        return d_qkv, None


def _padded(n_tokens: int) -> int:
    return n_tokens + -n_tokens % WIDTH


def _workspace(qkv: Tensor) -> tuple[Array, tuple[int, ...]]:
    """Return rows of whole vectors, which torch aligns and Numba would not, and the heads' width.

    The width is a tuple's length. That is part of its type, so loops over it are unrolled.
    """
    n_tokens, width = qkv.shape[1], qkv.shape[-1]
    return qkv.new_zeros(4, max(width, 2), _padded(n_tokens)).numpy(), (0,) * width


@compiled
def _exp2(x: Any) -> Any:
    """Return 2ˣ for a vector of x ≤ 1, to float32 precision. The C library would not vectorise."""
    x = larger(spread(np.float32(_FLOOR)), x)
    # Adding this rounds to a whole number, and leaves it in the lowest bits as a biased exponent.
    shift = spread(np.float32(1.5 * 2**23 + 127))
    shifted = x + shift
    rest, value = x - (shifted - shift), spread(np.float32(_SERIES[0]))
    for power in range(1, len(_SERIES)):
        value = value * rest + spread(np.float32(_SERIES[power]))
    return value * as_exponent(shifted)


@compiled
def _forward(
    qkv: Array,
    output: Array,
    softmax: Array,
    mask: Array | None,
    work: Array,
    dims: tuple[int, ...],
) -> None:
    """Fill in the output, and each softmax's largest score and inverse denominator."""
    n_trials, n_tokens, _, n_heads, _ = qkv.shape
    width, n_padded, zero = len(dims), work.shape[2], spread(np.float32(0))
    scale = np.float32(_LOG2_E / np.sqrt(width))
    queries, mixed, peaks, sums = work[0], work[1], work[2, 0], work[2, 1]
    query, mix = registers(zero, dims), registers(zero, dims)
    for trial, head in np.ndindex(n_trials, n_heads):
        for i in range(n_tokens):
            for d in range(width):
                queries[d, i] = scale * qkv[trial, i, 0, head, d]
        for i in range(0, n_padded, WIDTH):
            peak, weights = spread(np.float32(-np.inf)), zero
            for d in range(width):
                query[d], mix[d] = load(queries, (d, i)), zero
            for j in range(n_tokens):
                score = zero
                for d in range(width):
                    score += query[d] * spread(qkv[trial, j, 1, head, d])
                peak = larger(peak, score)
            for j in range(n_tokens):
                score = zero
                for d in range(width):
                    score += query[d] * spread(qkv[trial, j, 1, head, d])
                weight = _exp2(score - peak)
                weights += weight
                if mask is not None:
                    weight = weight * load(mask, (trial, head, j, i))
                for d in range(width):
                    mix[d] += weight * spread(qkv[trial, j, 2, head, d])
            store(peaks, (i,), peak)
            store(sums, (i,), weights)
            for d in range(width):
                store(mixed, (d, i), mix[d])
        for i in range(n_tokens):
            share = np.float32(1) / sums[i]
            softmax[trial, head, 0, i], softmax[trial, head, 1, i] = peaks[i], share
            for d in range(width):
                output[trial, i, head, d] = mixed[d, i] * share


@compiled
def _backward(
    qkv: Array,
    output: Array,
    softmax: Array,
    gradient: Array,
    d_qkv: Array,
    mask: Array | None,
    work: Array,
    dims: tuple[int, ...],
) -> None:
    """Fill in `d_qkv`. The weights are computed again, one key at a time."""
    n_trials, n_tokens, _, n_heads, _ = qkv.shape
    width, n_padded, zero = len(dims), work.shape[2], spread(np.float32(0))
    scale = np.float32(_LOG2_E / np.sqrt(width))
    queries, d_mixed, d_queries = work[0], work[1], work[2]
    peaks, expected = work[3, 0], work[3, 1]
    key, value = registers(zero, dims), registers(zero, dims)
    d_key, d_value = registers(zero, dims), registers(zero, dims)
    for trial, head in np.ndindex(n_trials, n_heads):
        expected[:], d_queries[:] = 0, 0
        for i in range(n_tokens):
            peaks[i], share = softmax[trial, head, 0, i], softmax[trial, head, 1, i]
            for d in range(width):
                queries[d, i] = scale * qkv[trial, i, 0, head, d]
                d_mixed[d, i] = share * gradient[trial, i, head, d]
                expected[i] += d_mixed[d, i] * output[trial, i, head, d]
        for j in range(n_tokens):
            for d in range(width):
                key[d], d_key[d] = spread(qkv[trial, j, 1, head, d]), zero
                value[d], d_value[d] = spread(qkv[trial, j, 2, head, d]), zero
            for i in range(0, n_padded, WIDTH):
                score = d_weight = zero
                for d in range(width):
                    score += load(queries, (d, i)) * key[d]
                    d_weight += load(d_mixed, (d, i)) * value[d]
                weight = kept = _exp2(score - load(peaks, (i,)))
                if mask is not None:
                    kept = weight * load(mask, (trial, head, j, i))
                d_score = kept * d_weight - weight * load(expected, (i,))
                for d in range(width):
                    d_key[d] += d_score * load(queries, (d, i))
                    d_value[d] += kept * load(d_mixed, (d, i))
                    store(d_queries, (d, i), load(d_queries, (d, i)) + d_score * key[d])
            for d in range(width):
                d_qkv[trial, j, 1, head, d] = total(d_key[d]) * np.float32(1 / _LOG2_E)
                d_qkv[trial, j, 2, head, d] = total(d_value[d])
        for i in range(n_tokens):
            for d in range(width):
                d_qkv[trial, i, 0, head, d] = d_queries[d, i] * np.float32(1 / np.sqrt(width))
