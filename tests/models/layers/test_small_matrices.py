import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from mieeg_bench.fitting.flops import count_flops
from mieeg_bench.models import spd
from mieeg_bench.models.layers.spd import are_small_and_many, expm, matrix_function


class BiSRe(spd.BiSRe):
    """The layer as `speed_up` runs it."""

    def forward(self, matrices):
        return matrix_function(matrices, self.rectify, self.weight)


def positive_definite(*shape, decades=5):
    torch.manual_seed(0)
    basis = torch.linalg.qr(torch.randn(*shape, shape[-1]).double()).Q
    matrices = basis * 10 ** (-decades * torch.rand(*shape).double())[..., None, :] @ basis.mT
    assert are_small_and_many(matrices)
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


@given(st.integers(12, 40), st.integers(1, 22), st.sampled_from([0, 0.02, 1]))
def test_layers_that_start_from_the_last_ones_eigenvectors_give_lapacks_values(n, size, spread):
    matrices = positive_definite(n, size, decades=2).requires_grad_()
    layers = torch.nn.Sequential(*(BiSRe(size, 10.0) for _ in range(3))).double()
    for layer in layers:
        layer.offset.data.normal_(std=spread / size)
    together, alone = layers(matrices), torch.cat([layers(one) for one in matrices.split(1)])
    assert hasattr(together.grad_fn, "eigenvectors")
    assert_close(together, alone, rtol=0, atol=1e-11)
    assert_close(*(torch.autograd.grad(y.square().sum(), matrices) for y in (together, alone)))
