"""Whatever decides a fit and has changed, or is damaged, makes the fit be done again."""

import os
import shutil
import sys
from pathlib import Path
from types import ModuleType

import numba
import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from sklearn.dummy import DummyClassifier

from mieeg_bench import run_study, train_decoder
from mieeg_bench.core import clock
from mieeg_bench.errors import InputError, RunError
from mieeg_bench.report.runs import from_runs
from mieeg_bench.store import RunFolder
from mieeg_bench.store.models import load_model
from mieeg_bench.study.files import shipped
from mieeg_bench.training.trainer import Trainer
from tests.lab_files import SFREQ, lab_study, noise, write_edf
from tests.quick_runs import TINY, command
from tests.studies import benchmark_of, fit_only, write_study

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("mieeg_bench.run.write_report", lambda *_, **__: None)
    monkeypatch.setattr("mieeg_bench.cli.studies._show_scores", lambda _: None)


NETWORK = """
import functools, importlib, importlib.util, json, pathlib
from torch import nn
HERE = pathlib.Path(__file__).parent

def by_path():
    spec = importlib.util.spec_from_file_location("anything", HERE / "lab_width.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.WIDTH

@functools.cache
def once():
    return json.loads((HERE / "width.json").read_text())

{top}

class Net(nn.Sequential):
    def __init__(self, n_chans, n_times, n_outputs, file=None):
        width = {width}
        first = nn.Linear(n_chans * n_times, width)
        super().__init__(nn.Flatten(), first, nn.Linear(width, n_outputs))
"""
WAYS = {
    "named": ("", "json.load(open(file))"),
    "opened": ("", "json.load(open('width.json'))"),
    "for update": ("", "json.load(open('width.json', 'r+'))"),
    "on import": ("WIDTH = once()", "WIDTH"),
    "cached": ("", "once()"),
    "import_module": ("", "importlib.import_module('lab_width').WIDTH"),
    "computed import": ("", "importlib.import_module('lab_' + 'width').WIDTH"),
    "by path": ("", "by_path()"),
}
NET = {"name": "Net", "base": "lab_network.Net"}
TWO_SECONDS = {"trials": {"sfreq": 100, "tmax": 2}}
SHORT = {"training": {"max_epochs": 1}}


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """Return a function that writes a network and its width, as seen by a new process."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in ("lab_network", "lab_width"):
            sys.modules.pop(name, None)

    def write(way, width, folder=tmp_path):
        top, expression = WAYS[way]
        files = {"width.json": str(width), "lab_width.py": f"WIDTH = {width}"}
        files["lab_network.py"] = NETWORK.format(top=top, width=expression)
        for name, text in files.items():
            if not (folder / name).exists() or (folder / name).read_text() != text:
                (folder / name).write_text(text)
        forget()
        if str(folder) not in sys.path:
            monkeypatch.syspath_prepend(folder)
        monkeypatch.chdir(folder)

    yield write
    forget()


def widths(name="Net"):
    """Tell each fold's width from its size: 301 parameters a unit, 2 for the output, 2 biases."""
    run = RunFolder("run").read()
    return [(run.records[e.key].n_parameters - 2) / 303 for e in run.finished if e.pipeline == name]


def again(*options):
    return command("run", "small.yml", "--out", "run", "--jobs", 0, *options)


@pytest.mark.parametrize("way", WAYS)
def test_a_replaced_file_refits_its_pipeline_alone(quick, lab, way):
    lab(way, 3)
    model = {"file": "width.json"} if way == "named" else {}
    quick(pipelines=[NET | {"model": model}, "TangentSpace"], **SHORT)
    assert widths() == [3, 3]
    assert "nothing has changed" in again()
    lab(way, 5)
    said = again()
    assert "2 of 4 fits are done" in said and "Net" in said.split("2 to do.")[1].split("\n")[1]
    assert widths() == [5, 5]
    lab(way, 3)
    assert "0 to do" in again()
    assert widths() == [3, 3]


