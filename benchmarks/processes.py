"""Timing a study in a new process with an empty cache, from its start to its end."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import yaml

from benchmarks.timing import DATA, Timed
from mieeg_bench.execution.processes import ONE_THREAD
from mieeg_bench.store import Run, RunFolder

_ROOT = Path(__file__).parents[1]
_NOT_PASSED_ON = ("MALLOC_", "MLFLOW_")


def cross_subject(pipelines: list[str], n_subjects: int, **training: Any) -> dict:
    """Return a study of PhysioNet's first subjects, whose networks train for all their epochs."""
    return {
        "datasets": [{"name": "PhysionetLeftRight", "subjects": [*range(1, 1 + n_subjects)]}],
        "evaluation": {"name": "CrossSubject"},
        "pipelines": pipelines,
        "training": {"recipe": "paper", "patience": None} | training,
    }


def timed_module(study: dict, line: list[Any], read: Callable[[Path], Any]) -> Timed:
    """Run `python -m` with this line beside study.yml, and then `read` what it left there."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "study.yml").write_text(yaml.safe_dump(study))
        environment = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_PASSED_ON)}
        environment |= {"MIEEG_BENCH_CACHE": f"{scratch}/cache", "PYTHONPATH": str(_ROOT)}
        start, used = perf_counter(), _cpu_of_children()
        done = subprocess.run(
            [sys.executable, "-m", *map(str, line)],
            cwd=scratch, env=environment | ONE_THREAD, capture_output=True, text=True,
        )  # fmt: skip
        seconds, cpu_seconds = perf_counter() - start, _cpu_of_children() - used
        assert done.returncode == 0, done.stderr
        return Timed(read(Path(scratch)), seconds, cpu_seconds)


def timed_run(study: dict, jobs: int, read: Callable[[Run], Any]) -> Timed:
    """Time `mieeg-bench run`, with its controls, saved models, report and MLflow."""

    def read_whole(folder: Path) -> Any:
        assert (folder / "run/report/index.html").exists()
        assert any(folder.glob("run/mlflow-artifacts/*/artifacts/report/index.html"))
        return read(RunFolder(folder / "run").read())

    options = "--out", "run", "--data-dir", DATA, "--jobs", jobs, "--device", "cpu"
    return timed_module(study, ["mieeg_bench", "run", "study.yml", *options], read_whole)


def _cpu_of_children() -> float:
    return os.times().children_user + os.times().children_system
