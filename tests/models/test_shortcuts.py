"""The shortcuts against braindecode's own networks."""

import pickle
from copy import deepcopy

import pytest
import torch
from braindecode.models import ATCNet, EEGConformer, EEGNet, ShallowFBCSPNet
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from mieeg_bench.core.trials import TrialInfo
from mieeg_bench.fitting.flops import count_flops
from mieeg_bench.models.shortcuts import speed_up, without_shortcuts
from mieeg_bench.models.shortcuts.lag_moments import filtered_moments
from mieeg_bench.training.networks import NetworkSpec

pytestmark = pytest.mark.filterwarnings("ignore:.*(final_layer_with_constraint|padding='same')")

few, taps = st.integers(1, 3), st.integers(1, 70)
activations, pool_modes = st.sampled_from([nn.ELU, nn.GELU]), st.sampled_from(["mean", "max"])
windows = {
    "filter_time_length": st.integers(1, 26),
    "pool_time_length": st.integers(1, 30),
    "pool_time_stride": st.integers(1, 15),
}
ARGUMENTS = {
    EEGNet: {
        "F1": few,
        "D": few,
        "F2": few,
        "kernel_length": taps,
        "depthwise_kernel_length": st.integers(1, 17),
        "pool1_kernel_size": st.integers(1, 5),
        "pool2_kernel_size": st.integers(1, 8),
        "pool_mode": pool_modes,
        "activation": activations,
        "conv_spatial_max_norm": st.sampled_from([0.1, 10]),
        "final_layer_with_constraint": st.booleans(),
    },
    ATCNet: {
        "conv_block_n_filters": few,
        "conv_block_depth_mult": few,
        "conv_block_kernel_length_1": taps,
        "conv_block_kernel_length_2": st.integers(1, 17),
        "conv_block_pool_size_1": st.integers(1, 4),
        "conv_block_pool_size_2": few,
        "conv_max_norm_const": st.sampled_from([None, 0.6]),
        "n_windows": st.integers(1, 2),
        "tcn_depth": st.just(1),
    },
    ShallowFBCSPNet: windows
    | {
        "n_filters_time": st.integers(2, 4),
        "n_filters_spat": st.integers(2, 4),
        "pool_mode": pool_modes,
        "batch_norm": st.booleans(),
    },
    EEGConformer: windows
    | {
        "n_filters_time": st.sampled_from([4, 6]),
        "num_heads": st.just(2),
        "num_layers": st.just(1),
        "activation": activations,
    },
}
each_network = pytest.mark.parametrize("kind", ARGUMENTS)


def rivals(kind, n_chans=3, n_times=640, **arguments):
    """Return the stock network and a fast copy, with no weight left at a neutral value."""
    torch.manual_seed(0)
    stock = kind(n_chans=n_chans, n_outputs=3, n_times=n_times, **arguments).double()
    for weight in stock.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    return stock, speed_up(deepcopy(stock))


def trials(*shape):
    return torch.randn(shape or (2, 3, 640), dtype=torch.float64) + 2


def step(network, x):
    torch.manual_seed(1)
    network.zero_grad()
    logits = network(x)
    logits.sin().sum().backward()
    gradients = {name: weight.grad for name, weight in network.named_parameters()}
    return logits, gradients, network.state_dict(), torch.get_rng_state()


def assert_same_step(stock, fast, x):
    torch.testing.assert_close(step(fast, x), step(stock, x), rtol=1e-7, atol=1e-8)


def operations(network, x):
    with FlopCounterMode(display=False) as counter:
        network(x)
    return counter.get_total_flops()


@pytest.mark.slow
@each_network
@given(
    data=st.data(),
    n_trials=st.integers(2, 4),
    n_chans=st.integers(1, 5),
    n_times=st.integers(80, 200),
)
def test_logits_gradients_statistics_and_dropout_are_the_stock_networks(
    kind, data, n_trials, n_chans, n_times
):
    if kind is ShallowFBCSPNet:
        n_chans += 1  # braindecode's fails on one channel
    stock, fast = rivals(
        kind, n_chans, n_times, **data.draw(st.fixed_dictionaries(ARGUMENTS[kind]))
    )
    for training, momentum in [(True, 0.7), (True, None), (False, 0.1)]:
        for layer in [*stock.train(training).modules(), *fast.train(training).modules()]:
            if isinstance(layer, nn.BatchNorm2d):
                layer.momentum = momentum
        assert_same_step(stock, fast, trials(n_trials, n_chans, n_times))


@each_network
def test_trials_stored_with_channels_last_give_the_same_step(kind):
    assert_same_step(*rivals(kind), trials(2, 640, 3).mT)


@pytest.mark.parametrize("return_features", [False, True])
def test_conformers_compiled_transformer_gives_the_stock_step_without_its_dropout(return_features):
    stock, fast = rivals(
        EEGConformer, num_layers=2, att_drop_prob=0.0, return_features=return_features
    )
    x = trials(8, 3, 640).float()
    torch.testing.assert_close(step(fast.float(), x), step(stock.float(), x), rtol=1e-3, atol=2e-3)


