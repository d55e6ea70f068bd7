"""A clock for timing fits. It stands still while numba is imported, compiles or loads a kernel."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from time import perf_counter
from typing import Any

_pauses: list[float] = []


def working_seconds() -> float:
    """Return the clock's reading. Only differences mean anything."""
    listener = _compiling() if "numba" in sys.modules else None
    return perf_counter() - sum(_pauses) - (listener.duration if listener and listener.done else 0)


@contextmanager
def paused() -> Iterator[None]:
    """Stop the clock inside the block."""
    start = working_seconds()
    yield
    _pauses.append(working_seconds() - start)


@cache
def _compiling() -> Any:
    from numba.core import event

    listener = event.TimingListener()
    event.register("numba:compiler_lock", listener)
    return listener
