"""What a decoder scores that knows how often each class occurs, and nothing of the EEG.

A session is an array of tested trials (folds, classes). Its trials weigh as in `score_session`, and
a subject's sessions weigh the same.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import stats

ALPHA = 0.05
FIXED_CHANCE = {"kappa": 0.0, "roc_auc": 0.5}

_UNEQUAL_ON_AVERAGE, _UNEQUAL_IN_ONE = 0.05, 0.15
_GUESSING_POWERS = (-1, -0.5, 0, 0.25, 0.5, 1)  # of the class counts: 0 is a fair coin
_BINS = 10_000  # scores closer than one bin count as the higher one
_NEGLIGIBLE = 1e-10

Outcomes = tuple[np.ndarray, np.ndarray]  # what a part adds to the score, and how probably


class Chance:
    """Chance on one dataset's tested trials, given by `subject`, `session`, `fold` and `label`."""

    def __init__(self, trials: pd.DataFrame) -> None:
        self._subjects: dict[str, list[np.ndarray]] = {}
        counts = trials.groupby(["subject", "session", "fold", "label"]).size()
        for (subject, _), own in counts.unstack(fill_value=0).groupby(level=[0, 1]):
            session = own.to_numpy()
            self._subjects.setdefault(subject, []).append(session[:, session.any(0)])

    @property
    def unequal(self) -> bool:
        """Whether the classes are too unequal for accuracy. Each session counts by itself."""
        gaps = [np.mean([_imbalance(s) for s in own]) for own in self._subjects.values()]
        return too_unequal(pd.Series(gaps, dtype=float))

    def levels(self, metric: str) -> pd.Series:
        """Return each subject's best expected score without the EEG."""
        if metric in FIXED_CHANCE:
            return pd.Series(FIXED_CHANCE[metric], list(self._subjects), dtype=float)
        # Macro F1 shares balanced accuracy's level: one over the number of classes.
        means = {
            subject: np.mean([_shares(session, metric).sum(0).max() for session in sessions])
            for subject, sessions in self._subjects.items()
        }
        return pd.Series(means, dtype=float).round(12)

    def thresholds(self, metric: str) -> pd.Series:
        """Return the score that guessing exceeds with a probability of 5 % at most, by subject."""
        known = self._subjects if metric in ("accuracy", "balanced_accuracy") else {}
        found = {subject: _threshold(sessions, metric) for subject, sessions in known.items()}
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


def _weights(session: np.ndarray, metric: str) -> np.ndarray:
    """Return what one right trial of each fold and class adds to the session's score."""
    totals = session.sum(1 if metric == "accuracy" else 0, keepdims=True)
    return np.broadcast_to(1 / (totals.size * totals), session.shape)


def _shares(session: np.ndarray, metric: str) -> np.ndarray:
    return session * _weights(session, metric)


def _imbalance(session: np.ndarray) -> float:
    """Return the share of trials that would have to change their class to make all equal."""
    shares = _shares(session, "accuracy").sum(0)
    return np.abs(shares - shares.mean()).sum() / 2


def _threshold(sessions: list[np.ndarray], metric: str) -> float:
    """Take the luckiest of several ways to guess: trial by trial, or one class for each fold."""
    if metric == "accuracy":  # no guess is right more often than the largest class occurs
        rates = [[_shares(session, metric).sum(0).max() for session in sessions]]
    else:  # which way spreads the score most depends on how rare the classes are
        odds = [[s.sum(0) ** float(power) for s in sessions] for power in _GUESSING_POWERS]
        rates = [[own / own.sum() for own in guesser] for guesser in odds]
    guessers = [
        [
            part
            for session, rate in zip(sessions, own, strict=True)
            for part in _by_trial(session, metric, rate)
        ]
        for own in rates
    ]
    folds = [fold for session in sessions for fold in _shares(session, metric)]
    guessers.append([(fold, np.full(len(fold), 1 / len(fold))) for fold in folds])
    return max(_quantile(parts, len(sessions)) for parts in guessers)


def _by_trial(session: np.ndarray, metric: str, rate: float | np.ndarray) -> list[Outcomes]:
    """Return a binomial part for each kind of trial. `rate` is how often a class is hit."""
    kinds = Counter[tuple[float, float]]()
    for weight, p, n in np.broadcast(_weights(session, metric), rate, session):
        kinds[weight, min(p, 1)] += n
    return [
        (weight * np.arange(n + 1), stats.binom.pmf(np.arange(n + 1), n, p))
        for (weight, p), n in kinds.items()
    ]


def _quantile(parts: list[Outcomes], n_sessions: int) -> float:
    """Return the 95 % quantile of the subject's score, by convolving its independent parts."""
    scores, mass = np.zeros(1), np.ones(1)
    for values, probabilities in parts:
        likely = probabilities > _NEGLIGIBLE
        sums = np.add.outer(scores, values[likely] / n_sessions).ravel()
        bins = (sums * _BINS).astype(int)
        joint = np.bincount(bins, np.outer(mass, probabilities[likely]).ravel()).astype(float)
        np.maximum.at(highest := np.zeros(len(joint)), bins, sums)
        scores, mass = highest[joint > _NEGLIGIBLE], joint[joint > _NEGLIGIBLE]
    return scores[np.searchsorted(mass.cumsum(), 1 - ALPHA)]
