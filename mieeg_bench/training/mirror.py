"""The mirror image of a batch, in whichever form its network reads it."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from mieeg_bench.core.trials import MatrixFeatures
from mieeg_bench.training.augmentation import Augmentation
from mieeg_bench.training.batches import Scaling


class Mirror:
    """Swaps left with right in scaled trials, or in their features."""

    def __init__(
        self, augmentation: Augmentation, info: Any, scaling: Scaling, network: Any
    ) -> None:
        self._info, self._network = info, network
        self._order, self._opposite, self._mean, self._deviation = (
            torch.as_tensor(values, device=next(network.parameters()).device)
            for values in (augmentation.order, augmentation.opposite, *vars(scaling).values())
        )

    def __call__(self, x: Tensor) -> Tensor:
        """Return what the network would read if each electrode lay on the other side."""
        info = self._info
        if isinstance(info.features, MatrixFeatures):
            return x[:, self._order][..., self._order]
        signal = x if x.ndim == 3 else x[:, :, 0]
        # A signal that changes sides sheds its own channel's scaling and takes the other's.
        unscaled = (signal * self._deviation + self._mean).index_select(1, self._order)
        signal = (unscaled - self._mean) / self._deviation
        if x.ndim == 3:
            return signal
        if self._regions_are_symmetric:
            x = x.clone()
        else:
            features = info.features(unscaled.numpy(force=True), info.ch_names, info.sfreq)
            x = torch.from_numpy(features).to(x)
        x[:, :, 0] = signal
        return x

    def mean(self, logits: Tensor, of_mirrored: Tensor) -> Tensor:
        """Average some trials' logits with those of their mirror images, class by opposite."""
        return (logits + of_mirrored[:, self._opposite]) / 2

    @cached_property
    def _regions_are_symmetric(self) -> bool:
        """RMF-Net's gains follow from a region's summed power, which then stays as it is."""
        regions = self._network.region_channels.values()
        return all(set(self._order[members].tolist()) == set(members) for members in regions)
