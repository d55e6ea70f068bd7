import json
import pickle

import numpy as np
import pytest
import torch
from braindecode import EEGClassifier
from torch.nn import functional as F

from mieeg_bench.errors import InputError
from mieeg_bench.models.mbft.network import BRANCHES, MBFT
from mieeg_bench.models.shortcuts import speed_up
from tests.reference.mbft import ReferenceMBFT, reference_name

SWITCHES = [
    {"temporal_spatial": False},
    {"excitation": False},
    {"temporal_spatial": False, "excitation": False},
    {"excitation_ratio": 2},
    *({"branches": [name]} for name in BRANCHES),
    {"fusion_attention": False},
    {"branch_losses": False},
    {"depth": 1},
    {"depth": 6},
    *({"branch_heads": n} for n in (1, 2, 10)),
    *({"fusion_heads": n} for n in (4, 10)),
]


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def twins(n_chans, n_times, **switches):
    model = MBFT(n_chans, 4, n_times, **switches)
    with torch.no_grad():
        for parameter in model.parameters():  # norms start alike, which would hide a swap
            parameter += 0.05 * torch.randn_like(parameter)
    return model, ReferenceMBFT(n_chans, 4, n_times, **switches).copy_weights(model)


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n_chans", "n_times", "switches"),
    [(22, 1000, {}), (3, 1001, {}), (64, 159, {}), (1, 40, {}), *((3, 120, s) for s in SWITCHES)],
    ids=str,
)
@pytest.mark.parametrize("form", [lambda network: network, speed_up], ids=["plain", "fast"])
def test_values_and_gradients_equal_the_layer_by_layer_network(n_chans, n_times, switches, form):
    model, plain = twins(n_chans, n_times, drop_prob=0.0, **switches)
    model = form(model)
    x = torch.randn(3, n_chans, n_times, requires_grad=True)
    y = torch.tensor([0, 3, 1])
    results = []
    for logits in (model.training_logits(x), plain(x)):
        x.grad = None
        sum(F.cross_entropy(head, y) for head in logits).backward()
        results.append((logits, x.grad))
    assert_close(*results)
    for name, parameter in model.named_parameters():
        expected = plain.get_parameter(reference_name(name)).grad
        assert_close(parameter.grad, expected.reshape(parameter.shape))
    assert_close(model.eval()(x), plain.eval()(x)[-1])


def test_dropout_stands_where_the_layer_by_layer_network_has_it(monkeypatch):
    monkeypatch.setattr(torch.nn.Dropout, "forward", lambda self, x: self.p * x.sin())
    model, plain = twins(3, 80, drop_prob=0.3)
    x = torch.randn(3, 3, 80)
    assert_close(model.training_logits(x), plain(x))


@pytest.mark.parametrize(
    ("switches", "n_heads"), [({}, 5), ({"branch_losses": False}, 1), ({"branches": ["low"]}, 2)]
)
def test_the_last_training_head_is_the_one_that_predicts(switches, n_heads):
    model, x = MBFT(3, 2, 80, **switches).eval(), torch.randn(4, 3, 80)
    logits = model.training_logits(x)
    assert logits.shape == (n_heads, 4, 2)
    assert torch.equal(logits[-1], model(x))


def test_a_prediction_does_not_depend_on_the_rest_of_the_batch():
    model, x = MBFT(3, 2, 200).eval(), torch.randn(5, 3, 200)
    assert_close(model(x[2:3]), model(x)[2:3])


def test_attention_maps_equal_those_of_torchs_attention():
    model, plain = twins(3, 200)
    expected = []

    def record(module, args):
        expected.append(module.forward(*args, average_attn_weights=False)[1])

    for module in plain.modules():
        if isinstance(module, torch.nn.MultiheadAttention):
            module.register_forward_pre_hook(record)
    x = torch.randn(2, 3, 200)
    plain.eval()(x)
    maps = speed_up(model).eval().attention_maps(x)
    assert list(maps) == [*BRANCHES, "fusion"]
    assert maps["high"].shape == (2, 3, 5, 40, 40)
    assert_close([layer for part in maps.values() for layer in part.unbind(1)], expected)
    assert "fusion" not in MBFT(3, 2, 200, fusion_attention=False).attention_maps(x)


def test_a_model_survives_its_config_and_pickling():
    switches = {"branches": ["mid1", "low"], "depth": 2, "activation": torch.nn.GELU}
    model, x = MBFT(3, 2, 80, branch_heads=2, **switches).eval(), torch.randn(2, 3, 80)
    rebuilt = MBFT.from_config(json.loads(json.dumps(model.get_config()))).eval()
    rebuilt.load_state_dict(model.state_dict())
    assert torch.equal(rebuilt(x), model(x))
    assert torch.equal(pickle.loads(pickle.dumps(model))(x), model(x))


def test_a_stock_classifier_learns_which_channel_has_the_rhythm():
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((160, 3, 80), dtype=np.float32), np.arange(160) % 2
    x[np.arange(160), y] += 3 * np.sin(0.3 * np.arange(80) + rng.uniform(0, 7, (160, 1)))
    classifier = EEGClassifier(
        MBFT,
        module__depth=1,
        module__drop_prob=0.1,
        optimizer=torch.optim.Adam,
        lr=1e-3,
        batch_size=16,
        max_epochs=8,
        train_split=None,
        verbose=0,
    )
    assert (classifier.fit(x[:96], y[:96]).predict(x[96:]) == y[96:]).mean() > 0.9


def test_every_tensor_follows_the_model_to_another_device():
    model = speed_up(MBFT(3, 2, 80)).to("meta")
    model.training_logits(torch.empty(2, 3, 80, device="meta")).sum().backward()
    assert all(parameter.grad.is_meta for parameter in model.parameters())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_times": 39}, "at least 40 samples"),
        ({"fusion_heads": 6}, "does not divide the width 80"),
        ({"branch_heads": 4}, "Choose from: 1, 2, 5, 10"),
        ({"branches": ["hihg"]}, 'Did you mean "high"'),
        ({"branches": "low"}, "Give a list"),
        ({"branches": []}, "Give a list"),
        ({"depth": 0}, "depth is 0"),
        ({"drop_prob": 1}, "drop_prob is 1"),
    ],
)
def test_bad_arguments_are_refused_with_the_cure(arguments, message):
    with pytest.raises(InputError, match=message):
        MBFT(**{"n_chans": 3, "n_outputs": 2, "n_times": 80} | arguments)


def test_trials_of_another_length_are_refused_and_not_cropped():
    with pytest.raises(InputError, match=r"\(batch, 3, 80\)"):
        MBFT(3, 2, 80)(torch.randn(2, 3, 160))
