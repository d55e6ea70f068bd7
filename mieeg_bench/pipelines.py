"""What pipeline files import. Doing so also registers the paradigms that they name with MOABB."""

from importlib import import_module
from typing import Any

from pyriemann.estimation import Covariances

import mieeg_bench.paradigms  # noqa: F401
from mieeg_bench.training import NetworkClassifier
from mieeg_bench.training.ensemble import TangentAndNetwork

__all__ = ["Covariances", "NetworkClassifier", "TangentAndNetwork"]


def __getattr__(name: str) -> Any:
    if name == "SymmetricTangentClassifier":  # its package imports braindecode
        return getattr(import_module("mieeg_bench.models.symmetric"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
