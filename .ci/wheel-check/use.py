"""Use the installed wheel as a user would, in an empty folder, and fail on whatever is missing."""

import subprocess
import sys
from importlib.metadata import requires, version
from pathlib import Path

import pandas as pd
from packaging.requirements import Requirement
from packaging.version import Version

from mieeg_bench.datasets import Simulated


def check_versions(resolution: str) -> None:
    """A lower bound that another library rules out could never be tried."""
    for wanted in map(Requirement, requires("mieeg-bench")):
        extras = ("cluster", "explain", "search")
        if wanted.marker and not any(wanted.marker.evaluate({"extra": name}) for name in extras):
            continue
        (lowest,) = (bound.version for bound in wanted.specifier if bound.operator == ">=")
        installed = version(wanted.name)
        print(f"{wanted.name} {installed}", end=", ")
        if resolution != "highest" and Version(installed) != Version(lowest):
            sys.exit(f"\n{wanted.name} {lowest} cannot be installed. Raise it to {installed}.")
    print(flush=True)


def write_recordings() -> None:
    Path("data").mkdir()
    for subject, sessions in Simulated(n_subjects=6, n_sessions=1, n_runs=1).get_data().items():
        sessions["0"]["0"].export(f"data/sub-{subject}.edf", verbose="error")


def command(*arguments: str) -> None:
    print("mieeg-bench", *arguments, flush=True)
    program = Path(sys.executable).with_name("mieeg-bench")
    done = subprocess.run([program, *arguments], capture_output=True, text=True)
    if done.returncode or "Warning" in done.stderr or "MLflow was not updated" in done.stderr:
        sys.exit(done.stdout + done.stderr)


def check_run(folder: Path, n_fits: int) -> None:
    from mieeg_bench.tracking.connection import connect_local, mlflow_settings

    page = (folder / "report" / "index.html").read_text(encoding="utf-8")
    assert all(name in page for name in pd.read_csv(folder / "results.csv")["pipeline"])
    with mlflow_settings():
        client = connect_local(folder)
        experiments = [experiment.experiment_id for experiment in client.search_experiments()]
        logged = client.search_runs(experiments, "tags.level = 'fold'")
    assert len(logged) == n_fits, f"MLflow holds {len(logged)} of {n_fits} fits"


def run_on_dask(study: str) -> None:
    from distributed import LocalCluster

    with LocalCluster(n_workers=1, threads_per_worker=1, dashboard_address=None) as cluster:
        command("run", study, "--scheduler", cluster.scheduler_address)


if __name__ == "__main__":
    check_versions(sys.argv[1])
    write_recordings()
    command("run", "--help")
    command("run", "study.yml")
    check_run(Path("runs/study"), n_fits=8)  # only a network or a search has a run for each fold
    command("explain", "runs/study")
    run_on_dask("search.yml")
    check_run(Path("runs/search"), n_fits=4)
    for pipeline in ("TangentSpace", "EEGNet"):
        command("train", "study.yml", "--pipeline", pipeline, "--out", pipeline)
        command("predict", pipeline, "data/sub-1.edf", "--out", f"{pipeline}.csv")
        assert len(pd.read_csv(f"{pipeline}.csv")) == 30
