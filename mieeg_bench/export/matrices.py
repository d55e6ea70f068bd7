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
    for _ in range(_SQUARINGS + 2):
        powers.append(powers[-1] @ powers[-1])
    stacked = torch.cat(powers).unflatten(0, (len(powers), -1))
    # Each E's square, fourth and eighth power are the next three, so the series takes two products.
    e1, e2, e4, e8 = (stacked[shift : shift + _SQUARINGS] for shift in range(4))
    c1, c2, c3, c4, c5, c6, c7, c8, c9 = _SERIES.tolist()
    e6 = e2 @ e4
    odd = e1 @ (c1 * identity + c3 * e2 + c5 * e4 + c7 * e6 + c9 * e8)
    return norms.log() * identity - (odd + c2 * e2 + c4 * e4 + c6 * e6 + c8 * e8).sum(0)
