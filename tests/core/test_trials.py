import copy
import pickle

import numpy as np
import pytest

from mieeg_bench.core.trials import TrialInfo, Trials, pick_channels, with_features
from mieeg_bench.errors import InputError
from mieeg_bench.signal.phase_kernels import PhaseKernels
from mieeg_bench.signal.region_modes import RegionModes

INFO = TrialInfo(("C3", "Cz", "C4"), 250.0, 300)


@pytest.fixture
def trials():
    return Trials(np.random.default_rng(0).normal(size=(4, 3, 300)), INFO, np.array([1, 1, 2, 3]))


@pytest.mark.parametrize("index", [[3, 0], slice(2, None), (np.arange(4) > 1, ...)])
def test_choosing_trials_keeps_names_and_their_subjects(trials, index):
    assert trials[index].info == INFO
    np.testing.assert_array_equal(trials[index].subjects, trials.subjects[index])


@pytest.mark.parametrize(
    "change",
    [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)), lambda x: 2 * x.astype("f")],
)
def test_copies_and_arithmetic_keep_the_description(trials, change):
    assert change(trials).info == INFO
    assert change(trials).subjects.tolist() == [1, 1, 2, 3]


def test_names_follow_reordered_channels(trials):
    assert trials[:, ::-1].info.ch_names == ("C4", "Cz", "C3")
    assert trials[:, [2, 0], :].info.ch_names == ("C4", "C3")


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x[..., :10],
        lambda x: x[0],
        lambda x: x.mean(-1),
        lambda x: x.swapaxes(1, 2),
        lambda x: np.take(x, [2, 1, 0], axis=1),
    ],
)
def test_another_layout_loses_the_description(trials, change):
    assert getattr(change(trials), "info", None) is None


def test_a_missing_channel_is_named(trials):
    with pytest.raises(InputError, match='no channel "C33". Did you mean "C3"'):
        pick_channels(trials, ["C33"])


def test_modes_with_other_settings_are_computed_again_from_the_signal(trials):
    four = with_features(trials, RegionModes())
    three = RegionModes(n_modes=3)
    np.testing.assert_array_equal(with_features(four, three), with_features(trials, three))


def test_phase_kernels_with_other_settings_are_refused(trials):
    with pytest.raises(InputError, match="one place only"):
        with_features(with_features(trials, PhaseKernels()), PhaseKernels(sigma=2.0))
