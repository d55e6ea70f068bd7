"""The batch statistics of filtered signals, without filtering them."""

import torch
from torch import Tensor
from torch.nn.functional import pad

_BLOCK = 32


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
    n_rows, n_times = x.shape
    length = n_times + sum(padding)
    n_windows, width = length - taps + 1, _BLOCK + taps - 1
    padded = x.new_zeros(n_rows, length + -length % _BLOCK + taps - 1, dtype=torch.float64)
    padded[:, padding[0] : padding[0] + n_times] = x
    # The band of the Gram matrix, block by block: products[t, lag] sums x[t] x[t + lag] over rows.
    gram = torch.stack(
        [part[:, :_BLOCK].T @ part for part in padded.unfold(1, width, _BLOCK).unbind(1)]
    )
    products = gram.flatten(1).unfold(1, taps, width + 1).flatten(0, 1)
    # Tap j sees samples j to j + n_windows - 1.
    running = pad(
        torch.column_stack([products, padded.sum(0)[: len(products)]]).cumsum(0), (0, 0, 1, 0)
    )
    means = (running[n_windows : n_windows + taps] - running[:taps]) / (n_rows * n_windows)
    tap = torch.arange(taps, device=x.device)
    second = means[torch.minimum(tap, tap[:, None]), (tap - tap[:, None]).abs()]
    return means[:, -1], second - means[:, -1].outer(means[:, -1])
