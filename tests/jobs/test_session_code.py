"""A class from a notebook is fitted again when a file or a module that it uses has changed."""

import importlib
import sys
from itertools import count
from pathlib import Path

import pytest

from mieeg_bench.errors import InputError
from mieeg_bench.fitting.user_files import may_be_outdated
from mieeg_bench.jobs import running
from mieeg_bench.jobs.changes import account
from mieeg_bench.jobs.manifest import manifest_of
from mieeg_bench.jobs.preparing import prepare_benchmark
from mieeg_bench.store import RunFolder
from tests.quick_runs import TINY
from tests.studies import QUIET, fitted

CELL = """
import glob, importlib
from pathlib import Path
from sklearn.dummy import DummyClassifier

def helper():
    return Path("used.txt").read_text()

class Mine(DummyClassifier):
    def __init__(self, path=None):
        super().__init__()
        self.path = path

    def fit(self, X, y):
        {line}
        return super().fit(X, y)
"""
STUDY = TINY | {"evaluation": {"name": "CrossSubject", "test_subjects": [1]}}


@pytest.fixture
def notebook(tmp_path, monkeypatch):
    """Give a function that defines a class as a cell does, and returns a study of it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(running, "CONTROLS", ())
    Path("lab").mkdir()
    for name in ("used.txt", "unused.txt", "named.h5", "late_helper.py", "lab/picks.py"):
        Path(name).write_text("A = 1")
    importlib.invalidate_caches()

    def study(line):
        exec(compile(CELL.format(line=line), "<cell>", "exec"), cell := {"__name__": "__main__"})
        return STUDY | {"pipelines": [cell["Mine"](Path("named.h5"))]}

    yield study
    for name in ("late_helper", "lab", "lab.picks"):
        sys.modules.pop(name, None)


def planned(study):
    return prepare_benchmark(study, None, QUIET).in_folder(RunFolder("run"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "edited"),
    [
        ("helper()", "used.txt"),
        ("import late_helper", "late_helper.py"),
        ("from lab import picks", "lab/picks.py"),
        ("importlib.import_module('late_helper')", "late_helper.py"),
        ("glob.glob('lab/*')", "lab/new.txt"),
        ("pass", "named.h5"),
    ],
)
def test_what_a_notebooks_class_uses_is_noticed(notebook, line, edited):
    planned(notebook(f"\n        {line}"))  # the same class, on other lines
    benchmark = planned(study := notebook(line))
    fitted(benchmark, folder := benchmark.folder)
    Path("unused.txt").write_text("A = 22")
    assert planned(notebook(line)).to_do(folder) == []
    Path(edited).write_text("A = 22")
    assert "a file that Mine" in account(folder, manifest_of(planned(study)))[1]


def test_a_fresh_worker_is_needed_only_once_the_notebook_has_imported_the_module(notebook):
    (spec,) = planned(notebook("import late_helper")).pipelines.values()
    assert not may_be_outdated(spec)
    importlib.import_module("late_helper")
    assert may_be_outdated(spec)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"sweep": {"training_subjects": [1], "draws": 10**8}}, "draws must be .* to 1000"),
        ({"seeds": count()}, "seeds.*more than 100,000"),
        ({"trials": {"channels": map(str, count())}}, "channels.*more than 100,000"),
    ],
)
def test_huge_numbers_and_endless_lists_are_refused(keys, words):
    with pytest.raises(InputError, match=words):
        prepare_benchmark(STUDY | {"pipelines": ["CSP"]} | keys, None, QUIET)
