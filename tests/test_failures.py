"""What goes wrong in a run loses no finished fit and leaves no process."""

import errno
import itertools
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import pandas as pd
import psutil
import pytest

from mieeg_bench import run_study
from mieeg_bench.cli import main
from mieeg_bench.errors import RunError
from mieeg_bench.store import RunFolder
from tests.reports import draw_only
from tests.studies import assert_same_predictions, fit_only, write_study

pytestmark = pytest.mark.slow

FAULTY = """
import os, pathlib, time
from sklearn.dummy import DummyClassifier

class Faulty(DummyClassifier):
    def __init__(self, fault=None):
        super().__init__()
        self.fault = fault

    def fit(self, X, y):
        here = pathlib.Path(__file__).parent
        if 2 not in X.subjects and not (here / "mended").exists():
            if self.fault == "dies":
                os.kill(os.getpid(), 9)
            if self.fault == "hangs":
                (here / "hanging").touch()
                time.sleep(600)
            raise {"raises": KeyError("broken"), "starves": MemoryError()}[self.fault]
        return super().fit(X, y)
"""


@pytest.fixture(autouse=True)
def one_figure(monkeypatch):
    draw_only(monkeypatch, "subjects")


@pytest.fixture
def faulty(tmp_path, monkeypatch):
    """Return a maker of pipelines that fail in the second of the three folds."""
    (tmp_path / "faulty_step.py").write_text(FAULTY)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    def pipeline(fault):
        step = f"{{name: Faulty, from: faulty_step, parameters: {{fault: {fault}}}}}"
        (tmp_path / f"{fault}.yml").write_text(f"name: {fault}\npipeline: [{step}]")
        return f"{fault}.yml"

    yield pipeline
    sys.modules.pop("faulty_step", None)


def stamps(out):
    return {p: p.stat().st_mtime_ns for p in out.glob("store/folds/[0-9a-f]*/record.json")}


def tracked(database):
    queries = (
        "SELECT name, status FROM runs WHERE lifecycle_stage = 'active'",
        "SELECT name, key, step FROM metrics JOIN runs USING (run_uuid)",
    )
    with closing(sqlite3.connect(database)) as connection:
        return [sorted(connection.execute(query)) for query in queries]


def test_failed_fits_are_listed_marked_and_made_up_for(tmp_path, faulty, monkeypatch, capsys):
    diverges = {"name": "diverges", "base": "EEGNet", "training": {"lr": 1e30, "max_epochs": 3}}
    pipelines = [faulty("raises"), faulty("starves"), diverges, "CSP"]
    study, out = write_study(tmp_path, pipelines=pipelines), tmp_path / "run"
    monkeypatch.setattr(sys, "argv", ["", "run", str(study), "--out", str(out), "--jobs", "0"])
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    with pytest.raises(SystemExit) as end:
        main()
    assert end.value.code == 1
    said = capsys.readouterr().err
    listed = said[said.index("5 of 12 fits failed") :]
    assert len(listed.splitlines()) <= 8 and "Traceback" not in said
    for words in ("fold 1, seed 2024: KeyError", "fold 1, seed 2024: MemoryError", "Lower `lr`"):
        assert words in listed
    assert RunFolder(out).failure_log.read_text().count("Traceback") >= 5

    summary = pd.read_csv(out / "report" / "tables" / "summary.csv")
    assert summary["missing_folds"].tolist() == [0, 1, 1, 3]
    assert summary["accuracy"].isna().tolist() == [False, True, True, True]
    assert set(pd.read_csv(out / "results.csv").query("pipeline == 'raises'")["subject"]) == {1, 3}

    before = stamps(out)
    (tmp_path / "mended").touch()
    with pytest.raises(RunError, match="3 of 12 fits failed"):
        run_study(study, out, jobs=0, quiet=True)
    assert before.items() < stamps(out).items()
    statuses = [status for _, status in tracked(out / "mlflow.db")[0]]
    assert sorted(statuses) == ["FAILED", "FINISHED", "FINISHED", "FINISHED"]


def test_a_dead_worker_costs_one_fit(tmp_path, faulty):
    study = write_study(tmp_path, pipelines=[faulty("dies"), "CSP"])
    with pytest.raises(RunError, match=r"1 of 6 fits failed:\s+dies .* fold 1, .* worker died"):
        run_study(study, tmp_path / "run", jobs=2, quiet=True)
    assert [(e.pipeline, e.fold) for e in RunFolder(tmp_path / "run").read().missing] == [
        ("dies", 1)
    ]


