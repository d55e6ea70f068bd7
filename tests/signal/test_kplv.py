import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from mieeg_bench.errors import InputError
from mieeg_bench.signal.kplv import BANDS, kplv
from tests.reference.kplv import reference_kplv


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


@given(
    n_chans=st.integers(3, 7),
    n_times=st.integers(28, 400),
    sigma=st.floats(0.3, 3),
    ridge=st.floats(1e-6, 1e-1),
    reference=st.sampled_from([None, "average"]),
)
def test_kernels_equal_the_plain_formula(n_chans, n_times, sigma, ridge, reference):
    x = noise(n_chans, n_times)
    settings = (160, BANDS, sigma, ridge, reference)
    assert_allclose(kplv(x, *settings), reference_kplv(x, *settings), atol=1e-12)


def test_a_constant_lag_is_locked_in_its_own_band_only():
    phase = 2 * np.pi * 10 * np.arange(5000) / 250
    x = 5 * np.array([np.sin(phase), np.sin(phase + 1)]) + noise(2, 5000)
    kernels = kplv(x, 250, [[8, 13], [30, 40]])
    assert_allclose(kernels[:, 0, 1] / kernels[:, 0, 0], [1, np.exp(-0.5)], atol=0.01)


def test_leading_axes_and_chunks_leave_each_trial_alone():
    x = noise(2, 5, 8, 4000).astype(np.float32)
    kernels = kplv(x, 250)
    assert kernels.shape == (2, 5, 4, 8, 8)
    for index in np.ndindex(2, 5):
        assert_allclose(kernels[index], kplv(x[index].astype(float), 250), atol=1e-14)


@pytest.mark.parametrize("reference", [None, "average"])
def test_kernels_do_not_depend_on_units(reference):
    x = noise(4, 300)
    assert_allclose(kplv(x * 1e-15, 250, reference=reference), kplv(x, 250, reference=reference))


@pytest.mark.parametrize("reference", [None, "average"])
@pytest.mark.parametrize("level", [0, 3.3])
def test_flat_channels_are_locked_to_nothing_and_leave_the_others_alone(reference, level):
    x = noise(5, 300)
    x[:2] = level
    kernels = kplv(x, 250, reference=reference)
    assert_allclose(kernels[:, 0, 1:], np.exp(-0.5) / (5 * 1.0001))
    assert_allclose(5 * kernels[:, 2:, 2:], 3 * kplv(x[2:], 250, reference=reference))


@pytest.mark.parametrize("reference", [None, "average"])
@pytest.mark.parametrize("trial", [np.zeros((3, 200)), np.tile(noise(200), (3, 1))])
def test_silent_and_identical_channels_give_positive_definite_kernels(trial, reference):
    assert np.linalg.eigvalsh(kplv(trial, 250, reference=reference)).min() > 1e-5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sfreq": 80}, "Nyquist"),
        ({"bands": [8, 13]}, "pairs"),
        ({"bands": [[13, 8]]}, "pairs"),
        ({"bands": []}, "pairs"),
        ({"sigma": 0}, "sigma"),
        ({"ridge": "1e-4"}, "ridge"),
        ({"reference": "avrage"}, 'Did you mean "average"'),
        ({"x": noise(3, 27)}, "28 samples"),
        ({"x": noise(100)}, "shape"),
        ({"x": noise(1, 100)}, "2 channels"),
        ({"x": noise(2, 100), "reference": "average"}, "locks 2 channels"),
        ({"x": np.full((3, 100), np.nan)}, "NaN"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        kplv(**{"x": noise(3, 100), "sfreq": 250} | arguments)


@pytest.mark.slow
@pytest.mark.parametrize("reference", [None, "average"])
def test_every_real_trial_is_positive_definite_by_more_than_the_ridge(real_data, reference):
    n_trials = 0
    for file in sorted(real_data.glob("MNE-eegbci-data/**/*.edf")):
        raw = mne.io.read_raw_edf(file, verbose="error")
        events, _ = mne.events_from_annotations(raw, {"T1": 1, "T2": 2}, verbose="error")
        signal = raw.get_data()
        trials = np.array([signal[:, start : start + 640] for start in events[:, 0]])
        kernels = kplv(trials, raw.info["sfreq"], reference=reference)
        assert kernels.shape[1:] == (4, 64, 64)
        assert np.linalg.eigvalsh(kernels).min() > 0.99 * 1e-4 / 64, file.name
        n_trials += len(trials)
    assert n_trials >= 720


@pytest.mark.parametrize(("n_chans", "n_times"), [(8, 28), (9, 641), (22, 1000), (41, 250)])
def test_kernels_equal_the_plain_formula_at_other_sizes(n_chans, n_times):
    x = 100 + noise(n_chans, n_times).cumsum(axis=-1)
    bands = [[0.5, 4], [8, 13], [100, 124]]
    assert_allclose(kplv(x, 250, bands), reference_kplv(x, 250, bands), rtol=0, atol=1e-10)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_amplitudes_whose_squares_leave_float64_give_the_same_kernels(scale):
    x = noise(4, 300)
    assert_allclose(kplv(x * scale, 250), kplv(x, 250))


def test_a_trial_is_bit_identical_in_any_batch_and_layout_and_is_not_changed():
    x = noise(3, 11, 333)
    alone = [kplv(np.asfortranarray(trial), 250, reference="average") for trial in x]
    assert np.array_equal(kplv(x, 250, reference="average"), alone)
    assert np.array_equal(x, noise(3, 11, 333))


def test_each_sampling_rate_gets_its_own_filters():
    x = noise(3, 200)
    for sfreq in (160, 250):
        assert_allclose(kplv(x, sfreq), reference_kplv(x, sfreq, BANDS), atol=1e-12)
