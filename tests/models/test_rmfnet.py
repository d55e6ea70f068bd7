import json

import mne
import numpy as np
import pytest
import torch
from braindecode import EEGClassifier
from torch import nn
from torch.testing import assert_close

from mieeg_bench.errors import InputError
from mieeg_bench.models.rmfnet.network import RMFNet
from mieeg_bench.models.shortcuts import speed_up
from tests.reference.rmfnet import ReferenceRMFNet, region_modes

pytestmark = pytest.mark.filterwarnings("ignore:MVMD stopped")

BCI_2A = "Fz FC3 FC1 FCz FC2 FC4 C5 C3 C1 Cz C2 C4 C6 CP3 CP1 CPz CP2 CP4 P1 Pz P2 POz".split()  # noqa: SIM905
FEW = ["C4", "Fz", "Pz", "C3", "Cz", "P3"]
SIXTY_FOUR = mne.channels.make_standard_montage("biosemi64").ch_names


def build(names=FEW, n_times=250, form=speed_up, **settings):
    torch.manual_seed(0)
    chs_info = [{"ch_name": name} for name in names]
    return form(RMFNet(len(names), 4, n_times, 250, chs_info, **settings))


def trials(network, batch=3, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return 0.5 + torch.randn(batch, network.n_chans, network.n_times, generator=generator)


def size(*modules):
    return sum(p.numel() for module in modules for p in module.parameters())


def test_parameters_on_2a_are_those_of_the_papers_table():
    network = build(BCI_2A, 1000)
    by_region = {
        branch.name: (
            size(branch.mode_fusion.mode_attention),
            size(branch.mode_fusion.adaptive_fusion),
            size(branch.convolution.spatial, branch.convolution.norm),
            size(branch.convolution.temporal, branch.norm),
        )
        for branch in network.branches
    }
    assert by_region == {
        "motor": (9, 42, 448, 258_176),
        "adjacent": (10, 56, 512, 258_176),
        "frontal": (6, 12, 256, 258_176),
        "parietal": (26, 110, 704, 258_176),
    }
    assert size(network.fusion.excitation, network.fusion.residual) == 98_304
    assert size(network.fusion.reduction, network.head) == 16_512
    assert size(network.final_layer) == 2_052
    assert size(network) == 1_151_763


@pytest.mark.parametrize(
    ("settings", "change"),
    [
        ({"mvmd": False}, -(51 + 220)),
        ({"cross_region": False}, -98_304),
        ({"excitation": False}, -2 * 256 * 64),
        ({"residual": False}, -256 * 256),
        ({"ratio": 0.25}, 2 * 256 * 192),
        ({"ratio": 8}, -2 * 256 * 56),
        ({"n_modes": 6}, 2 * (1 + 1 + 1 + 2)),
    ],
)
def test_a_switch_changes_only_its_own_parameters(settings, change):
    assert size(build(BCI_2A, 1000, **settings)) == 1_151_763 + change


def test_switching_the_shuffle_off_changes_the_logits():
    shuffled, plain = build().eval(), build(shuffle=False).eval()
    assert not torch.allclose(shuffled(trials(plain)), plain(trials(plain)), atol=1e-4)


@pytest.mark.parametrize("settings", [{"regions": "single"}, {"cross_region": False}])
def test_the_cross_region_block_goes_as_a_whole(settings):
    fusion = build(**settings).fusion
    assert (fusion.excitation, fusion.shuffle, fusion.residual) == (None, False, None)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"names": BCI_2A, "n_times": 1000},
        {"names": SIXTY_FOUR, "n_times": 125},
        {"names": SIXTY_FOUR, "n_times": 125, "regions": "physionet-paper"},
        {"names": ["C3", "Cz", "C4"], "n_times": 641},
        {"regions": {"left": ["C3", "Cz"], "right": ["Cz", "C4"]}, "n_modes": 3, "ratio": 4},
        {"mvmd": False},
        {"cross_region": False},
        {"excitation": False},
        {"shuffle": False},
        {"residual": False},
    ],
)
@pytest.mark.parametrize("form", [lambda network: network, speed_up], ids=["plain", "fast"])
def test_values_gradients_and_statistics_equal_the_layer_by_layer_network(settings, form):
    fast = build(drop_prob=0.0, form=form, **settings)
    for norm in norms(fast):
        nn.init.uniform_(norm.weight, 0.5, 1.5)
        nn.init.normal_(norm.bias, std=0.5)
    plain = ReferenceRMFNet(fast)
    steps = [(True, 0.1), (True, None), (True, 0.7), (False, 0.1)]
    for seed, (training, momentum) in enumerate(steps):
        x = trials(fast, 2, seed)
        results = []
        for network, inputs in ((fast, (x,)), (plain, (x, region_modes(fast, x)))):
            network.train(training).zero_grad()
            for norm in norms(network):
                norm.momentum = momentum
            logits = network(*inputs)
            nn.functional.cross_entropy(logits, torch.tensor([0, 3])).backward()
            results.append([logits, *(p.grad for p in network.parameters()), *network.buffers()])
        for ours, expected in zip(*results, strict=True):
            # Relative to each tensor's size, so that small gradients are tested too.
            largest = expected.abs().max().item()
            assert_close(ours, expected, rtol=0, atol=min(1e-4, 1e-4 * largest + 1e-6))


