"""What a decoder scores that knows how often each class occurs, and nothing of the EEG.

A session is an array of tested trials (folds, classes). Its trials weigh as in `score_session`, and
a subject's sessions weigh the same.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import stats

from mieeg_bench.stats.metrics import ACCURACY, LARGEST_CLASS, Metric, metric_named
from mieeg_bench.stats.permutations import stretches

ALPHA = 0.05
# Where two folds train on each other, a lucky likeness between their trials pays off in both. That
# makes a score vary up to twice as much as that of independent guesses.
MUTUAL_VARIANCE = 2

_UNEQUAL_ON_AVERAGE, _UNEQUAL_IN_ONE = 0.05, 0.15
_GUESSING_POWERS = (-1, -0.5, 0, 0.25, 0.5, 1)  # of the class counts: 0 is a fair coin
_BINS = 10_000  # scores closer than one bin count as the higher one
_NEGLIGIBLE = 1e-10

Outcomes = tuple[np.ndarray, np.ndarray]  # what a part adds to the score, and how probably
Blocks = dict[tuple[int, int, int], int]  # how many a session has of each fold, class and size


class Chance:
    """Chance on one dataset's tested trials, given by `subject`, `session`, `fold` and `label`.

    With `whole_blocks`, each stretch of one class is one guess, as drift would make it.
    """

    def __init__(self, trials: pd.DataFrame, whole_blocks: bool = False) -> None:
        cells = [trials[name] for name in ("subject", "session", "fold", "label")]
        sizes = pd.Series(1, trials.index)
        if whole_blocks:
            sizes = sizes.groupby([*cells, stretches(trials)]).transform("size")
        self._subjects: dict[str, list[np.ndarray]] = {}
        self._blocks: dict[str, list[Blocks]] = {}
        for (subject, _), rows in trials.groupby(cells[:2]).indices.items():
            fold, label = (pd.factorize(column.iloc[rows])[0] for column in cells[2:])
            session = np.zeros((fold.max() + 1, label.max() + 1), int)
            np.add.at(session, (fold, label), 1)
            kinds = Counter(zip(fold, label, sizes.to_numpy()[rows], strict=True))
            self._subjects.setdefault(subject, []).append(session)
            self._blocks.setdefault(subject, []).append({k: n // k[2] for k, n in kinds.items()})

    @property
    def unequal(self) -> bool:
        """Whether the classes are too unequal for accuracy. Each session counts by itself."""
        gaps = [np.mean([*map(_imbalance, sessions)]) for sessions in self._subjects.values()]
        return too_unequal(pd.Series(gaps, dtype=float))

    def levels(self, name: str) -> pd.Series:
        """Return each subject's best expected score without the EEG, in the metric so named."""
        metric = metric_named(name)
        if not isinstance(metric.chance, str):
            return pd.Series(metric.chance, list(self._subjects), dtype=float)
        means = {
            subject: np.mean([_level(session, metric) for session in sessions])
            for subject, sessions in self._subjects.items()
        }
        return pd.Series(means, dtype=float).round(12)

    def thresholds(self, name: str, mutual: bool) -> pd.Series:
        """Return the score that noise exceeds with a probability of 5 % at most, by subject.

        `mutual` says that a subject's folds train on each other. Only a metric that counts hits
        has thresholds.
        """
        metric = metric_named(name)
        tail = stats.norm.sf(stats.norm.isf(ALPHA) * np.sqrt(MUTUAL_VARIANCE)) if mutual else ALPHA
        found = {
            subject: _threshold(sessions, self._blocks[subject], metric, tail)
            for subject, sessions in self._subjects.items()
            if metric.counts_hits
        }
        return pd.Series(found, dtype=float).round(12)


def too_unequal(gaps: pd.Series) -> bool:
    """Judge by how far each subject's accuracy can lie from its balanced accuracy."""
    gaps = gaps.round(12)
    return bool(round(gaps.mean(), 12) > _UNEQUAL_ON_AVERAGE or gaps.max() > _UNEQUAL_IN_ONE)


