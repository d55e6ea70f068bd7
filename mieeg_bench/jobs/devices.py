"""Which device each fit gets, and the line that tells the user."""

from collections.abc import Sequence
from itertools import cycle, islice

import joblib
import psutil
import torch

from mieeg_bench.jobs.benchmark import Benchmark
from mieeg_bench.jobs.estimates import folds_per_gpu, worker_bytes
from mieeg_bench.study.pipeline_spec import PipelineSpec
from mieeg_bench.training.devices import list_devices, why_no_gpu


def worker_devices(
    jobs: int | None, device: str, benchmark: Benchmark, specs: Sequence[PipelineSpec] | None = None
) -> list[str]:
    """Return each worker's device, for the benchmark's pipelines or only these `specs`.

    By default networks share the GPUs, and what needs none fills the cores that are left.
    """
    devices = list_devices(device)
    if jobs not in (None, -1):
        return list(islice(cycle(devices), jobs))
    specs = specs or list(benchmark.by_evaluation[0].pipelines.values())
    threads = max(spec.training.threads if spec.network else 1 for spec in specs)
    by_cores = joblib.cpu_count(only_physical_cores=True) // threads
    room = max(1, min(by_cores, psutil.virtual_memory().available // worker_bytes(benchmark)))
    gpus = [name for name in devices if name != "cpu"]
    on_gpu = [takes_gpu(spec, gpus[0]) for spec in specs] if gpus else []
    if not any(on_gpu):
        return ["cpu"] * room
    sharing = 1
    if "mps" not in gpus:
        smallest = min(torch.cuda.get_device_properties(name).total_memory for name in gpus)
        sharing = min(folds_per_gpu(part, smallest) for part in benchmark.by_evaluation)
    slots = list(islice(cycle(devices), max(min(room, len(devices) * sharing), len(devices))))
    return slots if all(on_gpu) else slots + ["cpu"] * (room - len(slots))


def takes_gpu(spec: PipelineSpec, device: str) -> bool:
    """A step of the user's own may have a device in its pipeline file."""
    others = spec.steps if spec.network is None else spec.steps[:-1]
    stated = [step["parameters"].get("device") or "cpu" for step in others]
    return any(name != "cpu" for name in [spec.device(device), *stated])


def announce_devices(specs: Sequence[PipelineSpec], device: str, n_workers: int) -> str:
    """Return the line that says where each pipeline trains, and why not on a GPU."""
    devices = list_devices(device)
    places: dict[str, list[str]] = {}
    for spec in specs:
        used = dict.fromkeys(map(spec.device, devices[:n_workers]))
        place = " and ".join(map(_in_words, used))
        if place == "the CPU" and takes_gpu(spec, "cpu"):
            place = "the device in its pipeline file"
        places.setdefault(place, []).append(spec.name)
    parts = [f"{', '.join(names)} on {place}" for place, names in places.items()]
    where = "; ".join(parts) if len(places) > 1 else f"on {next(iter(places))}"
    line = f"Training {where}, {n_workers} at a time."
    if device == "auto" and devices == ["cpu"] and any(spec.network for spec in specs):
        return f"{line} {why_no_gpu()}"
    return line


def announce_cluster(device: str) -> str:
    """Return that line for a cluster."""
    if device == "auto":
        return "Training on the cluster. Networks use a node's GPUs, or its CPU if it has none."
    return f"Training on the cluster. Networks use {device} on each node."


def _in_words(device: str) -> str:
    if device.startswith("cuda"):
        return f"{device} ({torch.cuda.get_device_name(device)})"
    return {"cpu": "the CPU", "mps": "Apple's GPU (mps)"}[device]
