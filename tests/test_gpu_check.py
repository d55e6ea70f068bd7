"""`make gpu-check` passes on the CPU and on a stand-in, and each of its checks can fail."""

import ast
import re
import sys
from importlib.metadata import requires

import numpy as np
import pytest
import torch
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from benchmarks import gpu_check
from mieeg_bench.core.inputs import with_channels
from mieeg_bench.models.shortcuts.switch import _Shortcut
from mieeg_bench.training import augmented_batches
from mieeg_bench.training.batches import Scaling
from mieeg_bench.training.checkpoint import Checkpoint
from tests.conftest import ROOT
from tests.stand_in_gpu import DEVICE, stand_in_gpu

SMALL = ["--device", "cpu", "--trials", "4", "--seconds", "0"]


@pytest.fixture(autouse=True)
def small_trials(monkeypatch):
    monkeypatch.setattr(gpu_check, "CHANNELS", ["FC3", "FC4", "C3", "Cz", "C4", "CP3", "CP4"])
    monkeypatch.setattr(gpu_check, "N_TIMES", 250)


@pytest.mark.parametrize("store", [gpu_check.store, None])
def test_a_sound_network_passes_and_gets_its_speed(store, capsys, monkeypatch):
    monkeypatch.setattr(gpu_check, "store", store)
    assert gpu_check.main(["EEGNet", *SMALL]) == 0
    printed = capsys.readouterr().out
    assert re.search(r"\| EEGNet( \| yes, within \S+){3} \| [\d.]+ against [\d.]+:", printed)
    assert "All checks passed" in printed and ("only pickled" in printed) == (store is None)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["RMFNet", "MFMSRNet"])  # whose batches have forms of their own
def test_the_stand_in_agrees_resumes_and_reloads(name, tmp_path):
    x = with_channels(np.random.default_rng(0).normal(size=(4, 7, 125)), gpu_check.CHANNELS, 125)
    with stand_in_gpu():
        candidate = gpu_check.Candidate({"network": name}, DEVICE, x, tmp_path)
        errors = candidate.agrees() | candidate.resumes() | candidate.reloads()
    assert max(errors.values()) < 1e-4


def nothing(*_):
    pass


# What is replaced and by what, then the column that must fail and its words.
FAULTS = {
    "route": (
        _Shortcut,
        "__call__",
        lambda *a, call=_Shortcut.__call__: 1.1 * call(*a),
        1,
        "logits",
    ),
    "optimiser": (torch.optim.AdamW, "load_state_dict", nothing, 2, "moments"),
    "generator": (torch, "set_rng_state", nothing, 2, "loss"),
    "checkpoint": (Checkpoint, "is_due", nothing, 2, "No checkpoint"),
    "scaling": (gpu_check.store, "Scaling", lambda m, d: Scaling(m, d / 9), 3, "probabilities"),
    "training": (augmented_batches, "jitter", None, 1, "TypeError"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_fails_its_check(fault, capsys, monkeypatch):
    *replacement, column, words = FAULTS[fault]
    monkeypatch.setattr(*replacement)
    monkeypatch.setattr(gpu_check, "_epochs_a_second", lambda *_: 1)
    assert gpu_check.main(["EEGNet", *SMALL]) == 1
    *_, row, _, last = capsys.readouterr().out.splitlines()
    assert re.match(f"FAILED.*{words}", row.split(" | ")[column])
    assert last.startswith("FAILED: EEGNet")


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ([], "There is no CUDA GPU, so nothing was checked."),
        (["EEGnet", *SMALL], 'Did you mean "EEGNet"'),
        (["--device", "gpu"], 'There is no device "gpu"'),
        (["--device", "cpu", "--trials", "1"], "at least 4 --trials"),
    ],
)
def test_what_cannot_start_says_why(command, words, capsys, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert gpu_check.main(command) == 2
    assert words in capsys.readouterr().err


def imported_by(module, seen):
    """Add all that the module's own code can import, except under `try`, which is optional."""
    path = ROOT.joinpath(*module.split("."))
    file = next((f for f in (path / "__init__.py", path.with_suffix(".py")) if f.is_file()), None)
    if module in seen or seen.add(module) or file is None:
        return seen
    imported_by(module.rpartition(".")[0] or module, seen)
    nodes = [ast.parse(file.read_bytes())]
    for node in nodes:
        if not isinstance(node, ast.Try):
            nodes += ast.iter_child_nodes(node)
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for name in [start[:-1] or module, *(start + alias.name for alias in node.names)]:
                imported_by(name, seen)
    return seen


def brought_by(library, seen):
    if (library := canonicalize_name(library)) not in seen:
        seen.add(library)
        for needed in map(Requirement, requires(library) or ()):
            if needed.marker is None or needed.marker.evaluate({"extra": ""}):
                brought_by(needed.name, seen)
    return seen


def test_the_libraries_that_it_names_are_enough_and_few():
    installed = set()
    for library in re.search("pip install (.*)", gpu_check.__doc__)[1].split():
        brought_by(library, installed)
    assert not installed & {"mlflow", "dask", "moabb", "skops", "scikit-posthocs", "statsmodels"}
    modules = {name.partition(".")[0] for name in imported_by("benchmarks.gpu_check", set())}
    modules -= {"mieeg_bench", "benchmarks", *sys.stdlib_module_names}
    assert {"torch", "spd_learn"} < modules
    libraries = {"sklearn": "scikit-learn", "yaml": "pyyaml"}
    assert {canonicalize_name(libraries.get(name, name)) for name in modules} <= installed
