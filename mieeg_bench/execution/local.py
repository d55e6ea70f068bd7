"""Running jobs on this machine."""

from collections.abc import Generator, Iterable, Mapping
from functools import partial
from importlib import import_module
from multiprocessing.connection import wait
from typing import Any

import cloudpickle

from mieeg_bench.core.user_reads import noting_reads
from mieeg_bench.execution.job import Job, Outcome, Queue, attempt, dispatch
from mieeg_bench.execution.processes import Worker

_DIED = "The worker died, most often for lack of memory. Try fewer --jobs."


def run_here(jobs: Iterable[Job], device: str = "cpu") -> Generator[Outcome]:
    """Run the jobs in their order, in which each follows those that it needs."""
    for job in jobs:
        yield attempt(job.key, job.task(), device)


class Workers(dict[int, Worker]):
    """A `Pool` with one process for each slot, started when it is first asked for."""

    def __missing__(self, slot: int) -> Worker:
        return self.setdefault(slot, Worker())

    def start(self, count: int, *modules: str) -> None:
        """Have this many workers. New ones import the `modules` at once."""
        for slot, worker in list(self.items()):
            if slot >= count or not worker.process.is_alive():
                self.pop(slot).close()
        for slot in set(range(count)) - self.keys():
            self[slot].submit(lambda: list(map(import_module, modules)), reply=False)

    def run(
        self, jobs: Iterable[Job], devices: list[str], gpus_apart: bool = False
    ) -> Generator[Outcome]:
        """Run the jobs on a worker for each of `devices`, and yield them as they end."""
        self.start(len(devices))  # now, since the thread of a progress bar rules out a fork
        self._devices = dict(enumerate(devices))
        return dispatch(Queue(jobs, gpus_apart), self)

    def devices(self) -> Mapping[int, str]:
        return self._devices

    def submit(self, slot: int, job: Job, device: str) -> None:
        if not self[slot].process.is_alive():  # it died while it waited
            self.pop(slot).close()
        self[slot].submit(partial(attempt_pickled, job.key, cloudpickle.dumps(job.task()), device))

    def wait(self, running: Mapping[int, Job]) -> dict[int, Outcome]:
        slots, outcomes = {self[slot].connection: slot for slot in running}, {}
        for connection in wait(slots):
            slot = slots[connection]
            try:
                outcomes[slot] = self[slot].result()
            except EOFError:
                self.pop(slot).close()
                outcomes[slot] = Outcome(running[slot].key, 0.0, _DIED)
        return outcomes

    def close(self) -> None:
        """End all processes."""
        self.start(0)


def attempt_pickled(key: str, task: bytes, device: str) -> Outcome:
    """A task that names a module which the worker lacks fails like any other."""

    def run(on: str) -> Any:
        with noting_reads():  # this may be the first import of a user's module
            loaded = cloudpickle.loads(task)
        return loaded(on)

    return attempt(key, run, device)
