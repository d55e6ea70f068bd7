"""The state of a training between two epochs, so that a long fit survives its process."""

import json
import os
from pathlib import Path
from time import monotonic
from typing import Any

import torch
from safetensors.torch import load, save

from mieeg_bench.clock import working_seconds
from mieeg_bench.files import read_sealed, write_sealed


class Checkpoint:
    """A file that is written at most once an interval, and read when the same fit starts again."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.earlier_seconds = 0.0  # spent in the attempts before this one
        self._interval = float(os.environ.get("MIEEG_BENCH_CHECKPOINT_SECONDS", 30))
        self._started, self._written = working_seconds(), monotonic()

    def read(self) -> dict[str, Any] | None:
        if (content := read_sealed(self.path)) is None:
            return None
        tensors = load(content)
        state = _unpack(json.loads(tensors.pop("tree").numpy().tobytes()), tensors)
        self.earlier_seconds = state["seconds"]
        return state

    def is_due(self) -> bool:
        return monotonic() - self._written >= self._interval

    def write(self, state: dict[str, Any]) -> None:
        seconds = self.earlier_seconds + working_seconds() - self._started
        tensors: dict[str, torch.Tensor] = {}
        tree = json.dumps(_pack(state | {"seconds": seconds}, tensors)).encode()
        tensors["tree"] = torch.frombuffer(bytearray(tree), dtype=torch.uint8)
        write_sealed(self.path, save(tensors))
        self._written = monotonic()


def _pack(value: Any, tensors: dict[str, torch.Tensor]) -> Any:
    """Move a state's tensors into `tensors`, and return the rest. torch.save would pickle it."""
    if isinstance(value, torch.Tensor):
        tensors[name := str(len(tensors))] = value.detach().cpu().contiguous().clone()
        return {"tensor": name}
    if isinstance(value, dict):  # as pairs, since an optimizer's keys are numbers
        return {"pairs": [[key, _pack(item, tensors)] for key, item in value.items()]}
    return [_pack(item, tensors) for item in value] if isinstance(value, list | tuple) else value


def _unpack(value: Any, tensors: dict[str, torch.Tensor]) -> Any:
    if isinstance(value, dict) and "tensor" in value:
        return tensors[value["tensor"]].clone()
    if isinstance(value, dict):
        return {key: _unpack(item, tensors) for key, item in value["pairs"]}
    return [_unpack(item, tensors) for item in value] if isinstance(value, list) else value