def norms(network):
    return [module for module in network.modules() if isinstance(module, nn.BatchNorm1d)]


@pytest.mark.parametrize("mvmd", [True, False])
def test_precomputed_modes_give_the_same_logits(mvmd):
    network = build(mvmd=mvmd).eval()
    x = trials(network)
    features = torch.from_numpy(RMFNet.features_type()(x.numpy(), FEW, 250))
    assert network.features == (RMFNet.features_type() if mvmd else None)
    assert torch.equal(network(features), network(x))


def test_reordering_the_channels_changes_no_logit():
    order = np.random.default_rng(0).permutation(22)
    network, reordered = build(BCI_2A).eval(), build([BCI_2A[i] for i in order]).eval()
    x = trials(network)
    assert torch.equal(reordered(x[:, order]), network(x))
    reordered.load_state_dict(network.state_dict())
    assert torch.equal(reordered(x[:, order]), network(x))


def test_a_network_is_rebuilt_from_its_config():
    regions = {"right": ["C4"], "left": ["C3", "P3"]}
    network = build(regions=regions, n_modes=3, shuffle=False, activation=nn.GELU).eval()
    rebuilt = RMFNet.from_config(json.loads(json.dumps(network.get_config(), sort_keys=True)))
    rebuilt.load_state_dict(network.state_dict())
    assert torch.equal(speed_up(rebuilt).eval()(trials(network)), network(trials(network)))


@pytest.mark.slow
def test_a_stock_classifier_learns_which_side_has_the_rhythm():
    rng = np.random.default_rng(0)
    y = np.arange(64) % 2
    x = rng.normal(size=(64, 6, 125))
    x[np.arange(64), 3 * y] += 3 * np.sin(0.25 * np.arange(125) + rng.uniform(0, 6, (64, 1)))
    epochs = mne.EpochsArray(x, mne.create_info(FEW, 250, "eeg"), verbose="error")
    torch.manual_seed(0)
    classifier = EEGClassifier(
        RMFNet, optimizer=torch.optim.Adam, lr=1e-3, batch_size=8, max_epochs=6, train_split=None
    )
    classifier.fit(epochs[:40], y[:40])
    assert np.mean(classifier.predict(epochs[40:]) == y[40:]) > 0.9


def test_a_training_step_stays_on_the_networks_device():
    network = build().to("meta")
    network(torch.empty(2, 6, 3, 250, device="meta")).sum().backward()
    assert {p.grad.device.type for p in network.parameters()} == {"meta"}


def test_attention_weights_are_those_of_each_region():
    network = build().eval()
    x = trials(network)
    weights = network.attention_weights(x)
    shapes = {"modes": (3, 3, 4, 250), "fusion": (3, 3, 2, 250), "excitation": (3, 3, 64)}
    assert {kind: value.shape for kind, value in weights.items()} == shapes
    motor = network.branches[1].mode_fusion.mode_attention(x[:, [3, 4, 0]])
    assert_close(weights["modes"][:, 1], motor)
    assert_close(weights["fusion"].sum(dim=2), torch.ones(3, 3, 250))
    assert list(build(mvmd=False).eval().attention_weights(x)) == ["excitation"]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: RMFNet(22, 4, 1000), "chs_info"),
        (lambda: build(n_times=124), "at least 125"),
        (lambda: build(ratio=0), "ratio"),
        (lambda: build(n_modes=0), "n_modes"),
        (lambda: build()(torch.ones(2, 7, 250)), r"\(batch, 6, 250\)"),
        (lambda: build()(torch.ones(2, 6, 5, 250)), "3 planes"),
        (lambda: build().attention_weights(torch.ones(2, 6, 250)), "eval"),
    ],
)
def test_bad_input_is_refused_with_the_cause(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()
