"""A sum of products of tall maps with small matrices, compiled for the CPU.

The matrices stay in the cache as they are, so neither factor is repacked.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd.function import once_differentiable

from mieeg_bench.models.layers.compiled import compiled
from mieeg_bench.models.layers.vectors import WIDTH, load, spread, store

Array = NDArray[np.float32]


def mixed_maps(regions: Sequence[Tensor], matrices: Sequence[Tensor]) -> Tensor:
    """Return the sum of maps (batch, times, n) times their matrices (batch, n, n)."""
    first = regions[0]
    if first.is_cpu and first.dtype == torch.float32 and first.shape[-1] % (2 * WIDTH) == 0:
        return _MixedMaps.apply(*regions, *matrices)
    mixed = first @ matrices[0]
    for maps, matrix in zip(regions[1:], matrices[1:], strict=True):
        mixed.baddbmm_(maps, matrix)
    return mixed


class _MixedMaps(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *factors: Tensor) -> Tensor:
        ctx.save_for_backward(*factors)
        mixed, n_regions = factors[0].new_empty(factors[0].shape), len(factors) // 2
        for index in range(n_regions):
            _product(factors[index], factors[n_regions + index], mixed, add=index > 0)
        return mixed

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        factors, gradient = ctx.saved_tensors, gradient.contiguous()
        results, n_regions = [f.new_empty(f.shape) for f in factors], len(factors) // 2
        for index in range(n_regions):
            _product(gradient, factors[n_regions + index].mT, results[index])
            _product(factors[index].mT, gradient, results[n_regions + index])
        return tuple(results)


def _product(left: Tensor, right: Tensor, result: Tensor, add: bool = False) -> None:
    _multiply(left.numpy(force=True), right.contiguous().numpy(force=True), result.numpy(), add)


@compiled
def _multiply(left: Array, right: Array, result: Array, add: bool) -> None:
    """Keep three rows of two vectors in registers. Rows beyond the end repeat the last."""
    batch, n_rows, n_columns = result.shape
    zero = spread(np.float32(0))
    for b in range(batch):
        for i in range(0, n_rows, 3):
            j, k = min(i + 1, n_rows - 1), min(i + 2, n_rows - 1)
            for m in range(0, n_columns, 2 * WIDTH):
                n = m + WIDTH
                im = jm = km = in_ = jn = kn = zero
                if add:
                    im, in_ = load(result, (b, i, m)), load(result, (b, i, n))
                    jm, jn = load(result, (b, j, m)), load(result, (b, j, n))
                    km, kn = load(result, (b, k, m)), load(result, (b, k, n))
                for s in range(right.shape[1]):
                    u, v = load(right, (b, s, m)), load(right, (b, s, n))
                    x, y, z = spread(left[b, i, s]), spread(left[b, j, s]), spread(left[b, k, s])
                    im, jm, km = im + x * u, jm + y * u, km + z * u
                    in_, jn, kn = in_ + x * v, jn + y * v, kn + z * v
                store(result, (b, i, m), im)
                store(result, (b, i, n), in_)
                store(result, (b, j, m), jm)
                store(result, (b, j, n), jn)
                store(result, (b, k, m), km)
                store(result, (b, k, n), kn)
