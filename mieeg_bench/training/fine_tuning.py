"""Training a fitted network a little further, on a few trials of one subject."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from sklearn.base import clone
from torch import nn

from mieeg_bench.errors import InputError
from mieeg_bench.training.batches import Batches
from mieeg_bench.training.classifier import Input, NetworkClassifier, as_trials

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
        trials, indices = tuned._conform(as_trials(X)[0]), np.searchsorted(fitted.classes_, y)
        rows = np.arange(len(trials))
        training = Batches(trials, indices, rows, tuned.scaling_).hold_on(tuned.trainer_.device)
        no_validation = Batches(trials, indices, rows[:0], tuned.scaling_)
        with _frozen_statistics(tuned.module_):
            tuned.trainer_.run(training, no_validation, tuned.training_)
    return tuned


@contextmanager
def _frozen_statistics(network: nn.Module) -> Iterator[None]:
    """Hold torch's and spd-learn's batch norms in evaluation mode, which every step would end.

    The mean of a few trials is noisy, and if they are of one class it would remove that class.
    """
    norms = [layer for layer in network.modules() if hasattr(layer, "running_mean")]
    for norm in norms:
        vars(norm.eval())["train"] = lambda mode=True, norm=norm: norm
    try:
        yield
    finally:
        for norm in norms:
            del vars(norm)["train"]
