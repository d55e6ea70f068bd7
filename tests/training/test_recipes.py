"""The recipes, and each of their parts against plain PyTorch."""

from dataclasses import asdict

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline
from torch import nn

from mieeg_bench.core.trials import TrialInfo, Trials
from mieeg_bench.errors import InputError
from mieeg_bench.store.models import load_model, save_model
from mieeg_bench.training import NetworkClassifier
from mieeg_bench.training.augmentation import draw_jitter, jitter
from mieeg_bench.training.batches import n_batches
from mieeg_bench.training.checkpoint import Checkpoint
from mieeg_bench.training.rules import n_epochs, rates_for
from mieeg_bench.training.settings import Training
from mieeg_bench.training.trainer import Trainer
from tests.studies import benchmark_of
from tests.training.test_classifier import Linear, separable

WHOLE_BATCH = {"batch_size": 64, "standardize": False, "lr": 0.05, "max_epochs": 10}


class Squared(nn.Module):
    def __init__(self, scale):
        super().__init__()
        self.scale = scale

    def forward(self, logits, y):
        return self.scale * (logits - nn.functional.one_hot(y, 2)).square().mean()


def weights_of(classifier):
    return classifier.module_[1].weight.detach()


def by_hand(x, y, solver, loss, rates):
    """Return the weights after each of these steps on all trials."""
    torch.manual_seed(2024)
    network, found = Linear(2, 2, 8), []
    optimizer, y = solver(network.parameters()), np.unique(y, return_inverse=True)[1]
    for rate in rates:
        optimizer.param_groups[0]["lr"] = rate
        optimizer.zero_grad()
        loss(network(torch.tensor(x, dtype=torch.float32)), torch.tensor(y)).backward()
        optimizer.step()
        found.append(network[1].weight.detach().clone())
    return torch.stack(found)


@pytest.mark.parametrize("averaged", [0, 0.3])
def test_the_common_recipe_is_adamw_in_one_cycle_on_a_smoothed_and_balanced_loss(averaged):
    x, y = separable(40)
    y[:20] = "rest"  # 10 of "grasp" to 30
    rates = 0.05 * np.array([0.5, *(1 + np.cos(np.pi * (np.arange(9) + 0.5) / 9)) / 2])
    loss = nn.CrossEntropyLoss(torch.tensor([3.0, 1.0]), label_smoothing=0.1)
    expected = by_hand(x, y, lambda p: torch.optim.AdamW(p, weight_decay=0.05), loss, rates)
    fitted = NetworkClassifier(Linear, weight_averaging=averaged, **WHOLE_BATCH).fit(x, y)
    torch.testing.assert_close(weights_of(fitted), expected[-3 if averaged else -1 :].mean(0))


OWN = {
    "solver": {"name": "SGD", "momentum": 0.9},
    "schedule": {"name": "StepLR", "step_size": 4, "gamma": 0.5},
    "loss": {"name": f"{__name__}.Squared", "scale": 0.1},
    "weight_decay": 0,
}


def test_a_users_optimiser_schedule_and_loss_train_and_are_not_needed_to_load(tmp_path):
    x, y = separable(40)
    rates = 0.05 * 0.5 ** (np.arange(10) // 4)
    expected = by_hand(x, y, lambda p: torch.optim.SGD(p, momentum=0.9), Squared(0.1), rates)
    network = f"{Linear.__module__}.Linear"
    fitted = NetworkClassifier(network, **WHOLE_BATCH | OWN).fit(x, y)
    torch.testing.assert_close(weights_of(fitted), expected[-1])
    save_model(tmp_path, make_pipeline(fitted.set_params(loss="gone.Loss")))
    loaded = load_model(tmp_path, [network])
    np.testing.assert_array_equal(loaded.predict_proba(x), fitted.predict_proba(x))


@pytest.mark.parametrize(
    "settings",
    [
        {"weight_averaging": 0.8},
        OWN,
        {"schedule": {"name": "ReduceLROnPlateau", "patience": 0, "threshold": 0.5}},
    ],
)
def test_a_resumed_fit_equals_an_unbroken_one(tmp_path, monkeypatch, settings):
    x, y = separable(60)
    trials = Trials(x, TrialInfo(("C3", "C4"), 8.0, 8))
    classifier = NetworkClassifier(Linear, batch_size=4, max_epochs=8, time_shift=0.2, **settings)
    expected, train_epoch = weights_of(classifier.fit(trials, y)), Trainer._train_epoch

    def interrupted(trainer, train, training, epoch, among):
        if epoch == 6:
            raise KeyboardInterrupt
        return train_epoch(trainer, train, training, epoch, among)

    monkeypatch.setenv("MIEEG_BENCH_CHECKPOINT_SECONDS", "0")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "_train_epoch", interrupted)
        classifier.fit(trials, y, Checkpoint(tmp_path / "state"))
    assert torch.equal(
        weights_of(classifier.fit(trials, y, Checkpoint(tmp_path / "state"))), expected
    )


@pytest.mark.parametrize(("gain", "rate"), [(1, 1e-2), (300, 1e-3)])
def test_the_rate_is_the_highest_at_which_the_network_is_stable(gain, rate):
    class Scaled(Linear):
        def forward(self, x):
            return gain * (super().forward(x))

        def __init__(self, n_chans, n_outputs, n_times):
            super().__init__(n_chans, n_outputs, n_times)
            for parameter in self.parameters():
                nn.init.zeros_(parameter)

    assert NetworkClassifier(Scaled).fit(*separable(200, shift=0.2)).training_.lr == rate


