"""What a paradigm and a network agree on when part of the network is computed in advance."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np


class Features(Protocol):
    """A transform that sees one trial and no label, so that it can be computed once.

    Each is a frozen dataclass whose fields are named as the network's own arguments. Its output is
    float32 with four axes, (trials, channels, ...), which tells it from plain trials.
    """

    def __call__(self, x: np.ndarray, ch_names: Sequence[str], sfreq: float) -> np.ndarray:
        """Transform plain trials (trials, channels, times)."""

    def reorder(self, features: np.ndarray, order: Sequence[int]) -> np.ndarray:
        """Return the features that the trials `x[:, order]` would have given."""

    def signal(self, features: np.ndarray) -> np.ndarray | None:
        """Return a view of the plain trials inside `features`, or None if they hold none."""
