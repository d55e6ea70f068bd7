"""A pipeline gets what its test access allows, and one that uses more is refused."""

import threading
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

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
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from mieeg_bench import load_decoder, train_decoder
from mieeg_bench.core.schema import validate
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import TrialInfo
from mieeg_bench.datasets import Simulated
from mieeg_bench.errors import AccessError, InputError
from mieeg_bench.fitting.access import AccessProbe
from mieeg_bench.store import RunFolder
from mieeg_bench.store.models import load_model
from mieeg_bench.study.pipeline_spec import PipelineSpec
from mieeg_bench.study.pipelines import resolve_pipelines
from mieeg_bench.study.schema import Study
from mieeg_bench.training import NetworkClassifier
from mieeg_bench.training.prediction import predict
from tests.studies import SMALL, benchmark_of, fit_only, write_study

pytestmark = pytest.mark.slow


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


def counting(self, x):
    self.n_calls_ = getattr(self, "n_calls_", 0) + 1
    return x + 0.1 * self.n_calls_


def following(self, x):
    """Centre on the trials of all calls so far."""
    self.so_far_ = np.vstack([getattr(self, "so_far_", self.mean_), x])
    return x - self.so_far_.mean(0) + self.mean_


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


class Sampling(Honest):
    def fit(self, X, y):
        self.generator_ = np.random.default_rng(0)
        return super().fit(X, y)

    def seen(self, x):
        return x + self.generator_.normal(0, 0.1, x.shape)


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
    "counts its calls": [variant("A", counting)],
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
    "a generator of its own": [Sampling()],
    "support vectors": tangent(SVC()),
    "network": [network(track=True)],
}


