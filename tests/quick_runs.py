"""Whole runs of a tiny study, without the figures and MLflow, which take most of the time."""

from typer.testing import CliRunner

from mieeg_bench import run
from mieeg_bench.cli import app
from tests.reports import draw_only
from tests.studies import write_study

DATA = {"n_subjects": 2, "n_sessions": 1, "n_runs": 1, "n_trials": 6, "sfreq": 100}
TINY = {
    "datasets": [{"name": "Simulated", "parameters": DATA | {"channels": ["C3", "Cz", "C4"]}}],
    "trials": {"sfreq": 100, "tmax": 1},
}


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def contents(folder):
    """Return every file outside the store by its relative name."""
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    return {n: p.read_bytes() for n, p in files.items() if p.is_file() and n[:6] != "store/"}


def quick_runner(tmp_path, monkeypatch):
    """Return a function that runs the study with changes into ./run, and gives what it said."""
    draw_only(monkeypatch)
    monkeypatch.setattr(run, "log_run", lambda _: None)
    monkeypatch.setattr("mieeg_bench.jobs.running.CONTROLS", ())
    monkeypatch.chdir(tmp_path)

    def run_it(*options, **keys):
        study = write_study(".", **TINY | keys)
        return command("run", study, "--out", "run", "--jobs", 0, *options)

    return run_it
