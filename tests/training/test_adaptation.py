"""Adapting a network to the tested person: the interface, and the shipped methods."""

import pickle
from copy import deepcopy

import numpy as np
import pytest
import torch
from scipy.special import softmax
from scipy.stats import entropy
from sklearn.pipeline import make_pipeline
from torch import nn

from mieeg_bench import get_pipeline
from mieeg_bench.core.trials import TrialInfo, Trials
from mieeg_bench.errors import InputError
from mieeg_bench.store.models import load_model, save_model
from mieeg_bench.training import NetworkClassifier, settling
from mieeg_bench.training.adaptation_methods import MCC, BatchNorm
from mieeg_bench.training.checkpoint import Checkpoint
from mieeg_bench.training.trainer import Trainer
from tests.studies import CHANNELS, TINY_MODELS
from tests.training.test_augmentation import TRIALS, Y

PLAIN = {"lr": 0.03, "max_epochs": 6, "batch_size": 16, "time_shift": 0, "sign_flip": False}
HANDS = np.array(["left_hand", "right_hand"])
FEW_STEPS = {"name": "mcc", "steps": 4}
seen = []


class Power(nn.Module):
    """A linear decoder of each channel's log-variance."""

    def __init__(self, n_chans, n_outputs, norm=True):
        super().__init__()
        self.norm = nn.BatchNorm1d(n_chans) if norm else nn.Identity()
        self.final_layer = nn.Linear(n_chans, n_outputs)

    def forward(self, x):
        return self.final_layer(self.norm(x.var(-1).log()))


class Asking(Power):
    def __init__(self, n_chans, n_outputs, n_people):
        super().__init__(n_chans, n_outputs)
        self.offsets = nn.Embedding(n_people + 1, n_outputs)

    def forward(self, x, person, target):
        seen.append((x, person, target))
        return super().forward(x) + self.offsets(person)


class AskingLoss(nn.CrossEntropyLoss):
    def forward(self, logits, y, network, x, person, target, progress):
        seen.append((network, x, person, target, progress))
        return super().forward(logits, y)


class LabelsAsTarget(nn.CrossEntropyLoss):
    def forward(self, logits, target):
        return super().forward(logits, target)


class Critic(nn.Module):
    """It wants the target from the start, and has a layer of its own."""

    def __init__(self):
        super().__init__()
        self.layer = nn.LazyLinear(1)

    def forward(self, network, logits, target):
        return (self.layer(network(target)).mean() - self.layer(logits).mean() - 1) ** 2


class Prior(nn.Module):
    """It learns on the training trials alone, and uses that on the tested person."""

    def __init__(self, n_classes):
        super().__init__()
        self.mean = nn.Parameter(torch.zeros(n_classes))

    def forward(self, logits):
        return (logits.detach() + 1 - self.mean).square().mean()

    def before_predicting(self, network, target):
        network.final_layer.bias.data += self.mean.data * torch.tensor([1, -1])


def trials(n=48, gain=1.0, people=(1, 2, 3), seed=0, names=("C3", "Cz", "C4"), n_times=50):
    """Each hand weakens the opposite side. `gain` is the shift: that of the first electrode."""
    rng = np.random.default_rng(seed)
    y, x = rng.permutation(n) % 2, rng.normal(size=(n, len(names), n_times))
    x[y == 1, 0] *= 0.6
    x[y == 0, -1] *= 0.6
    x[:, 0] *= gain
    return Trials(x, TrialInfo(tuple(names), 100.0, n_times), np.resize(people, n)), HANDS[y]


def fitted(network=Power, **settings):
    return NetworkClassifier(network, device="cpu", **PLAIN | settings).fit(*trials())


SHIFTED, TRUTH = trials(64, gain=1.7, people=[9], seed=1)


def test_mcc_is_its_formula():
    logits = np.random.default_rng(0).normal(size=(10, 3)) * 3
    p = softmax(logits / 2, axis=1)
    weights = 1 + np.exp(-entropy(p, axis=1))
    confusion = p.T @ np.diag(weights / weights.mean()) @ p
    confusion /= confusion.sum(1, keepdims=True)
    expected = confusion[~np.eye(3, dtype=bool)].sum() / 3
    assert MCC()(nn.Identity(), torch.tensor(logits)).item() == pytest.approx(expected)


