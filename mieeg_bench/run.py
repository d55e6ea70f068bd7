"""The whole flow, from a study file to its report."""

from pathlib import Path

import mne
import pandas as pd
from threadpoolctl import threadpool_limits

from mieeg_bench.datasets import MissingData, data_folder
from mieeg_bench.errors import RunError
from mieeg_bench.evaluation.cache import load_subject
from mieeg_bench.evaluation.describe import describe
from mieeg_bench.evaluation.plan import DatasetPlan, Plan
from mieeg_bench.evaluation.preview import describe_absent, describe_trials
from mieeg_bench.evaluation.progress import Reporter
from mieeg_bench.evaluation.schedule import run_missing
from mieeg_bench.places import cache_folder
from mieeg_bench.report import write_report
from mieeg_bench.store import RunFolder
from mieeg_bench.study import load_study
from mieeg_bench.study.datasets import resolve_datasets
from mieeg_bench.study.loading import blaming
from mieeg_bench.study.pipelines import resolve_pipelines
from mieeg_bench.tracking import log_run
from mieeg_bench.training.networks import choose_device


def run_study(
    study: str | Path,
    out: str | Path,
    data_dir: str | Path | None = None,
    jobs: int | None = None,
    device: str = "auto",
    quiet: bool = False,
) -> pd.DataFrame:
    """Run a study file or a shipped study into the folder `out`, and return its `results.csv`.

    Fits that `out` already holds are kept. `jobs` is the number of worker processes, and 0 fits in
    this process. Raises InputError for bad input, and RunError at the end if any fit failed.
    """
    reporter, folder, device = Reporter(quiet), RunFolder(out), choose_device(device)
    folder.check_writable()
    plan = plan_study(study, data_dir, reporter)
    with folder.locked():
        folder.save_manifest(describe(plan))
        failures = run_missing(plan, folder, jobs, device, reporter)
        run = folder.read()
        run.export()
        write_report(run)
        try:
            log_run(run)
        except Exception as error:  # the results are safe, and the next run logs them
            reporter.say(f"MLflow was not updated: {error}\nRun the study again to fill it in.")
    if failures:
        raise RunError(
            "\n  ".join([f"{len(failures)} of {len(plan.entries)} fits failed:", *failures[:10]])
            + f"\nThe others are saved. The tracebacks are in {folder.failure_log}."
        )
    return run.results


def preview_study(study: str | Path, out: str | Path, data_dir: str | Path | None = None) -> str:
    """Check a study and describe its trials and folds. Nothing is downloaded or fitted."""
    RunFolder(out).check_writable()
    plan = plan_study(study, data_dir, Reporter(quiet=True), download=False)
    parts = [f"{plan.study.name}: {plan.study.evaluation.name}, {', '.join(plan.recipes)}"]
    parts += ["\n".join([describe_trials(d), *d.remarks()]) for d in plan.datasets.values()]
    return "\n\n".join([*parts, *plan.absent])


def plan_study(
    name: str | Path, data_dir: str | Path | None, reporter: Reporter, download: bool = True
) -> Plan:
    """Check a study, load its trials and plan its folds."""
    study, path = load_study(name)
    datasets, absent = {}, []
    with data_folder(data_dir), blaming(path), mne.use_log_level("error"), threadpool_limits(1):
        recipes = resolve_pipelines(study, path.parent)
        for source in resolve_datasets(study, path.parent):
            code = source.dataset.code
            try:
                trials = [
                    load_subject(source, subject, cache_folder(), download)
                    for subject in reporter.each(source.subjects, f"Loading {code}")
                ]
            except MissingData as error:
                if download:
                    raise
                absent.append(describe_absent(source, recipes, str(error)))
                continue
            datasets[code] = DatasetPlan(source, trials, study, recipes)
            for remark in datasets[code].remarks():
                reporter.say(remark)
    return Plan(study, {recipe.name: recipe for recipe in recipes}, datasets, absent)
