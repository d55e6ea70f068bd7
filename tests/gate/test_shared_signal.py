"""Crops, copies and weights that hold the test signal, and signal that only looks alike."""

import sys

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieeg_bench import train_decoder
from mieeg_bench.errors import InputError
from mieeg_bench.signal.fingerprints import landmarks
from tests.lab_files import CODES, CUES, NAMES, SFREQ, as_raw, lab_study, noise, split_lab
from tests.studies import benchmark_of, fit_only, write_study

pytestmark = pytest.mark.slow

MLP = """from torch import nn
class Net(nn.Sequential):
    def __init__(self, n_chans, n_outputs):
        pool = nn.AdaptiveAvgPool1d(4), nn.Flatten()
        super().__init__(*pool, nn.Linear(4 * n_chans, 4), nn.Linear(4, n_outputs))
"""


@pytest.fixture(autouse=True)
def quiet():
    with mne.use_log_level("error"):
        yield


def save_trials(path, trials, labels):
    np.savez(path, X=trials, y=labels, sfreq=SFREQ, ch_names=NAMES, unit="uV")


def cut(values, start=0, seconds=4):
    starts = ((CUES + start) * SFREQ).astype(int)
    return np.stack([values[:, at : at + seconds * SFREQ] for at in starts])


def epoched(files="{subject}.npz", **entry):
    (dataset,) = lab_study(files)["datasets"]
    return {"datasets": [dataset | {"name": "Epoched"} | entry], "evaluation": "WithinSession"}


@given(
    st.integers(0, 500),
    st.floats(0.01, 100) | st.floats(-100, -0.01),
    st.floats(-100, 100),
    st.sampled_from([100, 160, 1000]),
)
def test_landmarks_do_not_depend_on_the_cut_the_unit_or_the_offset(start, scale, offset, sfreq):
    signal, other = np.random.default_rng(start).normal(0, 10, (2, 500 + 10 * sfreq)).round()
    whole = dict(zip(landmarks(signal, sfreq)[1], landmarks(signal, sfreq)[0][:, 0], strict=True))
    stretches, codes = landmarks((scale * (signal[start:] + offset)).astype(np.float32), sfreq)
    lags = [
        whole[code] - at for code, at in zip(codes, stretches[:, 0], strict=True) if code in whole
    ]
    assert len(lags) > 0.7 * len(codes) > 20 and set(lags) == {start}
    assert not set(whole) & set(landmarks(other, sfreq)[1])


@pytest.mark.parametrize("kind", ["flat", "square", "last bit", "hum"])
def test_signals_that_repeat_themselves_share_no_landmark(kind):
    rng, time = np.random.default_rng(0), np.arange(250 * 600) / 250
    signal = {
        "flat": np.zeros(len(time)),
        "square": np.sign(np.sin(2 * np.pi * time + 0.1)),
        "last bit": rng.normal(0, 0.4, len(time)).round(),
        "hum": rng.normal(0, 1, len(time)) + 300 * np.sin(2 * np.pi * 50 * time),
    }[kind]
    codes = landmarks(signal, 250)[1]
    assert len(set(codes)) == len(codes)


@pytest.mark.parametrize("step", [0.5, 1, 1.5])
@pytest.mark.parametrize("standardised", [False, True])
def test_shuffled_crops_that_overlap_are_refused(tmp_path, step, standardised):
    crops = np.concatenate([cut(noise(), start, 2) for start in (0, step)])
    if standardised:
        crops = 10 * (crops - crops.mean(-1, keepdims=True)) / crops.std(-1, keepdims=True)
    order = np.random.default_rng(0).permutation(len(crops))
    save_trials(tmp_path / "1.npz", crops[order].astype(np.float32), np.tile(CODES, 2)[order])
    with pytest.raises(InputError, match="overlap: a part of them is the same signal"):
        benchmark_of(tmp_path, **epoched())


