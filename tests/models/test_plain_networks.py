"""The three networks as plain braindecode models, and with `speed_up`."""

import inspect
import pickle
from copy import deepcopy

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from mieeg_bench.core.electrodes import standard_info
from mieeg_bench.fitting.flops import count_flops
from mieeg_bench.models import MBFT, MFMSRNet, RMFNet
from mieeg_bench.models.shortcuts import speed_up, without_shortcuts

pytestmark = pytest.mark.filterwarnings("ignore:MVMD stopped")

NAMES = ["C4", "Fz", "Pz", "C3", "Cz", "P3"]
SMALL = {RMFNet: {"max_iter": 20}, MBFT: {"depth": 1}, MFMSRNet: {}}
each_network = pytest.mark.parametrize("kind", SMALL)


def network_and_input(kind, **settings):
    """Return a network with no weight left at a neutral value, and what it reads in training."""
    torch.manual_seed(0)
    chs_info = [{"ch_name": name} for name in NAMES]
    network = kind(6, 3, 125, 125, chs_info, **SMALL[kind], **settings)
    for weight in network.parameters():
        weight.data += 0.05 * torch.randn_like(weight)
    x = torch.randn(12, 6, 125)  # enough trials for the compiled eigensolver
    if hasattr(kind, "features_type"):
        x = torch.from_numpy(network.features(x.numpy(), NAMES, 125))
    return network, x


def step(network, x):
    torch.manual_seed(1)
    logits = network(x)
    logits.sin().mean().backward()
    return logits, {name: p.grad for name, p in network.named_parameters()}, network.state_dict()


@pytest.mark.slow
@each_network
def test_an_exported_network_gives_the_same_logits_for_any_number_of_trials(kind):
    network, x = network_and_input(kind)
    batch = {0: torch.export.Dim.DYNAMIC}
    exported = torch.export.export(network.eval(), (x,), dynamic_shapes=[batch]).module()
    assert_close(exported(x[5:]), network(x[5:]))


@each_network
def test_a_network_keeps_braindecodes_conventions(kind):
    network, _ = network_and_input(kind)
    assert {"activation", "drop_prob"} <= inspect.signature(kind).parameters.keys()
    assert list(network.children())[-1] is network.final_layer
    assert network(torch.randn(2, 6, 125)).shape == (2, 3)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (RMFNet, {}),
        (RMFNet, {"activation": nn.GELU}),
        (MBFT, {"drop_prob": 0.0}),  # its fast dropout draws other masks
        (MFMSRNet, {"drop_prob": 0.5}),
        (MFMSRNet, {"bisre_before_fusion": True}),
    ],
)
def test_speeding_up_changes_no_logit_gradient_or_statistic(kind, settings):
    plain, x = network_and_input(kind, **settings)
    fast = speed_up(deepcopy(plain))
    assert_close(step(fast, x), step(plain, x), rtol=1e-3, atol=1e-4)


@each_network
def test_a_fast_network_prints_and_counts_as_the_plain_one_and_can_run_as_it(kind):
    plain, x = network_and_input(kind)
    fast = speed_up(deepcopy(plain.eval()))
    assert repr(fast) == repr(plain)
    assert count_flops(fast, x[:1]) == count_flops(plain, x[:1])
    assert any("forward" in vars(layer) for layer in fast.modules())
    with without_shortcuts(fast):
        assert torch.equal(fast(x), plain(x))


@each_network
@pytest.mark.parametrize("copy", [deepcopy, lambda network: pickle.loads(pickle.dumps(network))])
def test_a_copy_of_a_fast_network_is_fast_and_runs_on_its_own_weights(kind, copy):
    network, x = network_and_input(kind)
    expected, copied = speed_up(network).eval()(x), copy(network)
    for weight in network.parameters():
        weight.data.zero_()
    assert torch.equal(copied(x), expected)


def test_a_merged_layer_runs_by_itself_once_it_is_hooked_or_swapped():
    plain, x = network_and_input(RMFNet)
    fast, shapes = speed_up(deepcopy(plain.eval())), []
    fast.fusion.residual.register_forward_hook(lambda _, __, maps: shapes.append(maps.shape))
    for network in plain, fast:
        network.branches[0].convolution.norm = nn.Tanh()
    assert_close(fast(x), plain(x), rtol=1e-4, atol=1e-4)
    assert shapes == [(12, 3 * 64, 125)]


def test_a_head_of_the_users_with_a_batch_norm_works_in_a_fast_rmfnet():
    chs_info = standard_info(["C3", "Cz", "C4"])["chs"]
    plain = RMFNet(n_outputs=2, n_times=250, sfreq=250, chs_info=chs_info).eval()
    head = plain.final_layer
    plain.final_layer = torch.nn.Sequential(torch.nn.BatchNorm1d(head.in_features), head).eval()
    x = torch.randn(4, 3, 250, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(speed_up(deepcopy(plain))(x), plain(x), atol=1e-4, rtol=1e-4)
