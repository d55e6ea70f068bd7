"""Sliding windows: their values, their labels and their splits."""

import numpy as np
import pandas as pd
import pytest
from pyriemann.geometry.base import invsqrtm
from pyriemann.geometry.mean import mean_logeuclid
from scipy.signal import butter, sosfilt

from mieeg_bench.errors import InputError
from mieeg_bench.loading.features import prepared
from mieeg_bench.preprocessing.alignment import Alignment
from mieeg_bench.splits.inner import inner_folds
from mieeg_bench.splits.windows import for_training
from tests.lab_files import CUES, LABELS, NAMES, SFREQ, as_raw, lab_study, noise, split_lab
from tests.online_models import DATA, ONLINE
from tests.studies import (
    assert_same_predictions,
    benchmark_of,
    controls_of,
    edit_recordings,
    fit_only,
    swap_labels_of_subject_3,
)


def windows_of(folder, values, **trials):
    as_raw(values).save(folder / "1_raw.fif", fmt="double", overwrite=True, verbose="error")
    trials = {"sfreq": SFREQ, "band": [8, 30], "channels": NAMES} | trials
    return split_lab(folder, "{subject}_raw.fif", online={"window": 2, "step": 1}, trials=trials)


def test_a_window_is_the_forward_filter_and_its_label_that_of_its_middle(tmp_path):
    values = noise() * (np.arange(150 * SFREQ) > 0)
    dataset = windows_of(tmp_path, values)
    filtered = sosfilt(butter(4, [8, 30], "bandpass", fs=SFREQ, output="sos"), values)
    expected = np.stack([filtered[:, s * SFREQ : (s + 2) * SFREQ] for s in range(149)])
    order = [NAMES.index(name) for name in dataset.trials.info.ch_names]
    np.testing.assert_allclose(dataset.trials.load(), expected[:, order], atol=1e-4)
    labels = np.full(150, "rest", object)
    for cue, label in zip(CUES, LABELS, strict=True):
        labels[cue : cue + 4] = label
    assert dataset.table["label"].tolist() == labels[1:].tolist()

    plain = np.asarray(dataset.trials.load())[:10]
    plain -= plain.mean(-1, keepdims=True)
    whitened = invsqrtm(mean_logeuclid(plain @ plain.mT / 256)) @ plain[-1]
    aligned = prepared(dataset.trials, Alignment("riemannian", memory=300)).load()
    np.testing.assert_allclose(aligned[9], whitened, atol=1e-4)


def overlap(one, other):
    pairs = one.merge(other, on=["subject", "session", "run"])
    return ((pairs["onset_x"] - pairs["onset_y"]).abs() < 2 - 1e-9).sum()


@pytest.mark.parametrize("split", ["auto", "chronological"])
def test_no_tested_or_validating_window_overlaps_a_training_one(tmp_path, split):
    datasets = [
        {"name": "Simulated", "parameters": DATA | {"n_subjects": 1, "n_runs": 1, "n_trials": 12}}
    ]
    evaluation = {"name": "WithinSession", "split": split, "folds": 2}
    (dataset,) = benchmark_of(
        tmp_path, **ONLINE | {"datasets": datasets}, evaluation=evaluation
    ).datasets.values()
    for train, test in dataset.folds:
        own = dataset.trials.take(train)
        assert overlap(own.table, dataset.table.iloc[test]) == 0
        for fitted, held in inner_folds(own.table, 3)[1]:
            assert overlap(own.table.iloc[fitted], own.table.iloc[held]) == 0
        used = for_training(own).table
        assert overlap(used, used) == len(used) > 10


@pytest.mark.slow
def test_the_tested_labels_change_no_prediction_and_no_command(tmp_path, monkeypatch):
    keys = ONLINE | {
        "evaluation": {"name": "CrossSubject", "test_subjects": [3]},
        "augment": "mirror",
    }
    run = fit_only(tmp_path, **keys)
    edit_recordings(monkeypatch, swap_labels_of_subject_3)
    assert_same_predictions(run, fit_only(tmp_path, **keys), ignore=["label", "cued"])
    assert (run.predictions["command"] != "").any()


@pytest.mark.slow
def test_a_run_writes_its_online_table_and_the_eye_control_sees_the_windows(quick, tmp_path):
    quick(**ONLINE, evaluation={"name": "WithinSession", "split": "runs"}, pipelines=["CSP"])
    table = pd.read_csv(tmp_path / "run" / "online.csv")
    assert len(table) == 4 and table["balanced_accuracy"].mean() > 0.4
    assert "Timer" in (tmp_path / "run" / "report" / "tables" / "online.md").read_text("utf-8")
    controls = controls_of(benchmark_of(tmp_path, **ONLINE))
    assert [own.control for own in controls if own.p is not None] == ["eyes", "shuffled"]


def test_cut_trials_and_filters_that_see_the_future_are_refused(tmp_path):
    np.savez(tmp_path / "1.npz", X=noise().reshape(10, 8, -1), y=[1, 2] * 5, fs=128)
    study = lab_study("1.npz", online={})
    study["datasets"][0]["name"] = "Epoched"
    with pytest.raises(InputError, match="needs whole recordings"):
        benchmark_of(tmp_path, **study)
    with pytest.raises(InputError, match="sees only the past"):
        benchmark_of(tmp_path, online={}, trials={"filter": "iir"})
