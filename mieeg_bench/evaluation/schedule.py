"""Doing the fits that a run folder lacks."""

from contextlib import closing

import joblib
import psutil
from threadpoolctl import threadpool_limits

from mieeg_bench.errors import InputError
from mieeg_bench.evaluation.plan import Plan
from mieeg_bench.evaluation.progress import Reporter, name_fit
from mieeg_bench.evaluation.workers import run_here, run_on_workers
from mieeg_bench.files import write_text
from mieeg_bench.store import RunFolder


def count_jobs(jobs: int | None, device: str, plan: Plan) -> int:
    """Return the number of worker processes. By default they fill the cores, or one feeds a GPU."""
    if jobs is not None and jobs < -1:
        raise InputError(f"--jobs is {jobs}. Give the number of folds to run at once.")
    if jobs is not None and jobs >= 0:
        return jobs
    if device != "cpu":
        return 1
    threads = max((recipe.network or {}).get("threads", 1) for recipe in plan.recipes.values())
    cores = joblib.cpu_count(only_physical_cores=True)
    return max(1, min(cores // threads, psutil.virtual_memory().available // worker_bytes(plan)))


def worker_bytes(plan: Plan) -> int:
    """Estimate a worker's peak memory: its libraries and a batch, and its largest training side."""
    values = max(
        len(train) * len(dataset.info.ch_names) * dataset.info.n_times
        for dataset in plan.datasets.values()
        for train, _ in dataset.folds
    )
    return 2 * 10**9 + 10 * values


def run_missing(
    plan: Plan, folder: RunFolder, jobs: int | None, device: str, reporter: Reporter
) -> list[str]:
    """Run what is missing, and return a line for each fit that failed."""
    entries = plan.to_do(folder)
    jobs = count_jobs(jobs, device, plan)
    total = len({entry.key for entry in plan.entries})
    reporter.say(f"{total - len(entries)} of {total} fits are done, {len(entries)} to do.")
    with threadpool_limits(1, "blas"):
        for trials, features in reporter.each(plan.features_needed(entries), "Computing features"):
            trials.prepare(features)

    tasks = (plan.task(entry, folder) for entry in entries)
    outcomes = run_on_workers(tasks, [device] * jobs) if jobs else run_here(tasks, device)
    with closing(outcomes):
        failed = [done for done in reporter.fits(outcomes, entries, jobs or 1) if done.error]

    names = {entry.key: name_fit(entry) for entry in entries}
    folder.failure_log.unlink(missing_ok=True)
    if failed:
        write_text(folder.failure_log, "\n".join(f"{names[f.key]}\n{f.details}" for f in failed))
    return [f"{names[failure.key]}: {failure.error}" for failure in failed]
