"""RMF-Net's cross-region fusion and the 1×1 reduction after it, run as one matrix per trial."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mieeg_bench.models.layers.fast import mixed_maps


class CrossRegionFusion(nn.Module):
    """Compute `reduction(shuffle(excitation(maps) * maps) + residual(maps))`.

    Every step mixes maps linearly and alike at each sample. So the steps are applied to the
    reduction's small weight matrix, and the regions' maps are never concatenated or rewritten.
    """

    def __init__(
        self,
        n_regions: int,
        n_maps: int,
        hidden: int,
        *,
        excitation: bool,
        shuffle: bool,
        residual: bool,
    ) -> None:
        super().__init__()
        width = n_regions * n_maps
        self.shuffle = shuffle
        self.excitation = _excitation(width, hidden) if excitation else None
        self.residual = nn.Conv1d(width, width, 1, bias=False) if residual else None
        self.reduction = nn.Conv1d(width, n_maps, 1, bias=False)

    def forward(self, regions: Sequence[Tensor]) -> Tensor:
        """Fuse the regions' maps, each (batch, maps, times), into one such tensor."""
        batch, n_maps, n_times = regions[0].shape
        mixing = reduction = self.reduction.weight[..., 0]
        if self.shuffle:
            mixing = mixing.unflatten(1, (n_maps, len(regions))).mT.flatten(1)
        if self.excitation is not None:
            # The gradient of a sum is a view, while that of a mean fills a tensor of full size.
            squeezed = torch.cat([maps.mT.sum(dim=1) for maps in regions], dim=1) / n_times
            mixing = mixing * self.excitation(squeezed)[:, None]
        if self.residual is not None:
            mixing = mixing + reduction @ self.residual.weight[..., 0]
        # Transposed, since the maps of one sample lie side by side in memory.
        parts = mixing.expand(batch, -1, -1).mT.split(n_maps, dim=1)
        return mixed_maps([maps.mT for maps in regions], parts).mT

    def extra_repr(self) -> str:
        return f"shuffle={self.shuffle}"


def _excitation(width: int, hidden: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(width, hidden, bias=False),
        nn.ReLU(),
        nn.Linear(hidden, width, bias=False),
        nn.Sigmoid(),
    )
