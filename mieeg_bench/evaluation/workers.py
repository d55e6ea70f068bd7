"""Spreading fits over processes on this machine."""

import os
import signal
import threading
import time
import traceback
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass

from joblib.externals.loky import ProcessPoolExecutor, process_executor

from mieeg_bench.evaluation.fit import Task, run_task

# A fold chooses its own thread count. These keep idle pools from being started at all.
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
# By default glibc hands each large tensor back to the system and faults it in again at the next
# step, which takes up to half of a network's training time.
_KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**30)}


@dataclass(frozen=True)
class Outcome:
    """How a fit ended. `error` is one line, and `details` the traceback."""

    key: str
    seconds: float
    error: str | None = None
    details: str = ""


def attempt(task: Task, device: str) -> Outcome:
    start = time.perf_counter()
    try:
        run_task(task, device)
    except Exception as error:
        line = " ".join(f"{type(error).__name__}: {error}".split())[:300]
        return Outcome(task.key, time.perf_counter() - start, line, traceback.format_exc())
    return Outcome(task.key, time.perf_counter() - start)


def run_here(tasks: Iterator[Task], device: str) -> Generator[Outcome]:
    for task in tasks:
        yield attempt(task, device)


def run_on_workers(tasks: Iterator[Task], devices: list[str]) -> Generator[Outcome]:
    """Run the tasks in one process for each entry of `devices`, and yield them as they end.

    Each process has a pool to itself, because a death in a shared pool ends all its other fits.
    """
    pools: dict[int, ProcessPoolExecutor] = {}
    running: dict[Future[Outcome], tuple[int, str]] = {}

    def start_next(slot: int) -> None:
        if (task := next(tasks, None)) is not None:
            if slot not in pools:
                pools[slot] = ProcessPoolExecutor(
                    1,
                    initializer=_follow_parent,
                    initargs=(os.getpid(),),
                    env=worker_environment(),
                )
            running[pools[slot].submit(attempt, task, devices[slot])] = slot, task.key

    try:
        for slot in range(len(devices)):
            start_next(slot)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                slot, key = running.pop(future)
                if (error := future.exception()) is None:
                    outcome = future.result()
                else:
                    pools.pop(slot).shutdown(kill_workers=True)
                    line = "The worker died, most often for lack of memory. Try fewer --jobs."
                    outcome = Outcome(key, 0.0, line, str(error))
                start_next(slot)
                yield outcome
    finally:
        for pool in pools.values():
            pool.shutdown(kill_workers=True)


def worker_environment() -> dict[str, str]:
    """The user's own values win, except for the threads."""
    defaults = _KEEP_MEMORY | {"PYTHONWARNINGS": "ignore::FutureWarning"}
    return {name: os.environ.get(name, value) for name, value in defaults.items()} | _ONE_THREAD


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # loky takes the memory that a worker keeps for a leak, and would restart it after most fits.
    process_executor._MAX_MEMORY_LEAK_SIZE = float("inf")

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