def test_conformers_cheaper_masks_give_the_stock_mean_and_spread():
    torch.manual_seed(0)
    x, moments = trials(1, 3, 160).float().expand(1000, -1, -1), []
    for network in rivals(EEGConformer, n_times=160, num_layers=1, return_features=True):
        network.float().eval().transformer.train()
        with torch.no_grad():
            moments.append(torch.std_mean(network(x), 0))
    (spread, mean), (fast_spread, fast_mean) = moments
    assert ((fast_mean - mean) / spread).abs().max() < 0.2  # 4.5 standard errors
    assert (fast_spread / spread).mean() == pytest.approx(1, abs=0.01)


@given(n_rows=st.sampled_from([3, 150]), n_times=st.integers(1, 40), n_taps=taps)
def test_the_statistics_hold_for_many_rows_and_for_long_filters(n_rows, n_times, n_taps):
    torch.manual_seed(0)
    x, filters = trials(n_rows, n_times), trials(2, n_taps)
    filtered = torch.conv1d(x[:, None], filters[:, None], padding="same")
    variance, mean = torch.var_mean(filtered, (0, 2), correction=0)
    padding = (n_taps - 1) // 2, n_taps // 2
    torch.testing.assert_close(filtered_moments(x, filters, padding), (mean, variance))


@pytest.mark.parametrize("padding", [(0, 0), (31, 32)])
def test_the_statistics_survive_a_large_offset_in_single_precision(padding):
    torch.manual_seed(0)
    x, filters = torch.randn(6, 300) + 1e4, torch.randn(4, 64)
    filtered = torch.conv1d(
        nn.functional.pad(x.double(), padding)[:, None], filters.double()[:, None]
    )
    variance, mean = torch.var_mean(filtered, (0, 2), correction=0)
    torch.testing.assert_close(
        filtered_moments(x, filters, padding), (mean.float(), variance.float()), rtol=1e-5, atol=0
    )


@each_network
def test_a_built_network_takes_the_shortcut_and_reports_the_stock_operations(kind):
    built = NetworkSpec(kind, {}).build(TrialInfo(("C3", "Cz", "C4"), 250, 640), 3).double().eval()
    stock, x = rivals(kind)[0].eval(), trials()
    assert type(built) is kind
    assert count_flops(built, x) == count_flops(stock, x)
    assert operations(built, x) != operations(stock, x)
    with without_shortcuts(built):
        assert operations(built, x) == operations(stock, x)


@pytest.mark.parametrize("copy", [deepcopy, lambda network: pickle.loads(pickle.dumps(network))])
def test_a_copy_runs_on_its_own_weights(copy):
    stock, fast = rivals(ShallowFBCSPNet)
    copied = copy(fast)
    fast.bnorm.weight.data.zero_()
    assert_same_step(stock, copied, trials())


def test_hooks_on_skipped_layers_are_called():
    _, fast = rivals(EEGNet)
    shapes = []
    fast.bnorm_temporal.register_forward_hook(lambda _, __, maps: shapes.append(maps.shape))
    fast(trials())
    assert shapes == [(2, 8, 3, 641)]


def test_gradients_for_the_trials_can_be_differentiated_again():
    x, results = trials().requires_grad_(), []
    for network in rivals(EEGNet):
        (saliency,) = torch.autograd.grad(network.eval()(x).sum(), x, create_graph=True)
        results.append(torch.autograd.grad(saliency.square().sum(), x))
    torch.testing.assert_close(*results)


@pytest.mark.parametrize(
    "change",
    [
        lambda network: setattr(network, "bnorm_temporal", nn.Tanh()),
        lambda network: setattr(network.conv_temporal, "padding_mode", "reflect"),
        lambda network: setattr(
            network.conv_temporal, "bias", nn.Parameter(torch.ones(8).double())
        ),
        lambda network: network.bnorm_temporal.eval(),
        lambda network: setattr(
            network, "bnorm_temporal", nn.BatchNorm2d(8, affine=False).double()
        ),
        lambda network: setattr(
            network, "bnorm_temporal", nn.BatchNorm2d(8, track_running_stats=False).double().eval()
        ),
    ],
)
def test_later_changes_to_the_layers_take_effect(change):
    stock, fast = rivals(EEGNet)
    change(stock)
    change(fast)
    assert_same_step(stock, fast, trials())


def test_a_subclass_runs_as_written():
    class Rectified(ATCNet):
        def __init__(self, n_chans, n_outputs, n_times):
            super().__init__(n_chans=n_chans, n_outputs=n_outputs, n_times=n_times)
            self.conv_block.bn1 = nn.ReLU()

    assert_same_step(*rivals(Rectified), trials())


@each_network
def test_the_network_runs_on_another_device(kind):
    assert rivals(kind)[1].to("meta")(trials().to("meta")).shape == (2, 3)


@each_network
@pytest.mark.parametrize("n_chans", [2, 5])
def test_trials_with_another_number_of_channels_are_refused(kind, n_chans):
    with pytest.raises(RuntimeError):
        rivals(kind)[1](trials(2, n_chans, 640))
