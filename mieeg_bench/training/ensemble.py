"""A network and the linear decoder of `Best`, deciding together."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from mieeg_bench.core.inputs import Input, as_trials
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import Trials
from mieeg_bench.training.checkpoint import Checkpoint
from mieeg_bench.training.classifier import NetworkClassifier
from mieeg_bench.training.validation import Split


class TangentAndNetwork(NetworkClassifier):
    """Average the log-probabilities of the network and of a `SymmetricTangentClassifier`.

    Both train on the same trials. The arguments are the network's.
    """

    is_alone = False

    def fit(
        self,
        X: Input,
        y: Sequence[Any] | np.ndarray,
        checkpoint: Checkpoint | None = None,
        split: Split | None = None,
    ) -> Self:
        from mieeg_bench.models.symmetric import SymmetricTangentClassifier

        self.tangent_ = SymmetricTangentClassifier().fit(_in_memory(X), y)
        return super().fit(X, y, checkpoint, split)

    def predict_proba(self, X: Input) -> np.ndarray:
        both = super().predict_proba(X), self.tangent_.predict_proba(_in_memory(X))
        return softmax(np.log(np.maximum(both, 1e-12)).mean(0), axis=1)


def _in_memory(X: Input) -> Trials:
    trials, _ = as_trials(X)
    return trials.load() if isinstance(trials, TrialSet) else trials
