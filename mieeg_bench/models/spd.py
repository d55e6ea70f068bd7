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
LINEAR_FROM = 40  # softplus is taken as linear above this; at torch's 20, the step would show
EQUAL = 1e-9  # eigenvalues this close, beside their own matrix's largest, count as repeated


class _MatrixFunction(torch.autograd.Function):
    """U f(e) Uᵀ, with a gradient that stays finite at repeated eigenvalues (Daleckii–Krein).

    spd-learn's backward pass judges "repeated" by the whole batch, which couples the trials.
    """

    @staticmethod
    def forward(ctx: Any, matrices: Tensor, function: EigenvalueMap, linalg: Any) -> Tensor:
        eigenvalues, vectors = linalg.eigh(matrices)
        values, slopes = function(eigenvalues)
        ctx.save_for_backward(eigenvalues, vectors, values, slopes)
        ctx.matmul = linalg.matmul
        return linalg.matmul(vectors * values[..., None, :], vectors.mT)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        eigenvalues, vectors, values, slopes = ctx.saved_tensors
        gaps = eigenvalues[..., :, None] - eigenvalues[..., None, :]
        secants = (values[..., :, None] - values[..., None, :]).div_(gaps)
        repeated = gaps.abs_() <= EQUAL * eigenvalues.abs().amax(-1)[..., None, None]
        quotients = torch.where(repeated, slopes[..., None], secants)
        rotated = ctx.matmul(vectors.mT, ctx.matmul(gradient.mT, vectors)).mul_(quotients)
        return ctx.matmul(ctx.matmul(vectors, _symmetric(rotated)), vectors.mT), None, None


class _Bilinear(torch.autograd.Function):
    """W F Wᵀ. Since F is symmetric, the gradients take three products and not four."""

    @staticmethod
    def forward(ctx: Any, matrices: Tensor, weight: Tensor, linalg: Any) -> Tensor:
        ctx.save_for_backward(matrices, weight)
        ctx.matmul = linalg.matmul
        return linalg.matmul(linalg.matmul(weight, matrices), weight.mT.contiguous())

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        matrices, weight = ctx.saved_tensors
        half = ctx.matmul(_symmetric(gradient), weight)
        d_weight = 2 * ctx.matmul(half, matrices).sum_to_size(weight.shape)
        return ctx.matmul(weight.mT.contiguous(), half), d_weight, None


def _symmetric(matrices: Tensor) -> Tensor:
    return (matrices + matrices.mT).mul_(0.5)


def matrix_function(
    matrices: Tensor, function: EigenvalueMap, linalg: Any = torch.linalg
) -> Tensor:
    """Apply `function` to the eigenvalues of symmetric matrices. `linalg` has eigh and matmul."""
    return _MatrixFunction.apply(matrices.double(), function, linalg)


def bilinear(matrices: Tensor, weight: Tensor, linalg: Any = torch.linalg) -> Tensor:
    """Return W F Wᵀ for symmetric matrices F and a float64 `weight`."""
    return _Bilinear.apply(matrices.double(), weight, linalg)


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
        return matrix_function(bilinear(matrices, self.weight), self.rectify)

    def rectify(self, eigenvalues: Tensor) -> tuple[Tensor, Tensor]:
        """The layer's `EigenvalueMap`."""
        values = nn.functional.softplus(eigenvalues, self.beta, LINEAR_FROM) + FLOOR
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
