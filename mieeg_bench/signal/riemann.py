"""Faster routes to two of pyRiemann's results. The steps that ask for them stay pyRiemann's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from pyriemann.geometry.base import expm, invsqrtm, sqrtm
from pyriemann.geometry.covariance import cov_est_functions
from pyriemann.geometry.mean import mean_functions, mean_riemann
from scipy.sparse.linalg import LinearOperator, cg

_plain_oas = cov_est_functions["oas"]
_MANY = 500  # matrices
_MOST_STEPS = 6
_LAST_STEP = 3e-3  # it leaves about a thousandth of its square, and pyRiemann stops at 1e-8


@contextmanager
def riemann_shortcuts() -> Iterator[None]:
    """Inside the block, pyRiemann's estimator "oas" and its mean "riemann" are those below."""
    before = cov_est_functions["oas"], mean_functions["riemann"]
    cov_est_functions["oas"], mean_functions["riemann"] = _oas, _mean
    try:
        yield
    finally:
        cov_est_functions["oas"], mean_functions["riemann"] = before


def _oas(trial: Any, **options: Any) -> Any:
    """scikit-learn spends nine tenths of its time on checks, and on an inverse that nobody uses."""
    if not options and trial.dtype == np.float64:
        n_chans, n_times = trial.shape
        centred = trial - trial.sum(1, keepdims=True) / n_times
        covariance = centred @ centred.T / n_times
        squares, trace = np.vdot(covariance, covariance), covariance.trace()
        if (excess := squares - trace**2 / n_chans) > 0:  # and not NaN, which pyRiemann refuses
            share = min((squares + trace**2) / (n_times + 1) / excess, 1)
            covariance *= 1 - share
            covariance.flat[:: n_chans + 1] += share * trace / n_chans
            return covariance
    return _plain_oas(trial, **options)


def _mean(matrices: Any, sample_weight: Any = None, **options: Any) -> Any:
    """Newton's method decomposes each matrix once or twice. pyRiemann does so about nine times."""
    is_usual = not options and sample_weight is None and matrices.dtype == np.float64
    if is_usual and matrices.ndim == 3 and len(matrices) >= _MANY:
        mean, _ = _newton_step(matrices, matrices.mean(0), every=5)
        for _ in range(_MOST_STEPS):
            mean, length = _newton_step(matrices, mean)
            if length < _LAST_STEP:
                return mean
    return mean_riemann(matrices, sample_weight=sample_weight, **options)


def _newton_step(matrices: np.ndarray, mean: np.ndarray, every: int = 1) -> tuple[np.ndarray, Any]:
    """Return a better mean, and how far it has moved. It decomposes one in `every` matrices."""
    whitener, size = invsqrtm(mean), len(mean)
    whitened = whitener @ matrices @ whitener
    values, vectors = np.linalg.eigh(whitened[::every])
    logs = np.log(values)
    gradient = ((vectors * logs[:, None]) @ vectors.mT).mean(0)
    if every > 1:  # log x is near 2 − 4 / (1 + x), which tells how the others differ from those
        near = -4 * np.linalg.inv(whitened + np.eye(size))
        gradient += near.mean(0) - near[::every].mean(0)
    # In its own eigenvectors, a matrix's Hessian scales each entry by x coth x, where x is half the
    # gap between two logarithms. It only steers, so single precision will do.
    vectors, logs = vectors.astype(np.float32), logs.astype(np.float32)
    gaps = abs(logs[:, None] - logs[..., None]) / 2 + 1e-6
    weights, inverses = gaps / np.tanh(gaps) / len(logs), np.ascontiguousarray(vectors.mT)

    def curvature(direction: np.ndarray) -> np.ndarray:
        turned = inverses @ direction.reshape(size, size).astype(np.float32) @ vectors
        return inverses.reshape(-1, size).T @ (turned * weights @ inverses).reshape(-1, size)

    hessian = LinearOperator((size**2, size**2), curvature, dtype=float)
    step = cg(hessian, gradient.ravel(), rtol=1e-6, atol=1e-10, maxiter=20)[0].reshape(size, size)
    return sqrtm(mean) @ expm((step + step.T) / 2) @ sqrtm(mean), np.linalg.norm(step)
