"""Files that each hold one trial, with `{label}` in their pattern."""

from datetime import UTC, datetime, timedelta

import mne
import numpy as np
import pandas as pd
import pytest

from mieeg_bench.datasets import Epoched, Recordings
from mieeg_bench.errors import InputError, UnsettledError
from tests.datasets.planted import LABELS, NAMES, SFREQ, TRIALS, assert_planted, read
from tests.studies import benchmark_of

EVENTS = {"left": "left", "right": "right"}
IN_CLASS = pd.Series(LABELS).groupby(LABELS).cumcount() + 1


def write(folder, name="{label}_{n}.csv", trials=TRIALS, labels=LABELS):
    """`n` counts through all classes, and `k` through each."""
    for n, (trial, label) in enumerate(zip(trials, labels, strict=True)):
        path = folder / name.format(label=label, n=n + 1, k=IN_CLASS[n], half=1 + n // 6)
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".csv":
            pd.DataFrame(trial.T, columns=NAMES).to_csv(path, index=False)
        elif path.suffix == ".npz":
            np.savez(path, eeg=trial, ch_names=NAMES)
        else:
            raw = mne.io.RawArray(trial * 1e-6, mne.create_info(NAMES, SFREQ, "eeg"), verbose=False)
            raw.set_meas_date(datetime(2024, 5, 6, tzinfo=UTC) + timedelta(seconds=9 * n))
            raw.set_annotations(mne.Annotations([0.5] * (n == 4), 0.2, "BAD blink"))
            raw.save(path, verbose="error")


def dataset_in(folder, files="{label}_{run}.csv", events=EVENTS, interval=(0, 2), **settings):
    return Recordings(files, events, interval, folder, sfreq=SFREQ, **settings)


def split(folder, evaluation=None, facts=None, **keys):
    parameters = {"files": "{label}_{run}.csv", "events": EVENTS, "interval": [0, 2]}
    dataset = {"name": "Recordings", "parameters": parameters | {"sfreq": SFREQ}}
    dataset |= {"facts": facts} if facts else {}
    evaluation = evaluation or {"name": "WithinSession", "folds": 2}
    benchmark = benchmark_of(folder, datasets=[dataset], evaluation=evaluation, **keys)
    return next(iter(benchmark.datasets.values()))


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("{label}_{n}.csv", "{label}_{run}.csv"),
        ("s1/{label}/trial{n}.csv", "s{subject}/{label}/*.csv"),
        ("{n:03}-{label}.npz", "*-{label}.npz"),
        ("{label}{n}.csv", "{label}{run}.csv"),
        ("{label}/17096{n:02}800.csv", "{label}/*.csv"),
        ("{label}{k}_t{n}.csv", "{label}{run}_*.csv"),
        ("bright_{label}_{n}.csv", "bright_{label}_*.csv"),
    ],
)
def test_files_numbered_through_the_classes_are_one_run_in_time_order(tmp_path, name, files):
    write(tmp_path, name)
    dataset = dataset_in(tmp_path, files)
    found = assert_planted(dataset)
    assert found.table["run"].nunique() == 1
    assert (dataset.facts.order, dataset.facts.continuous) == ("time", False)
    assert len(dataset.data_path(1)) == 12


def test_labels_that_are_numbers_do_not_count_the_trials(tmp_path):
    write(tmp_path, labels=[1 + (label == "right") for label in LABELS])
    assert_planted(dataset_in(tmp_path, "{label}_*.csv", {1: "left", 2: "right"}))


def test_a_run_that_several_files_of_a_class_share_is_a_run(tmp_path):
    write(tmp_path, "run{half}/{label}_{n}.csv")
    found = assert_planted(dataset_in(tmp_path, "run{run}/{label}_*.csv"))
    assert found.table["run"].tolist() == ["1"] * 6 + ["2"] * 6


def test_dates_give_the_order_and_a_files_bad_span_drops_its_trial(tmp_path):
    write(tmp_path, "{label}_{k}_raw.fif")
    dataset = dataset_in(tmp_path, "{label}_{run}_raw.fif")
    assert assert_planted(dataset, np.arange(12) != 4).dropped == [(LABELS[4], "BAD blink")]
    assert dataset.facts.order == "time"


