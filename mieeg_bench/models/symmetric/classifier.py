"""The classifier of the pipeline `Best`."""

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from math import prod
from typing import Any, Self, cast

import mne
import numpy as np
from pyriemann.geometry.base import invsqrtm, logm
from pyriemann.geometry.mean import mean_logeuclid
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted

from mieeg_bench.core.electrodes import canonical_order
from mieeg_bench.core.inputs import as_trials
from mieeg_bench.core.trials import Trials, pick_channels, with_features
from mieeg_bench.errors import InputError
from mieeg_bench.models.symmetric.ridge import RidgeFit, fit_ridge
from mieeg_bench.models.symmetric.views import View, blur_matrix, by_entry, mirror_order, views_of

_LEAST_SUBJECTS = 3
_LEAST_SAMPLES = 2
_RIDGE = 1e-6
_ENTRIES_AT_ONCE = 2**18  # of a batch, so that it stays in the processor's cache


class SymmetricTangentClassifier(ClassifierMixin, BaseEstimator):
    """Ridge regression on the log-covariances of a trial's parts, for each pair of classes.

    Each pair takes the view and the penalty that best predict left-out training subjects, or
    left-out trials where there are fewer than three subjects. The left-out scores set the scale of
    the probabilities, and the pairs are coupled into one decision. After fitting, `views_` holds
    each pair's choice. It draws no random number.

    A view is sharp or blurred over the scalp, since sources lie a little differently in each head.
    It is also whole, or odd or even under a left-right mirror. Left against right hand is odd, and
    hands against feet is even, so the fitting view halves the weights. A channel with no standard
    name is not blurred, and one with no partner is its own mirror image.

    Parameters
    ----------
    cuts : sequence of float
        Where a trial is cut into parts, as rising fractions of its length. The default's early
        parts are short, since the rhythms change most just after the cue.
    shrinkage : float
        How far each whitened covariance moves towards a multiple of the identity.
    """

    predicts_likeliest = True  # so a caller who has the probabilities need not call `predict`

    def __init__(self, cuts: Sequence[float] = (0.25, 0.5), shrinkage: float = 0.05) -> None:
        self.cuts = cuts
        self.shrinkage = shrinkage

    def fit(self, X: Trials, y: Sequence[Any] | np.ndarray) -> Self:
        trials = _plain(X)
        assert trials.info is not None
        self.classes_, indices = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2 or not 0 < self.shrinkage <= 1:
            raise InputError("Best needs two classes or more, and a shrinkage above 0 and up to 1.")
        names = trials.info.ch_names
        self.ch_names_ = [names[index] for index in canonical_order(names)]
        self.size_ = [trials.info.n_times, trials.info.sfreq]
        self.mirror_, self.blur_ = mirror_order(self.ch_names_), blur_matrix(self.ch_names_)
        covariances = self._covariances(trials)
        self.whitener_ = invsqrtm(mean_logeuclid(_shrunk(covariances.mean(1), _RIDGE)))
        logarithms = self._logarithms(covariances)

        pairs = list(combinations(range(len(self.classes_)), 2))
        best: dict[tuple[int, int], tuple[RidgeFit, View]] = {}
        for view, features in views_of(logarithms, self.mirror_, self.blur_):
            for pair in pairs if features.size else ():
                rows = np.isin(indices, pair)
                targets = np.where(indices[rows] == pair[1], 1.0, -1.0)
                found = fit_ridge(features[rows], targets, _groups(trials.subjects, rows))
                if pair not in best or found.error < best[pair][0].error:
                    best[pair] = found, view
        self.views_ = [best[pair][1] for pair in pairs]
        self.weights_, self.intercepts_ = [], []
        for pair in pairs:
            found = best[pair][0]
            slope = _slope(found.held_out, indices[np.isin(indices, pair)] == pair[1])
            self.weights_.append(slope * found.weights)
            self.intercepts_.append(float(slope * found.intercept))
        return self

    def predict_proba(self, X: Trials) -> np.ndarray:
        """Couple the pairs' probabilities as Price and others (1994) do."""
        check_is_fitted(self, "weights_")
        logarithms = self._logarithms(self._covariances(_plain(X)))
        n_classes = len(self.classes_)
        wins = np.ones((len(logarithms), n_classes, n_classes))
        logits = np.tensordot(logarithms, self.entry_weights(), 3) + self.intercepts_
        logits = logits.clip(-30, 30)
        first, second = np.triu_indices(n_classes, 1)
        wins[:, second, first], wins[:, first, second] = expit(logits), expit(-logits)
        coupled = 1 / ((1 / wins).sum(2) - (n_classes - 1))
        return coupled / coupled.sum(1, keepdims=True)

    def predict(self, X: Trials) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(1)]

    def entry_weights(self) -> np.ndarray:
        """Return (parts, channels, channels, pairs): each entry's weight in each pair's logit."""
        pairs = zip(self.weights_, self.views_, strict=True)
        return np.stack([by_entry(*pair, self.mirror_, self.blur_) for pair in pairs], axis=-1)

    def _covariances(self, trials: Trials) -> np.ndarray:
        """Return (trials, parts, channels, channels)."""
        assert trials.info is not None
        n_times, sfreq = self.size_
        if [trials.info.n_times, trials.info.sfreq] != [n_times, sfreq]:
            raise InputError(f"Best was trained on {n_times} samples at {sfreq:g} Hz. Cut alike.")
        edges = [0, *(round(cut * n_times) for cut in self.cuts), n_times]
        if np.diff(edges).min() < _LEAST_SAMPLES:
            raise InputError(
                f"cuts {self.cuts} leave a part with fewer than {_LEAST_SAMPLES} samples. "
                "Give rising fractions between 0 and 1, or longer trials."
            )
        x = np.asarray(pick_channels(trials, self.ch_names_))
        if not np.isfinite(x).all():
            raise InputError("The trials hold NaN or infinite values. Drop or repair those trials.")
        covariances = np.empty((len(x), len(edges) - 1, x.shape[1], x.shape[1]))
        for rows in _batches(x):
            for part, (start, stop) in enumerate(pairwise(edges)):
                centred = x[rows, :, start:stop].astype(float)
                centred -= centred.mean(-1, keepdims=True)
                covariances[rows, part] = centred @ centred.mT / (stop - start)
        return covariances

    def _logarithms(self, covariances: np.ndarray) -> np.ndarray:
        """Overwrite the covariances, which may be too large to hold several times."""
        for rows in _batches(covariances):
            whitened = self.whitener_ @ covariances[rows] @ self.whitener_
            covariances[rows] = logm(_shrunk(whitened, self.shrinkage))
        return covariances


