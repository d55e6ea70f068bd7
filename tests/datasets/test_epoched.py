import mne
import numpy as np
import pytest

from mieeg_bench.datasets import Epoched
from mieeg_bench.datasets.notes import DataWarning
from mieeg_bench.errors import InputError
from mieeg_bench.paradigms import ImageryTrials

NAMES, EVENTS = ["C3", "Cz", "C4"], {1: "left", 2: "right"}
X = np.random.default_rng(0).normal(0, 10, (12, 3, 200))
Y = np.tile([1, 2], 6)


def trials(dataset, **settings):
    with mne.use_log_level("error"):
        return ImageryTrials(resample=100, **settings).get_data(dataset)


def saved(folder, arrays, **told):
    np.savez(folder / "1.npz", **arrays)
    return Epoched("{subject}.npz", EVENTS, folder, **{"channel_names": NAMES} | told)


def test_without_a_filter_the_trials_are_the_files(tmp_path):
    x, y, _ = trials(saved(tmp_path, {"X": X, "y": Y, "fs": 100}), fmin=None, fmax=None)
    np.testing.assert_allclose(x, X, atol=1e-9)
    assert y.tolist() == ["left", "right"] * 6


@pytest.mark.parametrize("kind", ["causal", "iir"])
def test_no_trial_reaches_another_through_the_filter(kind):
    changed = X.copy()
    changed[4] += 40 * np.sin(np.arange(200))
    one, other = (
        trials(Epoched({1: (x, Y)}, EVENTS, channel_names=NAMES, sfreq=100), filter=kind)[0]
        for x in (X, changed)
    )
    assert np.flatnonzero(np.abs(np.asarray(one - other)).max((1, 2))).tolist() == [4]


def test_epochs_keep_their_time_from_the_cue():
    events = np.column_stack([np.arange(12) * 300, np.zeros(12, int), Y])
    info = mne.create_info(NAMES, 100, "eeg")
    epochs = mne.EpochsArray(X * 1e-6, info, events, -0.5, {"left": 1, "right": 2}, verbose="error")
    x, _, _ = trials(Epoched({"ann": epochs}, EVENTS), fmin=None, fmax=None)
    np.testing.assert_allclose(x, X[..., 50:], atol=1e-9)
    with pytest.raises(InputError, match="start -0.5 s from the cue"):
        trials(Epoched({"ann": epochs}, EVENTS), tmin=-1)


def test_other_trials_in_memory_get_another_code():
    codes = {Epoched({1: (x, Y)}, EVENTS, sfreq=100).code for x in (X, X.copy(), X + 1)}
    assert len(codes) == 2


@pytest.mark.parametrize(
    ("arrays", "told", "message"),
    [
        ({"X": X, "y": Y}, {}, "states no rate. Give it in Hz as `sfreq`"),
        ({"X": X.T, "y": Y}, {"sfreq": 100}, r"axes: \[time, channel, trial\]"),
        ({"X": X, "clean": X, "y": Y}, {"sfreq": 100}, "Name the right one as `data`"),
        ({"X": X, "y": Y.astype(object)}, {"sfreq": 100}, '"y" is pickled'),
        ({"X": X * 50, "y": Y}, {"sfreq": 100}, "usual EEG in none.*`unit: uV`"),
        ({"X": X, "y": Y}, {"sfreq": 100, "labels": "yy"}, 'Did you mean "y"'),
    ],
)
def test_what_a_file_leaves_in_doubt_is_asked_for(tmp_path, arrays, told, message):
    with pytest.raises(InputError, match=message):
        trials(saved(tmp_path, arrays, **told))


def test_a_session_is_never_taken_for_the_labels(tmp_path):
    dataset = saved(tmp_path, {"X": X, "y": np.eye(2)[Y - 1], "session": np.sort(Y), "fs": 100})
    with pytest.warns(DataWarning, match='the number, from 1, of its flag in "y"'):
        assert trials(dataset)[1].tolist() == ["left", "right"] * 6


def test_fieldtrips_names_are_understood(tmp_path):
    times = np.tile(np.arange(200) / 100 - 0.5, (12, 1))
    arrays = {"trial": X, "label": NAMES, "trialinfo": Y, "time": times, "fsample": 100}
    x, _, _ = trials(
        saved(tmp_path, arrays, channel_names=None), fmin=None, fmax=None, channels=NAMES
    )
    np.testing.assert_allclose(x, X[..., 50:], atol=1e-9)
