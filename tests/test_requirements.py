"""What pyproject.toml allows. `make wheel-check` runs the newest and the lowest of it."""

import subprocess
import sys
import tomllib
from itertools import chain

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import mieeg_bench
from tests.conftest import ROOT
from tests.quick_runs import command

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
LINES = chain(PROJECT["dependencies"], *PROJECT["optional-dependencies"].values())
ALLOWED = {canonicalize_name(each.name): each.specifier for each in map(Requirement, LINES)}


@pytest.mark.parametrize(
    ("name", "version"),
    [
        ("mne", "1.14.0"),
        ("scikit-learn", "1.6.1"),
        ("statsmodels", "0.14.0"),
        ("torch", "2.6.0"),
        ("typer", "0.15.0"),
    ],
)
def test_a_version_that_is_known_to_break_is_ruled_out(name, version):
    assert version not in ALLOWED[name]


def test_the_tested_versions_are_allowed():
    lines = (ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()
    pins = dict(line.split("==") for line in lines if "==" in line)
    direct = {name: pins[name] for name in pins if canonicalize_name(name) in ALLOWED}
    assert "torch" in direct
    assert {n: v for n, v in direct.items() if v not in ALLOWED[canonicalize_name(n)]} == {}


@pytest.mark.slow
def test_importing_the_libraries_prints_nothing():
    command = [sys.executable, "-c", "import mieeg_bench.jobs.running, mieeg_bench.models"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stderr == ""


def test_the_command_the_package_and_the_changelog_have_one_version():
    assert command("--version") == f"mieeg-bench {mieeg_bench.__version__}\n"
    changelog = (ROOT / "CHANGELOG.md").read_text("utf-8")
    latest = next(line for line in changelog.splitlines() if line.startswith("## "))
    assert mieeg_bench.__version__.startswith(f"{latest.removeprefix('## ')}.")
