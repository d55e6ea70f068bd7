"""A batch norm's running statistics, for layers that compute its output themselves."""

import torch
from torch import Tensor, nn


def running_statistics(norm: nn.BatchNorm1d) -> tuple[Tensor, Tensor]:
    return norm.get_buffer("running_mean"), norm.get_buffer("running_var")


@torch.no_grad()
def track(norm: nn.BatchNorm1d, mean: Tensor, variance: Tensor, count: int) -> None:
    """Update the running statistics as `norm` itself would."""
    if not norm.track_running_stats:
        return
    n_batches = norm.get_buffer("num_batches_tracked").add_(1)
    momentum = 1 / int(n_batches) if norm.momentum is None else norm.momentum
    running_mean, running_variance = running_statistics(norm)
    running_mean.lerp_(mean, momentum)
    running_variance.lerp_(variance * count / (count - 1), momentum)
