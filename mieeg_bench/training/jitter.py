"""Changes to a trial that need no label: a small shift in time, and the opposite sign."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.signal import periodogram
from torch import Tensor

from mieeg_bench.training.batches import Batches, plain_signal
from mieeg_bench.training.recipes import AUTO, Training

_SHIFT = 0.25
_SLOW = 3  # Hz
_MOST_SLOW_POWER = 0.05
_SAMPLE = 64  # trials


@dataclass(frozen=True)
class Jitter:
    time_shift: float  # the most, as a share of the trial
    sign_flip: bool

    def __bool__(self) -> bool:
        return bool(self.time_shift or self.sign_flip)

    def apply(self, signals: Tensor) -> None:
        """Change (trials, channels, times) in place. What leaves one end enters at the other."""
        most = round(self.time_shift * signals.shape[-1])
        shifts = torch.randint(-most, most + 1, (len(signals),)).tolist()
        flipped = (torch.rand(len(signals)) < 0.5 * self.sign_flip).tolist()
        for trial, shift, flip in zip(signals, shifts, flipped, strict=True):
            torch.mul(trial.roll(shift, -1), -1 if flip else 1, out=trial)


def jitter_for(train: Batches, training: Training) -> Jitter:
    """A rhythm's power bears both changes, but a slow potential's sign and time have a meaning."""
    rows = train.rows[np.unique(np.linspace(0, len(train) - 1, _SAMPLE).astype(int))]
    signals = plain_signal(train.trials, train.trials.gather(rows))
    sfreq = train.trials.info and train.trials.info.sfreq
    if signals is None or not sfreq:  # matrices, or a bare array, which may have no time axis
        return Jitter(0, False)
    hertz, power = periodogram(signals, sfreq, "hann")
    shares = power[..., hertz < _SLOW].sum(-1) / np.maximum(power.sum(-1), 1e-30)
    is_rhythm = bool(np.median(shares) < _MOST_SLOW_POWER)
    return Jitter(
        _SHIFT * is_rhythm if training.time_shift == AUTO else training.time_shift,
        is_rhythm if training.sign_flip == AUTO else bool(training.sign_flip),
    )
