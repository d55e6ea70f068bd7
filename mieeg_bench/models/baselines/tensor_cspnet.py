"""spd-learn's Tensor-CSPNet behind its authors' filter bank and windows."""

from spd_learn import models
from torch import Tensor, nn

from mieeg_bench.models.baselines.covariance_network import HIDDEN_SIZE, CovarianceNetwork
from mieeg_bench.signal.band_covariances import BANDS, TensorCovariances


class TensorCSPNet(CovarianceNetwork):
    """From "Tensor-CSPNet: A Novel Geometric Deep Learning Framework for Motor Imagery
    Classification". The arguments are those of `CovarianceNetwork`.
    """

    features_type = TensorCovariances

    def _build(self, output_size: int) -> None:
        self.network = models.TensorCSPNet(
            self.n_chans,
            self.n_outputs,
            n_patches=self.window_counts[0],
            n_freqs=len(BANDS),
            dims=(self.n_chans, HIDDEN_SIZE, HIDDEN_SIZE, output_size),
        )
        self.network.cov = nn.Identity()  # its patches are covariances already
        self.final_layer, self.network.final_layers = self.network.final_layers, nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        """Map trials (batch, channels, times), or their `features`, to logits (batch, classes)."""
        by_band = self.covariances(x).unflatten(1, (len(BANDS), -1))
        side_by_side = by_band.transpose(2, 3).flatten(3)  # spd-learn cuts the last axis in patches
        return self.final_layer(self.network(side_by_side)).to(x.dtype)
