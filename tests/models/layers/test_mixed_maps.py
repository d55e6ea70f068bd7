import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from mieeg_bench.models.layers.fast import mixed_maps


@given(st.integers(1, 4), st.integers(1, 40), st.sampled_from([5, 32, 64]))
def test_the_sum_and_its_gradients_equal_torchs_products(n_regions, n_times, n):
    torch.manual_seed(0)
    maps = torch.randn(n_regions, 2, n_times, n, requires_grad=True)
    matrices = torch.randn(n_regions, 2, n, n, requires_grad=True)
    gradient = torch.randn(2, n_times, n)
    sums = mixed_maps(maps.unbind(), matrices.unbind()), (maps @ matrices).sum(0)
    ours, theirs = ([y, *torch.autograd.grad(y, (maps, matrices), gradient)] for y in sums)
    assert_close(ours, theirs, rtol=1e-4, atol=1e-4)
