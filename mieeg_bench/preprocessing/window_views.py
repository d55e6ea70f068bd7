"""Sliding windows as views of their filtered signal, which each of them would repeat."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mieeg_bench.core.rows import opened
from mieeg_bench.core.trials import TrialInfo, Trials, join_runs
from mieeg_bench.preprocessing.settings import samples_to_cut
from mieeg_bench.preprocessing.windows import as_window


@dataclass(frozen=True, eq=False)
class WindowViews:
    """Stands for the array (windows, channels, times), and gives the values that a stream gives."""

    file: Path | np.ndarray  # the signal (1, channels, samples), of one run after another
    starts: np.ndarray  # each window's first sample
    rates: np.ndarray  # of each window's run
    info: TrialInfo
    dtype = np.dtype(np.float32)

    @classmethod
    def join(cls, runs: Sequence[tuple[str, Any]]) -> "WindowViews":
        """Join runs, given by their names, as `join_runs` does."""
        signal = join_runs([(name, Trials(run.file, run.info)) for name, run in runs], axis=-1)
        parts = [run for _, run in runs]
        offsets = np.cumsum([0, *(part.file.shape[-1] for part in parts[:-1])])
        starts = [part.starts + offset for part, offset in zip(parts, offsets, strict=True)]
        rates = np.concatenate([part.rates for part in parts])
        return cls(np.asarray(signal), np.concatenate(starts), rates, parts[0].info)

    @property
    def shape(self) -> tuple[int, int, int]:
        """That of the array."""
        return len(self.starts), len(self.info.ch_names), self.info.n_times

    def with_channels(self, names: Sequence[str]) -> "WindowViews":
        """Return the windows with their channels in this order."""
        signal = opened(self.file).take(list(map(self.info.ch_names.index, names)), axis=1)
        return replace(self, file=signal, info=replace(self.info, ch_names=tuple(names)))

    def read(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Yield these windows."""
        (signal,), info = opened(self.file), self.info
        for start, rate in zip(self.starts[rows].tolist(), self.rates[rows].tolist(), strict=True):
            stop = start + samples_to_cut(info.n_times, info.sfreq, rate)
            yield as_window(signal[:, start:stop], rate, info, self.dtype)

    def __iter__(self) -> Iterator[np.ndarray]:
        return self.read(np.arange(len(self.starts)))

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(list(self), dtype)