def test_a_new_file_in_a_folder_that_the_network_lists_refits_it(quick, lab, monkeypatch):
    monkeypatch.setitem(WAYS, "latest", ("", "int(max(HERE.glob('widths/*')).name)"))
    lab("latest", 0)
    Path("widths").mkdir()
    for width in (3, 5):
        Path(f"widths/{width}").touch()
        quick(pipelines=[NET], **SHORT)
        assert widths() == [width, width]
    assert "nothing has changed" in again()


def test_a_log_that_a_setting_names_refits_nothing(quick, lab, monkeypatch):
    monkeypatch.setitem(WAYS, "log", ("", "open(file, 'a').write('new')"))
    lab("log", 0)
    quick(pipelines=[NET | {"model": {"file": "net.log"}}], **SHORT)
    assert "nothing has changed" in again()


@pytest.mark.parametrize("by_grid", [False, True])
def test_with_unequal_classes_a_search_does_not_choose_one_class(tmp_path, by_grid):
    values, codes = noise(), np.tile([1, 1, 1, 1, 2], 28)
    values[4, : 140 * SFREQ] *= np.repeat(1 + 0.15 * (codes == 2), SFREQ)
    write_edf(tmp_path / "1.edf", values, list(enumerate(map(str, codes))))
    steps = yaml.safe_load(shipped("pipelines")["TangentSpace"].read_bytes())["pipeline"]
    steps[-1]["parameters"] = {"C": 1e-3}
    weights = {"logisticregression__class_weight": [None, "balanced"]}
    file = {"name": "T", "pipeline": steps, "param_grid": weights if by_grid else None}
    (tmp_path / "t.yml").write_text(yaml.safe_dump(file))
    keys = {"pipelines": [{"base": "t.yml", "space": weights}], "search": {"candidates": 2}}
    keys = {"pipelines": ["t.yml"]} if by_grid else keys
    study = lab_study(parameters={"interval": [0, 0.9]}, **keys)
    predicted = fit_only(tmp_path, **study).predictions
    assert (predicted.groupby("fold")["predicted"].nunique() == 2).all()


def test_a_worker_notes_what_a_module_read_on_import_for_all_its_fits(quick, lab, monkeypatch):
    lab("on import", 3)
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()), prepend=os.pathsep)
    quick("--jobs", 1, pipelines=[NET], **SHORT)
    lab("on import", 5)
    assert "2: a file that Net reads changed" in again("--dry-run")


def test_a_copied_project_keeps_its_fits_and_follows_its_own_files(quick, lab, tmp_path):
    (tmp_path / "a").mkdir()
    lab("cached", 3, tmp_path / "a")
    quick(pipelines=[NET], **SHORT)
    lab("cached", 3, copy := shutil.copytree(tmp_path / "a", tmp_path / "b"))
    assert "0 to do" in again()
    lab("cached", 5, copy)
    again()
    assert widths() == [5, 5]


def test_a_file_that_was_read_once_for_a_decoder_counts_for_a_later_study(quick, lab):
    lab("cached", 3)
    study = write_study(".", **TINY, **SHORT, pipelines=[NET])
    train_decoder(study, "Net", "model", device="cpu", quiet=True)
    quick(pipelines=[NET], **SHORT)
    lab("cached", 5)
    again()
    assert widths() == [5, 5]


def test_variants_that_name_different_files_do_not_refit_each_other(quick, lab):
    lab("named", 3)
    Path("other.json").write_text("4")
    files = {"Net": "width.json", "Other": "other.json"}
    quick(pipelines=[NET | {"name": n, "model": {"file": f}} for n, f in files.items()], **SHORT)
    Path("other.json").write_text("6")
    assert "2 of 4 fits are done, 2 to do.\n  2: a file that Other names changed" in again()
    assert (widths(), widths("Other")) == ([3, 3], [6, 6])


