"""Keys hold the revisions of our components and the libraries' feature versions, and no source."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from mieeg_bench.core import digests
from mieeg_bench.core.revisions import REVISIONS
from mieeg_bench.errors import InputError
from mieeg_bench.loading import subjects
from mieeg_bench.loading.features import as_features
from mieeg_bench.store import RunFolder
from tests.lab_files import lab_study, noise, write_edf
from tests.studies import benchmark_of, fit_only

NETWORKS = {"EEGNet", "RMFNet", "MFMSRNet", "MBFT"}
ALL = {"CSP", "Best", *NETWORKS}


@pytest.fixture(scope="module")
def benchmark(tmp_path_factory):
    return benchmark_of(tmp_path_factory.mktemp("study"), pipelines=sorted(ALL))


def redone(benchmark, change):
    before = replace(benchmark).entries
    change()
    return {entry.pipeline for entry in replace(benchmark).entries if entry not in before}


def raising(monkeypatch, component):
    return lambda: monkeypatch.setitem(REVISIONS, component, REVISIONS[component] + 1)


def feature_files(benchmark):
    ((code, dataset),) = benchmark.datasets.items()
    return {name: as_features(dataset.trials, benchmark.features(code, name)).files for name in ALL}


AFFECTED = {
    "splits": ALL,
    "fitting": ALL,
    "training": NETWORKS,
    "shortcuts": NETWORKS,
    "RMFNet": {"RMFNet"},
    "RegionModes": {"RMFNet"},
    "MFMSRNet": {"MFMSRNet"},
    "PhaseKernels": {"MFMSRNet"},
    "MBFT": {"MBFT"},
    "SymmetricTangentClassifier": {"Best"},
}


@pytest.mark.parametrize("component", REVISIONS)
def test_a_raised_revision_refits_the_pipelines_that_use_it(benchmark, monkeypatch, component):
    assert redone(benchmark, raising(monkeypatch, component)) == AFFECTED.get(component, set())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("component", "section"),
    [
        ("search", {"search": {"candidates": 2}}),
        ("calibration", {"calibration": {"trials": [4]}}),
        ("command_rule", {"online": {}}),
        ("augmentation", {"augment": "segments"}),
        ("alignment", {"trials": {"align": "euclidean"}}),
    ],
)
def test_a_stage_counts_in_the_studies_that_have_it(tmp_path, monkeypatch, component, section):
    benchmark = benchmark_of(tmp_path, **section)
    assert redone(benchmark, raising(monkeypatch, component)) == {"TangentSpace"}


def test_a_users_network_may_build_on_any_of_ours(tmp_path, monkeypatch):
    (tmp_path / "heir.py").write_text("from mieeg_bench.models import MBFT\nclass New(MBFT): 0")
    benchmark = benchmark_of(tmp_path, pipelines=[{"name": "New", "base": "heir.New"}])
    assert redone(benchmark, raising(monkeypatch, "MBFT")) == {"New"}


def test_features_are_cached_by_their_own_revision(benchmark, monkeypatch):
    before = feature_files(benchmark)
    for component in ("RMFNet", "training", "PhaseKernels"):
        raising(monkeypatch, component)()
    after = feature_files(benchmark)
    assert {name for name in ALL if before[name] != after[name]} == {"MFMSRNet"}


@pytest.mark.parametrize(
    ("name", "version", "affected"),
    [("torch", "2.1.7+cpu", set()), ("torch", "2.2.0", ALL), ("mieeg-bench", "7.0", set())],
)
def test_libraries_count_by_feature_version(benchmark, monkeypatch, name, version, affected):
    versions = digests.library_versions()
    monkeypatch.setitem(versions, "torch", "2.1.0")
    assert redone(benchmark, lambda: monkeypatch.setitem(versions, name, version)) == affected


@pytest.mark.slow
def test_editing_every_file_of_the_package_changes_no_key(benchmark, tmp_path):
    copy = shutil.copytree(digests.PACKAGE, tmp_path / "mieeg_bench")
    for kind in ("pipelines", "paradigms", "studies"):
        if (shipped := digests.PACKAGE.parent / kind).is_dir():
            shutil.copytree(shipped, tmp_path / kind)
    for file in copy.rglob("*.py"):
        file.write_bytes(file.read_bytes() + b"\n_MESSAGE = 'mended'  # and a comment\n")
    script = (
        "from mieeg_bench.core.digests import source_digest; from tests.studies import *\n"
        f"print(source_digest(), *benchmark_of('.', pipelines={sorted(ALL)}).keys)"
    )
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    source, *keys = printed.decode().split()
    assert source != digests.source_digest()
    assert keys == benchmark.keys


def test_a_worker_needs_the_very_source_and_its_fit_records_that(tmp_path, monkeypatch):
    assert {fit.source for fit in fit_only(tmp_path).records.values()} == {digests.source_digest()}
    benchmark = benchmark_of(tmp_path)
    task = benchmark.task(benchmark.entries[0], RunFolder(tmp_path / "other"))
    monkeypatch.setattr(digests, "_SOURCE", "edited")
    with pytest.raises(InputError, match="This worker has other code"):
        task("cpu")


@pytest.mark.parametrize("change", ["reading", "preprocessing", "source"])
def test_changed_code_reads_the_recordings_again_and_equal_trials_keep_their_fits(
    tmp_path, monkeypatch, change
):
    (tmp_path / "data").mkdir()
    write_edf(tmp_path / "data" / "1.edf", noise())
    study = lab_study("data/{subject}.edf")
    before = benchmark_of(tmp_path, **study)
    keys, (dataset,) = before.keys, before.datasets.values()
    assert subjects.cached_subject(dataset.source, dataset.source.subjects[0]) is not None
    if change == "source":
        monkeypatch.setattr(digests, "_SOURCE", "edited")
    else:
        raising(monkeypatch, change)()
    assert subjects.cached_subject(dataset.source, dataset.source.subjects[0]) is None
    assert benchmark_of(tmp_path, **study).keys == keys
