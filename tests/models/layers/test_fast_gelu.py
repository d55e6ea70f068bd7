import torch

from mieeg_bench.models.layers.fast import FastGELU


def test_values_and_slopes_equal_those_in_double_precision():
    x = torch.cat([torch.linspace(-12, 12, 10_001), torch.tensor([-1e6, 1e6, torch.nan])])
    results = [
        (out, *torch.autograd.grad(out.sum(), x))
        for out in (FastGELU()(x.requires_grad_()), torch.nn.functional.gelu(x.double()).float())
    ]
    torch.testing.assert_close(*results, rtol=2e-7, atol=5e-7, equal_nan=True)
