"""The user's own reader, and formats of MNE's that need a word from us."""

import struct
import sys

import mne
import numpy as np
import pytest

from mieeg_bench.core.read_options import ReadOptions
from mieeg_bench.datasets import Epoched, Recordings
from mieeg_bench.datasets.recordings.formats import open_recording
from mieeg_bench.errors import InputError
from mieeg_bench.jobs.preparing import prepare_benchmark
from tests.datasets.planted import (
    CODES,
    EVENTS,
    LABELS,
    NAMES,
    SFREQ,
    SIGNAL,
    STARTS,
    assert_planted,
    planted_raw,
    read,
    trigger,
)  # fmt: skip
from tests.other_formats import write_gdf
from tests.studies import QUIET, benchmark_of

MODULE = """
import mne

def read(path):
    import lab_helper
    raw = mne.io.read_raw_fif(path.with_name("signal_raw.fif"), preload=True, verbose="error")
    return raw.apply_function(lambda x: x * {gain} * lab_helper.GAIN)
"""
TWO_FOLDS = {"name": "WithinSession", "folds": 2}


def dataset_in(folder, files, **settings):
    return Recordings(files, EVENTS, (0, 2), folder, **settings)


@pytest.fixture
def lab(tmp_path, monkeypatch):
    planted_raw().save(tmp_path / "signal_raw.fif", verbose="error")
    (tmp_path / "1.lab").touch()
    (tmp_path / "lab_reader.py").write_text(MODULE.format(gain=1))
    (tmp_path / "lab_helper.py").write_text("GAIN = 1")
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    for name in ("lab_reader", "lab_helper"):
        sys.modules.pop(name, None)


def test_a_reader_beside_the_study_runs_again_when_its_code_changes(lab):
    def size():
        parameters = {"files": "{subject}.lab", "events": EVENTS, "interval": [0, 2]}
        entry = {"name": "Recordings", "parameters": parameters | {"reader": "lab_reader.read"}}
        ((code, dataset),) = benchmark_of(
            lab, datasets=[entry], evaluation=TWO_FOLDS
        ).datasets.items()
        return code, np.std(np.asarray(dataset.trials.load()))

    code, first = size()
    (lab / "lab_reader.py").write_text(MODULE.format(gain=2.0))
    assert size() == (code, pytest.approx(2 * first))
    (lab / "lab_helper.py").write_text("GAIN = 3.0")
    assert size() == (code, pytest.approx(6 * first))


def test_a_dataset_in_python_finds_a_reader_in_its_root(lab):
    assert_planted(dataset_in(lab, "1.lab", reader="lab_reader.read"))


def test_a_function_reads_any_ending_and_its_code_names_the_dataset(tmp_path):
    (tmp_path / "1.edf").write_text("no EDF")
    dataset = dataset_in(tmp_path, "1.edf", reader=lambda path: planted_raw())
    assert_planted(dataset)
    other = dataset_in(tmp_path, "1.edf", reader=lambda path: planted_raw().crop(1))
    assert other.code != dataset.code


def test_a_study_in_python_can_give_a_function(tmp_path):
    (tmp_path / "1.lab").touch()
    parameters = {"files": tmp_path / "1.lab", "events": EVENTS, "interval": [0, 2]}
    entry = {"name": "Recordings", "parameters": parameters | {"reader": lambda _: planted_raw()}}
    study = {"datasets": [entry], "evaluation": TWO_FOLDS, "pipelines": "TangentSpace"}
    (dataset,) = prepare_benchmark(study, None, QUIET).datasets.values()
    assert dataset.table["label"].tolist() == LABELS


def test_a_reader_may_return_epochs(tmp_path):
    def reader(path):
        events = np.c_[STARTS, 0 * CODES, CODES]
        return mne.Epochs(planted_raw(), events, None, 0, 1.99, None, verbose="error")

    (tmp_path / "1.lab").mkdir()
    assert_planted(Epoched("1.lab", EVENTS, tmp_path, reader=reader))


@pytest.mark.parametrize(
    ("reader", "message"),
    [
        (None, "of no known format.*`reader`"),
        ("read", "a module and its function"),
        ("no_such_lab.read", 'Cannot import "no_such_lab"'),
        ("math.pi", "is no function"),
        (lambda path: SIGNAL, "1.lab: the reader returned ndarray"),
        (lambda path: 1 / 0, "1.lab: the reader .* failed with ZeroDivisionError"),
    ],
)
def test_a_reader_that_does_not_work_is_named(tmp_path, reader, message):
    (tmp_path / "1.lab").touch()
    with pytest.raises(InputError, match=message):
        read(dataset_in(tmp_path, "1.lab", reader=reader))


def test_a_reader_in_stored_options_is_never_imported(lab):
    sys.path.append(str(lab))
    with pytest.raises(InputError, match="imported only if you name it"):
        open_recording(lab / "1.lab", ReadOptions(reader="lab_reader.read"))
    assert "lab_reader" not in sys.modules


