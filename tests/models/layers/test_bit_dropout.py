import pytest
import torch

from mieeg_bench.models.layers.fast import BitDropout


@pytest.mark.parametrize("rate", [0.01, 0.25, 0.5, 0.9])
def test_elements_drop_independently_at_the_rate_and_the_rest_are_scaled(rate):
    torch.manual_seed(0)
    output = BitDropout(rate)(torch.ones(100_000, 4))
    dropped = (output == 0).double()
    # The columns are neighbours, whose places differ in their last bits only.
    assert dropped.mean(0).tolist() == pytest.approx([rate] * 4, abs=0.006)
    assert (dropped.T.corrcoef() - torch.eye(4)).abs().max() < 0.015
    assert output[output != 0].unique().item() == pytest.approx(1 / (1 - rate), rel=1e-4)


def test_masks_follow_torchs_seed_and_change_between_calls():
    dropout, x = BitDropout(0.5), torch.ones(7, 11)
    torch.manual_seed(1)
    first, second = dropout(x), dropout(x)
    torch.manual_seed(1)
    assert torch.equal(dropout(x), first)
    assert not torch.equal(first, second)


def test_evaluation_drops_nothing():
    x = torch.ones(100)
    assert torch.equal(BitDropout(0.5).eval()(x), x)


def test_successive_masks_are_independent():
    torch.manual_seed(0)
    masks = torch.stack([BitDropout(0.5)(torch.ones(100_000)) for _ in range(20)])
    assert (masks.corrcoef() - torch.eye(20)).abs().max() < 0.015


def test_the_gradient_passes_the_same_mask_in_any_layout():
    x = torch.ones(30, 20).T.requires_grad_()
    output, upstream = BitDropout(0.3)(x), torch.randn(30, 20).T
    assert torch.equal(torch.autograd.grad(output, x, upstream)[0], output * upstream)
