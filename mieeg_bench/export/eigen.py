"""Eigendecomposition in ONNX's own operations, for the networks that call PyTorch's."""

from typing import Any

import numpy as np
import torch
from onnxscript import DOUBLE, INT64, ir, script
from onnxscript import opset18 as op  # that of PyTorch's own translations

Doubles: Any = DOUBLE[...]  # of any shape

_SWEEPS = 10  # each about doubles the exact digits


@script()
def _jacobi(
    matrices: Doubles, identity: Doubles, pairings: Doubles, ties: Doubles, rounds: INT64
) -> tuple[Doubles, Doubles]:
    """Each round rotates disjoint pairs of rows and columns, so that their shared entry is 0."""
    vectors = op.Expand(identity, op.Shape(matrices))
    for turn in range(rounds):
        pairs, tie = op.Gather(pairings, turn), op.Gather(ties, turn)
        twice = matrices + op.Einsum(matrices, equation="...ij->...ji")
        diagonal = op.ReduceSum(matrices * identity, [-1])
        shared = op.ReduceSum(twice * pairs, [-1])
        gap = pairs @ diagonal - diagonal + tie
        tangent = shared / (gap + op.Sign(gap) * op.Sqrt(gap * gap + shared * shared))
        rotation = (identity + tangent * pairs) / op.Sqrt(tangent * tangent + 1.0)
        matrices = op.Einsum(rotation, equation="...ij->...ji") @ matrices @ rotation
        vectors = vectors @ rotation
    return op.ReduceSum(matrices * identity, [-1], keepdims=0), vectors


def _decomposed(matrices: Any, size: int) -> Any:
    turn, row, column = np.ogrid[: _SWEEPS * size, :size, :size]
    pairings = 1.0 * (((row + column - turn) % size == 0) & (row != column))
    # Where a pair's diagonal entries are equal, both must still turn the same way.
    ties = np.where((pairings * (column - row)).sum(-1, keepdims=True) < 0, -1e-100, 1e-100)
    constants = np.eye(size), pairings, ties, np.array(len(pairings))
    return _jacobi(matrices, *(op.Constant(value=ir.tensor(values)) for values in constants))


def _eigh(matrices: Any, UPLO: str = "L") -> Any:
    """The eigenvalues come in no order, which a function of the matrix does not need."""
    found = _decomposed(op.Cast(matrices, to=DOUBLE.dtype), matrices.shape[-1])
    return [op.CastLike(part, matrices) for part in found]


def _solve(matrices: Any, right: Any, left: bool = True) -> Any:
    gram = op.Einsum(matrices, matrices, equation="...ki,...kj->...ij")
    values, vectors = _decomposed(gram, matrices.shape[-1])
    factors = vectors, op.Reciprocal(values), vectors, matrices, right
    return op.Einsum(*factors, equation="...ij,...j,...kj,...lk,...lm->...im")


TRANSLATIONS: dict[Any, Any] = {
    torch.ops.aten.linalg_eigh.default: _eigh,
    torch.ops.aten.linalg_solve.default: _solve,
}
