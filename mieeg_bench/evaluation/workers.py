"""Spreading fits over processes on this machine."""

import time
import traceback
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import dataclass
from itertools import chain

from joblib.externals.loky import process_executor

from mieeg_bench.evaluation.devices import device_for
from mieeg_bench.evaluation.fit import Task, run_task
from mieeg_bench.evaluation.processes import Processes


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
        run_task(task, device_for(task.recipe, device))
    except Exception as error:
        line = " ".join(f"{type(error).__name__}: {error}".split())[:300]
        return Outcome(task.key, time.perf_counter() - start, line, traceback.format_exc())
    return Outcome(task.key, time.perf_counter() - start)


def run_here(tasks: Iterator[Task], device: str) -> Generator[Outcome]:
    for task in tasks:
        yield attempt(task, device)


def run_on_workers(
    tasks: Iterator[Task], devices: list[str], processes: Processes, gpu_tasks: Iterable[Task] = ()
) -> Generator[Outcome]:
    """Run the tasks in one process for each entry of `devices`, and yield them as they end.

    `gpu_tasks` go only to the workers that have a GPU, which take them first.
    """
    running: dict[Future[Outcome], tuple[int, str]] = {}
    gpu_first = chain(gpu_tasks, tasks)

    def start_next(slot: int) -> None:
        if (task := next(tasks if devices[slot] == "cpu" else gpu_first, None)) is None:
            return
        try:
            future = processes[slot].submit(attempt, task, devices[slot])
        except process_executor.BrokenProcessPool:  # it died while it waited
            processes.end(slot)
            future = processes[slot].submit(attempt, task, devices[slot])
        running[future] = slot, task.key

    with closing(processes):
        for slot in [slot for slot in processes if slot >= len(devices)]:
            processes.end(slot)
        for slot in range(len(devices)):
            start_next(slot)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                slot, key = running.pop(future)
                if (error := future.exception()) is None:
                    outcome = future.result()
                else:
                    processes.end(slot)
                    line = "The worker died, most often for lack of memory. Try fewer --jobs."
                    outcome = Outcome(key, 0.0, line, str(error))
                start_next(slot)
                yield outcome
