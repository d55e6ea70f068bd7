"""The rule that regularises a network which memorises, and predicting through the mirror."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.pipeline import make_pipeline
from torch import nn

from mieeg_bench.core.trials import TrialInfo, Trials
from mieeg_bench.store.models import load_model, save_model
from mieeg_bench.training import NetworkClassifier
from mieeg_bench.training.augmentation import ChannelMixing
from mieeg_bench.training.checkpoint import Checkpoint
from mieeg_bench.training.trainer import Trainer
from tests.training.test_augmentation import CLASSES, MIRROR, OPPOSITE, TRIALS, Y
from tests.training.test_classifier import Linear

PLAIN = {"lr": 0.01, "max_epochs": 20, "batch_size": 16, "time_shift": 0, "sign_flip": False}


class Means(nn.Sequential):
    """It has too few weights to memorise."""

    def __init__(self, n_chans, n_outputs):
        super().__init__(nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(n_chans, n_outputs))


def trials(effect, seed=0):
    y = np.arange(100) % 2
    x = np.random.default_rng(seed).normal(size=(100, 3, 200))
    x[:, 0] += effect * y[:, None]
    return Trials(x, TrialInfo(("C3", "Cz", "C4"), 100.0, 200)), y


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("network", "effect", "mixing"), [(Linear, 0, 0.8), (Linear, 3, 0), (Means, 0, 0)]
)
def test_only_a_network_that_memorises_is_regularised(network, effect, mixing, seed):
    fitted = NetworkClassifier(network, **PLAIN).fit(*trials(effect, seed))
    assert fitted.training_.channel_mixing == mixing
    assert fitted.train_score_ == 1 or not effect  # an easy subject is no reason


def test_validation_takes_the_place_of_the_rule():
    fitted = NetworkClassifier(Linear, **PLAIN, validation=0.2).fit(*trials(0))
    assert fitted.training_.channel_mixing == 0


def test_the_rule_takes_no_further_step_where_nothing_memorises(monkeypatch):
    batches, step = [], Trainer._step
    monkeypatch.setattr(
        Trainer, "_step", lambda t, train, at: batches.append(train.make(at)) or step(t, train, at)
    )
    NetworkClassifier(Linear, **PLAIN).fit(*trials(3))
    assert len(batches) == 20 * 7
    early, late = (torch.cat(part).unique(dim=0) for part in (batches[:70], batches[70:77]))
    assert (len(early), len(late)) == (80, 100)


@pytest.mark.parametrize("epochs_done", [1, 12])  # before the second start, and after it
def test_a_resumed_fit_equals_an_unbroken_one(tmp_path, monkeypatch, epochs_done):
    x, y = trials(0)
    expected = NetworkClassifier(Linear, **PLAIN).fit(x, y).predict_proba(x)
    done, train_epoch = [], Trainer._train_epoch

    def interrupted(*arguments):
        if len(done) == epochs_done:
            raise KeyboardInterrupt
        done.append(arguments[2].channel_mixing)
        return train_epoch(*arguments)

    monkeypatch.setenv("MIEEG_BENCH_CHECKPOINT_SECONDS", "0")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "_train_epoch", interrupted)
        NetworkClassifier(Linear, **PLAIN).fit(x, y, Checkpoint(tmp_path / "state"))
    assert done[-1] == ("auto" if epochs_done == 1 else 0.8)
    resumed = NetworkClassifier(Linear, **PLAIN).fit(x, y, Checkpoint(tmp_path / "state"))
    np.testing.assert_array_equal(resumed.predict_proba(x), expected)


@given(st.integers(0, 1000), st.integers(2, 9), st.booleans())
def test_mixing_disturbs_each_spatial_direction_alike_and_keeps_the_size(seed, n_chans, is_average):
    rng, strength = np.random.default_rng(seed), 0.05
    x = rng.normal(size=(3000, n_chans, 20)) + 30 * rng.normal(size=(3000, 1, 20))
    if is_average:
        x -= x.mean(1, keepdims=True)
    mixed = torch.tensor(x)
    torch.manual_seed(seed)
    mixing = ChannelMixing(mixed[:200])
    mixing(mixed, mixing.draw(len(mixed), strength))
    mixed = mixed.numpy()
    np.testing.assert_allclose((mixed**2).sum((1, 2)), (x**2).sum((1, 2)))
    if is_average:
        np.testing.assert_allclose(mixed.sum(1), 0, atol=1e-9)
    # The difference of two channels is weak beside what they share, and must not drown in it.
    before, after = (values[:, 0] - values[:, 1] for values in (x, mixed))
    assert (after - before).std() < 1.5 * strength * before.std()
    if n_chans > 2:
        assert (after - before).std() > 0.5 * strength * before.std()


@pytest.mark.parametrize(
    ("network", "model"),
    [
        ("EEGNet", {}),
        ("MFMSRNet", {}),
        ("RMFNet", {}),
        (
            "RMFNet",
            {"regions": {"left": ["FC3", "C3", "CP3"], "other": ["FC4", "Cz", "C4", "CP4"]}},
        ),
    ],
)
def test_with_mirror_a_prediction_is_the_mean_over_a_trial_and_its_image(network, model, tmp_path):
    both, alone = (
        NetworkClassifier(network, model, augment=["mirror"], max_epochs=2, mirror_mean=mean)
        for mean in ("auto", False)
    )
    for classifier in (both, alone):
        classifier.fit(TRIALS, CLASSES[Y])
    image = Trials(np.asarray(TRIALS)[:, MIRROR], TRIALS.info)
    logits = np.log(alone.predict_proba(TRIALS)) + np.log(alone.predict_proba(image))[:, OPPOSITE]
    expected = softmax(logits / 2, axis=1)
    assert np.abs(expected - alone.predict_proba(TRIALS)).max() > 1e-4
    np.testing.assert_allclose(both.predict_proba(TRIALS), expected, atol=2e-5)
    save_model(tmp_path, make_pipeline(both))
    np.testing.assert_allclose(load_model(tmp_path).predict_proba(TRIALS), expected, atol=2e-5)
