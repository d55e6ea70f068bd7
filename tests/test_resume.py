from types import SimpleNamespace

import joblib
import numpy as np
import psutil
import pytest
import torch
from typer.testing import CliRunner

from mieeg_bench.cli import app
from mieeg_bench.core import digests
from mieeg_bench.core.progress import Reporter
from mieeg_bench.datasets import PhysionetLeftRight, Simulated, data_folder
from mieeg_bench.datasets.catalogue import known_channels
from mieeg_bench.errors import InputError
from mieeg_bench.jobs.devices import worker_devices
from mieeg_bench.jobs.preparing import prepare_benchmark
from mieeg_bench.paradigms import ImageryTrials
from mieeg_bench.run import preview_study
from mieeg_bench.training import NetworkClassifier
from mieeg_bench.training.checkpoint import Checkpoint
from mieeg_bench.training.trainer import Trainer
from tests.studies import SMALL, benchmark_of, fit_only, write_study

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("network", ["RMFNet", "MFMSRNet", "MBFT", "EEGNet", "GraphCSPNet"])
def test_a_fit_goes_on_from_its_last_epoch_to_the_same_result(network, tmp_path, monkeypatch):
    x, y, _ = ImageryTrials(tmax=1).get_data(Simulated(**SMALL), [1])
    whole = NetworkClassifier(network, max_epochs=4, batch_size=8).fit(x, y)
    monkeypatch.setenv("MIEEG_BENCH_CHECKPOINT_SECONDS", "0")
    epochs, train_epoch = [], Trainer._train_epoch

    def interrupted_once(self, train, training, epoch, among):
        epochs.append(epoch)
        if epochs == [1, 2, 3]:
            raise KeyboardInterrupt
        return train_epoch(self, train, training, epoch, among)

    monkeypatch.setattr(Trainer, "_train_epoch", interrupted_once)
    resumed = NetworkClassifier(network, max_epochs=4, batch_size=8)
    with pytest.raises(KeyboardInterrupt):
        resumed.fit(x, y, Checkpoint(tmp_path / "fit.pt"))
    resumed.fit(x, y, Checkpoint(tmp_path / "fit.pt"))
    assert epochs == [1, 2, 3, 3, 4]
    assert resumed.curves_ == whole.curves_
    np.testing.assert_array_equal(resumed.predict_proba(x), whole.predict_proba(x))


def test_after_an_upgrade_the_run_reads_as_stored_and_a_dry_run_says_why(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(digests.library_versions(), "mne", "0.1")
        run = fit_only(tmp_path)
    shown = preview_study(write_study(tmp_path), run.folder.path)
    assert "0 of 3 fits are done, 3 to do.\n  3: versions changed (mne 0.1 to 1." in shown
    assert CliRunner().invoke(app, ["report", str(run.folder.path)]).exit_code == 0
    assert (run.folder.path / "results.csv").read_text().count("TangentSpace") == 6


def test_a_dry_run_gives_folds_reasons_and_needs(tmp_path):
    out = fit_only(tmp_path).folder.path
    shown = preview_study(write_study(tmp_path, pipelines=["TangentSpace", "RMFNet"]), out)
    assert ["0", "48", "24", "1/2", "1", "0", "1"] in [line.split() for line in shown.split("\n")]
    assert "3: the pipeline RMFNet is new" in shown
    assert "MB of disk for the cache" in shown
    narrow = preview_study(write_study(tmp_path, trials={"band": [8, 30]}), out)
    assert "trial settings changed (band [4.0, 40.0] to [8.0, 30.0])" in narrow


def test_real_trials_are_loaded_once_until_the_cache_is_cleared(real_data, tmp_path, monkeypatch):
    monkeypatch.setenv("MIEEG_BENCH_CACHE", str(tmp_path))
    datasets = [{"name": "PhysionetLeftRight", "subjects": [1]}]
    study = write_study(tmp_path, datasets=datasets, evaluation="WithinSession")
    loads, load = [], PhysionetLeftRight._get_single_subject_data
    monkeypatch.setattr(
        PhysionetLeftRight, "_get_single_subject_data", lambda *a: loads.append(1) or load(*a)
    )
    first, second = (prepare_benchmark(study, real_data, Reporter(quiet=True)) for _ in range(2))
    assert (len(loads), first.entries) == (1, second.entries)
    assert CliRunner().invoke(app, ["cache"]).output.startswith("2 files, 23 MB")
    CliRunner().invoke(app, ["cache", "--clear"])
    assert prepare_benchmark(study, real_data, Reporter(quiet=True)).entries == first.entries
    assert len(loads) == 2


def test_physionets_known_channels_are_those_of_its_files(real_data):
    with data_folder(real_data):
        raw = PhysionetLeftRight().get_data([1])[1]["0"]["0"]
    assert sorted(known_channels(PhysionetLeftRight())) == sorted(raw.ch_names)


def test_small_folds_share_a_gpu_as_far_as_its_memory_and_the_cores_allow(tmp_path, monkeypatch):
    small = benchmark_of(tmp_path, pipelines=["EEGNet"])
    large = benchmark_of(tmp_path, pipelines=["EEGNet"], training={"batch_size": 512})
    gpu, host = SimpleNamespace(), SimpleNamespace(available=10**12)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda name: gpu)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: host)

    def chosen(benchmark, gigabytes, cores):
        gpu.total_memory = gigabytes * 10**9
        monkeypatch.setattr(joblib, "cpu_count", lambda **_: cores)
        return worker_devices(None, "auto", benchmark)

    both = ["cuda:0", "cuda:1"]
    assert chosen(small, 80, 64) == both * 4
    assert chosen(small, 16, 64) == chosen(small, 80, 4) == both * 2
    assert chosen(small, 4, 64) == chosen(small, 80, 1) == chosen(large, 80, 64) == both


def test_workers_are_spread_over_the_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    assert worker_devices(3, "auto", None) == ["cuda:0", "cuda:1", "cuda:2"]
    assert worker_devices(4, "cuda:0, cuda:2", None) == ["cuda:0", "cuda:2"] * 2
    with pytest.raises(InputError, match='no device "cuda:3"'):
        worker_devices(None, "cuda:3", None)


def test_too_many_fits_are_refused_before_loading(tmp_path, monkeypatch):
    monkeypatch.delattr(Simulated, "_get_single_subject_data")
    with pytest.raises(InputError, match="the limit is 100,000"):
        benchmark_of(
            tmp_path, evaluation={"name": "WithinSession", "folds": 1000}, seeds=[*range(20)]
        )
