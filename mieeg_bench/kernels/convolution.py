"""A long convolution as one complex product per frequency (overlap-save), compiled for the CPU.

Every inner loop runs across the maps, and a block stays in the cache from its spectrum to its
samples. Two consecutive blocks share one transform, as its real and its imaginary part.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import pad

from mieeg_bench.kernels.compiler import Array, compiled
from mieeg_bench.kernels.fft import transform, transform_back
from mieeg_bench.kernels.vectors import WIDTH, load, spread, store, total

_TOGETHER = 3  # pairs of blocks that share one reading of the kernel's spectra


def conv1d_same(x: Tensor, weight: Tensor) -> Tensor:
    """Convolve (batch, inputs, times) with (maps, inputs, taps), and store it maps last."""
    # Short blocks waste work on their overlap, and long ones leave the cache.
    n_fft = 1 << (4 * weight.shape[-1] - 1).bit_length()
    y = _Correlate.apply(_in_vectors(x.mT), _in_vectors(weight.permute(1, 2, 0) / n_fft), n_fft)
    return (y if y.shape[-1] == len(weight) else y[..., : len(weight)]).mT


def _in_vectors(x: Tensor) -> Tensor:
    return pad(x, (0, -x.shape[-1] % WIDTH)).contiguous()


class _Correlate(torch.autograd.Function):
    """Map (batch, times, inputs) and weights (inputs, taps, maps) to (batch, times, maps)."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, n_fft: int) -> Tensor:
        batch, n_times, n_lanes = x.shape
        n_inputs, ctx.taps, n_maps = weight.shape
        n_pairs = -(-n_times // (2 * (n_fft - ctx.taps + 1)))
        angles = torch.arange(n_fft, dtype=torch.float64) * (2 * torch.pi / n_fft)
        roots = torch.stack([angles.cos(), angles.sin()], dim=1).to(x.dtype)
        signal = x.new_zeros(batch * n_pairs, n_fft, 2, n_lanes)
        kernel = x.new_zeros(n_inputs, n_fft, 2, n_maps)
        kernel[:, : ctx.taps, 0] = weight
        blocks = x.new_empty(_TOGETHER, n_fft, 2, n_maps)  # torch aligns it, Numba would not
        y = x.new_empty(batch, n_times, n_maps)
        _forward(*(t.detach().numpy() for t in (x, roots, signal, kernel, blocks, y)), ctx.taps)
        ctx.save_for_backward(roots, signal, kernel)
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_y: Tensor) -> tuple[Tensor | None, Tensor, None]:
        roots, signal, kernel = ctx.saved_tensors
        wanted = ctx.needs_input_grad[0]
        d_x = d_y.new_zeros(len(d_y) if wanted else 0, d_y.shape[1], signal.shape[-1])
        d_kernel = torch.zeros_like(kernel)
        blocks = d_y.new_empty(_TOGETHER, *kernel.shape[1:])
        tensors = d_y.contiguous(), roots, signal, kernel, blocks, d_x, d_kernel
        _backward(*(t.detach().numpy() for t in tensors), ctx.taps)
        return d_x if wanted else None, d_kernel[:, : ctx.taps, 0], None


@compiled
def _forward(
    x: Array, roots: Array, signal: Array, kernel: Array, blocks: Array, y: Array, taps: int
) -> None:
    """Fill in `y`, and leave the spectra in `signal` and `kernel`."""
    n_inputs, n_fft, _, n_maps = kernel.shape
    hop, before, zero = n_fft - taps + 1, (taps - 1) // 2, spread(x.dtype.type(0))
    for c in range(n_inputs):
        transform(kernel[c], roots)
    n_pairs = len(signal) // len(x)
    for first in range(0, len(signal), _TOGETHER):
        pairs = range(first, min(first + _TOGETHER, len(signal)))
        for pair in pairs:
            trial, place = divmod(pair, n_pairs)
            _read(signal[pair], x[trial], 2 * hop * place - before, hop, n_fft)
            transform(signal[pair], roots)
        for f in range(n_fft):
            for pair in pairs:
                for m in range(0, n_maps, WIDTH):
                    real = imag = zero
                    for c in range(n_inputs):
                        a, b = spread(signal[pair, f, 0, c]), spread(signal[pair, f, 1, c])
                        k_real, k_imag = load(kernel, (c, f, 0, m)), load(kernel, (c, f, 1, m))
                        real += a * k_real + b * k_imag
                        imag += b * k_real - a * k_imag
                    store(blocks, (pair - first, f, 0, m), real)
                    store(blocks, (pair - first, f, 1, m), imag)
        for pair in pairs:
            trial, place = divmod(pair, n_pairs)
            transform_back(blocks[pair - first], roots)
            _write(y[trial], blocks[pair - first], 2 * hop * place, hop, hop, False)


