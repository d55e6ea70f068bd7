"""Fits on a Dask cluster, on loopback only."""

import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, nullcontext
from types import SimpleNamespace

import pytest
from dask import config
from distributed import Client, LocalCluster, get_worker
from distributed.cli import dask_worker

from mieeg_bench.errors import InputError, RunError
from mieeg_bench.execution import cluster
from mieeg_bench.execution.cluster import check_scheduler
from mieeg_bench.execution.job import Job, Outcome
from mieeg_bench.execution.slurm import SlurmJobs
from mieeg_bench.training.devices import list_devices
from tests.studies import assert_same_predictions, fit_only

pytestmark = pytest.mark.slow

LOOPBACK = "127.0.0.1:0"
DIE_WHILE_TRAINING = """
import itertools, os
from torch.optim.optimizer import register_optimizer_step_post_hook

steps = itertools.count(1)
register_optimizer_step_post_hook(lambda *_: next(steps) == 3 and os.kill(os.getpid(), 9))
"""


def local_cluster(n_workers, threads=1):
    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=threads,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=LOOPBACK,
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
    )


def tasks_in(folder, keys, file=None):
    task = SimpleNamespace(paths=[folder, file or folder])
    return [Job(key, key, lambda: task) for key in keys]


def run_on_cluster(jobs, scheduler, device, say):
    logs = jobs[0].task().paths[0] / "slurm" if jobs else None
    return cluster.run_on_cluster(jobs, scheduler, device, logs, say)


@pytest.fixture
def echo_device(monkeypatch):
    monkeypatch.setattr(cluster, "attempt", lambda key, task, device: Outcome(key, 0, None, device))


def test_a_study_that_loses_a_worker_midway_gives_the_local_predictions(tmp_path):
    keys = {"pipelines": ["EEGNet"], "trials": {"tmax": 1.0}, "training": {"max_epochs": 5}}
    (tmp_path / "die.py").write_text(DIE_WHILE_TRAINING)
    with local_cluster(0) as dask, Client(dask, set_as_default=False) as client:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", dask.scheduler_address]
        command += ["--no-nanny", "--host=127.0.0.1", "--nthreads=2", "--memory-limit=0"]
        command += ["--no-dashboard", f"--dashboard-address={LOOPBACK}"]
        doomed = subprocess.Popen([*command, f"--preload={tmp_path / 'die.py'}"])
        survivor = subprocess.Popen(command)
        try:
            client.wait_for_workers(2, timeout=300)
            remote = fit_only(tmp_path, out="remote", scheduler=dask.scheduler_address, **keys)
            assert (doomed.poll(), survivor.poll()) == (-signal.SIGKILL, None)
        finally:
            for worker in (doomed, survivor):
                worker.kill()
                worker.wait()
    assert_same_predictions(remote, fit_only(tmp_path, **keys))


@pytest.mark.parametrize("guard", ["pinning", "lock"])
def test_a_worker_with_many_threads_runs_one_fold_at_a_time(tmp_path, monkeypatch, guard):
    active, most = set(), []

    def attempt(key, task, device):
        active.add(key)
        time.sleep(0.1)
        most.append(len(active))
        active.remove(key)
        return Outcome(key, 0)

    monkeypatch.setattr(cluster, "attempt", attempt)
    if guard == "pinning":
        monkeypatch.setattr(cluster, "_ONE_FOLD_AT_A_TIME", nullcontext())
    # Two workers in one process are as two runs that share a worker.
    with local_cluster(1 if guard == "pinning" else 2, threads=4) as dask:
        done = list(
            run_on_cluster(tasks_in(tmp_path, "abcd"), dask.scheduler_address, "cpu", print)
        )
    assert sorted(outcome.key for outcome in done) == list("abcd")
    assert most == [1] * 4


def test_a_fit_that_ends_three_workers_fails_alone(tmp_path, monkeypatch):
    def attempt(key, task, device):
        if key == "x":
            worker = get_worker()
            worker.loop.add_callback(worker.close, executor_wait=False)
            while worker.status.name != "closed":
                time.sleep(0.01)
        return Outcome(key, 0)

    monkeypatch.setattr(cluster, "attempt", attempt)
    with local_cluster(5) as dask:
        done = list(run_on_cluster(tasks_in(tmp_path, "axb"), dask.scheduler_address, "cpu", print))
        assert len(dask.scheduler.workers) == 2
    errors = {outcome.key: outcome.error for outcome in done}
    assert len(done) == 3
    assert errors["a"] is errors["b"] is None
    assert errors["x"].startswith("3 workers died")


