"""RMF-Net, the regional multi-mode fusion network."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from numbers import Real
from typing import cast

import torch
from braindecode.models.base import EEGModuleMixin
from torch import Tensor, nn

from mieeg_bench.errors import InputError
from mieeg_bench.models.layers.fast import FastELU, norm_activation
from mieeg_bench.models.rmfnet.cross_region import CrossRegionFusion
from mieeg_bench.models.rmfnet.mode_fusion import ModeFusion, modes_from_gains
from mieeg_bench.models.rmfnet.spatial_temporal import SpatialTemporalConv
from mieeg_bench.signal.mvmd import ALPHA, MAX_ITER, N_MODES, TOL
from mieeg_bench.signal.region_modes import RegionModes
from mieeg_bench.signal.regions import Regions, assign_regions

N_MAPS = 64
TAPS = 63
POOL = 125

_ATTENTION_KINDS = {
    "mode_attention": "modes",
    "adaptive_fusion": "fusion",
    "excitation": "excitation",
}


class RMFNet(EEGModuleMixin, nn.Module):
    """The network of "RMF-Net: Regional Multi-Mode Fusion Network for Fractal-Aware EEG Motor
    Imagery Decoding". It needs `chs_info`, since channel names decide the regions.

    Parameters
    ----------
    n_modes : int
        MVMD modes in each region.
    alpha : float
        MVMD's bandwidth penalty.
    tol : float
        MVMD's tolerance, relative to the trial's energy.
    max_iter : int
        MVMD's most rounds.
    regions : None, str or dict
        None for the rule from electrode names, "single", "physionet-paper", or region name ->
        channel names.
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
    """

    features_type = RegionModes

    n_chans: int
    n_outputs: int
    n_times: int
    chs_info: list[dict]
    _sfreq: float
    gain_channel: Tensor
    gain_plane: Tensor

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
        _check_settings(chs_info, self.n_times, ratio)
        self.ch_names = [channel["ch_name"] for channel in self.chs_info]
        self.region_channels = assign_regions(self.ch_names, regions)
        self.features = RegionModes(n_modes, alpha, tol, max_iter, regions) if mvmd else None
        n_regions = len(self.region_channels)
        cross_region = cross_region and n_regions > 1
        activation = FastELU if activation is nn.ELU else activation

        if self.features is not None:
            channel, plane = self.features.gain_positions(n_regions, self.n_chans)
            self.n_planes = int(plane.max()) + 1
            self.register_buffer("gain_channel", torch.as_tensor(channel), persistent=False)
            self.register_buffer("gain_plane", torch.as_tensor(plane), persistent=False)
        self.branches = nn.ModuleList(
            RegionBranch(name, channels, n_modes if mvmd else None, activation)
            for name, channels in self.region_channels.items()
        )
        self.fusion = CrossRegionFusion(
            n_regions,
            N_MAPS,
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
        trials = x if x.ndim == 3 else x[:, :, 0]
        if self.features is None:
            maps = [branch(trials, None) for branch in self.branches]
        else:
            regions = self.region_modes(x) if modes is None else modes
            maps = [branch(trials, own) for branch, own in zip(self.branches, regions, strict=True)]
        norm, activation, pool, dropout, flatten = self.head
        pooled = pool(norm_activation(self.fusion(maps), cast(nn.BatchNorm1d, norm), activation))
        return self.final_layer(flatten(dropout(pooled.contiguous())))

    @torch.no_grad()
    def attention_weights(self, x: Tensor) -> dict[str, Tensor]:
        """Return the weights that the network gives to the trials `x`.

        "modes" is (batch, regions, modes, times), "fusion" is (batch, regions, raw and fused,
        times) and "excitation" is (batch, regions, maps). Parts that are switched off are left out.
        """
        if self.training:
            raise InputError("Attention weights are read in evaluation mode. Call eval() first.")
        outputs: dict[str, list[Tensor]] = {}
        with ExitStack() as hooks:
            for path, module in self.named_modules():
                if kind := _ATTENTION_KINDS.get(path.rpartition(".")[2]):
                    keep = partial(_keep_output, outputs.setdefault(kind, []))
                    hooks.enter_context(module.register_forward_hook(keep))
            self(x)
        return {
            kind: torch.cat(parts, dim=1).unflatten(1, (len(self.branches), -1))
            for kind, parts in outputs.items()
        }

    def region_modes(self, x: Tensor) -> Iterator[Tensor]:
        """Yield each region's modes (batch, modes, the region's channels, times)."""
        trials = x if x.ndim == 3 else x[:, :, 0]
        for branch, gains in zip(self.branches, self._gains(x), strict=True):
            yield modes_from_gains(trials.index_select(1, cast(Tensor, branch.channels)), gains)

    def _gains(self, x: Tensor) -> list[Tensor]:
        """Return each region's gains (batch, modes, times). No gradient passes through MVMD."""
        if self.features is None:
            raise InputError("This RMFNet has no modes. Build it with mvmd=True.")
        packed = x.detach()
        if x.ndim == 3:
            trials = packed.float().cpu().numpy()
            packed = torch.from_numpy(self.features(trials, self.ch_names, self._sfreq)).to(x)
        return list(packed[:, self.gain_channel, self.gain_plane].unbind(dim=1))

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


class RegionBranch(nn.Module):
    """One region's path from its channels to its feature maps."""

    channels: Tensor

    def __init__(
        self, name: str, channels: list[int], n_modes: int | None, activation: type[nn.Module]
    ) -> None:
        super().__init__()
        self.name = name
        # Not saved with the weights, which therefore fit any order of the same channels.
        self.register_buffer("channels", torch.tensor(channels), persistent=False)
        self.mode_fusion = None if n_modes is None else ModeFusion(len(channels), n_modes)
        self.convolution = SpatialTemporalConv(len(channels), N_MAPS, TAPS)
        self.norm = nn.BatchNorm1d(N_MAPS)
        self.activation = activation()

    def forward(self, trials: Tensor, modes: Tensor | None) -> Tensor:
        """Map whole trials (batch, channels, times) to the region's maps (batch, maps, times)."""
        x = trials.index_select(1, self.channels)
        if self.mode_fusion is not None:
            x = self.mode_fusion(x, modes)
        return norm_activation(self.convolution(x), self.norm, self.activation)

    def extra_repr(self) -> str:
        return self.name


def _keep_output(kept: list[Tensor], _module: nn.Module, _inputs: object, output: Tensor) -> None:
    kept.append(output)


def _check_settings(chs_info: list[dict] | None, n_times: int, ratio: object) -> None:
    if chs_info is None:
        raise InputError(
            "RMFNet groups channels by name. Pass chs_info=epochs.info['chs'], or a list such as "
            "[{'ch_name': 'C3'}, {'ch_name': 'C4'}]."
        )
    if n_times < POOL:
        raise InputError(
            f"RMFNet needs trials of at least {POOL} samples, got {n_times}. "
            "Use a longer window or a higher sampling rate."
        )
    if not isinstance(ratio, Real) or not 0 < float(ratio) <= N_MAPS:
        raise InputError(f"ratio must be a number above 0 and at most {N_MAPS}, got {ratio!r}.")
