"""Functions of symmetric matrices (..., n, n) that first raise small eigenvalues to a floor."""

from torch import Tensor

from mieeg_bench.models.layers.spd import matrix_function

EIGENVALUE_FLOOR = 1e-4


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