@pytest.mark.parametrize("way", ["named", "cached", "import_module"])
def test_runs_of_a_network_that_was_edited_in_between_are_not_pooled(lab, tmp_path, way):
    def run_of(width, seed):
        lab(way, width)
        pipelines = [NET | {"model": {"file": "width.json"} if way == "named" else {}}]
        return fit_only(tmp_path, out=str(seed), pipelines=pipelines, seeds=[seed], **TINY | SHORT)

    first, same, edited = run_of(3, 1), run_of(3, 2), run_of(5, 3)
    assert set(from_runs([first, same]).datasets[0].rows["seed"]) == {1, 2}
    for runs in ([first, edited], [edited, same]):
        with pytest.raises(InputError, match="the code of Net, or a file that it uses, differs"):
            from_runs(runs)


def test_refit_does_all_fits_again_and_the_next_run_keeps_those(quick):
    quick()
    first = RunFolder("run").read().records.keys()
    assert "2: --refit asks for them" in again("--refit")
    second = RunFolder("run").read().records.keys()
    assert len(second - first) == 2
    Path("run/store/manifest.json").write_text("")
    assert "0 to do" in again()
    assert RunFolder("run").read().records.keys() == second


def pipeline_file(folder, steps, **keys):
    (folder / "own.yml").write_text(yaml.safe_dump({"name": "Own", "pipeline": steps} | keys))
    return TINY | {"pipelines": ["own.yml"]}


def test_a_filter_bank_before_a_network_is_in_the_key(tmp_path):
    steps = [
        {"name": "FunctionTransformer", "from": "sklearn.preprocessing"},
        {"name": "NetworkClassifier", "from": "mieeg_bench.pipelines"},
    ]
    plain, banded = (
        benchmark_of(tmp_path, **pipeline_file(tmp_path, steps, paradigms=[name])).entries
        for name in ("LeftRightImagery", "FilterBankLeftRightImagery")
    )
    assert not {entry.key for entry in plain} & {entry.key for entry in banded}


DAMAGE = {
    "empty": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: bytes(len(content)),
    "zeroed in part": lambda content: content[:-40] + bytes(20) + content[-20:],
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_damaged_files_of_the_store_are_named_and_made_again(quick, kind):
    quick(pipelines=["TangentSpace", "EEGNet"], seeds=[1, 2], **SHORT | TWO_SECONDS)
    run = RunFolder("run").read()
    names = "steps.skops", "network.safetensors", "record.json", "predictions.parquet"
    files = [
        run.folder.fold_path(entry.key) / name
        for entry, name in zip(run.finished, [*names, "checksums.json"], strict=False)
    ]
    expected = run.predictions.assign(evaluation="CrossSubject")
    for batch in (files[:2], [*files[2:], run.folder.path / "store" / "controls.json"]):
        for file in batch:
            file.write_bytes(DAMAGE[kind](file.read_bytes()))
        with pytest.raises(InputError, match=r"(steps\.skops|controls\.json) is damaged"):
            load_model(RunFolder("run").read().folder.fold_path(run.finished[0].key))
        said = again()
        assert all(f"{file} is damaged" in said for file in batch)
        assert f"{min(len(batch), 3)} to do" in said
    Path("run/store/stamp.json").write_bytes(
        DAMAGE[kind](Path("run/store/stamp.json").read_bytes())
    )
    assert "0 to do" in again()
    pd.testing.assert_frame_equal(pd.read_parquet("run/predictions.parquet"), expected)


@pytest.mark.parametrize("name", ["record.json", "predictions.parquet", "steps.skops"])
def test_a_cut_file_in_a_fold_without_checksums_is_named(tmp_path, name):
    stored = shutil.copytree(Path(__file__).parents[1] / "store" / "format-1", tmp_path / "run")
    file = next(stored.glob(f"store/folds/*/{name}"))
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(InputError, match=f"{file.parent.name}.{name} is damaged"):
        RunFolder(stored).read()
        load_model(file.parent)


def test_a_damaged_checkpoint_is_named_and_its_fit_starts_anew(quick, monkeypatch, tmp_path):
    study = {"pipelines": ["EEGNet"], "training": {"max_epochs": 3}} | TWO_SECONDS
    expected = fit_only(tmp_path, out="undisturbed", **TINY | study).predictions
    monkeypatch.setenv("MIEEG_BENCH_CHECKPOINT_SECONDS", "0")
    train_epoch = Trainer._train_epoch

    def interrupted(self, train, training, epoch, among):
        if epoch == 3:
            raise KeyboardInterrupt
        return train_epoch(self, train, training, epoch, among)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "_train_epoch", interrupted)
        run_study("small.yml", "run", jobs=0, quiet=True)
    (file,) = (tmp_path / "run/store/checkpoints").iterdir()
    content, middle = file.read_bytes(), file.stat().st_size // 2
    file.write_bytes(content[:middle] + bytes(4000) + content[middle + 4000 :])
    assert f"{file} is damaged" in again()
    pd.testing.assert_frame_equal(RunFolder("run").read().predictions, expected)


