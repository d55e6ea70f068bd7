"""The whole flow, from a study file to its report."""

import os
from contextlib import closing
from pathlib import Path

import pandas as pd

from mieeg_bench.errors import RunError
from mieeg_bench.evaluation import freshness
from mieeg_bench.evaluation.changes import account
from mieeg_bench.evaluation.processes import Processes
from mieeg_bench.evaluation.progress import Reporter
from mieeg_bench.report import write_report
from mieeg_bench.store import Run, RunFolder
from mieeg_bench.study import load_study
from mieeg_bench.tracking import log_run
from mieeg_bench.tracking.connection import DATABASE
from mieeg_bench.watching import watching


def run_study(
    study: str | Path,
    out: str | Path,
    data_dir: str | Path | None = None,
    jobs: int | None = None,
    device: str = "auto",
    quiet: bool = False,
    scheduler: str | None = None,
    refit: bool = False,
) -> pd.DataFrame:
    """Run a study file or a shipped study into the folder `out`, and return its `results.csv`.

    Fits that `out` already holds are kept, unless `refit` is set. `jobs` is the number of worker
    processes, and 0 fits in this process. Raises InputError for bad input, and RunError at the end
    if any fit failed.
    """
    reporter, folder, path = Reporter(quiet), RunFolder(out), load_study(study)[1]
    folder.check_writable()
    circumstances = freshness.circumstances(path, folder.path, data_dir)
    if folder.holds_run():
        with folder.locked():  # a second run is refused here, before it loads anything
            if not refit and (fresh := freshness.fresh_run(folder, circumstances)):
                reporter.say("All fits are done, and nothing has changed.")
                _log(fresh, reporter)
                return fresh.results

    with closing(Processes()) as workers:
        if scheduler is None:
            workers.start_early(jobs)
        # These bring in torch and MOABB, which a finished run does not wait for.
        from mieeg_bench.evaluation.cluster import check_scheduler
        from mieeg_bench.evaluation.controls import run_controls
        from mieeg_bench.evaluation.describe import describe
        from mieeg_bench.evaluation.planning import plan_study
        from mieeg_bench.evaluation.schedule import list_devices, run_missing

        if scheduler is None:
            list_devices(device)
        else:
            check_scheduler(scheduler)
        with watching() as inputs:
            plan = plan_study(path, data_dir, reporter)
        freshness.add_code(inputs)
        with folder.locked():
            manifest = describe(plan := plan.in_folder(folder, refit))
            for damaged in folder.damaged({entry.key for entry in plan.entries}):
                reporter.say(f"{damaged} is damaged, and is made again.")
                folder.discard(damaged)
            reporter.say("\n".join(account(folder, manifest)))
            controls = run_controls(plan, data_dir)  # first, so that no study lacks its cautions
            folder.save_manifest(manifest)
            folder.save_controls(controls)
            for control in (control for control in controls if control.beats_chance):
                reporter.say(f"On {control.dataset}, {control.sees} beats chance. See the report.")
            failures = run_missing(plan, folder, jobs, device, reporter, scheduler, workers)
            if folder.studies.standing(folder.has_fold) == folder.studies.current:
                (run := folder.read()).export(reporter.say)
                write_report(run, say=reporter.say)
                _log(run, reporter)
            else:
                reporter.say(folder.unfinished_note())
            # The fits have shown which files they read, and one may have been edited meanwhile.
            with watching() as of_pipelines:
                still_holds = plan.in_folder(folder).entries == plan.entries
            if not still_holds:
                reporter.say("A file that a pipeline uses changed during this run. Run it again.")
            elif not failures:
                inputs.files = of_pipelines.files | inputs.files
                freshness.stamp(folder, circumstances, inputs)
    if failures:
        raise RunError(
            "\n  ".join([f"{len(failures)} of {len(plan.entries)} fits failed:", *failures[:10]])
            + f"\nThe others are saved. The tracebacks are in {folder.failure_log}."
        )
    return run.results


def preview_study(
    study: str | Path, out: str | Path, data_dir: str | Path | None = None, refit: bool = False
) -> str:
    """Check a study and say what a run would do. Nothing is downloaded or fitted."""
    from mieeg_bench.evaluation.planning import plan_study
    from mieeg_bench.evaluation.preview import describe_plan

    (folder := RunFolder(out)).check_writable()
    plan = plan_study(study, data_dir, Reporter(quiet=True), download=False).in_folder(
        folder, refit
    )
    damaged = folder.damaged({entry.key for entry in plan.entries})
    notes = [f"{path} is damaged, and a run makes it again." for path in damaged]
    return "\n".join([describe_plan(plan, folder), *notes])


def _log(run: Run, reporter: Reporter) -> None:
    try:
        log_run(run)
    except Exception as error:  # the results are safe, and the next run logs them
        cure = "Run the study again to fill it in."
        if not os.environ.get("MLFLOW_TRACKING_URI"):
            cure += f" If {run.folder.path / DATABASE} is damaged, delete it first."
        reporter.say(f"MLflow was not updated: {error}\n{cure}")
