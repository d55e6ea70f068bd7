"""The state of a training between two epochs, so that a long fit survives its process."""

import os
from pathlib import Path
from time import monotonic
from typing import Any

import torch

from mieeg_bench.files import atomic


class Checkpoint:
    """A file that is written at most once an interval, and read when the same fit starts again."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.earlier_seconds = 0.0  # spent in the attempts before this one
        self._interval = float(os.environ.get("MIEEG_BENCH_CHECKPOINT_SECONDS", 30))
        self._started = self._written = monotonic()

    def read(self) -> dict[str, Any] | None:
        if not self.path.exists():
            return None
        state = torch.load(self.path, map_location="cpu", weights_only=True)
        self.earlier_seconds = state["seconds"]
        return state

    def is_due(self) -> bool:
        return monotonic() - self._written >= self._interval

    def write(self, state: dict[str, Any]) -> None:
        seconds = self.earlier_seconds + monotonic() - self._started
        with atomic(self.path) as partial, partial.open("wb") as file:
            torch.save(state | {"seconds": seconds}, file)
        self._written = monotonic()
