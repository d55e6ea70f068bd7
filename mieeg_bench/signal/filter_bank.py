"""Trials in several bands, laid out as MOABB's filter-bank paradigms give them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from mne.filter import filter_data

from mieeg_bench.errors import InputError


@dataclass(frozen=True)
class FilterBank:
    """Map trials to (trials, channels, times, bands). The default bands are MOABB's."""

    bands: tuple[tuple[float, float], ...] = tuple((low, low + 4) for low in range(8, 32, 4))

    def __call__(self, x: np.ndarray, ch_names: Sequence[str], sfreq: float) -> np.ndarray:
        """Filter plain trials (trials, channels, times) with MNE's zero-phase IIR band-passes."""
        top = self.bands[-1][1]
        if top >= sfreq / 2:
            raise InputError(
                f"The filter bank reaches {top} Hz. Raise the rate above {2 * top} Hz."
            )
        banded = np.empty((*x.shape, len(self.bands)), np.float32)
        for index, band in enumerate(self.bands):
            banded[..., index] = filter_data(
                x.astype(float), sfreq, *band, method="iir", verbose="error"
            )
        return banded

    def reorder(self, features: np.ndarray, order: Sequence[int]) -> np.ndarray:
        """Return the features that the trials `x[:, order]` would have given."""
        return features[:, order]

    def signal(self, features: np.ndarray) -> None:
        """Return None: the plain trials are not among these features."""
        return None
