import pickle

import mne
import numpy as np
import pytest
import torch
from braindecode import EEGClassifier
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import log_loss
from torch import nn

from mieeg_bench import get_pipeline
from mieeg_bench.core.trials import TrialInfo, Trials
from mieeg_bench.datasets import Simulated
from mieeg_bench.errors import InputError
from mieeg_bench.paradigms import ImageryTrials, PhaseLocking, RegionMVMD
from mieeg_bench.training import NetworkClassifier, batches
from mieeg_bench.training.batches import split_validation
from tests.studies import NETWORKS, SMALL


class Linear(nn.Sequential):
    def __init__(self, n_chans, n_outputs, n_times):
        super().__init__(nn.Flatten(), nn.Linear(n_chans * n_times, n_outputs))


def separable(n, seed=0, shift=2.0):
    y = np.arange(n) % 2
    x = np.random.default_rng(seed).normal(size=(n, 2, 8))
    return x + shift * y[:, None, None], np.array(["rest", "grasp"])[y]


def load(paradigm=ImageryTrials):
    return paradigm(tmax=1).get_data(Simulated(**SMALL), [1])[:2]


@pytest.mark.parametrize(("n", "epochs"), [(20, 60), (20_000, 1)])
def test_it_learns_from_few_and_from_many_trials(n, epochs):
    classifier = NetworkClassifier(Linear, lr=0.02, batch_size=128, max_epochs=epochs)
    x, y = separable(200, seed=1)
    assert classifier.fit(*separable(n)).score(x, y) > 0.95
    assert set(classifier.predict(x)) == {"rest", "grasp"}
    np.testing.assert_allclose(classifier.predict_proba(x).sum(1), 1)


def test_it_stops_early_with_the_weights_of_the_best_epoch():
    x, y = separable(60, shift=0.4)
    classifier = NetworkClassifier(Linear, recipe="paper", lr=0.05, patience=5).fit(x, y)
    losses = classifier.curves_["valid_loss"]
    assert len(losses) == classifier.best_epoch_ + 5 == np.argmin(losses) + 1 + 5
    _, valid = split_validation(np.unique(y, return_inverse=True)[1], None, 0.2, 2024)
    assert log_loss(y[valid], classifier.predict_proba(x[valid])) == pytest.approx(
        min(losses), 1e-5
    )


def test_patience_counts_from_min_epochs():
    classifier = NetworkClassifier(Linear, lr=0.05, patience=3, min_epochs=40)
    assert len(classifier.fit(*separable(60, shift=0)).curves_["train_loss"]) == 43


def test_scaling_comes_from_the_training_rows_alone():
    x, y = separable(50)
    train, valid = split_validation(np.unique(y, return_inverse=True)[1], None, 0.2, 2024)
    x[valid] += 1000
    scaling = NetworkClassifier(Linear, max_epochs=1, validation=0.2).fit(x, y).scaling_
    np.testing.assert_allclose(scaling.mean[:, 0], x[train].mean((0, 2)), rtol=1e-5)
    np.testing.assert_allclose(scaling.deviation[:, 0], x[train].std((0, 2)), rtol=1e-5)


def test_the_seed_decides_the_result_and_the_callers_state_is_left_alone():
    x, y = separable(40)
    x = x.astype(np.float32)
    before, state = x.copy(), torch.get_rng_state()
    first, again, other = (
        NetworkClassifier(Linear, max_epochs=2, random_state=seed).fit(x, y).predict_proba(x)
        for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)
    np.testing.assert_array_equal(x, before)
    assert torch.equal(state, torch.get_rng_state())


def test_ctrl_c_is_not_taken_for_the_end_of_training():
    class Interrupted(Linear):
        def forward(self, x):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        NetworkClassifier(Interrupted).fit(*separable(20))


def test_a_nan_loss_is_an_error():
    class Broken(Linear):
        def forward(self, x):
            return super().forward(x) * torch.nan

    with pytest.raises(FloatingPointError, match="epoch 1"):
        NetworkClassifier(Broken).fit(*separable(20))


def test_batch_norm_statistics_are_right_after_a_single_step():
    class Normed(nn.Sequential):
        def __init__(self, n_chans, n_outputs, n_times):
            super().__init__(nn.BatchNorm1d(2, momentum=0.01), Linear(n_chans, n_outputs, n_times))

    x, y = separable(20)
    classifier = NetworkClassifier(Normed, max_epochs=1, validation=0, standardize=False).fit(x, y)
    np.testing.assert_allclose(classifier.module_[0].running_mean, x.mean((0, 2)), rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("network", "paradigm"),
    [
        ("RMFNet", RegionMVMD),
        ("MFMSRNet", PhaseLocking),
        ("MBFT", ImageryTrials),
        ("EEGNet", ImageryTrials),
    ],
)
def test_channel_order_and_the_inputs_form_change_no_prediction(network, paradigm):
    x, y = load()
    reverse = x[:, ::-1]
    info = mne.create_info(list(reverse.info.ch_names), 250, "eeg")
    epochs = mne.EpochsArray(np.asarray(reverse) * 1e-6, info, verbose=False)
    fitted = NetworkClassifier(network, max_epochs=2).fit(x, y)
    expected = fitted.predict_proba(x)
    assert np.ptp(expected[:, 0]) > 1e-4
    for other in (reverse, load(paradigm)[0], epochs):
        np.testing.assert_allclose(fitted.predict_proba(other), expected, atol=1e-6)
        refitted = NetworkClassifier(network, max_epochs=2).fit(other, y)
        np.testing.assert_allclose(refitted.predict_proba(x), expected, atol=1e-6)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict_proba(x), expected)


