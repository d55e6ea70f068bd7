"""A piece of slow work, how it ended, and the order in which such pieces start."""

import time
import traceback
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from mieeg_bench.core.resources import keeping_memory
from mieeg_bench.errors import InputError

Task = Callable[[str], Any]  # takes the worker's device, and can be pickled


@dataclass(frozen=True)
class Job:
    """`task` is made only when the job starts, since a study can have 100,000 of them."""

    key: str
    name: str
    task: Callable[[], Task]
    needs: Collection[str] = ()  # the keys of jobs that must have ended
    takes_gpu: bool = False

    @classmethod
    def calling(cls, key: str, function: Callable[..., Any], *arguments: Any, **more: Any) -> "Job":
        """Return a job that needs no device."""
        return cls(key, key, lambda: lambda _: function(*arguments), **more)


@dataclass(frozen=True)
class Outcome:
    """`error` is one line, `details` the traceback, and `cause` an error that the user can mend."""

    key: str
    seconds: float
    error: str | None = None
    details: str = ""
    value: Any = None
    cause: Exception | None = None


def attempt(key: str, task: Task, device: str) -> Outcome:
    """Run a task, and return its value or its error."""
    start = time.perf_counter()
    try:
        with keeping_memory():
            value = task(device)
    except Exception as error:
        line = " ".join(f"{type(error).__name__}: {error}".split())[:300]
        cause = error if isinstance(error, InputError) or type(error) is OSError else None
        return Outcome(key, time.perf_counter() - start, line, traceback.format_exc(), None, cause)
    return Outcome(key, time.perf_counter() - start, value=value)


class Queue:
    """The jobs that have not started, in their order."""

    def __init__(self, jobs: Iterable[Job], gpus_apart: bool = False) -> None:
        """With `gpus_apart`, jobs that take a GPU wait for a worker that has one."""
        self._for_gpu, self._for_any, self._open = deque[Job](), deque[Job](), set[str]()
        for job in jobs:
            (self._for_gpu if gpus_apart and job.takes_gpu else self._for_any).append(job)
            self._open.add(job.key)

    def __bool__(self) -> bool:
        return bool(self._open)

    def take(self, has_gpu: bool = True) -> Job | None:
        """Remove and return the first job that such a worker can start now."""
        for jobs in (self._for_gpu, self._for_any) if has_gpu else (self._for_any,):
            for position, job in enumerate(jobs):
                if self._open.isdisjoint(job.needs):
                    del jobs[position]
                    return job
        return None

    def put_back(self, job: Job) -> None:
        """Let a job that was lost start again, before all others."""
        self._for_any.appendleft(job)

    def ended(self, outcome: Outcome) -> Outcome:
        """Free the jobs that wait for this one."""
        self._open.remove(outcome.key)
        return outcome


class Pool(Protocol):
    """Workers that each run one job at a time: this machine's, or a cluster's."""

    def devices(self) -> Mapping[Any, str]:
        """Return the workers that are there now, each with its device."""

    def submit(self, worker: Any, job: Job, device: str) -> None:
        """Start the job on that worker."""

    def wait(self, running: Mapping[Any, Job]) -> Mapping[Any, Outcome | None]:
        """Wait, and return how some workers' jobs ended. None asks for another attempt."""


def dispatch(queue: Queue, pool: Pool) -> Generator[Outcome]:
    """Keep every worker busy until all jobs have ended, and yield them as they do."""
    running: dict[Any, Job] = {}
    ended: list[Outcome] = []
    while queue:
        for worker, device in pool.devices().items():
            if worker not in running and (job := queue.take(device != "cpu")):
                pool.submit(worker, job, device)
                running[worker] = job
        yield from ended  # only now, so that no worker waits for the caller
        ended = []
        for worker, outcome in pool.wait(running).items():
            job = running.pop(worker)
            if outcome is None:
                queue.put_back(job)
            else:
                ended.append(queue.ended(outcome))
    yield from ended
