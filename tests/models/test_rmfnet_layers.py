import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from mieeg_bench.models.layers.fast import elu, long_conv1d
from mieeg_bench.models.rmfnet.layers import Pointwise, SpatialTemporalConv
from mieeg_bench.models.rmfnet.network import RMFNet
from mieeg_bench.models.shortcuts.first_layers import merged_with_norm
from mieeg_bench.models.shortcuts.layer_routes import LAYER_ROUTES


def assert_same_values_and_gradients(fast, plain, inputs):
    assert_close(fast, plain)
    grad = torch.randn_like(plain)
    assert_close(torch.autograd.grad(fast, inputs, grad), torch.autograd.grad(plain, inputs, grad))


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@given(st.integers(1, 3), st.integers(1, 4), st.integers(1, 1700), st.integers(1, 70))
def test_the_block_convolution_equals_conv1d(batch, n_inputs, n_times, taps):
    torch.manual_seed(0)
    x = torch.randn(batch, n_inputs, n_times, dtype=torch.float64, requires_grad=True)
    weight = torch.randn(3, n_inputs, taps, dtype=torch.float64, requires_grad=True)
    plain = torch.nn.functional.conv1d(x, weight, padding="same")
    assert_same_values_and_gradients(long_conv1d(x, weight), plain, (x, weight))


def test_the_fast_elu_equals_torchs():
    x = torch.tensor([-200, -3, -1e-6, 0, 1e-6, 2, 200], requires_grad=True)
    assert_same_values_and_gradients(elu(x), torch.nn.functional.elu(x), x)


def test_the_merged_convolution_stays_accurate_on_nearly_equal_channels_with_an_offset():
    torch.manual_seed(0)
    layer = SpatialTemporalConv(2, 8, 63)
    layer.spatial.weight.data[0, :, 0] = torch.tensor([0.5, -0.5])
    exact = copy.deepcopy(layer).double()
    x = 100 + 50 * torch.randn(4, 1, 300) + torch.randn(4, 2, 300)
    expected = exact.temporal(exact.norm(exact.spatial(x.double())))
    assert_close(merged_with_norm(x, *layer), expected.float(), rtol=0, atol=1e-4)


def test_the_block_convolution_equals_conv1d_with_many_inputs_and_maps():
    torch.manual_seed(0)
    x = torch.randn(2, 19, 500, dtype=torch.float64, requires_grad=True)
    weight = torch.randn(35, 19, 63, dtype=torch.float64, requires_grad=True)
    plain = torch.nn.functional.conv1d(x, weight, padding="same")
    assert_same_values_and_gradients(long_conv1d(x, weight), plain, (x, weight))


@pytest.mark.parametrize("bias", [False, True])
def test_the_pointwise_product_equals_conv1d(bias):
    layer, x = Pointwise(5, 3, bias).double(), torch.randn(2, 5, 9, dtype=torch.float64)
    plain = torch.nn.functional.conv1d(x, layer.weight, layer.bias)
    fast = LAYER_ROUTES[RMFNet][Pointwise](layer, x)
    assert_same_values_and_gradients(fast, plain, list(layer.parameters()))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_the_block_convolution_takes_half_precision(dtype):
    x, weight = torch.randn(2, 3, 40).to(dtype), torch.randn(4, 3, 5).to(dtype)
    assert_close(long_conv1d(x, weight), torch.nn.functional.conv1d(x, weight, padding=2))
