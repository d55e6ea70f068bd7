import torch
from hypothesis import given
from hypothesis import strategies as st

from mieeg_bench.models.mbft.layers import TemporalSpatialConv
from mieeg_bench.models.shortcuts.first_layers import merged


@given(n_chans=st.integers(1, 5), length=st.integers(1, 60), n_times=st.integers(1, 700))
def test_the_merged_convolution_equals_its_two_layers_in_turn(n_chans, length, n_times):
    torch.manual_seed(0)
    layer = TemporalSpatialConv(n_chans, 3, length, 2).double()
    x = torch.randn(2, n_chans, n_times, dtype=torch.float64, requires_grad=True)
    results = [
        (out, *torch.autograd.grad(out.sin().sum(), [x, *layer.parameters()]))
        for out in (merged(x, layer.temporal, layer.spatial, padded=True), layer(x))
    ]
    torch.testing.assert_close(*results, rtol=1e-9, atol=1e-9)


def test_the_weights_gradients_are_the_same_when_the_trials_need_none():
    layer, x = TemporalSpatialConv(3, 4, 50, 2), torch.randn(4, 3, 500)
    results = [
        torch.autograd.grad(
            merged(trials, layer.temporal, layer.spatial, padded=True).sin().sum(),
            [*layer.parameters()],
        )
        for trials in (x, x.clone().requires_grad_())
    ]
    torch.testing.assert_close(*results, rtol=0, atol=0)
