"""`eigh` and `matmul` as in `torch.linalg`, for many small float64 matrices on the CPU.

LAPACK takes one matrix at a time, which leaves vector registers idle at these sizes. Here a group
of matrices is stored as (rows, columns, lanes), and every instruction works across the lanes.
The method is Householder's reduction and then the QL algorithm with Wilkinson's shift.
"""

import numpy as np
import torch
from torch import Tensor

from mieeg_bench.kernels.compiler import Array, compiled
from mieeg_bench.kernels.vectors import WIDTH, load, spread, store

_NEGLIGIBLE = 2.0**-53  # beside the sum of the matrix's magnitudes
_MAX_SWEEPS = 60  # for each eigenvalue; convergence is cubic, and takes about three


def matmul(left: Tensor, right: Tensor) -> Tensor:
    """NumPy's product, which for stacks of small matrices is about twice as fast as torch's."""
    return torch.from_numpy(left.numpy(force=True) @ right.numpy(force=True))


def eigh(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """Return unsorted eigenvalues and their vectors. A matrix that is not finite gives NaN."""
    size = matrices.shape[-1]
    if matrices.shape[-2] != size:
        raise ValueError(f"The matrices must be square, not {tuple(matrices.shape)}.")
    stack = matrices.detach().double().reshape(-1, size, size).contiguous()
    values, rows = stack.new_empty(len(stack), size), torch.empty_like(stack)
    group = stack.new_empty(size, size, WIDTH)  # torch aligns it to cache lines; Numba would not
    _decompose(stack.numpy(), group.numpy(), values.numpy(), rows.numpy())
    return values.view(matrices.shape[:-1]), rows.view(matrices.shape).mT


@compiled
def _decompose(stack: Array, group: Array, values: Array, rows: Array) -> None:
    size = len(group)
    diagonal, beside = np.empty((size, WIDTH)), np.zeros((size, WIDTH))
    for first in range(0, len(stack), WIDTH):
        n_used, floors = min(WIDTH, len(stack) - first), np.zeros(WIDTH)
        for i in range(size):
            for n in range(WIDTH):
                for j in range(i + 1):
                    group[i, j, n] = entry = stack[first + n, i, j] if n < n_used else 0.0
                    floors[n] += _NEGLIGIBLE * abs(entry)
        _tridiagonalise(group, diagonal, beside, floors)
        _multiply_reflections(group)
        for top in range(size - 1):
            for _ in range(_MAX_SWEEPS):
                if not _sweep(top, diagonal, beside, group, floors):
                    break
        for i in range(size):
            for n in range(n_used):
                values[first + n, i] = diagonal[i, n] if np.isfinite(floors[n]) else np.nan
                for j in range(size):
                    rows[first + n, i, j] = group[i, j, n]


@compiled
def _tridiagonalise(a: Array, diagonal: Array, beside: Array, floors: Array) -> None:
    """Reflect each row's start away, from the last row up. The row keeps the v of its I − v vᵀ."""
    p, lanes = np.empty_like(diagonal), np.empty(WIDTH)
    for i in range(len(a) - 1, 0, -1):
        v = a[i]
        store(lanes, (0,), _dot(v, v, i))
        for n in range(WIDTH):
            norm, last = np.sqrt(lanes[n]), v[i - 1, n]
            diagonal[i, n], beside[i - 1, n] = v[i, n], -np.copysign(norm, last)
            v[i - 1, n] = last + np.copysign(norm, last)
            lanes[n] = 1 / np.sqrt(norm * (norm + abs(last))) if norm > floors[n] else 0.0
        for j in range(i):
            store(v, (j, 0), load(v, (j, 0)) * load(lanes, (0,)))
        for j in range(i):  # p = A v, from the lower triangle
            v_j = load(v, (j, 0))
            p_j = load(a, (j, j, 0)) * v_j
            for k in range(j):
                entry = load(a, (j, k, 0))
                p_j += entry * load(v, (k, 0))
                store(p, (k, 0), load(p, (k, 0)) + entry * v_j)
            store(p, (j, 0), p_j)
        half = spread(0.5) * _dot(p, v, i)
        for j in range(i):
            v_j = load(v, (j, 0))
            p_j = load(p, (j, 0)) - half * v_j
            store(p, (j, 0), p_j)
            for k in range(j + 1):
                entry = load(a, (j, k, 0)) - v_j * load(p, (k, 0)) - p_j * load(v, (k, 0))
                store(a, (j, k, 0), entry)
    store(diagonal, (0, 0), load(a, (0, 0, 0)))


@compiled
def _multiply_reflections(a: Array) -> None:
    """Replace the reflections by their product, whose rows are the tridiagonal form's basis."""
    for i in range(len(a)):
        v = a[i]
        for j in range(i):
            along = _dot(a[j], v, i)
            for k in range(i):
                store(a, (j, k, 0), load(a, (j, k, 0)) - along * load(v, (k, 0)))
        for j in range(i + 1):
            store(a, (i, j, 0), spread(1.0 if i == j else 0.0))
            store(a, (j, i, 0), spread(1.0 if i == j else 0.0))


@compiled
def _dot(left: Array, right: Array, length: int) -> Array:
    products = spread(0.0)
    for k in range(length):
        products += load(left, (k, 0)) * load(right, (k, 0))
    return products


@compiled
def _sweep(top: int, diagonal: Array, beside: Array, rows: Array, floors: Array) -> bool:
    """Take one QL step from the last row up to `top`, unless all lanes have their eigenvalue there.

    A lane that has it is rotated by exactly nothing, so its result does not depend on the others.
    """
    is_open = np.abs(beside[top]) > floors
    if not is_open.any():
        return False
    shifts, pivots = np.empty(WIDTH), np.empty(WIDTH)
    cosines, sines = np.ones(WIDTH), np.zeros(WIDTH)
    for n in range(WIDTH):
        entry, gap = beside[top, n], (diagonal[top + 1, n] - diagonal[top, n]) / 2
        step = entry * entry / (gap + np.copysign(np.sqrt(gap * gap + entry * entry), gap))
        shifts[n] = diagonal[top, n] - step if is_open[n] else 0.0
        pivots[n] = diagonal[-1, n] - shifts[n]
    radii, below = np.empty(WIDTH), np.empty(WIDTH)
    for i in range(len(rows) - 2, top - 1, -1):
        n_turned = 0
        for n in range(WIDTH):
            turns = is_open[n] & (abs(beside[i, n]) > floors[n])
            entry, pivot = beside[i, n] if turns else 0.0, pivots[n]
            radius = np.copysign(np.sqrt(pivot * pivot + entry * entry), pivot)
            cos, sin = (pivot / radius, entry / radius) if turns else (1.0, 0.0)
            shifted, turned = diagonal[i, n] - shifts[n], cosines[n] * entry
            below[n] = shifts[n] + cosines[n] * pivot + sin * (cos * turned + sin * shifted)
            radii[n] = sines[n] * radius if is_open[n] else beside[i + 1, n]
            cosines[n], sines[n], pivots[n] = cos, sin, cos * shifted - sin * turned
            n_turned += turns
        store(diagonal, (i + 1, 0), load(below, (0,)))
        store(beside, (i + 1, 0), load(radii, (0,)))
        c, s = load(cosines, (0,)), load(sines, (0,))
        for k in range(len(rows) if n_turned else 0):
            x, y = load(rows, (i, k, 0)), load(rows, (i + 1, k, 0))
            store(rows, (i, k, 0), c * x - s * y)
            store(rows, (i + 1, k, 0), s * x + c * y)
    for n in range(WIDTH):
        diagonal[top, n] = shifts[n] + cosines[n] * pivots[n]
        beside[top, n] = sines[n] * pivots[n]
    return True
