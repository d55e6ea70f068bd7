"""What Tensor-CSPNet and Graph-CSPNet have in common."""

import torch
from braindecode.models.base import EEGModuleMixin
from torch import Tensor, nn

from mieeg_bench.errors import InputError
from mieeg_bench.signal.band_covariances import SHRINKAGE, BandCovariances

HIDDEN_SIZE = 36
_OUTPUT_SIZE = 22


class CovarianceNetwork(EEGModuleMixin, nn.Module):
    """A float64 network on band covariances. It needs `sfreq`, and trials in microvolts.

    The bands are nine Chebyshev II filters from 4 to 40 Hz. They run forwards from the trial's
    first sample, so the first window holds their transient. For C channels the matrices have size
    C, then 36, then the smaller of C and 22. That is the authors' for 22 channels, and our choice
    otherwise. The batch norm's bias is the exponential of a symmetric matrix, so plain Adam serves.

    Parameters
    ----------
    shrinkage : float
        The share of each covariance that is replaced by a multiple of the identity.
    """

    features_type: type[BandCovariances]
    needs_float64 = True
    n_chans: int
    n_outputs: int
    n_times: int
    sfreq: float

    def __init__(
        self,
        n_chans: int | None = None,
        n_outputs: int | None = None,
        n_times: int | None = None,
        sfreq: float | None = None,
        chs_info: list[dict] | None = None,
        input_window_seconds: float | None = None,
        *,
        shrinkage: float = SHRINKAGE,
    ) -> None:
        super().__init__(n_outputs, n_chans, chs_info, n_times, input_window_seconds, sfreq)
        self.features = self.features_type(shrinkage)
        self.window_counts = list(map(len, self.features.windows(self.n_times, self.sfreq)))
        self._build(min(self.n_chans, _OUTPUT_SIZE))
        self.double()

    def _build(self, output_size: int) -> None:
        """Make the layers, which end in matrices of this size."""
        raise NotImplementedError

    def covariances(self, x: Tensor) -> Tensor:
        """Map trials, or their `features`, to float64 (batch, windows, channels, channels)."""
        given = tuple(x.shape)
        if given[1:] == (self.n_chans, self.n_times):
            x = torch.from_numpy(self.features(x.numpy(force=True), (), self.sfreq)).to(x.device)
        if x.shape[1:] != (self.n_chans, sum(self.window_counts), self.n_chans):
            raise InputError(
                f"{type(self).__name__} takes trials (batch, {self.n_chans}, {self.n_times}) or "
                f"their band covariances, not {given}."
            )
        return x.transpose(1, 2).double()
