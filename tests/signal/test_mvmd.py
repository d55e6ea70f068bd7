import multiprocessing
import os
import subprocess
import sys

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from mieeg_bench.core.resources import allowed_threads
from mieeg_bench.errors import InputError
from mieeg_bench.signal.mvmd import mvmd
from tests.reference.mvmd import reference_mvmd


def walk(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).cumsum(axis=-1)


@given(st.integers(1, 5), st.integers(16, 201), st.integers(1, 6), st.integers(0, 99))
def test_modes_equal_plain_admm_at_any_length(n_chans, n_times, n_modes, seed):
    x = walk(n_chans, n_times, seed=seed)
    modes, centres, _ = reference_mvmd(x, n_modes, alpha=500, tol=0, max_iter=30)
    result = mvmd(x, n_modes, alpha=500, tol=0, max_iter=30)
    assert_allclose(result.modes, modes, rtol=0, atol=1e-9)
    assert_allclose(result.frequencies, centres, rtol=0, atol=1e-9)


def test_real_eeg_stops_in_the_same_round_as_plain_admm(real_data):
    raw = mne.io.read_raw_edf(next(real_data.rglob("S002R04.edf")), verbose="error")
    x = raw.get_data(picks=range(8, 13), start=700, stop=1341, units="uV")
    modes, _, n_iter = reference_mvmd(x)
    result = mvmd(x)
    assert result.converged
    assert result.n_iter == n_iter
    assert_allclose(result.modes, modes, rtol=0, atol=1e-9)


def test_tones_are_separated_slowest_first():
    frequencies = np.array([0.02, 0.15, 0.3])
    phases = np.random.default_rng(0).uniform(0, 6, (3, 2, 1))
    tones = np.sin(2 * np.pi * frequencies[:, None, None] * np.arange(1000) + phases)
    result = mvmd(tones.sum(axis=0), n_modes=3)
    assert_allclose(result.frequencies, frequencies, atol=1e-3)
    assert_allclose(result.modes[..., 100:-100], tones[..., 100:-100], atol=0.02)


def test_modes_do_not_depend_on_units():
    x = walk(3, 4, 251)
    microvolts, volts = mvmd(x), mvmd(x * 1e-6)
    assert_array_equal(volts.n_iter, microvolts.n_iter)
    assert_allclose(volts.modes * 1e6, microvolts.modes, rtol=0, atol=1e-9)


def test_a_trial_is_bit_identical_in_any_batch_and_with_any_thread_count():
    x = walk(2, 3, 5, 333)
    with threadpool_limits(3):
        assert allowed_threads() == 3
        together = mvmd(x)
    alone = [[mvmd(np.asfortranarray(trial)).modes for trial in row] for row in x]
    assert_array_equal(together.modes, alone)


def test_a_forked_worker_gives_the_same_modes():
    x = walk(4, 3, 100)
    here = mvmd(x)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(mvmd, (x,)).get(60).modes, here.modes)


@pytest.mark.slow
def test_the_first_call_leaves_torchs_thread_count_alone():
    script = (
        "import torch; from mieeg_bench.signal.mvmd import mvmd;"
        "torch.set_num_threads(1); torch.get_num_threads();"
        "mvmd([[0.0, 0.0]]); print(torch.get_num_threads())"
    )
    env = {**os.environ, "NUMBA_NUM_THREADS": "2"}
    assert subprocess.check_output([sys.executable, "-c", script], env=env).strip() == b"1"


@pytest.mark.parametrize("level", [0.0, 7.0])
def test_a_flat_signal_lies_in_the_slowest_mode(level):
    result = mvmd(np.full((2, 64), level))
    assert result.converged
    assert_allclose(result.modes[0], level, atol=1e-12)
    assert_allclose(result.modes[1:], 0, atol=1e-12)


def test_running_out_of_rounds_is_reported():
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        result = mvmd(np.stack([walk(2, 100), np.zeros((2, 100))]), max_iter=3)
    assert result.converged.tolist() == [False, True]
    assert result.n_iter.tolist() == [3, 0]


@pytest.mark.parametrize(
    ("x", "settings", "message"),
    [
        (np.ones(9), {}, "channels, times"),
        (np.full((2, 9), np.nan), {}, "NaN"),
        (np.ones((2, 9)), {"n_modes": 0}, "n_modes"),
        (np.ones((2, 9)), {"alpha": -1}, "alpha"),
        (np.ones((2, 9)), {"tol": "1e-8"}, "tol"),
        (np.ones((2, 9)), {"max_iter": 2.5}, "max_iter"),
    ],
)
def test_bad_input_is_refused_with_the_cause(x, settings, message):
    with pytest.raises(InputError, match=message):
        mvmd(x, **settings)
