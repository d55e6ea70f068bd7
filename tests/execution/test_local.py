"""Jobs on this machine's workers, and in its own process."""

import os
import subprocess
import sys
import time
from contextlib import closing

import pytest

from mieeg_bench import controls
from mieeg_bench.errors import InputError
from mieeg_bench.execution import local
from mieeg_bench.execution.job import Job, Queue, attempt
from mieeg_bench.store import RunFolder
from tests.studies import assert_same_predictions, benchmark_of, controls_of, fit_only, write_study

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def workers():
    with closing(local.Workers()) as own:
        yield own


def test_a_job_waits_for_those_that_it_needs_and_lets_others_pass():
    jobs = [Job("a", "", None), Job("b", "", None, needs=["a"]), Job("c", "", None)]
    queue = Queue(jobs)
    assert [queue.take(), queue.take(), queue.take()] == [jobs[0], jobs[2], None]
    queue.ended(attempt("a", str, "cpu"))
    assert queue.take() == jobs[1]


def test_workers_keep_that_order_and_return_values_and_errors(workers, tmp_path):
    def write():
        time.sleep(0.3)
        (tmp_path / "file").write_text("written")

    def refuse():
        raise InputError("Mend it.")

    jobs = [Job.calling("write", write), Job.calling("refuse", refuse)]
    jobs.insert(1, Job.calling("read", (tmp_path / "file").read_text, needs=["write"]))
    ended = {outcome.key: outcome for outcome in workers.run(jobs, ["cpu", "cpu"])}
    assert (ended["read"].value, ended["write"].error) == ("written", None)
    assert isinstance(ended["refuse"].cause, InputError)


def test_a_death_costs_the_job_that_was_running_and_no_other(workers):
    jobs = [Job.calling("dies", os._exit, 1), Job.calling("next", os.getpid)]
    died, survived = workers.run(jobs, ["cpu"])
    assert "worker died" in died.error and survived.value == workers[0].process.pid
    workers[0].process.terminate()
    workers[0].process.join()
    assert [outcome.error for outcome in workers.run(jobs[1:], ["cpu"])] == [None]


def test_one_job_starts_no_process(tmp_path, monkeypatch):
    monkeypatch.setattr(local, "Worker", None)
    assert not fit_only(tmp_path, jobs=1).missing


def test_a_control_is_tested_once_for_the_same_trials(tmp_path, monkeypatch):
    first = controls_of(benchmark_of(tmp_path))
    monkeypatch.setattr(controls, "hits_under", None)
    assert controls_of(benchmark_of(tmp_path, pipelines=["CSP"])) == first
    with pytest.raises(TypeError, match="NoneType"):
        controls_of(benchmark_of(tmp_path, evaluation="CrossSession"))


@pytest.mark.skipif(sys.platform != "linux", reason="only there are workers forked")
def test_the_commands_workers_import_nothing_again_and_change_no_result(tmp_path):
    keys = {"pipelines": ["CSP", "MFMSRNet"], "trials": {"tmax": 1}}
    keys["evaluation"] = {"name": "CrossSubject", "folds": 2}
    keys["training"] = {"max_epochs": 2, "threads": 2}
    command = [sys.executable, "-X", "importtime", "-m", "mieeg_bench", "run"]
    command += [write_study(tmp_path, **keys), "--out", tmp_path / "forked", "--jobs", "2"]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    said = subprocess.run(
        command, check=True, capture_output=True, text=True, env=environment
    ).stderr
    assert [line.split()[-1] for line in said.splitlines() if line].count("moabb") == 1
    assert "2 at a time" in said and "MLflow was not" not in said
    assert (tmp_path / "forked" / "mlflow.db").exists()
    forked = RunFolder(tmp_path / "forked").read()
    assert_same_predictions(forked, fit_only(tmp_path, **keys))
    assert forked.controls == controls_of(benchmark_of(tmp_path, **keys))