def test_the_paradigms_mode_count_reaches_the_network():
    x, y = load(lambda tmax: RegionMVMD(tmax=tmax, n_modes=3))
    assert NetworkClassifier("RMFNet", max_epochs=1).fit(x, y).module_.features.n_modes == 3


@pytest.mark.parametrize("network", NETWORKS)
def test_a_stock_classifier_finds_the_network_by_name(network):
    x, y = load()
    info = mne.create_info(list(x.info.ch_names), 250, "eeg")
    epochs = mne.EpochsArray(np.asarray(x) * 1e-6, info, verbose=False)
    stock = EEGClassifier(network, batch_size=8, max_epochs=1, train_split=None, verbose=0)
    assert stock.fit(epochs, (y == y[0]).astype(int)).predict_proba(epochs).shape == (len(y), 2)


def test_atcnet_refuses_trials_for_which_it_would_shrink_its_kernels():
    with pytest.raises(InputError, match=r"minimum required \(616\)"):
        NetworkClassifier("ATCNet").fit(*load())


def test_a_given_weight_decay_takes_the_place_of_atcnets_own():
    x, y = np.random.default_rng(0).normal(size=(6, 3, 620)), [0, 1] * 3
    for decay, expected in ((0.1, {0.1}), ({"conv": 0.009, "dense": 0.5}, {0.009, 0.5, 0})):
        trainer = NetworkClassifier("ATCNet", max_epochs=1, weight_decay=decay).fit(x, y).trainer_
        assert {group["weight_decay"] for group in trainer.optimizer.param_groups} == expected


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("network", NETWORKS)
def test_a_gpu_is_used_when_there_is_one(network):
    x, y = load()
    classifier = NetworkClassifier(network, max_epochs=2).fit(x, y)
    assert next(classifier.module_.parameters()).is_cuda
    np.testing.assert_allclose(classifier.predict_proba(x).sum(1), 1)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_trials_held_on_the_device_give_the_batches_that_reading_gives(device, monkeypatch):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    rng = np.random.default_rng(0)
    trials = Trials(rng.normal(3, 9, (200, 2, 8)), TrialInfo(("C3", "C4"), 250.0, 8))
    rows, positions = rng.permutation(200)[:150], rng.permutation(150)
    made = trials, rng.integers(0, 4, 200), rows, batches.Scaling.fit(trials, rows)
    expected, held = batches.Batches(*made)[positions], batches.Batches(*made).hold_on(device)
    monkeypatch.setattr(batches, "_room_on", lambda device: 150 * 2 * 8 * 4 - 1)
    too_large = batches.Batches(*made).hold_on(device)
    np.asarray(trials)[:] = 0
    assert held[positions][0].device.type == device
    torch.testing.assert_close(held[positions], expected, rtol=0, atol=0, check_device=False)
    assert too_large[positions][0].std(0).max() == 0


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 7)), min_size=2), st.integers(0, 9))
def test_validation_partitions_the_rows_and_leaves_every_class_to_train(rows, seed):
    y, subjects = np.array(rows).T
    train, valid = split_validation(y, subjects, 0.2, seed)
    assert sorted([*train, *valid]) == list(range(len(y)))
    assert set(y[train]) == set(y)


def test_validation_takes_whole_subjects_when_there_are_enough():
    subjects = np.repeat(np.arange(10), 6)
    train, valid = split_validation(np.arange(60) % 2, subjects, 0.2, 0)
    assert len(valid) == 12
    assert not set(subjects[train]) & set(subjects[valid])


@given(st.integers(2, 70), st.integers(2, 40))
def test_batches_hold_every_trial_once_and_none_alone(n, size):
    rows, trials = np.arange(n), Trials(np.zeros((n, 1, 1)), TrialInfo(("Cz",), 1.0, 1))
    made = batches.Batches(trials, rows, rows, batches.Scaling.identity(1))
    taken = [y.numpy() for _, y in made.epoch(size, shuffle=True)]
    assert sorted(np.concatenate(taken)) == list(range(n))
    assert all(2 <= len(batch) <= max(size, 3) for batch in taken)


@pytest.mark.parametrize("network", ["Best", "RMFNet"])
def test_a_bare_array_is_told_how_to_get_channel_names(network):
    with pytest.raises(InputError, match="with_channels"):
        get_pipeline(network).fit(*separable(20))


def test_a_network_with_open_arguments_is_not_offered_their_name():
    class Open(nn.Module):
        def __init__(self, n_chans, **kw):
            super().__init__()

    with pytest.raises(InputError, match='no argument "k". Name it in its `__init__`'):
        NetworkClassifier(Open, {"k": 1}).fit(*separable(20))
