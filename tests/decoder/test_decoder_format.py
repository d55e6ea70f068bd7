"""Stored models of each format, which every later release must open. Never write them again.

They were trained on simulated EEG, and `recording.edf` is simulated too.
"""

import json
import shutil
import sys
from pathlib import Path

import mne
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mieeg_bench import load_decoder
from mieeg_bench.decoder.folder import read_card
from mieeg_bench.errors import InputError
from mieeg_bench.tracking.connection import mlflow_settings
from tests.lab_files import write_edf

STORED = Path(__file__).parent / "format-1"
RECORDING = STORED / "recording.edf"


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(STORED / "network", tmp_path / "model")


@pytest.fixture
def pyfunc():
    with mlflow_settings():
        import mlflow.pyfunc

        yield mlflow.pyfunc


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        *("1/network", "1/steps", "1/best", "2/steps", "4/network", "4/whitened"),
        *("5/centred", "5/adapting", "6/network", "6/steps"),
    ],
)
def test_they_predict_as_they_did(name, pyfunc):
    folder = STORED.parent / f"format-{name}"
    expected, options = (
        pd.read_csv(f"{folder}.csv"),
        {"events": [] if name[0] == "1" else ["T1", "T2"]},
    )
    found = load_decoder(folder).predict(RECORDING, **options)
    pd.testing.assert_frame_equal(found, expected, atol=1e-5)
    found = pyfunc.load_model(str(folder), model_config=options).predict(RECORDING)
    pd.testing.assert_frame_equal(found, expected, atol=1e-5)


def test_an_online_model_of_format_3_replays_as_it_did():
    folder = STORED.parent / "format-3" / "online"
    expected = pd.read_csv(f"{folder}.csv", keep_default_na=False)
    found = load_decoder(folder).replay(RECORDING)
    assert (expected["command"] != "").any()
    pd.testing.assert_frame_equal(found, expected, atol=1e-5, check_dtype=False)


@pytest.fixture
def as_table():
    raw = mne.io.read_raw(RECORDING, verbose="error")
    table = pd.DataFrame(1e6 * raw.get_data().T, columns=raw.ch_names).assign(Time=raw.times)
    cues = pd.DataFrame({"onset": raw.annotations.onset, "label": raw.annotations.description})
    return table, cues.set_index(raw.time_as_index(cues["onset"], use_rounding=True))


def test_earlier_formats_still_read_tables_whose_columns_a_study_must_now_name(tmp_path, as_table):
    (table, cues), folder = as_table, STORED.parent / "format-2" / "steps"
    decoder, expected = load_decoder(folder), pd.read_csv(f"{folder}.csv")
    table.assign(Aufgabe=cues["label"], Timestamp=table["Time"] + 1e9).to_csv(
        file := tmp_path / "signal.csv", index=False
    )
    pd.testing.assert_frame_equal(decoder.predict(file, ["T1", "T2"]), expected, atol=1e-5)

    events = cues.rename(columns={"onset": "cue_time"}).assign(value="x")
    events.to_csv(listed := tmp_path / "events.csv", index=False)
    found = decoder.predict(RECORDING, ["T1", "T2"], events_file=str(listed))
    pd.testing.assert_frame_equal(found, expected, atol=1e-5)
    events.assign(trial_start=events["cue_time"] - 1).to_csv(listed, index=False)
    with pytest.raises(InputError, match="event_columns"):  # which that release read wrongly
        decoder.predict(RECORDING, ["T1", "T2"], events_file=str(listed))


def test_format_1_takes_nanovolts_for_microvolts_as_in_training_and_says_so(tmp_path):
    decoder, raw = load_decoder(STORED / "network"), mne.io.read_raw(RECORDING, verbose="error")
    markers = list(zip(raw.annotations.onset, raw.annotations.description, strict=True))
    values, file, remarks = 1e9 * raw.get_data(), tmp_path / "1.edf", []
    write_edf(file, values, markers, "nV", raw.ch_names, sfreq=raw.info["sfreq"])
    as_then = decoder.predict(file, unit="uV", tell=remarks.append)
    pd.testing.assert_frame_equal(decoder.predict(file, tell=remarks.append), as_then)
    assert sum("--unit" in text for text in remarks) == 2
    expected = decoder.predict(RECORDING)
    pd.testing.assert_frame_equal(decoder.predict(file, unit="nV"), expected, atol=1e-3)
    assert not as_then.equals(expected)
    with pytest.raises(InputError, match="unit must be wrong.*--unit"):
        decoder.predict(raw.load_data().apply_function(lambda volts: 1000 * volts))


def test_mlflow_takes_every_kind_of_input_and_the_options(pyfunc):
    decoder, folder = load_decoder(STORED / "network"), str(STORED / "network")
    expected, model = decoder.predict(RECORDING), pyfunc.load_model(folder)
    raw = mne.io.read_raw(RECORDING, verbose="error")
    for data in (str(RECORDING), raw, pd.DataFrame({"recording": [str(RECORDING)]})):
        pd.testing.assert_frame_equal(model.predict(data), expected, check_exact=True)
    left = pyfunc.load_model(folder, model_config={"events": ["T1"]}).predict(RECORDING)
    assert len(left) == len(expected) / 2


def test_a_newer_format_is_refused(copy):
    (copy / "decoder.json").write_text('{"format": 99, "all": "else differs"}')
    with pytest.raises(InputError, match="format 99.*Upgrade mieeg-bench"):
        load_decoder(copy)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(place=st.floats(0, 1, exclude_max=True), bit=st.integers(0, 7))
def test_any_flipped_bit_in_the_weights_is_noticed(copy, place, bit):
    content = bytearray((STORED / "network" / "network.safetensors").read_bytes())
    content[int(place * len(content))] ^= 1 << bit
    (copy / "network.safetensors").write_bytes(content)
    with pytest.raises(InputError, match="network.safetensors is damaged"):
        load_decoder(copy)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text[:200],
        lambda text: "[]",
        lambda text: text.replace('"format": 1', '"format": "1"'),
        lambda text: text.replace('"tmin": 0.0', '"tmin": 0.5'),
    ],
)
def test_a_damaged_card_is_refused(copy, change):
    card = copy / "decoder.json"
    card.write_text(change(card.read_text()))
    with pytest.raises(InputError, match="decoder.json is damaged"):
        load_decoder(copy)


def test_a_missing_file_and_an_added_one_are_refused(copy):
    shutil.copy(STORED / "steps" / "steps.skops", copy)
    with pytest.raises(InputError, match="steps.skops is damaged or was changed"):
        load_decoder(copy)
    (copy / "network.safetensors").unlink()
    with pytest.raises(InputError, match="network.safetensors is missing"):
        load_decoder(copy)


def test_a_card_saved_again_on_windows_is_whole(copy):
    text = json.dumps(json.loads((copy / "decoder.json").read_bytes()), indent=4, sort_keys=True)
    (copy / "decoder.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert read_card(copy) == read_card(STORED / "network")


def test_our_loader_does_not_obey_the_mlflow_file(copy, monkeypatch):
    (copy / "other_loader.py").write_text("")
    (copy / "MLmodel").write_text("flavors: {python_function: {loader_module: other_loader}}")
    monkeypatch.syspath_prepend(copy)
    assert len(load_decoder(copy).predict(RECORDING)) == 12
    assert "other_loader" not in sys.modules
