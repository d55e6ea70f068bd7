"""Functions of symmetric matrices from products alone, since ONNX has no eigendecomposition."""

import numpy as np
import torch
from numpy.polynomial import Chebyshev, Polynomial
from torch import Tensor

_SQUARINGS = 36  # enough for eigenvalues down to 1e-9 of the norm
# log(1 + e) / e between 0 and 1, to 1e-7.
_SERIES = Chebyshev.interpolate(lambda e: np.log1p(e) / e, 8, [0, 1]).convert(kind=Polynomial).coef


def logm(matrices: Tensor) -> Tensor:
    """Return the logarithms of positive definite float64 matrices (n, size, size).

    Newton–Schulz inverts A = I − E as (I + E)(I + E²)(I + E⁴)…, so log A is minus the sum of these
    factors' logarithms. Their eigenvalues lie between 1 and 2, where a short series suffices.
    """
    identity = torch.eye(matrices.shape[-1], dtype=torch.float64)
    norms = matrices.square().sum((1, 2), keepdim=True).sqrt()
    powers = [identity - matrices / norms]
    for _ in range(_SQUARINGS - 1):
        powers.append(powers[-1] @ powers[-1])
    stacked = torch.cat(powers).unflatten(0, (_SQUARINGS, -1))
    series = float(_SERIES[-1]) * stacked
    for coefficient in _SERIES[-2::-1].tolist():
        series = (series + coefficient * identity) @ stacked
    return norms.log() * identity - series.sum(0)
