import copy

import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from mieeg_bench.models import RMFNet
from mieeg_bench.models.shortcuts.layer_routes import LAYER_ROUTES


def norm_activation(x, norm, activation):
    routes = LAYER_ROUTES[RMFNet]
    return routes[nn.ELU](activation, routes[nn.BatchNorm1d](norm, x))


@given(st.integers(1, 70), st.integers(20, 200), st.sampled_from([0.1, None]), st.booleans())
def test_values_gradients_and_statistics_equal_torchs(n_maps, n_times, momentum, training):
    torch.manual_seed(0)
    norm = nn.BatchNorm1d(n_maps, momentum=momentum).train(training)
    for parameter in norm.parameters():
        nn.init.normal_(parameter)
    exact = copy.deepcopy(norm).double()
    x = (20 + 3 * torch.randn(3, n_maps, n_times)).requires_grad_()
    gradient = torch.randn_like(x)
    ours, theirs = norm_activation(x, norm, nn.ELU()), nn.functional.elu(exact(x.double()))
    assert_close(
        [ours, torch.autograd.grad(ours, [x, *norm.parameters()], gradient), norm.state_dict()],
        [
            theirs,
            torch.autograd.grad(theirs, [x, *exact.parameters()], gradient),
            exact.state_dict(),
        ],
        rtol=1e-4,
        atol=1e-4,
        check_dtype=False,
    )


def test_a_nan_reaches_the_output():
    x = torch.ones(2, 1, 5)
    x[0, 0, 0] = torch.nan
    assert norm_activation(x, nn.BatchNorm1d(1), nn.ELU()).isnan().all()
