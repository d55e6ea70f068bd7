import numpy as np
import pytest
from scipy.signal import periodogram

from mieeg_bench.signal.spectra import hann_spectra


@pytest.mark.parametrize("detrend", ["constant", "linear"])
@pytest.mark.parametrize("length", [1, 2, 9, 64])
def test_the_spectra_are_scipys(length, detrend):
    x = np.random.default_rng(0).normal(1000, 1, (3, 2, length)) + np.arange(length)
    found = hann_spectra(x, 80, without_slope=detrend == "linear")
    for ours, theirs in zip(found, periodogram(x, 80, "hann", detrend=detrend), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-12)