def fitted(steps, seed=0, n_test=24):
    """Return the pipeline with its training and test trials. The tested people take turns."""
    rng, y = np.random.default_rng(seed), np.arange(40 + n_test) % 2
    x = rng.normal(size=(len(y), 3, 50))
    x[:, 0] *= 1 + y[:, None]
    table = pd.DataFrame({"trial": np.arange(len(y)), "label": np.array(["a", "b"])[y]})
    table = table.assign(dataset="D", subject=table.index // 2 % 2, session="0", run="0", onset=0.0)
    table["person"] = "D/" + table["subject"].astype(str)
    everything = TrialSet.of(x, table, TrialInfo(("C3", "Cz", "C4"), 50, 50))
    vars(everything)["classes"] = ["a", "b"]
    train, test = everything.take(np.arange(40)), everything.take(np.arange(40, len(y)))
    return make_pipeline(*deepcopy(steps)).fit(train.load(), train.y), train, test


def is_refused(steps, seed=0, n_test=24):
    pipeline, train, test = fitted(steps, seed, n_test)
    spec = PipelineSpec("Mine", "mine.yml", None, [{"name": "Honest", "from": __name__}])
    try:
        AccessProbe(spec, pipeline).check(train, test, predict(pipeline, test))
    except AccessError:
        return True
    return False


@pytest.mark.parametrize("name", ADAPTING)
def test_a_pipeline_that_adapts_to_the_test_trials_is_found(name):
    assert all(is_refused(ADAPTING[name], seed) for seed in range(3))


@pytest.mark.parametrize("name", PLAIN)
def test_rounding_randomness_and_a_need_for_many_trials_are_no_adaptation(name):
    assert not any(is_refused(PLAIN[name], seed) for seed in range(3))


@pytest.mark.parametrize("probabilities", [True, False])
@pytest.mark.parametrize("n_test", [1, 5, 24])
def test_randomness_that_takes_no_seed_is_no_adaptation(probabilities, n_test):
    steps = [variant("A", jittered(3), probabilities)]
    assert not any(is_refused(steps, seed, n_test) for seed in range(3))


def test_a_plain_pipeline_predicts_only_eight_trials_twice_more():
    sizes = []
    is_refused([variant("A", lambda self, x: sizes.append(len(x)) or x)], n_test=200)
    assert sizes == [200, 200, 8, 8, 8, 8]  # probabilities and classes


def adapting(adapt):
    return [network(track=True).set_params(adapt=adapt)]


HANDED = {
    "linear": ([Honest()], "none"),
    "network": ([network(track=True)], "none"),
    "centres": ([variant("A", centred)], "unlabelled"),
    "remembers": ([variant("A", following)], "unlabelled"),
    "cannot be copied": ([Locked()], "unlabelled"),
    "follows": ([variant("A", following)], "causal"),
    "tsupdate": (tangent(tsupdate=True), "unlabelled"),
    "batch statistics": ([network(track=False)], "causal"),
    "batch_norm": (adapting("batch_norm"), "unlabelled"),
    "mcc": (adapting({"name": "mcc", "steps": 2}), "unlabelled"),
    "t_time": (adapting({"name": "t_time", "trials": 2}), "causal"),
    "t_time after a step": (
        [FunctionTransformer(lambda x: x - x.mean()), *adapting({"name": "t_time", "trials": 2})],
        "causal",
    ),
}


@pytest.mark.parametrize("name", HANDED)
def test_a_prediction_rests_on_no_more_than_the_access_allows(name):
    steps, access = HANDED[name]
    pipeline, train, test = fitted(steps)

    def probabilities(trials):
        return predict(pipeline, trials, access)["p_a"].to_numpy()

    def with_other_signal(rows):
        return replace(test, places=np.where(rows[:, None], train.places[1], test.places))

    usual, order = probabilities(test), np.random.default_rng(0).permutation(len(test))
    swapped = test.table.assign(label=test.table["label"].map({"a": "b", "b": "a"}))
    np.testing.assert_array_equal(probabilities(replace(test, table=swapped)), usual)
    np.testing.assert_allclose(probabilities(test.take(order)), usual[order], atol=1e-6)

    rows, is_theirs = np.arange(len(test)), (test.table["subject"] == 1).to_numpy()
    hidden = {"none": rows != 15, "causal": ~is_theirs | (rows > 15), "unlabelled": ~is_theirs}
    changed = probabilities(with_other_signal(hidden[access]))
    np.testing.assert_allclose(changed[~hidden[access]], usual[~hidden[access]], atol=1e-6)
    if access != "none" and name != "batch statistics":  # it does get the person's earlier trials
        assert probabilities(with_other_signal(is_theirs & (rows < 15)))[15] != usual[15]


def test_a_causal_pipeline_learns_from_each_trial_once():
    pipeline, _, test = fitted([variant("A", following)])
    person = test.take(np.flatnonzero(test.table["subject"] == 1))
    copy = deepcopy(pipeline)
    expected = [copy.predict_proba(trial[None])[0, 0] for trial in np.asarray(person.load())]
    np.testing.assert_allclose(predict(pipeline, person, "causal")["p_a"], expected)


@pytest.mark.parametrize("access", ["causal", "unlabelled"])
def test_a_pipeline_that_remembers_and_cannot_be_copied_is_refused(access):
    pipeline, _, test = fitted([type("A", (Locked,), {"seen": following})()])
    with pytest.raises(AccessError, match="__deepcopy__"):
        predict(pipeline, test, access)


@pytest.mark.parametrize("access", ["none", "unlabelled"])
def test_no_step_is_given_a_test_label(access, monkeypatch):
    pipeline, _, test = fitted(adapting("batch_norm" if access == "unlabelled" else None))
    given = []

    def recording(self, X):
        given.append(X)
        return np.full((len(X), 2), 0.5)

    monkeypatch.setattr(NetworkClassifier, "predict_proba", recording)
    table, notes = test.table.assign(cued="a"), {"dropped": [{"label": "a"}]}
    predict(pipeline, replace(test, table=table, notes=notes), access)
    assert {*given[0].table} == {"dataset", "person", "subject", "session", "trial"}
    assert not given[0].notes


def specs_of(*entries, **keys):
    study = {"datasets": ["Simulated"], "evaluation": "CrossSubject", "pipelines": list(entries)}
    return resolve_pipelines(validate(study | keys, Study), Path())


ONLINE = {"online": {"window": 2, "step": 1}}


@pytest.mark.parametrize(
    ("entry", "keys", "access"),
    [
        ({}, {}, "none"),
        ({"align": "riemannian"}, {}, "unlabelled"),
        ({"align": "none"}, {"trials": {"align": "riemannian"}}, "none"),
        ({"align": "riemannian"}, ONLINE, "causal"),
        ({"align": "causal-euclidean", "adapt": "t_time"}, {}, "causal"),
        ({"align": "euclidean", "adapt": "t_time"}, {}, "unlabelled"),
        ({"adapt": "mcc"}, {}, "unlabelled"),
        ({"test_access": "labelled"}, {"calibration": {"trials": [4]}}, "labelled"),
    ],
)
def test_the_access_follows_from_the_settings(entry, keys, access):
    (spec,) = specs_of({"base": "EEGNet"} | entry, **keys)
    assert spec.test_access == access and not spec.needs_probe


def test_a_shipped_pipeline_is_probed_once_it_is_changed():
    (changed,) = specs_of({"base": "EEGNet", "model": {"F1": 4}, "align": "causal-euclidean"})
    (searched,) = specs_of("TangentSpace", search={"candidates": 2})
    assert changed.needs_probe and searched.needs_probe


@pytest.mark.parametrize(
    ("entry", "keys", "message"),
    [
        ({"align": "euclidean", "test_access": "causal"}, {}, "Write `test_access: unlabelled`"),
        ({"adapt": "t_time", "test_access": "none"}, {}, "Write `test_access: causal`"),
        ({"test_access": "labelled"}, {}, "Add `calibration"),
        ({"test_access": "unlabelled"}, ONLINE, "sees only the past"),
        ({"test_access": "unlabeled"}, {}, "unlabelled"),
    ],
)
def test_an_access_that_does_not_fit_is_refused_with_its_cure(entry, keys, message):
    with pytest.raises(InputError, match=message):
        specs_of({"base": "EEGNet"} | entry, **keys)


@pytest.mark.parametrize(
    "entry",
    [
        {"base": "CSP", "test_access": "causal"},
        {"base": "EEGNet", "adapt": "t_time"},
        {"base": "EEGNet", "adapt": f"{__name__}.Remembering"},
        "InFile.yml",
    ],
)
@pytest.mark.parametrize("fault", ["is sorted by class", "come in blocks"])
def test_a_causal_pipeline_needs_the_order_in_time_and_mixed_classes(
    tmp_path, monkeypatch, entry, fault
):
    pipeline_file(tmp_path, "InFile", (NetworkClassifier, {"network": "EEGNet", "adapt": "t_time"}))
    if isinstance(entry, dict) and entry["base"] == "CSP":  # a shipped one gets a batch
        entry = entry | {"base": pipeline_file(tmp_path, "Mine", (Honest, {}))}
    dataset = {"name": "Simulated", "parameters": SMALL}
    if fault == "come in blocks":
        monkeypatch.setattr("mieeg_bench.splits.dataset.classes_in_blocks", lambda table: True)
    else:
        dataset["facts"] = {"order": "by_class"}
    with pytest.raises(InputError, match=rf"pipelines\[1\]: .* {fault}"):
        benchmark_of(tmp_path, datasets=[dataset], pipelines=["TangentSpace", entry])


class Remembering(torch.nn.Module):
    def after_trial(self, network, target):
        pass


@pytest.mark.parametrize(
    ("evaluation", "access"),
    [
        ("CrossSubject", "causal"),
        ({"name": "WithinSession", "split": "chronological"}, "causal"),
        ("WithinSession", "unlabelled"),
        ({"name": "WithinSession", "split": "runs"}, "unlabelled"),
    ],
)
def test_a_causal_alignment_is_causal_only_if_no_later_trial_trains(evaluation, access):
    (spec,) = specs_of({"base": "CSP", "align": "causal-euclidean"}, evaluation=evaluation)
    assert spec.test_access == access


class Counting(Honest):
    def seen(self, x):
        self.n_seen_ = getattr(self, "n_seen_", 0) + len(x)
        return centred(self, x)


def pipeline_file(folder, name, *steps):
    steps = [{"name": kind.__name__, "from": kind.__module__, "parameters": p} for kind, p in steps]
    (folder / f"{name}.yml").write_text(yaml.safe_dump({"name": name, "pipeline": steps}))
    return f"{name}.yml"


def test_an_undeclared_pipeline_stops_the_run_and_the_line_to_add_mends_it(tmp_path):
    keys = {"evaluation": {"name": "CrossSubject", "test_subjects": [1, 2]}}
    keys["datasets"] = [{"name": "Simulated", "parameters": SMALL | {"n_subjects": 4}}]
    mine = pipeline_file(tmp_path, "Mine", (Counting, {}))
    with pytest.raises(AccessError, match="pipeline Mine: .* Add `test_access: unlabelled`"):
        fit_only(tmp_path, **keys, pipelines=[mine])
    with pytest.raises(AccessError, match="Add `test_access: unlabelled`"):
        train_decoder(write_study(tmp_path, pipelines=[mine]), "Mine", tmp_path / "model")

    keys["pipelines"] = [{"base": mine, "test_access": "unlabelled"}, "TangentSpace"]
    run = fit_only(tmp_path, **keys)
    found = run.results.groupby("pipeline")["test_access"].first().to_dict()
    assert found == {"Mine": "unlabelled", "TangentSpace": "none"}
    benchmark = benchmark_of(tmp_path, **keys)
    task = benchmark.task(benchmark.entries[0], run.folder)
    model = Counting().fit(task.train.load(), task.train.y)
    expected = np.vstack([model.predict_proba(one.load()) for one in task.test.each("subject")])
    np.testing.assert_allclose(run.predictions.filter(like="p_")[: len(expected)], expected)
    saved = load_model(run.folder.fold_path(task.key), [f"{__name__}.Counting"])
    assert not hasattr(saved[-1], "n_seen_")


def test_a_network_that_normalises_by_its_batch_is_refused_before_any_training(tmp_path):
    with pytest.raises(AccessError, match="Add `test_access: unlabelled`"):
        benchmark_of(tmp_path, pipelines=[f"{__name__}.BatchStatistics"])


class Following(Honest):
    seen = following

    def __init__(self, unused=0):
        self.unused = unused


def test_a_search_and_a_calibration_hand_over_one_trial_a_call_too(tmp_path, monkeypatch):
    sizes = set()
    monkeypatch.setattr(Following, "seen", lambda self, x: sizes.add(len(x)) or x)
    mine = {"base": pipeline_file(tmp_path, "Mine", (Following, {})), "test_access": "causal"}
    mine["space"] = {"following__unused": [0, 1]}
    keys = {"search": {"candidates": 2}, "calibration": {"trials": [6]}}
    evaluation = {"name": "CrossSubject", "test_subjects": [1]}
    fit_only(tmp_path, pipelines=[mine], evaluation=evaluation, **keys)
    assert sizes == {1}


@pytest.mark.parametrize("keys", [{}, {"online": {"window": 2, "step": 1, "threshold": 0.9}}])
def test_a_saved_decoder_gets_its_trials_in_turn_and_forgets_each_recording(tmp_path, keys):
    mine = {"base": pipeline_file(tmp_path, "Mine", (Following, {})), "test_access": "causal"}
    study = write_study(tmp_path, pipelines=[mine], **keys)
    train_decoder(study, "Mine", tmp_path / "model", quiet=True)
    decoder = load_decoder(tmp_path / "model", [f"{__name__}.Following"])
    decode = decoder.replay if keys else decoder.predict
    raw = Simulated(**SMALL).get_data([1])[1]["0"]["0"]
    whole = decode(raw).filter(like="p_")
    start = decode(raw.copy().crop(tmax=raw.times[-1] / 2), **{} if keys else {"tell": print})
    assert 0 < len(start) < len(whole)
    np.testing.assert_allclose(start.filter(like="p_"), whole[: len(start)], atol=1e-6)


@pytest.mark.parametrize(
    ("align", "access"), [("euclidean", "unlabelled"), ("causal-euclidean", "causal")]
)
def test_alignment_is_declared_and_raises_no_alarm(tmp_path, align, access):
    evaluation = {"name": "CrossSubject", "test_subjects": [1]}
    run = fit_only(tmp_path, evaluation=evaluation, trials={"align": align})
    assert set(run.results["test_access"]) == {access}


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


def test_a_decoder_with_a_causal_alignment_is_causal(tmp_path):
    entry = {"base": "CSP", "align": "causal-euclidean", "test_access": "causal"}
    train_decoder(write_study(tmp_path, pipelines=[entry]), "CSP", tmp_path / "model", quiet=True)
    assert load_decoder(tmp_path / "model").card.test_access == "causal"
