"""Signals, labels and markers in .mat, .npz and epoched .set files, and in memory."""

import re

import hdf5storage
import mne
import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from mieeg_bench.core.read_options import ReadOptions
from mieeg_bench.datasets import Epoched, Recordings
from mieeg_bench.datasets.recordings.arrays import Arrays
from mieeg_bench.datasets.recordings.formats import open_recording
from mieeg_bench.errors import InputError, UnsettledError
from mieeg_bench.jobs.preparing import prepare_benchmark
from tests.datasets.planted import (
    CODES,
    EVENTS,
    LABELS,
    LENGTH,
    NAMES,
    SFREQ,
    SIGNAL,
    STARTS,
    TRIALS,
    assert_planted,
    read,
    trigger,
)  # fmt: skip
from tests.studies import QUIET

CELLS = np.array(NAMES, object)
CLASSES = np.array(["left", "right"], object)
BY_NAME = {"left": "left", "right": "right"}
ONE_HOT = np.eye(2)[CODES - 1]
PLAIN = {"eeg": SIGNAL, "fs": SFREQ, "ch_names": NAMES}
CUT = {"X": TRIALS, "fs": SFREQ, "ch_names": NAMES}
COUNTS = (10 * SIGNAL.T).round().astype("int16")
NFO = {"fs": SFREQ, "clab": CELLS}


def save(folder, suffix, content):
    if suffix == "mat":
        savemat(folder / "1.mat", content)
    else:
        np.savez(folder / "1.npz", **content)
    return f"1.{suffix}"


def continuous(folder, suffix, content, events=EVENTS, **settings):
    return Recordings(save(folder, suffix, content), events, (0, 2), folder, **settings)


def epoched(folder, suffix, content, events=EVENTS, **settings):
    return Epoched(save(folder, suffix, content), events, folder, **settings)


def first_advice(refusal):
    return yaml.safe_load(re.findall(r"`(\w+: [^`]+)`", str(refusal.value))[0])


