"""Ridge regression that finds its penalty by leaving out whole groups, without refitting.

scikit-learn has this shortcut for single trials only.
"""

from dataclasses import dataclass

import numpy as np

PENALTIES = np.logspace(-1, 2.5, 8)  # in units of a trial's mean squared length


@dataclass(frozen=True)
class RidgeFit:
    """`held_out` has each trial's score from the fit without its group, and `error` their MSE."""

    weights: np.ndarray
    intercept: float
    penalty: float
    held_out: np.ndarray
    error: float


def fit_ridge(features: np.ndarray, targets: np.ndarray, groups: np.ndarray | None) -> RidgeFit:
    """Without `groups`, each trial is its own."""
    mean = features.mean(0)
    centred = features - mean
    energies, basis = _principal_axes(centred)
    projected = basis.T @ (targets - targets.mean())
    penalties = (energies.sum() / len(targets) or 1.0) * PENALTIES
    # A fit keeps this share of the targets along each axis, and all of their mean.
    axes = np.c_[basis, np.full(len(targets), len(targets) ** -0.5)]
    kept = np.c_[energies / (energies + penalties[:, None]), np.ones(len(penalties))]
    residuals = targets - kept * (targets @ axes) @ axes.T
    if groups is None:
        residuals /= 1 - kept @ np.square(axes).T
    else:
        for group in np.unique(groups):
            rows = groups == group
            residuals[:, rows] = _left_out(axes[rows], kept, residuals[:, rows])
    errors = np.square(residuals).mean(1)
    best = errors.argmin()
    weights = basis @ (projected / (energies + penalties[best])) @ centred
    intercept = targets.mean() - mean @ weights
    return RidgeFit(weights, intercept, penalties[best], targets - residuals[best], errors[best])


def _left_out(axes: np.ndarray, kept: np.ndarray, residuals: np.ndarray) -> list[np.ndarray]:
    """Return a group's residuals without that group, (I − A K Aᵀ)⁻¹ r, for each penalty's K and r.

    Woodbury's identity keeps a group of many trials from costing the cube of their number.
    """
    pairs, identity = zip(kept, residuals, strict=True), np.eye(min(axes.shape))
    if len(axes) <= axes.shape[1]:
        return [np.linalg.solve(identity - axes * k @ axes.T, r) for k, r in pairs]
    gram = axes.T @ axes
    return [r + axes @ (k * np.linalg.solve(identity - gram * k, r @ axes)) for k, r in pairs]


def _principal_axes(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the squared singular values and the left vectors, from the smaller Gram matrix."""
    is_wide = len(centred) <= centred.shape[1]
    energies, vectors = np.linalg.eigh(centred @ centred.T if is_wide else centred.T @ centred)
    real = energies > 1e-10 * energies.max(initial=0)
    energies, vectors = energies[real], vectors[:, real]
    return energies, vectors if is_wide else centred @ vectors / np.sqrt(energies)
