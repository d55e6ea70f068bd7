"""A spherical head of radius 1: where electrodes lie, and how sources reach them."""

from collections.abc import Sequence
from functools import cache

import mne
import numpy as np
from numpy.typing import NDArray

MONTAGE = "colin27_1005"
_SOURCE_RADIUS = 0.55  # deep enough to stand in for the blur of the skull


@cache
def standard_montage() -> mne.channels.DigMontage:
    """Return the 10-05 positions, which MNE would read from disk at each use."""
    return mne.channels.make_standard_montage(MONTAGE)


@cache
def electrode_directions() -> dict[str, NDArray[np.float64]]:
    """Return the unit vector from the head's centre to each standard electrode."""
    positions = standard_montage().get_positions()["ch_pos"]
    centre = (positions["T7"] + positions["T8"]) / 2
    return {name: unit(position - centre) for name, position in positions.items()}


def unit(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    """Scale each vector (..., 3) to length 1."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def directions_of(names: Sequence[str]) -> NDArray[np.float64]:
    """Return the unit vectors (electrodes, 3) of these standard electrodes."""
    return np.array([electrode_directions()[name] for name in names])


def lead_field(
    electrodes: NDArray[np.float64], sources: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return the gains (electrodes, sources) of radial dipoles, which are 1 right above a source.

    Both arguments are unit vectors. The formula is that of a homogeneous conducting sphere.
    """

    def potential(cosine: NDArray[np.float64] | float) -> NDArray[np.float64]:
        distance = np.sqrt(1 + _SOURCE_RADIUS**2 - 2 * _SOURCE_RADIUS * cosine)
        return 2 * (cosine - _SOURCE_RADIUS) / distance**3 + (1 / distance - 1) / _SOURCE_RADIUS

    return potential(electrodes @ sources.T) / potential(1.0)
