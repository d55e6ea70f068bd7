"""A network and the linear decoder of `Best`, deciding together."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax

from mieeg_bench.core.inputs import Input
from mieeg_bench.training.batches import in_memory
from mieeg_bench.training.classifier import NetworkClassifier


class TangentAndNetwork(NetworkClassifier):
    """Average the log-probabilities of the network and of a `SymmetricTangentClassifier`.

    Both train on the same trials. The arguments are the network's.
    """

    def fit(self, X: Input, y: Any, *args: Any, **kwargs: Any) -> Self:
        """Train both."""
        from mieeg_bench.models.symmetric import SymmetricTangentClassifier

        self.tangent_ = SymmetricTangentClassifier().fit(in_memory(X), y)
        return super().fit(X, y, *args, **kwargs)

    def decode(self, X: Input) -> np.ndarray:
        """Return the normalised geometric mean of both probabilities."""
        both = super().decode(X), self.tangent_.predict_proba(in_memory(X))
        return softmax(np.log(np.maximum(both, 1e-12)).mean(0), axis=1)
