"""Training a fitted network a little further, on a few trials of one subject."""

from dataclasses import replace

import numpy as np
from sklearn.base import clone

from mieeg_bench.core.inputs import Input, as_trials
from mieeg_bench.errors import InputError
from mieeg_bench.training.batches import Batches
from mieeg_bench.training.classifier import NetworkClassifier
from mieeg_bench.training.parts import frozen_statistics

# Fixed in advance, since a few trials leave none over to choose them with.
LR_SHARE = 0.25
LARGEST_BATCH = 8  # with the training's batches, an epoch would be a single step


def fine_tune(fitted: NetworkClassifier, X: Input, y: np.ndarray, epochs: int) -> NetworkClassifier:
    """Return a copy that is trained further, with the scaling and running statistics kept.

    One trial is enough, and `y` need not hold every class.
    """
    if unknown := set(y.tolist()) - set(fitted.classes_.tolist()):
        raise InputError(
            f"The network has no output for class {min(unknown)}. Train it on every class."
        )
    tuned, first = clone(fitted), fitted.training_
    vars(tuned).update(vars(fitted))  # what is fitted beside the network stays as it is
    tuned.training_ = replace(
        first,
        lr=LR_SHARE * first.lr,
        batch_size=min(LARGEST_BATCH, first.batch_size),
        max_epochs=epochs,
        weight_averaging=0,
        class_weights=None,
    )
    with tuned._reproducibly():
        tuned.assemble(fitted.info_, fitted.classes_)
        tuned.module_.load_state_dict(fitted.module_.state_dict())
        tuned.scaling_ = fitted.scaling_
        for name, weight in fitted.module_.named_parameters():  # what was frozen stays so
            tuned.module_.get_parameter(name).requires_grad_(weight.requires_grad)
        trials, indices = tuned._conform(as_trials(X)[0]), np.searchsorted(fitted.classes_, y)
        rows = np.arange(len(trials))
        training = Batches(trials, indices, rows, tuned.scaling_).hold_on(tuned.trainer_.device)
        no_validation = Batches(trials, indices, rows[:0], tuned.scaling_)
        with frozen_statistics(tuned.module_):
            tuned.trainer_.run(training, no_validation, tuned.training_)
    return tuned
