"""Tables of events: which columns count, and where each onset falls."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml

from mieeg_bench.core.read_options import EventColumns
from mieeg_bench.datasets.notes import DataWarning
from mieeg_bench.datasets.recordings.event_tables import read_events
from mieeg_bench.datasets.recordings.timing import read_clock
from mieeg_bench.errors import InputError, UnsettledError
from tests.lab_files import collect, noise, write_edf

SFREQ, N = 128, 128 * 300
ONSETS = 4.5 + 7.25 * np.arange(40)
LABELS = np.random.default_rng(0).permutation(["left", "right"] * 20)
SAMPLES = (ONSETS * SFREQ).astype(int)
TABLE = pd.DataFrame({"onset": ONSETS, "label": LABELS})


@pytest.fixture
def read(tmp_path):
    def events(table, clock=None, **columns):
        text = table if isinstance(table, str) else pd.DataFrame(table).to_csv(index=False)
        (tmp_path / "e.csv").write_text(text, "utf-8")
        n_times = len(clock.stamps) if clock else N
        return read_events(tmp_path / "e.csv", SFREQ, n_times, clock, EventColumns(**columns))

    return events


def assert_right(events):
    np.testing.assert_allclose(events["onset"], ONSETS)
    assert events["text"].tolist() == LABELS.tolist()


@pytest.mark.parametrize(
    "table",
    [
        {"Onset (ms)": 1000 * ONSETS, "Marker": LABELS},
        {"label": LABELS, "sample": SAMPLES, "reaction_time": 0.4},
        {"trial_start": ONSETS - 4, "onset": ONSETS, "predicted_label": "left", "class": LABELS},
        {"onset": ONSETS, "duration": 4, "trial_type": LABELS, "value": 1, "sample": SAMPLES + 9},
    ],
)
def test_a_known_name_in_full_or_bids_settles_a_column(read, table):
    assert_right(read(table))


@pytest.mark.parametrize(
    ("table", "right"),
    [
        ({"trial_start": ONSETS - 4, "cue_time": ONSETS, "label": LABELS}, {"onset": "cue_time"}),
        ({"cue_sample": SAMPLES, "end_time": ONSETS + 4, "label": LABELS}, {"onset": "cue_sample"}),
        ({"time": ONSETS + 1, "onset": ONSETS, "label": LABELS}, {"onset": "onset"}),
        (
            {"onset": ONSETS, "predicted_label": "left", "true_class": LABELS},
            {"label": "true_class"},
        ),
        ({"onset": ONSETS, "type": "left", "label": LABELS}, {"label": "label"}),
        (
            {"Beginn: Reiz [ms]": 1000 * ONSETS, "yes": LABELS},
            {"onset": "Beginn: Reiz [ms]", "label": "yes"},
        ),
        (TABLE.to_csv(index=False, header=False), {"onset": 1, "label": 2}),
    ],
)
def test_a_column_in_doubt_is_asked_for_with_a_line_that_works(read, table, right):
    with pytest.raises(UnsettledError) as refusal:
        read(table)
    lines = re.findall(r"`(event_columns: [^`]+)`", str(refusal.value))
    assert {"event_columns": right} in map(yaml.safe_load, lines)
    assert right in refusal.value.candidates
    assert_right(read(table, **right))


@pytest.mark.parametrize("at", [1, 10, 20, 39])
@pytest.mark.parametrize("title", ["", "Subject,3\nCondition,imagery\n\n"])
def test_a_repeated_header_loses_no_event(read, at, title):
    assert_right(
        read("".join(title + part.to_csv(index=False) for part in (TABLE[:at], TABLE[at:])))
    )


def test_onsets_that_start_again_under_a_repeated_header_are_refused(read):
    with pytest.raises(InputError, match="line 42 repeats the header, and the onsets start again"):
        read(2 * TABLE.to_csv(index=False))


@pytest.mark.parametrize("row", [0, 1, 15, 39])
@pytest.mark.parametrize(
    "line", ["#DIV/0!,left", "Block two,begins", "time,event", "9.5,#REF!", "9,5,left"]
)
def test_a_line_that_is_no_event_is_named(read, row, line):
    lines = TABLE.to_csv(index=False).splitlines()
    lines.insert(row + 1 + (line == "time,event"), line)
    with pytest.raises(InputError, match=rf"line {lines.index(line) + 1}\b"):
        read("\n".join(lines))


def test_a_full_stop_after_a_label_is_a_near_miss_and_no_silent_loss(tmp_path):
    write_edf(tmp_path / "1.edf", noise(), [(0, "start")])
    TABLE[:10].replace({"label": {"left": "Left"}}).to_csv(tmp_path / "e.csv", index=False)
    text = (tmp_path / "e.csv").read_text().replace("Left", "left.", 1)
    (tmp_path / "e.csv").write_text(text)
    with pytest.warns(DataWarning, match='"left." is nearly one of the events'):
        found = collect(tmp_path, "1.edf", {"left": "left", "right": "right"}, events_file="e.csv")
    assert (len(found.labels), [row["reason"] for row in found.dropped]) == (9, ['marked "left."'])


def test_wide_letters_and_digits_read_as_plain_ones(read):
    wide = {code: code + 0xFEE0 for code in map(ord, "left0123456789")}
    assert_right(read(TABLE.to_csv(index=False).translate(wide)))


@pytest.mark.parametrize("start", [0, 5000, 1.7e9])
@pytest.mark.parametrize("true_rate", [SFREQ, 126.1])
def test_seconds_from_the_first_sample_are_elapsed_time(read, start, true_rate):
    elapsed = np.arange(N) / true_rate
    elapsed = elapsed[(elapsed < 27) | (elapsed > 33)]
    events = read(TABLE, read_clock(start + elapsed, SFREQ, None))
    samples = (events["onset"] * SFREQ).round().astype(int)
    np.testing.assert_allclose(elapsed[samples], ONSETS, atol=1 / SFREQ)


def test_dates_are_on_the_recordings_clock(read):
    start = pd.Timestamp("2024-03-05 10:00", tz="UTC")
    clock = read_clock(start.timestamp() + np.arange(N) / SFREQ, SFREQ, None)
    assert_right(read({"timestamp": start + pd.to_timedelta(ONSETS, "s"), "label": LABELS}, clock))
