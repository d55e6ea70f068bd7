"""Print the tables of docs/speed.md. Name modules, such as `bench_mvmd`, to run only those."""

import importlib
import os
import sys
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from benchmarks.timing import Case, time_side_by_side
from mieeg_bench.core.resources import keeping_memory
from mieeg_bench.execution.processes import ONE_THREAD

HEADER = "| Work | Against | Ours | Reference | Ratio | Target | Outputs |\n" + "|---" * 7 + "|"


def spread(seconds: np.ndarray) -> str:
    factor, unit = (1, "s") if np.median(seconds) >= 10 else (1000, "ms")
    low, median, high = np.percentile(factor * seconds, [0, 50, 100])
    digits = 1 if median < 100 else 0
    return f"{median:.{digits}f} {unit} ({low:.{digits}f}–{high:.{digits}f})"


def row(case: Case) -> str:
    seconds, agreement = time_side_by_side(case)
    fast, reference = seconds.T
    ratio = np.median(reference) / np.median(fast)
    target = "" if case.target is None else f"{round(case.target, 2):g}×"
    if case.target is not None and ratio < case.target:
        target += ", missed"
    times = f"{ratio:.{2 if ratio < 10 else 0}f}×"
    cells = case.work, case.against, spread(fast), spread(reference), times, target, agreement
    return f"| {' | '.join(cells)} |"


def main(names: list[str]) -> None:
    torch.set_num_threads(1)
    rivals = sorted(path.stem for path in Path(__file__).parent.glob("bench_*.py"))
    print(HEADER)
    for name in names or [*rivals, "kernel_gains", "latency", "live", "sweep", "commands"]:
        module = importlib.import_module(f"benchmarks.{name}")
        with threadpool_limits(1), keeping_memory():
            if name in rivals:
                for case in module.cases():
                    print(row(case), flush=True)
            else:
                print(f"\n{module.table()}", flush=True)


if __name__ == "__main__":
    # Both sides run as a fold does, and the libraries read their threads only at the start.
    if (environment := os.environ | ONE_THREAD) != os.environ:
        os.execve(sys.executable, sys.orig_argv, environment)
    main(sys.argv[1:])