def test_a_result_lost_with_its_worker_is_asked_of_another(tmp_path, monkeypatch, echo_device):
    fetch, said = cluster._outcome, []
    with local_cluster(2) as dask:

        def close_then_fetch(future, task):
            if not said:
                (holder,) = [worker for worker in dask.workers.values() if worker.data]
                dask.sync(holder.close)
                future = SimpleNamespace(status="finished", key=future.key, client=future.client)
            return fetch(future, task)

        monkeypatch.setattr(cluster, "_outcome", close_then_fetch)
        tasks = tasks_in(tmp_path, "a")
        done = list(run_on_cluster(tasks, dask.scheduler_address, "cpu", said.append))
    assert done == [Outcome("a", 0, None, "cpu")]
    assert len(said) == 1
    assert said[0].endswith("Its fit goes to another.")


def test_a_run_says_that_it_waits_and_uses_a_worker_that_joins_later(tmp_path, echo_device):
    said = []
    with local_cluster(0) as dask:

        def say(line):
            said.append(line)
            dask.scale(1)

        file = tmp_path / "scheduler.json"
        file.write_text(f'{{"address": "{dask.scheduler_address}"}}')
        done = list(run_on_cluster(tasks_in(tmp_path, "a"), str(file), "auto", say))
    assert said == ["Waiting for a worker to join the cluster."]
    assert done == [Outcome("a", 0, None, list_devices("auto")[0])]


@pytest.mark.parametrize("unseen", ["folder", "cache"])
def test_a_worker_without_the_shared_filesystem_is_named(tmp_path, echo_device, unseen):
    paths = {"folder": tmp_path, "cache": tmp_path} | {unseen: tmp_path / "elsewhere"}
    tasks = tasks_in(paths["folder"], "a", paths["cache"])
    with local_cluster(1) as dask, pytest.raises(InputError, match="see .*elsewhere.*nodes share"):
        list(run_on_cluster(tasks, dask.scheduler_address, "cpu", print))


def test_a_scheduler_that_stops_ends_the_run(tmp_path, echo_device):
    with config.set({"distributed.comm.timeouts.connect": "1s"}), local_cluster(0) as dask:
        stop = lambda _: dask.sync(dask.scheduler.close)  # noqa: E731
        with pytest.raises(RunError, match="scheduler is gone"):
            list(run_on_cluster(tasks_in(tmp_path, "a"), dask.scheduler_address, "cpu", stop))


def test_an_unreachable_scheduler_is_bad_input(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with closing(socket.socket()) as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(InputError, match=f"No Dask scheduler answers at {address}"):
            list(run_on_cluster(tasks_in(tmp_path, "a"), address, "cpu", print))
        assert list(run_on_cluster([], address, "cpu", print)) == []


@pytest.mark.parametrize(
    ("scheduler", "message"),
    [
        ("slurm", "Give a Dask address"),
        ("127.0.0.1:99999", "Give a Dask address"),
        ("absent.json", "dask scheduler --scheduler-file absent.json"),
        ("absent.yml", "cannot be read"),
    ],
)
def test_a_scheduler_that_cannot_work_is_refused(scheduler, message):
    with pytest.raises(InputError, match=message):
        check_scheduler(scheduler)


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "dask_jobqueue", None)
    with pytest.raises(InputError, match=r'pip install "mieeg-bench\[cluster\]"'):
        check_scheduler("slurm.yml")


@pytest.fixture
def slurm(tmp_path, monkeypatch, echo_device):
    """Stand-ins for SLURM's commands, whose jobs never start. The result runs one fit."""
    commands = {
        "sbatch": f'cd "{tmp_path}"; echo >> jobs; n=$(wc -l < jobs); cp "$1" $n.sh; echo $n',
        "squeue": f'cat "{tmp_path}/queue"',
        "scancel": f'echo $1 >> "{tmp_path}/cancelled"',
    }
    for name, script in commands.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr("mieeg_bench.execution.slurm.QUEUE_SECONDS", 0)
    monkeypatch.setattr(cluster, "POLL_SECONDS", 0.01)
    loopback = socket.if_indextoname(1)

    def run(settings, say=print):
        (folder := tmp_path / "my run").mkdir()
        (file := tmp_path / "slurm.yml").write_text(f"interface: {loopback}\n{settings}")
        return list(run_on_cluster(tasks_in(folder, "a"), str(file), "auto", say))

    return run


SHORTEST = "memory: 16GB\nwalltime: 1:00:00\n"


