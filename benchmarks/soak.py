"""Kill a run with SIGKILL at seeded random moments, and check that nothing is lost or repeated.

Needs `fork`: importing takes longer than the study, so it happens once, for all attempts.
"""

import argparse
import gc
import importlib
import mmap
import multiprocessing
import os
import random
import signal
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from functools import wraps
from pathlib import Path
from typing import Any

import pandas as pd
import psutil

from mieeg_bench.fitting.fold import FoldTask, run_fold
from mieeg_bench.loading.features import compute_features
from mieeg_bench.loading.subjects import load_subject
from mieeg_bench.report import write_report
from mieeg_bench.run import run_study
from mieeg_bench.store import Run, RunFolder
from mieeg_bench.store.models import save_model
from mieeg_bench.tracking import log_run
from mieeg_bench.tracking.connection import mlflow_settings
from mieeg_bench.training.trainer import Trainer

STUDY = """
datasets:
  - name: Simulated
    parameters:
      {n_subjects: 3, n_sessions: 1, n_runs: 1, n_trials: 8, sfreq: 128,
       channels: [FC3, FC4, C3, Cz, C4, CP3, CP4]}
evaluation: CrossSubject
trials: {sfreq: 128, tmax: 2}
pipelines: [TangentSpace, EEGNet, MFMSRNet]
training: {max_epochs: 4, batch_size: 8}
"""
# In the order of a run. Training and saving take turns.
PHASES = ("other", "loading", "features", "training", "saving", "export", "report", "MLflow")
_ROUND = ["loading"] * 2 + ["features"] * 2 + ["training", "training", "saving"] * 3
_ROUND += ["export", "report", "report", "MLflow", "MLflow", "MLflow", "MLflow"]
_SHORT_ROUND = ["loading", "features", "training", "training", "saving", *PHASES[-3:]]
_IMPORTED_LATE = (
    *("mieeg_bench.jobs.preparing", "mieeg_bench.jobs.running", "mieeg_bench.report.page"),
    *("mieeg_bench.fitting.flops", "mlflow.store.tracking.sqlalchemy_store", "torch._dynamo"),
)
_PATIENCE = 300  # seconds before an attempt counts as hung

_phase = mmap.mmap(-1, 1)  # shared with the attempts


class Attempt:
    """One run of the study in a process group of its own."""

    def __init__(self, home: Path, jobs: int = 0) -> None:
        _phase[0] = 0
        self.process = multiprocessing.get_context("fork").Process(target=_run, args=(home, jobs))
        self.process.start()
        self._start = self._last = time.monotonic()

    def tick(self) -> tuple[str, float] | None:
        """Wait a moment, and return the run's phase and the time passed, or None if it ended."""
        time.sleep(0.002)
        before, self._last = self._last, time.monotonic()
        if self._last - self._start > _PATIENCE:
            self.kill()
            raise AssertionError("A run hangs.")
        if self.process.is_alive():
            return PHASES[_phase[0]], self._last - before
        assert self.process.exitcode == 0, f"A run ended with status {self.process.exitcode}."
        return None

    def finish(self) -> Counter[str]:
        """Let the run end, and return the seconds that it spent in each phase."""
        seconds: Counter[str] = Counter()
        while state := self.tick():
            seconds[state[0]] += state[1]  # type: ignore[assignment]
        return seconds

    def kill(self) -> None:
        """Kill the run alone. Its workers have to notice."""
        self.process.kill()
        self.process.join()
        group, end = self.process.pid, time.monotonic() + 60
        assert group is not None
        while (left := living_members(group)) and time.monotonic() < end:
            time.sleep(0.1)
        if left:
            os.killpg(group, signal.SIGKILL)
        assert not left, f"Processes outlived the run: {left}"


def living_members(group: int) -> list[int]:
    found = []
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getpgid(pid) == group and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                found.append(pid)
    return found


def _run(home: Path, jobs: int) -> None:
    os.setpgrp()
    os.environ["MIEEG_BENCH_CACHE"] = str(home / "cache")

    def note(line: str) -> None:
        with (home / "work.log").open("a") as log:
            log.write(f"{line}\n")

    def note_fit(task: FoldTask, *_: Any) -> None:
        note("redone" if task.folder.has_fold(task.key) else "fit")

    _watch(load_subject, "loading")
    _watch(compute_features, "features")
    _watch(run_fold, "training", before=note_fit)
    _watch(Trainer._train_epoch, "training", Trainer, before=lambda *_: note("epoch"))
    _watch(save_model, "saving", lasting=True)  # until the fit ends
    _watch(Run.export, "export", Run)
    _watch(write_report, "report")
    _watch(log_run, "MLflow")
    run_study(home.parent / "soak.yml", home / "run", jobs=jobs, device="cpu", quiet=True)


def _watch(
    function: Callable[..., Any],
    phase: str,
    owner: type | None = None,
    before: Callable[..., None] = lambda *_: None,
    lasting: bool = False,
) -> None:
    """Make a function of the package announce its phase."""

    @wraps(function)
    def watched(*arguments: Any, **named: Any) -> Any:
        before(*arguments)
        outer, _phase[0] = _phase[0], PHASES.index(phase)
        try:
            return function(*arguments, **named)
        finally:
            if not lasting:
                _phase[0] = outer

    modules = [module for name, module in sys.modules.items() if name.startswith("mieeg_bench")]
    for holder in [owner] if owner else modules:
        if vars(holder).get(function.__name__) is function:
            setattr(holder, function.__name__, watched)