def default_metric(unequal: Iterable[bool]) -> str:
    """Return the metric that compares pipelines, given whether each dataset is unequal."""
    return "balanced_accuracy" if any(unequal) else "accuracy"


def pooled_chance(trials: pd.DataFrame) -> pd.Series:
    """Return each subject's chance for an accuracy in which all its trials weigh the same."""
    counts = trials.groupby(["subject", "session", "label"]).size()
    largest = counts.groupby(["subject", "session"]).max()
    return largest.groupby("subject").sum() / counts.groupby("subject").sum()


def _weights(session: np.ndarray, metric: Metric) -> np.ndarray:
    """Return what one right trial of each fold and class adds to the session's score."""
    totals = session.sum(1 if metric.chance == LARGEST_CLASS else 0, keepdims=True)
    return np.broadcast_to(1 / (totals.size * totals), session.shape)


def _shares(session: np.ndarray, metric: Metric) -> np.ndarray:
    return session * _weights(session, metric)


def _level(session: np.ndarray, metric: Metric) -> float:
    """Return the score of always giving the best class."""
    return _shares(session, metric).sum(0).max()


def _imbalance(session: np.ndarray) -> float:
    """Return the share of trials that would have to change their class to make all equal."""
    shares = _shares(session, ACCURACY).sum(0)
    return np.abs(shares - shares.mean()).sum() / 2


def _threshold(
    sessions: list[np.ndarray], blocks: list[Blocks], metric: Metric, tail: float
) -> float:
    """Take the luckiest of several ways to guess: one by one, or one class for each fold."""
    if metric.chance == LARGEST_CLASS:  # no guess is right more often than the largest class occurs
        rates = [[_level(session, metric) for session in sessions]]
    else:  # which way spreads the score most depends on how rare the classes are
        odds = [[s.sum(0) ** float(power) for s in sessions] for power in _GUESSING_POWERS]
        rates = [[odd / odd.sum() for odd in guesser] for guesser in odds]
    guessers = [
        [
            part
            for session, guessed, rate in zip(sessions, blocks, guesser, strict=True)
            for part in _one_by_one(session, guessed, metric, rate)
        ]
        for guesser in rates
    ]
    folds = [fold for session in sessions for fold in _shares(session, metric)]
    guessers.append([(fold, np.full(len(fold), 1 / len(fold))) for fold in folds])
    return max(_quantile(parts, len(sessions), tail) for parts in guessers)


def _one_by_one(
    session: np.ndarray, blocks: Blocks, metric: Metric, rate: float | np.ndarray
) -> list[Outcomes]:
    """Return a binomial part for each kind of guess. `rate` is how often a class is hit."""
    weights, rates = np.broadcast_arrays(_weights(session, metric), rate)
    kinds = Counter[tuple[float, float]]()
    for (fold, label, size), n in blocks.items():
        kinds[size * weights[fold, label], min(rates[fold, label], 1)] += n
    return [
        (weight * np.arange(n + 1), stats.binom.pmf(np.arange(n + 1), n, p))
        for (weight, p), n in kinds.items()
    ]


def _quantile(parts: list[Outcomes], n_sessions: int, tail: float) -> float:
    """Return an upper quantile of the subject's score, by convolving its independent parts."""
    scores, mass = np.zeros(1), np.ones(1)
    for values, probabilities in parts:
        likely = probabilities > _NEGLIGIBLE
        sums = np.add.outer(scores, values[likely] / n_sessions).ravel()
        bins = (sums * _BINS).astype(int)
        joint = np.bincount(bins, np.outer(mass, probabilities[likely]).ravel()).astype(float)
        highest = np.zeros(len(joint))
        np.maximum.at(highest, bins, sums)
        scores, mass = highest[joint > _NEGLIGIBLE], joint[joint > _NEGLIGIBLE]
    return scores[np.searchsorted(mass.cumsum(), 1 - tail)]
