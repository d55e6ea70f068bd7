"""Adapting a copy of a fitted classifier to each person whose trials it predicts."""

from copy import deepcopy
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from mieeg_bench.core.inputs import Input, as_trials
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import Trials
from mieeg_bench.errors import InputError
from mieeg_bench.training.assembled import AssembledNetwork
from mieeg_bench.training.batches import people_of
from mieeg_bench.training.settling import train_again

Network = TypeVar("Network", bound=AssembledNetwork)


def predict_adapting(network: AssembledNetwork, X: Input) -> np.ndarray:
    """Return the probabilities (trials, classes). No person's depend on another's trials."""
    trials, info = as_trials(X)
    if isinstance(trials, TrialSet) and info.centring:  # before they are parted from their sessions
        trials = trials.with_features(network.info_.features)
    people, probabilities = people_of(trials), np.empty((len(trials), len(network.classes_)))
    for person in np.unique(people):
        rows = np.flatnonzero(people == person)
        personal = trials.take(rows).load() if isinstance(trials, TrialSet) else trials[rows]
        with network.reproducibly():
            adapted = adapted_copy(network, personal)
            decode = _decode_in_turn if adapted.test_access == "causal" else type(adapted).decode
            probabilities[rows] = decode(adapted, personal)
    return probabilities


def adapted_copy(network: Network, X: Input) -> Network:
    """Return a copy that has done all that takes a person's trials at once.

    The person's mirror image is another head, and so gets a copy of its own. One copy for both
    would undo on the images what it corrects on the trials.
    """
    target, mirror = _as_read_by(network, X), network.mirror()
    adapted = _adapted_to(network, target)
    if mirror is not None:
        adapted.twin_ = _adapted_to(network, mirror(target))
    return adapted


def _adapted_to(network: Network, target: Tensor) -> Network:
    adapted = deepcopy(network)
    adapted.restrain_trunk()
    if network.test_access == "unlabelled":
        if len(target) < 2:
            raise InputError(
                "This network adapts to a person's trials as a whole, and got only one. Give all "
                "trials of the session together, or train with `adapt: t_time` or `adapt: none`."
            )
        if network.trains_with_target:
            _train_with(adapted, target)
        if hasattr(adapted.adaptation_, "before_predicting"):
            adapted.adaptation_.to(target.device)
            with torch.enable_grad():
                adapted.adaptation_.before_predicting(adapted.module_, target)
    adapted.access_ = "causal" if hasattr(adapted.adaptation_, "after_trial") else "none"
    return adapted


def _train_with(network: AssembledNetwork, target: Tensor) -> None:
    if network.source_ is None:
        raise InputError(
            "This network adapts by training on its training trials again, and a fold's model does "
            "not keep them. Make a model with `mieeg-bench train`, or predict without adapting "
            "through the last step's `decode`."
        )
    trainer = network.trainer_
    trainer.adaptation, trainer.target = network.adaptation_, target
    with network.trunk_statistics():
        train_again(network, network.source_)
    network.adaptation_, trainer.adaptation, trainer.target = trainer.trained_adaptation, None, None


def _decode_in_turn(network: AssembledNetwork, trials: Trials) -> np.ndarray:
    """Predict each trial, and only then let the adaptation see it."""
    target, mirror, probabilities = _as_read_by(network, trials), network.mirror(), []
    learners = [(network, target)]
    if mirror is not None:
        learners.append((network.twin_, mirror(target)))
    for n_seen in range(1, len(trials) + 1):
        probabilities.append(network.decode(trials[n_seen - 1 : n_seen]))
        for learner, seen in learners if n_seen < len(trials) else ():
            with torch.enable_grad(), learner.trunk_statistics():
                learner.adaptation_.to(seen.device).after_trial(learner.module_, seen[:n_seen])
    return np.concatenate(probabilities)


def _as_read_by(network: AssembledNetwork, X: Input) -> Tensor:
    batches = network.batches(X)
    return batches[np.arange(len(batches))][0].to(network.trainer_.device)
