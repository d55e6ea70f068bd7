"""Re-centring a session without its labels: whitening its trials, or centring their features."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from math import inf
from pathlib import Path

import numpy as np
from pyriemann.geometry.base import invsqrtm
from pyriemann.geometry.geodesic import geodesic
from pyriemann.geometry.mean import gmean

from mieeg_bench.core.rows import Rows, read_rows
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.preprocessing.settings import Online, check_alignment, is_causal

# The average reference, an interpolated channel and a flat one each leave a direction empty.
_RIDGE = 1e-8
_TILT = 1e-6
_MEMORY = 300  # seconds of windows that a stream's mean covers


@dataclass(frozen=True)
class Alignment:
    """How one pipeline's input is aligned."""

    method: str
    centres_features: bool = False  # and leaves the trials as they are
    memory: int | None = None  # of sliding windows, whose mean always runs. None for cued trials

    @classmethod
    def of(
        cls, method: str | None, centres_features: bool = False, online: Online | None = None
    ) -> "Alignment | None":
        """Return the alignment of cued trials or of these windows, or None for no method."""
        memory = round(_MEMORY / online.step) if online else None
        return cls(method, centres_features, memory) if method else None

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Align the trials or the features of one session or stream, given in their order."""
        if self.memory or (self.centres_features and is_causal(self.method)):
            return np.array(list(map(self.running(), values)))
        if self.centres_features:
            return values - values.mean(0, dtype=np.float64)
        return align(values, self.method)

    def running(self) -> Callable[[np.ndarray], np.ndarray]:
        """Return a function that aligns one window after another, on itself and those before."""
        mean = _RunningMean(self.memory or inf)
        if self.centres_features:
            return lambda features: features - mean(features.astype(np.float64))

        def whitened(window: np.ndarray) -> np.ndarray:
            centred = _centred(window)
            return _whitener(centred, mean, self.method) @ centred

        return whitened

    def whiteners(self, trials: TrialSet) -> Iterator[np.ndarray]:
        """Yield the matrix by which `running` whitens each of one subject's windows."""
        number, wanted = trials.places[0, 0], set(trials.places[:, 1])
        runs = trials.groups[number]
        windows = enumerate(read_rows(trials.arrays[number], np.arange(len(runs))))
        for _, run in groupby(windows, lambda pair: runs[pair[0]]):
            mean = _RunningMean(self.memory or inf)
            for row, window in run:
                whitener = _whitener(_centred(window), mean, self.method)
                if row in wanted:
                    yield whitener

    def apply(self, trials: TrialSet) -> TrialSet:
        """Return the trials whitened in memory, or marked so that their features are centred."""
        if self.centres_features:
            return replace(trials, info=replace(trials.info, centring=self))
        return trials.aligned(self)


@dataclass(frozen=True, eq=False)
class WhitenedWindows:
    """Windows that are whitened as they are read, since their matrices take far less room."""

    file: Path  # of their `Alignment.whiteners`
    plain: Rows
    rows: np.ndarray  # of each one in `plain`

    def read(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Yield these windows, in the precision of the plain ones."""
        windows = read_rows(self.plain, self.rows[rows])
        for whitener, window in zip(read_rows(self.file, rows), windows, strict=True):
            yield (whitener @ _centred(window)).astype(window.dtype)


def align(x: np.ndarray, method: str | None) -> np.ndarray:
    """Whiten one session's trials (trials, channels, times), given in the order of recording.

    A causal method whitens each trial with the mean of itself and those before it. Trial t
    moves that mean by 1 / t along the geodesic. Each trial first loses its channels' offsets, and
    the result has no unit: each channel's variance is about 1.
    """
    method = check_alignment(method)
    if method is None:
        return x
    metric = "riemann" if method.endswith("riemannian") else "euclid"
    x = np.asarray(x, dtype=np.float64)
    centred = x - x.mean(-1, keepdims=True)
    # A trial that is flat throughout has no covariance, and would drag a Riemannian mean to zero.
    live, aligned = np.flatnonzero(np.ptp(x, axis=-1).any(-1)), np.zeros_like(x)
    if len(live) == 0:
        return aligned
    covariances = (centred @ centred.mT)[live] / x.shape[-1]
    variances = np.trace(covariances, axis1=1, axis2=2) / x.shape[1]
    covariances += _RIDGE * variances[:, None, None] * np.eye(x.shape[1])
    if is_causal(method):
        mean = covariances[0]
        for count, (row, covariance) in enumerate(zip(live, covariances, strict=True), start=1):
            mean = geodesic(mean, covariance, 1 / count, metric=metric)
            aligned[row] = invsqrtm(mean) @ centred[row]
    else:
        aligned[live] = invsqrtm(gmean(covariances, metric=metric)) @ centred[live]
    if is_causal(method) or len(live) == 1:
        aligned[live[0]] *= _tilt(covariances[0])
    return aligned


def _tilt(covariance: np.ndarray) -> np.ndarray:
    """Whitened by itself, a trial's covariance is the identity. There, rounding can turn the
    shrinkage of scikit-learn's OAS negative, so the channels are made to differ a little."""
    return 1 + _TILT * covariance.diagonal().argsort().argsort()[:, None]


@dataclass
class _RunningMean:
    """The mean of all values so far, and from `memory` on an exponential one."""

    memory: float
    mean: np.ndarray | float = 0.0
    count: int = 0

    def __call__(self, new: np.ndarray) -> np.ndarray:
        self.count += 1
        self.mean = mean = self.mean + (new - self.mean) / min(self.count, self.memory)
        return mean


def _centred(window: np.ndarray) -> np.ndarray:
    centred = window.astype(np.float64)
    centred -= centred.sum(-1, keepdims=True) / centred.shape[-1]  # `mean` takes twice as long
    return centred


def _whitener(centred: np.ndarray, mean: _RunningMean, method: str) -> np.ndarray:
    """Add a window's covariance to the mean, and return the matrix that whitens with that."""
    covariance = centred @ centred.T / centred.shape[-1]
    covariance += _RIDGE * covariance.trace() / len(centred) * np.eye(len(centred))
    if method.endswith("riemannian"):  # log-Euclidean
        root = _of_eigenvalues(lambda x: np.exp(-x / 2), mean(_of_eigenvalues(np.log, covariance)))
    else:
        root = _of_eigenvalues(lambda x: x**-0.5, mean(covariance))
    return root * _tilt(covariance) if mean.count == 1 else root


def _of_eigenvalues(function: Callable[..., np.ndarray], matrix: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * function(values)) @ vectors.T
