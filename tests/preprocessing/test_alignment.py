import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import fractional_matrix_power as power
from scipy.linalg import logm
from sklearn.covariance import oas

from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import TrialInfo
from mieeg_bench.errors import InputError
from mieeg_bench.preprocessing.alignment import Alignment, align
from mieeg_bench.preprocessing.settings import ALIGNMENTS


def trials(seed, n=8, n_chans=4):
    rng = np.random.default_rng(seed)
    mixing = np.eye(n_chans) + 0.2 * rng.normal(size=(n_chans, n_chans))
    return mixing @ (rng.uniform(1, 3, (n, n_chans, 1)) * rng.normal(size=(n, n_chans, 60)))


def covariances(x):
    return np.array([np.cov(trial, bias=True) for trial in x])


@given(st.integers(0, 99), st.integers(1, 5))
def test_the_mean_covariance_becomes_the_identity(seed, n_chans):
    x = trials(seed, n_chans=n_chans)
    mean = covariances(align(x, "euclidean")).reshape(-1, n_chans, n_chans).mean(0)
    np.testing.assert_allclose(mean, np.eye(n_chans), atol=1e-4)
    # At the Riemannian mean the logarithms cancel.
    whitened = covariances(align(x, "riemannian")).reshape(-1, n_chans, n_chans)
    np.testing.assert_allclose(np.mean([logm(c) for c in whitened], 0), 0, atol=1e-4)


def test_causal_alignment_is_the_plain_running_mean():
    x = trials(0)
    x -= x.mean(-1, keepdims=True)
    each, running = covariances(x), covariances(x)[0]
    for t in range(len(x)):
        root, inverse = power(running, 0.5), power(running, -0.5)
        running = root @ power(inverse @ each[t] @ inverse, 1 / (t + 1)) @ root
        for method, mean in (("euclidean", each[: t + 1].mean(0)), ("riemannian", running)):
            expected = power(mean, -0.5) @ x[t]
            np.testing.assert_allclose(align(x, f"causal-{method}")[t], expected, atol=1e-5)


@pytest.mark.parametrize("method", ALIGNMENTS)
def test_a_later_trial_changes_earlier_ones_unless_it_is_causal(method):
    x, other = trials(1), trials(1)
    other[5] *= 7
    same = np.array_equal(align(x, method)[:5], align(other, method)[:5])
    assert same == method.startswith("causal")


@pytest.mark.parametrize("method", ALIGNMENTS)
def test_units_offsets_and_the_order_of_channels_do_not_matter(method):
    x, order = trials(2), [2, 0, 3, 1]
    moved = align(1e-6 * (x[:, order] + 40), method)
    np.testing.assert_allclose(moved, align(x, method)[:, order], atol=1e-6)


@pytest.mark.parametrize("method", ALIGNMENTS)
def test_the_average_reference_a_flat_channel_and_a_flat_trial_blow_nothing_up(method):
    x = trials(3, n_chans=5)
    x[:, :4] -= x[:, :4].mean(1, keepdims=True)
    x[:, 4], x[2] = 0, 0
    aligned = align(x, method)
    assert np.abs(aligned[:, 4]).max() < 1e-6
    assert not aligned[2].any()
    assert 0.5 < aligned[:, :4].std() < 1.2


def test_each_session_is_aligned_by_itself():
    x, sessions = trials(4), np.array(list("aabbaabb"))
    table = pd.DataFrame({"dataset": "one", "subject": 1, "session": sessions})
    subject = TrialSet.of_subject(x, table, TrialInfo(tuple("abcd"), 1, x.shape[2]))
    found = Alignment("euclidean").apply(subject).load()
    np.testing.assert_array_equal(found[sessions == "b"], align(x[sessions == "b"], "euclidean"))


def test_a_misspelt_method_is_refused():
    with pytest.raises(InputError, match='Did you mean "riemannian"'):
        align(trials(0), "riemann")


@pytest.mark.parametrize("method", ALIGNMENTS)
def test_a_trial_that_is_whitened_by_itself_has_a_sound_oas_covariance(method):
    for seed in range(200):
        (first,) = align(np.random.default_rng(seed).normal(size=(1, 2, 250)), method)
        np.testing.assert_allclose(oas(first.T)[0], np.eye(2), atol=1e-4)