@pytest.mark.parametrize(("width", "highest"), [(100, 1e-2), (1000, 3e-3), (5000, 1e-3)])
def test_a_large_network_tries_only_low_rates(width, highest):
    assert max(rates_for(nn.Linear(width, width, device="meta"))) == highest


def test_a_full_training_that_did_not_fit_is_repeated_once_at_the_next_lower_rate(monkeypatch):
    rates, run = [], Trainer.run
    monkeypatch.setattr(Trainer, "run", lambda t, *a: rates.append(a[2].lr) or run(t, *a))
    x, y = separable(40)
    fitted = NetworkClassifier(Linear).fit(0 * x, y)
    assert (rates, fitted.training_.lr) == ([1e-2, 3e-3], 3e-3)
    for trials, settings in ((x, {}), (0 * x, {"lr": 0.01}), (0 * x, {"max_epochs": 150})):
        rates.clear()
        NetworkClassifier(Linear, **settings).fit(trials, y)
        assert rates == [1e-2]


def test_patience_is_not_counted_in_the_warm_up():
    fitted = NetworkClassifier(Linear, lr=0.05, patience=2).fit(*separable(60, shift=0))
    assert len(fitted.curves_["train_loss"]) >= 0.1 * fitted.training_.max_epochs + 2


@given(st.integers(40, 40_000), st.sampled_from([8, 32, 100]))
def test_the_budget_grows_with_the_trials_and_is_counted_in_steps(n, batch_size):
    def steps(n, **stated):
        training = Training(**stated).completed()
        return n_epochs(training, n) * n_batches(n, training.batch_size)

    assert 300 <= steps(n) <= 1.1 * steps(2 * n) and steps(n) < 14_000
    assert steps(n, batch_size=batch_size) == pytest.approx(steps(n), abs=n / 8 + 1)


@pytest.mark.slow
def test_what_a_study_states_wins_over_either_recipe(tmp_path):
    def settings(**training):
        entry = {"base": "RMFNet", "training": {"batch_size": 7}}
        (spec,) = benchmark_of(tmp_path, pipelines=[entry], training=training).pipelines.values()
        return asdict(spec.training)

    assert asdict(Training(batch_size=7).completed()).items() <= settings().items()
    paper = {"solver": "adam", "lr": 2e-4, "weight_decay": 0.01, "max_epochs": 2000}
    paper |= {"schedule": "constant", "label_smoothing": 0, "patience": 150, "batch_size": 7}
    assert paper.items() <= settings(recipe="paper").items()
    stated = {"lr": 0.5, "max_epochs": 3, "weight_decay": None, "patience": None}
    for recipe in ("common", "paper"):
        assert stated.items() <= settings(recipe=recipe, **stated).items()
    named = {"loss": {"name": "CrossEntropyLoss"}, "schedule": {"name": "one_cycle"}}
    assert asdict(Training(**named).completed()) == asdict(Training().completed())
    assert Training(patience=5).completed().validation == 0.2
    assert Training(solver="adam").completed().weight_decay is None
    assert n_epochs(Training(min_epochs=600).completed(), 500) == 600


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"recipe": "fast"}, "common or paper"),
        ({"solver": "adamm"}, 'Did you mean "Adam"'),
        ({"schedule": "StepLR"}, "schedule cannot be built.*step_size"),
        ({"loss": {"gamma": 2}}, "loss must be a name"),
        ({"loss": "MultiMarginLoss", "label_smoothing": 0.1}, "Leave out `label_smoothing`"),
        ({"solver": {"name": "SGD", "lr": 0.1}}, "State lr beside `solver`"),
        ({"class_weights": [1, 2, 3]}, "3 numbers for 2 classes"),
        ({"weight_averaging": 0.2, "patience": 3}, "Set one of them to 0"),
        ({"paper": {"epochs": 3}}, 'no setting "epochs"'),
    ],
)
def test_a_wrong_setting_is_refused_with_its_cure(settings, words):
    with pytest.raises(InputError, match=words):
        NetworkClassifier(Linear, **settings).fit(*separable(20))


def test_jitter_rolls_and_flips_each_trial_as_a_whole():
    torch.manual_seed(0)
    x = torch.randn(200, 3, 20)
    jitter(changed := x.clone(), *draw_jitter(200, 20, 0.1, True))
    ways = [(sign, shift) for sign in (1, -1) for shift in range(-2, 3)]
    matches = torch.stack([(changed == s * x.roll(n, -1)).flatten(1).all(1) for s, n in ways])
    assert matches.sum(0).eq(1).all() and matches.any(1).all()


@pytest.mark.parametrize(("hertz", "is_rhythm"), [(1, False), (10, True)])
def test_a_slow_wave_keeps_its_sign_and_its_time(hertz, is_rhythm):
    y, wave = np.arange(20) % 2, np.sin(2 * np.pi * hertz * np.arange(100) / 50)
    x = np.random.default_rng(0).normal(size=(20, 1, 100)) / 10 + (2 * y - 1)[:, None, None] * wave
    trials = Trials(x, TrialInfo(("C3",), 50.0, 100))
    used = NetworkClassifier(Linear, max_epochs=1).fit(trials, y).training_
    assert (used.sign_flip, used.time_shift > 0) == (is_rhythm, is_rhythm)
