"""Functions of symmetric matrices (..., n, n) that take the compiled solver where it suits."""

from torch import Tensor

from mieeg_bench import kernels
from mieeg_bench.models import spd
from mieeg_bench.models.layers.fast import is_compiled

_MAX_SIZE, _MIN_TRIALS = 32, 12  # larger matrices, and fewer trials, suit LAPACK
EIGENVALUE_FLOOR = 1e-4


def are_small_and_many(matrices: Tensor) -> bool:
    """Tell whether the compiled solver takes these matrices."""
    many = matrices.ndim > 2 and len(matrices) >= _MIN_TRIALS
    return many and matrices.shape[-1] <= _MAX_SIZE and is_compiled(matrices, matrices.dtype)


def matrix_function(
    matrices: Tensor, function: spd.EigenvalueMap, weight: Tensor | None = None
) -> Tensor:
    """Return `spd.matrix_function(matrices, function, weight)`, up to rounding."""
    if not are_small_and_many(matrices):
        return spd.matrix_function(matrices, function, weight)
    if weight is not None and weight.ndim > 2:
        weight = weight.expand(matrices.shape[-weight.ndim :])
    solver = kernels.small_matrices.SmallMatrixFunction
    return solver.apply(matrices.double(), function, weight, spd.EQUAL)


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
