"""Functions of many small symmetric matrices at once, compiled for the CPU.

LAPACK takes one matrix at a time, which leaves vector registers idle at these sizes. Here matrices
are stored as (groups, rows, columns, lanes), and every instruction works across the lanes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from mieeg_bench.kernels.compiler import Array, compiled
from mieeg_bench.kernels.vectors import WIDTH, load, spread, store

_LANES = 2 * WIDTH
_PLAIN, _LEFT_TURNED, _RIGHT_TURNED = (False, False), (True, False), (False, True)
_SYMMETRIC, _GENERAL = True, False
_NEGLIGIBLE = 2.0**-53  # beside the sum of the matrix's magnitudes
_MAX_SWEEPS = 60  # convergence is quadratic, and takes about ten


class SmallMatrixFunction(torch.autograd.Function):
    """U f(e) Uᵀ of W F Wᵀ in float64, with the gradient of Daleckii and Krein.

    `weight` is None for the identity. Its leading axes, if any, are the last ones of `matrices`.
    Eigenvalues within `equal` times the largest count as repeated.
    """

    @staticmethod
    def forward(
        ctx: Any, matrices: Tensor, function: Callable, weight: Tensor | None, equal: float
    ) -> Tensor:
        _check_shapes(matrices, weight)
        stack, size = _stack(matrices), matrices.shape[-1]
        weights = stack[:0] if weight is None else _stack(weight)
        # torch aligns memory to cache lines, and Numba would not.
        state = matrices.new_empty(3, -(-len(stack) // _LANES), size, size, _LANES).numpy()
        scratch = matrices.new_empty(2, *state.shape[1:]).numpy()
        # W is near the identity, so the last layer's eigenvectors save about half of the sweeps.
        earlier = getattr(matrices.grad_fn, "eigenvectors", state[0, :0])
        eigenvalues = _decompose(stack, weights, earlier, state, scratch)
        ctx.eigenvectors = state[0]
        values, slopes = (
            part.mT.contiguous().numpy() for part in function(torch.from_numpy(eigenvalues).mT)
        )
        if not values.shape == slopes.shape == eigenvalues.shape:
            raise ValueError("The function must give a value and a slope for each eigenvalue.")
        ctx.arrays = state, eigenvalues, values, slopes, equal
        ctx.weight_shape = None if weight is None else weight.shape
        result = np.zeros_like(stack)
        _compose(state[0], values, scratch, result)
        return torch.from_numpy(result.reshape(matrices.shape))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor | None, None]:
        scratch = gradient.new_empty(2, *ctx.arrays[0].shape[1:]).numpy()
        d_matrices = gradient.new_zeros(gradient.shape)
        d_weight = None if ctx.weight_shape is None else gradient.new_zeros(ctx.weight_shape)
        d_stack = _stack(d_matrices)
        d_weights = d_stack[:0] if d_weight is None else _stack(d_weight)
        _differentiate(_stack(gradient), *ctx.arrays, scratch, d_stack, d_weights)
        return d_matrices, None, d_weight, None


def _check_shapes(matrices: Tensor, weight: Tensor | None) -> None:
    shape = tuple(matrices.shape)
    if shape[-1] != shape[-2]:
        raise ValueError(f"The matrices must be square, not {shape}.")
    if weight is not None and weight.shape != shape[-max(weight.ndim, 2) :]:
        raise ValueError(f"Weights {tuple(weight.shape)} do not fit matrices {shape}.")


def _stack(matrices: Tensor) -> Array:
    return np.ascontiguousarray(matrices.numpy(force=True)).reshape(-1, *matrices.shape[-2:])


@compiled
def _decompose(stack: Array, weights: Array, start: Array, state: Array, scratch: Array) -> Array:
    """Return the eigenvalues, and leave the eigenvectors, W and W F in `state`."""
    rows, maps, halves, work = state[0], state[1], state[2], scratch[0]
    _read(work, stack)
    if len(weights):
        _read(maps, weights)
        _multiply(maps, work, halves, _PLAIN, _GENERAL)
        _multiply(halves, maps, work, _RIGHT_TURNED, _SYMMETRIC)
    if len(start):
        _multiply(start, work, scratch[1], _PLAIN, _GENERAL)
        _multiply(scratch[1], start, work, _RIGHT_TURNED, _SYMMETRIC)
        for g, i, j in np.ndindex(rows.shape[:3]):
            for n in range(0, _LANES, WIDTH):
                store(rows, (g, i, j, n), load(start, (g, i, j, n)))
    else:
        rows[:] = 0
        for i in range(rows.shape[1]):
            rows[:, i, i] = 1
    eigenvalues = np.empty((len(work), work.shape[1], _LANES))
    diagonalise(work, rows, eigenvalues)
    return eigenvalues


@compiled
def _compose(rows: Array, values: Array, scratch: Array, result: Array) -> None:
    n_groups, size, n_lanes = values.shape
    for g, i, j in np.ndindex(n_groups, size, size):
        for n in range(0, n_lanes, WIDTH):
            store(scratch, (0, g, i, j, n), load(rows, (g, i, j, n)) * load(values, (g, i, n)))
    _multiply(rows, scratch[0], scratch[1], _LEFT_TURNED, _SYMMETRIC)
    _add(result, scratch[1], len(result), 1.0)


@compiled
def _differentiate(
    gradient: Array,
    state: Array,
    eigenvalues: Array,
    values: Array,
    slopes: Array,
    equal: float,
    scratch: Array,
    d_stack: Array,
    d_weights: Array,
) -> None:
    rows, maps, halves, inner, other = state[0], state[1], state[2], scratch[0], scratch[1]
    _read(inner, gradient)
    _multiply(rows, inner, other, _PLAIN, _GENERAL)
    _multiply(other, rows, inner, _RIGHT_TURNED, _GENERAL)
    _weigh(inner, eigenvalues, values, slopes, equal)
    _multiply(inner, rows, other, _PLAIN, _GENERAL)
    _multiply(rows, other, inner, _LEFT_TURNED, _SYMMETRIC)
    if len(d_weights):
        _multiply(inner, halves, other, _PLAIN, _GENERAL)
        _add(d_weights, other, len(gradient), 2.0)
        _multiply(inner, maps, other, _PLAIN, _GENERAL)
        _multiply(maps, other, inner, _LEFT_TURNED, _SYMMETRIC)
    _add(d_stack, inner, len(gradient), 1.0)


@compiled
def _read(lanes: Array, stack: Array) -> None:
    """Fill every lane, repeating the stack as often as that takes."""
    for g in range(len(lanes)):
        sources = (g * _LANES + np.arange(_LANES)) % len(stack)
        for i in range(stack.shape[1]):
            for n in range(_LANES):
                source = sources[n]
                for j in range(stack.shape[2]):
                    lanes[g, i, j, n] = stack[source, i, j]


@compiled
def _add(stack: Array, lanes: Array, count: int, factor: float) -> None:
    """Add the first `count` lanes to the matrices that `_read` takes them from."""
    for g in range(len(lanes)):
        targets = (g * _LANES + np.arange(_LANES)) % len(stack)
        for i in range(stack.shape[1]):
            for n in range(min(_LANES, count - g * _LANES)):
                target = targets[n]
                for j in range(stack.shape[2]):
                    stack[target, i, j] += factor * lanes[g, i, j, n]


@compiled
def _multiply(
    left: Array, right: Array, result: Array, turned: tuple[bool, bool], symmetric: bool
) -> None:
    """Multiply two rows by two columns at a time. Turned factors are transposed first.

    Half of a symmetric result is computed, and then mirrored.
    """
    n_groups, size, _, n_lanes = left.shape
    turn_left, turn_right = turned
    for g in range(n_groups):
        for i in range(0, size, 2):
            for j in range(0, i + 1 if symmetric else size, 2):
                p, q = min(i + 1, size - 1), min(j + 1, size - 1)
                for n in range(0, n_lanes, WIDTH):
                    ij = iq = pj = pq = spread(0.0)
                    for k in range(size):
                        a = load(left, (g, k, i, n) if turn_left else (g, i, k, n))
                        b = load(left, (g, k, p, n) if turn_left else (g, p, k, n))
                        c = load(right, (g, j, k, n) if turn_right else (g, k, j, n))
                        d = load(right, (g, q, k, n) if turn_right else (g, k, q, n))
                        ij, iq, pj, pq = ij + a * c, iq + a * d, pj + b * c, pq + b * d
                    store(result, (g, i, j, n), ij)
                    store(result, (g, i, q, n), iq)
                    store(result, (g, p, j, n), pj)
                    store(result, (g, p, q, n), pq)
                    if symmetric and j < i:
                        store(result, (g, j, i, n), ij)
                        store(result, (g, q, i, n), iq)
                        store(result, (g, j, p, n), pj)
                        store(result, (g, q, p, n), pq)


@compiled
def _weigh(rotated: Array, eigenvalues: Array, values: Array, slopes: Array, equal: float) -> None:
    """Multiply the symmetric part of `rotated` by the function's difference quotients."""
    n_groups, size, n_lanes = values.shape
    largest, entries = np.empty(n_lanes), np.empty(n_lanes)
    for g in range(n_groups):
        largest[:] = 0
        for i in range(size):
            for n in range(n_lanes):
                largest[n] = max(largest[n], abs(eigenvalues[g, i, n]))
        for i in range(size):
            for j in range(i + 1):
                for n in range(n_lanes):
                    gap = eigenvalues[g, i, n] - eigenvalues[g, j, n]
                    secant = (values[g, i, n] - values[g, j, n]) / gap
                    slope = (slopes[g, i, n] + slopes[g, j, n]) / 2
                    quotient = slope if abs(gap) <= equal * largest[n] else secant
                    entries[n] = quotient * (rotated[g, i, j, n] + rotated[g, j, i, n]) / 2
                for n in range(0, n_lanes, WIDTH):
                    store(rotated, (g, i, j, n), load(entries, (n,)))
                    store(rotated, (g, j, i, n), load(entries, (n,)))


