"""Running one fold: fit, predict, save."""

import random
import warnings
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import mne
import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator
from threadpoolctl import threadpool_limits

from mieeg_bench.errors import InputError
from mieeg_bench.evaluation.cost import measure_cost
from mieeg_bench.evaluation.keys import pipeline_code
from mieeg_bench.signal.mapped import MappedTrials
from mieeg_bench.signal.trials import TrialInfo, Trials
from mieeg_bench.store import FoldRecord, RunFolder
from mieeg_bench.store.models import save_model
from mieeg_bench.study.pipelines import Recipe
from mieeg_bench.training import NetworkClassifier
from mieeg_bench.training.checkpoint import Checkpoint
from mieeg_bench.training.networks import choose_device


@dataclass(frozen=True)
class Side:
    """A fold's training or test trials: their table, and the file of each subject in it."""

    table: pd.DataFrame
    files: dict[Any, Path]
    info: TrialInfo

    def mapped(self) -> MappedTrials:
        subjects, rows = self.table["subject"].to_numpy(), self.table["trial"].to_numpy()
        return MappedTrials(self.files, subjects, rows, self.info)

    def trials_for(self, recipe: Recipe) -> Trials | MappedTrials:
        return self.mapped() if recipe.is_plain_network else self.mapped().load()


@dataclass(frozen=True)
class Task:
    """All that a worker needs for one fold."""

    key: str
    recipe: Recipe
    code: str  # the digest of the code that the key stands for
    seed: int
    classes: list[str]
    train: Side
    test: Side
    plain_test: Side  # without features, which latency includes
    folder: RunFolder


def run_task(task: Task, device: str) -> None:
    if task.folder.has_fold(task.key):  # a worker that was given up on has finished it
        return
    if pipeline_code(task.recipe) != task.code:
        raise InputError(
            "This worker has other code or library versions than the run was planned with. "
            "Use one environment for all workers, and start the run again after an edit."
        )
    device = choose_device(device)
    estimator = task.recipe.build(task.seed, device)
    checkpoint = Checkpoint(task.folder.checkpoint_path(task.key))
    resuming = {}
    if task.recipe.network is not None and not task.recipe.param_grid:
        resuming[f"{estimator.steps[-1][0]}__checkpoint"] = checkpoint
    # For steps of the user's that take no seed.
    random.seed(task.seed)
    np.random.seed(task.seed)
    torch.manual_seed(task.seed)
    with threadpool_limits(1), mne.use_log_level("error"), warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        trials = task.train.trials_for(task.recipe)
        start = perf_counter()
        estimator.fit(trials, np.searchsorted(task.classes, task.train.table["label"]), **resuming)
        fit_seconds = perf_counter() - start + checkpoint.earlier_seconds
        trials = task.test.trials_for(task.recipe)
        start = perf_counter()
        predicted, probabilities = _predict(estimator, trials, len(task.classes))
        predict_seconds = perf_counter() - start

    predictions = task.test.table.assign(predicted=np.array(task.classes)[predicted])
    predictions[[f"p_{name}" for name in task.classes]] = probabilities
    pipeline = getattr(estimator, "best_estimator_", estimator)
    record = FoldRecord(
        n_train=len(task.train.table), fit_seconds=fit_seconds, predict_seconds=predict_seconds
    )
    if isinstance(network := pipeline[-1], NetworkClassifier):
        record.device, record.best_epoch = device, network.best_epoch_
        record.curves = network.curves_
        record.n_parameters = sum(weights.numel() for weights in network.module_.parameters())
    with task.folder.new_fold(task.key) as fold:
        try:
            save_model(fold, pipeline)
        except OSError:
            raise
        except Exception as error:  # a user's step that skops cannot hold still has its scores
            record.model_not_saved = f"{type(error).__name__}: {error}"
        measure_cost(record, pipeline, task.train.mapped(), task.plain_test.mapped())
        task.folder.write_outcome(fold, record, predictions)
    checkpoint.path.unlink(missing_ok=True)


def _predict(
    estimator: BaseEstimator, trials: Trials | MappedTrials, n_classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return class indices, and probabilities that are NaN if the pipeline gives none."""
    if not hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict(trials)), np.full((len(trials), n_classes), np.nan)
    probabilities = np.zeros((len(trials), n_classes))
    probabilities[:, estimator.classes_] = estimator.predict_proba(trials)
    if np.isnan(probabilities).any():
        raise FloatingPointError("The pipeline gave NaN for a probability.")
    if isinstance(getattr(estimator, "best_estimator_", estimator)[-1], NetworkClassifier):
        return probabilities.argmax(1), probabilities
    return np.asarray(estimator.predict(trials)), probabilities
