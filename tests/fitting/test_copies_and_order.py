"""Processed copies of a recording, and an order in time that is only guessed."""

import datetime

import edfio
import mne
import numpy as np
import pytest

from mieeg_bench.datasets.recordings.order import sort_in_time
from mieeg_bench.errors import InputError
from tests.lab_files import SFREQ, as_raw, collect, noise, split_lab, write_edf

RUNS = "{subject}_{run}.*"
CHRONOLOGICAL = {"evaluation": {"name": "WithinSession", "split": "chronological"}}


def without_a_source(raw):
    source = np.linalg.svd(raw.get_data(), full_matrices=False)[0][:, :1]
    return raw.apply_function(lambda x: x - source @ source.T @ x, channel_wise=False)


PROCESSING = {
    "notch": lambda raw: raw.notch_filter(50),
    "band": lambda raw: raw.filter(8, 30),
    "one way": lambda raw: raw.filter(1, 35, method="iir", phase="forward"),
    "resampled": lambda raw: raw.resample(100),
    "reference": lambda raw: raw.set_eeg_reference("average"),
    "scaled and cropped": lambda raw: raw.apply_function(lambda x: -2 * x).crop(40, 100),
    "cleaned": without_a_source,
}


@pytest.fixture(autouse=True)
def quiet():
    with mne.use_log_level("error"):
        yield


@pytest.mark.slow
@pytest.mark.parametrize("process", PROCESSING)
def test_a_processed_copy_is_refused_with_both_files(tmp_path, process):
    write_edf(tmp_path / "1_raw.edf", noise())
    PROCESSING[process](as_raw(noise())).save(tmp_path / "1_tidy.fif")
    with pytest.raises(InputError, match=r"1_raw.edf.*1_tidy.fif.*same signal"):
        split_lab(tmp_path, RUNS)


@pytest.mark.slow
@pytest.mark.parametrize("process", PROCESSING)
def test_a_real_recordings_copy_is_found_under_another_subject(tmp_path, real_data, process):
    for subject, run in ((1, "04"), (2, "08")):  # two runs of one person are no copies
        raw = mne.io.read_raw(next(real_data.rglob(f"S002R{run}.edf")), preload=True)
        raw.pick(range(21)).save(tmp_path / f"{subject}_1.fif")
    keys = {"parameters": {"events": {"T1": "a", "T2": "b"}}, "evaluation": "CrossSubject"}
    assert len(split_lab(tmp_path, RUNS, **keys).folds) == 2
    PROCESSING[process](raw).save(tmp_path / "3_1.fif")
    with pytest.raises(InputError, match=r"2_1.fif.*3_1.fif.*same signal"):
        split_lab(tmp_path, RUNS, **keys)


def test_an_artefact_that_every_trial_has_is_no_copy(tmp_path):
    for run in (1, 2):
        steady = np.tile(noise(9)[:, : 6 * SFREQ], 25)
        write_edf(tmp_path / f"1_{run}.edf", noise(run) + 3 * steady)
    assert len(split_lab(tmp_path, RUNS).table) == 48


@pytest.fixture
def pre_and_post(tmp_path):
    def write(pre=None, post=None):
        for seed, name in enumerate(["1_pre", "1_post", "2_pre", "2_post"]):
            day = pre if "pre" in name else post
            recording = edfio.Recording(startdate=day and datetime.date(2024, 1, day))
            write_edf(tmp_path / f"{name}.edf", noise(seed), recording=recording)

    return write


@pytest.mark.slow
@pytest.mark.parametrize(
    "keys",
    [
        CHRONOLOGICAL,
        {"evaluation": "CrossSubject", "calibration": {"trials": [4]}},
        {"trials": {"align": "causal-euclidean"}},
    ],
)
def test_words_need_a_list_or_dates_where_order_matters(tmp_path, pre_and_post, keys):
    pre_and_post(15, 15)
    with pytest.raises(InputError, match="1_post.edf, 1_pre.edf.*`runs`"):
        split_lab(tmp_path, RUNS, **keys)
    listed = split_lab(tmp_path, RUNS, {"runs": ["pre", "post"]}, **keys)
    pre_and_post(15, 16)
    dated = split_lab(tmp_path, RUNS, **keys)
    assert list(listed.table["run"].unique()) == ["0pre", "1post"]
    assert dated.fold_keys() == listed.fold_keys()


def test_the_order_of_sessions_matters_to_calibration_alone(tmp_path, pre_and_post):
    pre_and_post()
    assert len(split_lab(tmp_path, RUNS).table) == 96
    assert len(split_lab(tmp_path, "{subject}_{session}.edf", **CHRONOLOGICAL).table) == 96
    keys = {"evaluation": "CrossSubject", "calibration": {"trials": [4]}}
    with pytest.raises(InputError, match="`sessions`"):
        split_lab(tmp_path, "{subject}_{session}.edf", **keys)
    with pytest.raises(InputError, match=r"`runs`, with \{run\} in `files`"):
        split_lab(tmp_path, "{subject}_*.edf", **CHRONOLOGICAL)
    with pytest.raises(InputError, match="time order"):
        collect(tmp_path, RUNS, trials={"align": "causal-euclidean"})


@pytest.mark.parametrize(
    ("labels", "certain"),
    [
        ("run2 run10", True),
        ("0train 1test", True),
        ("2024-01-15 2024-02-03", True),
        ("20240115 20240203", True),
        ("pre post", False),
        ("pre1 post2", False),
        ("1a 1b", False),
        ("2024-01-15_pre 2024-02-03_post", True),
        ("9am 2pm", False),
        ("2024-01-15_9AM 2024-01-15_2PM", False),
        ("30min 1h 2h", False),
        ("03-02-2024 15-01-2024", False),
        ("030224 150124", False),
        ("3Feb 15Jan", False),
    ],
)
def test_only_counters_and_dates_that_start_with_the_year_give_an_order(labels, certain):
    assert sort_in_time(labels.split()) == certain
