"""Training batches that are augmented afresh each time, in the form that their network takes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import Features, Trials
from mieeg_bench.signal.region_modes import RegionModes
from mieeg_bench.training.augmentation import (
    N_SEGMENTS,
    Augmentation,
    ChannelMixing,
    Draw,
    draw_jitter,
    jitter,
    join,
)
from mieeg_bench.training.batches import CHUNK, Batches, Choices, plain_signal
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
        self._device = str(next(self.network.parameters()).device)
        self.mirror = Mirror(self.augmentation, self.info, self.scaling, self.network)

    def hold_on(self, device: str) -> Self:
        """Keep the trials on the device and, if they fit too, their mirror images after them."""
        if self.augmentation.mirrors:
            self._hold(device, 2)
        if self._held is None:
            return super().hold_on(device)
        for trials, images in zip(
            *(half.split(CHUNK) for half in self._held.chunk(2)), strict=True
        ):
            images.copy_(self.mirror(trials))
        return self

    def choose(self, positions: np.ndarray) -> Choices:
        """Choose the trials to mirror and to join, and each one's roll, sign and mixing."""
        choices, training = super().choose(positions), self.training
        seed = int(torch.randint(2**32, ()))  # a checkpoint holds the state of torch's generator
        draw = self.augmentation.draw(self.y[choices["rows"]], PROBABILITY, seed)
        choices["y"] = torch.from_numpy(draw.y)
        if self._held is not None and len(self._held) > len(self):
            choices["held"].numpy()[draw.mirrored] += len(self)
        elif len(draw.mirrored):
            choices["mirrored"] = torch.from_numpy(draw.mirrored)
        if training.time_shift or training.sign_flip:
            choices["starts"], choices["signs"] = draw_jitter(
                len(positions), self.info.n_times, training.time_shift, training.sign_flip
            )
        if training.channel_mixing not in (AUTO, 0):
            choices["noise"] = self._mixing.draw(len(positions), training.channel_mixing)
        if len(draw.joined):
            choices["joined"] = torch.from_numpy(draw.joined)
            choices |= self._to_join(choices["rows"], draw)
        return choices

    def make(self, choices: Choices) -> Any:
        """Return the trials as `choose` has changed them."""
        x = super().make(choices)
        if "mirrored" in choices:
            self._mirror_some(x, choices["mirrored"])
        signals = x if x.ndim == 3 else x[:, :, 0]  # RMF-Net's gains suit the changed signal
        if "starts" in choices:
            jitter(signals, choices["starts"], choices["signs"])
        if "noise" in choices:
            self._mixing(signals, choices["noise"])
        return self._joined(x, choices) if "joined" in choices else x

    @cached_property
    def _mixing(self) -> ChannelMixing:
        return ChannelMixing(plain_signal(self.info, self._read(self.some_rows()).to(self._device)))

    def _mirror_some(self, x: Tensor, chosen: Tensor) -> None:
        x[chosen] = self.mirror(x[chosen])

    def _to_join(self, rows: np.ndarray, draw: Draw) -> Choices:
        return {"donors": torch.from_numpy(draw.donors)}

    def _joined(self, x: Tensor, choices: Choices) -> Any:
        join(x, choices["joined"], choices["donors"])
        return x


class _Modes(AugmentedSignals):
    """RMF-Net's trials beside their gains. A joined trial has no gains, so it brings its modes."""

    def _joined(self, x: Tensor, choices: Choices) -> dict[str, Any]:
        trials, modes = x[:, :, 0].clone(), list(self.network.region_modes(x))
        for values in (trials, *modes):
            super()._joined(values, choices)
        return {"x": trials, "modes": modes, "unjoined": x}  # the last for a loss that asks


class _Matrices(AugmentedSignals):
    """Unscaled features (trials, channels, bands or windows, channels). The CPU computes them."""

    def _joined(self, x: Tensor, choices: Choices) -> Tensor:
        x[choices["joined"]] = choices["features"]
        if "joined_and_mirrored" in choices:
            self._mirror_some(x, choices["joined_and_mirrored"])
        return x

    def _to_join(self, rows: np.ndarray, draw: Draw) -> Choices:
        assert self.plain is not None
        if self.info.centring:
            return self._to_join_centred(rows, draw)
        trials = self.plain.gather(rows)
        trials[draw.mirrored] = trials[draw.mirrored][:, self.augmentation.order]
        draw.join(torch.from_numpy(trials))
        return {"features": torch.from_numpy(self._uncentred(trials[draw.joined]))}

    def _to_join_centred(self, rows: np.ndarray, draw: Draw) -> Choices:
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
        return {
            "features": torch.from_numpy(self._uncentred(trials[firsts]) - self._means[joined]),
            "joined_and_mirrored": torch.from_numpy(np.intersect1d(draw.joined, draw.mirrored)),
        }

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