def test_bci2000_has_the_names_and_gains_of_its_header(tmp_path):
    gains = np.array([0.1, 0.05, 0.02])
    lines = [
        "[ State Vector Definition ]",
        "StimulusCode 8 0 0 0",
        "[ Parameter Definition ]",
        f"Source int SamplingRate= {SFREQ}Hz",
        "Source list ChannelNames= 3 C3 Cz C4 // names",
        "Source floatlist SourceChGain= 3 0.1 0.05muV 0.00002mV % % %",
    ]
    first = "BCI2000V= 1.1 HeaderLen= {:5} SourceCh= 3 StatevectorLen= 1 DataFormat= int16"
    header = "\r\n".join([first, *lines, "", ""])
    frames = np.zeros(SIGNAL.shape[1], [("eeg", "<i2", 3), ("state", "u1")])
    frames["eeg"], frames["state"] = (SIGNAL.T / gains).round(), trigger(samples=200)
    (tmp_path / "1.dat").write_bytes(header.format(len(header) + 1).encode() + frames.tobytes())
    assert_planted(dataset_in(tmp_path, "1.dat"))


@pytest.mark.parametrize("width", [2, 4])
@pytest.mark.parametrize("counted", [4000, 0, 123])
def test_neuroscan_is_read_whatever_its_header_counts(tmp_path, width, counted):
    header, start = bytearray(900 + 75 * 3), 900 + 75 * 3
    data = (10 * SIGNAL.T).round().astype(f"<i{width}").tobytes()
    header[:11] = b"Version 3.0"
    struct.pack_into("<H4xH", header, 370, 3, SFREQ)
    struct.pack_into("<i18xi", header, 864, counted, start + len(data))
    for index, name in enumerate(NAMES):
        struct.pack_into("<10s9xff", header, 900 + 75 * index, name.encode(), index, index % 2)
        struct.pack_into("<f8xf", header, 900 + 75 * index + 59, 204.8, 0.1)
    events = b"".join(
        struct.pack("<H2xi11x", code, start + 3 * width * (sample + 1))
        for sample, code in zip(STARTS, CODES, strict=True)
    )
    table = struct.pack("<Bii", 2, len(events), 0) + events
    (tmp_path / "1.cnt").write_bytes(header + data + table)
    assert_planted(dataset_in(tmp_path, "1.cnt"))


def write_brainvision(path):
    raw = planted_raw()
    raw.annotations.onset += 1e-4  # the exporter rounds down
    mne.export.export_raw(path, raw, verbose="error")


def test_a_star_without_a_subject_gives_one_subjects_runs(tmp_path):
    for name in ("first", "second"):
        write_brainvision(tmp_path / f"{name}.vhdr")
    dataset = dataset_in(tmp_path, "*.vhdr")
    assert dataset.subject_list == [1]
    assert read(dataset).labels == 2 * LABELS


@pytest.mark.parametrize("keeps_old_files", [False, True])
def test_renamed_brainvision_files_are_refused_with_the_lines_to_write(tmp_path, keeps_old_files):
    write_brainvision(tmp_path / "old.vhdr")
    for file in list(tmp_path.glob("old.*")):
        file.with_stem("new").write_bytes(file.read_bytes())
        if not keeps_old_files:
            file.unlink()
    with pytest.raises(InputError, match="`DataFile=old.eeg`.*write `DataFile=new.eeg`"):
        read(dataset_in(tmp_path, "new.vhdr"))
    header = tmp_path / "new.vhdr"
    header.write_bytes(header.read_bytes().replace(b"File=old", b"File=new"))
    assert_planted(dataset_in(tmp_path, "new.vhdr"))
    for suffix, line in ((".vmrk", "`MarkerFile` line"), (".eeg", "`DataFile=new.eeg` names no")):
        header.with_suffix(suffix).unlink()
        with pytest.raises(InputError, match=line):
            read(dataset_in(tmp_path, "new.vhdr"))


def test_a_cue_that_is_marked_twice_gives_a_trial_and_a_dropped_row(tmp_path):
    raw = planted_raw()
    raw.annotations.append(STARTS[:2] / SFREQ + [0, 0.001], 0, ["1", "2"])
    raw.save(tmp_path / "1_raw.fif", verbose="error")
    found = assert_planted(dataset_in(tmp_path, "1_raw.fif"))
    assert found.dropped == [("left", "repeated marker"), ("right", "repeated marker")]


def test_a_gdf_cue_past_the_end_is_listed(tmp_path):
    events = [*zip(STARTS, CODES, strict=True), (5000, 2)]
    write_gdf(tmp_path / "1.gdf", SIGNAL, NAMES, SFREQ, events)
    assert assert_planted(dataset_in(tmp_path, "1.gdf")).dropped == [("right", "cut off")]


@pytest.mark.parametrize(
    ("label", "is_known"),
    [("Event marker", True), ("StimulusCode", True), ("TRIG1", True), ("predicted_label", False)],
)
def test_only_a_full_name_or_the_study_makes_a_channel_the_trigger(tmp_path, label, is_known):
    info = mne.create_info([*NAMES, label], SFREQ, "eeg")
    raw = mne.io.RawArray(np.vstack([SIGNAL * 1e-6, trigger()]), info, verbose="error")
    raw.save(tmp_path / "1_raw.fif", verbose="error")
    if not is_known:
        with pytest.raises(InputError, match=f"If {label} holds them"):
            read(dataset_in(tmp_path, "1_raw.fif"))
    assert_planted(dataset_in(tmp_path, "1_raw.fif", marker_column=None if is_known else label))


@pytest.mark.parametrize("interval", [(0, 1e9), (500, 4000), (-1e9, 0)])
def test_an_interval_that_is_no_trials_is_refused_at_once(tmp_path, interval):
    with pytest.raises(InputError, match="in seconds, each under 600"):
        Recordings("1.edf", EVENTS, interval, tmp_path)