@pytest.mark.parametrize("n", [20, 600])
def test_batch_norm_takes_the_persons_statistics_without_dropout(n):
    network, x = nn.Sequential(nn.Dropout(), nn.BatchNorm1d(3)), 5 + 2 * torch.randn(n, 3)
    BatchNorm(network).before_predicting(network, x)
    torch.testing.assert_close(network[1].running_mean, x.mean(0))
    torch.testing.assert_close(network[1].running_var, x.var(0), rtol=0.05, atol=0)


def test_t_time_is_its_formula_and_predicts_each_trial_before_learning_from_it():
    classifier = fitted(adapt="t_time", standardize=False)
    network, x = deepcopy(classifier.module_), torch.tensor(np.asarray(SHIFTED[:14])).float()
    network.norm.momentum, expected = 0.1, []
    solver = torch.optim.Adam(network.parameters(), 0.001)
    for n in range(1, 15):
        expected.append(network.eval()(x[n - 1 : n]).softmax(1).detach())
        if n >= 8:
            p = (network.train()(x[n - 8 : n]) / 2).softmax(1)
            solver.zero_grad()
            (-(p * p.log()).sum(1).mean() + (p.mean(0) * p.mean(0).log()).sum()).backward()
            solver.step()
    found = classifier.predict_proba(SHIFTED[:14])
    np.testing.assert_allclose(found, torch.cat(expected), atol=1e-5)
    np.testing.assert_array_equal(classifier.predict_proba(SHIFTED[:11]), found[:11])


@pytest.mark.parametrize(
    ("adapt", "norm", "gain"),
    [("batch_norm", True, 2.5), ("mcc", False, 1.35), ("t_time", True, 1.7)],
)
def test_each_method_cures_a_changed_gain(adapt, norm, gain):
    classifier = fitted(adapt=adapt, model={"norm": norm}, max_epochs=15)
    x, y = trials(64, gain, people=[9], seed=1)
    before = np.mean(HANDS[classifier.decode(x).argmax(1)] == y)
    assert classifier.score(x, y) >= max(0.85, before + 0.1)


@pytest.mark.parametrize("adapt", ["batch_norm", "t_time"])
def test_the_mirror_image_is_adapted_to_as_another_person(adapt):
    both, alone = (
        fitted(adapt=adapt, augment=["mirror"], mirror_mean=mean) for mean in (True, False)
    )
    image = Trials(np.asarray(SHIFTED)[:, ::-1], SHIFTED.info)
    logits = np.log(alone.predict_proba(SHIFTED)) + np.log(alone.predict_proba(image))[:, ::-1]
    np.testing.assert_allclose(both.predict_proba(SHIFTED), softmax(logits / 2, axis=1), atol=1e-4)


class Hooking(nn.Module):
    def before_predicting(self, network, target):
        network.register_forward_hook(lambda _, given, logits: logits + torch.tensor([0, 1]))


def test_an_adaptation_that_a_copy_would_lose_is_not_calibrated():
    with pytest.raises(InputError, match="weights or buffers"):
        fitted(adapt=Hooking).adapted_to(SHIFTED)


@pytest.mark.parametrize("adapt", ["batch_norm", FEW_STEPS, "t_time", Critic])
def test_each_person_gets_a_copy_of_the_ordinary_fit(adapt):
    classifier, (x, _) = fitted(adapt=adapt), trials(24, 2, people=["a", "b"], seed=2)
    together = classifier.predict_proba(x)
    for person in "ab":
        rows = x.subjects == person
        np.testing.assert_array_equal(classifier.predict_proba(x[rows]), together[rows])
    assert not np.allclose(together, classifier.decode(x))
    if adapt is not Critic:
        np.testing.assert_array_equal(classifier.decode(x), fitted().decode(x))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(classifier)).predict_proba(x), together)


