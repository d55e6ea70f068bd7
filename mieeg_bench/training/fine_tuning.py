"""Training a fitted network further, on a few labelled trials of a new person."""

from copy import deepcopy
from dataclasses import replace

import numpy as np

from mieeg_bench.core.inputs import Input
from mieeg_bench.errors import InputError
from mieeg_bench.training.classifier import NetworkClassifier
from mieeg_bench.training.parts import frozen_statistics

# Fine-tuning is fixed in advance, since a few trials leave none over to choose its settings with.
_TUNING_LR_SHARE = 0.25
_TUNING_BATCH = 8  # with the training's batches, an epoch would be a single step


def fine_tuned(
    network: NetworkClassifier, X: Input, y: np.ndarray, epochs: int
) -> NetworkClassifier:
    """Return a copy that is trained further, with the scaling and running statistics kept.

    One trial is enough, and `y` need not hold every class.
    """
    if unknown := set(y.tolist()) - set(network.classes_.tolist()):
        raise InputError(
            f"The network has no output for class {min(unknown)}. Train it on every class."
        )
    with network.reproducibly():
        tuned = deepcopy(network)
        for name, weight in network.module_.named_parameters():  # what was frozen stays so
            tuned.module_.get_parameter(name).requires_grad_(weight.requires_grad)
        tuned.training_ = replace(
            network.training_,
            lr=_TUNING_LR_SHARE * network.training_.lr,
            batch_size=min(_TUNING_BATCH, network.training_.batch_size),
            max_epochs=epochs,
            weight_averaging=0,
            class_weights=None,
        )
        train = replace(network.batches(X), y=np.searchsorted(network.classes_, y))
        no_validation = replace(train, rows=train.rows[:0])
        with frozen_statistics(tuned.module_):
            tuned.trainer_.run(train.hold_on(tuned.trainer_.device), no_validation, tuned.training_)
    return tuned
