import pytest
import torch

from mieeg_bench.models import MBFT
from mieeg_bench.models.shortcuts import speed_up


def bit_dropout(rate):
    return speed_up(MBFT(1, 2, 40, branches=["low"], drop_prob=rate)).initial_features.dropout


@pytest.mark.parametrize("rate", [0.01, 0.25, 0.5, 0.9])
def test_elements_drop_independently_at_the_rate_and_the_rest_are_scaled(rate):
    torch.manual_seed(0)
    output = bit_dropout(rate)(torch.ones(100_000, 4))
    dropped = (output == 0).double()
    # The columns are neighbours, whose places differ in their last bits only.
    assert dropped.mean(0).tolist() == pytest.approx([rate] * 4, abs=0.006)
    assert (dropped.T.corrcoef() - torch.eye(4)).abs().max() < 0.015
    assert output[output != 0].unique().item() == pytest.approx(1 / (1 - rate), rel=1e-4)


def test_masks_follow_torchs_seed_and_change_between_calls():
    dropout, x = bit_dropout(0.5), torch.ones(7, 11)
    torch.manual_seed(1)
    first, second = dropout(x), dropout(x)
    torch.manual_seed(1)
    assert torch.equal(dropout(x), first)
    assert not torch.equal(first, second)


def test_evaluation_drops_nothing():
    x = torch.ones(100)
    assert torch.equal(bit_dropout(0.5).eval()(x), x)


def test_successive_masks_are_independent():
    torch.manual_seed(0)
    dropout = bit_dropout(0.5)
    masks = torch.stack([dropout(torch.ones(100_000)) for _ in range(20)])
    assert (masks.corrcoef() - torch.eye(20)).abs().max() < 0.015


def test_the_gradient_passes_the_same_mask_in_any_layout():
    x = torch.ones(30, 20).T.requires_grad_()
    output, upstream = bit_dropout(0.3)(x), torch.randn(30, 20).T
    assert torch.equal(torch.autograd.grad(output, x, upstream)[0], output * upstream)