def wait_until(condition, seconds):
    end = time.monotonic() + seconds
    while not condition() and time.monotonic() < end:
        time.sleep(0.1)
    return condition()


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_a_signal_ends_the_run_in_mid_fit_and_leaves_no_process(tmp_path, faulty, number):
    study, out = write_study(tmp_path, pipelines=[faulty("hangs")]), tmp_path / "run"
    # A shell starts background jobs with SIGINT ignored, and children inherit that.
    script = "import signal; signal.signal(2, signal.default_int_handler); "
    script += "from mieeg_bench.cli import main; main()"
    command = [sys.executable, "-c", script, "run", study, "--out", out, "--jobs", "2"]
    with (tmp_path / "log").open("w") as log:
        process = subprocess.Popen(command, stderr=log, start_new_session=True)
    try:
        wait_until(lambda: (tmp_path / "hanging").exists() or process.poll() is not None, 300)
        wait_until(lambda: len(stamps(out)) == 2 and RunFolder(out).holds_run(), 60)
        assert process.poll() is None, (tmp_path / "log").read_text()
        children = psutil.Process(process.pid).children(recursive=True)
        assert children
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        assert process.wait(60) == 128 + number  # the fit would take ten minutes
        assert wait_until(lambda: all(map(is_gone, children)), 30)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    assert "Traceback" not in (tmp_path / "log").read_text()
    with RunFolder(out).locked():
        assert [entry.fold for entry in RunFolder(out).read().missing] == [1]


def test_a_disk_that_fills_at_any_write_corrupts_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("MIEEG_BENCH_CHECKPOINT_SECONDS", "0")
    keys = {
        "evaluation": {"name": "CrossSubject", "test_subjects": [1]},
        "pipelines": ["CSP", "EEGNet"],
        "trials": {"sfreq": 100, "tmax": 2},
        "training": {"max_epochs": 2},
    }
    undisturbed = fit_only(tmp_path, out="undisturbed", **keys)
    monkeypatch.setenv("MIEEG_BENCH_CACHE", str(tmp_path / "cache"))
    study, out, refused = write_study(tmp_path, **keys), tmp_path / "run", []

    def sync(descriptor):
        """Cut the file short, as a full disk does, once `room` files are written."""
        if next(written) >= room:
            refused.append(room)
            os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        # What is written stays, so the first rounds walk through the fits, and the rest the report.
        for room in (*range(13), 18, 30, 45, 1000):
            written, before = itertools.count(), stamps(out)
            with suppress(OSError, RunError):
                run_study(study, out, jobs=0, quiet=True)
            assert before.items() <= stamps(out).items()
            assert not list(tmp_path.rglob(".partial-*"))
            if room not in refused:
                break
    assert room > 18 and room not in refused
    run_study(study, out, jobs=0, quiet=True)
    assert_same_predictions(RunFolder(out).read(), undisturbed)
    assert len(pd.read_parquet(out / "predictions.parquet")) == len(undisturbed.predictions)
    assert (out / "report" / "index.html").read_text(encoding="utf-8").rstrip().endswith("</html>")
    assert [status for _, status in tracked(out / "mlflow.db")[0]] == ["FINISHED"] * 3


def test_mlflow_is_filled_in_once_when_its_server_is_back(tmp_path, monkeypatch, capsys):
    from mieeg_bench.tracking import sync

    study = write_study(tmp_path, pipelines=["CSP", "EEGNet"], training={"max_epochs": 2})
    out, database = tmp_path / "run", tmp_path / "server.db"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert len(run_study(study, out, jobs=0)) == 2 * 3 * 2
        assert "MLflow was not updated" in capsys.readouterr().err
        before = stamps(out)

        # The same address now answers, so nothing tells the run that anything has changed.
        connect = sync.connect
        monkeypatch.setattr(sync, "connect", lambda _: connect(f"sqlite:///{database}"))
        monkeypatch.chdir(tmp_path)
        run_study(study, out, jobs=0, quiet=True)
        runs, points = tracked(database)
        run_study(study, out, jobs=0, quiet=True)
    assert stamps(out) == before
    assert tracked(database) == [runs, points]
    assert [status for _, status in runs] == ["FINISHED"] * (2 + 3)
    assert len(set(points)) == len(points)
    assert sum(key == "train_loss" for _, key, _ in points) == 3 * 2
