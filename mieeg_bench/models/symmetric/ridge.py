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
    members = [] if groups is None else [np.flatnonzero(groups == g) for g in np.unique(groups)]

    def fit(penalty: float) -> RidgeFit:
        kept = energies / (energies + penalty)
        residuals = targets - targets.mean() - basis @ (kept * projected)
        if groups is None:
            residuals /= 1 - 1 / len(targets) - np.square(basis) @ kept
        for rows in members:
            leverage = (basis[rows] * kept) @ basis[rows].T + 1 / len(targets)
            residuals[rows] = np.linalg.solve(np.eye(len(rows)) - leverage, residuals[rows])
        weights = centred.T @ (basis @ (projected / (energies + penalty)))
        intercept, error = targets.mean() - mean @ weights, np.square(residuals).mean()
        return RidgeFit(weights, intercept, penalty, targets - residuals, error)

    unit = energies.sum() / len(targets) or 1.0
    return min((fit(unit * penalty) for penalty in PENALTIES), key=lambda found: found.error)


def _principal_axes(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the squared singular values and the left vectors, from the smaller Gram matrix."""
    is_wide = len(centred) <= centred.shape[1]
    energies, vectors = np.linalg.eigh(centred @ centred.T if is_wide else centred.T @ centred)
    real = energies > 1e-10 * energies.max(initial=0)
    energies, vectors = energies[real], vectors[:, real]
    return energies, vectors if is_wide else centred @ vectors / np.sqrt(energies)
