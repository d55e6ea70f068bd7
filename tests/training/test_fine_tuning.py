from copy import deepcopy

import numpy as np
import pytest
import torch

from mieeg_bench.errors import InputError
from mieeg_bench.models.shortcuts import without_shortcuts
from mieeg_bench.training import NetworkClassifier
from mieeg_bench.training.fine_tuning import fine_tuned
from tests.studies import CHANNELS
from tests.test_pipeline_contract import SMALL_TRIALS, TRIALS, recipe_of, simulated


def noise(n_trials, seed):
    return 3 + 20 * np.random.default_rng(seed).standard_normal((n_trials, 4, 128))


@pytest.mark.parametrize("n", [1, 5])
@pytest.mark.parametrize("network", ["EEGNet", "ShallowFBCSPNet"])
def test_it_is_adam_at_the_stated_rate_with_the_training_statistics(network, n):
    fitted = NetworkClassifier(network, {"drop_prob": 0.0}, lr=0.0005, max_epochs=2, device="cpu")
    fitted.set_params(recipe="paper").fit(noise(20, 0), ["a", "b"] * 10)
    x, later, plain = 2 * noise(n, 1), noise(6, 2), deepcopy(fitted)
    scaled = torch.tensor((x - fitted.scaling_.mean) / fitted.scaling_.deviation).float()
    module = plain.module_.eval()
    adam = torch.optim.Adam(module.parameters(), lr=0.0005)
    with without_shortcuts(module):
        for _ in range(3):
            adam.zero_grad()
            torch.nn.functional.cross_entropy(module(scaled), torch.ones(n).long()).backward()
            adam.step()
    expected = plain.predict_proba(later)
    moved = np.abs(expected - fitted.predict_proba(later)).max()
    found = fine_tuned(fitted, x, np.array(["b"] * n), epochs=3).predict_proba(later)
    assert moved > 1e-3
    np.testing.assert_allclose(found, expected, atol=moved / 100)


@pytest.mark.parametrize("name", ["RMFNet", "MFMSRNet", "MBFT", "TensorCSPNet"])
def test_one_trial_moves_the_copys_weights_and_no_running_statistic(name):
    x, y, first = simulated(tuple(CHANNELS), 2, *TRIALS.get(name, SMALL_TRIALS))
    fitted = recipe_of(name, max_epochs=1).build().fit(x[first], y[first])[-1]
    before = deepcopy(fitted.module_.state_dict())
    tuned = fine_tuned(fitted, x[~first][:1], y[~first][:1], epochs=1).module_
    torch.testing.assert_close(fitted.module_.state_dict(), before, rtol=0, atol=0)
    changed = {key for key, value in tuned.state_dict().items() if not value.equal(before[key])}
    assert changed
    assert changed <= dict(tuned.named_parameters()).keys()
    assert any(key.endswith("running_mean") for key in before)
    assert all(layer.training for layer in tuned.train().modules())


@pytest.fixture(scope="module")
def mirrored():
    """A network that has settled its own rate and jitter, with its trials."""
    x, y, _ = simulated(tuple(CHANNELS), 2, *SMALL_TRIALS)
    settings = {"augment": ["mirror"], "class_names": ["left_hand", "right_hand"]}
    return NetworkClassifier(max_epochs=1, time_shift=0.25, **settings).fit(x, y), x, y


@pytest.mark.parametrize(("tuning", "rate"), [("all", 3e-3), ("gentle", 7.5e-4), ("head", 3e-3)])
def test_a_tuning_sets_the_rate_and_the_weights_that_learn(mirrored, tuning, rate):
    fitted, x, y = mirrored
    tuned, before = fine_tuned(fitted, x[:6], y[:6], 2, tuning), fitted.module_.state_dict()
    assert (fitted.training_.lr, tuned.training_.lr) == (1e-3, rate)
    weights = dict(tuned.module_.named_parameters())
    changed = {name for name, value in weights.items() if not value.equal(before[name])}
    assert changed == {name for name in weights if tuning != "head" or "final_layer" in name}


def test_the_copy_does_not_predict_through_the_mirror_even_when_it_is_copied(mirrored):
    fitted, x, y = mirrored
    tuned = fine_tuned(fitted, x[:6], y[:6], 1)
    plain = tuned.trainer_.logits(tuned.batches(x)).softmax(1)
    for network in (tuned, deepcopy(tuned)):
        np.testing.assert_allclose(network.predict_proba(x), plain, atol=1e-6)
    assert fitted.settings.mirror_mean


def test_a_class_that_the_network_lacks_is_refused():
    fitted = NetworkClassifier(max_epochs=1).fit(noise(10, 0), ["a", "c"] * 5)
    with pytest.raises(InputError, match="no output for class b"):
        fine_tuned(fitted, noise(1, 1), np.array(["b"]), epochs=1)
