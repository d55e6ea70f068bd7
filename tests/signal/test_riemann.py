"""The shortcuts against pyRiemann's own routes."""

from unittest.mock import patch

import numpy as np
import pytest
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace

from mieeg_bench import kernels
from mieeg_bench.signal.riemann import riemann_shortcuts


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
        with riemann_shortcuts():
            np.testing.assert_allclose(step.transform(some), expected, 1e-11, strict=True)
    with riemann_shortcuts(), pytest.raises(ValueError, match="NaN"):
        step.transform(x * np.nan)


def test_the_tangent_space_of_many_matrices_is_pyriemanns_and_refuses_the_same():
    solver = kernels.small_matrices
    with riemann_shortcuts(), patch.object(solver, "eigh", wraps=solver.eigh) as eigh:
        matrices = Covariances("oas").transform(trials(2001, 0.5))
        found = TangentSpace().fit_transform(matrices)
        assert eigh.called
        with pytest.raises(ValueError, match="positive definite"), np.errstate(invalid="ignore"):
            TangentSpace().fit(np.concatenate([matrices, -matrices[:1]]))
    with patch.object(solver, "eigh", None):  # which nothing calls outside the block
        expected = TangentSpace().fit_transform(matrices)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-10)
