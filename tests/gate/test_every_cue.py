"""Each cue becomes a trial of the right length, or is listed as dropped."""

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieeg_bench.preprocessing.preprocessor import Preprocessor
from mieeg_bench.preprocessing.settings import Online, TrialSettings
from mieeg_bench.signal.amplitude import trial_amplitude
from tests.lab_files import CUES, NAMES, SFREQ, as_raw, lab_study, noise, split_lab
from tests.studies import benchmark_of

EVENTS = {"left": 1, "right": 2}


@pytest.fixture(autouse=True)
def quiet():
    with mne.use_log_level("error"):
        yield


def with_markers(onsets, as_trigger):
    """Thirty seconds, as one of MOABB's loaders gives them."""
    codes = 1 + np.arange(len(onsets)) % 2
    raw = as_raw(
        noise()[:, : 30 * SFREQ], list(zip(onsets, np.array(["", *EVENTS])[codes], strict=True))
    )
    if as_trigger:
        line = np.zeros((1, raw.n_times))
        line[0, np.multiply(onsets, SFREQ).astype(int)] = codes
        raw.add_channels([mne.io.RawArray(line, mne.create_info(["STI"], SFREQ, "stim"))])
    return raw


def steps(interval, online=None, **trials):
    settings = TrialSettings(classes=list(EVENTS), tmax=interval[1] - interval[0], **trials)
    return Preprocessor(settings, EVENTS, interval).sliding(online)


@pytest.mark.parametrize("as_trigger", [False, True])
@pytest.mark.parametrize("interval", [(0, 4), (3, 7), (-2, 2)])
def test_cues_at_the_ends_of_a_run_are_trials_at_their_place_or_listed(as_trigger, interval):
    onsets, preprocessor = [0, 1, 10, 20, 27.5, 29.5], steps(interval)
    run = preprocessor.as_run(preprocessor.epochs(with_markers(onsets, as_trigger)))
    listed = [row["onset"] for row in run.notes["dropped"]]
    assert sorted([*run.table["onset"], *listed]) == [at + interval[0] for at in onsets]
    assert all(0 <= onset <= 26 for onset in run.table["onset"]) and len(run.table) >= 2


@pytest.mark.parametrize("as_trigger", [False, True])
def test_a_cue_that_no_window_holds_is_listed(as_trigger):
    run = steps((3, 7), Online()).epochs(with_markers([1, 10, 26.5, 29], as_trigger))
    assert set(run.table["cue"][run.table["label"] != "rest"]) == {4, 13}
    assert sorted(row["cue"] for row in run.notes["dropped"]) == [29.5, 32]


@given(
    st.sampled_from([0.25, 0.002, 0.33, -0.25, 0.5]),
    st.sampled_from([2, 1.01, 2.5]),
    st.sampled_from([128, 250, 100, 125]),
)
def test_a_window_has_the_same_count_of_samples_wherever_it_starts(tmin, seconds, sfreq):
    settings = TrialSettings(classes=list(EVENTS), tmin=tmin, tmax=tmin + seconds, sfreq=sfreq)
    preprocessor = Preprocessor(settings, EVENTS, (0, 4))
    trials = preprocessor.trials(preprocessor.epochs(with_markers([5, 15], False)))
    assert trials.info.n_times == trials.shape[-1] == pytest.approx(seconds * sfreq, abs=0.5)


def test_trials_in_which_most_channels_are_dead_are_dropped(tmp_path):
    values = noise()
    values[:6, 32 * SFREQ : 62 * SFREQ] = 3
    as_raw(values).save(tmp_path / "1.fif")
    dataset = split_lab(tmp_path, "1.fif")
    assert [(row["onset"], row["reason"]) for row in dataset.dropped] == [
        (cue, "no signal") for cue in CUES[(CUES > 28) & (CUES < 62)]
    ]
    assert not any("interpolates" in line for line in dataset.cautions())


def test_a_run_with_most_channels_dead_is_dropped_but_unused_inputs_drop_nothing(tmp_path):
    for subject, run, n_dead in ((1, 1, 0), (1, 2, 6), (2, 1, 6), (2, 2, 6)):
        values = noise(10 * subject + run)
        values[:n_dead] = 0
        as_raw(values).save(tmp_path / f"{subject}_{run}.fif")
    dataset = split_lab(tmp_path, "{subject}_{run}.fif")
    assert [(row["subject"], row["run"]) for row in dataset.dropped] == [(1, "2")] * 24
    assert dataset.table["subject"].value_counts().to_dict() == {1: 24, 2: 48}


def test_windows_in_which_only_the_last_bit_flickers_are_dropped(tmp_path):
    values = noise()
    values[:, 30 * SFREQ : 60 * SFREQ] *= 0.002
    as_raw(values).save(tmp_path / "1.fif")
    dataset = split_lab(tmp_path, "1.fif", online={"step": 1})
    assert not dataset.table["onset"].between(32, 58).any()
    assert {row["reason"] for row in dataset.dropped} == {"no signal"}


def test_the_lost_trials_of_a_dataset_that_only_trains_are_listed(tmp_path):
    as_raw(noise(1)).save(tmp_path / "1.fif")
    as_raw(noise(2)).crop(0, 143).save(tmp_path / "other_2.fif")
    study = lab_study("1.fif")
    study["datasets"] += lab_study("other_{subject}.fif")["datasets"]
    study["datasets"][1]["train_only"] = True
    (dataset,) = benchmark_of(tmp_path, **study).datasets.values()
    assert [(row["subject"], row["onset"]) for row in dataset.dropped] == [
        (f"{dataset.sources[1].code}/2", 141)
    ]


@pytest.mark.parametrize(("notch", "is_told"), [(None, True), (50, True), (60, False)])
def test_hum_is_told_unless_the_notch_removes_it(tmp_path, notch, is_told):
    hum = 100 * np.sin(2 * np.pi * 60 * np.arange(150 * 250) / 250)
    as_raw(noise(sfreq=250) + hum, sfreq=250).save(tmp_path / "1.fif")
    cautions = split_lab(tmp_path, "1.fif", trials={"notch": notch}).cautions()
    assert any("Line noise" in line for line in cautions) == is_told


def test_one_line_tells_how_the_files_were_read(tmp_path):
    as_raw(noise()).save(tmp_path / "1.fif")
    (line,) = split_lab(tmp_path, "1.fif").readings
    assert "1 run" in line and "128 Hz; values in V" in line and "8 channels" in line
    assert all(name in line for name in NAMES) and line.endswith("cues from the annotations.")


@given(st.integers(1, 9), st.integers(0, 9))
def test_a_trials_amplitude_is_the_median_over_its_live_channels(n_live, n_flat):
    live = np.random.default_rng(n_flat).normal(0, 1, (3, n_live, 50))
    trials = np.concatenate([np.zeros((3, n_flat, 50)), live], 1)
    assert trial_amplitude(trials) == pytest.approx(np.median(live.std(-1), axis=1))
    assert not trial_amplitude(0 * trials).any()
