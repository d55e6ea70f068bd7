"""Augmentation for pipelines that see their training trials only once."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from sklearn.pipeline import Pipeline

from mieeg_bench.training.augmentation import Augmentation
from mieeg_bench.training.batches import Split, split_validation
from mieeg_bench.training.classifier import NetworkClassifier

_TIME_AXIS = 2  # of plain trials and of a filter bank's


class WithCopies(Pipeline):
    """A pipeline that is fitted to the trials and an augmented copy of each.

    The copies are made inside `fit`, so a search around this never holds one out. `y` gives each
    trial's position in `class_names`.
    """

    def __init__(
        self, steps: list[Any], augment: Sequence[str], class_names: Sequence[str], seed: int
    ) -> None:
        super().__init__(steps)
        self.augment, self.class_names, self.seed = augment, class_names, seed

    def fit(self, X: Any, y: np.ndarray, **params: Any) -> Self:
        """Fit to `Trials` and their copies. A copy stays its subject's, for steps that ask."""
        name, last = self.steps[-1]
        rows = np.arange(len(X))
        if isinstance(last, NetworkClassifier):  # its own cut would part trials from their copies
            rows, valid = split_validation(
                y, X.subjects, last.settings.validation, last.random_state
            )
            params[f"{name}__split"] = Split(rows, valid, len(X) + np.arange(len(rows)))
        augmentation = Augmentation(self.augment, self.class_names, X.info.ch_names)
        extended = X[np.concatenate([np.arange(len(X)), rows])]
        draw = augmentation.draw(y[rows], 1.0, self.seed, extended[len(X) :].subjects)
        copies = np.asarray(extended)[len(X) :]
        for position in draw.mirrored:
            copies[position] = copies[position, augmentation.order]
        draw.join(torch.from_numpy(copies), _TIME_AXIS)
        return super().fit(extended, np.concatenate([y, draw.y]), **params)
