"""Fitting a pipeline to some trials."""

import random
import re
import warnings

import numpy as np
import torch
from sklearn.base import BaseEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.signal.riemann import riemann_shortcuts
from mieeg_bench.splits.inner import inner_folds
from mieeg_bench.splits.leaks import traces
from mieeg_bench.splits.windows import for_training
from mieeg_bench.stats.chance import Chance
from mieeg_bench.study.pipeline_spec import PipelineSpec
from mieeg_bench.training import NetworkClassifier
from mieeg_bench.training.checkpoint import Checkpoint
from mieeg_bench.training.copies import WithCopies
from mieeg_bench.training.domains import fit_with_domains, takes_domains
from mieeg_bench.training.prediction import network_of

_REMEMBERED = 300  # trials, by which a fold's weights know their people's signal again
# torch's CPU allocator and CUDA's libraries raise a plain RuntimeError, so only its text tells.
_NO_MEMORY = (
    "MemoryError|out of memory|not enough memory|(can't|cannot|could not) allocate memory"
    "|bad_alloc|bad allocation|_ALLOC_FAILED|_ALLOCATION_FAILED"
)


@riemann_shortcuts()
def fit_pipeline(
    spec: PipelineSpec,
    train: TrialSet,
    seed: int,
    device: str,
    checkpoint: Checkpoint | None = None,
) -> Pipeline:
    """Return the fitted pipeline, which predicts each class's position in the trials' `classes`."""
    estimator, train = spec.build(seed, device), for_training(train)
    if spec.param_grid and train.are_windows:
        estimator.set_params(cv=inner_folds(train.table, estimator.cv.n_splits)[1])
    if spec.param_grid and has_unequal_classes(train):
        estimator.set_params(scoring="balanced_accuracy")
    resuming = {}
    if spec.network is not None and not spec.param_grid:
        resuming[f"{estimator.steps[-1][0]}__checkpoint"] = checkpoint
    if spec.augment:
        estimator = _augmenting(estimator, spec.augment, list(train.classes), seed)
    seed_globally(seed)
    with warnings.catch_warnings():
        # A grid search only warns of a candidate that failed, and lets another win.
        warnings.filterwarnings("error", f"(?s).*Traceback.*({_NO_MEMORY})", module="sklearn")
        try:
            if isinstance(estimator, Pipeline) and takes_domains(estimator):
                fit_with_domains(estimator, train.load(), train.y, train.table)
            else:
                estimator.fit(train if spec.is_plain_network else train.load(), train.y, **resuming)
        except Warning as warning:
            if cause := re.search(f".*({_NO_MEMORY}).*", str(warning)):
                raise MemoryError(f"A candidate of `param_grid` gave {cause[0]}") from warning
            raise
    fitted = Pipeline(getattr(estimator, "best_estimator_", estimator).steps)
    if network := network_of(fitted):  # so that its weights can be refused for these people
        earlier = spec.weights.seen if spec.weights else ()
        network.seen_ = sorted({*traces(train, _REMEMBERED), *earlier})
    return fitted


def seed_globally(seed: int) -> None:
    """For steps of the user's that take no seed."""
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def has_unequal_classes(trials: TrialSet) -> bool:
    """Tell whether accuracy would favour a model that gives the largest class."""
    return Chance(trials.table.assign(fold=0)).unequal


def is_machine_fault(error: BaseException | None) -> bool:
    """Such a failure says nothing about a search's candidate, and must not decide which wins."""
    while error is not None:
        if isinstance(error, OSError | MemoryError | torch.OutOfMemoryError):
            return True
        if re.search(_NO_MEMORY, str(error), re.IGNORECASE):
            return True
        error = error.__cause__
    return False


def _augmenting(
    estimator: Pipeline | GridSearchCV, names: tuple[str, ...], classes: list[str], seed: int
) -> BaseEstimator:
    """A network that gets the trials directly augments each batch. All others get copies."""
    pipeline = getattr(estimator, "estimator", estimator)
    if isinstance(pipeline[0], NetworkClassifier):
        pipeline[0].set_params(augment=names, class_names=classes)
        return estimator
    copying = WithCopies(pipeline.steps, names, classes, seed)
    return copying if pipeline is estimator else estimator.set_params(estimator=copying)
