"""Which device each fit gets, and the line that tells the user."""

import re
from collections.abc import Sequence

import torch

from mieeg_bench.errors import InputError
from mieeg_bench.study.pipelines import Recipe
from mieeg_bench.training.networks import choose_device, why_no_gpu


def check_names(device: str) -> None:
    """Refuse what is a device on no machine, without looking at this one."""
    for name in _names(device):
        if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]+)?", name):
            raise InputError(
                f'There is no device "{name}". Give auto, cpu, mps, cuda, or a list such as '
                "cuda:0,cuda:2."
            )


def list_devices(device: str) -> list[str]:
    """Return the devices in a list such as "cuda:0,cuda:2". "cuda" and "auto" are all GPUs."""
    chosen = [choose_device(name) for name in _names(device)]
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return [each for name in chosen for each in (gpus if name == "cuda" else [name])]


def device_for(recipe: Recipe, device: str) -> str:
    """Return where the pipeline trains on a worker that has this device."""
    return "cpu" if recipe.network is None else choose_device(device, recipe.network["network"])


def takes_gpu(recipe: Recipe, device: str) -> bool:
    """A step of the user's own may have a device in its pipeline file."""
    others = recipe.steps if recipe.network is None else recipe.steps[:-1]
    own = [step["parameters"].get("device") or "cpu" for step in others]
    return any(name != "cpu" for name in [device_for(recipe, device), *own])


def describe_devices(recipes: Sequence[Recipe], device: str, n_workers: int) -> str:
    devices = list_devices(device)
    places: dict[str, list[str]] = {}
    for recipe in recipes:
        used = dict.fromkeys(device_for(recipe, name) for name in devices[: max(n_workers, 1)])
        place = " and ".join(map(_in_words, used))
        if place == "the CPU" and takes_gpu(recipe, "cpu"):
            place = "the device in its pipeline file"
        places.setdefault(place, []).append(recipe.name)
    parts = [f"{', '.join(names)} on {place}" for place, names in places.items()]
    where = "; ".join(parts) if len(places) > 1 else f"on {next(iter(places))}"
    line = f"Training {where}, {max(n_workers, 1)} at a time."
    if device == "auto" and devices == ["cpu"] and any(recipe.network for recipe in recipes):
        return f"{line} {why_no_gpu()}"
    return line


def describe_cluster(device: str) -> str:
    if device == "auto":
        return "Training on the cluster. Networks use a node's GPUs, or its CPU if it has none."
    return f"Training on the cluster. Networks use {device} on each node."


def _in_words(device: str) -> str:
    if device.startswith("cuda"):
        return f"{device} ({torch.cuda.get_device_name(device)})"
    return {"cpu": "the CPU", "mps": "Apple's GPU (mps)"}[device]


def _names(device: str) -> list[str]:
    return [name.strip() for name in device.split(",")]
