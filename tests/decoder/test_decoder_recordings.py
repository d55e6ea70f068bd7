"""What `predict` makes of recordings that differ from the training data."""

import shutil
from dataclasses import replace
from pathlib import Path

import mne
import mne_bids
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from mieeg_bench import load_decoder
from mieeg_bench.cli import app
from mieeg_bench.errors import InputError
from tests.other_formats import signal_table, write_xdf

STORED = Path(__file__).parent / "format-1"
RECORDING = STORED / "recording.edf"


@pytest.fixture(scope="module")
def decoder():
    """Takes C3, Cz and C4, aligned, against the average of these and Pz."""
    return load_decoder(STORED / "steps")


@pytest.fixture(scope="module")
def expected(decoder):
    return decoder.predict(RECORDING)


@pytest.fixture
def raw():
    return read()


def read():
    return mne.io.read_raw(RECORDING, preload=True, verbose="error")


def add(raw, name, values, kind="eeg"):
    info = mne.create_info([name], raw.info["sfreq"], kind)
    return raw.add_channels([mne.io.RawArray(values[None], info)], force_update_info=True)


def assert_equal(found, expected):
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


def command(*arguments):
    return CliRunner().invoke(app, ["predict", *map(str, arguments)], catch_exceptions=False)


@settings(max_examples=6)
@given(order=st.permutations(range(6)), case=st.sampled_from([str.upper, str.lower]))
def test_order_case_and_further_channels_change_nothing(decoder, expected, order, case):
    raw = read()
    add(raw, "Oz", np.random.default_rng(0).normal(size=raw.n_times))
    add(raw, "Box", np.arange(raw.n_times) // 500 * 1.0)  # a study would refuse this one
    raw.reorder_channels([raw.ch_names[index] for index in order])
    assert_equal(decoder.predict(raw.rename_channels(lambda n: f"EEG {case(n)}-REF")), expected)


def test_a_raw_is_left_as_it_is(decoder, raw):
    decoder.predict(raw)
    np.testing.assert_array_equal(raw.get_data(), read().get_data())
    assert raw.annotations == read().annotations


def test_another_rate_gives_nearly_the_same(decoder, raw, expected):
    pd.testing.assert_frame_equal(decoder.predict(raw.resample(500)), expected, atol=0.02)


def test_a_cropped_recording_counts_onsets_from_its_start(decoder, raw, expected):
    found = decoder.predict(raw.crop(1))
    pd.testing.assert_frame_equal(found, expected.eval("onset = onset - 1"), atol=1e-3)


def test_all_missing_channels_are_named_also_those_behind_the_reference(decoder, raw):
    with pytest.raises(InputError, match="lacks 2 of the model's 4 channels: C4, Pz. .*reference"):
        decoder.predict(raw.drop_channels(["C4", "Pz"]))


def test_two_labels_for_one_needed_channel_are_refused(decoder, raw):
    with pytest.raises(InputError, match="C3 and c3. both stand for C3"):
        decoder.predict(add(raw, "c3.", np.zeros(raw.n_times)))


def test_a_channel_marked_bad_is_refused_or_interpolated(raw):
    decoder = load_decoder(STORED / "network")
    mended = raw.copy().set_montage("colin27_1005")
    raw.info["bads"] = mended.info["bads"] = ["Cz"]
    with pytest.raises(InputError, match="--bad-channels Cz"):
        decoder.predict(raw)
    found = decoder.predict(raw.apply_function(lambda x: x * np.nan, "Cz"), bad_channels="cz")
    mended.interpolate_bads(origin=(0, 0, 0.04))
    pd.testing.assert_frame_equal(found, decoder.predict(mended), atol=1e-6)


def test_markers_give_onsets_and_nothing_else(decoder, raw, expected):
    np.testing.assert_allclose(expected["onset"], raw.annotations.onset)
    raw.annotations.rename({"T1": "T2", "T2": "T1"})
    assert_equal(decoder.predict(raw), expected)
    raw.annotations.rename({"T1": "go", "T2": "go"})
    with pytest.raises(InputError, match='markers T1, T2. Markers found: "go". .*--events'):
        decoder.predict(raw)
    assert_equal(decoder.predict(raw, events="go"), expected)
    with pytest.raises(InputError, match='no marker "og"'):
        decoder.predict(raw, events=["go", "og"])


def test_a_trigger_before_the_cue_serves_with_its_offset(decoder, raw, expected):
    codes = np.zeros(raw.n_times)
    codes[raw.time_as_index(raw.annotations.onset - 2, use_rounding=True)] = 7
    add(raw.set_annotations(None), "STI", codes, "stim")
    assert_equal(decoder.predict(raw, events=7, offset=2).round(9), expected.round(9))


def test_bids_sidecars_are_read_if_the_file_has_no_markers(decoder, raw, expected, tmp_path):
    path = mne_bids.BIDSPath("01", task="imagery", root=tmp_path, datatype="eeg")
    written = mne_bids.write_raw_bids(
        raw, path, event_id={"T1": 1, "T2": 2}, format="BrainVision", allow_preload=True
    )
    pd.testing.assert_frame_equal(decoder.predict(written.fpath), expected, atol=1e-4)


def test_dropped_trials_are_told_and_have_no_row(decoder, raw, expected):
    onsets, remarks = expected["onset"], []
    raw.annotations.append([onsets[3] + 1, raw.times[-1] - 0.5], [0.2, 0], ["BAD_blink", "T1"])
    found = decoder.predict(raw, tell=remarks.append)
    assert list(found["onset"]) == list(onsets.drop(3))
    (remark,) = remarks
    assert "2 of 13 trials were dropped" in remark
    assert f"{onsets[3]:.2f} s (BAD_blink)" in remark and "(cut off)" in remark
    for offset in (-1000, 1000):
        with pytest.raises(InputError, match="13 of 13 trials were dropped.*\nNo trial is left"):
            decoder.predict(raw, offset=offset)


def test_too_few_trials_are_refused_only_with_alignment(decoder, raw):
    raw.set_annotations(raw.annotations[:1])
    with pytest.raises(InputError, match="with only 1 .*at least 10"):
        decoder.predict(raw)
    assert len(load_decoder(STORED / "network").predict(raw)) == 1


def test_aligning_the_markers_of_one_class_gets_a_remark(decoder, raw):
    def remarks(model, **options):
        told = []
        model.predict([raw, raw], tell=told.append, **options)
        return told

    (remark,) = remarks(decoder, events="T1")
    assert "no trial is right" in remark and "all classes in one call" in remark
    assert remarks(decoder) == remarks(load_decoder(STORED / "network"), events="T1") == []
    raw.annotations.rename({"T2": "go"})
    assert remarks(decoder) == [remark]
    assert remarks(decoder, events=["T1", "go"]) == []


def test_arrays_are_refused_with_what_to_pass(decoder, raw):
    with pytest.raises(InputError, match="Got ndarray.*mne.io.Raw"):
        decoder.predict(raw.get_data())


def test_the_command_writes_the_table_and_replaces_its_own(expected, tmp_path):
    out = tmp_path / "new" / "p.csv"
    command(STORED / "steps", RECORDING, RECORDING, "--out", out)
    assert list(pd.read_csv(out)) == ["recording", *expected]
    command(STORED / "steps", RECORDING, "--out", out, "--events", "T1, T2")
    pd.testing.assert_frame_equal(pd.read_csv(out), expected)


@pytest.mark.parametrize("out", ["recording.edf", "link.csv", "steps", "steps/p.csv", "a.vmrk"])
def test_the_command_replaces_no_recording_and_no_model(tmp_path, out):
    home = shutil.copytree(STORED, tmp_path / "home")
    (home / "link.csv").symlink_to(home / "recording.edf")
    (home / "a.vmrk").write_text("markers")
    before = {path: path.read_bytes() for path in home.rglob("*.*")}
    with pytest.raises(InputError, match="Choose"):
        command(home / "steps", home / "recording.edf", "--out", home / out)
    assert {path: path.read_bytes() for path in home.rglob("*.*")} == before


def test_xdf_a_table_and_epochs_give_the_same_classes(decoder, raw, expected, tmp_path):
    values, cues, sfreq = raw.get_data(units="uV"), raw.annotations, raw.info["sfreq"]
    markers = list(zip(cues.onset, cues.description, strict=True))
    signal_table(values, raw.ch_names, sfreq, markers).to_csv(tmp_path / "a.csv", index=False)
    eeg = {"name": "EEG", "values": values, "stamps": raw.times, "rate": sfreq}
    cued = {"name": "cues", "values": list(cues.description), "stamps": cues.onset}
    write_xdf(tmp_path / "a.xdf", eeg, cued)
    for name, told in (("a.csv", {}), ("a.xdf", {"channel_names": raw.ch_names})):
        found = decoder.predict(tmp_path / name, unit="uV", **told)
        pd.testing.assert_frame_equal(found, expected, atol=1e-3)
    cut = mne.Epochs(raw, tmin=-0.5, tmax=4, baseline=None, verbose="error")
    found = decoder.predict(cut)
    assert found["trial"].tolist() == list(range(len(expected)))
    assert found["predicted"].tolist() == expected["predicted"].tolist()


def test_a_files_own_rate_is_not_overruled_by_that_of_the_training_files(decoder, raw, tmp_path):
    decoder = replace(decoder, card=decoder.card.model_copy(deep=True))
    decoder.card.reading.options.sfreq = 64
    cut = mne.Epochs(raw, tmin=0, tmax=4, baseline=None, verbose="error").get_data(units="uV")
    np.savez(
        tmp_path / "a.npz",
        X=cut,
        y=["T1", "T2"] * 6,
        fs=raw.info["sfreq"],
        ch_names=raw.ch_names,
        unit="uV",
    )
    with pytest.raises(InputError, match="read with 64. State the right one with --sfreq"):
        decoder.predict(tmp_path / "a.npz")
    assert len(decoder.predict(tmp_path / "a.npz", sfreq=raw.info["sfreq"])) == 12
