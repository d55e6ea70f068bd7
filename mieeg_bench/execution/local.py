"""Running jobs on this machine."""

from collections.abc import Generator, Iterable
from functools import partial
from importlib import import_module
from multiprocessing.connection import wait

import cloudpickle

from mieeg_bench.execution.job import Job, Outcome, Queue, attempt
from mieeg_bench.execution.processes import Worker

_DIED = "The worker died, most often for lack of memory. Try fewer --jobs."


def run_here(jobs: Iterable[Job], device: str = "cpu") -> Generator[Outcome]:
    """Run the jobs in their order, in which each follows those that it needs."""
    for job in jobs:
        yield attempt(job.key, job.task(), device)


class Workers(dict[int, Worker]):
    """One process for each slot, started when it is first asked for."""

    def __missing__(self, slot: int) -> Worker:
        return self.setdefault(slot, Worker())

    def start(self, count: int, *modules: str) -> None:
        """Have this many workers. New ones import the `modules` at once."""
        for slot in [s for s, own in self.items() if s >= count or not own.process.is_alive()]:
            self.pop(slot).close()
        for slot in [slot for slot in range(count) if slot not in self]:
            self[slot].submit(lambda: list(map(import_module, modules)), reply=False)

    def run(
        self, jobs: Iterable[Job], devices: list[str], gpus_apart: bool = False
    ) -> Generator[Outcome]:
        """Run the jobs on a worker for each of `devices`, and yield them as they end."""
        self.start(len(devices))  # now, since the thread of a progress bar rules out a fork
        return self._outcomes(Queue(jobs, gpus_apart), devices)

    def _outcomes(self, queue: Queue, devices: list[str]) -> Generator[Outcome]:
        running: dict[int, Job] = {}
        ended: list[Outcome] = []
        while queue:
            for slot, device in enumerate(devices):
                if slot not in running and (job := queue.take(device != "cpu")):
                    if not self[slot].process.is_alive():  # it died while it waited
                        self.pop(slot).close()
                    self[slot].submit(
                        partial(attempt_pickled, job.key, cloudpickle.dumps(job.task()), device)
                    )
                    running[slot] = job
            yield from ended
            ready, ended = wait([self[slot].connection for slot in running]), []
            for slot in [slot for slot in running if self[slot].connection in ready]:
                key = running.pop(slot).key
                try:
                    ended.append(queue.ended(self[slot].result()))
                except EOFError:
                    self.pop(slot).close()
                    ended.append(queue.ended(Outcome(key, 0.0, _DIED)))
        yield from ended

    def close(self) -> None:
        self.start(0)


def attempt_pickled(key: str, task: bytes, device: str) -> Outcome:
    """A task that names a module which the worker lacks fails like any other."""
    return attempt(key, lambda on: cloudpickle.loads(task)(on), device)
