"""The cache of compiled code, and the switch that does without any."""

import subprocess
import sys
from unittest.mock import Mock

import numba
import numpy as np
import pytest
import torch

from mieeg_bench import kernels
from mieeg_bench.core.trials import TrialInfo
from mieeg_bench.datasets.simulated import CHANNELS_2A
from mieeg_bench.kernels import compiler
from mieeg_bench.signal import mvmd
from mieeg_bench.training.networks import NetworkSpec
from tests.studies import benchmark_of

pytestmark = pytest.mark.slow


@pytest.fixture
def compile_anew(tmp_path, monkeypatch):
    """Return a function that compiles and calls a kernel as a new process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def comes_from_the_cache():
        def double(x):
            return 2 * x

        compiler._remove_unusable.cache_clear()
        kernel = compiler.compiled(double)
        assert kernel(2) == 4
        return bool(kernel.stats.cache_hits)

    return comes_from_the_cache


def test_a_change_to_any_kernel_compiles_all_again(compile_anew, tmp_path, monkeypatch):
    assert [compile_anew(), compile_anew()] == [False, True]
    monkeypatch.setattr(compiler, "_VERSION", "edited")
    assert [compile_anew(), compile_anew()] == [False, True]
    assert len(list(tmp_path.rglob("*.nbi"))) == 1


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 20])
def test_a_cut_file_is_named_and_made_again(compile_anew, tmp_path, caplog, suffix, kept):
    compile_anew()
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:kept])
    assert [compile_anew(), compile_anew()] == [False, True]
    assert caplog.text.count("is damaged") == 1


def test_no_writable_folder_is_needed(compile_anew, monkeypatch):
    monkeypatch.setattr("tempfile.TemporaryFile", Mock(side_effect=PermissionError))
    assert [compile_anew(), compile_anew()] == [False, False]


def test_plain_numpy_gives_the_compiled_modes(monkeypatch):
    x = np.random.default_rng(0).normal(size=(3, 5, 250)).cumsum(-1)
    x[0, 1] = 0
    modes = mvmd(x)
    monkeypatch.setenv(kernels.SWITCH, "off")
    np.testing.assert_array_equal(mvmd(x).n_iter, modes.n_iter)
    np.testing.assert_allclose(mvmd(x).modes, modes.modes, atol=1e-9)


@pytest.mark.parametrize("name", ["RMFNet", "MFMSRNet", "MBFT", "EEGConformer"])
def test_plain_pytorch_gives_the_compiled_logits(name, monkeypatch):
    torch.manual_seed(0)
    network = NetworkSpec(name).build(TrialInfo(CHANNELS_2A, 250, 500), 2).eval()
    for weights in network.parameters():
        weights.data += 0.01 * torch.randn_like(weights)
    compiled = network(x := torch.randn(12, 22, 500))
    monkeypatch.setenv(kernels.SWITCH, "off")
    torch.testing.assert_close(network(x), compiled, atol=1e-4, rtol=1e-3)


def test_the_switch_changes_the_keys_of_networks_alone(tmp_path, monkeypatch):
    before = benchmark_of(tmp_path, pipelines=["CSP", "EEGNet"]).entries
    monkeypatch.setenv(kernels.SWITCH, "off")
    after = benchmark_of(tmp_path, pipelines=["CSP", "EEGNet"]).entries
    assert {entry.pipeline for entry in after if entry not in before} == {"EEGNet"}


WHAT_LOADS = """
import os, sys
from tests.studies import TINY_NETWORKS, fit_only
keys = {"evaluation": {"name": "CrossSubject", "test_subjects": [1]}, "trials": {"tmax": 2}}
fit_only(sys.argv[1], **keys)
assert not {"mieeg_bench.kernels.compiler", "braindecode"} & set(sys.modules)
os.environ["MIEEG_BENCH_KERNELS"] = "off"
fit_only(sys.argv[1], pipelines=TINY_NETWORKS, training={"max_epochs": 1}, **keys)
assert not [name for name in sys.modules if name.startswith("mieeg_bench.kernels.")]
"""


def test_compiled_code_loads_only_where_it_is_used(tmp_path):
    subprocess.run([sys.executable, "-c", WHAT_LOADS, tmp_path], check=True)
