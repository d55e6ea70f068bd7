"""Classes in blocks, and trials that are stored sorted by class."""

import mne
import numpy as np
import pytest

from mieeg_bench.errors import InputError
from mieeg_bench.splits.inner import inner_folds
from tests.lab_files import CUES, as_raw, lab_study, noise, split_lab
from tests.studies import benchmark_of

pytestmark = pytest.mark.slow

RUNS = "{subject}_{run}.fif"


def record_blocks(folder, classes, subjects=(1,), cues=CUES):
    with mne.use_log_level("error"):
        for subject in subjects:
            for run, code in enumerate(classes):
                raw = as_raw(noise(10 * subject + run), [(cue, code) for cue in cues])
                raw.save(folder / f"{subject}_{run}.fif", overwrite=True)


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


@pytest.mark.parametrize("keys", [{}, {"online": {"step": 1}}])
def test_short_runs_of_one_class_are_blocks(tmp_path, keys):
    record_blocks(tmp_path, "12", cues=CUES[:5])
    with pytest.raises(InputError, match="in one block"):
        split_lab(tmp_path, RUNS, **keys)
    record_blocks(tmp_path, "1212", cues=CUES[:3])
    dataset = split_lab(tmp_path, RUNS, **keys)
    runs = dataset.table["run"].to_numpy()
    assert not any(set(runs[train]) & set(runs[test]) for train, test in dataset.folds)


def test_causal_alignment_cannot_tell_the_first_block_from_later_ones(tmp_path):
    def split(method, evaluation):
        return split_lab(tmp_path, RUNS, evaluation=evaluation, trials={"align": method}).split

    record_blocks(tmp_path, "1212", subjects=(1, 2), cues=CUES[:6])
    with pytest.raises(InputError, match="come in blocks.*`align: euclidean`"):
        split("causal-euclidean", "CrossSubject")
    assert split("euclidean", "CrossSubject") == "leave one subject out"
    assert split("causal-euclidean", "WithinSession") == "blocks"


@pytest.mark.parametrize("split", ["shuffled", "chronological"])
def test_the_epochs_of_one_trial_stay_together_in_outer_and_inner_folds(tmp_path, split):
    codes = np.repeat(list("12211212122121"), 3)
    with mne.use_log_level("error"):
        as_raw(noise(), list(zip(3 + 3 * np.arange(42), codes, strict=True))).save(
            tmp_path / "1.fif"
        )
    evaluation = {"name": "WithinSession", "split": split, "folds": 2}
    study = lab_study("{subject}.fif", {"interval": [0, 2]}, evaluation=evaluation)
    study["datasets"][0]["facts"] = {"epochs_per_trial": 3}
    (dataset,) = benchmark_of(tmp_path, **study).datasets.values()
    folds = [*dataset.folds, *inner_folds(dataset.table, 4)[1]]
    assert len(folds) == 6
    assert not any(set(train // 3) & set(test // 3) for train, test in folds)


def test_the_report_does_not_claim_more_folds_than_there_are_blocks(tmp_path, quick):
    record_blocks(tmp_path, "1212", cues=CUES[:6])
    quick(**lab_study(RUNS, pipelines=["TangentSpace"]))
    page = (tmp_path / "run" / "report" / "index.html").read_text(encoding="utf-8")
    assert "folds: up to 5; split: blocks" in page
