"""A long filter for each map, by FFT."""

from typing import Any

import torch
from scipy.fft import next_fast_len
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.fft import irfft, rfft
from torch.nn.functional import pad


def depthwise_conv1d(x: Tensor, filters: Tensor, padding: tuple[int, int]) -> Tensor:
    """Correlate zero-padded `x` (batch, maps, times) with `filters` (maps, taps), map by map."""
    return _Correlate.apply(x, filters, padding)


class _Correlate(torch.autograd.Function):
    """Written out, since autograd takes the gradient of a real FFT by a complex one."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, filters: Tensor, padding: tuple[int, int]) -> Tensor:
        n_times, taps = x.shape[-1], filters.shape[-1]
        n_fft = 2 * next_fast_len((n_times + sum(padding) + 1) // 2, real=True)
        signal = rfft(pad(x, (padding[0], n_fft - n_times - padding[0])))
        response = rfft(filters, n_fft)
        ctx.save_for_backward(signal, response)
        ctx.sizes = n_fft, padding[0], n_times, taps
        return irfft(signal * response.conj())[..., : n_times + sum(padding) - taps + 1]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        signal, response = ctx.saved_tensors
        n_fft, before, n_times, taps = ctx.sizes
        spectra = rfft(grad, n_fft)
        grad_x = irfft(spectra * response)[..., before : before + n_times]
        return grad_x, irfft(spectra.conj_physical_().mul_(signal).sum(0))[:, :taps], None
