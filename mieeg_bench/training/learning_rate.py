"""The one rule by which every network finds its learning rate, on its training trials."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import nn

from mieeg_bench.training.batches import Batches
from mieeg_bench.training.recipes import AUTO, Training, n_batches

if TYPE_CHECKING:
    from mieeg_bench.training.trainer import Trainer

RATES = (1e-3, 3e-3, 1e-2)
_MOST_STEPS, _FEWEST_STEPS = 40, 6
_LONGEST_STEP = 4
_FITTED = 0.2  # of the way from chance to a perfect score
_TOLERANCE = 0.02  # in loss


def probe_steps(n_steps: int) -> int:
    """Return the steps for which each rate is tried. A very short training cannot tell."""
    steps = min(_MOST_STEPS, n_steps // 15)
    return steps if steps >= _FEWEST_STEPS else 0


def rates_for(network: nn.Module) -> list[float]:
    """Adam moves every weight by about the rate, so a large network's step is long.

    Too long a step can leave it giving one answer to all trials, and that loss looks stable.
    """
    root = sum(weights.numel() for weights in network.parameters()) ** 0.5
    return [rate for rate in RATES if rate * root <= _LONGEST_STEP or rate == RATES[0]]


def find_rate(
    trainer: "Trainer", train: Batches, training: Training, weights: np.ndarray | None, seed: int
) -> float:
    """Return the highest rate that does about as well as any, in a few steps from the same start.

    So few steps show which rates are unstable, but not what a high one gains later.
    """
    steps = probe_steps(training.max_epochs * n_batches(len(train), training.batch_size))
    losses = {}
    for rate in rates_for(trainer.module_) if steps else ():
        torch.manual_seed(seed)
        losses[rate] = trainer.probe(train, replace(training, lr=rate), weights, steps)
    lowest = min(losses.values(), default=0)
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
