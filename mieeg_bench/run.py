"""The whole flow, from a study file to its report."""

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
from mieeg_bench.watching import watching


def run_study(
    study: str | Path,
    out: str | Path,
    data_dir: str | Path | None = None,
    jobs: int | None = None,
    device: str = "auto",
    quiet: bool = False,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Run a study file or a shipped study into the folder `out`, and return its `results.csv`.

    Fits that `out` already holds are kept. `jobs` is the number of worker processes, and 0 fits in
    this process. Raises InputError for bad input, and RunError at the end if any fit failed.
    """
    reporter, folder, path = Reporter(quiet), RunFolder(out), load_study(study)[1]
    folder.check_writable()
    circumstances = freshness.circumstances(path, folder.path, data_dir)
    if folder.holds_run():
        with folder.locked():  # a second run is refused here, before it loads anything
            if freshness.is_fresh(folder, circumstances):
                reporter.say("All fits are done, and nothing has changed.")
                _log(run := folder.read(), reporter)
                return run.results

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
            manifest = describe(plan)
        freshness.add_code(inputs)
        with folder.locked():
            reporter.say("\n".join(account(folder, manifest)))
            folder.save_manifest(manifest)
            folder.save_controls(controls := run_controls(plan, data_dir))
            for control in (control for control in controls if control.beats_chance):
                reporter.say(f"On {control.dataset}, {control.sees} beats chance. See the report.")
            failures = run_missing(plan, folder, jobs, device, reporter, scheduler, workers)
            (run := folder.read()).export()
            write_report(run)
            _log(run, reporter)
            freshness.stamp(folder, circumstances, inputs)
    if failures:
        raise RunError(
            "\n  ".join([f"{len(failures)} of {len(plan.entries)} fits failed:", *failures[:10]])
            + f"\nThe others are saved. The tracebacks are in {folder.failure_log}."
        )
    return run.results


def preview_study(study: str | Path, out: str | Path, data_dir: str | Path | None = None) -> str:
    """Check a study and say what a run would do. Nothing is downloaded or fitted."""
    from mieeg_bench.evaluation.planning import plan_study
    from mieeg_bench.evaluation.preview import describe_plan

    (folder := RunFolder(out)).check_writable()
    return describe_plan(plan_study(study, data_dir, Reporter(quiet=True), download=False), folder)


def _log(run: Run, reporter: Reporter) -> None:
    try:
        log_run(run)
    except Exception as error:  # the results are safe, and the next run logs them
        reporter.say(f"MLflow was not updated: {error}\nRun the study again to fill it in.")
