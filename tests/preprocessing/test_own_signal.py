"""A trial holds only its own signal."""

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import butter, sosfiltfilt

from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.datasets import PhysionetLeftRight, data_folder
from mieeg_bench.preprocessing.preprocessor import Preprocessor
from mieeg_bench.preprocessing.settings import TrialSettings
from tests.lab_files import (
    CODES,
    CUES,
    MARKERS,
    SFREQ,
    as_raw,
    collect,
    lab_study,
    noise,
    split_lab,
    trials_in,
    write_edf,
)
from tests.studies import fit_only

pytestmark = pytest.mark.slow


def save(folder, raw):
    raw.save(folder / "1.fif", fmt="double", overwrite=True, verbose="error")


def accuracy(run):
    return (run.predictions["label"] == run.predictions["predicted"]).mean()


@given(
    trial=st.integers(0, 23),
    band=st.sampled_from([(4, 40), (0.5, 40), (None, 30), (8, None), (None, None)]),
    cleaning=st.sampled_from([{}, {"notch": [50]}, {"reference": "average", "notch": [50, 60]}]),
    resample=st.sampled_from([None, 100, 250]),
)
def test_no_later_sample_changes_a_trial(tmp_path_factory, trial, band, cleaning, resample):
    folder, values = tmp_path_factory.mktemp("lab"), noise()
    settings = {"fmin": band[0], "fmax": band[1], "cleaning": cleaning, "resample": resample}
    save(folder, as_raw(values))
    before = trials_in(folder, trials=settings)
    end = (CUES[trial] + 4) * SFREQ
    values[:, end:] = 5 * noise(1)[:, end:] + 1000
    save(folder, as_raw(values))
    after = trials_in(folder, trials=settings)
    np.testing.assert_array_equal(after[: trial + 1], before[: trial + 1])
    assert trial == 23 or not np.allclose(after[trial + 1], before[trial + 1])


def test_an_artefact_after_the_window_is_decoded_through_the_whole_recording_filter_alone(tmp_path):
    values = noise()
    for cue, code in zip(CUES, CODES, strict=True):
        values[0 if code == 1 else 1, (cue + 4) * SFREQ : (cue + 5) * SFREQ] += 1000
    write_edf(tmp_path / "1.edf", values)
    assert accuracy(fit_only(tmp_path, out="iir", **lab_study(trials={"filter": "iir"}))) == 1
    assert accuracy(fit_only(tmp_path, **lab_study())) < 0.7


def test_away_from_a_trials_end_it_is_the_zero_phase_butterworth_filter(tmp_path):
    save(tmp_path, as_raw(noise() + 5000))
    whole = sosfiltfilt(butter(4, [4, 40], "bandpass", fs=SFREQ, output="sos"), noise())
    expected = [whole[:, cue * SFREQ : (cue + 3) * SFREQ] for cue in CUES]
    found = trials_in(tmp_path, trials={"resample": None})
    np.testing.assert_allclose(found[..., : 3 * SFREQ], expected, atol=0.01)


def test_strong_line_noise_leaves_no_spike_at_a_trials_end(tmp_path):
    values = noise()
    save(tmp_path, as_raw(values + 2000 * np.sin(100 * np.pi * np.arange(values.shape[1]) / SFREQ)))
    assert np.abs(trials_in(tmp_path, trials={"cleaning": {"notch": [50]}})).max() < 40


def joined_pieces(length=545):
    """Each cue has a piece of its own, with other offsets, and follows its start closely."""
    offsets = np.random.default_rng(1).normal(0, 500, (24, 8, 1))
    pieces = np.split(noise()[:, : 24 * length], 24, axis=1) + offsets
    raws = [as_raw(piece, [(0.125, own[1])]) for piece, own in zip(pieces, MARKERS, strict=True)]
    return mne.concatenate_raws(raws, verbose="error")


@pytest.mark.parametrize("method", ["causal", "iir"])
@pytest.mark.parametrize("suffix", [".fif", ".set", ".vhdr"])
def test_no_filter_crosses_a_join(tmp_path, suffix, method):
    raw, path = joined_pieces(), tmp_path / f"1{suffix}"
    if suffix == ".fif":
        save(tmp_path, raw)
    else:
        raw.annotations.delete(np.flatnonzero(raw.annotations.description == "EDGE boundary"))
        raw.annotations.rename({"BAD boundary": "boundary"})
        raw.export(path, verbose="error")
    if suffix == ".vhdr":
        markers = path.with_suffix(".vmrk")
        markers.write_text(markers.read_text().replace("Comment,boundary", "New Segment,"))
    trials = trials_in(tmp_path, files=f"{{subject}}{suffix}", trials={"filter": method})
    assert len(trials) == 24 and np.abs(trials).max() < 60


def test_a_trial_may_fill_its_piece_to_the_sample_but_not_cross_its_end(tmp_path):
    save(tmp_path, joined_pieces(length=529))
    assert len(trials_in(tmp_path, interval=[-0.125, 513 / SFREQ], trials={"resample": None})) == 24
    save(tmp_path, mne.concatenate_raws([joined_pieces(527), as_raw(noise())], verbose="error"))
    collected = collect(tmp_path)
    assert [row["reason"] for row in collected.dropped] == ["break in the recording"] * 24
    assert len(collected.labels) == 24


@pytest.mark.parametrize("held", [0, 3000])
def test_trials_without_signal_are_dropped_and_listed(tmp_path, held):
    values = noise()
    values[:, 60 * SFREQ : 93 * SFREQ] = held
    write_edf(tmp_path / "1.edf", values)
    write_edf(tmp_path / "2.edf", noise(2))
    run = fit_only(tmp_path, **lab_study(evaluation="CrossSubject"))
    (dataset,) = run.manifest.datasets
    lost = [(row["subject"], row["onset"], row["reason"]) for row in dataset.dropped]
    assert lost == [(1, onset, "no signal") for onset in range(57, 93, 6)]
    assert len(run.predictions) == 42 and dataset.flat == []
    assert np.abs(trials_in(tmp_path, files="{subject}.edf")).max() < 60


def test_a_window_may_just_reach_into_the_zeros_between_epochs(tmp_path):
    values = noise()
    for cue in CUES:
        values[:, (cue + 4) * SFREQ - 2 : (cue + 6) * SFREQ] = 0
    save(tmp_path, as_raw(values))
    assert len(trials_in(tmp_path)) == 24


def test_a_channel_that_dies_part_way_is_named(tmp_path):
    values = noise()
    values[4, 70 * SFREQ :] = 0
    write_edf(tmp_path / "1.edf", values)
    (remark,) = split_lab(tmp_path).cautions()
    assert remark.startswith("Subject 1: channel C3 is flat from 70.0 s")


def test_real_recordings_lose_no_trial(real_data):
    preprocessor = Preprocessor.for_dataset(dataset := PhysionetLeftRight(), TrialSettings())
    with data_folder(real_data):
        collected = TrialSet.concat([preprocessor.load(dataset, subject) for subject in (1, 2, 3)])
    assert (len(collected), collected.notes["dropped"], collected.notes["flat"]) == (135, [], [])
