"""Spreading fits over a Dask cluster.

The scheduler and the workers' event loops import this module, so it leaves the slow imports to the
functions that need them.
"""

from __future__ import annotations

import json
import pickle
import socket
import threading
from collections import Counter
from collections.abc import Callable, Generator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from mieeg_bench.core.user_reads import noting_reads
from mieeg_bench.errors import InputError, RunError
from mieeg_bench.execution.job import Job, Outcome, Queue, attempt, dispatch
from mieeg_bench.execution.slurm import read_settings, slurm_jobs

if TYPE_CHECKING:
    from distributed import Client, Future

CONNECT_SECONDS = 5
POLL_SECONDS = 1
MAX_DEATHS = 3

# Seeds and thread limits belong to the process, and another run may use the same worker.
_ONE_FOLD_AT_A_TIME = threading.Lock()


def check_scheduler(scheduler: str) -> None:
    """Refuse a scheduler that cannot work, without contacting it."""
    for module in ("distributed", "dask_jobqueue") if _is_slurm(scheduler) else ("distributed",):
        if find_spec(module) is None:
            raise InputError(
                f'--scheduler needs {module}. Install it with: pip install "mieeg-bench[cluster]"'
            )
    if _is_slurm(scheduler):
        read_settings(scheduler)
    else:
        _address(scheduler)


def run_on_cluster(
    jobs: list[Job], scheduler: str, device: str, logs: Path, say: Callable[[str], None]
) -> Generator[Outcome]:
    """Run the jobs on the scheduler's workers, which must see each task's `paths`.

    `scheduler` is a Dask address, a Dask scheduler file (.json) or SLURM settings (.yml).
    """
    if not jobs:
        return
    with ExitStack() as stack:
        if _is_slurm(scheduler):
            slurm = stack.enter_context(slurm_jobs(read_settings(scheduler), logs, say))
            client, replenish = slurm.client, slurm.replenish
        else:
            client, replenish = stack.enter_context(_connect(_address(scheduler))), None
        yield from dispatch(Queue(jobs), _Cluster(client, device, say, replenish))


def _is_slurm(scheduler: str) -> bool:
    return scheduler.lower().endswith((".yml", ".yaml"))


def _address(scheduler: str) -> str:
    if scheduler.lower().endswith(".json"):
        try:
            return str(json.loads(Path(scheduler).expanduser().read_bytes())["address"])
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(
                f"{scheduler} is not the file of a running Dask scheduler. "
                f"Start one with: dask scheduler --scheduler-file {scheduler}"
            ) from None
    host, _, port = scheduler.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError(
            f'--scheduler is "{scheduler}". Give a Dask address such as tcp://node1:8786, '
            "a scheduler file (.json) or SLURM settings (.yml)."
        )
    return scheduler


def _connect(address: str) -> Client:
    from distributed import Client

    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). "
            "Check the address, and that `dask scheduler` runs there."
        ) from None


@dataclass
class _Cluster:
    """A `Pool` that pins one task at a time to each of Dask's workers.

    Left to itself, Dask would fill a worker's threads, and move a task that kills its worker
    together with the innocent ones queued behind it.
    """

    client: Client
    device: str
    say: Callable[[str], None]
    replenish: Callable[[bool], None] | None
    had_workers = True

    def __post_init__(self) -> None:
        self.futures: dict[str, Future] = {}
        self.deaths: Counter[str] = Counter()  # by job
        self.turns: dict[str, int] = {}
        self.news = threading.Event()

    def devices(self) -> dict[str, str]:
        # Read afresh, so that a worker which has just died is not charged to a second task.
        workers = _workers(self.client)
        if self.replenish:
            self.replenish(bool(workers))
        if self.had_workers and not workers:
            self.say("Waiting for a worker to join the cluster.")
        self.had_workers, self.turns = bool(workers), _turns(workers, self.turns)
        return dict.fromkeys(workers, self.device)

    def submit(self, worker: str, job: Job, device: str) -> None:
        import cloudpickle

        # As bytes, or the scheduler would unpickle the task and import PyTorch for it.
        pickled = cloudpickle.dumps(job.task())
        self.futures[worker] = self.client.submit(
            _work, job.key, pickled, device, self.turns[worker], workers=[worker], pure=False
        )
        self.futures[worker].add_done_callback(lambda _: self.news.set())

    def wait(self, running: Mapping[str, Job]) -> dict[str, Outcome | None]:
        self.news.wait(POLL_SECONDS)
        self.news.clear()
        workers, outcomes = _workers(self.client), {}
        for worker, job in running.items():
            future = self.futures[worker]
            if worker not in workers or future.status != "pending":
                outcomes[worker] = _outcome(future, job) or self._lost(worker, job)
                future.cancel()
        return outcomes

    def _lost(self, worker: str, job: Job) -> Outcome | None:
        self.deaths[job.key] += 1
        if self.deaths[job.key] < MAX_DEATHS:
            self.say(f"Worker {worker} is gone. Its fit goes to another.")
            return None
        line = f"{MAX_DEATHS} workers died on this fit. Give them more memory or time."
        return Outcome(job.key, 0.0, line, f"The last was {worker}.\n")


def _turns(workers: set[str], earlier: dict[str, int]) -> dict[str, int]:
    """Number each node's workers, which take its devices in turn. A worker keeps its number."""
    turns = {worker: turn for worker, turn in earlier.items() if worker in workers}
    for worker in sorted(workers - turns.keys()):
        node = worker.rpartition(":")[0]
        taken = {turn for other, turn in turns.items() if other.rpartition(":")[0] == node}
        turns[worker] = next(turn for turn in count() if turn not in taken)
    return turns


def _workers(client: Client) -> set[str]:
    with suppress(OSError):
        if client.status == "running":
            return set(client.nthreads())
    raise RunError("The Dask scheduler is gone. Finished fits are saved: run the study again.")


def _outcome(future: Future, job: Job) -> Outcome | None:
    """Return how the task ended, or None if it was lost with its worker."""
    from distributed import KilledWorker

    if future.status == "finished":
        # `result` would wait for ever if the worker died between finishing and being asked.
        reply = future.client.sync(future.client.scheduler.gather, keys=[future.key])
        return reply.get("data", {}).get(future.key)
    error = future.exception() if future.status == "error" else None
    if error is None or isinstance(error, KilledWorker):
        return None
    if isinstance(error, InputError):
        raise error
    line = f"The worker could not start the fit: {type(error).__name__}: {error}"
    return Outcome(job.key, 0.0, " ".join(line.split())[:300], f"{error!r}\n")


def _work(key: str, pickled: bytes, device: str, turn: int) -> Outcome:
    with _ONE_FOLD_AT_A_TIME:
        from mieeg_bench.training.devices import list_devices

        with noting_reads():  # this may be the first import of a user's module
            task = pickle.loads(pickled)
        for path in task.paths:
            if not path.exists():
                raise InputError(
                    f"The worker on {socket.gethostname()} cannot see {path}. Put the run folder "
                    "and the cache (MIEEG_BENCH_CACHE) on a filesystem that all nodes share."
                )
        try:
            devices = list_devices(device)
        except InputError as error:
            raise InputError(f"The worker on {socket.gethostname()}: {error}") from None
        return attempt(key, task, devices[turn % len(devices)])
