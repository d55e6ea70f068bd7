"""The trials that a network trains and validates on, and their scaled batches."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import ceil
from typing import Any, NamedTuple, Self, cast

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from mieeg_bench.core.inputs import Input, as_trials
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import TrialInfo, Trials, pick_channels
from mieeg_bench.errors import InputError
from mieeg_bench.training.devices import sent_ahead

MIN_SUBJECTS = 5  # from which validation takes whole subjects
CHUNK = 64  # trials
_MOST_HELD_BYTES = 2**28  # in a worker's own memory; past this, workers share the mapped files
Choices = dict[str, Any]  # all that decides a batch. Its tensors go to the device, and arrays stay


class Split(NamedTuple):
    """The rows to train on, those to validate on, and augmented copies of the first."""

    train: np.ndarray
    valid: np.ndarray
    copies: np.ndarray = np.empty(0, np.int64)


def split_validation(
    y: np.ndarray, subjects: np.ndarray | None, fraction: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows to train on and the rows to validate on.

    Whole subjects are held out when there are enough, so that validation asks what the test asks.
    Otherwise each class gives its share. No class ever leaves the training side.
    """
    rng = np.random.default_rng(seed)
    held = np.zeros(len(y), dtype=bool)
    if fraction > 0 and subjects is not None and len(names := np.unique(subjects)) >= MIN_SUBJECTS:
        held = np.isin(subjects, rng.permutation(names)[: _share(len(names), fraction)])
    if fraction > 0 and (not held.any() or set(y[~held]) != set(y)):
        held[:] = False
        for label in np.unique(y):
            rows = np.flatnonzero(y == label)
            held[rng.permutation(rows)[: _share(len(rows), fraction)]] = True
    return np.flatnonzero(~held), np.flatnonzero(held)


def _share(total: int, fraction: float) -> int:
    return min(max(1, round(fraction * total)), total - 1)


def in_memory(X: Input) -> Trials:
    """Return any input as an array that knows its channels."""
    trials, _ = as_trials(X)
    return trials.load() if isinstance(trials, TrialSet) else trials


def people_of(trials: Trials | TrialSet) -> np.ndarray:
    """Number each trial's subject from 0. Trials that name nobody are of one person."""
    if trials.subjects is None:
        return np.zeros(len(trials), np.int64)
    return pd.factorize(trials.subjects)[0].astype(np.int64)


def as_in_training(trials: Trials, training: TrialInfo) -> Trials:
    """Return the trials with the training's channels, in their order. Refuse another rate."""
    assert trials.info is not None
    if bool(trials.info.sfreq) != bool(training.sfreq):
        raise InputError(
            "Only one of the training and the test trials has channel names. "
            "Pass both in the same form."
        )
    if trials.info.sfreq != training.sfreq:
        raise InputError(f"It was fitted at {training.sfreq:g} Hz. Resample the trials to that.")
    if not training.sfreq and trials.shape[1] != len(training.ch_names):
        raise InputError(f"It takes {len(training.ch_names)} channels, not {trials.shape[1]}.")
    return pick_channels(trials, training.ch_names)


def plain_signal(info: Any, values: Any) -> Any:
    """Return the view of `values`, laid out as `info` says, that holds the signal, or None."""
    return values if info.features is None else info.features.signal(values)


@dataclass(frozen=True)
class Scaling:
    """Each channel's mean and standard deviation, as columns."""

    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def identity(cls, n_channels: int) -> "Scaling":
        """Return the scaling that changes nothing."""
        return cls(np.zeros((n_channels, 1), np.float32), np.ones((n_channels, 1), np.float32))

    @classmethod
    def fit(cls, trials: Trials | TrialSet, rows: np.ndarray) -> "Scaling":
        """Measure these rows. Matrices hold no signal, and are not scaled."""
        means, variances = [], []
        for start in range(0, len(rows), CHUNK):
            values = trials.gather(rows[start : start + CHUNK])
            chunk = plain_signal(trials.info, values)
            if chunk is None:
                return cls.identity(values.shape[1])
            means.append(chunk.mean(-1, dtype=np.float64))
            variances.append(chunk.var(-1, dtype=np.float64))
        mean = np.concatenate(means)
        deviation = np.sqrt(np.concatenate(variances).mean(0) + mean.var(0))
        # A flat channel holds rounding errors at most, which must not be blown up to unit size.
        deviation[deviation <= 1e-9 * deviation.max()] = deviation.max() or 1
        return cls(mean.mean(0).astype(np.float32)[:, None], deviation.astype(np.float32)[:, None])


