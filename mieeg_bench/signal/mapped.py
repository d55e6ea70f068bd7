"""Trials that stay in their files, so that all workers share one copy in memory."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mieeg_bench.signal.trials import TrialInfo, Trials


@dataclass(frozen=True)
class MappedTrials:
    """For each trial its subject, and its row in that subject's `.npy` file."""

    files: dict[Any, Path]
    subjects: np.ndarray
    rows: np.ndarray
    info: TrialInfo

    def __len__(self) -> int:
        return len(self.rows)

    def gather(self, chosen: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        """Return a copy of some trials. A file is mapped only meanwhile, as there can be many."""
        subjects, rows, values = self.subjects[chosen], self.rows[chosen], None
        for subject in set(subjects.tolist()):
            mapped = np.load(self.files[subject], mmap_mode="r")
            if values is None:
                values = np.empty((len(rows), *mapped.shape[1:]), dtype)
            values[subjects == subject] = mapped[rows[subjects == subject]]
        assert values is not None
        return values

    def load(self, dtype: type = np.float64) -> Trials:
        return Trials(self.gather(np.arange(len(self)), dtype), self.info, self.subjects)