@compiled
def _backward(
    d_y: Array,
    roots: Array,
    signal: Array,
    kernel: Array,
    blocks: Array,
    d_x: Array,
    d_kernel: Array,
    taps: int,
) -> None:
    """Add the gradients to `d_kernel`, and to `d_x` unless it is empty."""
    n_inputs, n_fft, _, n_maps = kernel.shape
    hop, before, zero = n_fft - taps + 1, (taps - 1) // 2, spread(d_y.dtype.type(0))
    d_signal = np.zeros((_TOGETHER, n_fft, 2, signal.shape[3]), d_y.dtype)
    n_pairs = len(signal) // len(d_y)
    for first in range(0, len(signal), _TOGETHER):
        count = min(_TOGETHER, len(signal) - first)
        n_wanted = count if len(d_x) else 0
        blocks[:] = 0
        for i in range(count):
            trial, place = divmod(first + i, n_pairs)
            _read(blocks[i], d_y[trial], 2 * hop * place, hop, hop)
            transform(blocks[i], roots)
        for f in range(n_fft):
            for c in range(n_inputs):
                for i in range(n_wanted):
                    real = imag = zero
                    for m in range(0, n_maps, WIDTH):
                        a, b = load(blocks, (i, f, 0, m)), load(blocks, (i, f, 1, m))
                        k_real, k_imag = load(kernel, (c, f, 0, m)), load(kernel, (c, f, 1, m))
                        real += a * k_real - b * k_imag
                        imag += a * k_imag + b * k_real
                    d_signal[i, f, 0, c], d_signal[i, f, 1, c] = total(real), total(imag)
                for m in range(0, n_maps, WIDTH):
                    real, imag = load(d_kernel, (c, f, 0, m)), load(d_kernel, (c, f, 1, m))
                    for i in range(count):
                        a, b = load(blocks, (i, f, 0, m)), load(blocks, (i, f, 1, m))
                        s_real = spread(signal[first + i, f, 0, c])
                        s_imag = spread(signal[first + i, f, 1, c])
                        real += s_real * a + s_imag * b
                        imag += s_imag * a - s_real * b
                    store(d_kernel, (c, f, 0, m), real)
                    store(d_kernel, (c, f, 1, m), imag)
        for i in range(n_wanted):
            trial, place = divmod(first + i, n_pairs)
            transform_back(d_signal[i], roots)
            _write(d_x[trial], d_signal[i], 2 * hop * place - before, hop, n_fft, True)
    for c in range(n_inputs):
        transform_back(d_kernel[c], roots)


@compiled
def _read(block: Array, samples: Array, start: int, hop: int, length: int) -> None:
    """Copy two stretches of (times, lanes), `hop` apart, as far as they lie within the trial."""
    for part in range(2):
        first = start + part * hop
        for t in range(max(first, 0), min(first + length, len(samples))):
            for m in range(0, samples.shape[1], WIDTH):
                store(block, (t - first, part, m), load(samples, (t, m)))


@compiled
def _write(samples: Array, block: Array, start: int, hop: int, length: int, add: bool) -> None:
    """Copy or add in the other direction than `_read`."""
    for part in range(2):
        first = start + part * hop
        for t in range(max(first, 0), min(first + length, len(samples))):
            for m in range(0, samples.shape[1], WIDTH):
                values = load(block, (t - first, part, m))
                store(samples, (t, m), values + load(samples, (t, m)) if add else values)
