"""Who trains where. The GPUs are stand-ins, and nothing runs on one."""

import subprocess
import sys
from functools import cache
from multiprocessing import Pipe
from types import SimpleNamespace

import joblib
import numpy as np
import psutil
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mieeg_bench import run_study
from mieeg_bench.core.progress import Reporter
from mieeg_bench.core.trials import TrialInfo, Trials, with_features
from mieeg_bench.datasets.simulated import CHANNELS_2A
from mieeg_bench.errors import InputError
from mieeg_bench.execution import cluster, local
from mieeg_bench.execution.job import Outcome
from mieeg_bench.fitting import fold
from mieeg_bench.jobs import running
from mieeg_bench.jobs.devices import announce_devices, worker_devices
from mieeg_bench.store import RunFolder
from mieeg_bench.study.files import shipped
from mieeg_bench.training import NetworkClassifier
from mieeg_bench.training.devices import choose_device
from tests.execution.test_cluster import local_cluster, run_on_cluster, tasks_in
from tests.studies import benchmark_of, write_study
from tests.test_pipeline_contract import recipe_of


@pytest.fixture
def machine(monkeypatch):
    """32 cores, and the GPUs that the test asks for."""

    def equip(cuda=0, mps=False, built_with_cuda=True):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: cuda)
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built_with_cuda)
        monkeypatch.setattr(torch.backends.mps, "is_available", cache(lambda: mps))

    gpu = SimpleNamespace(total_memory=16 * 10**9, name="Model 16")
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: gpu)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10**12))
    monkeypatch.setattr(joblib, "cpu_count", lambda **_: 32)
    return equip


class InProcess:
    """A worker that sees the test's stand-ins."""

    process = SimpleNamespace(is_alive=lambda: True)

    def __init__(self):
        self.connection, self.theirs = Pipe()

    def submit(self, call, reply=True):
        if reply:
            self.theirs.send(call())

    def result(self):
        return self.connection.recv()

    def close(self):
        self.connection.close()


@pytest.fixture
def placed(tmp_path, monkeypatch, capsys):
    """Run a benchmark, and return the devices of each pipeline's fits, and the first line."""
    monkeypatch.setattr(local, "Worker", InProcess)
    monkeypatch.setattr(running, "CONTROLS", ())

    def place(benchmark, device="auto", scheduler=None):
        got = {}

        def note(task, on):
            got.setdefault(task.spec.name, []).append(on)

        monkeypatch.setattr(fold, "run_fold", note)
        capsys.readouterr()
        folder = RunFolder(tmp_path / "run")
        failed = running.run_benchmark(
            benchmark, folder, Reporter(), local.Workers(), None, device, scheduler
        )
        assert failed == []
        return got, capsys.readouterr().err.splitlines()[0]

    return place


def test_pipelines_that_need_no_gpu_get_every_core(tmp_path, machine, placed):
    benchmark = benchmark_of(tmp_path, pipelines=["CSP", "TangentSpace"])
    machine(cuda=1)
    assert worker_devices(None, "auto", benchmark) == ["cpu"] * 32
    assert placed(benchmark)[1] == "Training on the CPU, 6 at a time."


def test_networks_keep_to_the_gpus_while_the_rest_fill_the_cores(tmp_path, machine, placed):
    benchmark = benchmark_of(tmp_path, pipelines=["CSP", "EEGNet"], seeds=[1, 2])
    machine(cuda=1)
    assert worker_devices(None, "auto", benchmark) == ["cuda:0"] * 2 + ["cpu"] * 30
    assert worker_devices(None, "auto", benchmark, [benchmark.pipelines["CSP"]]) == ["cpu"] * 32
    got, line = placed(benchmark)
    assert got == {"EEGNet": ["cuda:0"] * 6, "CSP": ["cpu"] * 6}
    assert line.startswith("Training CSP on the CPU; EEGNet on cuda:0 (Model 16), ")


def test_a_step_with_a_gpu_of_its_own_does_not_get_every_core(tmp_path, machine):
    benchmark = benchmark_of(tmp_path, pipelines=["CSP"])
    benchmark.pipelines["CSP"].steps[-1]["parameters"]["device"] = "cuda"
    machine(cuda=1)
    assert worker_devices(None, "auto", benchmark) == ["cuda:0"] * 2


@pytest.mark.parametrize(
    ("has", "reason"),
    [
        ({}, "PyTorch finds no GPU."),
        ({"built_with_cuda": False}, "has no CUDA. For an NVIDIA GPU, install a CUDA build"),
        ({"built_with_cuda": False, "mps": True}, "pass --device mps"),
    ],
)
def test_the_cpu_is_announced_with_its_reason(machine, has, reason):
    recipes = [recipe_of("EEGNet")]
    machine(**has)
    assert announce_devices(recipes, "cpu", 2) == "Training on the CPU, 2 at a time."
    start, _, rest = announce_devices(recipes, "auto", 2).partition(". ")
    assert start == "Training on the CPU, 2 at a time"
    assert reason in rest
    with pytest.raises(InputError, match=reason):
        choose_device("cuda")


