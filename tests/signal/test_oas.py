"""The quick OAS against pyRiemann's own."""

import numpy as np
import pytest
from pyriemann.estimation import Covariances

from mieeg_bench.signal.oas import quick_oas


def trials(n, spread):
    rng = np.random.default_rng(0)
    sources = rng.normal(size=(n, 6, 50)) * np.exp(spread * rng.normal(size=(n, 6, 1)))
    return (rng.normal(size=(6, 6)) + spread * rng.normal(size=(n, 6, 6))) @ sources + 100


@pytest.mark.parametrize("options", [{}, {"assume_centered": True}])
def test_covariances_are_pyriemanns_also_of_flat_and_of_white_trials(options):
    x, step = trials(8, 0.5), Covariances("oas", **options)
    x[0], x[1, 2], x[2] = 0, 0, np.random.default_rng(0).normal(size=(6, 50))
    for some in x, x[:, :1], x.astype(np.float32):
        expected = step.transform(some)
        with quick_oas():
            np.testing.assert_allclose(step.transform(some), expected, 1e-11, strict=True)
    with quick_oas(), pytest.raises(ValueError, match="NaN"):
        step.transform(x * np.nan)
