"""The shortcuts against pyRiemann's own routes."""

import numpy as np
import pytest
from pyriemann.estimation import Covariances
from pyriemann.geometry.mean import gmean

from mieeg_bench.signal import riemann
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


@pytest.mark.parametrize("spread", [0.1, 1])
def test_the_mean_is_pyriemanns_and_needs_none_of_its_steps(spread, monkeypatch):
    with riemann_shortcuts():
        matrices = Covariances("oas").transform(trials(600, spread))
        weighted = gmean(matrices, sample_weight=np.arange(600.0))
        with pytest.raises(ValueError, match="positive definite"), np.errstate(invalid="ignore"):
            gmean(np.concatenate([matrices, -matrices[:1]]))
        monkeypatch.setattr(riemann, "mean_riemann", None)
        found = gmean(matrices)
    monkeypatch.setattr(riemann, "_newton_step", None)  # which nothing calls outside the block
    expected = gmean(matrices)
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-8 * expected.max())
    np.testing.assert_array_equal(weighted, gmean(matrices, sample_weight=np.arange(600.0)))
