"""A saved decoder's inputs pass the checks that a study's do."""

import multiprocessing
import os
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest
from moabb.datasets import BNCI2014_001

from mieeg_bench import load_decoder, train_decoder
from mieeg_bench.cli.options import _ABOUT_FILES
from mieeg_bench.core.read_options import ReadOptions
from mieeg_bench.decoder.folder import new_decoder, read_card
from mieeg_bench.errors import InputError
from tests.lab_files import CODES, CUES, LABELS, NAMES, SFREQ, as_raw, lab_study, noise
from tests.quick_runs import command
from tests.studies import write_study

pytestmark = pytest.mark.slow

RULE = {"step": 1, "smoothing": 0.5, "threshold": 0.6, "dwell": 0, "refractory": 2}


@pytest.fixture(autouse=True)
def quiet():
    with mne.use_log_level("error"):
        yield


def imagery(seed, lag=0):
    """For 2 s from `lag` s after each marker, C3 or C4 is quieter."""
    values = noise(seed)
    for start, code in zip((CUES + lag) * SFREQ, CODES, strict=True):
        values[NAMES.index("C4" if code == 1 else "C3"), start : start + 2 * SFREQ] *= 0.3
    return values


def study_of(folder, lag=0, **keys):
    with mne.use_log_level("error"):
        as_raw(imagery(1, lag)).save(folder / "1.fif", overwrite=True)
    return write_study(folder, **lab_study("1.fif", {"interval": [lag, lag + 2]}, **keys))


def trained(folder, lag=0, for_recording=None, **keys):
    study = study_of(folder, lag, **keys)
    out = train_decoder(
        study, "TangentSpace", folder / "model", quiet=True, for_recording=for_recording
    )
    return load_decoder(out)


@pytest.fixture(scope="module")
def online(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("online"), online=RULE)


def test_a_model_for_a_recording_keeps_the_time_from_marker_to_cue(tmp_path):
    as_raw(imagery(2, 3)).save(new := tmp_path / "new.fif")
    table = trained(tmp_path, 3, new).predict(new)
    assert table["onset"].tolist() == list(CUES + 3) and table["predicted"].tolist() == LABELS


def test_a_public_datasets_timing_is_not_guessed_for_another_labs_markers(tmp_path, monkeypatch):
    markers = [(cue, f"{label}_hand") for cue, label in zip(CUES, LABELS, strict=True)]
    run = lambda *_: {"0train": {"0": as_raw(imagery(1, 2), markers)}}  # noqa: E731
    monkeypatch.setattr(BNCI2014_001, "_get_single_subject_data", run)
    monkeypatch.setenv("MIEEG_BENCH_CACHE", str(tmp_path / "cache"))
    datasets = [{"name": "BNCI2014_001", "subjects": [1]}]
    trials = {"classes": ["left_hand", "right_hand"], "tmax": 2}
    study = write_study(tmp_path, datasets=datasets, trials=trials)
    as_raw(imagery(2), markers).save(same := tmp_path / "same.fif")
    as_raw(imagery(2), [(cue, "go") for cue in CUES]).save(other := tmp_path / "other.fif")

    def train(recording, **keys):
        keys |= {"quiet": True, "for_recording": recording}
        return load_decoder(train_decoder(study, "TangentSpace", tmp_path / "model", **keys))

    with pytest.raises(InputError, match="`--offset 2` .* `--offset 0`"):
        train(same)
    expected = [name for _, name in markers]
    assert train(same, offset=0).predict(same)["predicted"].tolist() == expected
    assert train(other).predict(other, events="go")["predicted"].tolist() == expected


def test_train_takes_the_options_of_predict_and_the_model_keeps_them(tmp_path):
    marker = pd.Series(dict(zip(CUES * SFREQ, CODES, strict=True)))
    table = pd.DataFrame(imagery(2).T / 0.0223, columns=NAMES).round()  # in the converter's steps
    table.assign(cue=marker, key=marker.rename(lambda at: at + 300)).to_csv(
        new := tmp_path / "new.csv", index=False
    )
    about = "--unit", 0.0223, "--sfreq", SFREQ, "--marker-column", "cue"
    model, out = tmp_path / "model", tmp_path / "out.csv"
    command(
        "train",
        study_of(tmp_path),
        "--pipeline",
        "TangentSpace",
        "--out",
        model,
        "--for",
        new,
        *about,
    )
    said = command("predict", model, new, "--out", out)
    assert pd.read_csv(out)["predicted"].tolist() == LABELS
    assert "128 Hz" in said and 'cues from the column "cue"' in said


