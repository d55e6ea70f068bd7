"""Training batches that are augmented afresh each time, in the form that their network takes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import Features, Trials
from mieeg_bench.signal.region_modes import RegionModes
from mieeg_bench.training.augmentation import N_SEGMENTS, Augmentation, ChannelMixing, Draw, jitter
from mieeg_bench.training.batches import Batches, plain_signal
from mieeg_bench.training.mirror import Mirror
from mieeg_bench.training.settings import AUTO, Training

PROBABILITY = 0.5


def augmented_type(features: Features | None) -> type["AugmentedSignals"]:
    """Return the kind of batches that augments trials of this form."""
    if features is None:
        return AugmentedSignals
    return _Modes if isinstance(features, RegionModes) else _Matrices


@dataclass
class AugmentedSignals(Batches):
    """Plain trials. Donors come from the batch, so from the training rows alone."""

    augmentation: Augmentation
    training: Training
    network: Any
    plain: Trials | TrialSet | None  # where `needs_plain_trials` says so

    def __post_init__(self) -> None:
        self.device = next(self.network.parameters()).device
        self.mirror = Mirror(self.augmentation, self.info, self.scaling, self.network)

    def __getitem__(self, positions: np.ndarray) -> tuple[Any, Tensor]:
        x, rows = super().__getitem__(positions)[0].to(self.device), self.rows[positions]
        seed = int(torch.randint(2**32, ()))  # a checkpoint holds the state of torch's generator
        draw = self.augmentation.draw(self.y[rows], PROBABILITY, seed)
        if len(draw.mirrored):
            chosen = self._on_device(draw.mirrored)
            x[chosen] = self.mirror(x[chosen])
        signals = x if x.ndim == 3 else x[:, :, 0]  # RMF-Net's gains suit the changed signal
        if self.training.time_shift or self.training.sign_flip:
            jitter(signals, self.training.time_shift, self.training.sign_flip)
        if self.training.channel_mixing not in (AUTO, 0):
            self._mixing(signals, self.training.channel_mixing)
        if len(draw.joined):
            x = self._joined(x, rows, draw)
        return x, self._on_device(draw.y)

    @cached_property
    def _mixing(self) -> ChannelMixing:
        x = self._read(self.some_rows())[0].to(self.device)
        return ChannelMixing(plain_signal(self.info, x))

    def _joined(self, x: Tensor, rows: np.ndarray, draw: Draw) -> Any:
        draw.join(x)
        return x

    def _on_device(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, device=self.device)


class _Modes(AugmentedSignals):
    """RMF-Net's trials beside their gains. A joined trial has no gains, so it brings its modes."""

    def _joined(self, x: Tensor, rows: np.ndarray, draw: Draw) -> dict[str, Any]:
        trials, modes = x[:, :, 0].clone(), list(self.network.region_modes(x))
        for values in (trials, *modes):
            draw.join(values)
        return {"x": trials, "modes": modes, "unjoined": x}  # the last for a loss that asks


class _Matrices(AugmentedSignals):
    """Unscaled features (trials, channels, bands or windows, channels)."""

    def _joined(self, x: Tensor, rows: np.ndarray, draw: Draw) -> Tensor:
        assert self.plain is not None
        if self.info.centring:
            return self._joined_and_centred(x, rows, draw)
        trials = self.plain.gather(rows)
        trials[draw.mirrored] = trials[draw.mirrored][:, self.augmentation.order]
        draw.join(torch.from_numpy(trials))
        features = self.info.features(trials[draw.joined], self.info.ch_names, self.info.sfreq)
        x[self._on_device(draw.joined)] = self._on_device(features)
        return x

    def _joined_and_centred(self, x: Tensor, rows: np.ndarray, draw: Draw) -> Tensor:
        """A trial's donors come from its own session, whose mean its features then lose."""
        assert self.plain is not None
        joined, classes = rows[draw.joined], self._session_classes
        pools = (self.rows[classes[self.rows] == classes[row]] for row in joined)
        donors = np.array([pool[torch.randint(len(pool), (N_SEGMENTS,)).numpy()] for pool in pools])
        trials, positions = self.plain.gather(donors.ravel()), np.arange(donors.size)
        firsts = positions[::N_SEGMENTS]
        replace(draw, joined=firsts, donors=positions.reshape(donors.shape)).join(
            torch.from_numpy(trials)
        )
        x[self._on_device(draw.joined)] = self._on_device(
            self._uncentred(trials[firsts]) - self._means[joined]
        )
        mirrored = self._on_device(np.intersect1d(draw.joined, draw.mirrored))
        x[mirrored] = self.mirror(x[mirrored])
        return x

    def _uncentred(self, trials: np.ndarray) -> np.ndarray:
        return self.info.features(trials, self.info.ch_names, self.info.sfreq)

    @cached_property
    def _means(self) -> np.ndarray:
        """What centring took from each trial's features."""
        assert self.plain is not None
        rows = np.arange(len(self.plain))
        return self._uncentred(self.plain.gather(rows)) - self.trials.gather(rows)

    @cached_property
    def _session_classes(self) -> np.ndarray:
        """A number for each trial, which those of its session and class share."""
        assert isinstance(self.plain, TrialSet)
        columns = ["subject", *self.plain.kind.aligned_by, "label"]
        return self.plain.table.groupby(columns, sort=False).ngroup().to_numpy()
