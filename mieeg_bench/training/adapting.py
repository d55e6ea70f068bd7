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
    """Return a copy that has done all that takes a person's trials at once."""
    adapted = deepcopy(network)
    adapted.restrain_trunk()
    trainer = adapted.trainer_
    if network.test_access == "unlabelled":
        target = _as_read_by(network, X)
        if len(target) < 2:
            raise InputError(
                "This network adapts to a person's trials as a whole, and got only one. Give all "
                "trials of the session together, or train with `adapt: t_time` or `adapt: none`."
            )
        if network.trains_with_target:
            _train_with(adapted, target)
        if hasattr(adapted.adaptation_, "before_predicting"):
            adapted.adaptation_.to(trainer.device)
            with torch.enable_grad():
                adapted.adaptation_.before_predicting(adapted.module_, target.to(trainer.device))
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
    device, probabilities = network.trainer_.device, []
    target, adaptation = _as_read_by(network, trials).to(device), network.adaptation_.to(device)
    for n_seen in range(1, len(trials) + 1):
        probabilities.append(network.decode(trials[n_seen - 1 : n_seen]))
        if n_seen < len(trials):
            with torch.enable_grad():
                adaptation.after_trial(network.module_, target[:n_seen])
    return np.concatenate(probabilities)


def _as_read_by(network: AssembledNetwork, X: Input) -> Tensor:
    batches = network.batches(X)
    return batches[np.arange(len(batches))][0]
