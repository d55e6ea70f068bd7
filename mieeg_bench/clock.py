"""A clock for timing fits. It stands still while numba compiles or loads a kernel."""

from time import perf_counter

from numba.core import event

_compiling = event.TimingListener()
event.register("numba:compiler_lock", _compiling)


def working_seconds() -> float:
    return perf_counter() - (_compiling.duration if _compiling.done else 0.0)
