"""A fitted pipeline's steps, on one trial (1, channels, times), in operations that ONNX has."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import torch
from pyriemann.estimation import Covariances
from pyriemann.geometry.base import invsqrtm
from pyriemann.geometry.tangentspace import upper
from pyriemann.spatialfilters import CSP
from pyriemann.tangentspace import TangentSpace
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from torch import Tensor

from mieeg_bench.errors import InputError
from mieeg_bench.export.linear import Step
from mieeg_bench.export.matrices import logm
from mieeg_bench.export.networks import network_step
from mieeg_bench.models.symmetric import SymmetricTangentClassifier
from mieeg_bench.pipelines import NetworkClassifier, TangentAndNetwork, ToTrials
from mieeg_bench.training.domains import steps_of

Names = Sequence[str]  # the channels of the trials

# The settings for which a step's translation holds.
_ONLY: dict[type, dict[str, Any]] = {
    Covariances: {"estimator": "oas", "kwds": {}},
    TangentSpace: {"metric": "riemann", "tsupdate": False},
    CSP: {"log": True},
}


def check_steps(pipeline: Pipeline) -> None:
    """Refuse a pipeline with a step that has no translation."""
    for step in steps_of(pipeline):
        name = type(step).__name__
        if type(step) not in _TRANSLATIONS:
            known = ", ".join(kind.__name__ for kind in _TRANSLATIONS)
            raise InputError(f"Its step {name} cannot be exported. These can: {known}.")
        for key, value in _ONLY.get(type(step), {}).items():
            if getattr(step, key) != value:
                raise InputError(f"Its step {name} can be exported only with `{key}: {value}`.")
        if isinstance(step, NetworkClassifier) and step.info_.features is not None:
            raise InputError(
                f"{type(step.module_).__name__} cannot be exported. Its first stage, "
                f"{type(step.info_.features).__name__}, runs outside PyTorch, and ONNX would need "
                "a second implementation of it. Export a network that reads plain trials."
            )


def pipeline_step(pipeline: Pipeline, names: Names, n_classes: int) -> Step:
    """Return the step from a trial with these channels to the probabilities of all classes."""
    steps = []
    for step in steps_of(pipeline):
        steps.append(_TRANSLATIONS[type(step)](step, names))
        names = step.info_.ch_names if isinstance(step, ToTrials) else names
    places = torch.tensor(np.eye(n_classes)[pipeline[-1].classes_])
    return lambda trial: reduce(lambda x, step: step(x), steps, trial) @ places


def _picking(wanted: Names, names: Names) -> Step:
    rows = torch.tensor(list(map(names.index, wanted)))
    return lambda trial: trial.index_select(1, rows)


def _covariance(trial: Tensor) -> Tensor:
    centred = trial.double() - trial.double().mean(-1, keepdim=True)
    return centred @ centred.mT / trial.shape[-1]


def _sphere(matrices: Tensor) -> Tensor:
    """Return the multiples of the identity that have the same traces."""
    identity = torch.eye(matrices.shape[-1], dtype=torch.float64)
    return (matrices * identity).sum((-2, -1), keepdim=True) / len(identity) * identity


def _oas(trial: Tensor) -> Tensor:
    """scikit-learn's estimate. Its shrinkage fills the rank that an average reference empties."""
    covariance = _covariance(trial)
    sphere = _sphere(covariance)
    size = covariance.square().sum() + len(sphere[0]) * sphere.square().sum()
    share = (size / (trial.shape[-1] + 1) / (covariance - sphere).square().sum()).clamp(max=1)
    return covariance + share * (sphere - covariance)


def _tangent_space(step: TangentSpace, names: Names) -> Step:
    size, whitener = len(step.reference_), torch.tensor(invsqrtm(step.reference_))
    entries = torch.tensor(np.flatnonzero(np.triu(np.ones((size, size)))))
    weights = torch.tensor(upper(np.ones((size, size))))
    return lambda x: logm(whitener @ x @ whitener).flatten(1).index_select(1, entries) * weights


def _csp(step: CSP, names: Names) -> Step:
    filters = torch.tensor(step.filters_.copy())
    return lambda covariance: (filters @ covariance * filters).sum(-1).log()


def _linear(step: Any, names: Names) -> Step:
    rows = np.c_[step.coef_, step.intercept_].astype(float)
    rows = torch.tensor(np.r_[0 * rows, rows] if len(rows) == 1 else rows)  # of two classes
    return lambda features: (features @ rows[:, :-1].T + rows[:, -1]).softmax(1)


def _best(step: SymmetricTangentClassifier, names: Names) -> Step:
    n_times, n_classes = step.size_[0], len(step.classes_)
    edges = [0, *(round(cut * n_times) for cut in step.cuts), n_times]
    firsts, seconds = (
        torch.eye(n_classes).double()[list(combinations(range(n_classes), 2)), :].unbind(1)
    )
    weights, intercepts, whitener = (
        torch.tensor(np.array(values))
        for values in (step.entry_weights(), step.intercepts_, step.whitener_)
    )
    pick = _picking(step.ch_names_, names)

    def probabilities(trial: Tensor) -> Tensor:
        parts = torch.cat([_covariance(pick(trial)[..., a:b]) for a, b in pairwise(edges)])
        parts = whitener @ parts @ whitener
        logarithms = logm(parts + step.shrinkage * (_sphere(parts) - parts))
        odds = (logarithms.view(1, -1) @ weights.flatten(0, 2) + intercepts).clamp(-30, 30).exp()
        coupled = 1 / (1 + odds @ firsts + 1 / odds @ seconds)
        return coupled / coupled.sum()

    return probabilities


def _network(step: NetworkClassifier, names: Names) -> Step:
    pick, decode = _picking(step.info_.ch_names, names), network_step(step)
    return lambda trial: decode(pick(trial))


def _both(step: TangentAndNetwork, names: Names) -> Step:
    network, tangent = _network(step, names), _best(step.tangent_, names)
    return lambda x: torch.stack([network(x), tangent(x)]).clamp(min=1e-12).log().mean(0).softmax(1)


_TRANSLATIONS: dict[type, Callable[[Any, Names], Step]] = {
    NetworkClassifier: _network,
    TangentAndNetwork: _both,
    SymmetricTangentClassifier: _best,
    ToTrials: lambda step, names: _picking(step.info_.ch_names, names),
    Covariances: lambda step, names: _oas,
    TangentSpace: _tangent_space,
    CSP: _csp,
    LogisticRegression: _linear,
    LinearDiscriminantAnalysis: _linear,
}
