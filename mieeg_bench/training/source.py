"""The labelled trials of a training. A network that trains again for each person keeps them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import TrialInfo, Trials
from mieeg_bench.training.batches import Batches, Scaling, Split


@dataclass(frozen=True, eq=False)
class Source:
    """Unscaled trials in the network's form, with each one's class and person as an index."""

    trials: Trials | TrialSet
    y: np.ndarray
    people: np.ndarray
    split: Split
    plain: Trials | TrialSet | None = None  # where `needs_plain_trials` says so
    start: dict[str, Tensor] | None = None  # the initial weights, if the whole training is redone

    @property
    def training_rows(self) -> np.ndarray:
        """Those to train on, with their augmented copies."""
        return np.concatenate([self.split.train, self.split.copies])

    def batches(self, rows: np.ndarray, scaling: Scaling) -> Batches:
        """Return these rows as they are, without augmentation."""
        return Batches(self.trials, self.y, rows, scaling, people=self.people)

    def sample(self, n_trials: int, seed: int) -> "Source":
        """Return at most so many of the training rows, in memory, and none to validate on."""
        rows = np.sort(np.random.default_rng(seed).permutation(self.training_rows)[:n_trials])
        return self._loaded(rows, Split(np.arange(len(rows)), rows[:0]))

    def in_memory(self) -> "Source":
        """Return a copy that needs no file."""
        return self._loaded(np.arange(len(self.y)), self.split)

    def _loaded(self, rows: np.ndarray, split: Split) -> "Source":
        def load(trials: Any) -> Trials:
            return Trials(trials.gather(rows), trials.info)

        return replace(
            self,
            trials=load(self.trials),
            y=self.y[rows],
            people=self.people[rows],
            split=split,
            plain=None if self.plain is None else load(self.plain),
        )

    def as_tensors(self) -> dict[str, Tensor]:
        """Return all but `start`, to be stored."""
        loaded = self.in_memory()
        arrays = {name: getattr(loaded, name) for name in ("trials", "y", "people", "plain")}
        arrays |= self.split._asdict()
        return {
            name: torch.from_numpy(np.asarray(a)) for name, a in arrays.items() if a is not None
        }

    @classmethod
    def of_tensors(
        cls, tensors: dict[str, Tensor], info: TrialInfo, start: dict[str, Tensor] | None
    ) -> Self:
        """Undo `as_tensors`, for trials of the form `info`."""
        arrays, plain = {name: value.numpy() for name, value in tensors.items()}, None
        if "plain" in arrays:
            plain = Trials(arrays["plain"], replace(info, features=None))
        split = Split(*(arrays[name] for name in Split._fields))
        trials = Trials(arrays["trials"], info)
        return cls(trials, arrays["y"], arrays["people"], split, plain, start)

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # it never changes, and each person's copy of a network would copy all trials
