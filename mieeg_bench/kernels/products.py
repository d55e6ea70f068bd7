"""Products of tall matrices with small ones: a linear layer, and RMF-Net's mixing of maps.

BLAS spends much of such a product on repacking its factors. Here they are read where they lie.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from mieeg_bench.kernels.compiler import Array, compiled
from mieeg_bench.kernels.vectors import WIDTH, load_first, spread, store_first

_TERMS = 128  # of each sum at a time, so that the factors stay in the cache


class Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        rows = x.reshape(-1, x.shape[-1]).contiguous()
        ctx.save_for_backward(rows, weight)
        return _product(rows, weight.T, x.shape[:-1], bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        rows, weight = ctx.saved_tensors
        d_rows = gradient.reshape(-1, len(weight)).contiguous()
        d_x = _product(d_rows, weight, gradient.shape[:-1])
        return d_x, _product(d_rows.T, rows, weight.shape[:1]), d_rows.sum(0)


class MixedMaps(torch.autograd.Function):
    """The sum of some maps (batch, times, n), each times its matrices (batch, n, n)."""

    @staticmethod
    def forward(ctx: Any, *factors: Tensor) -> Tensor:
        ctx.save_for_backward(*factors)
        mixed, n_regions = factors[0].new_empty(factors[0].shape), len(factors) // 2
        for index in range(n_regions):
            _batch_product(factors[index], factors[n_regions + index], mixed, add=index > 0)
        return mixed

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        factors, gradient = ctx.saved_tensors, gradient.contiguous()
        results, n_regions = [f.new_empty(f.shape) for f in factors], len(factors) // 2
        for index in range(n_regions):
            _batch_product(gradient, factors[n_regions + index].mT, results[index])
            _batch_product(factors[index].mT, gradient, results[n_regions + index])
        return tuple(results)


def _batch_product(left: Tensor, right: Tensor, result: Tensor, add: bool = False) -> None:
    zeros, right = np.zeros(right.shape[-1], np.float32), right.contiguous()
    for one, other, out in zip(*(t.numpy(force=True) for t in (left, right, result)), strict=True):
        _multiply(one, other, zeros, out, add)


def _product(left: Tensor, right: Tensor, shape: torch.Size, bias: Tensor | None = None) -> Tensor:
    """Return `left @ right + bias`, with its rows arranged in `shape`."""
    n_columns = right.shape[1]
    result = left.new_empty(*shape, n_columns)
    start = np.zeros(n_columns, np.float32) if bias is None else bias.contiguous().numpy(force=True)
    factors = left.numpy(force=True), right.contiguous().numpy(force=True)
    _multiply(*factors, start, result.numpy().reshape(-1, n_columns), False)
    return result


@compiled
def _multiply(left: Array, right: Array, start: Array, result: Array, add: bool) -> None:
    """Keep eight rows of one vector in registers. Rows beyond the end repeat the last."""
    (n_rows, n_columns), n_terms = result.shape, len(right)
    for first in range(0, n_terms, _TERMS):
        terms = range(np.uintp(first), np.uintp(min(first + _TERMS, n_terms)))
        for top in range(0, n_rows, 8):
            i, j, k, m = _four_rows(top, n_rows)
            n, o, p, q = _four_rows(top + 4, n_rows)
            for column in range(0, n_columns, WIDTH):
                count = n_columns - column
                a = b = c = d = e = f = g = h = load_first(start, (column,), count)
                if first or add:
                    a, b, c, d = _load_rows(result, (i, j, k, m), column)
                    e, f, g, h = _load_rows(result, (n, o, p, q), column)
                for s in terms:
                    v = load_first(right, (s, column), count)
                    a, b = a + spread(left[i, s]) * v, b + spread(left[j, s]) * v
                    c, d = c + spread(left[k, s]) * v, d + spread(left[m, s]) * v
                    e, f = e + spread(left[n, s]) * v, f + spread(left[o, s]) * v
                    g, h = g + spread(left[p, s]) * v, h + spread(left[q, s]) * v
                _store_rows(result, (i, j, k, m), column, (a, b, c, d))
                _store_rows(result, (n, o, p, q), column, (e, f, g, h))


@compiled
def _four_rows(top: int, n_rows: int) -> tuple[Any, ...]:
    """Unsigned indices spare Numba its test for negative ones."""
    row, last, one = np.uintp(top), np.uintp(n_rows - 1), np.uintp(1)
    two = one + one
    return min(row, last), min(row + one, last), min(row + two, last), min(row + two + one, last)


@compiled
def _load_rows(array: Array, rows: tuple[Any, ...], column: int) -> tuple[Any, ...]:
    count = array.shape[1] - column
    a, b = load_first(array, (rows[0], column), count), load_first(array, (rows[1], column), count)
    c, d = load_first(array, (rows[2], column), count), load_first(array, (rows[3], column), count)
    return a, b, c, d


@compiled
def _store_rows(array: Array, rows: tuple[Any, ...], column: int, values: tuple[Any, ...]) -> None:
    count = array.shape[1] - column
    store_first(array, (rows[0], column), values[0], count)
    store_first(array, (rows[1], column), values[1], count)
    store_first(array, (rows[2], column), values[2], count)
    store_first(array, (rows[3], column), values[3], count)