def test_mps_trains_what_it_can_and_leaves_float64_to_the_cpu(tmp_path, machine, placed):
    benchmark = benchmark_of(tmp_path, pipelines=["EEGNet", "CorAtt"])
    machine(mps=True)
    got, line = placed(benchmark, "mps")
    assert got == {"EEGNet": ["mps"] * 3, "CorAtt": ["cpu"] * 3}
    assert line.startswith("Training EEGNet on Apple's GPU (mps); CorAtt on the CPU")
    x, y = np.random.default_rng(0).normal(size=(6, 3, 128)), [0, 1] * 3
    info = TrialInfo(("C3", "Cz", "C4"), 128, 128)
    fitted = NetworkClassifier("CorAtt", max_epochs=1, device="mps").fit(Trials(x, info), y)
    assert fitted.trainer_.device == "cpu"
    machine()
    with pytest.raises(InputError, match='no device "mps"'):
        choose_device("mps")


class Types(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        self.seen |= {value.dtype for value in tree_leaves(result) if torch.is_tensor(value)}
        return result


@pytest.mark.parametrize("name", [n for n in shipped("pipelines") if recipe_of(n).network])
def test_the_networks_that_compute_in_float64_on_mps_say_so(name, monkeypatch):
    info = TrialInfo(tuple(CHANNELS_2A), 160, 640)
    classifier = recipe_of(name).build()[-1].assemble(info, np.arange(2))
    noise = Trials(np.random.default_rng(0).normal(size=(2, 22, 640)), info)
    x = torch.tensor(np.asarray(with_features(noise, classifier.info_.features), np.float32))
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)  # the layers choose their routes by these
    monkeypatch.setattr(torch.Tensor, "is_mps", True)
    with Types() as types:
        classifier.module_.train()(x)
    assert (torch.float64 in types.seen) == getattr(classifier.module_, "needs_float64", False)


@pytest.mark.parametrize(
    ("device", "expected"), [("cuda:0, cuda:2", [0, 0, 2]), ("auto", [0, 1, 2])]
)
def test_a_nodes_workers_take_the_devices_in_turn(tmp_path, monkeypatch, machine, device, expected):
    monkeypatch.setattr(cluster, "attempt", lambda key, task, on: Outcome(key, 0, None, on))
    machine(cuda=3)
    with local_cluster(3) as dask:
        tasks = tasks_in(tmp_path, "abc")
        done = list(run_on_cluster(tasks, dask.scheduler_address, device, print))
    assert sorted(outcome.details for outcome in done) == [f"cuda:{index}" for index in expected]


def test_a_worker_that_replaces_another_takes_its_device():
    turns = cluster._turns({"tcp://a:1", "tcp://a:2", "tcp://b:1"}, {})
    assert turns == {"tcp://a:1": 0, "tcp://a:2": 1, "tcp://b:1": 0}
    assert cluster._turns({"tcp://a:2", "tcp://a:3"}, turns) == {"tcp://a:2": 1, "tcp://a:3": 0}


def test_a_device_that_a_cluster_lacks_stops_the_run(tmp_path, machine):
    machine(cuda=1)
    with local_cluster(1) as dask:
        with pytest.raises(InputError, match='no device "gpu". Give'):
            run_study(
                write_study(tmp_path), tmp_path, None, 1, "cuda:0,gpu", True, dask.scheduler_address
            )
        tasks = tasks_in(tmp_path, "a")
        with pytest.raises(InputError, match='The worker on .*no device "cuda:1"'):
            list(run_on_cluster(tasks, dask.scheduler_address, "cuda:0,cuda:1", print))


AS_ON_WINDOWS = """
import os, sys, time
from mieeg_bench.execution.processes import _follow_parent

os.getppid = lambda: int(sys.argv[1])
_follow_parent(int(sys.argv[1]))
time.sleep(0.5)
print("following", flush=True)
time.sleep(600)
"""


@pytest.mark.slow
@pytest.mark.parametrize("reaped", [True, False])
def test_a_worker_ends_with_its_parent_though_getppid_never_changes(reaped):
    parent = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    command = [sys.executable, "-c", AS_ON_WINDOWS, str(parent.pid)]
    with parent, subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as worker:
        try:
            assert worker.stdout.readline() == "following\n"
            parent.kill()
            if reaped:
                parent.wait()
            assert worker.wait(60) == 1
        finally:
            parent.kill()
            worker.kill()
