"""Trigger lines as ports write them give each cue once, and other signals give none."""

import edfio
import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieeg_bench.datasets.recordings.reading import Recording
from mieeg_bench.datasets.recordings.triggers import code_onsets
from mieeg_bench.errors import InputError
from tests.lab_files import SECONDS, SFREQ, collect, noise, split_lab, trigger, write_edf

pytestmark = pytest.mark.filterwarnings("ignore::mieeg_bench.datasets.notes.DataWarning")


def onsets(line):
    info = mne.create_info(["STI"], 100, "stim")
    found = code_onsets(Recording.of(mne.io.RawArray([line], info, verbose="error")), "STI")
    return found and sorted((round(100 * t), int(c)) for c in found for t in found[c])


PULSE = st.tuples(st.integers(1, 15), st.integers(0, 15), st.integers(0, 15), st.booleans())


@given(st.lists(PULSE, min_size=1, max_size=12))
def test_bits_that_switch_a_sample_apart_or_a_button_on_top_give_no_further_cue(pulses):
    line = np.zeros((len(pulses), 20))
    for row, (code, early, late, button) in zip(line, pulses, strict=True):
        row[4], row[5:15], row[15] = code & early, code, code & late
        row[8:11] += 16 * button
    cues = [(20 * n + 5 - (c & early == c), c) for n, (c, early, *_) in enumerate(pulses)]
    assert [cue for cue in onsets(line.ravel()) if cue[1] < 16] == cues


@pytest.mark.parametrize(
    ("period", "cue"),
    [([0, 0, 1, 8, 8, 0], 2), ([255, 255, 1, 255, 255, 255], 2), ([3, 3, 3, 1, 1, 1], 3)],
)
def test_a_brief_code_before_another_and_each_of_a_row_of_states_is_meant(period, cue):
    found = [at for at, code in onsets(np.tile(period, 9).astype(float)) if code == 1]
    assert found == list(range(cue, 54, 6))


def test_a_level_between_whole_numbers_is_a_code_and_a_resampled_line_is_none():
    line = np.tile(np.repeat([0, 3.3, 0], 10), 5)
    assert onsets(line) == [(at, 3) for at in range(10, 150, 30)]
    assert onsets(mne.filter.resample(line.round(), up=4, verbose="error")) is None


def test_a_feedback_signal_with_a_triggers_name_is_left_out_unless_included(tmp_path):
    wave = 2.4 * np.sin(np.arange(SECONDS * SFREQ) / SFREQ)
    extra = [edfio.EdfSignal(wave, SFREQ, label="Classifier out", physical_dimension="uV")]
    write_edf(tmp_path / "1.edf", noise(), [], extra=[*extra, trigger("Marker")])
    benchmark = split_lab(tmp_path)
    assert (
        len(benchmark.table) == 24 and "not electrodes: Classifier out" in benchmark.cautions()[0]
    )
    assert len(collect(tmp_path, include=["Classifier out"]).joined[0].info.ch_names) == 9


def test_one_note_does_not_take_the_place_of_a_triggers_cues(tmp_path):
    write_edf(tmp_path / "1.edf", noise(), [(1, "1")], extra=[trigger("Marker")])
    with pytest.raises(InputError, match=r"annotations \(1 left.*Marker. \(12 left"):
        collect(tmp_path)
