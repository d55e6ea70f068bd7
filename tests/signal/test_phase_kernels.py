import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import expm

from mieeg_bench.errors import InputError
from mieeg_bench.signal.phase_kernels import PhaseKernels
from tests.reference.kplv import reference_kplv

NAMES = ["Pz", "C4", "Fz", "C3", "Cz"]
TRIALS = np.random.default_rng(0).standard_normal((70, 5, 200))


@pytest.mark.parametrize("reference", [None, "average"])
def test_features_are_the_logarithms_of_the_plain_kernels(reference):
    settings = {"bands": [[8, 13], [15, 25]], "sigma": 0.7, "ridge": 1e-2, "reference": reference}
    features = PhaseKernels(**settings)(TRIALS[:1], NAMES, 250)
    assert features.shape == (1, 5, 2, 5)
    assert features.dtype == np.float32
    kernels = expm(features[0].swapaxes(0, 1).astype(float))
    assert_allclose(kernels, reference_kplv(TRIALS[0], 250, **settings), atol=1e-6)


def test_a_trial_does_not_depend_on_its_batch():
    alone = [PhaseKernels()(trial[None], NAMES, 250)[0] for trial in TRIALS]
    assert_array_equal(PhaseKernels()(TRIALS, NAMES, 250), alone)


@given(st.permutations(range(5)))
def test_reordering_features_equals_reordering_channels(order):
    kernels = PhaseKernels()
    assert_array_equal(
        kernels.reorder(kernels(TRIALS[:2], NAMES, 250), order),
        kernels(TRIALS[:2, order], [NAMES[index] for index in order], 250),
    )


def test_features_hold_no_signal():
    assert PhaseKernels().signal(PhaseKernels()(TRIALS[:1], NAMES, 250)) is None


def test_equal_settings_hash_and_print_alike():
    a, b = PhaseKernels([[8, 13]], sigma=1), PhaseKernels(((8.0, 13.0),), sigma=1.0)
    assert len({a, b}) == 1
    assert repr(a) == repr(b)


def test_names_must_match_the_channels():
    with pytest.raises(InputError, match="4 channel names"):
        PhaseKernels()(TRIALS, NAMES[:4], 250)
