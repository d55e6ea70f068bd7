"""Augmentation for pipelines that see their training trials only once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import Pipeline

from mieeg_bench.core.trials import Trials
from mieeg_bench.training.augmentation import Augmentation
from mieeg_bench.training.batches import Split, split_validation
from mieeg_bench.training.classifier import NetworkClassifier

_TIME_AXIS = 2  # of plain trials and of a filter bank's


@dataclass(repr=False, eq=False)
class WithCopies(ClassifierMixin, BaseEstimator):
    """Fit `pipeline`, in place, to the trials and an augmented copy of each.

    The copies are made inside `fit`, so a search around this never holds one out. `y` gives each
    trial's position in `class_names`.
    """

    pipeline: Pipeline
    augment: Sequence[str]
    class_names: Sequence[str]
    seed: int

    def fit(self, X: Trials, y: np.ndarray, **params: Any) -> Self:
        assert X.info is not None
        name, last = self.pipeline.steps[-1]
        rows = np.arange(len(X))
        if isinstance(last, NetworkClassifier):  # its own cut would part trials from their copies
            rows, valid = split_validation(
                y, X.subjects, last.settings.validation, last.random_state
            )
            params[f"{name}__split"] = Split(rows, valid, len(X) + np.arange(len(rows)))
        augmentation = Augmentation(self.augment, self.class_names, X.info.ch_names)
        self.pipeline.fit(*_with_copies(X, y, rows, augmentation, self.seed), **params)
        self.classes_ = np.unique(y)
        return self

    def predict(self, X: Trials) -> np.ndarray:
        return self.pipeline.predict(X)


def _with_copies(
    trials: Trials, y: np.ndarray, rows: np.ndarray, augmentation: Augmentation, seed: int
) -> tuple[Trials, np.ndarray]:
    """Append a copy of each of `rows`. It stays one subject's, for steps that hold subjects out."""
    subjects = None if trials.subjects is None else trials.subjects[rows]
    draw = augmentation.draw(y[rows], 1.0, seed, subjects)
    extended = trials[np.concatenate([np.arange(len(trials)), rows])]
    copies = np.asarray(extended)[len(trials) :]
    for position in draw.mirrored:
        copies[position] = copies[position, augmentation.order]
    draw.join(torch.from_numpy(copies), _TIME_AXIS)
    return extended, np.concatenate([y, draw.y])
