"""Six views of a trial's log-covariances: sharp or blurred, and odd, even or whole."""

from collections.abc import Sequence
from functools import cache

import mne
import numpy as np

from mieeg_bench.core.electrodes import parse_electrode

# Whole comes first, so that it wins where no channel has a mirror image or a position.
VIEWS = tuple((blur, part) for blur in ("sharp", "blurred") for part in ("whole", "odd", "even"))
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


def view_of(
    matrices: np.ndarray, view: tuple[str, str], mirror: np.ndarray, blur: np.ndarray
) -> np.ndarray:
    """Map symmetric matrices (trials, windows, channels, channels) to features (trials, n).

    Dot products are those of the viewed matrices, but each value that symmetry repeats stands once.
    """
    if view[0] == "blurred":
        matrices = blur @ matrices @ blur
    rows, columns = np.triu_indices(len(mirror))
    weights = np.where(rows == columns, 1.0, np.sqrt(2))
    values = matrices[..., rows, columns]
    if view[1] != "whole":
        place = np.empty((len(mirror), len(mirror)), int)
        place[rows, columns] = place[columns, rows] = own = np.arange(len(rows))
        image = place[mirror[rows], mirror[columns]]
        sign, kept = (-1, own < image) if view[1] == "odd" else (1, own <= image)
        values = (values[..., kept] + sign * values[..., image[kept]]) / 2
        weights = (weights * np.where(own == image, 1.0, np.sqrt(2)))[kept]
    return (values * weights).reshape(len(matrices), -1)
