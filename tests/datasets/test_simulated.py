import mne
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from moabb.paradigms import MotorImagery
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from scipy.signal import periodogram, welch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline

from mieeg_bench.datasets import Simulated
from mieeg_bench.errors import InputError

pytestmark = pytest.mark.slow

CLASSES = ["left_hand", "right_hand", "feet", "tongue"]
MU, BETA = (8, 13), (17, 26)
SMALL = {"n_sessions": 1, "n_runs": 1, "n_trials": 2}


def first_run(subject=1, **arguments):
    return Simulated(**SMALL | arguments).get_data([subject])[subject]["0"]["0"]


@pytest.fixture(scope="module")
def raw():
    return first_run(n_trials=60, classes=CLASSES)


def power(raw, label, band, start, stop):
    """Each channel's mean power in a band, from `start` to `stop` seconds after the cues."""
    cues = raw.annotations.onset[raw.annotations.description == label]
    samples = np.round(250 * cues).astype(int)[:, None] + np.arange(int(250 * start), 250 * stop)
    freqs, density = periodogram(raw.get_data()[:, samples.astype(int)], 250, "hann")
    return density[..., (band[0] <= freqs) & (freqs <= band[1])].mean((1, 2))


def change(raw, label, band):
    ratio = power(raw, label, band, 1, 4) / power(raw, label, band, -1.5, 0)
    return dict(zip(raw.ch_names, ratio, strict=True))


@pytest.mark.parametrize("band", [MU, BETA])
@pytest.mark.parametrize(
    ("label", "active", "idle"),
    [("left_hand", "C4", "C3"), ("right_hand", "C3", "C4"), ("feet", "Cz", "C5")],
)
def test_imagery_weakens_mu_and_beta_over_its_own_cortex(raw, band, label, active, idle):
    ratio = change(raw, label, band)
    assert ratio[active] < 0.75
    assert ratio[idle] == pytest.approx(1, abs=0.2)


def test_tongue_imagery_weakens_mu_on_both_sides_and_not_on_the_midline(raw):
    ratio = change(raw, "tongue", MU)
    assert max(ratio["C5"], ratio["C6"]) < 0.9 < ratio["Cz"]


@pytest.mark.parametrize(
    ("band", "window"), [((2, 5), (1, 4)), ((35, 60), (1, 4)), (MU, (-1.5, 0))]
)
def test_classes_do_not_differ_outside_the_rhythms_or_before_the_cue(raw, band, window):
    ratio = power(raw, "left_hand", band, *window) / power(raw, "right_hand", band, *window)
    np.testing.assert_allclose(ratio, 1, atol=0.25)


def test_the_background_falls_as_one_over_f(raw):
    freqs, density = welch(raw.get_data(), 250, nperseg=1000)
    outside_rhythms = ((freqs >= 1) & (freqs <= 5)) | ((freqs >= 32) & (freqs <= 45))
    slopes, _ = np.polyfit(np.log(freqs[outside_rhythms]), np.log(density.T[outside_rhythms]), 1)
    np.testing.assert_allclose(slopes, -1, atol=0.15)


def test_signals_are_in_volts_and_spread_to_neighbours(raw):
    assert 5e-6 < raw.get_data().std() < 30e-6
    correlation = np.corrcoef(raw.get_data(["C3", "CP3", "C4"]))[0]
    assert correlation[1] > 0.6 > 0.3 > abs(correlation[2])


def test_runs_are_balanced_with_rest_between_trials_and_say_simulated(raw):
    assert raw.annotations.count() == dict.fromkeys(CLASSES, 60)
    assert np.diff(raw.annotations.onset).min() > 5.99
    assert raw.info["description"] == "simulated"


def test_subjects_differ_more_than_sessions_and_sessions_more_than_runs():
    data = Simulated(n_trials=30).get_data()
    # (subjects, sessions, runs, channels, channels)
    covariances = np.array(
        [
            [[np.cov(raw.get_data()) for raw in runs.values()] for runs in sessions.values()]
            for sessions in data.values()
        ]
    )
    subjects, sessions, runs = (np.abs(np.diff(covariances, axis=a)).mean() for a in range(3))
    assert subjects > sessions > 1.5 * runs


def test_tangent_space_finds_the_task_neither_trivial_nor_hopeless():
    with mne.use_log_level("error"):
        x, y, trials = MotorImagery(n_classes=2, fmin=4, fmax=40).get_data(Simulated())
    x, decoder = (
        Covariances("oas").transform(x),
        make_pipeline(TangentSpace(), LogisticRegression()),
    )
    sessions = trials.groupby(["subject", "session"]).indices.values()
    within = np.mean([cross_val_score(decoder, x[rows], y[rows]) for rows in sessions])
    across = cross_val_score(decoder, x, y, groups=trials.subject, cv=LeaveOneGroupOut()).mean()
    assert 0.8 < within < 0.9
    assert 0.65 < across < within


@settings(max_examples=8)
@given(seed=st.integers(0, 2**40), subject=st.integers(1, 3), sfreq=st.sampled_from([64, 160, 500]))
def test_a_channel_depends_on_seed_and_subject_but_not_on_the_rest_of_the_dataset(
    seed, subject, sfreq
):
    def c3(subject, **arguments):
        return first_run(subject, sfreq=sfreq, **arguments).get_data("C3")[:, :500]

    expected = c3(subject, seed=seed)
    other = c3(subject, seed=seed, n_subjects=3, n_sessions=2, channels=["AFF1h", "C3"])
    np.testing.assert_allclose(other, expected, rtol=0, atol=1e-15)
    assert np.abs(c3(subject, seed=seed + 1) - expected).max() > 1e-6
    assert np.abs(c3(subject + 1, seed=seed) - expected).max() > 1e-6


def test_the_code_says_simulated_and_differs_with_every_argument():
    counts = dict.fromkeys(["n_subjects", "n_sessions", "n_runs", "n_trials", "seed"], 3)
    changes = counts | {"classes": CLASSES, "channels": ["C3", "C4"], "sfreq": 128}
    codes = {Simulated().code} | {Simulated(**{key: value}).code for key, value in changes.items()}
    assert len(codes) == 1 + len(changes)
    assert all("Simulated" in code for code in codes)
    assert Simulated(sfreq=250.0, classes=CLASSES[:2]).code == Simulated().code


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_subjects": 0}, "n_subjects must be a whole number from 1"),
        ({"n_trials": 2.5}, "whole number"),
        ({"seed": -1}, "from 0"),
        ({"sfreq": 40}, "from 64"),
        ({"classes": ["feet"]}, "2 or more"),
        ({"classes": ["feet", "left hand"]}, 'Did you mean "left_hand"'),
        ({"channels": "C3"}, "Give a list"),
        ({"channels": ["C3", "CZ"]}, 'Did you mean "Cz"'),
        ({"channels": ["C3", "C3"]}, "twice"),
    ],
)
def test_bad_settings_are_refused_with_the_cure(arguments, message):
    with pytest.raises(InputError, match=message):
        Simulated(**arguments)
