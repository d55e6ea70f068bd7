import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.pipeline import Pipeline

from mieeg_bench.errors import InputError
from mieeg_bench.fitting.estimator import fit_pipeline
from mieeg_bench.loading.features import prepared
from mieeg_bench.signal.phase_kernels import PhaseKernels
from mieeg_bench.store.models import load_model
from mieeg_bench.training.batches import split_validation
from mieeg_bench.training.trainer import Trainer
from tests.studies import (
    assert_same_predictions,
    benchmark_of,
    edit_recordings,
    features_of,
    fit_only,
    swap_labels_of_subject_3,
)

pytestmark = pytest.mark.slow

BOTH = ["segments", "mirror"]
MIRROR = [1, 0, 4, 3, 2, 6, 5]
PIPELINES = ["RMFNet", "MFMSRNet", "MBFT", "EEGNet", "TensorCSPNet", "TangentSpace", "CSP", "Best"]
STUDY = {
    "evaluation": {"name": "CrossSubject", "test_subjects": [3]},
    "trials": {"tmax": 1},
    "training": {"max_epochs": 1},
    "augment": BOTH,
}
SPY = "{name: Spy, from: tests.fitting.test_augmented_studies}"


class Spy(ClassifierMixin, TransformerMixin, BaseEstimator):
    def __init__(self, knob=0):
        self.knob = knob

    def fit(self, X, y):
        self.X_, self.y_, self.classes_ = X, y, np.unique(y)
        return self

    def transform(self, X):
        return np.asarray(X)

    def predict(self, X):
        """Be right, for class 0, only with knob 1 and on trials that gave nothing to the fit."""
        is_new = not np.isin(np.asarray(X)[:, 3], np.asarray(self.X_)[:, 3]).mean() > 0.01
        is_augmented = len(self.X_) == 2 * 32 and len(X) == 16
        return np.full(len(X), 0 if self.knob and is_new and is_augmented else -1)


def fit_file(folder, text):
    (folder / "own.yml").write_text(f"name: Own\n{text}")
    benchmark = benchmark_of(folder, pipelines=["own.yml"], **STUDY)
    (dataset,), (features,) = benchmark.datasets.values(), features_of(benchmark).values()
    prepared(dataset.trials, None, features)
    task = benchmark.task(benchmark.entries[0], None)
    pipeline = fit_pipeline(task.spec, task.train, 5, "cpu")
    assert type(pipeline) is Pipeline
    return (
        pipeline,
        task.train.load(),
        task.train.y,
    )


def donors_of(copies, trials):
    """Return the trial whose mirror image each eighth of each copy is."""
    mirrored = np.asarray(trials)[:, MIRROR]
    found = []
    for part in np.array_split(np.arange(250), 8):
        equal = np.asarray(copies)[:, None, :, part] == mirrored[:, :, part]
        matches = equal.reshape(len(copies), len(trials), -1).all(-1)
        assert (matches.sum(1) == 1).all()
        found.append(matches.argmax(1))
    return np.transpose(found)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("augmented")


@pytest.fixture(scope="module")
def run(folder):
    return fit_only(folder, pipelines=PIPELINES, **STUDY)


def test_swapping_the_test_labels_changes_no_augmented_prediction(run, tmp_path, monkeypatch):
    edit_recordings(monkeypatch, swap_labels_of_subject_3)
    other = fit_only(tmp_path, pipelines=PIPELINES, **STUDY)
    assert (other.predictions["label"] != run.predictions["label"]).all()
    assert_same_predictions(run, other, ignore=["label"])


def test_augmentation_reaches_every_pipeline(run, tmp_path):
    plain = fit_only(tmp_path, pipelines=PIPELINES, **STUDY | {"augment": "none"})
    change = (run.predictions["p_left_hand"] - plain.predictions["p_left_hand"]).abs()
    assert (change.groupby(run.predictions["pipeline"]).max()[PIPELINES] > 1e-6).all()


