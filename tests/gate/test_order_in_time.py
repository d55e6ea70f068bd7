"""Classes in blocks, and trials that are stored sorted by class."""

import mne
import numpy as np
import pytest

from mieeg_bench.errors import InputError
from tests.lab_files import CUES, as_raw, lab_study, noise, split_lab
from tests.studies import benchmark_of

RUNS = "{subject}_{run}.fif"


def record_blocks(folder, classes, subjects=(1,)):
    with mne.use_log_level("error"):
        for subject in subjects:
            for run, code in enumerate(classes):
                raw = as_raw(noise(10 * subject + run), [(cue, code) for cue in CUES])
                raw.save(folder / f"{subject}_{run}.fif")


def test_windows_keep_blocks_whole_as_cued_trials_do(tmp_path):
    record_blocks(tmp_path, "1212")
    dataset = split_lab(tmp_path, RUNS, online={"step": 1})
    runs = dataset.table["run"].to_numpy()
    assert dataset.split == "blocks" and "come in blocks" in dataset.cautions()[-1]
    assert [sorted(set(runs[test])) for _, test in dataset.folds] == [["0", "1"], ["2", "3"]]
    assert not any(set(runs[train]) & set(runs[test]) for train, test in dataset.folds)


def test_calibration_on_blocks_takes_whole_blocks_of_every_class(tmp_path):
    record_blocks(tmp_path, "1212", subjects=(1, 2))
    for most in (24, 30):
        with pytest.raises(InputError, match="largest of `trials` be 48"):
            split_lab(tmp_path, RUNS, evaluation="CrossSubject", calibration={"trials": [most]})
    assert split_lab(
        tmp_path, RUNS, evaluation="CrossSubject", calibration={"trials": [5, 48]}
    ).folds


def test_sorted_trials_get_shuffled_folds_once_the_study_says_that_they_are(tmp_path):
    record_blocks(tmp_path, "12")
    study = lab_study(RUNS, search={"candidates": 2})
    with pytest.raises(InputError, match="facts: {order: by_class}"):
        benchmark_of(tmp_path, **study)
    study["datasets"][0]["facts"] = {"order": "by_class"}
    (dataset,) = benchmark_of(tmp_path, **study).datasets.values()
    labels = dataset.table["label"].to_numpy()
    assert dataset.split == "shuffled" and "sorted by class" in dataset.cautions()[-1]
    assert all(np.unique(labels[test]).size == 2 for _, test in dataset.folds)
