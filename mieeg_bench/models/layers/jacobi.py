"""The cyclic Jacobi method on many symmetric matrices at once, (groups, rows, columns, lanes)."""

import numpy as np
from numpy.typing import NDArray

from mieeg_bench.models.layers.compiled import compiled
from mieeg_bench.models.layers.vectors import WIDTH, load, spread, store

Array = NDArray[np.float64]

_NEGLIGIBLE = 2.0**-53  # beside the sum of the matrix's magnitudes
_MAX_SWEEPS = 60  # convergence is quadratic, and takes about ten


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
