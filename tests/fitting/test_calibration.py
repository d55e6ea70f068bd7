"""A calibrated prediction depends on the training side and the subject's first n trials alone."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import yaml

from mieeg_bench.errors import InputError
from mieeg_bench.fitting import calibration
from mieeg_bench.fitting.calibration import Calibrator, personal_model, personal_weight
from mieeg_bench.fitting.estimator import fit_pipeline
from mieeg_bench.splits.calibration import check_calibration
from mieeg_bench.splits.leaks import SharedSignal
from mieeg_bench.store import RunFolder
from mieeg_bench.store.models import load_model
from mieeg_bench.study.schema import Calibration
from mieeg_bench.training.prediction import network_of
from tests.studies import (
    SMALL,
    assert_same_predictions,
    benchmark_of,
    edit_recordings,
    fit_only,
)

pytestmark = pytest.mark.slow

STUDY = {
    "datasets": [{"name": "Simulated", "parameters": SMALL | {"n_subjects": 4, "sfreq": 100}}],
    "evaluation": {"name": "CrossSubject", "test_subjects": [3, 4]},
    "trials": {"tmin": 1, "tmax": 3, "sfreq": 100, "band": [8, 30]},
    "pipelines": ["ShallowNet", "TangentSpace"],
    "training": {"max_epochs": 2},
}
CALIBRATION = {"trials": [1, 4, 14], "epochs": 2}  # a session has 12 trials, and a subject 24
SHALLOW = {"network": "ShallowFBCSPNet"}
SCALED_NETWORK = [
    {"name": "Scaler", "from": "mne.decoding", "parameters": {"scalings": "mean"}},
    {"name": "NetworkClassifier", "from": "mieeg_bench.pipelines", "parameters": SHALLOW},
]
OTHER = {"left_hand": "right_hand", "right_hand": "left_hand"}


class Fold:
    """One pipeline's fitted model, to be calibrated on changed test trials."""

    def __init__(self, folder, **keys):
        benchmark = benchmark_of(folder, **STUDY | {"calibration": CALIBRATION} | keys)
        self.task = task = benchmark.task(benchmark.entries[0], RunFolder(folder / "run"))
        self.pipeline = fit_pipeline(task.spec, task.train, task.seed, "cpu")
        self.rule = None
        self.test, self.usual = task.test, self.calibrated(task.test)

    def calibrated(self, test, **changes):
        task = self.task
        settings = Calibration(**task.calibration.model_dump() | changes)
        rule = self.rule  # rehearsed only once
        self.last = Calibrator(
            settings, task.spec, self.pipeline, task.train, task.seed, "cpu", rule
        )
        rows, self.rule = self.last.calibrate(test), self.last.rule
        return rows.set_index(["n", "subject", "trial"]).sort_index()["p_left_hand"]

    def swapped(self, trials):
        table = self.test.table
        labels = table["label"].mask(table["trial"].isin(trials), table["label"].map(OTHER))
        return replace(self.test, table=table.assign(label=labels))


