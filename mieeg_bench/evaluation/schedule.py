"""Doing the fits that a run folder lacks."""

from contextlib import closing

import joblib
import psutil
import torch
from threadpoolctl import threadpool_limits

from mieeg_bench.errors import InputError
from mieeg_bench.evaluation.plan import Plan
from mieeg_bench.evaluation.processes import Processes
from mieeg_bench.evaluation.progress import Reporter, name_fit
from mieeg_bench.evaluation.resources import folds_per_gpu, worker_bytes
from mieeg_bench.evaluation.workers import run_here, run_on_workers
from mieeg_bench.files import write_text
from mieeg_bench.store import RunFolder
from mieeg_bench.training.networks import choose_device


def list_devices(device: str) -> list[str]:
    """Return the devices in a list such as "cuda:0,cuda:2". "cuda" and "auto" are all GPUs."""
    chosen = [choose_device(name.strip()) for name in device.split(",")]
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return [each for name in chosen for each in (gpus if name == "cuda" else [name])]


def worker_devices(jobs: int | None, device: str, plan: Plan) -> list[str]:
    """Return each worker's device. By default workers fill the cores, or share the GPUs."""
    devices = list_devices(device)
    if jobs is not None and jobs < -1:
        raise InputError(f"--jobs is {jobs}. Give the number of folds to run at once.")
    if jobs is None or jobs == -1:
        threads = max((r.network or {}).get("threads", 1) for r in plan.recipes.values())
        by_cores = joblib.cpu_count(only_physical_cores=True) // threads
        jobs = min(by_cores, psutil.virtual_memory().available // worker_bytes(plan))
        if gpus := [name for name in devices if name != "cpu"]:
            smallest = min(torch.cuda.get_device_properties(name).total_memory for name in gpus)
            jobs = min(jobs, len(devices) * folds_per_gpu(plan, smallest))
        jobs = max(jobs, len(devices))
    return [devices[slot % len(devices)] for slot in range(jobs)]


def run_missing(
    plan: Plan,
    folder: RunFolder,
    jobs: int | None,
    device: str,
    reporter: Reporter,
    scheduler: str | None = None,
    started: Processes | None = None,
) -> list[str]:
    """Run what is missing, and return a line for each fit that failed."""
    folder.failure_log.unlink(missing_ok=True)
    if not (entries := plan.to_do(folder)):
        return []
    with threadpool_limits(1, "blas"):
        for trials, features in reporter.each(plan.features_needed(entries), "Computing features"):
            trials.prepare(features)

    tasks = (plan.task(entry, folder) for entry in entries)
    if scheduler is not None:
        from mieeg_bench.evaluation.cluster import run_on_cluster

        outcomes = run_on_cluster(tasks, scheduler, device, reporter.say)
    elif devices := worker_devices(jobs, device, plan):
        outcomes = run_on_workers(tasks, devices, started or Processes())
    else:
        outcomes = run_here(tasks, list_devices(device)[0])
    with closing(outcomes):
        failed = [done for done in reporter.fits(outcomes, entries) if done.error]

    names = {entry.key: name_fit(entry) for entry in entries}
    if failed:
        write_text(folder.failure_log, "\n".join(f"{names[f.key]}\n{f.details}" for f in failed))
    return [f"{names[failure.key]}: {failure.error}" for failure in failed]
