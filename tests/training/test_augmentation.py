import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm
from torch import nn

from mieeg_bench.core.electrodes import parse_electrode
from mieeg_bench.core.trials import TrialInfo, Trials, with_features
from mieeg_bench.errors import InputError
from mieeg_bench.signal import kplv, mvmd
from mieeg_bench.signal.phase_kernels import PhaseKernels
from mieeg_bench.training import NetworkClassifier, batches
from mieeg_bench.training.augmentation import (
    Augmentation,
    mirror_channels,
    mirror_classes,
)
from mieeg_bench.training.batches import split_validation
from mieeg_bench.training.checkpoint import Checkpoint
from mieeg_bench.training.trainer import Trainer
from tests.reference.rmfnet import ReferenceRMFNet

NAMES = ("FC3", "FC4", "C3", "Cz", "C4", "CP3", "CP4")
MIRROR = [1, 0, 4, 3, 2, 6, 5]
CLASSES = np.array(["feet", "left_hand", "right_hand"])
OPPOSITE = np.array([0, 2, 1])
BOTH = ["segments", "mirror"]
N_TIMES = 131  # no multiple of 8
PARTS = np.array_split(np.arange(N_TIMES), 8)

Y = np.arange(30) % 3
# Each channel has its own size and offset, so that mirroring scaled signals would show.
X = np.random.default_rng(0).normal(size=(30, 7, N_TIMES)) * np.arange(1, 8)[:, None]
X = (X + np.arange(7)[:, None]).astype(np.float32)
TRIALS = Trials(X, TrialInfo(NAMES, 125.0, N_TIMES))
TRAIN, VALID = split_validation(Y, None, 0.2, 2024)
# All that a training batch may be made of: the training trials, then their mirror images.
SOURCES = np.concatenate([X[TRAIN], X[TRAIN][:, MIRROR]])
SOURCE_CLASSES = np.concatenate([Y[TRAIN], OPPOSITE[Y[TRAIN]]])


class Linear(nn.Sequential):
    def __init__(self, n_chans, n_outputs, n_times):
        super().__init__(nn.Flatten(), nn.Linear(n_chans * n_times, n_outputs))


@pytest.fixture
def seen(monkeypatch):
    """The batches that training steps get."""
    kept, step = [], Trainer._step

    def keeping(self, train, choices):
        kept.append((train.make(choices), choices["y"]))
        return step(self, train, choices)

    monkeypatch.setattr(Trainer, "_step", keeping)
    return kept


def fit(network, augment, max_epochs=1, checkpoint=None, **settings):
    classifier = NetworkClassifier(network, augment=augment, max_epochs=max_epochs, **settings)
    return classifier.set_params(recipe="paper", device="cpu").fit(TRIALS, CLASSES[Y], checkpoint)


def sources_of(scaled, scaling):
    """Return the row of `SOURCES` that each segment of each trial equals."""
    signals = scaled.numpy() * scaling.deviation + scaling.mean
    errors = np.abs(signals[:, None] - SOURCES).max(2)
    by_part = np.stack([errors[..., part].max(-1) for part in PARTS], axis=1)
    assert by_part.min(-1).max() < 1e-4
    return by_part.argmin(-1)


def joined(values, sources):
    return np.concatenate([values[sources[:, i]][..., part] for i, part in enumerate(PARTS)], -1)


@pytest.mark.parametrize("room", [0, 1, 2])  # to hold the trials, and their mirror images
@pytest.mark.parametrize("augment", [["segments"], ["mirror"], BOTH])
def test_each_segment_comes_from_a_training_trial_of_the_same_class(
    augment, room, seen, monkeypatch
):
    monkeypatch.setattr(batches, "_MOST_HELD_BYTES", room * X[TRAIN].nbytes)
    before = X.copy()
    scaling = fit(Linear, augment, max_epochs=10, batch_size=12).scaling_
    assert [len(y) for _, y in seen] == [12, 12] * 10
    x, y = (torch.cat(parts) for parts in zip(*seen, strict=True))
    sources = sources_of(x, scaling)
    assert (SOURCE_CLASSES[sources] == y.numpy()[:, None]).all()
    shares = {"segments": np.ptp(sources, axis=1) > 0, "mirror": sources >= len(TRAIN)}
    for name, changed in shares.items():
        assert changed.mean() == (pytest.approx(0.5, abs=0.1) if name in augment else 0)
    np.testing.assert_array_equal(X, before)


