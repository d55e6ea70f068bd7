"""Doing the fits that a run folder lacks."""

from collections.abc import Sequence
from contextlib import closing
from itertools import cycle, islice

import joblib
import psutil
import torch
from threadpoolctl import threadpool_limits

from mieeg_bench.errors import InputError
from mieeg_bench.evaluation.devices import (
    check_names,
    describe_cluster,
    describe_devices,
    list_devices,
    takes_gpu,
)
from mieeg_bench.evaluation.plan import Plan
from mieeg_bench.evaluation.processes import Processes
from mieeg_bench.evaluation.progress import Reporter, name_fit
from mieeg_bench.evaluation.resources import folds_per_gpu, worker_bytes
from mieeg_bench.evaluation.workers import run_here, run_on_workers
from mieeg_bench.files import write_text
from mieeg_bench.store import RunFolder
from mieeg_bench.study.pipelines import Recipe


def worker_devices(
    jobs: int | None, device: str, plan: Plan, recipes: Sequence[Recipe] | None = None
) -> list[str]:
    """Return each worker's device, for the plan's pipelines or only these `recipes`.

    By default networks share the GPUs, and what needs none fills the cores that are left.
    """
    devices = list_devices(device)
    if jobs is not None and jobs < -1:
        raise InputError(f"--jobs is {jobs}. Give the number of folds to run at once.")
    if jobs not in (None, -1):
        return list(islice(cycle(devices), jobs))
    recipes = recipes or list(plan.recipes.values())
    threads = max((recipe.network or {}).get("threads", 1) for recipe in recipes)
    by_cores = joblib.cpu_count(only_physical_cores=True) // threads
    room = max(1, min(by_cores, psutil.virtual_memory().available // worker_bytes(plan)))
    gpus = [name for name in devices if name != "cpu"]
    on_gpu = [takes_gpu(recipe, gpus[0]) for recipe in recipes] if gpus else []
    if not any(on_gpu):
        return ["cpu"] * room
    sharing = 1
    if "mps" not in gpus:
        smallest = min(torch.cuda.get_device_properties(name).total_memory for name in gpus)
        sharing = folds_per_gpu(plan, smallest)
    slots = list(islice(cycle(devices), max(min(room, len(devices) * sharing), len(devices))))
    return slots if all(on_gpu) else slots + ["cpu"] * (room - len(slots))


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
    recipes = [plan.recipes[name] for name in dict.fromkeys(entry.pipeline for entry in entries)]
    if scheduler is None:
        devices = worker_devices(jobs, device, plan, recipes)
        reporter.say(describe_devices(recipes, device, min(len(devices), len(entries))))
    else:
        check_names(device)
        reporter.say(describe_cluster(device))
    with threadpool_limits(1, "blas"):
        for trials, features in reporter.each(plan.features_needed(entries), "Computing features"):
            trials.prepare(features)

    tasks = (plan.task(entry, folder) for entry in entries)
    if scheduler is not None:
        from mieeg_bench.evaluation.cluster import run_on_cluster

        outcomes = run_on_cluster(tasks, scheduler, device, reporter.say)
    elif not devices:
        outcomes = run_here(tasks, list_devices(device)[0])
    elif devices[0] != "cpu" and not set(devices) <= set(list_devices(device)):  # spare cores
        bound = {recipe.name for recipe in recipes if takes_gpu(recipe, devices[0])}
        gpu_tasks = (plan.task(entry, folder) for entry in entries if entry.pipeline in bound)
        tasks = (plan.task(entry, folder) for entry in entries if entry.pipeline not in bound)
        outcomes = run_on_workers(tasks, devices, started or Processes(), gpu_tasks)
    else:
        outcomes = run_on_workers(tasks, devices, started or Processes())
    with closing(outcomes):
        failed = [done for done in reporter.fits(outcomes, entries) if done.error]

    names = {entry.key: name_fit(entry) for entry in entries}
    if failed:
        write_text(folder.failure_log, "\n".join(f"{names[f.key]}\n{f.details}" for f in failed))
    return [f"{names[failure.key]}: {failure.error}" for failure in failed]
