"""The whole flow, from a study file to its report."""

import os
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

import joblib
import pandas as pd

from mieeg_bench.core.cache_limit import using_cache
from mieeg_bench.core.progress import Reporter
from mieeg_bench.core.watching import watching
from mieeg_bench.errors import InputError, RunError
from mieeg_bench.execution.cluster import check_scheduler
from mieeg_bench.execution.local import Workers
from mieeg_bench.execution.processes import Worker, can_fork
from mieeg_bench.jobs import freshness
from mieeg_bench.jobs.changes import account
from mieeg_bench.report import write_report
from mieeg_bench.store import Run, RunFolder
from mieeg_bench.study import load_study
from mieeg_bench.study.files import GivenStudy, Moves
from mieeg_bench.tracking import log_run
from mieeg_bench.tracking.connection import DATABASE, warm_up

_MOST_EARLY = 2  # how many workers the fits can use is not known yet


@using_cache()
def run_study(
    study: GivenStudy,
    out: str | Path,
    data_dir: str | Path | None = None,
    jobs: int | None = None,
    device: str = "auto",
    quiet: bool = False,
    scheduler: str | None = None,
    refit: bool = False,
    moved: Moves = None,
) -> pd.DataFrame:
    """Run a study into the folder `out`, and return its `results.csv`.

    A study is a file, a shipped name, or a dict with a file's keys. In a dict, a dataset may be an
    object, and a pipeline an estimator or a network's class.

    A class from a notebook's cell works with several jobs, and its fits are redone when its code
    changes, or a value, a file or a module that it uses.

    Fits that `out` already holds are kept, unless `refit` is set. `jobs` is the number of folds
    that run at once. `moved` maps a path that the study names, of recordings or weights, to its
    new place. `data_dir`, `device` and `scheduler` are as in `mieeg-bench run --help`.

    Raises `mieeg_bench.errors.InputError` for bad input. If a fit fails, the others still run, and
    `RunError` is raised at the end.
    """
    reporter, folder, is_file = Reporter(quiet), RunFolder(out), not isinstance(study, Mapping)
    path = load_study(study)[1] if is_file else Path()
    if jobs is not None and jobs < -1:
        raise InputError(f"--jobs is {jobs}. Give the number of folds to run at once.")
    folder.check_writable()
    circumstances = freshness.circumstances(path, folder.path, data_dir, moved)
    if folder.holds_run():
        with folder.locked():  # a second run is refused here, before it loads anything
            fresh = freshness.fresh_run(folder, circumstances) if is_file and not refit else None
            if fresh:
                reporter.say("All fits are done, and nothing has changed.")
                reporter.say(_log(fresh))
                return fresh.results

    with ExitStack() as stack:
        workers, tracker = stack.enter_context(closing(Workers())), None
        at_once = 1 if scheduler else _subjects_at_once(jobs)
        if at_once > 1 and can_fork():
            # MLflow is slow to import, and our own imports leave a core idle.
            tracker = stack.enter_context(closing(Worker()))
            tracker.submit(warm_up, reply=False)
        elif at_once > 1:
            workers.start(min(at_once, _MOST_EARLY), "mieeg_bench.jobs.running")
        # These bring in torch and MOABB, which a finished run does not wait for.
        from mieeg_bench.jobs.manifest import manifest_of
        from mieeg_bench.jobs.preparing import prepare_benchmark
        from mieeg_bench.jobs.running import run_benchmark
        from mieeg_bench.training.devices import check_device_names, list_devices

        if scheduler is None:
            list_devices(device)
        else:
            check_scheduler(scheduler)
            check_device_names(device)
        with watching() as inputs:
            benchmark = prepare_benchmark(study, data_dir, reporter, True, workers, at_once, moved)
        freshness.add_code(inputs)
        with folder.locked():
            benchmark = benchmark.in_folder(folder, refit)
            for damaged in folder.damaged(benchmark.keys):
                reporter.say(f"{damaged} is damaged, and is made again.")
                folder.discard(damaged)
            reporter.say("\n".join(account(folder, manifest_of(benchmark))))
            failures = run_benchmark(benchmark, folder, reporter, workers, jobs, device, scheduler)
            workers.close()
            if folder.studies.shown(folder.has_fold) == folder.studies.current:
                run = folder.read()
                run.export(reporter.say)
                reporter.say(run.note_on_copies)
                write_report(run, say=reporter.say)
                reporter.say(_log_on(tracker, run))
            else:
                reporter.say(folder.unfinished_note())
            # The fits have shown which files they read, and one may have been edited meanwhile.
            with watching() as of_pipelines:
                still_holds = benchmark.in_folder(folder).keys == benchmark.keys
            if not still_holds:
                reporter.say("A file that a pipeline uses changed during this run. Run it again.")
            elif is_file and not failures:
                inputs.files = of_pipelines.files | inputs.files
                freshness.stamp(folder, circumstances, inputs)
    if failures:
        raise RunError(
            "\n  ".join([f"{len(failures)} of {len(benchmark.keys)} fits failed:", *failures[:10]])
            + f"\nThe others are saved. The tracebacks are in {folder.failure_log}."
        )
    return run.results


@using_cache()
def preview_study(
    study: str | Path,
    out: str | Path,
    data_dir: str | Path | None = None,
    refit: bool = False,
    moved: Moves = None,
) -> str:
    """Check a study and say what a run would do. Nothing is downloaded or fitted."""
    from mieeg_bench.jobs.dry_run import dry_run_text
    from mieeg_bench.jobs.preparing import prepare_benchmark

    folder = RunFolder(out)
    folder.check_writable()
    benchmark = prepare_benchmark(
        study, data_dir, Reporter(quiet=True), download=False, moved=moved
    )
    benchmark = benchmark.in_folder(folder, refit)
    damaged = folder.damaged(benchmark.keys)
    notes = [f"{path} is damaged, and a run makes it again." for path in damaged]
    return "\n".join([dry_run_text(benchmark, folder), *notes])


def _subjects_at_once(jobs: int | None) -> int:
    return joblib.cpu_count(only_physical_cores=True) if jobs in (None, -1) else jobs


def _log_on(tracker: Worker | None, run: Run) -> str:
    if tracker is not None:
        tracker.submit(partial(_log, run))
        with suppress(EOFError):
            return tracker.result()
    return _log(run)


def _log(run: Run) -> str:
    """Return what went wrong, if anything. The results are safe, and the next run logs them."""
    try:
        log_run(run)
    except Exception as error:
        cure = "Run the study again to fill it in."
        if not os.environ.get("MLFLOW_TRACKING_URI"):
            cure += f" If {run.folder.path / DATABASE} is damaged, delete it first."
        return f"MLflow was not updated: {error}\n{cure}"
    return ""
