"""A study, a replay and any chunks give the same decisions, from the past alone."""

import tracemalloc
from dataclasses import replace
from functools import cache

import mne
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mieeg_bench import adapt_decoder, load_decoder, train_decoder
from mieeg_bench.datasets import Simulated
from mieeg_bench.errors import InputError
from mieeg_bench.fitting import command_rule
from tests.decoder.test_decoder_format import RECORDING, STORED
from tests.lab_files import write_edf
from tests.online_models import DATA, ONLINE, TRAINED, last_run
from tests.other_formats import write_xdf
from tests.quick_runs import command
from tests.studies import fit_only, write_study

pytestmark = pytest.mark.slow

RAW = last_run()
X = RAW.get_data()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    @cache
    def trained(name):
        folder = tmp_path_factory.mktemp("online")
        study = write_study(folder, **TRAINED, pipelines=[name])
        return train_decoder(study, name, folder / "model", quiet=True)

    return trained


@pytest.fixture(scope="module")
def decoder(model):
    return load_decoder(model("TangentSpace"))


def pushed(decoder, values, cuts=()):
    stream = decoder.stream(RAW.ch_names, 128)
    chunks = np.split(values, sorted(cuts), axis=1)
    return pd.concat(list(map(stream.push, chunks)), ignore_index=True)


@pytest.mark.parametrize("name", ["TangentSpace", "Best", "EEGNet", "RMFNet", "MFMSRNet"])
def test_the_study_the_replay_and_single_windows_agree(model, name, tmp_path):
    evaluation = {"name": "CrossSubject", "test_subjects": [4]}
    run = fit_only(tmp_path, **ONLINE, evaluation=evaluation, pipelines=[name])
    replayed = (decoder := load_decoder(model(name))).replay(RAW)
    studied = run.predictions[run.predictions["run"] == run.predictions["run"].max()]
    pd.testing.assert_frame_equal(
        studied[replayed.columns].reset_index(drop=True),
        replayed,
        atol=1e-5,
        rtol=0,
        check_dtype=False,
    )
    one_by_one = pushed(decoder, X, range(50, X.shape[1], 50))
    pd.testing.assert_frame_equal(one_by_one, replayed, atol=1e-5, rtol=0)


@settings(max_examples=10)
@given(cuts=st.lists(st.integers(0, 3000), max_size=30), lost=st.integers(0, 2999))
def test_no_cutting_into_chunks_changes_a_decision(decoder, cuts, lost):
    values = X[:, :3000].copy()
    values[2, lost] = np.nan
    pd.testing.assert_frame_equal(pushed(decoder, values, cuts), pushed(decoder, values), atol=1e-6)


def test_later_samples_change_no_earlier_decision(decoder):
    changed = X.copy()
    changed[:, 2048:] *= 3
    before, after = pushed(decoder, X), pushed(decoder, changed)
    is_earlier = before["time"] <= 2047 / 128
    assert before["time"][is_earlier].max() == 2047 / 128
    pd.testing.assert_frame_equal(before[is_earlier], after[is_earlier], check_exact=True)
    assert (before["p_rest"] != after["p_rest"])[~is_earlier].all()


@pytest.mark.parametrize(
    ("rows", "seconds", "value"),
    [(2, 0.01, np.nan), (2, 0.01, 0.1), (slice(None), 0.2, 0), (2, 2.5, 0)],
)
def test_a_bad_window_gives_no_decision_and_the_stream_recovers(decoder, rows, seconds, value):
    values = X.copy()
    values[rows, 1280 : 1280 + round(seconds * 128)] = value
    table = pushed(decoder, values).set_index("time")
    assert (table.loc[11.9 : 12.1 if seconds > 2 else 11.6, "predicted"] == "").all()
    bad = table[table["predicted"] == ""]
    assert 10 <= bad.index.min() < bad.index.max() < 14
    assert (bad["command"] == "").all() and bad["p_rest"].isna().all()


def test_lost_samples_keep_the_time_and_no_window_crosses_them(decoder):
    stream = decoder.stream(RAW.ch_names, 128)
    table = pd.concat([stream.push(X[:, :1280]), stream.skip(64), stream.push(X[:, 1344:])])
    assert table["time"].tolist() == pushed(decoder, X)["time"].tolist()
    assert table["time"][table["predicted"] == ""].round(1).tolist() == [10.5, 11, 11.5, 12]


def test_the_command_replays_a_file_with_no_marker(model, decoder, tmp_path):
    write_edf(tmp_path / "a.edf", 1e6 * X[:, :3840], [], names=RAW.ch_names)
    assert "57 windows" in command(
        "replay", model("TangentSpace"), tmp_path / "a.edf", "--out", tmp_path / "a.csv"
    )
    found = pd.read_csv(tmp_path / "a.csv")
    np.testing.assert_allclose(found["p_rest"], pushed(decoder, X[:, :3840])["p_rest"], atol=1e-3)


def test_a_long_recording_is_not_held_in_memory(decoder, tmp_path):
    peaks = []
    for minutes in (2, 10):
        values = np.resize(X.T, (minutes * 60 * 128, len(X))).T
        mne.io.RawArray(values, RAW.info).save(file := tmp_path / f"{minutes}_raw.fif")
        tracemalloc.start()
        decoder.replay(file)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < values.nbytes / 5


def test_each_kind_of_model_names_the_other_command(decoder):
    with pytest.raises(InputError, match="Use `replay`"):
        decoder.predict(RAW)
    with pytest.raises(InputError, match="train it on a study with `online"):
        load_decoder(STORED / "steps").replay(RECORDING)
    with pytest.raises(InputError, match=r"Pass \(7 channels, samples\)"):
        decoder.stream(RAW.ch_names, 128).push(X.T)