def test_scaling_and_validation_use_unaugmented_trials():
    fitted = fit(Linear, BOTH, mirror_mean=False)
    np.testing.assert_allclose(fitted.scaling_.deviation[:, 0], X[TRAIN].std((0, 2)), rtol=1e-5)
    right = fitted.predict_proba(TRIALS[VALID])[np.arange(len(VALID)), Y[VALID]]
    assert fitted.curves_["valid_loss"][0] == pytest.approx(-np.log(right).mean(), rel=1e-5)


@pytest.mark.parametrize("regions", [None, {"left": ["FC3", "C3", "Cz"], "rest": ["Cz", "CP4"]}])
def test_rmfnets_joined_modes_are_the_joined_modes_of_the_donors(regions, seen):
    fitted = fit("RMFNet", BOTH, model={"regions": regions}, standardize=False)
    ((batch, _),) = seen
    sources = sources_of(batch["x"], fitted.scaling_)
    assert np.ptp(sources, axis=1).any() and (sources >= len(TRAIN)).any()
    network = fitted.module_.eval()
    for channels, modes in zip(network.region_channels.values(), batch["modes"], strict=True):
        expected = joined(mvmd(SOURCES[:, channels]).modes, sources)
        np.testing.assert_allclose(modes, expected, atol=1e-4)
    plain = ReferenceRMFNet(network)(batch["x"], batch["modes"])
    torch.testing.assert_close(network(batch["x"], batch["modes"]), plain, atol=1e-4, rtol=1e-4)
    assert not torch.allclose(network(batch["x"]), plain, atol=1e-4)


def test_rmfnet_gets_a_mirrored_trial_as_if_it_had_been_recorded_so(seen):
    scaling = fit("RMFNet", ["mirror"]).scaling_
    ((x, _),) = seen
    sources = sources_of(x[:, :, 0], scaling)[:, 0]
    assert (sources >= len(TRAIN)).any()
    expected = NetworkClassifier("RMFNet").assemble(TRIALS.info, CLASSES).info_.features
    np.testing.assert_allclose(
        x[:, :, 1:], expected(SOURCES[sources], NAMES, 125.0)[:, :, 1:], atol=1e-5
    )


@pytest.mark.parametrize("augment", [["mirror"], BOTH])
def test_mfmsrnets_matrices_are_the_kplv_of_the_augmented_trial(augment, seen, monkeypatch):
    # With these two fixed, a network on signals gets the same draws.
    monkeypatch.setattr(torch, "randperm", torch.arange)
    draw = Augmentation.draw
    monkeypatch.setattr(Augmentation, "draw", lambda self, y, chance, _: draw(self, y, chance, 1))
    fit(Linear, augment, standardize=False)
    fit("MFMSRNet", augment)
    (signals, classes), (logarithms, y) = seen
    assert not np.array_equal(signals, X[TRAIN]) and torch.equal(y, classes)
    expected = kplv(signals.numpy(), 125.0, reference="average")
    np.testing.assert_allclose(
        expm(logarithms.transpose(1, 2).double().numpy()), expected, atol=1e-6
    )


