import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.flop_counter import FlopCounterMode

from mieeg_bench.models.layers.fast import linear


@given(n_rows=st.integers(120, 200), n_in=st.integers(1, 150), n_out=st.integers(1, 150))
def test_values_and_gradients_equal_torchs(n_rows, n_in, n_out):
    torch.manual_seed(0)
    layer = torch.nn.Linear(n_in, n_out)
    x = torch.randn(2, n_in, n_rows).mT.requires_grad_()
    upstream = torch.randn(n_out, n_rows, 2).permute(2, 1, 0)
    results = [
        (out, *torch.autograd.grad(out, [x, *layer.parameters()], upstream))
        for out in (linear(x, layer.weight, layer.bias), layer(x))
    ]
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


def test_rows_of_another_width_are_refused():
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        linear(torch.ones(300, 5), torch.ones(3, 4), torch.ones(3))


def test_its_operations_can_be_counted():
    with FlopCounterMode(display=False) as counter:
        linear(torch.ones(300, 4), torch.ones(3, 4), torch.ones(3))
    assert counter.get_total_flops() == 2 * 300 * 4 * 3