LAYOUTS = {
    "competition": (
        "mat",
        {"cnt": COUNTS, "mrk": {"pos": STARTS + 1, "y": 2 * CODES - 3}, "nfo": NFO},
        {-1: "left", 1: "right"},
    ),
    "BBCI toolbox": (
        "mat",
        {
            "cnt": {"x": SIGNAL.T, **NFO},
            "mrk": {"time": 10 * (STARTS + 1), "y": ONE_HOT.T, "className": CLASSES},
        },
        BY_NAME,
    ),
    "EEGLAB's struct": (
        "mat",
        {
            "EEG": {
                "data": SIGNAL,
                "srate": SFREQ,
                "chanlocs": {"labels": CELLS},
                "event": {"latency": STARTS + 1, "type": CLASSES[CODES - 1]},
            }
        },
        BY_NAME,
    ),
    "pulses": ("npz", PLAIN | {"trigger": trigger(), "time": 10 * np.arange(4000)}, EVENTS),
    "held signs": (
        "mat",
        {"y": SIGNAL.T, "trig": trigger(2 * CODES - 3, 150), **NFO},
        {-1: "left", 1: "right"},
    ),
    "MNE's events": ("npz", PLAIN | {"events": np.c_[STARTS, 0 * CODES, CODES]}, EVENTS),
    "two rows": ("mat", {"eeg": SIGNAL, "events": np.array([STARTS + 1, CODES]), **NFO}, EVENTS),
    "records": (
        "npz",
        PLAIN | {"events": np.rec.fromarrays([STARTS, LABELS], names="sample,label")},
        BY_NAME,
    ),
    "seconds": ("npz", PLAIN | {"onsets": STARTS / SFREQ, "labels": CODES}, EVENTS),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_continuous_file_gives_its_trials_to_the_sample(tmp_path, layout):
    assert_planted(continuous(tmp_path, *LAYOUTS[layout]))


def test_matlabs_newer_format_reads_like_the_older(tmp_path):
    content = {"cnt": COUNTS, "mrk": {"pos": STARTS + 1.0, "y": 1.0 * CODES}, "nfo": NFO}
    hdf5storage.savemat(str(tmp_path / "1.mat"), content, store_python_metadata=False)
    found = assert_planted(Recordings("1.mat", EVENTS, (0, 2), tmp_path))
    assert found.readings[0]["unit"] == "0.1 uV, as the file states"
    assert '"mrk.pos"' in found.readings[0]["cues"]


def test_withheld_labels_give_no_trials_and_cues_past_the_end_are_listed(tmp_path):
    labels = np.where(np.arange(12) < 8, CODES, np.nan)
    mrk = {"pos": np.r_[STARTS + 1, 9000], "y": np.r_[labels, 2]}
    found = assert_planted(
        continuous(tmp_path, "mat", {"cnt": COUNTS, "mrk": mrk, "nfo": NFO}), slice(8)
    )
    assert "4 cues have no label" in found.warnings
    assert found.dropped == [("right", "cut off")]


def test_positions_count_at_the_rate_of_their_own_struct(tmp_path):
    mrk = {"pos": 10 * STARTS + 1, "fs": 10 * SFREQ, "y": CODES}
    cnt = {"x": SIGNAL.T, "fs": SFREQ, "clab": CELLS}
    assert_planted(continuous(tmp_path, "mat", {"cnt": cnt, "mrk": mrk}))


def test_held_codes_of_any_length_are_trials_if_rest_lies_between_them(tmp_path):
    codes = np.repeat([3, 1, 3, 2, 3, 1, 3, 2, 3], [300, 300, 300, 600, 600, 700, 300, 300, 600])
    events = EVENTS | {3: "rest"}
    found = read(continuous(tmp_path, "npz", PLAIN | {"y": codes}, events))
    assert found.table["label"].tolist()[-8:] == ["left", "rest", "right", "rest"] * 2


@pytest.mark.parametrize(
    ("arrays", "key", "candidates"),
    [
        ({"trig": trigger(), "zfiltered": SIGNAL}, "data", ["eeg", "zfiltered"]),
        ({"trig": trigger(), "marker": trigger(3 - CODES)}, "markers", ["trig", "marker"]),
        ({"predicted_marker": trigger()}, "markers", ["predicted_marker"]),
        ({"cue_at": STARTS, "y": CODES}, "markers", ["cue_at"]),
        ({"events": np.c_[STARTS, CODES, 200 + 0 * CODES]}, "label_column", [2]),
        (
            {"pos": STARTS, "code": CODES, "value": 3 - CODES},
            "event_columns",
            [{"label": "code"}, {"label": "value"}],
        ),
    ],
)
def test_a_doubt_in_a_continuous_file_is_settled_by_its_advice(tmp_path, arrays, key, candidates):
    with pytest.raises(UnsettledError) as refusal:
        read(continuous(tmp_path, "npz", PLAIN | arrays))
    assert (refusal.value.key, refusal.value.candidates) == (key, candidates)
    assert_planted(continuous(tmp_path, "npz", PLAIN | arrays, **first_advice(refusal)))


@pytest.mark.parametrize(
    ("arrays", "settings", "message"),
    [
        ({"onset": STARTS, "y": CODES}, {}, "its onsets reach .* named `pos`"),
        ({"events": np.c_[STARTS // 100, CODES]}, {}, "all its onsets lie in the first"),
        ({"y": np.repeat([0, 1, 2, 2, 1, 1, 2, 1, 2, 0], 400)}, {}, "no pause between them"),
        ({"at": STARTS / 7, "y": CODES}, {"markers": "at"}, "holds fractions"),
        ({"trigger": trigger()[:-5]}, {}, r"which array has the cues.*trigger \(3995,\)"),
        ({"trigger": trigger()}, {"markers": "triger"}, 'Did you mean "trigger"'),
        ({"trigger": trigger(), "ch_names": NAMES[:2]}, {}, "names 2 channels"),
        ({"trigger": trigger(), "srate": 250}, {}, "fs, srate give no single rate"),
        ({"X": TRIALS, "y": CODES}, {}, "holds epochs. Read it with the dataset Epoched"),
    ],
)
def test_a_continuous_file_that_does_not_add_up_is_refused(tmp_path, arrays, settings, message):
    with pytest.raises(InputError, match=message):
        read(continuous(tmp_path, "npz", PLAIN | arrays, **settings))


def test_each_flag_that_is_set_is_a_marker(tmp_path):
    flags = np.vstack([np.arange(12) % 5 == 0, ONE_HOT.T])
    flags[1:, 11] = 0
    names = np.array(["blink", "left", "right"], object)
    rec = {"data": TRIALS, "flag": flags, "flagname": names, **NFO}
    for events in (BY_NAME, {2: "left", 3: "right"}):
        assert_planted(epoched(tmp_path, "mat", {"rec": rec}, events, labels="rec.flag"), slice(11))
    flags[1:, 0] = 1
    with pytest.raises(InputError, match='marked as both "left" and "right"'):
        read(epoched(tmp_path, "mat", {"rec": rec}, BY_NAME, labels="rec.flag"))


@given(st.lists(st.integers(0, 3), min_size=5, max_size=30), st.booleans())
def test_one_hot_labels_read_as_their_vector_in_either_orientation(codes, as_rows):
    matrix = np.eye(4)[codes]
    arrays = Arrays({"y": matrix.T if as_rows else matrix})
    assert arrays.markers("y", len(codes), None)[0] == [[str(code + 1)] for code in codes]


def fieldtrip(trials=TRIALS, starts=0, **more):
    cells = np.empty((2, len(trials)), object)
    for index, (trial, start) in enumerate(zip(trials, starts + np.zeros(12), strict=True)):
        cells[:, index] = [trial, None]
        cells[1, index] = start + np.arange(trial.shape[1]) / SFREQ
    header = {"Fs": 1000, "label": np.array([*NAMES, "EOG"], object)}  # as they were recorded
    data = {"trial": cells[0], "time": cells[1], "label": CELLS, "fsample": SFREQ, "hdr": header}
    return {"data": data | {"trialinfo": CODES} | more}


@pytest.mark.parametrize(
    ("suffix", "content", "key", "candidates"),
    [
        ("mat", fieldtrip(trialinfo=np.c_[STARTS / 7, CODES, 3 - CODES]), "label_column", [2, 3]),
        ("npz", CUT | {"hand": CODES, "true_label": 3 - CODES}, "labels", ["hand", "true_label"]),
        ("npz", CUT | {"response": CODES}, "labels", ["response"]),
        ("npz", CUT | {"y": CODES, "labels": 3 - CODES}, "labels", ["y", "labels"]),
    ],
)
def test_a_doubt_about_labels_is_settled_by_its_advice(tmp_path, suffix, content, key, candidates):
    with pytest.raises(UnsettledError) as refusal:
        epoched(tmp_path, suffix, content)
    assert (refusal.value.key, refusal.value.candidates) == (key, candidates)
    assert_planted(epoched(tmp_path, suffix, content, **first_advice(refusal)))


def test_trials_to_predict_need_no_labels(tmp_path):
    path = tmp_path / save(tmp_path, "npz", CUT | {"session": CODES})
    assert open_recording(path, ReadOptions()).annotations["text"].eq("trial").sum() == 12


def test_the_labels_of_another_structs_trials_are_not_taken(tmp_path):
    content = {"train": {"X": TRIALS, "y": CODES}, "test": {"X": TRIALS[::-1]}, **NFO}
    assert_planted(epoched(tmp_path, "mat", content, data="train.X"))
    with pytest.raises(InputError, match="no array is named as the labels"):
        epoched(tmp_path, "mat", content, data="test.X")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (fieldtrip([*TRIALS[1:], TRIALS[0, :, :150]]), r"unequal shapes, from \(3, 150\)"),
        (fieldtrip(starts=-0.1 * CODES), "start from -0.2 to -0.1 s"),
    ],
)
def test_trials_without_one_window_are_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        epoched(tmp_path, "mat", content)


def write_set(path, events):
    """`events` has each epoch's pairs of a type and its milliseconds. Epochs start at -0.5 s."""
    trials = np.stack([SIGNAL[:, start - 50 : start + LENGTH] for start in STARTS])
    epochs = np.zeros(12, [("eventtype", object), ("eventlatency", object)])
    for index, pairs in enumerate(events):
        epochs[index] = tuple(np.array(column, object) for column in zip(*pairs, strict=True))
    content = {"data": trials.transpose(1, 2, 0), "nbchan": 3, "pnts": 250, "trials": 12}
    content |= {"srate": SFREQ, "xmin": -0.5, "xmax": 1.99, "epoch": epochs}
    savemat(path, content | {"chanlocs": np.rec.fromarrays([NAMES], names="labels")})


@pytest.mark.parametrize("types", [["left", "right"], [1, 2]])
def test_the_event_at_time_zero_decides_an_eeglab_epoch(tmp_path, types):
    events = [
        [(types[code - 1], 0.0), (7, -400.0), (types[2 - code], 1800.0)][: 1 + index % 3]
        for index, code in enumerate(CODES)
    ]
    write_set(tmp_path / "1.set", [sorted(pairs, key=lambda pair: pair[1]) for pairs in events])
    classes = dict(zip(types, ["left", "right"], strict=True))
    assert_planted(Epoched("1.set", classes, tmp_path))
    assert_planted(Epoched("1.set", classes, tmp_path, unit="uV"))


def test_a_stated_tmin_makes_a_later_event_the_cue(tmp_path):
    write_set(tmp_path / "1.set", [[("cross", 0.0), (label, 500.0)] for label in LABELS])
    found = read(Epoched("1.set", BY_NAME, tmp_path, tmin=-1))
    assert found.labels == LABELS
    np.testing.assert_allclose(found.values, TRIALS[..., 50:], atol=1e-3)


def as_epochs(**more):
    info, events = mne.create_info(NAMES, SFREQ, "eeg"), np.c_[STARTS, 0 * CODES, CODES]
    return mne.EpochsArray(TRIALS * 1e-6, info, events, verbose="error", **more)


def test_labels_can_be_a_column_of_the_metadata():
    epochs = as_epochs(metadata=pd.DataFrame({"hand": LABELS}))
    epochs.events[:, 2] = 1
    assert_planted(Epoched({1: epochs}, BY_NAME, label_column="hand"))


def test_arrays_in_memory_take_a_unit():
    for unit in ("mV", {1: "mV"}):
        trials = {1: (TRIALS / 1000, CODES)}
        found = assert_planted(Epoched(trials, EVENTS, sfreq=SFREQ, channel_names=NAMES, unit=unit))
        assert found.readings[0]["unit"] == "mV, as the study states"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({1: ([TRIALS[0], TRIALS[1, :, :150]], [1, 2])}, "subject 1: .* unequal shapes"),
        ({1: (np.zeros((0, 3, 50)), [])}, "subject 1: it holds no trials"),
        ({1: ([], [])}, "subject 1: it holds no trials"),
        ({1: as_epochs().drop(range(12), verbose="error")}, "subject 1: it holds no trials"),
        ({1: (SIGNAL, CODES)}, "needs the axes trial, channel and time"),
        ({1: (TRIALS, CODES[:5])}, "one label for each trial"),
        ({}, "holds no trials"),
    ],
)
def test_arrays_that_are_no_trials_are_refused(files, message):
    with pytest.raises(InputError, match=message):
        Epoched(files, EVENTS, sfreq=SFREQ)


def trials_of_study(dataset):
    study = {"datasets": dataset, "pipelines": "TangentSpace", "trials": {"sfreq": SFREQ}}
    study["evaluation"] = {"name": "WithinSession", "folds": 2}
    return prepare_benchmark(study, None, QUIET).datasets[dataset.code].trials


def test_a_study_takes_epochs_as_they_are_when_it_runs():
    dataset = Epoched({1: (epochs := as_epochs())}, EVENTS)
    assert trials_of_study(dataset).load().shape == (12, 3, 200)
    epochs.drop_channels("Cz").crop(0, 0.99)
    assert trials_of_study(dataset).load().shape == (12, 2, 100)


def test_labels_that_were_shuffled_in_place_do_not_spoil_the_cache():
    def dataset(labels):
        return Epoched({1: (TRIALS, labels)}, EVENTS, sfreq=SFREQ, channel_names=NAMES)

    control = dataset(labels := CODES.copy())
    labels[:] = labels[::-1].copy()
    assert trials_of_study(control).table["label"].tolist() == LABELS[::-1]
    assert trials_of_study(dataset(CODES)).table["label"].tolist() == LABELS
