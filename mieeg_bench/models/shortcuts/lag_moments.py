"""The batch statistics of filtered signals, without filtering them."""

import torch
from scipy.fft import next_fast_len
from torch import Tensor
from torch.nn.functional import pad

_ROWS = 64  # at a time, so that their spectra stay in the cache


def filtered_moments(x: Tensor, filters: Tensor, padding: tuple[int, int]) -> tuple[Tensor, Tensor]:
    """Return the mean and the variance of each filter's output over all rows and samples.

    `x` is (rows, times) and `filters` is (filters, taps). With the mean m and the covariance S of
    the zero-padded windows of `x`, a filter w gives w·m and w'Sw.
    """
    # In single precision, an offset or a strong stop band would cancel most of the digits.
    weights = filters.double()
    mean, covariance = _window_moments(x, filters.shape[1], padding)
    variance = (weights @ covariance * weights).sum(1).clamp(min=0)
    return (weights @ mean).to(x.dtype), variance.to(x.dtype)


def _window_moments(x: Tensor, taps: int, padding: tuple[int, int]) -> tuple[Tensor, Tensor]:
    """Sum over every window that touches `x`, then take off those that the padding lacks."""
    n_rows, n_times = x.shape
    n_fft = 2 * next_fast_len((n_times + taps) // 2, real=True)
    padded = x.new_zeros(_ROWS, n_fft, dtype=torch.float64)
    total, power = padded.new_zeros(()), padded.new_zeros(n_fft + 2)
    for rows in x.split(_ROWS):
        padded[: len(rows), :n_times] = rows
        spectra = torch.view_as_real(torch.fft.rfft(padded[: len(rows)])).flatten(1)
        total += spectra[:, 0].sum()
        power += spectra.square_().sum(0)
    tap = torch.arange(taps, device=x.device)
    products = torch.fft.irfft(power[::2] + power[1::2])[(tap - tap[:, None]).abs()]
    head_sums, head_products = _first_windows(x[:, :taps], taps, taps - 1 - padding[0])
    tail_sums, tail_products = _first_windows(x[:, -taps:].flip(1), taps, taps - 1 - padding[1])
    count = n_rows * (n_times + sum(padding) - taps + 1)
    mean = (total - head_sums - tail_sums.flip(0)) / count
    return mean, (products - head_products - tail_products.flip(0, 1)) / count - mean.outer(mean)


def _first_windows(x: Tensor, taps: int, n: int) -> tuple[Tensor, Tensor]:
    """Return the sum and the Gram matrix of the first `n` windows that touch `x`."""
    edge = x[:, :n].double()
    zeros = taps - 1, n + 1 - edge.shape[1]
    blocks = pad(edge.T @ edge, 2 * zeros).unfold(0, taps, 1).unfold(1, taps, 1).diagonal()
    return pad(edge.sum(0), zeros).unfold(0, taps, 1)[:n].sum(0), blocks[..., :n].sum(2)
