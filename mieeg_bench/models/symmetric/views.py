"""Six views of a trial's log-covariances: sharp or blurred, and odd, even or whole."""

from collections.abc import Iterator, Sequence
from functools import cache, reduce
from operator import iadd

import mne
import numpy as np

from mieeg_bench.core.electrodes import parse_electrode

View = tuple[str, str]  # as ("sharp", "odd")

_BLUR = 0.02  # metres, a Gaussian's standard deviation


def mirror_order(ch_names: Sequence[str]) -> np.ndarray:
    """Return each channel's mirror image, or the channel itself if the montage lacks that."""
    sites = {site: row for row, name in enumerate(ch_names) if (site := parse_electrode(name))}
    order = np.arange(len(ch_names))
    for site, row in sites.items():
        order[row] = sites.get(site.mirror, row)
    return order


def blur_matrix(ch_names: Sequence[str]) -> np.ndarray:
    """Return the weights of each channel's neighbours. One with no standard position has none."""
    names = [site.name if (site := parse_electrode(name)) else None for name in ch_names]
    positions = np.array([_positions().get(name, np.full(3, np.nan)) for name in names])
    squared = np.square(positions[:, None] - positions).sum(-1)
    return np.where(np.isnan(squared), np.eye(len(names)), np.exp(-squared / (2 * _BLUR**2)))


@cache
def _positions() -> dict[str | None, np.ndarray]:
    return mne.channels.make_standard_montage("colin27_1005").get_positions()["ch_pos"]


def views_of(
    matrices: np.ndarray, mirror: np.ndarray, blur: np.ndarray
) -> Iterator[tuple[View, np.ndarray]]:
    """Yield each view's features (trials, n) of symmetric (trials, windows, channels, channels).

    Dot products are those of the viewed matrices, but each value that symmetry repeats stands once.
    """
    for focus in "sharp", "blurred":
        seen = blur @ matrices @ blur if focus == "blurred" else matrices
        entries = seen.reshape(*seen.shape[:2], -1)
        # Whole comes first, so that it wins where no channel has a mirror image or a position.
        for part in "whole", "odd", "even":
            terms = (entries.take(places, -1) * factors for places, factors in _terms(part, mirror))
            yield (focus, part), reduce(iadd, terms).reshape(len(matrices), -1)


def by_entry(weights: np.ndarray, view: View, mirror: np.ndarray, blur: np.ndarray) -> np.ndarray:
    """Turn weights for a view's features into weights (windows, channels, channels) for matrices.

    A view is linear, so this transpose of it gives the same scores with no view of each trial.
    """
    terms, size = _terms(view[1], mirror), len(mirror)
    weights = weights.reshape(-1, len(terms[0][0]))
    entries = np.zeros((len(weights), size**2))
    for places, factors in terms:
        entries[:, places] += weights * factors
    matrices = entries.reshape(-1, size, size)
    return blur @ matrices @ blur if view[0] == "blurred" else matrices


def _terms(part: str, mirror: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the places in a flat matrix, and their factors, whose sum gives the features."""
    size = len(mirror)
    rows, columns = np.triu_indices(size)
    own, factors = rows * size + columns, np.where(rows == columns, 1.0, np.sqrt(2))
    if part == "whole":
        return [(own, factors)]
    mirrored = mirror[rows], mirror[columns]
    image = np.minimum(*mirrored) * size + np.maximum(*mirrored)
    sign, kept = (-1, own < image) if part == "odd" else (1, own <= image)
    factors = (factors * np.where(own == image, 1.0, np.sqrt(2)))[kept] / 2
    return [(own[kept], factors), (image[kept], sign * factors)]
