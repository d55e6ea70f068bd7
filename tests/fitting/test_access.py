"""Pipelines that use other test trials are found, and no others."""

import threading
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from pyriemann.classification import MDM
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from pyriemann.transfer import TLCenter, TLScale, encode_domains
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from mieeg_bench import train_decoder
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import TrialInfo
from mieeg_bench.errors import InputError
from mieeg_bench.fitting.access import AccessProbe
from mieeg_bench.store import RunFolder
from mieeg_bench.store.models import load_model
from mieeg_bench.training import NetworkClassifier
from mieeg_bench.training.prediction import predict
from tests.studies import SMALL, benchmark_of, fit_only, write_study


def power(X):
    return np.log(np.asarray(X).var(-1))


class Honest(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.model_ = LogisticRegression().fit(power(X), y)
        self.classes_, self.mean_ = self.model_.classes_, power(X).mean(0)
        return self

    def seen(self, x):
        return x

    def predict_proba(self, X):
        return self.model_.predict_proba(self.seen(power(X)))

    def predict(self, X):
        return self.predict_proba(X).argmax(1)


def variant(name, seen, probabilities=True):
    """Return an estimator that changes the test trials' features by `seen(self, x)`."""
    members = {"seen": seen}
    if not probabilities:
        members["predict_proba"] = property()
        members["predict"] = lambda self, X: self.model_.predict(self.seen(power(X)))
    return type(name, (Honest,), members)()


def centred(self, x):
    return x - x.mean(0) + self.mean_


def remembering(self, x):
    return x + vars(self).setdefault("shift_", self.mean_ - x.mean(0))


def running(self, x):
    return x - x.cumsum(0) / np.arange(1, len(x) + 1)[:, None] + self.mean_


def needs_many(seen):
    def checked(self, x):
        if len(x) < 10:
            raise ValueError("too few trials")
        return seen(self, x)

    return checked


def jittered(size):
    return lambda self, x: x + np.random.default_rng().normal(0, size, x.shape)


class Locked(Honest):
    """It cannot be copied."""

    seen = centred

    def fit(self, X, y):
        self.lock_ = threading.Lock()
        return super().fit(X, y)


class MedianThreshold(Honest):
    def predict(self, X):
        p = self.predict_proba(X)[:, 1]
        return (p > np.median(p)).astype(int)


class BatchStatistics(torch.nn.Sequential):
    def __init__(self, n_chans, n_outputs, n_times, track=False):
        norm = torch.nn.BatchNorm1d(n_chans, track_running_stats=track)
        super().__init__(norm, torch.nn.Flatten(), torch.nn.Linear(n_chans * n_times, n_outputs))


def network(track):
    settings = {"max_epochs": 1, "lr": 0.001, "device": "cpu"}
    return NetworkClassifier(BatchStatistics, model={"track": track}, **settings)


def tangent(*last, **options):
    return [Covariances(), TangentSpace(**options), *(last or [LogisticRegression()])]


ADAPTING = {
    "centres": [variant("A", centred)],
    "centres, without probabilities": [variant("A", centred, False)],
    "slightly": [variant("A", lambda self, x: x - 0.002 * (x.mean(0) - self.mean_))],
    "remembers its first call": [variant("A", remembering)],
    "on earlier trials": [variant("A", running)],
    "fails on few": [variant("A", needs_many(centred))],
    "only on many": [variant("A", lambda self, x: centred(self, x) if len(x) > 9 else x)],
    "randomly too": [variant("A", lambda self, x: jittered(0.001)(self, centred(self, x)))],
    "cannot be copied": [Locked()],
    "only its threshold": [MedianThreshold()],
    "tsupdate": tangent(tsupdate=True),
    "batch statistics": [network(track=False)],
}
PLAIN = {
    "linear": [Honest()],
    "fails on few": [variant("A", needs_many(Honest.seen))],
    "rounds by the batch": [variant("A", lambda self, x: x + 1e-3 / len(x))],
    "global randomness": [variant("A", lambda self, x: x + np.random.normal(0, 1, x.shape))],
    "seeded guesses": [DummyClassifier(strategy="stratified", random_state=0)],
    "support vectors": tangent(SVC()),
    "network": [network(track=True)],
}


def probed(steps, seed=0, n_test=24):
    rng, y = np.random.default_rng(seed), np.arange(40 + n_test) % 2
    x = rng.normal(size=(len(y), 3, 50))
    x[:, 0] *= 1 + y[:, None]
    table = pd.DataFrame({"trial": np.arange(len(y)), "label": np.array(["a", "b"])[y]})
    table = table.assign(dataset="D", person="D/1", subject=1, session="0", run="0", onset=0.0)
    everything = TrialSet.of(x, table, TrialInfo(("C3", "Cz", "C4"), 50, 50))
    vars(everything)["classes"] = ["a", "b"]
    train, test = everything.take(np.arange(40)), everything.take(np.arange(40, len(y)))
    pipeline = make_pipeline(*deepcopy(steps)).fit(train.load(), train.y)
    probe = AccessProbe(pipeline)
    return probe.find(train, test, predict(pipeline, test))


@pytest.mark.parametrize("name", ADAPTING)
def test_a_pipeline_that_adapts_to_the_test_trials_is_found(name):
    assert {probed(ADAPTING[name], seed) for seed in range(3)} == {"unlabelled"}


@pytest.mark.parametrize("name", PLAIN)
def test_rounding_randomness_and_a_need_for_many_trials_are_no_adaptation(name):
    assert {probed(PLAIN[name], seed) for seed in range(3)} == {"none"}


@pytest.mark.parametrize("probabilities", [True, False])
@pytest.mark.parametrize("n_test", [1, 5, 24])
def test_randomness_that_takes_no_seed_is_no_adaptation(probabilities, n_test):
    steps = [variant("A", jittered(3), probabilities)]
    assert "unlabelled" not in {probed(steps, seed, n_test) for seed in range(3)}


def test_a_plain_pipeline_predicts_only_eight_trials_more():
    sizes = []
    probed([variant("A", lambda self, x: sizes.append(len(x)) or x)], n_test=200)
    assert sizes == [200, 200, 8, 8]  # probabilities and classes


class Counting(Honest):
    def seen(self, x):
        self.n_seen_ = getattr(self, "n_seen_", 0) + len(x)
        return centred(self, x)


def pipeline_file(folder, name, *steps):
    steps = [{"name": kind.__name__, "from": kind.__module__, "parameters": p} for kind, p in steps]
    (folder / f"{name}.yml").write_text(yaml.safe_dump({"name": name, "pipeline": steps}))
    return f"{name}.yml"


def test_the_probe_changes_no_prediction_and_no_saved_model(tmp_path):
    keys = {"evaluation": {"name": "CrossSubject", "test_subjects": [1]}}
    keys["pipelines"] = [pipeline_file(tmp_path, "Mine", (Counting, {})), "TangentSpace", "Best"]
    run = fit_only(tmp_path, **keys)
    found = run.results.groupby("pipeline")["test_access"].first().to_dict()
    assert found == {"Mine": "unlabelled", "TangentSpace": "none", "Best": "none"}
    benchmark = benchmark_of(tmp_path, **keys)
    task = benchmark.task(benchmark.entries[0], run.folder)
    expected = Counting().fit(task.train.load(), task.train.y).predict_proba(task.test.load())
    np.testing.assert_allclose(run.predictions.filter(like="p_")[: len(expected)], expected)
    saved = load_model(run.folder.fold_path(task.key), [f"{__name__}.Counting"])
    assert saved[-1].n_seen_ == 2 * len(task.test)


@pytest.mark.parametrize(
    ("align", "access"), [("euclidean", "unlabelled"), ("causal-euclidean", "causal")]
)
def test_alignment_is_declared_and_raises_no_alarm(tmp_path, align, access):
    evaluation = {"name": "CrossSubject", "test_subjects": [1]}
    run = fit_only(tmp_path, evaluation=evaluation, trials={"align": align})
    assert set(run.results["test_access"]) == {access}
    assert set(run.probed.values()) == {"none"}


def centring_file(folder, *kinds):
    middle = [(kind, {"target_domain": "any"}) for kind in kinds]
    return pipeline_file(folder, "Centred", (Covariances, {}), *middle, (MDM, {}))


@pytest.mark.parametrize("kinds", [[TLCenter], [TLCenter, TLScale]])
def test_each_new_person_is_centred_as_pyriemann_would_and_that_is_reported(tmp_path, kinds):
    keys = {"datasets": [{"name": "Simulated", "parameters": SMALL | {"n_subjects": 4}}]}
    keys["evaluation"] = {"name": "CrossSubject", "test_subjects": [1, 2]}
    keys["pipelines"] = [centring_file(tmp_path, *kinds)]
    run, benchmark = fit_only(tmp_path, **keys), benchmark_of(tmp_path, **keys)
    task = benchmark.task(benchmark.entries[0], RunFolder(tmp_path / "run"))

    def by_person(trials):
        x = Covariances().transform(np.asarray(trials.load()))
        for kind in kinds:
            x = kind("").fit_transform(*encode_domains(x, 0 * trials.y, trials.subjects))
        return x

    expected = MDM().fit(by_person(task.train), task.train.y).predict_proba(by_person(task.test))
    np.testing.assert_allclose(run.predictions.filter(like="p_"), expected, atol=1e-6)
    assert set(run.results["test_access"]) == {"unlabelled"}
    assert not any(record.cost_not_measured for record in run.records.values())


def test_a_known_person_is_centred_by_the_training_trials_alone(tmp_path):
    evaluation = {"name": "CrossSession", "test_sessions": ["1"], "pooled": True}
    run = fit_only(tmp_path, evaluation=evaluation, pipelines=[centring_file(tmp_path, TLCenter)])
    assert set(run.results["test_access"]) == {"none"}


def test_a_decoder_that_could_not_centre_its_user_is_refused(tmp_path):
    study = write_study(tmp_path, pipelines=[centring_file(tmp_path, TLCenter)])
    with pytest.raises(InputError, match="add `align: riemannian`"):
        train_decoder(study, "Centred", tmp_path / "model")