def test_a_model_whose_only_rule_is_silence_opens_and_says_so(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(command_rule._CANDIDATES, "threshold", (0.3, 1.01))
    study = write_study(tmp_path, **TRAINED | {"online": {"step": 0.5, "false_per_minute": 0}})
    decoder = load_decoder(train_decoder(study, "TangentSpace", tmp_path / "model"))
    assert "this model gives none" in "".join(capsys.readouterr())
    assert set(pushed(decoder, X)["command"]) == {""}


def test_a_replay_scores_itself_as_the_study_scores_that_run(model, tmp_path):
    evaluation = {"name": "CrossSubject", "test_subjects": [4]}
    run = fit_only(tmp_path, **ONLINE, evaluation=evaluation)
    run.predictions = run.predictions[run.predictions["run"] == run.predictions["run"].max()]
    score = load_decoder(model("TangentSpace")).replay(RAW).attrs["score"]
    expected = run.online.iloc[0].drop(["balanced_accuracy", "mcc"])[4:].to_dict()
    assert expected["hit_rate"] > 0
    assert score == pytest.approx(expected | {"n_trials": 8, "was_trained_on": False})

    RAW.save(file := tmp_path / "run_raw.fif")
    replay = "replay", model("TangentSpace"), file, "--out", tmp_path / "out.csv"
    assert f"Of 8 trials, {100 * score['hit_rate']:.0f} % are hits" in command(*replay)
    swapped = command(*replay, "--events", "left_hand=right_hand,right_hand=left_hand")
    assert f"and {100 * score['hit_rate']:.0f} % wrong" in swapped


def test_a_replay_without_cues_has_no_score_and_a_cue_in_bad_signal_is_a_miss(decoder):
    assert "score" not in decoder.replay(RAW.copy().set_annotations(None)).attrs
    with pytest.raises(InputError, match="none of the markers of --events"):
        decoder.replay(RAW, events={7: "left_hand"})
    spoilt = RAW.copy()
    spoilt.annotations.append(RAW.annotations.onset[1] - 1, RAW.times[-1], "BAD")
    score = decoder.replay(spoilt).attrs["score"]
    assert score["n_trials"] == 8 and score["hit_rate"] + score["wrong_rate"] <= 1 / 8


@pytest.mark.parametrize("name", ["TangentSpace", "EEGNet", "MFMSRNet"])
def test_an_adapted_model_mixes_its_two_members_in_every_window(model, name, tmp_path):
    earlier = Simulated(**DATA | {"n_trials": 12})._get_single_subject_data(4)["0"]
    raws = [raw.pick("eeg") for raw in earlier.values()]
    adapted = load_decoder(adapt_decoder(model(name), raws, tmp_path / "new", quiet=True))
    weight, found = adapted.card.personal.weight, adapted.replay(RAW)
    shared, own = (
        replace(adapted, pipeline=member, personal=None).replay(RAW)["p_rest"]
        for _, member in adapted.members
    )
    np.testing.assert_allclose(found["p_rest"], (1 - weight) * shared + weight * own, atol=1e-6)
    assert 24 * 2 / (48 + 40) <= weight < 1 and adapted.card.personal.n_trials == 48
    one_by_one = pushed(adapted, X, range(50, X.shape[1], 50))
    pd.testing.assert_frame_equal(one_by_one, found, atol=1e-5, rtol=0)
    assert adapted.replay(raws[0]).attrs["score"]["was_trained_on"]


def test_adapting_chooses_the_open_parts_of_the_rule_again(tmp_path):
    online = ONLINE["online"] | {"refractory": 3}
    study = write_study(tmp_path, **TRAINED | {"online": online})
    shared = train_decoder(study, "TangentSpace", tmp_path / "shared", quiet=True)
    earlier = Simulated(**DATA | {"n_trials": 12})._get_single_subject_data(4)["0"]
    raws, swapped = list(earlier.values()), {"left_hand": "right_hand", "right_hand": "left_hand"}
    new = adapt_decoder(shared, raws, tmp_path / "new", swapped, quiet=True)
    before, after = load_decoder(shared), load_decoder(new)
    assert after.card.online.refractory == 3 and after.card.online != before.card.online
    hits = [one.replay(RAW, events=swapped).attrs["score"]["hit_rate"] for one in (before, after)]
    assert hits[0] < 0.3 < 0.5 <= hits[1]


def test_adapting_sums_up_bad_windows_and_misses_no_marker_of_rest(model, tmp_path, capsys):
    raw = Simulated(**DATA | {"n_trials": 12})._get_single_subject_data(4)["0"]["0"]
    raw.annotations.append(20, 10, "BAD")
    adapt_decoder(model("TangentSpace"), raw, tmp_path / "new")
    said = capsys.readouterr().err
    assert "windows were dropped" in said and said.count("BAD") == 1
    assert "no trial is rest" not in said


def test_a_replay_is_not_scored_by_a_mistyped_marker_or_by_another_clock(decoder, tmp_path):
    with pytest.raises(InputError, match='no marker "rihgt"'):
        decoder.replay(RAW, events="left_hand=left_hand,rihgt=right_hand")
    cues = RAW.annotations
    write_xdf(
        file := tmp_path / "run.xdf",
        {
            "name": "eeg",
            "values": 1e6 * X,
            "stamps": RAW.times,
            "rate": 128,
            "labels": RAW.ch_names,
        },
        {"name": "cues", "values": list(cues.description), "stamps": 5000 + cues.onset},
    )
    assert "score" not in decoder.replay(file).attrs
    with pytest.raises(InputError, match="another clock"):
        decoder.replay(file, events="left_hand=left_hand,right_hand=right_hand")