def test_a_network_gets_each_trials_person_and_the_scaled_target():
    x, _ = trials()
    classifier = fitted(Asking, max_epochs=1)
    known = classifier.batches(x)[np.arange(len(x))][0]
    for batch, person, target in seen[-6:]:  # of the training, and of its score
        rows = torch.cdist(batch.flatten(1), known.flatten(1)).argmin(1)
        assert target is None and person.tolist() == (x.subjects[rows] - 1).tolist()
    seen.clear()
    classifier.predict_proba(SHIFTED)
    scaled = classifier.batches(SHIFTED)[np.arange(len(SHIFTED))][0]
    targets = [target for *_, target in seen if target is not None]
    assert [len(target) for target in targets] == [16] * 3
    assert all((trial == scaled).all((1, 2)).any() for trial in targets[0])
    assert seen[-1][1].tolist() == [3] * 16


def test_a_loss_gets_what_it_names_and_the_whole_training_is_done_again():
    classifier = fitted(loss=f"{__name__}.AskingLoss", validation=0.25)
    assert classifier.test_access == "unlabelled"
    seen.clear()
    found = classifier.predict_proba(SHIFTED)
    steps = [call for call in seen if call[3] is not None]
    np.testing.assert_allclose([call[4] for call in steps], np.arange(18) / 18)
    network, x, person, target, _ = steps[0]
    assert type(network) is Power and len(x) == len(person) == len(target) == 12
    assert not np.array_equal(found, classifier.decode(SHIFTED))  # other batches
    assert np.abs(found - classifier.decode(SHIFTED)).max() < 0.2  # but from the same start


def test_a_loss_that_calls_its_labels_target_asks_for_nothing():
    assert fitted(loss=f"{__name__}.LabelsAsTarget").test_access == "none"


def test_an_adaptations_parameters_train_and_resume_with_the_network(tmp_path, monkeypatch):
    expected = fitted(adapt=Prior).adaptation_.mean
    assert (expected > 0.05).all()
    monkeypatch.setenv("MIEEG_BENCH_CHECKPOINT_SECONDS", "0")
    classifier = NetworkClassifier(Power, device="cpu", adapt=Prior, **PLAIN)
    train_epoch = Trainer._train_epoch

    def interrupted(trainer, *arguments):
        if len(trainer.history) == 3:
            raise KeyboardInterrupt
        return train_epoch(trainer, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "_train_epoch", interrupted)
        classifier.fit(*trials(), Checkpoint(tmp_path / "state"))
    classifier.fit(*trials(), Checkpoint(tmp_path / "state"))
    assert torch.equal(classifier.adaptation_.mean, expected)


@pytest.mark.parametrize("adapt", ["batch_norm", FEW_STEPS, "t_time", Critic, Prior])
def test_a_saved_model_adapts_alike_and_imports_only_what_is_trusted(tmp_path, monkeypatch, adapt):
    monkeypatch.setattr(settling, "_MOST_KEPT", 30)
    classifier = fitted(adapt=adapt, augment=["mirror", "segments"], validation=0.25)
    save_model(tmp_path, make_pipeline(classifier), with_trials=True)
    trusted = [f"{__name__}.Power"]
    if isinstance(adapt, type):
        with pytest.raises(InputError, match=adapt.__name__):
            load_model(tmp_path, trusted)
        trusted.append(f"{__name__}.{adapt.__name__}")
    loaded = load_model(tmp_path, trusted)[-1].set_params(device="cpu")
    np.testing.assert_array_equal(loaded.predict_proba(SHIFTED), classifier.predict_proba(SHIFTED))
    n_kept = len(loaded.source_.y) if loaded.source_ else 0
    assert n_kept == (30 if adapt is FEW_STEPS else 48 if adapt is Critic else 0)


def test_a_model_saved_without_trials_says_why_it_cannot_adapt(tmp_path):
    save_model(tmp_path, make_pipeline(fitted(adapt="mcc")))
    with pytest.raises(InputError, match="mieeg-bench train"):
        load_model(tmp_path, [f"{__name__}.Power"]).predict_proba(SHIFTED)


def test_a_saved_model_that_does_not_adapt_never_imports_its_loss(tmp_path):
    classifier = fitted()
    save_model(tmp_path, make_pipeline(classifier.set_params(loss="gone.Loss")))
    assert load_model(tmp_path, [f"{__name__}.Power"]).predict(SHIFTED).shape == TRUTH.shape