@compiled
def diagonalise(matrices: Array, rows: Array, eigenvalues: Array) -> None:
    """Fill in unsorted `eigenvalues`, and turn `rows`, the matrices' basis, into their vectors.

    The lower triangles of `matrices` are read and used up. A matrix that is not finite gives NaN.
    """
    n_groups, size, n_lanes = eigenvalues.shape
    for g in range(n_groups):
        floors = np.zeros(n_lanes)
        for i in range(size):
            for j in range(i + 1):
                for n in range(n_lanes):
                    floors[n] += _NEGLIGIBLE * abs(matrices[g, i, j, n])
        for _ in range(_MAX_SWEEPS):
            if not _sweep(matrices[g], rows[g], floors):
                break
        for i in range(size):
            for n in range(n_lanes):
                eigenvalues[g, i, n] = matrices[g, i, i, n] if np.isfinite(floors[n]) else np.nan


@compiled
def _sweep(a: Array, rows: Array, floors: Array) -> bool:
    """Rotate each entry below the diagonal to zero, and return whether any was left.

    A finished matrix is rotated by exactly nothing, so its result does not depend on the others.
    """
    size, _, n_lanes = a.shape
    cosines, sines, shifts = np.empty(n_lanes), np.empty(n_lanes), np.empty(n_lanes)
    rotated = False
    for p in range(size):
        for q in range(p + 1, size):
            n_left = 0
            for n in range(n_lanes):
                n_left += abs(a[q, p, n]) > floors[n]
            rotated |= n_left > 0
            if n_left == 0:
                a[q, p] = 0
                continue
            for n in range(n_lanes):
                entry, gap = a[q, p, n], (a[q, q, n] - a[p, p, n]) / 2
                tangent = entry / (gap + np.copysign(np.sqrt(gap * gap + entry * entry), gap))
                tangent = tangent if abs(entry) > floors[n] else 0.0
                cosine = 1 / np.sqrt(1 + tangent * tangent)
                cosines[n], sines[n], shifts[n] = cosine, tangent * cosine, tangent * entry
            for n in range(0, n_lanes, WIDTH):
                cos, sin, shift = load(cosines, (n,)), load(sines, (n,)), load(shifts, (n,))
                store(a, (p, p, n), load(a, (p, p, n)) - shift)
                store(a, (q, q, n), load(a, (q, q, n)) + shift)
                store(a, (q, p, n), spread(0.0))
                for k in range(size):
                    if k != p and k != q:
                        first, second = (max(k, p), min(k, p), n), (max(k, q), min(k, q), n)
                        x, y = load(a, first), load(a, second)
                        store(a, first, cos * x - sin * y)
                        store(a, second, sin * x + cos * y)
                    x, y = load(rows, (p, k, n)), load(rows, (q, k, n))
                    store(rows, (p, k, n), cos * x - sin * y)
                    store(rows, (q, k, n), sin * x + cos * y)
    return rotated
