"""A long convolution as one complex matrix product for each frequency (overlap-save)."""

from math import ceil
from typing import Any

import torch
from scipy.fft import irfft, next_fast_len, rfft
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import pad

_BLOCK_TAPS = 4  # short blocks waste work on their overlap, and long ones leave the cache


def block_conv1d(x: Tensor, weight: Tensor) -> Tensor:
    """Convolve (batch, inputs, times) with (maps, inputs, taps), as `padding="same"` does.

    It runs on the CPU. The result (batch, maps, times) is stored maps last.
    """
    n_times, taps = x.shape[-1], weight.shape[-1]
    n_blocks = ceil(n_times / (_BLOCK_TAPS * taps))
    hop = ceil(n_times / n_blocks)
    padded = pad(x, ((taps - 1) // 2, taps // 2 + n_blocks * hop - n_times))
    blocks = padded.unfold(2, hop + taps - 1, hop).permute(0, 2, 3, 1).flatten(0, 1)
    maps = _Correlate.apply(blocks, weight.permute(1, 2, 0))
    return maps.view(len(x), -1, len(weight))[:, :n_times].mT


class _Correlate(torch.autograd.Function):
    """Map (blocks, samples, inputs) and (inputs, taps, maps) to (blocks, samples − taps + 1, maps).

    The FFT is SciPy's, which transforms several maps at once and is faster here than torch's.
    """

    @staticmethod
    def forward(ctx: Any, blocks: Tensor, weight: Tensor) -> Tensor:
        n_samples, taps = blocks.shape[1], weight.shape[1]
        n_fft = next_fast_len(n_samples, real=True)
        signal, response = _spectra(blocks, n_fft), _spectra(weight, n_fft)
        ctx.save_for_backward(signal, response)
        ctx.sizes = n_fft, n_samples, taps
        return _filtered(signal, response.conj_physical(), n_fft, n_samples - taps + 1)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor]:
        signal, response = ctx.saved_tensors
        n_fft, n_samples, taps = ctx.sizes
        spectra, d_blocks = _spectra(gradient, n_fft), None
        if ctx.needs_input_grad[0]:
            d_blocks = _filtered(spectra, response.transpose(0, 2), n_fft, n_samples)
        return d_blocks, _filtered(signal.transpose(0, 2), spectra.conj_physical_(), n_fft, taps)


def _spectra(samples: Tensor, n_fft: int) -> Tensor:
    return torch.from_numpy(rfft(samples.numpy(force=True), n_fft, axis=1))


def _filtered(left: Tensor, right: Tensor, n_fft: int, n_samples: int) -> Tensor:
    """Multiply spectra (i, frequencies, k) and (k, frequencies, j), and return (i, samples, j)."""
    product = left.new_empty(len(left), *right.shape[1:])
    torch.bmm(left.transpose(0, 1), right.transpose(0, 1), out=product.transpose(0, 1))
    return torch.from_numpy(irfft(product.numpy(), n_fft, axis=1))[:, :n_samples].contiguous()