def test_a_model_imports_its_studys_reader_only_if_it_is_named_or_trusted(tmp_path):
    (tmp_path / "gate_lab.py").write_text(
        "import mne\ndef read(path):\n    return mne.io.read_raw_fif(path.with_suffix('.fif'))\n"
    )
    study_of(tmp_path)
    (own := tmp_path / "1.lab").touch()
    study = lab_study("1.lab", {"interval": [0, 2], "reader": "gate_lab.read"})
    model = train_decoder(
        write_study(tmp_path, **study), "TangentSpace", tmp_path / "m", quiet=True
    )
    with pytest.raises(InputError, match="gate_lab.read.*--reader"):
        load_decoder(model).predict(own)
    assert load_decoder(model, ["gate_lab.read"]).predict(own)["predicted"].tolist() == LABELS
    table = load_decoder(model).predict(own, reader=lambda _: as_raw(imagery(5)))
    assert table["predicted"].tolist() == LABELS


def test_a_model_of_files_that_are_one_trial_each_predicts_such_files(tmp_path):
    for subject in (1, 2):
        values = imagery(subject)
        for number, (start, label) in enumerate(zip(CUES * SFREQ, LABELS, strict=True)):
            table = pd.DataFrame(values[:, start : start + 2 * SFREQ].T, columns=NAMES)
            table.round(2).to_csv(tmp_path / f"{subject}_{label}_{number:02}.csv", index=False)
    about = {"events": {"left": "left", "right": "right"}, "interval": [0, 2], "sfreq": SFREQ}
    study = write_study(tmp_path, **lab_study("1_{label}_{run}.csv", about))
    decoder = load_decoder(train_decoder(study, "TangentSpace", tmp_path / "m", quiet=True))
    files = sorted(tmp_path.glob("2_*.csv"), key=lambda path: path.stem[-2:])
    assert decoder.predict(files)["predicted"].tolist() == LABELS


def test_the_commands_have_an_option_for_all_that_a_study_can_say_of_a_file():
    assert set(_ABOUT_FILES) == set(ReadOptions.model_fields)


def test_a_flat_start_does_not_decide_the_unit_of_a_replay(online):
    values = noise(3)
    values[:, : 31 * SFREQ] = 0
    table = online.replay(as_raw(values))
    pd.testing.assert_frame_equal(table, online.replay(as_raw(values), unit="V"))
    assert (table["predicted"][table["time"] > 35] == "rest").mean() > 0.9


@pytest.mark.parametrize("gain", [1 / 24, 15])
def test_a_wrong_gain_is_refused_in_a_replay_and_gives_bad_windows_in_a_stream(online, gain):
    with pytest.raises(InputError, match="its windows are about .* trained on .*--unit"):
        online.replay(as_raw(gain * noise(3)))
    stream = online.stream(NAMES, SFREQ)
    rows = stream.push(1e-6 * gain * noise(3))
    assert len(rows) > 100 and set(rows["predicted"]) == set(rows["command"]) == {""}
    assert stream.fault == "wrong unit or gain"


def test_a_short_artefact_is_no_wrong_gain(online):
    values = noise(3)
    values[:, 60 * SFREQ : 63 * SFREQ] *= 15
    assert "" not in set(online.replay(as_raw(values))["predicted"])


def test_a_model_that_aligns_gives_bad_windows_for_what_cannot_be_eeg(tmp_path):
    decoder = trained(tmp_path, online=RULE, trials={"align": "euclidean"})
    assert set(decoder.stream(NAMES, SFREQ).push(1e-12 * noise(3))["predicted"]) == {""}
    assert "" not in set(decoder.stream(NAMES, SFREQ).push(1e-6 * noise(3) / 24)["predicted"])


def test_the_time_of_a_replay_counts_the_gaps(online, tmp_path):
    table = pd.DataFrame(imagery(3).T.round(2), columns=NAMES)
    table["Time"] = 1000 + table.index / SFREQ
    table[(table["Time"] < 1010) | (table["Time"] >= 1030)].to_csv(
        tmp_path / "gap.csv", index=False
    )
    found = online.replay(tmp_path / "gap.csv").query("time > 35")
    whole = online.replay(as_raw(imagery(3))).query("time > 35")
    assert found["time"].tolist() == pytest.approx(whole["time"].tolist(), abs=1e-3)
    assert found["predicted"].tolist() == whole["predicted"].tolist()


def die_between_the_renames(folder):
    rename = Path.rename
    Path.rename = lambda *names: (rename(*names), os._exit(9))
    with new_decoder(folder, read_card(folder)):
        pass


def test_a_model_is_put_back_after_train_was_killed_while_replacing_it(tmp_path):
    before = trained(tmp_path).predict(tmp_path / "1.fif")
    train = multiprocessing.get_context("fork").Process(
        target=die_between_the_renames, args=[tmp_path / "model"]
    )
    train.start()
    train.join()
    assert train.exitcode == 9 and not (tmp_path / "model").exists()
    assert load_decoder(tmp_path / "model").predict(tmp_path / "1.fif").equals(before)
    assert np.all([not path.name.startswith(".earlier") for path in tmp_path.iterdir()])
