"""Faster routes inside pyRiemann, equal up to rounding. Its steps and methods stay its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from pyriemann.geometry import mean, tangentspace
from pyriemann.geometry.base import logm
from pyriemann.geometry.covariance import cov_est_functions

from mieeg_bench import kernels

_plain_oas = cov_est_functions["oas"]
_MANY, _MAX_SIZE = 2000, 96  # fewer matrices do not repay loading the kernel
_AT_ONCE = 128  # matrices, which then stay in the cache


@contextmanager
def riemann_shortcuts() -> Iterator[None]:
    """Inside the block, pyRiemann's OAS, means and tangent spaces call the functions below."""
    before = cov_est_functions["oas"], mean.logm, tangentspace.logm
    cov_est_functions["oas"], mean.logm, tangentspace.logm = _oas, _logm, _logm
    try:
        yield
    finally:
        cov_est_functions["oas"], mean.logm, tangentspace.logm = before


def _logm(matrices: Any) -> Any:
    """A mean decomposes every matrix about nine times, which is most of an online study's time."""
    is_stack = matrices.dtype == np.float64 and matrices.ndim == 3
    suits = is_stack and len(matrices) >= _MANY and matrices.shape[2] <= _MAX_SIZE
    if not suits or not kernels.enabled():
        return logm(matrices)
    logarithms = np.empty(matrices.shape)
    for start in range(0, len(matrices), _AT_ONCE):
        some = slice(start, start + _AT_ONCE)
        values, vectors = map(np.asarray, kernels.small_matrices.eigh(torch.tensor(matrices[some])))
        if not (values > 0).all():  # pyRiemann says what is wrong
            return logm(matrices)
        np.matmul(vectors * np.log(values)[:, None], vectors.mT, out=logarithms[some])
    return logarithms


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
