"""The kernels check no bounds, so each refuses arrays that do not fit before it starts."""

import numpy as np
import pytest
import torch

from mieeg_bench import kernels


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


def test_the_eigensolver_refuses_matrices_that_are_not_square():
    with pytest.raises(ValueError, match="square"):
        kernels.small_matrices.eigh(torch.ones(12, 3, 4).double())