def _batches(trials: np.ndarray) -> Iterator[slice]:
    return gen_batches(len(trials), 1 + _ENTRIES_AT_ONCE // prod(trials.shape[1:]))


def _plain(X: Trials) -> Trials:
    if isinstance(X, list | mne.BaseEpochs):
        X = cast(Trials, as_trials(X)[0])
    if not isinstance(X, Trials) or X.info is None or not X.info.sfreq:
        raise InputError(
            "Best needs channel names, and got a bare array. Pass `Epochs` or "
            "`with_channels(X, names, sfreq)`, and put no step before it that drops the names."
        )
    return with_features(X, None)


def _shrunk(covariances: np.ndarray, shrinkage: float) -> np.ndarray:
    """A flat trial gets the identity."""
    n_chans = covariances.shape[-1]
    variances = np.trace(covariances, axis1=-2, axis2=-1)[..., None, None] / n_chans
    target = np.where(variances > 0, shrinkage * variances, 1) * np.eye(n_chans)
    return (1 - shrinkage) * covariances + target


def _groups(subjects: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    if subjects is None or len(np.unique(subjects[rows])) < _LEAST_SUBJECTS:
        return None
    return subjects[rows]


def _slope(held_out: np.ndarray, is_second: np.ndarray) -> float:
    """Return the factor from scores to logits. Being positive, it changes no winner."""
    spread = np.sqrt(np.square(held_out).mean()) or 1.0
    logistic = LogisticRegression(fit_intercept=False).fit(held_out[:, None] / spread, is_second)
    return max(logistic.coef_.item(), 0.01) / spread