def test_a_frozen_trunk_stays_frozen_while_a_saved_model_adapts(tmp_path):
    save_model(tmp_path, make_pipeline(first := fitted()))
    classifier = fitted(adapt=FEW_STEPS, weights=str(tmp_path), freeze="all_but_head")
    save_model(tmp_path, make_pipeline(classifier), with_trials=True)
    adapted = load_model(tmp_path, [f"{__name__}.Power"])[-1].adapted_to(SHIFTED)
    assert adapted.test_access == "none"
    torch.testing.assert_close(
        adapted.module_.norm.cpu().state_dict(), first.module_.norm.state_dict(), rtol=0, atol=0
    )


def test_an_adapted_copy_predicts_as_the_classifier_does():
    classifier = fitted(adapt="batch_norm", augment=["mirror"])
    copy = deepcopy(classifier.adapted_to(SHIFTED))
    np.testing.assert_allclose(copy.predict_proba(SHIFTED), classifier.predict_proba(SHIFTED))


def test_t_time_keeps_the_statistics_of_a_frozen_trunk(tmp_path):
    save_model(tmp_path, make_pipeline(fitted()))
    adapt = {"name": "t_time", "lr": 1e-12}
    classifier = fitted(adapt=adapt, weights=str(tmp_path), freeze="all_but_head")
    expected = classifier.decode(SHIFTED)
    np.testing.assert_allclose(classifier.predict_proba(SHIFTED), expected, atol=1e-5)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:MVMD stopped")
@pytest.mark.parametrize("name", [*TINY_MODELS, "GraphCSPNet", "TSMNet", "BestWithEEGNet"])
def test_the_methods_work_for_networks_of_every_kind(name):
    x, y = trials(8, people=[1], names=CHANNELS, n_times=200 if name in ("RMFNet", "MBFT") else 100)
    methods = ["batch_norm", {"name": "mcc", "steps": 1}, {"name": "t_time", "trials": 7}]
    for adapt in methods:
        keys = {"model": TINY_MODELS.get(name, {}), "training": {"max_epochs": 1}}
        pipeline = get_pipeline(name, adapt=adapt, augment="segments", **keys).fit(x, y)
        found = pipeline.predict_proba(x)
        assert np.isfinite(found).all() and np.abs(found - pipeline[-1].decode(x)).max() > 1e-6


class Idle(nn.Module):
    pass


class Misspelt(nn.Module):
    def forward(self, targets):
        return targets.sum()


class Keeping(MCC):
    def __init__(self, network):
        super().__init__()
        self.network = network


@pytest.mark.parametrize(
    ("adapt", "message"),
    [
        ("mc", 'Did you mean "mcc"'),
        ({"name": "mcc", "step": 3}, 'Did you mean "steps"'),
        ({"name": "mcc", "steps": 0}, "steps must be a whole number"),
        ({"name": "t_time", "lr": "fast"}, "lr must be a number"),
        ("batch_norm", "Power has none"),
        ("pathlib.Path", "subclass of torch.nn.Module"),
        (Idle, "does nothing"),
        (Misspelt, 'Did you mean "target"'),
        (Keeping, "keeps layers of the network"),
    ],
)
def test_a_wrong_adaptation_is_refused_with_its_cure(adapt, message):
    with pytest.raises(InputError, match=message):
        fitted(adapt=adapt, model={"norm": False})


def test_a_single_trial_is_refused_where_all_are_used_at_once():
    with pytest.raises(InputError, match="only one"):
        fitted(adapt="batch_norm").predict(SHIFTED[:1])


class Joining(nn.Module):
    steps = 1

    def forward(self, network, x, target):
        return network(torch.cat([x, target])).mean()


@pytest.mark.filterwarnings("ignore:MVMD stopped")
def test_joined_training_trials_are_offered_in_the_form_of_the_target():
    settings = {"adapt": Joining, "augment": ["segments"], "max_epochs": 1, "lr": 0.01}
    classifier = NetworkClassifier("RMFNet", **settings).fit(TRIALS, Y)
    assert classifier.predict_proba(TRIALS).sum(1) == pytest.approx(1)