@dataclass
class Batches:
    """Some rows of the trials, with their class indices.

    `batches[positions]` gives scaled trials and their classes: from a copy on the device or, if
    that is too large, straight from the trials. It takes two steps, `choose` on the CPU and `make`
    on the device, so that a training can send many batches' choices there at once.
    """

    trials: Trials | TrialSet
    y: np.ndarray  # of all the trials
    rows: np.ndarray
    scaling: Scaling
    # Of all the trials, as indices. Without them, all trials are the tested person's.
    people: np.ndarray | None = field(default=None, kw_only=True)
    _held = cast(Tensor | None, None)
    _device = "cpu"  # on which batches are made

    @property
    def info(self) -> Any:
        """What the trials' values mean."""
        return self.trials.info

    def hold_on(self, device: str) -> Self:
        """Keep all these trials scaled on the device, if they fit."""
        return self._hold(device, 1)

    def _hold(self, device: str, n_forms: int) -> Self:
        """Take room for `n_forms` of each trial, and fill that of the first."""
        if len(self) == 0:
            return self
        first = self._read(self.rows[:1])[0]
        if n_forms * len(self) * first.nbytes <= _room_on(device):
            self._held = torch.empty((n_forms * len(self), *first.shape), device=device)
            self._device = device
            for start in range(0, len(self), CHUNK):
                rows = self.rows[start : start + CHUNK]
                self._held[start : start + len(rows)] = self._read(rows)
        return self

    def some_rows(self) -> np.ndarray:
        """Return up to 64 rows, evenly spread."""
        return self.rows[np.unique(np.linspace(0, len(self) - 1, CHUNK).astype(int))]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, positions: np.ndarray) -> tuple[Any, Tensor]:
        (choices,) = sent_ahead([self.choose(positions)], self._device)
        return self.make(choices), choices["y"]

    def choose(self, positions: np.ndarray) -> Choices:
        """Make all of a batch's random draws, on the CPU. Its classes are under "y"."""
        rows = self.rows[positions]
        return {"rows": rows, "held": torch.tensor(positions), "y": torch.from_numpy(self.y[rows])}

    def make(self, choices: Choices) -> Any:
        """Return the trials, on the device to which the choices were sent."""
        if self._held is None:
            return self._read(choices["rows"]).to(choices["y"].device)
        return self._held.index_select(0, choices["held"])

    def epoch(self, batch_size: int, shuffle: bool = False) -> Iterator[tuple[Any, Tensor]]:
        """Yield the trials and the classes of each batch."""
        return (self[batch] for batch in self.positions(batch_size, shuffle))

    def positions(
        self, batch_size: int, shuffle: bool = False, among: np.ndarray | None = None
    ) -> list[np.ndarray]:
        """Return batches of near-equal size, so that no trial is dropped and none is left alone.

        An epoch `among` some positions keeps its length, and so takes some of them twice.
        """
        positions = np.arange(len(self)) if among is None else among
        if shuffle:
            positions = np.resize(positions[torch.randperm(len(positions)).numpy()], len(self))
        return np.array_split(positions, n_batches(len(self), batch_size))

    def _read(self, rows: np.ndarray) -> Tensor:
        values = self.trials.gather(rows)
        signal = plain_signal(self.info, values)
        if signal is not None:
            signal -= self.scaling.mean
            signal /= self.scaling.deviation
        return torch.from_numpy(values)


def _room_on(device: str) -> int:
    """Leave most of a GPU to the training step and to other workers."""
    if device.startswith("cuda"):
        return torch.cuda.mem_get_info(device)[0] // 4
    return _MOST_HELD_BYTES  # Apple's GPU shares the CPU's memory


def n_batches(n_trials: int, batch_size: int) -> int:
    """Return the steps of an epoch. No batch is left with a single trial."""
    return max(1, min(ceil(n_trials / batch_size), n_trials // 2))