@pytest.mark.parametrize("network", [Linear, "RMFNet", "MFMSRNet"])
def test_a_resumed_fit_equals_an_unbroken_one(network, tmp_path, monkeypatch, seen):
    monkeypatch.setenv("MIEEG_BENCH_CHECKPOINT_SECONDS", "0")
    path = tmp_path / "checkpoint"
    whole = fit(network, BOTH, 3, Checkpoint(path), validation=0)
    resumed = fit(network, BOTH, 3, Checkpoint(path), validation=0)
    assert len(seen) == 3 + 1
    np.testing.assert_array_equal(resumed.predict_proba(TRIALS), whole.predict_proba(TRIALS))


def test_the_seed_alone_decides_the_draws(seen):
    for other_state, seed in enumerate((1, 1, 2)):
        np.random.seed(other_state)
        fit(Linear, BOTH, random_state=seed, validation=0)
    first, again, other = (x.sum((1, 2)).sort().values for x, _ in seen)
    assert torch.equal(first, again) and not torch.allclose(first, other)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3)), min_size=1), st.integers(0, 99))
def test_donors_share_class_and_subject_however_few_the_trials(rows, seed):
    y, subjects = np.array(rows).T
    draw = Augmentation(BOTH, CLASSES.tolist(), NAMES).draw(y, 1.0, seed, subjects)
    np.testing.assert_array_equal(draw.y, OPPOSITE[y])
    assert draw.donors.shape == (len(y), 8)
    assert (y[draw.donors] == y[:, None]).all() and (subjects == subjects[draw.donors].T).all()


def test_numbered_classes_are_mirrored_by_their_names():
    settings = {"augment": ["mirror"], "recipe": "paper", "max_epochs": 1, "device": "cpu"}
    numbered = NetworkClassifier(Linear, class_names=CLASSES.tolist(), **settings).fit(TRIALS, Y)
    expected = fit(Linear, ["mirror"]).predict_proba(TRIALS)
    np.testing.assert_array_equal(numbered.predict_proba(TRIALS), expected)
    for names in (None, CLASSES[::-1].tolist(), CLASSES[1:].tolist()):
        with pytest.raises(InputError, match="class_names="):
            NetworkClassifier(Linear, class_names=names, **settings).fit(TRIALS, Y)


def test_matrices_without_their_signal_cannot_be_cut():
    matrices = with_features(TRIALS, PhaseKernels())
    with pytest.raises(InputError, match="Use `ImageryTrials`"):
        NetworkClassifier("MFMSRNet", augment=["segments"]).fit(matrices, Y)


def test_channels_find_their_mirror_image_in_any_spelling():
    names = ["FP1", "Fp2", "T3", "T8", "T9", "T10", "CZ", "FCC3h", "fcc4H", "T6", "T5", "A1", "A2"]
    images = [parse_electrode(names[index]) for index in mirror_channels(names)]
    assert images == [parse_electrode(name).mirror for name in names]


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        (["feet", "left_hand", "right_hand", "tongue"], [0, 2, 1, 3]),
        (["LeftLeg", "RightLeg", "upright"], [1, 0, 2]),
        (["left_hand_right_foot", "rest", "right_hand_left_foot"], [2, 1, 0]),
        (["feet", "hands"], [0, 1]),
    ],
)
def test_classes_change_sides_and_those_without_one_stay(classes, expected):
    assert mirror_classes(classes).tolist() == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["segment"], [], []), 'Did you mean "segments"'),
        (("mirror", [], []), "must be a list"),
        ((BOTH, ["feet", "right_hand"], []), '"left_hand", which is not among the classes'),
        ((BOTH, ["T1", "T2"], []), 'whether class "T1" has a side'),
        ((BOTH, ["hand_L", "hand_R"], []), 'whether class "hand_L" has a side'),
        ((BOTH, [], ["C3", "C4", "CP3"]), "needs CP4 opposite CP3"),
        ((BOTH, [], ["EEG1", "EEG2"]), 'cannot place channel "EEG1"'),
        ((BOTH, [], ["Cz", "Pz"]), "only midline"),
        ((BOTH, [], ["T3", "T7", "T8"]), "same position"),
    ],
)
def test_what_cannot_be_augmented_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Augmentation(*arguments)
