"""What pipeline files import. Doing so also registers the paradigms that they name with MOABB."""

from pyriemann.estimation import Covariances

import mieeg_bench.paradigms  # noqa: F401
from mieeg_bench.models.symmetric import SymmetricTangentClassifier
from mieeg_bench.training import NetworkClassifier
from mieeg_bench.training.ensemble import TangentAndNetwork

__all__ = ["Covariances", "NetworkClassifier", "SymmetricTangentClassifier", "TangentAndNetwork"]
