"""The devices that this machine has, and working on one."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from mieeg_bench.errors import InputError

_MOST_SENT_BYTES = 2**25  # at once


def choose_device(device: str) -> str:
    """Resolve "auto" to a CUDA GPU if there is one, and refuse a device that is not there."""
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    present = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if torch.cuda.is_available():
        present.append("cuda")
    if torch.backends.mps.is_available():
        present.append("mps")
    if device not in present:
        reason = f" {why_no_gpu()}" if device.startswith("cuda") and "cuda" not in present else ""
        raise InputError(
            f'There is no device "{device}". Choose from: auto, {", ".join(present)}.{reason}'
        )
    return device


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Set the size of torch's own pool, then give the caller's back."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def exact_cudnn(device: torch.device) -> Iterator[None]:
    """Make cuDNN deterministic and keep it from TF32, then give the caller's settings back.

    `cudnn.flags` does the same, but raises once any `fp32_precision` has been set.
    """
    if device.type != "cuda":
        yield
        return
    cudnn: Any = torch.backends.cudnn

    def apply(enabled: bool, benchmark: bool, deterministic: bool, conv: str, rnn: str) -> None:
        cudnn.enabled, cudnn.benchmark, cudnn.deterministic = enabled, benchmark, deterministic
        cudnn.allow_tf32 = conv == "tf32"  # reading this older setting fails if they disagree
        cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision = conv, rnn

    flags = cudnn.enabled, cudnn.benchmark, cudnn.deterministic
    precisions = cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision
    apply(True, False, True, "ieee", "ieee")
    try:
        yield
    finally:
        apply(*flags, *precisions)


def sent_ahead(items: Iterable[dict[str, Any]], device: str) -> Iterator[dict[str, Any]]:
    """Yield the items with their tensors on the device. Many share a copy, for which a GPU waits.

    On the CPU each is taken only when it is due, since dropout there draws from the same generator.
    """
    if device == "cpu":
        yield from items
        return
    group, n_bytes = [], 0
    for item in items:
        group.append(item)
        n_bytes += sum(value.nbytes for value in item.values() if isinstance(value, Tensor))
        if n_bytes >= _MOST_SENT_BYTES:
            yield from _sent(group, device)
            group, n_bytes = [], 0
    yield from _sent(group, device)


def _sent(group: list[dict[str, Any]], device: str) -> list[dict[str, Any]]:
    """Move the tensors in place, with one copy for each type of number."""
    found = [(item, key, v) for item in group for key, v in item.items() if isinstance(v, Tensor)]
    for dtype in {value.dtype for *_, value in found}:
        alike = [place for place in found if place[2].dtype == dtype]
        flat = [value.flatten() for *_, value in alike]
        parts = torch.cat(flat).to(device).split(list(map(len, flat)))
        for (item, key, value), part in zip(alike, parts, strict=True):
            item[key] = part.view(value.shape)
    return group


def why_no_gpu() -> str:
    """Return a sentence for a user who may have expected a GPU."""
    if torch.backends.mps.is_available():
        return "To use Apple's GPU, pass --device mps."
    if not torch.backends.cuda.is_built():  # as PyPI's torch for Windows
        return "This PyTorch has no CUDA. For an NVIDIA GPU, install a CUDA build from pytorch.org."
    return "PyTorch finds no GPU."


def check_device_names(device: str) -> None:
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


def _names(device: str) -> list[str]:
    return [name.strip() for name in device.split(",")]
