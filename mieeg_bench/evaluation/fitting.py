"""Fitting a pipeline to some trials, and predicting others."""

import random
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator
from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from mieeg_bench.signal.mapped import MappedTrials
from mieeg_bench.signal.trials import TrialInfo, Trials
from mieeg_bench.store.chance import Chance
from mieeg_bench.study.pipelines import Recipe
from mieeg_bench.training import NetworkClassifier
from mieeg_bench.training.checkpoint import Checkpoint
from mieeg_bench.training.copies import WithCopies

# torch's CPU allocator and CUDA's libraries raise a plain RuntimeError, so only its text tells.
_NO_MEMORY = (
    "MemoryError|out of memory|not enough memory|(can't|cannot|could not) allocate memory"
    "|bad_alloc|bad allocation|_ALLOC_FAILED|_ALLOCATION_FAILED"
)


@dataclass(frozen=True)
class Side:
    """A fold's training or test trials: their table, and the file of each subject in it."""

    table: pd.DataFrame
    files: dict[Any, Path]
    info: TrialInfo

    def take(self, rows: np.ndarray) -> "Side":
        return replace(self, table=self.table.iloc[rows])

    @property
    def unequal(self) -> bool:
        """Whether accuracy would favour a model that gives the largest class."""
        return Chance(self.table.assign(fold=0)).unequal

    def mapped(self) -> MappedTrials:
        subjects, rows = self.table["subject"].to_numpy(), self.table["trial"].to_numpy()
        return MappedTrials(self.files, subjects, rows, self.info)

    def trials_for(self, recipe: Recipe) -> Trials | MappedTrials:
        return self.mapped() if recipe.is_plain_network else self.mapped().load()


@contextmanager
def one_quiet_thread() -> Iterator[None]:
    with threadpool_limits(1), mne.use_log_level("error"), warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        yield


def fit_pipeline(
    recipe: Recipe,
    train: Side,
    classes: list[str],
    seed: int,
    device: str,
    checkpoint: Checkpoint | None = None,
) -> Pipeline:
    """Return the fitted pipeline, which predicts each class's position in `classes`."""
    estimator = recipe.build(seed, device)
    if recipe.param_grid and train.unequal:
        estimator.set_params(scoring="balanced_accuracy")
    resuming = {}
    if recipe.network is not None and not recipe.param_grid:
        resuming[f"{estimator.steps[-1][0]}__checkpoint"] = checkpoint
    if recipe.augment:
        estimator = _augmenting(estimator, recipe.augment, classes, seed)
    # For steps of the user's that take no seed.
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)
    y = np.searchsorted(classes, train.table["label"])
    with warnings.catch_warnings():
        # A grid search only warns of a candidate that failed, and lets another win.
        warnings.filterwarnings("error", f"(?s).*Traceback.*({_NO_MEMORY})", module="sklearn")
        try:
            estimator.fit(train.trials_for(recipe), y, **resuming)
        except Warning as warning:
            if cause := re.search(f".*({_NO_MEMORY}).*", str(warning)):
                raise MemoryError(f"A candidate of `param_grid` gave {cause[0]}") from warning
            raise
    fitted = getattr(estimator, "best_estimator_", estimator)
    return fitted.pipeline if isinstance(fitted, WithCopies) else fitted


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
    pipeline = estimator.estimator if isinstance(estimator, GridSearchCV) else estimator
    if isinstance(pipeline[0], NetworkClassifier):
        pipeline[0].set_params(augment=names, class_names=classes)
        return estimator
    copying = WithCopies(pipeline, names, classes, seed)
    if not isinstance(estimator, GridSearchCV):
        return copying
    grids = [
        {f"pipeline__{key}": values for key, values in grid.items()}
        for grid in ParameterGrid(estimator.param_grid).param_grid
    ]
    return estimator.set_params(estimator=copying, param_grid=grids)


def predict(
    pipeline: BaseEstimator, trials: Trials | MappedTrials, n_classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return class indices, and probabilities that are NaN if the pipeline gives none."""
    if not hasattr(pipeline, "predict_proba"):
        return np.asarray(pipeline.predict(trials)), np.full((len(trials), n_classes), np.nan)
    probabilities = np.zeros((len(trials), n_classes))
    probabilities[:, pipeline.classes_] = pipeline.predict_proba(trials)
    if np.isnan(probabilities).any():
        raise FloatingPointError("The pipeline gave NaN for a probability.")
    if isinstance(pipeline[-1], NetworkClassifier):
        return probabilities.argmax(1), probabilities
    return np.asarray(pipeline.predict(trials)), probabilities
