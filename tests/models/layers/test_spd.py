import numpy as np
import pytest
import torch
from pyriemann.geometry.base import logm
from torch.testing import assert_close

from mieeg_bench.models.layers.spd import expm
from mieeg_bench.models.spd import BiSRe


def with_eigenvalues(*values):
    generator = torch.Generator().manual_seed(0)
    basis = torch.linalg.qr(torch.randn(len(values), len(values), generator=generator).double()).Q
    return basis * torch.tensor(values).double() @ basis.T


def test_exponential_equals_torch():
    matrix = with_eigenvalues(-12, -3, 0.5)
    assert_close(expm(matrix), torch.linalg.matrix_exp(matrix))


def test_the_shared_logarithm_equals_pyriemann_after_the_rectifier():
    matrix = with_eigenvalues(1e-6, 1e-3, 0.7)
    rectified = BiSRe(3, 1e4)(matrix).detach()
    assert torch.linalg.eigvalsh(rectified)[0] == pytest.approx(np.log1p(np.exp(0.01)) / 1e4, 1e-3)
    assert_close(BiSRe(3, 1e4, logarithm=True)(matrix), torch.tensor(logm(rectified.numpy())))


def test_a_singular_map_still_gives_a_finite_logarithm():
    layer = BiSRe(3, 1e4, logarithm=True)
    layer.offset.data = -torch.eye(3)
    assert layer(with_eigenvalues(1, 2, 3)).isfinite().all()


@pytest.mark.parametrize("values", [(0.1, 0.2, 0.7), (0.2, 0.2, 0.6), (0.3, 0.3, 0.3)])
@pytest.mark.parametrize("function", [expm, BiSRe(3, 5.0), BiSRe(3, 5.0, logarithm=True)])
def test_gradients_equal_finite_differences_at_repeated_eigenvalues_too(function, values):
    matrix = with_eigenvalues(*values).requires_grad_()
    assert torch.autograd.gradcheck(lambda m: function((m + m.T) / 2), matrix)


def test_one_matrix_never_changes_the_gradient_of_another():
    def first_gradient(scale):
        batch = torch.stack([with_eigenvalues(1e-4, 2e-4, 0.5), scale * with_eigenvalues(1, 2, 3)])
        BiSRe(3, 1e4, logarithm=True)(batch.requires_grad_())[0, 0, 1].backward()
        return batch.grad[0]

    assert_close(first_gradient(1e12), first_gradient(1), rtol=0, atol=0)
