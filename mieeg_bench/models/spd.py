"""Layers on symmetric positive definite matrices (..., n, n).

They compute in float64: the eigenvalues of a phase kernel span five orders of magnitude.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

# Maps eigenvalues to the function's values and its slopes there.
EigenvalueMap = Callable[[Tensor], tuple[Tensor, Tensor]]

FLOOR = 1e-8  # added to every rectified eigenvalue
EQUAL = 1e-9  # eigenvalues this close, beside their own matrix's largest, count as repeated


class _MatrixFunction(torch.autograd.Function):
    """U f(e) Uᵀ, with a gradient that stays finite at repeated eigenvalues (Daleckii–Krein).

    spd-learn's backward pass judges "repeated" by the whole batch, which couples the trials.
    """

    @staticmethod
    def forward(ctx: Any, matrices: Tensor, function: EigenvalueMap) -> Tensor:
        eigenvalues, vectors = torch.linalg.eigh(matrices)
        values, slopes = function(eigenvalues)
        ctx.save_for_backward(eigenvalues, vectors, values, slopes)
        return (vectors * values[..., None, :]) @ vectors.mT

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        eigenvalues, vectors, values, slopes = ctx.saved_tensors
        gaps = eigenvalues[..., :, None] - eigenvalues[..., None, :]
        repeated = gaps.abs() <= EQUAL * eigenvalues.abs().amax(-1)[..., None, None]
        secants = (values[..., :, None] - values[..., None, :]) / gaps
        quotients = torch.where(repeated, slopes[..., None], secants)
        rotated = (vectors.mT @ gradient @ vectors).mul_(quotients)
        return vectors @ (rotated + rotated.mT).mul_(0.5) @ vectors.mT, None


def matrix_function(
    matrices: Tensor, function: EigenvalueMap, weight: Tensor | None = None
) -> Tensor:
    """Apply `function` to the eigenvalues of symmetric F, or of W F Wᵀ for a float64 `weight`."""
    matrices = matrices.double()
    if weight is not None:
        # F is symmetric, so both products can have W on the right, where the batch folds into one.
        matrices = (matrices @ weight.mT).mT.contiguous() @ weight.mT
    return _MatrixFunction.apply(matrices, function)


def exponential(eigenvalues: Tensor) -> tuple[Tensor, Tensor]:
    """The `EigenvalueMap` of the matrix exponential."""
    return eigenvalues.exp(), eigenvalues.exp()


class ExpEig(nn.Module):
    """The exponential of symmetric matrices, which leads from the tangent space to the manifold."""

    def forward(self, matrices: Tensor) -> Tensor:
        return matrix_function(matrices, exponential)


class BiSRe(nn.Module):
    """Bilinear map F ← W F Wᵀ, then each eigenvalue e ← softplus(β e) / β + ε.

    W = I + gain · `offset` is free and starts at the identity; under Adam, `gain` scales its
    learning rate. `stack` gives leading axes with a W each. With `logarithm` the layer returns the
    logarithm of its result, from the same eigendecomposition.
    """

    def __init__(
        self,
        size: int,
        beta: float,
        gain: float = 1.0,
        stack: Sequence[int] = (),
        logarithm: bool = False,
    ) -> None:
        super().__init__()
        self.size, self.beta, self.gain, self.logarithm = size, beta, gain, logarithm
        self.offset = nn.Parameter(torch.zeros(*stack, size, size))

    @property
    def weight(self) -> Tensor:
        identity = torch.eye(self.size, dtype=torch.float64, device=self.offset.device)
        return identity + self.gain * self.offset.double()

    def forward(self, matrices: Tensor) -> Tensor:
        return matrix_function(matrices, self.rectify, self.weight)

    def rectify(self, eigenvalues: Tensor) -> tuple[Tensor, Tensor]:
        """The layer's `EigenvalueMap`."""
        # Softplus is taken as linear above the threshold; at the default, 20, the step would show.
        values = nn.functional.softplus(eigenvalues, self.beta, threshold=40) + FLOOR
        slopes = torch.sigmoid(self.beta * eigenvalues)
        return (values.log(), slopes / values) if self.logarithm else (values, slopes)

    def extra_repr(self) -> str:
        return f"{tuple(self.offset.shape)}, beta={self.beta:g}, logarithm={self.logarithm}"


class Submatrices(nn.Module):
    """Cut principal submatrices: (batch, n, n) to (batch, blocks, size, size)."""

    entries: Tensor

    def __init__(self, blocks: Sequence[Sequence[int]], n: int) -> None:
        super().__init__()
        rows = torch.tensor(blocks)
        self.register_buffer("entries", rows[:, :, None] * n + rows[:, None, :], persistent=False)

    def forward(self, matrices: Tensor) -> Tensor:
        picked = matrices.flatten(1).index_select(1, self.entries.flatten())
        return picked.unflatten(1, self.entries.shape)

    def extra_repr(self) -> str:
        return str(tuple(self.entries.shape))


class UpperTriangles(nn.Module):
    """Join the upper triangles: (batch, blocks, size, size) to (batch, features)."""

    entries: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        rows, columns = torch.triu_indices(size, size)
        self.register_buffer("entries", rows * size + columns, persistent=False)

    def forward(self, matrices: Tensor) -> Tensor:
        return matrices.flatten(2).index_select(2, self.entries).flatten(1)
