"""The state of a training between two epochs, so that a long fit survives its process."""

import os
from io import BytesIO
from pathlib import Path
from pickle import UnpicklingError
from time import monotonic
from typing import Any

import torch

from mieeg_bench.core.clock import working_seconds
from mieeg_bench.core.files import read_sealed, write_sealed


class Checkpoint:
    """A file that is written at most once an interval, and read when the same fit starts again."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.earlier_seconds = 0.0  # spent in the attempts before this one
        self._interval = float(os.environ.get("MIEEG_BENCH_CHECKPOINT_SECONDS", 30))
        self._started, self._written = working_seconds(), monotonic()

    def read(self) -> dict[str, Any] | None:
        """Return the last state that was written whole, if there is one."""
        if (content := read_sealed(self.path)) is None:
            return None
        try:
            state = torch.load(BytesIO(content), "cpu", weights_only=True)
        except UnpicklingError:  # a user's optimiser keeps objects, so the fit starts again
            return None
        self.earlier_seconds = state["seconds"]
        return state

    def is_due(self) -> bool:
        """Tell whether an interval has passed since the last writing."""
        return monotonic() - self._written >= self._interval

    def write(self, state: dict[str, Any]) -> None:
        """Keep the state, with the seconds that all attempts have taken."""
        seconds = self.earlier_seconds + working_seconds() - self._started
        torch.save(state | {"seconds": seconds}, content := BytesIO())
        write_sealed(self.path, content.getvalue())
        self._written = monotonic()