def test_files_numbered_within_each_class_have_no_order_in_time(tmp_path):
    write(tmp_path, "{label}_{k}.csv")
    with pytest.raises(InputError, match="in one block.*`facts: {order: by_class}`"):
        split(tmp_path)
    dataset = split(tmp_path, facts={"order": "by_class"})
    assert sorted(row for _, test in dataset.folds for row in test) == list(range(12))
    assert "slow drift cannot be checked" in " ".join(dataset.cautions())
    with pytest.raises(InputError, match="Number a session's files through all classes"):
        split(tmp_path, {"name": "WithinSession", "split": "chronological"})


def test_trial_files_are_no_stream(tmp_path):
    write(tmp_path)
    with pytest.raises(InputError, match="online: "):
        split(tmp_path, online={"window": 1})


def test_a_label_is_taken_whole_and_in_any_letter_case(tmp_path):
    write(tmp_path, labels=["LEFT", "left_foot", *LABELS[2:]])
    found = assert_planted(dataset_in(tmp_path), np.arange(12) != 1)
    assert "lacks their label: left_foot" in found.warnings


def test_a_short_file_is_listed_and_never_filled_from_the_next(tmp_path):
    trials = [np.hstack([trial, trial[:, : 7 * n]]) for n, trial in enumerate(TRIALS)]
    trials[3], trials[11] = TRIALS[3, :, :190], TRIALS[11, :, :20]
    write(tmp_path, trials=trials)
    found = assert_planted(dataset_in(tmp_path), ~np.isin(np.arange(12), [3, 11]))
    assert [label for label, _ in found.dropped] == [LABELS[3], LABELS[11]]
    assert "left_4.csv, right_12.csv" in found.warnings


def test_an_interval_beyond_all_files_is_refused_with_one_that_fits(tmp_path):
    write(tmp_path)
    with pytest.raises(UnsettledError, match=r"`interval: \[0, 2.0\]`") as refusal:
        read(dataset_in(tmp_path, interval=(0, 4)))
    assert_planted(dataset_in(tmp_path, interval=refusal.value.candidates[0]))


def test_channels_are_matched_by_name_and_one_loud_trial_has_the_others_unit(tmp_path):
    write(tmp_path)
    loud = pd.DataFrame(1000 * TRIALS[1].T, columns=NAMES)
    loud[NAMES[::-1]].to_csv(tmp_path / "right_2.csv", index=False)
    np.testing.assert_allclose(read(dataset_in(tmp_path)).values[1], 1000 * TRIALS[1])
    loud[NAMES[:2]].to_csv(tmp_path / "right_2.csv", index=False)
    with pytest.raises(InputError, match="right_2.csv differ: only one has the channel C4"):
        read(dataset_in(tmp_path))
    assert_planted(dataset_in(tmp_path, skip=["right_2.csv"]), np.arange(12) != 1)


def test_a_new_file_joins_a_study_that_has_run(tmp_path):
    write(tmp_path, trials=TRIALS[:11], labels=LABELS[:11])
    assert len(split(tmp_path).table) == 11
    pd.DataFrame(TRIALS[11].T, columns=NAMES).to_csv(tmp_path / "right_12.csv", index=False)
    assert len(split(tmp_path).table) == 12


def test_what_does_not_go_with_trial_files_is_refused(tmp_path):
    write(tmp_path)
    with pytest.raises(InputError, match="put {label} where its class stands"):
        read(dataset_in(tmp_path, "{run}.csv"))
    with pytest.raises(InputError, match="start at 0 or later"):
        dataset_in(tmp_path, interval=(-1, 1))


def test_a_file_of_epochs_gives_its_label_to_all_of_them(tmp_path):
    labels = np.array(LABELS)
    for label in EVENTS:
        arrays = {"X": TRIALS[labels == label], "fs": SFREQ, "ch_names": NAMES}
        np.savez(tmp_path / f"{label.title()}.npz", **arrays)
    dataset = Epoched("{label}.npz", EVENTS, tmp_path, axes=["trial", "channel", "time"])
    assert_planted(dataset, np.argsort(labels, kind="stable"))
    assert dataset.facts.order == "unknown"