def test_stored_augmented_models_give_the_stored_predictions(run, folder):
    benchmark = benchmark_of(folder, pipelines=PIPELINES, **STUDY)
    for entry in run.finished:
        trials = benchmark.task(entry, run.folder).plain_test.load()
        probabilities = load_model(run.folder.fold_path(entry.key)).predict_proba(trials)
        stored = run.predictions.query("pipeline == @entry.pipeline")
        np.testing.assert_allclose(probabilities[:, 0], stored["p_left_hand"], atol=1e-9)


@pytest.mark.parametrize("paradigm", ["ImageryTrials", "FilterBankLeftRightImagery"])
def test_each_trial_gains_one_copy_from_its_own_subject_and_class(paradigm, tmp_path):
    pipeline, trials, y = fit_file(tmp_path, f"paradigms: [{paradigm}]\npipeline: [{SPY}]")
    given, labels = pipeline[0].X_, pipeline[0].y_
    assert given.info == trials.info and given.ndim == (3 if paradigm == "ImageryTrials" else 4)
    np.testing.assert_array_equal(given[:48], trials)
    np.testing.assert_array_equal(given.subjects, np.tile(trials.subjects, 2))
    np.testing.assert_array_equal(labels, [*y, *(1 - y)])
    donors = donors_of(given[48:], trials)
    assert (y == y[donors].T).all() and (trials.subjects == trials.subjects[donors].T).all()
    assert np.ptp(donors, axis=1).all()


def test_a_grid_holds_out_no_copy_and_no_donor(tmp_path):
    pipeline, _, _ = fit_file(tmp_path, f"pipeline: [{SPY}]\nparam_grid: {{spy__knob: [0, 1]}}")
    assert (pipeline[0].knob, len(pipeline[0].X_)) == (1, 2 * 48)


def test_a_network_behind_a_step_validates_on_trials_that_gave_no_copy(tmp_path, monkeypatch):
    sides = []
    run = Trainer.run
    monkeypatch.setattr(Trainer, "run", lambda self, *a: sides.extend(a[:2]) or run(self, *a))
    network = "{name: NetworkClassifier, from: mieeg_bench.pipelines, parameters: {patience: 5}}"
    pipeline, trials, y = fit_file(tmp_path, f"pipeline: [{SPY}, {network}]")
    train, valid = split_validation(y, trials.subjects, 0.2, 5)
    assert sides[0].rows.tolist() == [*train, *range(48, 48 + len(train))]
    assert sides[1].rows.tolist() == valid.tolist()
    assert set(donors_of(pipeline[0].X_[48:], trials).flat) <= set(train)
    expected = np.asarray(trials)[train].std((0, 2))
    np.testing.assert_allclose(pipeline[1].scaling_.deviation[:, 0], expected, rtol=1e-5)


def test_matrices_are_computed_in_advance_unless_trials_are_cut(tmp_path):
    pipelines = ["MFMSRNet", {"name": "mirrored", "base": "MFMSRNet", "augment": "mirror"}]
    features = features_of(benchmark_of(tmp_path, pipelines=pipelines, **STUDY))
    assert features == {"MFMSRNet": None, "mirrored": PhaseKernels()}


def test_a_study_that_cannot_be_mirrored_is_refused_when_planned(tmp_path):
    with pytest.raises(InputError, match="augment on .* needs CP4 opposite CP3"):
        benchmark_of(tmp_path, augment="mirror", trials={"channels": ["C3", "C4", "CP3"]})


def test_the_pages_pipeline_file_augments_unless_the_study_says_otherwise(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "training.md").read_text(encoding="utf-8")
    (tmp_path / "own.yml").write_text(re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)[-1])
    for augment, expected in ((None, tuple(BOTH)), ("none", ())):
        benchmark = benchmark_of(tmp_path, pipelines=["own.yml"], **STUDY | {"augment": augment})
        (recipe,) = benchmark.pipelines.values()
        assert (recipe.augment, recipe.build()[0].augment) == (expected, ())
