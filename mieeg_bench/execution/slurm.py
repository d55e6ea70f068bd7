"""Keeping Dask workers running as SLURM jobs."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from mieeg_bench.core.schema import Section, Text, Whole
from mieeg_bench.core.yaml_files import read_yaml
from mieeg_bench.errors import InputError, check_known
from mieeg_bench.execution.processes import ONE_THREAD

QUEUE_SECONDS = 30  # between two looks at the queue, which the whole site shares
MAX_FALSE_STARTS = 3  # for each job
# Looks at the queue that may fail in a row: for any cause, and for a busy or restarting controller.
MAX_FAILED_LOOKS, MAX_BUSY_LOOKS = 3, 240
_BUSY = re.compile("timed out|unable to contact|temporarily|try again|zero bytes", re.IGNORECASE)

Lines = Annotated[
    list[str],
    BeforeValidator(lambda lines: lines.splitlines() if isinstance(lines, str) else lines),
]


class SlurmSettings(Section):
    """How many jobs to keep in the queue, and what each asks for."""

    jobs: Annotated[Whole, Field(ge=1, le=1000)] = 1
    cores: Annotated[Whole, Field(ge=1, le=1000)] = 1
    memory: Text
    walltime: Text
    queue: Text | None = None
    account: Text | None = None
    gpus: Annotated[Whole, Field(ge=0)] = 0
    interface: Text | None = None
    prologue: Lines = Field(default_factory=list)
    directives: Lines = Field(default_factory=list)

    @field_validator("memory")
    @classmethod
    def _has_a_unit(cls, memory: str) -> str:
        size = re.fullmatch(r"([1-9][0-9]*) ?([MGT])(I?B)?", memory.upper())
        if not size:
            raise InputError(f'"{memory}" is not a whole number with a unit, such as 16GB.')
        return f"{size[1]}{size[2]}"

    @field_validator("walltime")
    @classmethod
    def _is_a_duration(cls, walltime: str) -> str:
        # SLURM reads 4 and 4:00 as four minutes, which is seldom what was meant.
        if not re.fullmatch(r"([0-9]+-)?[0-9]+:[0-5][0-9]:[0-5][0-9]", walltime):
            raise InputError(f'"{walltime}" is not a duration such as 4:00:00 or 2-00:00:00.')
        return walltime

    @field_validator("gpus")
    @classmethod
    def _one_gpu_at_most(cls, gpus: int) -> int:
        if gpus > 1:
            raise InputError("a job's workers use one GPU. Give `gpus: 1` and raise `jobs`.")
        return gpus

    @field_validator("directives")
    @classmethod
    def _are_options(cls, directives: list[str]) -> list[str]:
        options = [line.removeprefix("#SBATCH").strip() for line in directives]
        for option in options:
            if not option.startswith("-"):
                raise InputError(f'"{option}" is not an sbatch option such as --qos=long.')
        return options


def read_settings(path: str) -> SlurmSettings:
    """Read the file of `--scheduler`, and refuse a machine that cannot submit jobs."""
    settings = read_yaml(Path(path).expanduser(), SlurmSettings)
    if shutil.which("sbatch") is None:
        raise InputError(f"{path} asks for SLURM, but there is no sbatch here. Use a login node.")
    return settings


def job_options(settings: SlurmSettings, logs: Path, key_file: str) -> dict[str, Any]:
    """Return dask-jobqueue's arguments for a job with a one-thread worker on each core."""
    # A daemon may not start processes, as a user's step with `n_jobs` does.
    environment = ONE_THREAD | {"DASK_DISTRIBUTED__WORKER__DAEMON": "False"}
    exports = [f"export {name}={shlex.quote(value)}" for name, value in environment.items()]
    directives = [f'--output="{logs}/%j.log"']
    if settings.gpus:
        directives.append("--gres=gpu:1")
    return {
        "job_name": "mieeg-bench",
        **settings.model_dump(include={"cores", "walltime", "queue", "account", "interface"}),
        "processes": settings.cores,
        "memory": f"{settings.memory}iB",
        "job_mem": settings.memory,
        "protocol": "tls://",
        # dask-jobqueue pastes these two into the script as they are.
        "security": _secured_by(shlex.quote(key_file)),
        "python": shlex.quote(sys.executable),
        "job_extra_directives": directives + settings.directives,
        "job_script_prologue": settings.prologue + exports,
        # Dask counts memory-mapped trials as a worker's own, and would pause or kill it for them.
        # Without a dashboard it still serves HTTP, so that stays on loopback.
        "worker_extra_args": ["--memory-limit 0 --no-dashboard --dashboard-address 127.0.0.1:0"],
    }


