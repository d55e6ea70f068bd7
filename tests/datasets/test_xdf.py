"""Which of a file's sources gives the cues, and XDF's marker streams."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml

from mieeg_bench.core.read_options import ReadOptions
from mieeg_bench.datasets.recordings import xdf
from mieeg_bench.datasets.recordings.markers import choose_source, describe_source, find_cues
from mieeg_bench.errors import InputError, UnsettledError
from tests.lab_files import CODES, CUES, EVENTS, LABELS, NAMES, SFREQ, collect, noise, write_edf
from tests.lab_files import trigger as trigger_signal
from tests.other_formats import write_xdf

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::mieeg_bench.datasets.notes.DataWarning"),
]
VALUES, TEXTS = noise().round(3), list(map(str, CODES))
TIMES = np.arange(VALUES.shape[1]) / SFREQ
EEG = {"name": "amp", "values": VALUES, "stamps": TIMES, "rate": SFREQ, "labels": NAMES}
CUED = {"name": "cues", "values": TEXTS, "stamps": CUES}
RAW = {"fmin": None, "fmax": None, "resample": SFREQ, "channels": NAMES}
CUT = np.stack([VALUES[:, cue * SFREQ : (cue + 4) * SFREQ] for cue in CUES])


def assert_whole(folder, files="{subject}.xdf", **settings):
    found = collect(folder, files, trials=RAW, **settings)
    assert found.labels == LABELS
    np.testing.assert_allclose(found.joined[0], CUT, atol=2e-3)


def advised(folder, files="{subject}.xdf"):
    """Return the settings of each choice that the refusal offers."""
    with pytest.raises(InputError, match="several sources hold the markers") as refusal:
        collect(folder, files)
    choices = str(refusal.value).split(", or ")
    return [yaml.safe_load("\n".join(re.findall("`(.+?)`", choice))) for choice in choices]


@pytest.mark.parametrize("name", ["cues", "task: left #1", "no", "7"])
def test_a_second_stream_with_the_cues_texts_is_refused_until_one_is_named(tmp_path, name):
    feedback = CUED | {"name": "feedback", "stamps": CUES + 1.5}
    write_xdf(tmp_path / "1.xdf", EEG, feedback, CUED | {"name": name})
    assert advised(tmp_path) == [{"marker_stream": "feedback"}, {"marker_stream": name}]
    assert_whole(tmp_path, marker_stream=name)


def test_streams_of_one_name_are_joined_only_if_one_follows_the_other(tmp_path):
    parts = [CUED | {"values": TEXTS[s], "stamps": CUES[s]} for s in (np.s_[:9], np.s_[9:])]
    write_xdf(tmp_path / "1.xdf", EEG, *parts)
    assert_whole(tmp_path)
    write_xdf(tmp_path / "1.xdf", EEG, CUED, CUED | {"stamps": CUES + 1})
    assert_whole(tmp_path, **advised(tmp_path)[0])


def test_a_trigger_channel_and_annotations_that_differ_can_each_be_named(tmp_path):
    later = list(zip(CUES + 1, TEXTS, strict=True))
    write_edf(tmp_path / "1.edf", VALUES, later, extra=[trigger_signal("Marker")])
    annotations, channel = advised(tmp_path, "{subject}.edf")
    assert_whole(tmp_path, "{subject}.edf", **channel)
    moved = collect(tmp_path, "{subject}.edf", trials=RAW, **annotations).joined[0]
    np.testing.assert_allclose(moved[:, :, :-SFREQ], CUT[:, :, SFREQ:], atol=2e-3)


def test_classes_are_never_gathered_from_two_sources():
    times = np.arange(5.0)
    markers = {"": {"1": times, "start": times}, "STI": {"2": times + 9}}
    with pytest.raises(UnsettledError, match=r"\(5 left, from 0.00 s\).*\(5 right") as refusal:
        find_cues(markers, EVENTS)
    assert refusal.value.candidates == ["annotations", "STI"]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("", "the annotations"),
        ("Status", 'the trigger channel "Status"'),
        ("marker_column: Marker", 'the column "Marker"'),
        ("marker_stream: cues\nmarker_column: 2", 'the column "2" of the stream "cues"'),
    ],
)
def test_the_source_of_the_cues_is_said_in_words(source, words):
    markers = {"marker_stream: log": {"start": np.zeros(1)}, source: {"1": np.ones(1)}}
    assert describe_source(choose_source(markers, EVENTS)) == words


@pytest.mark.parametrize("rate", [1, 100, 1000])
@pytest.mark.parametrize("values", [TEXTS, CODES[None]], ids=["texts", "numbers"])
def test_each_marker_of_a_sparse_stream_counts_whatever_rate_it_states(tmp_path, values, rate):
    write_xdf(tmp_path / "1.xdf", EEG, CUED | {"values": values, "rate": rate, "type": "Events"})
    assert_whole(tmp_path)


@pytest.mark.parametrize(("rate", "stated"), [(2, 2), (16, 16), (16, 0)])
def test_a_slow_stream_that_repeats_its_state_gives_each_cue_once(tmp_path, rate, stated):
    line = np.zeros((1, 150 * rate))
    line[0, rate * CUES[:, None] + np.arange(2 * rate)] = CODES[:, None]
    held = {"values": line, "stamps": np.arange(line.size) / rate, "rate": stated}
    write_xdf(tmp_path / "1.xdf", EEG, CUED | held | {"type": "Markers"})
    assert_whole(tmp_path)


def test_the_channel_of_a_marker_stream_is_found_or_asked_for(tmp_path):
    write_xdf(tmp_path / "1.xdf", EEG, CUED | {"values": [["cue", text] for text in TEXTS]})
    assert_whole(tmp_path)
    counted = {"values": np.stack([np.arange(24), CODES]), "labels": ["trial", "code"]}
    write_xdf(tmp_path / "1.xdf", EEG, CUED | counted)
    assert_whole(tmp_path)
    answered = {"values": np.stack([np.roll(CODES, 1), CODES]), "labels": ["answer", "code"]}
    write_xdf(tmp_path / "1.xdf", EEG, CUED | answered)
    assert advised(tmp_path) == [{"marker_column": "answer"}, {"marker_column": "code"}]
    assert_whole(tmp_path, marker_stream="cues", marker_column="code")
    assert_whole(tmp_path, marker_column=2)
    with pytest.raises(InputError, match='no marker stream has a channel "kode".*answer, code'):
        collect(tmp_path, marker_column="kode")


def test_feedback_that_only_the_first_channel_tells_from_a_cue_is_no_cue(tmp_path):
    rows = [[kind, text] for text in TEXTS for kind in ("cue", "feedback")]
    stamps = (CUES[:, None] + [0, 1.5]).ravel()
    write_xdf(tmp_path / "1.xdf", EEG, CUED | {"values": rows, "stamps": stamps})
    with pytest.raises(InputError, match='several markers.*"cue/1", "feedback/1"'):
        collect(tmp_path)
    assert_whole(tmp_path, events={"cue/1": "left", "cue/2": "right"})


def test_each_cue_in_a_gap_is_listed_at_the_gap(tmp_path):
    kept = (TIMES < 20) | (TIMES >= 38)
    write_xdf(tmp_path / "1.xdf", EEG | {"values": VALUES[:, kept], "stamps": TIMES[kept]}, CUED)
    found = collect(tmp_path, trials=RAW)
    assert sorted(row["label"] for row in found.dropped) == sorted(LABELS[3:6])
    assert {row["reason"] for row in found.dropped} == {"in a gap of the recording"}
    assert [row["onset"] for row in found.dropped] == pytest.approx([20] * 3, abs=1 / SFREQ)
    np.testing.assert_allclose(found.joined[0], np.delete(CUT, [3, 4, 5], 0), atol=2e-3)


def test_stamps_that_jump_back_are_refused_until_the_cues_come_in_samples(tmp_path):
    write_xdf(tmp_path / "1.xdf", EEG | {"stamps": TIMES - 3 * (TIMES >= 40)}, CUED)
    with pytest.raises(InputError, match="time stamps jump back by 3.00 s, 40.0 s into"):
        collect(tmp_path)
    pd.DataFrame({"sample": CUES * SFREQ, "label": CODES}).to_csv(tmp_path / "e.csv", index=False)
    found = collect(tmp_path, "{subject}.xdf", trials=RAW, events_file="e.csv")
    assert [row["reason"] for row in found.dropped] == ["break in the recording"]
    np.testing.assert_allclose(found.joined[0], np.delete(CUT, 6, 0), atol=2e-3)


@pytest.mark.parametrize("shift", [-1.7e9, 400])
def test_cues_on_another_clock_are_refused_and_other_markers_there_do_no_harm(tmp_path, shift):
    write_xdf(tmp_path / "1.xdf", EEG, CUED | {"stamps": CUES + shift})
    with pytest.raises(InputError, match="markers seem to be on another clock"):
        collect(tmp_path)
    log = {"name": "log", "values": ["start", "end"], "stamps": [shift, shift + 9]}
    write_xdf(tmp_path / "1.xdf", EEG, CUED, log)
    assert_whole(tmp_path)


def test_streams_that_repeat_a_value_give_one_marker_each(tmp_path):
    idle = {"values": np.zeros((1, 1500)), "stamps": np.arange(1500) / 10, "type": "Control"}
    write_xdf(tmp_path / "1.xdf", EEG, CUED, idle | {"name": "a"}, idle | {"name": "b"})
    sources = xdf.read_xdf(tmp_path / "1.xdf", ReadOptions()).annotations["source"]
    assert sources.value_counts(sort=False).tolist() == [24, 1, 1]
