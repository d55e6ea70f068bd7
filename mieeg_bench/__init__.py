"""Benchmark motor-imagery EEG decoders with MOABB."""

from importlib import import_module
from typing import Any

__all__ = ["run_study"]


def __getattr__(name: str) -> Any:
    # Imported late: it brings in torch and MOABB, which `--help` should not wait for.
    if name == "run_study":
        return import_module("mieeg_bench.run").run_study
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
