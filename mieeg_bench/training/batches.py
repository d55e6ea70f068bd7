"""Scaled batches, from a copy on the device or, if that is too large, straight from the trials."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import Trials
from mieeg_bench.training.recipes import n_batches

_CHUNK = 64
_MOST_HELD_BYTES = 2**28  # in a worker's own memory; past this, workers share the mapped files


def plain_signal(trials: Trials | TrialSet, values: np.ndarray) -> np.ndarray | None:
    """Return the view of `values`, laid out as `trials` are, that holds the signal."""
    assert trials.info is not None
    features = trials.info.features
    return values if features is None else features.signal(values)


@dataclass(frozen=True)
class Scaling:
    """Each channel's mean and standard deviation, as columns."""

    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def identity(cls, n_channels: int) -> "Scaling":
        return cls(np.zeros((n_channels, 1), np.float32), np.ones((n_channels, 1), np.float32))

    @classmethod
    def fit(cls, trials: Trials | TrialSet, rows: np.ndarray) -> "Scaling":
        means, variances = [], []
        for start in range(0, len(rows), _CHUNK):
            values = trials.gather(rows[start : start + _CHUNK])
            if (chunk := plain_signal(trials, values)) is None:
                return cls.identity(values.shape[1])
            means.append(chunk.mean(-1, dtype=np.float64))
            variances.append(chunk.var(-1, dtype=np.float64))
        mean = np.concatenate(means)
        deviation = np.sqrt(np.concatenate(variances).mean(0) + mean.var(0))
        # A flat channel holds rounding errors at most, which must not be blown up to unit size.
        deviation[deviation <= 1e-9 * deviation.max()] = deviation.max() or 1
        return cls(mean.mean(0).astype(np.float32)[:, None], deviation.astype(np.float32)[:, None])


class Batches(torch.utils.data.Dataset):
    """Some rows of the trials, with their class indices."""

    def __init__(
        self, trials: Trials | TrialSet, y: np.ndarray, rows: np.ndarray, scaling: Scaling
    ) -> None:
        self.trials, self.y, self.rows, self.scaling = trials, y, rows, scaling
        self._held: tuple[Tensor, Tensor] | None = None

    def hold_on(self, device: str) -> Self:
        """Keep all these trials scaled on the device, if they fit."""
        if len(self) == 0:
            return self
        first = self._read(self.rows[:1])[0][0]
        if len(self) * first.nbytes <= _room_on(device):
            values = torch.empty((len(self), *first.shape), device=device)
            for start in range(0, len(self), _CHUNK):
                chunk = slice(start, start + _CHUNK)
                values[chunk] = self._read(self.rows[chunk])[0]
            self._held = values, torch.from_numpy(self.y[self.rows]).to(device)
        return self

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, positions: np.ndarray) -> tuple[Tensor, Tensor]:
        if self._held is not None:
            values, y = self._held
            chosen = torch.from_numpy(positions).to(values.device)
            return values.index_select(0, chosen), y[chosen]
        return self._read(self.rows[positions])

    def _read(self, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        values = self.trials.gather(rows)
        signal = plain_signal(self.trials, values)
        if signal is not None:
            signal -= self.scaling.mean
            signal /= self.scaling.deviation
        return torch.from_numpy(values), torch.from_numpy(self.y[rows])


def _room_on(device: str) -> int:
    """Leave most of a GPU to the training step and to other workers."""
    if device.startswith("cuda"):
        return torch.cuda.mem_get_info(device)[0] // 4
    return _MOST_HELD_BYTES  # Apple's GPU shares the CPU's memory


class EvenLoader:
    """Batches of near-equal size, so that no trial is dropped and none is left alone."""

    def __init__(self, dataset: Batches, batch_size: int, shuffle: bool = False, **_: bool) -> None:
        self.dataset, self.batch_size, self.shuffle = dataset, batch_size, shuffle

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        n = len(self.dataset)
        positions = torch.randperm(n).numpy() if self.shuffle else np.arange(n)
        for batch in np.array_split(positions, n_batches(n, self.batch_size)):
            yield self.dataset[batch]
