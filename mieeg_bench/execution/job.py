"""A piece of slow work, how it ended, and the order in which such pieces start."""

import time
import traceback
from collections import deque
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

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
    kind: str = ""  # jobs of one kind take about equally long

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
        for jobs in (self._for_gpu, self._for_any)[not has_gpu :]:
            for position, job in enumerate(jobs):
                if self._open.isdisjoint(job.needs):
                    del jobs[position]
                    return job
        return None

    def put_back(self, job: Job) -> None:
        self._for_any.appendleft(job)

    def ended(self, outcome: Outcome) -> Outcome:
        self._open.remove(outcome.key)
        return outcome
