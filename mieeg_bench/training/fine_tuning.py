"""Training a fitted network further, on a few labelled trials of a new person."""

from copy import deepcopy
from dataclasses import replace

import numpy as np

from mieeg_bench.core.inputs import Input
from mieeg_bench.errors import InputError
from mieeg_bench.training.augmentation import Augmentation
from mieeg_bench.training.augmented_batches import augmented_type
from mieeg_bench.training.classifier import NetworkClassifier
from mieeg_bench.training.parts import class_weights, frozen_statistics
from mieeg_bench.training.rules import rates_for
from mieeg_bench.training.settings import AUTO, Training

# All weights; all weights at a fraction of the rate; the last layer alone. Folds store the names.
TUNINGS = ("all", "gentle", "head")
_GENTLE = 0.25  # of the rate
_BATCH_SIZE = 16  # with the training's batches, an epoch would be a single step


def fine_tuned(
    network: NetworkClassifier, X: Input, y: np.ndarray, epochs: int, tuning: str = "all"
) -> NetworkClassifier:
    """Return a copy that is trained further, with the scaling and running statistics kept.

    `tuning` is one of `TUNINGS`. One trial is enough, and `y` need not hold every class. The copy
    neither trains nor predicts through the mirror, since one head is not symmetric.
    """
    if unknown := set(y.tolist()) - set(network.classes_.tolist()):
        raise InputError(
            f"The network has no output for class {min(unknown)}. Train it on every class."
        )
    with network.reproducibly():
        tuned = deepcopy(network)
        tuned.mirror_mean, tuned._mirroring, tuned.twin_ = False, None, None
        tuned.training_ = training = _settings(network, epochs, tuning)
        tuned.restrain_trunk()
        learning = _learning(network, tuning)
        for name, weight in tuned.module_.named_parameters():
            weight.requires_grad_(name in learning)
        labelled = replace(network.batches(X), y=np.searchsorted(network.classes_, y))
        train = augmented_type(network.info_.features)(
            **vars(labelled),
            augmentation=Augmentation((), network.classes_.tolist(), network.info_.ch_names),
            training=training,
            network=tuned.module_,
            plain=None,
        )
        weights = class_weights(training, np.bincount(labelled.y, minlength=len(network.classes_)))
        no_validation = replace(labelled, rows=labelled.rows[:0])
        with frozen_statistics(tuned.module_):
            tuned.trainer_.run(
                train.hold_on(tuned.trainer_.device), no_validation, training, weights
            )
    return tuned


def _settings(network: NetworkClassifier, epochs: int, tuning: str) -> Training:
    """Return the fit's settings, changed for few trials and few steps."""
    fit = network.training_
    rate = fit.lr
    if network.settings.lr == AUTO:  # so few steps need the next higher rate, if there is one
        rate = min((lr for lr in rates_for(network.module_) if lr > rate), default=rate)
    return replace(
        fit,
        lr=_GENTLE * rate if tuning == "gentle" else rate,
        batch_size=min(_BATCH_SIZE, fit.batch_size),
        max_epochs=epochs,
        weight_averaging=0,
        time_shift=min(2 * fit.time_shift, 0.5),  # or it learns each trial's waves by heart
        channel_mixing=0,  # which would blur the very patterns that it is to learn
    )


def _learning(network: NetworkClassifier, tuning: str) -> set[str]:
    """Return the names of the parameters to train. What was frozen stays so."""
    names = {name for name, weight in network.module_.named_parameters() if weight.requires_grad}
    if tuning == "head":
        plain = replace(network.info_, features=None)
        names &= network.spec.head(network.module_, plain, len(network.classes_))
    return names
