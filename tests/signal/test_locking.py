import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import butter, hilbert, sosfiltfilt

from mieeg_bench.signal.kplv import squared_locking

BANDS = ((1.0, 4.0), (8.0, 13.0), (100.0, 124.0))


@pytest.mark.parametrize("n_chans", [2, 4, 5, 8, 9, 22])
@pytest.mark.parametrize(
    "n_times",
    [32, 40, 50, 250, 512, 640, 1000, 28, 33, 125, 750, 1001],
)
def test_locking_equals_scipys_filter_and_analytic_signal(n_chans, n_times):
    x = np.random.default_rng(0).standard_normal((n_chans, n_times))
    for band, locking in zip(BANDS, squared_locking(x, 250.0, BANDS), strict=True):
        z = hilbert(sosfiltfilt(butter(4, band, "bandpass", fs=250, output="sos"), x))
        z /= np.abs(z)
        assert_allclose(locking, np.abs(z @ z.conj().T / n_times) ** 2, rtol=0, atol=1e-9)


def test_a_loud_channel_leaks_nothing_into_its_neighbours():
    x = np.random.default_rng(0).standard_normal((4, 200))
    x[0] = 0
    quiet = squared_locking(x, 250.0, BANDS)
    x[1] *= 2.0**80
    assert np.array_equal(squared_locking(x, 250.0, BANDS), quiet)
    assert not quiet[:, 0].any()