@pytest.fixture(scope="module", params=["ShallowNet", "TangentSpace", "scaled.yml"])
def fold(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fold")
    (folder / "scaled.yml").write_text(yaml.dump({"name": "Scaled", "pipeline": SCALED_NETWORK}))
    return Fold(folder, pipelines=[request.param])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return fit_only(tmp_path_factory.mktemp("calibrated"), calibration=CALIBRATION, **STUDY)


def test_swapping_the_labels_of_the_later_trials_changes_no_prediction(fold):
    assert fold.calibrated(fold.swapped(range(14, 24))).equals(fold.usual)


def test_swapping_the_label_of_the_first_trial_changes_every_n_that_has_two_of_each_class(fold):
    changed = (fold.calibrated(fold.swapped([0])) != fold.usual).groupby(["n", "subject"]).any()
    assert list(changed[[0, 14]]) == [False] * 2 + [True] * 2
    assert not changed[1].any()


def test_the_trials_between_n_and_the_largest_n_affect_nothing_at_n(fold, tmp_path):
    files = {old: tmp_path / old.name for old in fold.test.arrays}
    for old, file in files.items():
        values = np.load(old)
        values[4:14] *= 3
        np.save(file, values)
    other = fold.calibrated(replace(fold.swapped(range(4, 14)), arrays=tuple(files.values())))
    assert list((other != fold.usual).groupby("n").any()) == [False, False, False, True]


def test_other_subjects_other_n_and_the_order_of_the_rows_change_nothing(fold):
    backwards = fold.test.take(np.flatnonzero(fold.test.table["subject"] == 4)[::-1])
    alone = fold.calibrated(backwards, trials=[14])
    assert len(alone) == 2 * 10
    assert alone.equals(fold.usual[alone.index])


def test_the_ordinary_predictions_are_those_of_a_study_without_calibration(run, tmp_path):
    assert_same_predictions(run, fit_only(tmp_path, **STUDY))


def test_every_n_is_tested_on_the_later_trials_and_0_gives_the_ordinary_predictions(run):
    tested = run.calibrated.groupby(["pipeline", "subject", "n"])["trial"].agg(list)
    assert list(tested) == [list(range(14, 24))] * (2 * 2 * 4)
    pd.testing.assert_frame_equal(
        run.calibrated.query("n == 0").drop(columns="n").reset_index(drop=True),
        run.predictions.query("trial >= 14").reset_index(drop=True),
        atol=1e-6,
    )


def test_other_pipelines_are_mixed_with_a_model_of_the_first_trials(tmp_path):
    fold = Fold(tmp_path, pipelines=["TangentSpace"])
    own, y = fold.test.load()[fold.test.subjects == 4], fold.test.y[fold.test.subjects == 4]
    personal = fold.task.spec.build().fit(own[:14], y[:14]).predict_proba(own[14:])[:, 0]
    weight = personal_weight(fold.rule.worth, y[:14], fold.pipeline.predict_proba(own[:14]))
    assert 0 < weight < 1
    expected = weight * personal + (1 - weight) * fold.usual.loc[0, 4]
    np.testing.assert_allclose(fold.usual.loc[14, 4], expected, atol=1e-6)


def test_a_stored_rule_and_model_give_the_studys_predictions_without_training_trials(run, tmp_path):
    benchmark = benchmark_of(tmp_path, calibration=CALIBRATION, **STUDY)
    for entry in benchmark.entries:
        task, rule = benchmark.task(entry, run.folder), run.records[entry.key].calibration
        shared = load_model(run.folder.fold_path(entry.key))
        if network := network_of(shared):
            network.training_ = replace(network.settings, **run.records[entry.key].settled)
        person = next(task.test.each("subject"))
        labelled, later = person.take(np.arange(14)), person.take(np.arange(14, 24)).load()
        personal = personal_model(task.spec, shared, labelled, rule, task.seed, "cpu")
        weight = personal_weight(rule.worth, labelled.y, shared.predict_proba(labelled.load()))
        found = weight * personal.predict_proba(later) + (1 - weight) * shared.predict_proba(later)
        subject = person.subjects[0]
        rows = run.calibrated.query(
            f"n == 14 and subject == {subject} and pipeline == @entry.pipeline"
        )
        np.testing.assert_allclose(rows["p_left_hand"], found[:, 0], atol=1e-5)
        assert rule.n_rehearsed > 0


def test_the_weight_grows_with_the_trials_and_with_the_shared_models_errors():
    y = np.array([0, 1] * 30)
    right, wrong, constant = np.eye(2)[y], np.eye(2)[1 - y], np.eye(2)[0 * y]
    assert personal_weight(40, y[:10], right[:10]) == pytest.approx(0.2)
    assert personal_weight(40, y, right) == pytest.approx(0.6)
    assert personal_weight(40, y, constant) == pytest.approx(60 / (60 + 40 / 7))
    assert personal_weight(40, y, wrong) == 1
    assert personal_weight(40, y[:4], wrong[:4]) < 0.2


@pytest.mark.parametrize(
    ("gains", "chosen"),
    [
        ([0.05, 0.04, 0.06], (1, 0)),
        ([0.01] * 3, (0, 1)),
        ([0.3, -0.1, 0], (0, 1)),
        ([0.3] * 2, (0, 1)),
    ],
)
def test_another_tuning_than_the_first_must_be_clearly_better(gains, chosen):
    errors = np.array([[[0.6, 0.5], [0.5 - gain, 0.9]] for gain in gains])
    assert calibration._best(errors) == chosen


def test_a_network_is_rehearsed_by_one_training_on_people_whom_it_has_not_seen(
    tmp_path, monkeypatch
):
    benchmark = benchmark_of(tmp_path, **STUDY)
    task, fitted, tuned = benchmark.task(benchmark.entries[0], RunFolder(tmp_path / "run")), [], []

    def fit(spec, train, *rest):
        fitted.append(set(train.subjects))
        return fit_pipeline(spec, train, *rest)

    def diverge(network, X, *rest):
        tuned.extend(X.subjects)
        raise FloatingPointError

    monkeypatch.setattr(calibration, "fit_pipeline", fit)
    monkeypatch.setattr(calibration, "fine_tuned", diverge)
    assert calibration.rehearse(task.spec, task.train, 1, 0, "cpu").tuning == "all"
    assert len(fitted) == 1
    assert set(tuned) == set(task.train.subjects) - fitted[0] != set()


@pytest.mark.parametrize("adapt", ["batch_norm", {"name": "mcc", "steps": 2}, "t_time"])
def test_a_network_that_adapts_without_labels_is_tuned_afterwards(tmp_path, adapt):
    fold = Fold(tmp_path, pipelines=[{"name": "Adapting", "base": "ShallowNet", "adapt": adapt}])
    later = fold.test.take(np.flatnonzero(fold.test.table.eval("subject == 4 and trial >= 14")))
    ordinary = fold.pipeline.predict_proba(later.load())[:, 0]
    np.testing.assert_allclose(fold.usual.loc[0, 4], ordinary, atol=1e-6)
    fold.rule = fold.rule.model_copy(update={"epochs": 1})  # which leaves the weight as it is
    assert (fold.calibrated(fold.test)[14] != fold.usual[14]).all()


def test_own_trials_weigh_much_where_training_people_have_nothing_in_common(tmp_path, monkeypatch):
    def reverse_every_other_subject(raw, subject, session):
        if subject % 2:
            raw.annotations.rename(OTHER)

    parameters = SMALL | {"n_subjects": 7, "n_sessions": 1, "n_trials": 30, "sfreq": 100}
    keys = {"datasets": [{"name": "Simulated", "parameters": parameters}], "pipelines": ["CSP"]}
    alike = Fold(tmp_path, calibration={"trials": 30}, **keys).rule.worth
    edit_recordings(monkeypatch, reverse_every_other_subject)
    assert Fold(tmp_path, calibration={"trials": 30}, **keys).rule.worth < alike


def test_a_network_learns_a_subject_whose_classes_are_reversed(tmp_path):
    parameters = SMALL | {"n_sessions": 1, "n_trials": 50, "sfreq": 100}
    fold = Fold(
        tmp_path,
        datasets=[{"name": "Simulated", "parameters": parameters}],
        evaluation={"name": "CrossSubject", "test_subjects": [3]},
        pipelines=["ShallowNet"],
        training={"max_epochs": 6, "validation": 0, "batch_size": 16, "lr": 0.001},
        calibration={"trials": [1]},
    )
    reversed_ = fold.swapped(range(100))
    left = fold.calibrated(reversed_, trials=[10, 50]).unstack("n").to_numpy() > 0.5
    accuracy = ((reversed_.table["label"][50:] == "left_hand").to_numpy() == left.T).mean(1)
    assert accuracy[0] < accuracy[1] < accuracy[2]
    assert accuracy[0] < 0.35
    assert accuracy[2] > 0.65


@pytest.mark.parametrize(
    ("trials", "words"),
    [([5, 24], "calibration on .*subject 3 has 24 test trials.*below 24"), (0, "above 0")],
)
def test_counts_that_leave_nothing_to_test_or_to_learn_are_refused(tmp_path, trials, words):
    with pytest.raises(InputError, match=words):
        benchmark_of(tmp_path, calibration={"trials": trials}, **STUDY)


def test_a_class_that_a_network_never_saw_is_refused_among_the_first_trials(tmp_path, monkeypatch):
    def keep_feet_in_one_session(raw, subject, session):
        if (subject, session) != (4, "1"):
            raw.annotations.delete(np.flatnonzero(raw.annotations.description == "feet"))

    edit_recordings(monkeypatch, keep_feet_in_one_session)
    parameters = SMALL | {"n_subjects": 4, "sfreq": 100, "classes": [*OTHER, "feet"]}
    keys = STUDY | {"datasets": [{"name": "Simulated", "parameters": parameters}]}
    with pytest.raises(InputError, match='calibration on .*subject 4 has "feet".*trials.classes'):
        benchmark_of(tmp_path, calibration={"trials": 23}, **keys)
    benchmark_of(tmp_path, calibration={"trials": 12}, **keys)
    benchmark_of(tmp_path, calibration={"trials": 23}, **keys | {"pipelines": ["TangentSpace"]})


def test_with_every_option_on_the_tested_labels_change_no_prediction(tmp_path, monkeypatch):
    keys = STUDY | {
        "trials": STUDY["trials"] | {"align": "riemannian"},
        "pipelines": ["ShallowNet", "Best"],
        "augment": ["segments", "mirror"],
        "search": {"candidates": 2},
        "calibration": {"trials": 12, "epochs": 1},
    }

    def swap_the_later_session(raw, subject, session):
        if subject > 2 and session == "1":
            raw.annotations.rename(OTHER)

    run = fit_only(tmp_path, **keys)
    edit_recordings(monkeypatch, swap_the_later_session)
    other = fit_only(tmp_path, out="other", **keys)
    assert_same_predictions(run, other, ignore=["label"])
    assert (other.calibrated["label"] != run.calibrated["label"]).all()
    assert other.calibrated.drop(columns="label").equals(run.calibrated.drop(columns="label"))


def test_overlapping_windows_are_refused_unless_the_first_trials_end_with_their_run():
    table = pd.DataFrame(
        {"subject": np.repeat([1, 2], 4), "session": "0", "run": list("0011") * 2}
    ).assign(trial=[0, 1, 2, 3] * 2, onset=[0.0, 2.0] * 4)
    table = table.assign(label=list("ab") * 4, file="", checksum=np.arange(8), fingerprint="")
    trials = SharedSignal(table.assign(landmarks=""), 4.0, True), [(np.arange(4), np.arange(4, 8))]
    check_calibration(Calibration(trials=[1, 2]), *trials)
    with pytest.raises(InputError, match=r"subject 2.*run 1.*overlap.*end a run"):
        check_calibration(Calibration(trials=[3]), *trials)
