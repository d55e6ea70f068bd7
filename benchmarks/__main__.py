"""Print each fast path's time beside its reference. Name modules to run only those."""

import importlib
import sys
from pathlib import Path

import numba
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from benchmarks.timing import time_side_by_side

REPEATS = 7


def milliseconds(seconds: np.ndarray) -> str:
    low, median, high = np.percentile(1000 * seconds, [0, 50, 100])
    return f"{median:.1f} ({low:.1f}–{high:.1f})"


def main(names: list[str]) -> None:
    torch.set_num_threads(1)
    numba.set_num_threads(1)
    print("| Work | Against | Ours, ms | Reference, ms | Ratio | Target |\n" + "|---" * 6 + "|")
    for name in names or sorted(path.stem for path in Path(__file__).parent.glob("bench_*.py")):
        with threadpool_limits(1):
            for case in importlib.import_module(f"benchmarks.{name}").cases():
                fast, reference = time_side_by_side(case, REPEATS).T
                ratio = np.median(reference) / np.median(fast)
                print(
                    f"| {case.work} | {case.against} | {milliseconds(fast)} "
                    f"| {milliseconds(reference)} | {ratio:.1f}× "
                    f"| {case.target:g}×{'' if ratio >= case.target else ', missed'} |",
                    flush=True,
                )


if __name__ == "__main__":
    main(sys.argv[1:])