def _stage(phase: str) -> int:
    return PHASES.index("training" if phase == "saving" else phase)


def _kill_in_phase(home: Path, moments: list[tuple[str, float]]) -> str | None:
    """Kill a run at the first moment that it still reaches. Return its phase, or None if none."""
    attempt, spent = Attempt(home), 0.0
    while state := attempt.tick():
        phase, seconds = state
        while moments and _stage(moments[0][0]) < _stage(phase):
            spent = 0.0
            moments.pop(0)
        if moments and phase == moments[0][0] and (spent := spent + seconds) >= moments[0][1]:
            moments.pop(0)
            attempt.kill()
            return PHASES[_phase[0]] if attempt.process.exitcode else None
    return None


def _kill_with_worker(home: Path, delay: float) -> str | None:
    """Kill a run some time after its worker has finished a fit."""
    before, attempt = _folds(home).keys(), Attempt(home, jobs=1)
    while state := attempt.tick():
        time.sleep(0.02)
        if _folds(home).keys() != before or _stage(state[0]) > _stage("training"):
            time.sleep(delay)
            attempt.kill()
            return "with a worker" if attempt.process.exitcode else None
    return None


def _folds(home: Path) -> dict[str, list[tuple[int, int]]]:
    """Return the inode and the time of each file of each finished fold."""
    return {
        fold.name: [
            (file.stat().st_ino, file.stat().st_mtime_ns) for file in sorted(fold.iterdir())
        ]
        for fold in (home / "run" / "store" / "folds").glob("[0-9a-f]*")
    }


def _tracked(home: Path) -> dict[str, list[Any]]:
    """Read MLflow's tables directly, since its client hides repeated points."""
    queries = {
        "runs": "SELECT name, status, lifecycle_stage FROM runs",
        "points": "SELECT name, key, step, IIF(key = 'fit_seconds', 0, value) "
        "FROM metrics JOIN runs USING (run_uuid)",
        "parameters": "SELECT name, key, value FROM params JOIN runs USING (run_uuid)",
    }
    with closing(sqlite3.connect(home / "run" / "mlflow.db")) as database:
        return {name: sorted(database.execute(query)) for name, query in queries.items()}


def _work(home: Path) -> Counter[str]:
    return Counter((home / "work.log").read_text().split())


def _check(home: Path, undisturbed: Path, kills: int) -> None:
    tables = [pd.read_parquet(path / "run" / "predictions.parquet") for path in (home, undisturbed)]
    pd.testing.assert_frame_equal(*tables, check_exact=True)
    assert not RunFolder(home / "run").read().missing
    assert (home / "run" / "report" / "index.html").exists()
    work, needed = _work(home), _work(undisturbed)
    assert not work["redone"], "A finished fit was started again."
    assert work["epoch"] <= needed["epoch"] + kills, "A kill cost more than one epoch."
    for name, rows in _tracked(undisturbed).items():
        assert rows and len(set(rows)) == len(rows)
        assert _tracked(home)[name] == rows, f"MLflow's {name} differ from an undisturbed run's."
    left = [*(home / "run").rglob(".partial-*"), *(home / "run").glob("store/checkpoints/*")]
    assert not left, f"Left behind: {left}"


def soak(root: Path, kills: int, seed: int) -> tuple[Counter[str], int]:
    """Return the kills by phase and the number of run folders that were completed and checked."""
    (root / "soak.yml").write_text(STUDY)
    (undisturbed := root / "undisturbed").mkdir()
    seconds = Attempt(undisturbed).finish()
    rng, done, folders = random.Random(seed), Counter[str](), 0
    while done.total() < kills:
        (home := root / f"killed-{(folders := folders + 1)}").mkdir()
        phases = _ROUND if kills >= len(_ROUND) else _SHORT_ROUND
        # Work that a kill keeps must leave some for the phase's later kills.
        moments = [
            (
                phase,
                rng.uniform(0, seconds[phase] / (1 if _stage(phase) > 4 else phases.count(phase))),
            )
            for phase in phases
        ]
        worker, before, finished = phases is _ROUND, done.total(), {}
        while done.total() < kills:
            if worker and moments and moments[0][0] == "training":
                phase, worker = _kill_with_worker(home, rng.uniform(0, 0.5)), False
            else:
                phase = _kill_in_phase(home, moments)
            assert finished.items() <= (finished := _folds(home)).items(), "A fold was replaced."
            if phase is None:
                break
            done[phase] += 1
        else:
            Attempt(home).finish()
        assert finished.items() <= _folds(home).items(), "A fold was replaced."
        _check(home, undisturbed, done.total() - before)
    return done, folders


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    os.environ["MIEEG_BENCH_CHECKPOINT_SECONDS"] = "0"
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with mlflow_settings():
        for name in _IMPORTED_LATE:
            importlib.import_module(name)
    gc.freeze()  # or each attempt would copy the memory that it shares
    with tempfile.TemporaryDirectory() as root:
        done, folders = soak(Path(root), options.kills, options.seed)
    gc.unfreeze()
    print(f"{done.total()} kills in {folders} run folders, each equal to an undisturbed run.")
    for phase, count in done.items():
        print(f"  {phase}: {count}")


if __name__ == "__main__":
    main()
