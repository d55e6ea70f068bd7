import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mieeg_bench.models.layers.fast_linear import FastLinear


@given(n_rows=st.integers(0, 150), n_in=st.integers(1, 150), n_out=st.integers(1, 150))
def test_values_and_gradients_equal_torchs(n_rows, n_in, n_out):
    torch.manual_seed(0)
    layer = FastLinear(n_in, n_out)
    x = torch.randn(2, n_in, n_rows).mT.requires_grad_()
    upstream = torch.randn(n_out, n_rows, 2).permute(2, 1, 0)
    results = [
        (out, *torch.autograd.grad(out, [x, *layer.parameters()], upstream))
        for out in (layer(x), torch.nn.functional.linear(x, layer.weight, layer.bias))
    ]
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


def test_rows_of_another_width_are_refused():
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        FastLinear(4, 3)(torch.ones(2, 5))
