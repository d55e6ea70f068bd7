"""All code that is compiled for the CPU. A module, and numba with it, loads on its first use.

Callers ask `enabled`, and otherwise compute the same in plain PyTorch or NumPy.
"""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from mieeg_bench.core.clock import paused

SWITCH = "MIEEG_BENCH_KERNELS"


def enabled() -> bool:
    """Tell whether compiled code may run. `MIEEG_BENCH_KERNELS=off` forbids it."""
    return os.environ.get(SWITCH, "").lower() not in ("off", "0", "false", "no")


def __getattr__(name: str) -> Any:
    # pickle and skops ask every module for the names of SciPy's functions.
    if name.startswith("_") or find_spec(f"{__name__}.{name}") is None:
        raise AttributeError(name)
    with paused():
        return import_module(f"{__name__}.{name}")
