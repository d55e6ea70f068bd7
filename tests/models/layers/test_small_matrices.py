from unittest.mock import patch

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from mieeg_bench import kernels
from mieeg_bench.fitting.flops import count_flops
from mieeg_bench.models import spd
from mieeg_bench.models.layers.spd import bisre, expm, linalg_for


class BiSRe(spd.BiSRe):
    """The layer as `speed_up` runs it."""

    def forward(self, matrices):
        return bisre(self, matrices)


def positive_definite(*shape, decades=5):
    torch.manual_seed(0)
    basis = torch.linalg.qr(torch.randn(*shape, shape[-1]).double()).Q
    matrices = basis * 10 ** (-decades * torch.rand(*shape).double())[..., None, :] @ basis.mT
    assert linalg_for(matrices) is kernels.small_matrices
    return matrices


@given(
    st.integers(12, 40), st.integers(1, 32), st.sampled_from([0, 5]), st.sampled_from([(), (2,)])
)
def test_a_batch_gives_the_values_and_gradients_of_lapack_on_each_trial(n, size, decades, stack):
    matrices = positive_definite(n, 2, size, decades=decades).requires_grad_()
    layer = BiSRe(size, 1e4, 0.1, stack, logarithm=True).double()
    layer.offset.data.normal_(std=0.02 * decades)  # with 0 decades, all eigenvalues are repeated
    together, alone = layer(matrices), torch.cat([layer(one) for one in matrices.split(1)])
    assert_close(together, alone, rtol=0, atol=1e-9)
    inputs, gradient = (matrices, layer.offset), torch.randn_like(alone)
    assert_close(
        *(torch.autograd.grad(y, inputs, gradient) for y in (together, alone)), rtol=1e-6, atol=1e-6
    )


def test_the_exponential_of_a_batch_and_its_gradient_equal_torchs():
    free = (positive_definite(20, 7) - 0.3).requires_grad_()
    ours, theirs = (function(free + free.mT) for function in (expm, torch.linalg.matrix_exp))
    assert_close(ours, theirs)
    gradient = torch.randn_like(ours)
    assert_close(*(torch.autograd.grad(y, free, gradient) for y in (ours, theirs)))


def test_a_batch_counts_as_many_operations_as_its_matrices_one_by_one():
    layer, matrices = BiSRe(6, 1e4), positive_definite(16, 6)
    assert count_flops(layer, matrices) == 16 * count_flops(layer, matrices[:1]) > 0


@pytest.mark.parametrize("entry", [50.0, torch.nan, torch.inf])
def test_a_matrix_changes_no_digit_of_the_others_and_never_hides_a_nan(entry):
    matrices = positive_definite(16, 9)
    before = expm(matrices)
    matrices[0, 3, 1] = matrices[0, 1, 3] = entry
    after = expm(matrices)
    assert torch.equal(after[1:], before[1:])
    assert after[0].isfinite().all() == (entry == 50)


def awkward_matrices(size):
    torch.manual_seed(size)
    free, steps = torch.randn(size, size).double(), torch.arange(size).double()
    basis, identity = torch.linalg.qr(free).Q, torch.eye(size).double()
    neighbours = torch.ones(size - 1).double().diag(1)
    return torch.stack(
        [
            0 * identity,
            identity,
            free[0].diag(),
            torch.ones_like(free),
            free + free.T,
            1e-100 * (free + free.T),
            1e100 * (free + free.T),
            identity + 1e-15 * (free + free.T),
            neighbours + neighbours.T,
            (steps - size // 2).abs().diag() + neighbours + neighbours.T,  # Wilkinson's
            (free + free.T) * (steps[:, None] % 3 == steps % 3),
            *((free + free.T) * torch.outer(d, d) for d in (0.1**steps, 0.1 ** steps.flip(0))),
            basis * (steps % 2) @ basis.T,
            basis * 0.5**steps @ basis.T,
            free[:, :1] @ free[:, :1].T,
            -free @ free.T,
        ]
    )


@pytest.mark.parametrize("size", [1, 2, 3, 5, 21, 64, 128])
def test_the_eigensolver_is_as_exact_as_lapack_on_awkward_matrices(size):
    matrices = awkward_matrices(size)
    values, vectors = kernels.small_matrices.eigh(matrices)
    exact = torch.linalg.eigvalsh(matrices)
    limit = 1e-12 * exact.abs().amax(1, keepdim=True)
    assert ((values.sort().values - exact).abs() <= limit).all()
    assert ((vectors * values[:, None] @ vectors.mT - matrices).abs().amax(2) <= limit).all()
    assert (vectors.mT @ vectors - torch.eye(size)).abs().max() < 1e-13


@pytest.mark.parametrize("low_trial", [None, 0, 13])
def test_a_layer_decomposes_only_if_some_eigenvalue_needs_lifting(low_trial):
    matrices, layer = positive_definite(14, 6, decades=1), BiSRe(6, 1e4, 0.1).double()
    layer.offset.data.normal_(std=0.1)
    if low_trial is not None:
        matrices[low_trial] *= 1e-3
    inputs, solver = (matrices.requires_grad_(), layer.offset), kernels.small_matrices
    with patch.object(solver, "eigh", wraps=solver.eigh) as eigh:
        ours = layer(matrices)
    assert eigh.called == (low_trial is not None)
    values, vectors = torch.linalg.eigh(layer.weight @ matrices @ layer.weight.T)
    lifted = torch.logaddexp(1e4 * values, torch.zeros(())) / 1e4 + 1e-8
    plain, gradient = vectors * lifted[:, None] @ vectors.mT, torch.randn_like(ours)
    assert_close(ours, plain, rtol=0, atol=1e-13)
    assert_close(*(torch.autograd.grad(y, inputs, gradient) for y in (ours, plain)))