def interrupt_at(words):
    def say(line):
        if words in line:
            raise KeyboardInterrupt

    return say


@pytest.mark.parametrize(
    ("complaint", "n_looks"),
    [("squeue: error: Invalid user", 3), ("slurm_load_jobs error: Socket timed out", 9)],
)
def test_a_queue_that_cannot_be_seen_ends_the_wait(
    tmp_path, slurm, monkeypatch, complaint, n_looks
):
    monkeypatch.setattr("mieeg_bench.execution.slurm.MAX_BUSY_LOOKS", 9)
    (tmp_path / "squeue").write_text(f"#!/bin/sh\necho '{complaint}' >&2; exit 1\n")
    with pytest.raises(InputError, match=f"squeue failed {n_looks} times.*{complaint}"):
        slurm(SHORTEST)
    assert (tmp_path / "cancelled").read_text().split() == ["1"]


def test_running_workers_outlast_a_missing_squeue(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("mieeg_bench.execution.slurm.QUEUE_SECONDS", 0)
    said = []
    jobs = SlurmJobs(None, {}, 1, tmp_path, said.append, ["a job"])
    for _ in range(9):
        jobs.replenish(has_workers=True)
    assert len(said) == 1
    with pytest.raises(InputError, match="squeue failed 10 times.*No such file"):
        jobs.replenish(has_workers=False)


def test_the_job_script_holds_the_settings(tmp_path, slurm):
    settings = "cores: 4\nqueue: gpu\naccount: lab\ngpus: 1\n"
    settings += "prologue: module load cuda\ndirectives: [--qos=long]"
    with pytest.raises(KeyboardInterrupt):
        slurm(SHORTEST + settings, interrupt_at("Waiting"))
    lines = (tmp_path / "1.sh").read_text().strip().splitlines()
    options = ["--cpus-per-task=4", "--mem=16G", "-t 1:00:00", "-p gpu", "-A lab", "--gres=gpu:1"]
    assert {f"#SBATCH {option}" for option in [*options, "--qos=long"]} <= set(lines)
    assert {"module load cuda", "export OMP_NUM_THREADS=1"} <= set(lines)

    python, _, _, *arguments = shlex.split(lines[-1])
    worker = dask_worker.main.make_context("worker", arguments, resilient_parsing=True).params
    assert python == sys.executable
    assert (worker["nthreads"], worker["n_workers"], worker["memory_limit"]) == (1, "4", "0")
    assert worker["scheduler"].startswith("tls://127.0.0.1:")
    assert not worker["preload_argv"]
    assert not worker["dashboard"]
    assert not list((tmp_path / "my run" / "slurm").iterdir()), "the key is left behind"


def test_a_job_that_ends_is_replaced_and_the_rest_are_cancelled_at_the_end(tmp_path, slurm):
    (tmp_path / "queue").write_text("2\n")
    with pytest.raises(KeyboardInterrupt):
        slurm(SHORTEST + "jobs: 2", interrupt_at("job 3"))
    assert (tmp_path / "cancelled").read_text().split() == ["2", "3"]


def test_jobs_that_never_bring_a_worker_are_not_submitted_for_ever(tmp_path, slurm):
    (tmp_path / "queue").touch()
    with pytest.raises(InputError, match=r"end before a worker joins. See .*slurm/3\.log"):
        slurm(SHORTEST)


def test_a_refused_job_gives_the_reason(tmp_path, slurm):
    (tmp_path / "sbatch").write_text("#!/bin/sh\necho invalid partition >&2; exit 1")
    with pytest.raises(InputError, match="SLURM refused the job.*: invalid partition$"):
        slurm(SHORTEST)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (SHORTEST + "core: 2", 'unknown key "core". Did you mean "cores"'),
        ("memory: 16\nwalltime: 1:00:00", "memory: .*with a unit"),
        ("memory: 16G\nwalltime: 4:00", "walltime: .*such as 4:00:00"),
        ("memory: 16G", "walltime: is missing"),
        (SHORTEST + "gpus: 2", "raise `jobs`"),
        (SHORTEST + "directives: [qos=long]", "not an sbatch option"),
        (SHORTEST, "no sbatch here"),
    ],
)
def test_a_mistake_in_the_settings_is_named(tmp_path, monkeypatch, settings, message):
    monkeypatch.setenv("PATH", str(tmp_path))
    (file := tmp_path / "slurm.yml").write_text(settings)
    with pytest.raises(InputError, match=f"slurm.yml.*{message}"):
        check_scheduler(str(file))
