"""A faster route to OAS covariances. The steps that ask for them stay pyRiemann's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from pyriemann.geometry.covariance import cov_est_functions

_plain_oas = cov_est_functions["oas"]


@contextmanager
def quick_oas() -> Iterator[None]:
    """Inside the block, pyRiemann's estimator "oas" is the one below, equal up to rounding."""
    before, cov_est_functions["oas"] = cov_est_functions["oas"], _oas
    try:
        yield
    finally:
        cov_est_functions["oas"] = before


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
