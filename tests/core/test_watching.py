"""The audit hook works only while a loader or the user's own code runs."""

import subprocess
import sys

import pytest
from pyriemann.tangentspace import TangentSpace

from mieeg_bench.core import watching
from mieeg_bench.store import RunFolder
from tests.quick_runs import TINY
from tests.studies import benchmark_of


@pytest.mark.slow
def test_importing_installs_no_hook_and_watching_installs_one():
    script = """
import sys
hooks = []
sys.addaudithook = hooks.append
import mieeg_bench.run, mieeg_bench.core.imports, mieeg_bench.core.user_reads as reads
from mieeg_bench.core.watching import watching
before = len(hooks)
with watching(), reads.noting_reads(), watching():
    print(before, len(hooks))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["0", "1"]


def test_nothing_listens_to_a_fit_without_code_of_the_users(tmp_path, monkeypatch):
    seen, fit = [], TangentSpace.fit_transform

    def spy(*given):
        seen.append(len(watching._listeners))
        return fit(*given)

    benchmark = benchmark_of(tmp_path, **TINY)
    monkeypatch.setattr(TangentSpace, "fit_transform", spy)
    benchmark.task(benchmark.entries[0], RunFolder(tmp_path / "run"))("cpu")
    assert seen == [0]
    assert not watching._listeners
