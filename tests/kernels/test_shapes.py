"""The kernels check no bounds, so each refuses arrays that do not fit before it starts."""

import numpy as np
import pytest
import torch

from mieeg_bench import kernels
from mieeg_bench.models.spd import EQUAL, exponential


@pytest.mark.parametrize(
    "qkv", [torch.ones(2, 5, 2, 1, 4), torch.ones(2, 5, 3, 4), torch.ones(2, 5, 3, 1, 4).double()]
)
def test_attention_refuses_other_shapes_and_types(qkv):
    with pytest.raises(ValueError, match="tokens, 3, heads, width"):
        kernels.attention.self_attention(qkv, 0.0)


@pytest.mark.parametrize(("n_bins", "n_modes"), [(9, 4), (10, 3)])
def test_mvmd_refuses_a_spectrum_or_centres_that_do_not_fit_the_gains(n_bins, n_modes):
    with pytest.raises(ValueError, match="MVMD needs"):
        kernels.mvmd.settle(np.ones(n_bins), np.zeros((4, 10)), np.zeros(n_modes), 1.0, 0.0, 1)


@pytest.mark.parametrize(
    ("shape", "weight", "message"),
    [((12, 3, 4), None, "square"), ((12, 3, 3), torch.eye(4).double(), "do not fit")],
)
def test_the_jacobi_solver_refuses_matrices_and_weights_that_do_not_fit(shape, weight, message):
    solver = kernels.small_matrices.SmallMatrixFunction
    with pytest.raises(ValueError, match=message):
        solver.apply(torch.ones(shape).double(), exponential, weight, EQUAL)


def test_the_jacobi_solver_refuses_a_function_that_leaves_out_eigenvalues():
    solver, matrices = kernels.small_matrices.SmallMatrixFunction, torch.ones(12, 3, 3).double()
    with pytest.raises(ValueError, match="for each eigenvalue"):
        solver.apply(matrices, lambda e: (e[..., :1], e), None, EQUAL)
