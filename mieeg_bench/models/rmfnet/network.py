"""RMF-Net, the regional multi-mode fusion network."""

from collections.abc import Sequence
from itertools import chain
from numbers import Real
from typing import Any

import torch
from braindecode.models.base import EEGModuleMixin
from torch import Tensor, nn

from mieeg_bench.errors import InputError
from mieeg_bench.models.checks import check_length
from mieeg_bench.models.hooks import record
from mieeg_bench.models.rmfnet.layers import (
    N_MAPS,
    POOL,
    CrossRegionFusion,
    ModeFilter,
    RegionBranch,
)
from mieeg_bench.signal.mvmd import ALPHA, MAX_ITER, N_MODES, TOL
from mieeg_bench.signal.region_modes import RegionModes
from mieeg_bench.signal.regions import Regions, assign_regions

# What `attention_weights` calls each kind of weights, and the layer that gives them.
_ATTENTIONS = {"modes": "mode_attention", "fusion": "adaptive_fusion", "excitation": "excitation"}


class RMFNet(EEGModuleMixin, nn.Module):
    """Regional multi-mode fusion network [1]. It needs `chs_info`: names decide the regions.

    Multivariate variational mode decomposition (MVMD) [2] splits each region's signal into modes.
    For T samples, and G regions of which one has C channels:

        branches, one for each region
            mode_fusion   attention over the modes, then against the signal   (batch, C, T)
            convolution   spatial 1×1, batch norm, temporal with 63 taps      (batch, 64, T)
        fusion            squeeze-and-excitation, shuffle and residual        (batch, 64 G, T)
                          reduction 1×1                                       (batch, 64, T)
        head              batch norm, activation, pool of 125, dropout        (batch, 64 T // 125)
        final_layer       linear                                              (batch, classes)

    Sizes are in samples and suit 250 Hz. The pool leaves out samples past the last multiple of 125.

    On plain trials, MVMD runs on the CPU in every forward pass. To run it once, pass the network
    the output of `network.features(trials, ch_names, sfreq)`, as a study and the paradigm
    `RegionMVMD` do. That array does not record its settings, so make it with the network's own.
    After `eval()`, `attention_weights(x)` returns the weights of the modes, of their fusion with
    the signal and of the excitation, with the regions in the order of `region_channels`.

    Parameters
    ----------
    n_modes : int
        MVMD modes in each region.
    alpha : float
        MVMD's bandwidth penalty. A larger one gives narrower modes.
    tol : float
        MVMD's tolerance, relative to the trial's energy.
    max_iter : int
        MVMD's most rounds.
    regions : None, str or dict
        None for the rule from electrode names, "single", "physionet-paper", or region name ->
        channel names. Regions may overlap, and channels in none are unused. `assign_regions` has
        the rule.
    mvmd : bool
        Fuse each region's signal with its modes.
    cross_region : bool
        Use the cross-region block. A network with one region has none.
    excitation : bool
        Use that block's squeeze-and-excitation.
    shuffle : bool
        Use that block's channel shuffle.
    residual : bool
        Use that block's residual convolution.
    ratio : float
        The excitation's hidden width is 64 / ratio.
    activation : type of nn.Module
        Follows the temporal convolutions and the reduction.
    drop_prob : float
        Dropout before the last layer.

    References
    ----------
    [1] "RMF-Net: Regional Multi-Mode Fusion Network for Fractal-Aware EEG Motor Imagery Decoding".

    [2] Rehman and Aftab (2019), "Multivariate Variational Mode Decomposition", IEEE Transactions
    on Signal Processing 67(23).
    """

    features_type = RegionModes

    n_chans: int
    n_outputs: int
    n_times: int
    _sfreq: float
    gain_channel: Tensor
    gain_plane: Tensor
    branches: Any

    def __init__(
        self,
        n_chans: int | None = None,
        n_outputs: int | None = None,
        n_times: int | None = None,
        sfreq: float | None = None,
        chs_info: list[dict] | None = None,
        input_window_seconds: float | None = None,
        *,
        n_modes: int = N_MODES,
        alpha: float = ALPHA,
        tol: float = TOL,
        max_iter: int = MAX_ITER,
        regions: Regions = None,
        mvmd: bool = True,
        cross_region: bool = True,
        excitation: bool = True,
        shuffle: bool = True,
        residual: bool = True,
        ratio: float = 1.0,
        activation: type[nn.Module] = nn.ELU,
        drop_prob: float = 0.5,
    ) -> None:
        super().__init__(n_outputs, n_chans, chs_info, n_times, input_window_seconds, sfreq)
        if chs_info is None:
            raise InputError(
                "RMFNet groups channels by name. Pass chs_info=epochs.info['chs'], or a list such "
                "as [{'ch_name': 'C3'}, {'ch_name': 'C4'}]."
            )
        check_length("RMFNet", self.n_times, POOL)
        _check_ratio(ratio)
        self.ch_names = [channel["ch_name"] for channel in chs_info]
        self.region_channels = assign_regions(self.ch_names, regions)
        self.features = RegionModes(n_modes, alpha, tol, max_iter, regions) if mvmd else None
        n_regions = len(self.region_channels)
        cross_region = cross_region and n_regions > 1

        if self.features is not None:
            channel, plane = self.features.gain_positions(n_regions, self.n_chans)
            self.n_planes = int(plane.max()) + 1
            self.register_buffer("gain_channel", torch.as_tensor(channel), persistent=False)
            self.register_buffer("gain_plane", torch.as_tensor(plane), persistent=False)
            self.mode_filter = ModeFilter()
        self.branches = nn.ModuleList(
            RegionBranch(name, channels, n_modes if mvmd else None, activation)
            for name, channels in self.region_channels.items()
        )
        self.fusion = CrossRegionFusion(
            n_regions,
            hidden=round(N_MAPS / ratio),
            excitation=cross_region and excitation,
            shuffle=cross_region and shuffle,
            residual=cross_region and residual,
        )
        self.head = nn.Sequential(
            nn.BatchNorm1d(N_MAPS),
            activation(),
            nn.AvgPool1d(POOL),
            nn.Dropout(drop_prob),
            nn.Flatten(),
        )
        self.final_layer = nn.Linear(N_MAPS * (self.n_times // POOL), self.n_outputs)

    def forward(self, x: Tensor, modes: Sequence[Tensor] | None = None) -> Tensor:
        """Map trials (batch, channels, times), or their `RegionModes`, to logits.

        `modes`, laid out as `region_modes` gives them, take the place of the trials' own.
        """
        self._check_input(x)
        trials = x if x.ndim == 3 else x[:, :, 0].contiguous()
        if self.features is None:
            maps = [branch(trials) for branch in self.branches]
        else:
            modes = self.region_modes(x) if modes is None else modes
            regions = zip(self.branches, modes, strict=True)
            maps = [branch(trials, region_modes) for branch, region_modes in regions]
        return self.final_layer(self.head(self.fusion(maps)))

    def region_modes(self, x: Tensor) -> list[Tensor]:
        """Return each region's modes (batch, modes, the region's channels, times).

        MVMD runs on plain trials, and gives each mode's spectral gain. No gradient passes it.
        """
        if self.features is None:
            raise InputError("This RMFNet has no modes. Build it with mvmd=True.")
        if x.ndim == 3:
            features = self.features(x.float().numpy(force=True), self.ch_names, self._sfreq)
            trials, x = x, torch.from_numpy(features).to(x)
        else:
            trials = x[:, :, 0].contiguous()
        gains = x.detach()[:, self.gain_channel, self.gain_plane]
        return [
            self.mode_filter(trials.index_select(1, branch.channels), gains[:, region])
            for region, branch in enumerate(self.branches)
        ]

    @torch.no_grad()
    def attention_weights(self, x: Tensor) -> dict[str, Tensor]:
        """Return the weights that the network gives to the trials `x`.

        "modes" is (batch, regions, modes, times), "fusion" is (batch, regions, raw and fused,
        times) and "excitation" is (batch, regions, maps). Parts that are switched off are left out.
        """
        if self.training:
            raise InputError("Attention weights are read in evaluation mode. Call eval() first.")
        layers: dict[str, Any] = dict(self.named_modules())
        # Each ends in a softmax or a sigmoid, whose output is the weights.
        gates = {
            kind: [layer[-1] for path, layer in layers.items() if path.endswith(name)]
            for kind, name in _ATTENTIONS.items()
        }
        _, outputs = record(self, x, chain(*gates.values()))
        by_region = len(self.branches), -1
        return {
            kind: torch.cat([outputs[gate] for gate in found], dim=1).unflatten(1, by_region)
            for kind, found in gates.items()
            if found
        }

    def _check_input(self, x: Tensor) -> None:
        if x.ndim not in (3, 4) or (x.shape[1], x.shape[-1]) != (self.n_chans, self.n_times):
            raise InputError(
                f"This RMFNet was built for trials of shape (batch, {self.n_chans}, "
                f"{self.n_times}), got {tuple(x.shape)}."
            )
        if x.ndim == 4 and self.features is not None and x.shape[2] != self.n_planes:
            raise InputError(
                f"Expected {self.n_planes} planes of precomputed modes, got {x.shape[2]}. "
                f"Compute them with the network's own settings: {self.features}."
            )


def _check_ratio(ratio: object) -> None:
    if not isinstance(ratio, Real) or not 0 < float(ratio) <= N_MAPS:
        raise InputError(f"ratio must be a number above 0 and at most {N_MAPS}, got {ratio!r}.")
