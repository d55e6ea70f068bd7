"""Functions of symmetric matrices (..., n, n) that take the compiled solver where it suits."""

from typing import Any

import torch
from torch import Tensor

from mieeg_bench import kernels
from mieeg_bench.models import spd
from mieeg_bench.models.layers.fast import is_compiled

_MAX_SIZE, _MIN_TRIALS = 128, 12  # larger matrices, and fewer trials, suit LAPACK
EIGENVALUE_FLOOR = 1e-4


def linalg_for(matrices: Tensor) -> Any:
    """Return the faster `eigh` and `matmul` for these matrices: the kernel's or torch's."""
    many = matrices.ndim > 2 and len(matrices) >= _MIN_TRIALS
    if many and matrices.shape[-1] <= _MAX_SIZE and is_compiled(matrices, matrices.dtype):
        return kernels.small_matrices
    return torch.linalg


def matrix_function(matrices: Tensor, function: spd.EigenvalueMap) -> Tensor:
    """Return `spd.matrix_function(matrices, function)`, up to rounding."""
    return spd.matrix_function(matrices, function, linalg_for(matrices))


def bisre(layer: spd.BiSRe, matrices: Tensor) -> Tensor:
    """Return `layer(matrices)`, with no decomposition if no eigenvalue needs lifting."""
    mapped = spd.bilinear(matrices, layer.weight, linalg_for(matrices))
    # Another device would have to be waited for, and a count of operations must see them all.
    if not layer.logarithm and is_compiled(mapped, mapped.dtype):
        identity = torch.eye(layer.size, dtype=mapped.dtype)
        lowest = spd.LINEAR_FROM / layer.beta * identity
        # The first trial alone mostly settles it.
        if all(_are_definite(part.detach() - lowest) for part in (mapped[:1], mapped[1:])):
            return mapped + spd.FLOOR * identity
    return matrix_function(mapped, layer.rectify)


def _are_definite(matrices: Tensor) -> bool:
    return not torch.linalg.cholesky_ex(matrices).info.any()


def expm(matrices: Tensor) -> Tensor:
    """U exp(e) Uᵀ, in float64."""
    return matrix_function(matrices, spd.exponential)


def floored(matrices: Tensor) -> Tensor:
    """U max(e, floor) Uᵀ, in float64. Raised eigenvalues have no gradient."""
    return matrix_function(matrices, _floor)


def floored_logm(matrices: Tensor) -> Tensor:
    """U log(max(e, floor)) Uᵀ, in float64."""
    return matrix_function(matrices, _floored_log)


def _floor(eigenvalues: Tensor) -> tuple[Tensor, Tensor]:
    return eigenvalues.clamp(min=EIGENVALUE_FLOOR), (eigenvalues > EIGENVALUE_FLOOR).double()


def _floored_log(eigenvalues: Tensor) -> tuple[Tensor, Tensor]:
    values, slopes = _floor(eigenvalues)
    return values.log(), slopes / values
