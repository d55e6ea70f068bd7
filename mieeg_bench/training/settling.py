"""A classifier's first training, which settles what the recipe leaves open, and its later ones."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
from sklearn.metrics import recall_score

from mieeg_bench.training.assembled import AssembledNetwork
from mieeg_bench.training.augmented_batches import augmented_type
from mieeg_bench.training.batches import Batches, n_batches
from mieeg_bench.training.checkpoint import Checkpoint
from mieeg_bench.training.parts import class_weights
from mieeg_bench.training.rules import (
    MIXING,
    MemorisingWatch,
    find_rate,
    n_epochs,
    second_rate,
    with_jitter,
)
from mieeg_bench.training.settings import AUTO, Training
from mieeg_bench.training.source import Source

_MOST_SCORED = 256
_MOST_KEPT = 800  # trials, for further steps: 100 steps see each of them four times
_FURTHER_LR_SHARE = 0.3


def settle_and_train(
    network: AssembledNetwork, source: Source, checkpoint: Checkpoint | None
) -> None:
    """Train the assembled network, and set `training_`, `best_epoch_` and `train_score_`.

    It starts again if the network memorises, or if the first rate did not fit.
    """
    stated, trainer, module = network.settings, network.trainer_, network.module_
    originals = source.batches(source.split.train, network.scaling_)
    if fit_constants := getattr(module, "fit_constants", None):  # as GraphCSPNet has
        fit_constants(x for x, _ in originals.epoch(stated.batch_size))
    train = replace(originals, rows=source.training_rows)
    training = replace(with_jitter(stated, train), max_epochs=n_epochs(stated, len(train)))
    if checkpoint and (state := checkpoint.read()):
        training = replace(training, **state["settled"])
    train, valid, weights = _ready(network, source, training)  # which follow what is settled below
    if training.lr == AUTO:
        training.lr = find_rate(trainer, train, training, weights, network.random_state)
    start = deepcopy(module.state_dict())

    def has_trained(kept: Checkpoint | None, watch: MemorisingWatch | None = None) -> bool:
        module.load_state_dict(start)
        network.best_epoch_ = trainer.run(train, valid, training, weights, kept, watch)
        network.train_score_ = _score_on(network, originals)
        return network.best_epoch_ is not None

    if training.channel_mixing != AUTO:
        has_trained(checkpoint)
    elif has_trained(checkpoint, MemorisingWatch(originals, len(train), training.max_epochs)):
        training.channel_mixing = 0
    else:
        training.channel_mixing = MIXING
        has_trained(checkpoint)
    if rate := second_rate(stated, training.lr, network.train_score_, len(network.classes_)):
        training.lr = rate
        has_trained(None)
    network.training_ = training
    if network.trains_with_target:
        network.source_ = _to_keep(network, replace(source, start=start))


def _to_keep(network: AssembledNetwork, source: Source) -> Source:
    """Return what `train_again` needs. A study's trials stay in their files."""
    assert source.start is not None
    if getattr(network.adaptation_, "steps", None):
        return replace(source.sample(_MOST_KEPT, network.random_state), start=None)
    source = replace(source, start={name: value.cpu() for name, value in source.start.items()})
    return source.in_memory() if isinstance(source.trials, np.ndarray) else source


def train_again(network: AssembledNetwork, source: Source) -> None:
    """Train a fitted network with the settled settings: from the start, or for further steps."""
    training = network.training_
    if source.start is None:
        per_epoch = n_batches(len(source.y), training.batch_size)
        training = replace(
            training,
            lr=_FURTHER_LR_SHARE * training.lr,
            max_epochs=max(1, round(network.adaptation_.steps / per_epoch)),
            weight_averaging=0,
        )
    else:
        network.module_.load_state_dict(source.start)
        network.trainer_.adaptation = network.new_adaptation()
    train, valid, weights = _ready(network, source, training)
    network.trainer_.run(train, valid, training, weights)


def _ready(
    network: AssembledNetwork, source: Source, training: Training
) -> tuple[Batches, Batches, np.ndarray | None]:
    """Return the batches to train on, those to validate on, and the classes' weights."""
    augmentation, device = network.augmentation(), network.trainer_.device
    train = source.batches(source.training_rows, network.scaling_)
    if network.augment or training.time_shift or training.sign_flip or training.channel_mixing:
        train = augmented_type(network.info_.features)(
            **vars(train),
            augmentation=augmentation,
            training=training,
            network=network.module_,
            plain=source.plain,
        )
    counts = np.bincount(train.y[train.rows], minlength=len(network.classes_))
    weights = class_weights(training, (counts + counts[augmentation.opposite]) / 2)
    valid = source.batches(source.split.valid, network.scaling_)
    return train.hold_on(device), valid.hold_on(device), weights


def _score_on(network: AssembledNetwork, batches: Batches) -> float:
    """Return the balanced accuracy on some of these trials, without dropout or augmentation."""
    rows = np.random.default_rng(0).permutation(batches.rows)[:_MOST_SCORED]
    predicted = network.trainer_.logits(replace(batches, rows=rows)).argmax(1).cpu()
    y = batches.y[rows]
    return float(recall_score(y, predicted, labels=np.unique(y), average="macro"))
