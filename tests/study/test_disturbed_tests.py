"""A sweep's `test.` settings: stored models predict again, and nothing is fitted."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression

from mieeg_bench import load_report
from mieeg_bench.core.trials import TrialInfo
from mieeg_bench.errors import InputError
from mieeg_bench.execution.local import Workers
from mieeg_bench.fitting import fold
from mieeg_bench.jobs import running
from mieeg_bench.jobs.changes import account
from mieeg_bench.jobs.manifest import manifest_of
from mieeg_bench.jobs.preparing import prepare_benchmark
from mieeg_bench.jobs.sweep import sweep_warnings
from mieeg_bench.preprocessing.disturbances import Disturbance
from mieeg_bench.store import Run, RunFolder
from tests.studies import (
    CHANNELS,
    QUIET,
    TINY_NETWORKS,
    assert_same_predictions,
    benchmark_of,
    edit_recordings,
    fit_only,
)

pytestmark = pytest.mark.slow

DATA = {"n_subjects": 3, "n_sessions": 2, "n_runs": 1, "n_trials": 4, "sfreq": 100}
NETWORK = "tests.golden.cases.Normed"
STUDY = {
    "datasets": [{"name": "Simulated", "parameters": DATA | {"channels": [*CHANNELS, "Pz"]}}],
    "evaluation": {"name": "CrossSubject", "test_subjects": [3]},
    "trials": {"sfreq": 100, "tmax": 2},
    "training": {"max_epochs": 2, "lr": 0.03},
    "pipelines": [
        "TangentSpace",
        {"name": "whitened", "base": "TangentSpace", "align": "causal-riemannian"},
        TINY_NETWORKS[1] | {"align": "euclidean"},  # which centres its features
        {"name": "adapting", "base": NETWORK, "adapt": "batch_norm"},
    ],
}
LINEAR = STUDY | {"pipelines": STUDY["pipelines"][:2]}
ONE_LOST = {"test.lost_channels": [0, 1], "test.interpolated_channels": [1], "draws": 1}


def at(run, setting, value):
    (point,) = (p for p in run.manifest.points if (p.setting, p.value) == (setting, value))
    return Run(run.folder, run.study, (point.manifest, []))


def lost_channel(run):
    names = tuple(run.manifest.datasets[0].channels)
    lose = Disturbance("lost_channels", 1, 0, (None, None))
    return names[lose(np.ones((1, len(names), 1)), TrialInfo(names, 100, 1), 3).argmin()]


def assert_close(first, second):
    one, two = (run.predictions.filter(regex="^p_") for run in (first, second))
    pd.testing.assert_frame_equal(one, two, atol=1e-4)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The sweep is added to a finished run, which can then fit nothing."""
    folder = tmp_path_factory.mktemp("disturbed")
    finished = fit_only(folder, **STUDY).folder
    assert account(finished, manifest_of(benchmark_of(folder, **STUDY, sweep=ONE_LOST))) == [
        "4 of 12 fits are done, 8 to do.",
        "  8: stored models predict again, with no training",
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(fold, "fit_model")
        return fit_only(folder, **STUDY, sweep=ONE_LOST)


def test_the_value_0_is_the_study_itself(run):
    for setting in ("test.lost_channels", "test.interpolated_channels"):
        assert_same_predictions(at(run, setting, "0"), run)


def test_a_lost_electrode_equals_one_that_was_flat_in_the_tested_recording(
    run, tmp_path, monkeypatch
):
    def flatten(raw, subject, session):
        if subject == 3:
            raw.apply_function(lambda x: 0 * x, [lost_channel(run)], verbose="error")

    edit_recordings(monkeypatch, flatten)
    lost = at(run, "test.lost_channels", "1")
    assert_close(lost, fit_only(tmp_path, **STUDY))
    changes = (lost.predictions["p_left_hand"] - run.predictions["p_left_hand"]).abs()
    assert changes.groupby(run.predictions["pipeline"]).max().min() > 1e-3


def test_an_interpolated_one_equals_the_tested_subjects_bad_channel(run, tmp_path):
    trials = STUDY["trials"] | {"bad_channels": {3: [lost_channel(run)]}}
    point = at(run, "test.interpolated_channels", "1")
    point.predictions = point.predictions.query("pipeline == 'TangentSpace'")
    assert_close(
        point, fit_only(tmp_path, **STUDY | {"trials": trials, "pipelines": "TangentSpace"})
    )


@pytest.mark.parametrize(
    "keys",
    [
        {"evaluation": [{"name": "WithinSession", "folds": 2}, "CrossSession"]},
        {"calibration": {"trials": [4]}},
        {
            "online": {"step": 1, "smoothing": 0, "threshold": 0.6, "dwell": 0, "refractory": 2},
            "trials": {"sfreq": 100},
        },
    ],
)
def test_a_tiny_disturbance_changes_little_in_any_mode(tmp_path, keys):
    datasets = [STUDY["datasets"][0] | {"subjects": [3] if "evaluation" in keys else [2, 3]}]
    keys = keys | {"datasets": datasets, "pipelines": LINEAR["pipelines"][1:]}
    sweep = {"test.noise": [1e-6], "test.cap_shift": [1e-6], "draws": 1}
    for part in fit_only(tmp_path, **STUDY | keys, sweep=sweep).by_evaluation:
        for setting in ("test.noise", "test.cap_shift"):
            assert_close(at(part, setting, "1e-06"), part)


def test_a_pipeline_that_trains_again_is_left_out_and_named(tmp_path):
    again = {"name": "again", "base": NETWORK, "adapt": {"name": "mcc", "steps": 1}}
    keys = STUDY | {"pipelines": ["TangentSpace", again], "sweep": {"test.noise": [2]}}
    (line,) = sweep_warnings(benchmark_of(tmp_path, **keys))
    assert "leave out again" in line
    assert set(fit_only(tmp_path, **keys).sweeps["pipeline"]) == {"TangentSpace"}
    report = load_report(tmp_path / "run")
    assert "again is left out" in report.methods and "test.noise is the RMS" in report.methods
    assert pd.DataFrame(report.tables["sweeps"])["value"].tolist() == ["0", "2"]


class Powers:
    def __call__(self, X):
        return np.log(np.var(np.asarray(X), -1))


class Mine(BaseEstimator):
    def __init__(self, fault=""):
        self.fault = fault

    def fit(self, X, y):
        class Local(Powers):
            pass

        self.powers_ = Local() if self.fault == "local" else Powers()
        self.model_, self.classes_ = LogisticRegression().fit(self.powers_(X), y), np.unique(y)
        self.held_ = (x for x in ()) if self.fault == "unsaved" else None
        self.sign_ = 1
        return self

    def __getstate__(self):
        return vars(self) | ({"sign_": -1} if self.fault == "forgetful" else {})

    def predict_proba(self, X):
        return self.model_.predict_proba(self.powers_(X))[:, :: self.sign_]

    def predict(self, X):
        return self.predict_proba(X).argmax(1)


@pytest.mark.filterwarnings("ignore:divide by zero")
def test_a_users_class_predicts_again_or_fails_with_the_reason(tmp_path, monkeypatch):
    monkeypatch.setattr(running, "CONTROLS", ())
    pipelines = {fault: Mine(fault) for fault in ("sound", "unsaved", "local", "forgetful")}
    sweep = {"test.lost_channels": [2], "test.noise": [1], "draws": 1}
    study = STUDY | {"pipelines": pipelines, "sweep": sweep}
    benchmark, folder = prepare_benchmark(study, None, QUIET), RunFolder(tmp_path)
    with folder.locked():
        failures = running.run_benchmark(benchmark, folder, QUIET, Workers(), 0, "cpu")
    reasons = (
        "at test.lost_channels 2",
        "could not be saved",
        "cannot be imported",
        "does not repeat its predictions",
    )
    for failure, reason in zip(failures, reasons, strict=True):
        assert reason in failure
    assert set(folder.read().sweeps.query("value == '1'")["pipeline"]) == {"sound"}
    assert "A model of unsaved could not be saved" in load_report(tmp_path).methods


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"sweep": {"test.lost_channel": [1]}}, 'Did you mean "test.lost_channels"'),
        ({"sweep": {"test.lost_channels": [1.5]}}, "a whole number from 0"),
        ({"sweep": {"test.lost_channels": [8]}}, "Lose 7 at most"),
        ({"sweep": {"test.noise": [-1]}}, "a number from 0 to 100"),
        ({"sweep": {"test.cap_shift": [20]}}, "a number from 0 to 5"),
        ({"sweep": {"test.cap_shift": [1]}, "trials": {"channels": CHANNELS}}, "a shift needs 8"),
        (
            {"sweep": {"test.noise": [1]}, "pipelines": [{"base": NETWORK, "adapt": "mcc"}]},
            "every pipeline trains again",
        ),
    ],
)
def test_bad_values_are_refused(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        benchmark_of(tmp_path, **LINEAR | keys)


def test_an_electrode_of_unknown_place_can_be_lost_and_not_moved():
    names = [*CHANNELS, "EEG 1"]
    Disturbance("lost_channels", 1, 0, (8, 30)).check(names)
    with pytest.raises(InputError, match='"EEG 1" is unknown'):
        Disturbance("cap_shift", 1, 0, (8, 30)).check(names)
