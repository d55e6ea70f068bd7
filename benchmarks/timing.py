"""What the benchmarks share: a pair of rivals, their timing, and real trials."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import numpy as np

from mieeg_bench.datasets import PhysionetLeftRight, data_folder
from mieeg_bench.datasets.simulated import CHANNELS_2A
from mieeg_bench.paradigms import ImageryTrials


@dataclass(frozen=True)
class Case:
    """The same work done twice. `target` is the least wanted ratio of their times."""

    work: str
    against: str
    target: float
    fast: Callable[[], object]
    reference: Callable[[], object]


def time_side_by_side(case: Case, repeats: int) -> np.ndarray:
    """Return seconds (repeats, 2) for the fast and the reference side, taking turns."""
    seconds = np.empty((1 + repeats, 2))
    for row in seconds:
        for side, work in enumerate((case.fast, case.reference)):
            start = perf_counter()
            work()
            row[side] = perf_counter() - start
    return seconds[1:]  # the first round warms up


def real_trials(n: int) -> tuple[np.ndarray, list[str]]:
    """Return PhysioNet trials (n, 22, 1000) in microvolts, and their channel names."""
    names = list(CHANNELS_2A)
    subjects = list(range(1, 2 + (n - 1) // 45))
    with data_folder(Path(os.environ.get("MIEEG_BENCH_TEST_DATA", "../shared/data"))):
        x, _, _ = ImageryTrials(channels=names, tmax=4).get_data(PhysionetLeftRight(), subjects)
    return np.asarray(x[:n]), names
