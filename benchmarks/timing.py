"""What the benchmarks share: a pair of rivals, their timing, and real trials."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from mieeg_bench.datasets import PhysionetLeftRight, data_folder
from mieeg_bench.datasets.simulated import CHANNELS_2A
from mieeg_bench.paradigms import ImageryTrials

DATA = Path(os.environ.get("MIEEG_BENCH_TEST_DATA", "../shared/data")).resolve()


@dataclass(frozen=True)
class Case:
    """The same work done twice. `target` is the least wanted ratio of their times."""

    work: str
    against: str
    target: float | None
    fast: Callable[[], object]
    reference: Callable[[], object]
    repeats: int = 7
    agreement: str = ""  # how far the two sides' outputs differ
    # For whole processes, too slow to run once more for a check: this checks every round's outputs.
    compare: Callable[[Any, Any], str] | None = None


class Timed(NamedTuple):
    """What a side returns if it times itself, so that one round of it can serve several cases."""

    output: Any
    seconds: float
    cpu_seconds: float


def time_side_by_side(case: Case) -> tuple[np.ndarray, str]:
    """Return seconds (repeats, 2) for the fast and the reference side, and how they agree."""
    warm_up = 0 if case.compare else 1  # a new process cannot be warmed
    seconds, agreement = np.empty((warm_up + case.repeats, 2)), case.agreement
    for row in seconds:
        outputs = []
        for side, work in enumerate((case.fast, case.reference)):
            start = perf_counter()
            outputs.append(work())
            row[side] = perf_counter() - start
        note = ""
        if isinstance(outputs[0], Timed):
            outputs, row[:], used = zip(*outputs, strict=True)
            note = "; {:.1f} s of CPU for {:.1f}".format(*used)
        if case.compare:
            agreement = case.compare(*outputs) + note
    return seconds[warm_up:], agreement


def real_trials(
    n: int, channels: Sequence[str] | None = CHANNELS_2A
) -> tuple[np.ndarray, list[str]]:
    """Return PhysioNet trials (n, channels, 1000) in microvolts, and their channel names.

    None gives all 64 channels.
    """
    paradigm = ImageryTrials(channels=channels and list(channels), tmax=4)
    subjects = list(range(1, 2 + (n - 1) // 45))
    with data_folder(DATA):
        x, _, _ = paradigm.get_data(PhysionetLeftRight(), subjects)
    return np.asarray(x[:n]), list(x.info.ch_names)
