"""The MVMD of each brain region, in a form that is small enough to cache."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mieeg_bench.errors import InputError
from mieeg_bench.signal.mvmd import ALPHA, MAX_ITER, N_MODES, TOL, check_settings, mode_gains
from mieeg_bench.signal.regions import Regions, assign_regions


@dataclass(frozen=True)
class RegionModes:
    """Trials beside the MVMD gains of their regions, as (trials, channels, planes, times).

    Plane 0 holds the plain trials. The other planes hold one row of gains for each region and mode,
    region by region: row r is at `[:, r % channels, 1 + r // channels]`. Spare rows are zero.
    """

    n_modes: int = N_MODES
    alpha: float = ALPHA
    tol: float = TOL
    max_iter: int = MAX_ITER
    regions: Regions = None

    def __post_init__(self) -> None:
        check_settings(self.n_modes, self.alpha, self.tol, self.max_iter)

    def __call__(self, x: np.ndarray, ch_names: Sequence[str], sfreq: float) -> np.ndarray:
        """Transform plain trials (trials, channels, times). MVMD does not need `sfreq`."""
        # Rounded first, so that a network that is given the plain trials finds the same gains.
        x = np.asarray(x, dtype=np.float32)
        if x.ndim != 3 or x.shape[1] != len(ch_names):
            raise InputError(
                f"Expected trials of shape (trials, {len(ch_names)}, times), one row for each "
                f"channel name, got {x.shape}."
            )
        n_trials, n_chans, n_times = x.shape
        regions = assign_regions(ch_names, self.regions)
        channel, plane = self.gain_positions(len(regions), n_chans)
        features = np.zeros((n_trials, n_chans, plane.max() + 1, n_times), dtype=np.float32)
        features[:, :, 0] = x
        for region, members in enumerate(regions.values()):
            filters = mode_gains(x[:, members], self.n_modes, self.alpha, self.tol, self.max_iter)
            features[:, channel[region], plane[region]] = filters.gains
        return features

    def gain_positions(self, n_regions: int, n_chans: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the channel index and the plane index of the gains, each (regions, modes)."""
        rows = np.arange(n_regions * self.n_modes).reshape(n_regions, self.n_modes)
        return rows % n_chans, 1 + rows // n_chans

    def reorder(self, features: np.ndarray, order: Sequence[int]) -> np.ndarray:
        """Return the features that the trials `x[:, order]` would have given."""
        if sorted(order) != list(range(features.shape[1])):
            raise InputError(
                "Modes depend on all of a region's channels, so channels can be reordered but not "
                "dropped. Pick the channels first, then compute the modes."
            )
        reordered = features.copy()
        reordered[:, :, 0] = features[:, list(order), 0]
        return reordered

    def signal(self, features: np.ndarray) -> np.ndarray:
        """Return a view of the plain trials inside `features`."""
        return features[:, :, 0]
