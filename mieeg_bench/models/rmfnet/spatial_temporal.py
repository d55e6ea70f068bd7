"""A spatial convolution, its batch norm and a temporal convolution, run as one convolution."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from mieeg_bench.models.layers.fast import long_conv1d, running_statistics, track


class SpatialTemporalConv(nn.Module):
    """Compute `temporal(norm(spatial(x)))` without building the maps between them.

    All three are linear once the norm's statistics are known, and those follow from the channels'
    mean and covariance. The merged kernel reads the few channels in place of the many maps.
    """

    def __init__(self, n_chans: int, n_maps: int, taps: int) -> None:
        super().__init__()
        self.spatial = nn.Conv1d(n_chans, n_maps, 1, bias=False)
        self.norm = nn.BatchNorm1d(n_maps)
        self.temporal = nn.Conv1d(n_maps, n_maps, taps, padding="same", bias=False)

    def forward(self, x: Tensor) -> Tensor:
        """Map (batch, channels, times) to (batch, maps, times)."""
        filters = self.spatial.weight[..., 0]
        if self.norm.training:
            mean, variance = _map_statistics(x, filters)
            track(self.norm, mean, variance, count=x.shape[0] * x.shape[2])
        else:
            mean, variance = running_statistics(self.norm)
        scale = self.norm.weight * torch.rsqrt(variance + self.norm.eps)
        shift = self.norm.bias - scale * mean
        # The shift rides on a channel of ones, since it must end where the zero padding starts.
        mixing = torch.cat([scale[:, None] * filters, shift[:, None]], dim=1)
        return long_conv1d(pad(x, (0, 0, 0, 1), value=1.0), mixing.T @ self.temporal.weight)


def _map_statistics(x: Tensor, filters: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean and the variance of `filters @ x` over batch and time."""
    # Neighbouring electrodes are nearly equal, so their covariances cancel. MPS lacks float64.
    precise = torch.float32 if x.is_mps else torch.float64
    samples, filters = x.transpose(0, 1).flatten(1).to(precise), filters.to(precise)
    mean = samples.mean(dim=1)
    centred = samples - mean[:, None]
    covariance = centred @ centred.T / samples.shape[1]
    variance = (filters @ covariance * filters).sum(dim=1).clamp(min=0)
    return (filters @ mean).to(x.dtype), variance.to(x.dtype)
