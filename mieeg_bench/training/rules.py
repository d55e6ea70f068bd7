"""The rules by which every fit settles what its recipe leaves open, on its training trials.

They give the length of the training, its learning rate, whether trials are shifted and flipped, and
whether their channels are mixed.
"""

from dataclasses import replace
from math import ceil, sqrt
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import nn

from mieeg_bench.signal.spectra import hann_spectra
from mieeg_bench.training.batches import Batches, n_batches, plain_signal
from mieeg_bench.training.settings import AUTO, COMMON, Training

if TYPE_CHECKING:
    from mieeg_bench.training.trainer import Trainer

RATES = (1e-3, 3e-3, 1e-2)
_MOST_STEPS, _FEWEST_STEPS = 40, 6
_LONGEST_STEP = 4
_FITTED = 0.2  # of the way from chance to a perfect score
_TOLERANCE = 0.02  # in loss
MIXING = 0.8  # for a network that memorises
_BLOCKS, _HELD_EVERY = 50, 5
_WATCHED = (0.1, 0.2, 0.3, 0.4, 0.5)  # shares of the epochs
_MOST_WATCHED = 128  # trials on each side
_GAP = 0.1  # in the probability of the right class
_LEARNED = 0.85  # the share of the seen trials that is right


def usual_steps(n_trials: int) -> int:
    """Return the common recipe's optimiser steps: 35·√n, and at least 300 and ten epochs."""
    return max(round(35 * sqrt(n_trials)), 300, 10 * n_batches(n_trials, COMMON["batch_size"]))


def n_epochs(training: Training, n_trials: int) -> int:
    """Return `max_epochs`, or else the whole epochs that hold the usual steps."""
    if training.max_epochs != AUTO:
        return int(training.max_epochs)
    usual = ceil(usual_steps(n_trials) / n_batches(n_trials, training.batch_size))
    return max(usual, training.min_epochs)


def n_steps(training: Training, n_trials: int) -> int:
    """Return the optimiser steps of the whole training."""
    return n_epochs(training, n_trials) * n_batches(n_trials, training.batch_size)


def with_jitter(training: Training, train: Batches) -> Training:
    """Settle `time_shift` and `sign_flip`, by the share of power below 3 Hz in 64 of the trials.

    A rhythm's power bears both changes, but a slow potential's sign and time have a meaning.
    """
    signals = plain_signal(train.info, train.trials.gather(train.some_rows()))
    if signals is None or not train.info.sfreq:  # a bare array may have no time axis
        return replace(training, time_shift=0, sign_flip=False, channel_mixing=0)
    # Validation stops a network that memorises, and may keep an epoch that held trials out.
    is_watched = not training.validation and probe_steps(n_steps(training, len(train)))
    if training.channel_mixing == AUTO and not is_watched:
        training = replace(training, channel_mixing=0)
    if AUTO not in (training.time_shift, training.sign_flip):
        return training
    hertz, power = hann_spectra(np.asarray(signals), train.info.sfreq)
    slow = power[..., hertz < 3].sum(-1) / np.maximum(power.sum(-1), 1e-30)
    is_rhythm = bool(np.median(slow) < 0.05)
    if training.time_shift == AUTO:
        training = replace(training, time_shift=0.25 if is_rhythm else 0.0)
    if training.sign_flip == AUTO:
        training = replace(training, sign_flip=is_rhythm)
    return training


def probe_steps(all_steps: int) -> int:
    """Return the steps for which each rate is tried. A very short training cannot tell."""
    steps = min(_MOST_STEPS, all_steps // 15)
    return steps if steps >= _FEWEST_STEPS else 0


def rates_for(network: nn.Module) -> list[float]:
    """Return the rates to try. Adam moves every weight by about the rate.

    So a large network's step is long. Too long a step can leave it giving one answer to all
    trials, and that loss looks stable.
    """
    root = sum(weights.numel() for weights in network.parameters()) ** 0.5
    return [rate for rate in RATES if rate * root <= _LONGEST_STEP or rate == RATES[0]]


def find_rate(
    trainer: "Trainer", train: Batches, training: Training, weights: np.ndarray | None, seed: int
) -> float:
    """Return the highest rate that does about as well as any, in a few steps from the same start.

    So few steps show which rates are unstable, but not what a high one gains later.
    """
    steps = probe_steps(n_steps(training, len(train)))
    if not steps:
        return RATES[0]
    losses = {}
    for rate in rates_for(trainer.module):
        torch.manual_seed(seed)
        losses[rate] = trainer.probe(train, replace(training, lr=rate), weights, steps)
    lowest = min(losses.values())
    stable = [rate for rate, loss in losses.items() if loss - lowest <= _TOLERANCE]
    return max(stable, default=RATES[0])


def second_rate(stated: Training, rate: float, train_score: float, n_classes: int) -> float | None:
    """Return the next lower rate, if a training of full length did not fit at the one it found.

    Where learning starts slowly, the first steps look alike at every rate.
    """
    has_fitted = (n_classes * train_score - 1) / (n_classes - 1) >= _FITTED
    if has_fitted or (stated.lr, stated.max_epochs) != (AUTO, AUTO):
        return None
    return max((lower for lower in RATES if lower < rate), default=None)


class MemorisingWatch:
    """Holds a fifth of the trials out of the first epochs, and compares the network on both parts.

    An easy subject's training trials are all right too, so only unseen ones show memorising.
    Neighbours are held out together, since windows overlap.
    """

    def __init__(self, originals: Batches, n_with_copies: int, max_epochs: int) -> None:
        is_held = np.zeros(len(originals), bool)
        for block in np.array_split(np.arange(len(originals)), _BLOCKS)[::_HELD_EVERY]:
            is_held[block] = True
        self._seen = np.flatnonzero(~np.resize(is_held, n_with_copies))
        self._epochs = [ceil(share * max_epochs) for share in _WATCHED]
        self._sides = [
            replace(originals, rows=rows[:: ceil(len(rows) / _MOST_WATCHED)])
            for rows in (originals.rows[~is_held], originals.rows[is_held])
        ]

    def trains_on(self, epoch: int) -> np.ndarray | None:
        """Return the positions that this epoch may use, or None for all."""
        return self._seen if epoch <= self._epochs[-1] else None

    def sees_memorising(self, trainer: "Trainer", epoch: int) -> bool:
        """Tell whether most seen trials are right, and their class is far likelier than others'."""
        if epoch not in self._epochs:
            return False
        (seen, is_right), (held, _) = (_outcomes(trainer, side) for side in self._sides)
        error = sqrt(seen.var() / len(seen) + held.var() / len(held))
        return bool(is_right.mean() >= _LEARNED and seen.mean() - held.mean() - error > _GAP)


def _outcomes(trainer: "Trainer", trials: Batches) -> tuple[np.ndarray, np.ndarray]:
    """Return the probability that each trial's class gets, and whether it is the highest."""
    probabilities, y = trainer.logits(trials).softmax(1).numpy(force=True), trials.y[trials.rows]
    return probabilities[range(len(y)), y], probabilities.argmax(1) == y