class Starving(DummyClassifier):
    def __init__(self, where=None):
        super().__init__()
        self.where = where

    def fit(self, X, y):
        if X.subjects is None:  # the noise on which a space is checked before the run
            return super().fit(X, y)
        if self.where == "cpu":
            torch.empty(2**60, dtype=torch.uint8)
        if self.where == "gpu":
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
        if self.where == "cublas":
            raise RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate`")
        if self.where == "nowhere":
            raise RuntimeError("Kernel size can't be greater than actual input size")
        return super().fit(X, y)


@pytest.fixture
def own_steps(monkeypatch):
    """Make this module's classes ones that a study can name."""
    module = ModuleType("own_steps")
    vars(module).update(Starving=Starving, Compiling=Compiling)
    monkeypatch.setitem(sys.modules, "own_steps", module)


@pytest.mark.parametrize("search", ["search", "param_grid"])
@pytest.mark.parametrize("where", ["cpu", "gpu", "cublas", "nowhere"])
def test_a_candidate_without_memory_fails_the_fit_and_a_bad_one_does_not(
    quick, own_steps, tmp_path, search, where
):
    steps, values = [{"name": "Starving", "from": "own_steps"}], {"starving__where": [None, where]}
    study = pipeline_file(tmp_path, steps, param_grid=values)
    if search == "search":
        study = pipeline_file(tmp_path, steps) | {"search": {"candidates": 2, "folds": 2}}
        study["pipelines"] = [{"base": "own.yml", "space": values}]
    if where == "nowhere":
        quick(**study)
        assert not RunFolder("run").read().missing
    else:
        with pytest.raises(RunError, match=r"(?s)2 of 2 fits failed.*(memory|ALLOC)"):
            quick(**study)


class Compiling(DummyClassifier):
    def fit(self, X, y):
        numba.njit(lambda x: x + 1)(1)
        return super().fit(X, y)


def test_compiling_is_not_training_time(own_steps, tmp_path, monkeypatch):
    now, compile_it, fit = [0.0], numba.core.compiler.compile_extra, DummyClassifier.fit

    def taking(seconds, call):
        def slow(*arguments, **named):
            now[0] += seconds
            return call(*arguments, **named)

        return slow

    monkeypatch.setattr(clock, "perf_counter", lambda: now[0])
    monkeypatch.setattr(numba.core.event, "timer", lambda: now[0])
    monkeypatch.setattr(numba.core.compiler, "compile_extra", taking(100, compile_it))
    monkeypatch.setattr(DummyClassifier, "fit", taking(1, fit))
    run = fit_only(
        tmp_path, **pipeline_file(tmp_path, [{"name": "Compiling", "from": "own_steps"}])
    )
    assert now[0] > 200
    assert [record.fit_seconds for record in run.records.values()] == pytest.approx([1, 1])
