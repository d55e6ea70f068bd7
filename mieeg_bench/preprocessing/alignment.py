"""Re-centring a session's trials without their labels, to a mean covariance of the identity."""

from collections.abc import Callable

import numpy as np
from pyriemann.geometry.base import invsqrtm
from pyriemann.geometry.geodesic import geodesic
from pyriemann.geometry.mean import gmean

from mieeg_bench.preprocessing.settings import check_alignment, is_causal

# The average reference, an interpolated channel and a flat one each leave a direction empty.
_RIDGE = 1e-8
_TILT = 1e-6


def align(x: np.ndarray, method: str | None) -> np.ndarray:
    """Whiten one session's trials (trials, channels, times), given in the order of recording.

    A causal method whitens each trial with the mean of itself and those before it.
    """
    method = check_alignment(method)
    if method is None:
        return x
    metric = "riemann" if method.endswith("riemannian") else "euclid"
    x = np.asarray(x, dtype=np.float64)
    centred = x - x.mean(-1, keepdims=True)
    # A trial that is flat throughout has no covariance, and would drag a Riemannian mean to zero.
    live, aligned = np.flatnonzero(np.ptp(x, axis=-1).any(-1)), np.zeros_like(x)
    if len(live) == 0:
        return aligned
    covariances = (centred @ centred.mT)[live] / x.shape[-1]
    variances = np.trace(covariances, axis1=1, axis2=2) / x.shape[1]
    covariances += _RIDGE * variances[:, None, None] * np.eye(x.shape[1])
    if is_causal(method):
        mean = covariances[0]
        for count, (row, covariance) in enumerate(zip(live, covariances, strict=True), start=1):
            mean = geodesic(mean, covariance, 1 / count, metric=metric)
            aligned[row] = invsqrtm(mean) @ centred[row]
    else:
        aligned[live] = invsqrtm(gmean(covariances, metric=metric)) @ centred[live]
    if is_causal(method) or len(live) == 1:
        aligned[live[0]] *= _tilt(covariances[0])
    return aligned


def _tilt(covariance: np.ndarray) -> np.ndarray:
    """Whitened by itself, a trial's covariance is the identity. There, rounding can turn the
    shrinkage of scikit-learn's OAS negative, so the channels are made to differ a little."""
    return 1 + _TILT * covariance.diagonal().argsort().argsort()[:, None]


class RunningAlignment:
    """Whitens each window with the mean of itself and of about `memory` windows before it."""

    def __init__(self, method: str, memory: int) -> None:
        self._in_logarithms, self._memory = method.endswith("riemannian"), memory
        self._mean: np.ndarray | float = 0.0
        self._count = 0

    def __call__(self, window: np.ndarray) -> np.ndarray:
        centred = window - window.mean(-1, keepdims=True)
        covariance = centred @ centred.T / window.shape[-1]
        covariance += _RIDGE * covariance.trace() / len(window) * np.eye(len(window))
        self._count += 1
        new = _of_eigenvalues(np.log, covariance) if self._in_logarithms else covariance
        self._mean = mean = self._mean + (new - self._mean) / min(self._count, self._memory)
        root = (lambda x: np.exp(-x / 2)) if self._in_logarithms else lambda x: x**-0.5
        aligned = _of_eigenvalues(root, mean) @ centred
        return aligned * _tilt(covariance) if self._count == 1 else aligned


def _of_eigenvalues(function: Callable[..., np.ndarray], matrix: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * function(values)) @ vectors.T
