"""Nothing but the training trials, the pipeline and the seed decides a prediction."""

import numpy as np
import pytest

from mieeg_bench.store.models import load_model
from mieeg_bench.study.files import shipped
from tests.studies import (
    CHANNELS,
    SMALL,
    assert_same_predictions,
    benchmark_of,
    edit_recordings,
    fit_only,
    swap_labels_of_subject_3,
)

pytestmark = pytest.mark.slow

PIPELINES = [
    "RMFNet",
    "MFMSRNet",
    "MBFT",
    "ShallowNet",
    "EEGNet",
    "ATCNet",
    "Conformer",
    "TangentSpace",
    "CSP",
]
STUDY = {
    "evaluation": {"name": "CrossSubject", "test_subjects": [3]},
    "pipelines": PIPELINES,
    "trials": {"tmax": 2.5},
    "training": {"max_epochs": 2},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fair")


@pytest.fixture(scope="module")
def run(folder):
    return fit_only(folder, jobs=1, **STUDY)


def test_every_pipeline_is_tested_on_the_same_trials(run):
    assert set(PIPELINES) <= set(shipped("pipelines"))
    tested = run.predictions.groupby("pipeline")[["subject", "session", "trial", "label"]]
    assert len({trials.to_csv(index=False) for _, trials in tested}) == 1
    assert tested.ngroups == 9


def test_two_jobs_give_the_predictions_of_one(run, tmp_path):
    assert_same_predictions(run, fit_only(tmp_path, jobs=2, **STUDY))


def test_swapping_the_test_labels_changes_no_prediction(run, tmp_path, monkeypatch):
    edit_recordings(monkeypatch, swap_labels_of_subject_3)
    other = fit_only(tmp_path, **STUDY)
    assert (other.predictions["label"] != run.predictions["label"]).all()
    assert_same_predictions(run, other, ignore=["label"])


def test_the_order_of_the_channels_changes_no_fit(run, tmp_path):
    reordered = STUDY | {"trials": {"tmax": 2.5, "channels": CHANNELS[::-1]}}
    assert benchmark_of(tmp_path, **reordered).entries == run.manifest.entries


def test_stored_models_give_the_stored_predictions(run, folder):
    benchmark = benchmark_of(folder, **STUDY)
    for entry in run.finished:
        trials = benchmark.task(entry, run.folder).test.load()
        probabilities = load_model(run.folder.fold_path(entry.key)).predict_proba(trials)
        stored = run.predictions.query("pipeline == @entry.pipeline")
        np.testing.assert_allclose(probabilities[:, 0], stored["p_left_hand"], atol=1e-9)


def test_seeds_vary_the_training_and_not_the_folds(tmp_path):
    keys = {"pipelines": ["EEGNet"], "seeds": [1, 2], "training": {"max_epochs": 1}}
    datasets = [{"name": "Simulated", "subjects": [1], "parameters": SMALL}]
    run = fit_only(tmp_path, evaluation="WithinSession", datasets=datasets, **keys)
    first, second = (rows.reset_index() for _, rows in run.predictions.groupby("seed"))
    assert first[["fold", "trial"]].equals(second[["fold", "trial"]])
    assert not np.allclose(first["p_left_hand"], second["p_left_hand"])