def test_crops_that_follow_each_other_stay_in_one_fold_as_the_refusal_advises(tmp_path):
    crops = np.stack([cut(noise(), start, 2) for start in (0, 1, 2)], 1)
    crops[3, 0] = 0  # a dropped crop does not shift the later ones into another trial
    save_trials(tmp_path / "1.npz", crops.reshape(-1, *crops.shape[2:]), CODES.repeat(3))
    study = epoched() | {"evaluation": {"name": "WithinSession", "split": "shuffled"}}
    with pytest.raises(InputError, match="epochs_per_trial"):
        benchmark_of(tmp_path, **study)
    (dataset,) = benchmark_of(tmp_path, **epoched(facts={"epochs_per_trial": 3})).datasets.values()
    trial = np.delete(np.arange(72) // 3, 9)
    assert dataset.split == "shuffled" and len(dataset.folds) == 5
    assert not any(set(trial[train]) & set(trial[test]) for train, test in dataset.folds)


def test_overlapping_epochs_of_mne_are_refused_and_adjacent_ones_are_not(tmp_path):
    raw = as_raw(noise())
    for name, seconds in (("1", 2), ("2", 4)):
        events = np.c_[SFREQ * (1 + seconds * np.arange(24)), 0 * CODES, CODES]
        mne.Epochs(raw, events, None, 0, 4, None).save(tmp_path / f"{name}-epo.fif")
    assert benchmark_of(tmp_path, **epoched("2-epo.fif")).entries
    with pytest.raises(InputError, match="overlap"):
        benchmark_of(tmp_path, **epoched("1-epo.fif"))


def test_trials_that_were_multiplied_with_added_noise_are_refused(tmp_path):
    trials = np.concatenate([cut(noise() + 0.1 * noise(seed)) for seed in range(1, 5)])
    save_trials(tmp_path / "1.npz", trials, np.tile(CODES, 4))
    with pytest.raises(InputError, match="same signal, processed"):
        benchmark_of(tmp_path, **epoched())


def test_electrode_pops_are_no_copies(tmp_path):
    for run in (1, 2):
        values = noise(run)
        values[2, (CUES[run] + 1) * SFREQ :] += 2000
        values[2, (CUES[run] + 3) * SFREQ :] += 2000
        as_raw(values).save(tmp_path / f"1_{run}.fif")
    assert len(split_lab(tmp_path, "{subject}_{run}.fif").table) == 48


@pytest.mark.parametrize("seed", [0, 1])
def test_the_windows_of_a_long_recording_of_noise_are_no_copies(tmp_path, seed):
    rng = np.random.default_rng(seed)
    markers = list(
        zip(4 + 8 * np.arange(200), map(str, rng.permutation([1, 2] * 100)), strict=True)
    )
    as_raw(rng.normal(0, 10, (8, 1610 * SFREQ)), markers).save(tmp_path / "1.fif")
    assert len(split_lab(tmp_path, "1.fif", online={}, trials={"sfreq": SFREQ}).table) > 6000


def test_a_cropped_and_filtered_copy_is_found_among_dense_windows(tmp_path):
    as_raw(noise()).save(tmp_path / "1_1.fif")
    as_raw(noise()).filter(1, None).crop(20.3, 90).save(tmp_path / "1_2.fif")
    with pytest.raises(InputError, match="same signal, processed"):
        split_lab(tmp_path, "{subject}_{run}.fif", online={"step": 0.1})


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    """Weights from `train` and from a study's fold, which both saw `noise(1)`."""
    folder = tmp_path_factory.mktemp("pretrained")
    (folder / "leaky_net.py").write_text(MLP)
    with mne.use_log_level("error"):
        for subject in (1, 2):
            as_raw(noise(subject)).save(folder / f"{subject}.fif")
    study = lab_study("{subject}.fif", evaluation={"name": "CrossSubject", "test_subjects": [2]})
    study |= {
        "pipelines": [{"name": "Net", "base": "leaky_net.Net"}],
        "training": {"max_epochs": 1},
    }
    train_decoder(write_study(folder, **study), "Net", folder / "model", device="cpu", quiet=True)
    fit_only(folder, **study)
    yield {"train": folder / "model", "fold": next((folder / "run/store/folds").iterdir())}
    sys.modules.pop("leaky_net")


RESAVED = {
    "trials": (lambda values: cut(values), {}),
    "crops": (lambda values: cut(values, 0.7, 2), {}),
    "filtered": (lambda values: cut(mne.filter.filter_data(values, SFREQ, 1, None)), {}),
    "filtered, in another band and window": (
        lambda values: cut(mne.filter.filter_data(values, SFREQ, 1, None)),
        {"band": [8, 32], "tmax": 3, "align": "euclidean"},
    ),
}


@pytest.mark.parametrize("origin", ["train", "fold"])
@pytest.mark.parametrize("how", RESAVED)
def test_weights_that_saw_the_test_signal_are_refused(tmp_path, pretrained, origin, how):
    (tmp_path / "leaky_net.py").write_text(MLP)
    resave, trials = RESAVED[how]
    for subject, seed in (("anna", 7), ("ben", 8), ("cleo", 1)):
        save_trials(tmp_path / f"{subject}.npz", resave(noise(seed)), CODES)
    pipeline = {"name": "Net", "base": "leaky_net.Net", "weights": str(pretrained[origin])}
    keys = {"pipelines": [pipeline], "trials": trials}
    assert benchmark_of(tmp_path, **epoched(subjects=["anna", "ben"]) | keys).entries
    with pytest.raises(InputError, match="weights were trained on subject cleo"):
        benchmark_of(tmp_path, **epoched() | keys)


@pytest.mark.parametrize(("names", "seconds"), [(["C3", "C4"], 1), (["C3", "Cz", "C4"], 0.5)])
def test_a_filtered_copy_is_known_by_a_row_of_short_trials(tmp_path, names, seconds):
    def split(files):
        parameters = {"interval": [0, seconds]}
        return split_lab(tmp_path, files, parameters, evaluation="CrossSubject")

    for subject in range(4):
        raw = as_raw(noise(subject, len(names)), names=names)
        raw.save(tmp_path / f"{subject}_raw.fif")
    assert len(split("{subject}_raw.fif").folds) == 4
    raw.resample(200).filter(2, None).save(tmp_path / "4_raw.fif")
    with pytest.raises(InputError, match="subject 3.*subject 4.*processed in two ways"):
        split("{subject}_raw.fif")