@dataclass
class SlurmJobs:
    """The jobs of one run. Dask's own scaling misses a job that ends before its workers join."""

    client: Any
    options: dict[str, Any]
    wanted: int
    logs: Path
    say: Callable[[str], None]
    _jobs: list[Any] = field(default_factory=list)
    _numbers: Iterator[int] = field(default_factory=count)
    _ended_without_workers: int = 0
    _failed_looks: int = 0
    _next_look: float = 0

    def replenish(self, has_workers: bool) -> None:
        """Submit a job for each that is not in the queue."""
        if has_workers:
            self._ended_without_workers = 0
        if time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + QUEUE_SECONDS
        for job in self._ended(has_workers):
            self._jobs.remove(job)
            self._ended_without_workers += 1
            if self._ended_without_workers >= MAX_FALSE_STARTS * self.wanted:
                raise InputError(
                    f"SLURM's jobs end before a worker joins. See {self.logs / job.job_id}.log, "
                    "and check `prologue`, `interface` and that the nodes share this folder."
                )
        while len(self._jobs) < self.wanted:
            self._submit()

    def cancel(self) -> None:
        """Take all jobs out of the queue."""
        for job in self._jobs:
            self.client.sync(job.close)

    def _ended(self, has_workers: bool) -> list[Any]:
        """If the queue cannot be seen, running workers go on. Without any, waiting must end."""
        if not self._jobs:
            return []
        try:
            queued = _queued_jobs()
        except OSError as error:
            self._failed_looks += 1
            limit = MAX_BUSY_LOOKS if _BUSY.search(str(error)) else MAX_FAILED_LOOKS
            if self._failed_looks >= limit and not has_workers:
                raise InputError(
                    f"squeue failed {self._failed_looks} times in a row, so jobs that end cannot "
                    f"be replaced: {error}. Once it works, run the study again to resume."
                ) from None
            if self._failed_looks == 1:
                self.say(f"squeue failed, and is asked again: {error}")
            return []
        self._failed_looks = 0
        return [job for job in self._jobs if job.job_id not in queued]

    def _submit(self) -> None:
        cluster, name = self.client.cluster, f"job{next(self._numbers)}"
        job = cluster.job_cls(cluster.scheduler_address, name, **self.options)
        self._jobs.append(job)
        try:
            cluster.sync(job.start)
        except RuntimeError as error:
            reason = " ".join(str(error).rpartition("stderr:")[2].split())
            raise InputError(f"SLURM refused the job. Change its settings: {reason}") from None
        self.say(f"Submitted SLURM job {job.job_id}.")


def _queued_jobs() -> list[str]:
    # SLURM knows `--me` only since 20.02.
    command = ["squeue", f"--user={os.getuid()}", "--all", "--noheader", "--format=%i"]
    queue = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if queue.returncode:
        raise OSError(" ".join(queue.stderr.split()) or f"exit status {queue.returncode}")
    return queue.stdout.split()


@contextmanager
def slurm_jobs(
    settings: SlurmSettings, logs: Path, say: Callable[[str], None]
) -> Iterator[SlurmJobs]:
    """Start a scheduler in this process, and cancel its jobs on leaving."""
    import psutil
    from dask_jobqueue import SLURMCluster
    from distributed import Client, Security

    if settings.interface:
        check_known(settings.interface, psutil.net_if_addrs(), "interface: this machine has no")
    logs.mkdir(exist_ok=True)
    with ExitStack() as stack:
        # Without a key of its own, the scheduler would run code for anyone on the network.
        keys = Security.temporary()
        key_file = stack.enter_context(NamedTemporaryFile("w", dir=logs, suffix=".pem"))
        key_file.write(keys.tls_worker_key + keys.tls_worker_cert)
        key_file.flush()
        options = job_options(settings, logs, key_file.name)
        cluster = SLURMCluster(
            scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            **options | {"security": _secured_by(key_file.name)},
        )
        stack.enter_context(cluster)
        client = stack.enter_context(Client(cluster, set_as_default=False))
        jobs = SlurmJobs(client, options, settings.jobs, logs, say)
        stack.callback(jobs.cancel)
        yield jobs


def _secured_by(key_file: str) -> Any:
    from distributed import Security

    roles = ("client", "scheduler", "worker")
    files = {f"tls_{role}_{part}": key_file for role in roles for part in ("key", "cert")}
    return Security(require_encryption=True, tls_ca_file=key_file, **files)
