"""A long convolution as one complex matrix product per frequency (overlap-save)."""

import math
from typing import Any

import torch
from scipy.fft import next_fast_len
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import pad

# Short blocks waste work on their overlap, and long ones on the spectra of the weights.
_MAX_BLOCK = 512


def block_fft_conv1d(x: Tensor, weight: Tensor) -> Tensor:
    """Return `conv1d(x, weight, padding="same")`.

    `x` is (batch, inputs, times) and `weight` is (outputs, inputs, taps).
    """
    n_times, overlap = x.shape[-1], weight.shape[-1] - 1
    n_blocks = math.ceil(n_times / _MAX_BLOCK)
    hop = math.ceil(n_times / n_blocks)
    before = overlap // 2
    padded = pad(x, (before, n_blocks * hop + overlap - before - n_times))
    blocks = padded.unfold(-1, hop + overlap, hop).transpose(1, 2)
    out = _CorrelateBlocks.apply(blocks, weight)
    return out if out.shape[-1] == n_times else out[..., :n_times]


class _CorrelateBlocks(torch.autograd.Function):
    """Map overlapping blocks (batch, blocks, inputs, samples) to (batch, outputs, times).

    The backward pass is written out because autograd's copies the large maps several more times.
    """

    @staticmethod
    def forward(ctx: Any, blocks: Tensor, weight: Tensor) -> Tensor:
        batch, n_blocks, _, length = blocks.shape
        n_outputs, _, taps = weight.shape
        hop, n_fft = length - taps + 1, next_fast_len(length, real=True)
        signal = _spectra(blocks.flatten(0, 1), n_fft)
        kernel = _spectra(weight, n_fft)
        ctx.save_for_backward(signal, kernel)
        ctx.sizes = n_blocks, hop, taps, n_fft
        out = _samples(signal @ kernel.mH, n_fft, hop).unflatten(0, (batch, n_blocks))
        return out.transpose(1, 2).reshape(batch, n_outputs, n_blocks * hop)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        signal, kernel = ctx.saved_tensors
        n_blocks, hop, taps, n_fft = ctx.sizes
        padded = pad(grad.unflatten(-1, (n_blocks, hop)).transpose(1, 2), (0, n_fft - hop))
        spectra = _spectra(padded.flatten(0, 1), n_fft)
        grad_blocks = _samples(spectra @ kernel, n_fft, hop + taps - 1)
        grad_weight = _samples((signal.mH @ spectra).mH, n_fft, taps)
        return grad_blocks.unflatten(0, (-1, n_blocks)), grad_weight


def _spectra(x: Tensor, n_fft: int) -> Tensor:
    """Map (rows, columns, samples) to one matrix per frequency, (frequencies, rows, columns)."""
    # As a plain 2-D transpose, the copy runs in cache-sized tiles.
    return torch.fft.rfft(x, n_fft).flatten(0, 1).T.contiguous().unflatten(1, x.shape[:2])


def _samples(spectra: Tensor, n_fft: int, length: int) -> Tensor:
    """Undo `_spectra`, and keep the first `length` samples."""
    return torch.fft.irfft(spectra.permute(1, 2, 0), n_fft)[..., :length]
