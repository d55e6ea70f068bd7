import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.fft import dct, idct

from mieeg_bench.errors import InputError
from mieeg_bench.signal.region_modes import RegionModes
from tests.reference.mvmd import reference_mvmd

NAMES = ["C4", "Fz", "Pz", "C3", "Cz"]
X = np.random.default_rng(0).normal(size=(2, 5, 101)).cumsum(axis=-1).astype(np.float32)


def test_planes_hold_the_trials_then_each_regions_gains():
    features = RegionModes()(X, NAMES, 250)
    assert (features.shape, features.dtype) == ((2, 5, 4, 101), np.float32)
    assert_array_equal(features[:, :, 0], X)
    rows = features[1, :, 1:].swapaxes(0, 1).reshape(15, 101)
    assert not rows[12:].any()
    for gains, channels in zip(rows[:12].reshape(3, 4, 101), [[1], [3, 4, 0], [2]], strict=True):
        region = X[1, channels].astype(float)
        assert_allclose(idct(gains[:, None] * dct(region)), reference_mvmd(region)[0], atol=1e-5)


@given(st.permutations(range(5)))
def test_reordering_features_equals_reordering_trials(order):
    modes = RegionModes(n_modes=3)
    expected = modes(X[:, order], [NAMES[i] for i in order], 250)
    assert_array_equal(modes.reorder(modes(X, NAMES, 250), order), expected)


def test_the_signal_is_a_view_that_leaves_the_gains_alone():
    modes = RegionModes()
    features = modes(X, NAMES, 250)
    gains = features[:, :, 1:].copy()
    modes.signal(features)[:] *= 2
    assert_array_equal(features[:, :, 0], 2 * X)
    assert_array_equal(features[:, :, 1:], gains)


def test_dropping_channels_from_finished_features_is_refused():
    with pytest.raises(InputError, match="not dropped"):
        RegionModes().reorder(RegionModes()(X, NAMES, 250), [0, 1])


def test_too_few_channel_names_are_refused():
    with pytest.raises(InputError, match="each channel name"):
        RegionModes()(X, NAMES[:3], 250)
