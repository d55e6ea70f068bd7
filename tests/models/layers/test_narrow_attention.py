import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mieeg_bench.models.layers.fast import bit_dropout, self_attention


def formula(qkv, mask=1):
    q, k, v = qkv.double().unbind(2)
    scores = torch.einsum("bihd,bjhd->bhij", q, k) / q.shape[-1] ** 0.5
    return torch.einsum("bhij,bjhd->bihd", scores.softmax(-1) * mask, v)


@pytest.mark.parametrize("width", [1, 2, 4, 8, 16, 20])
@given(n_tokens=st.integers(1, 100), n_heads=st.integers(1, 3), seed=st.integers(0, 99))
def test_attention_and_its_gradient_equal_the_formula(width, n_tokens, n_heads, seed):
    torch.manual_seed(seed)
    qkv = torch.randn(2, n_tokens, 3, n_heads, width, requires_grad=True)
    upstream = torch.randn(2, n_heads, n_tokens, width).transpose(1, 2)
    results = [
        (out, *torch.autograd.grad(out, qkv, upstream))
        for out in (self_attention(qkv), formula(qkv).float())
    ]
    torch.testing.assert_close(*results, rtol=1e-5, atol=1e-5)


def test_scores_beyond_the_range_of_exp_give_the_right_output():
    torch.manual_seed(0)
    qkv = torch.randn(2, 50, 3, 2, 2)
    qkv[:, :, :2] *= 15
    output = self_attention(qkv.requires_grad_())
    torch.testing.assert_close(output, formula(qkv).float(), rtol=0, atol=1e-3)
    assert torch.autograd.grad(output.sum(), qkv)[0].isfinite().all()


def test_nan_shows_in_its_own_trial_only():
    qkv = torch.ones(2, 10, 3, 1, 2)
    qkv[0, 3, 1] = torch.nan
    output = self_attention(qkv)
    assert output[0].isnan().all()
    assert output[1].isfinite().all()


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_takes_weights_at_its_rate_and_scales_the_rest(rate):
    torch.manual_seed(0)
    qkv = torch.randn(40, 16, 3, 10, 16)
    qkv[:, :, 2] = torch.eye(16)[:, None]  # these values make the output show the weights
    factors = self_attention(qkv, rate) / self_attention(qkv)
    assert (factors == 0).float().mean() == pytest.approx(rate, abs=0.006)
    kept = factors[factors != 0]
    torch.testing.assert_close(kept, torch.full_like(kept, 1 / (1 - rate)))


def test_the_gradient_under_dropout_equals_the_formulas_with_the_same_mask():
    qkv, upstream = torch.randn(2, 21, 3, 3, 4, requires_grad=True), torch.randn(2, 21, 3, 4)
    torch.manual_seed(0)
    mask = bit_dropout(torch.ones(2, 3, 21, 32), 0.5)[..., :21].mT
    torch.manual_seed(0)
    results = [
        (out, *torch.autograd.grad(out, qkv, upstream))
        for out in (self_attention(qkv, 0.5), formula(qkv, mask).float())
    ]
    torch.testing.assert_close(*results, rtol=1e-5, atol=1e-5)
