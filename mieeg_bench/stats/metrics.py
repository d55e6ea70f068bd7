"""The table of metrics: how each is computed, named and printed, and what its chance level is.

They are computed by hand, since scikit-learn's functions spend milliseconds on checks, and a study
has 10,000 sessions to score.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Final, Literal

import numpy as np
import pandas as pd

from mieeg_bench.errors import InputError, did_you_mean

# The chance levels that depend on a session's classes.
LARGEST_CLASS: Final = "the share of the largest class"
EVEN_SHARE: Final = "one over the number of classes"


class Session:
    """What a pipeline predicted for the tested trials of one session.

    `truth` and `predicted` (trials,) are positions in the classes, and `probabilities` is (trials,
    classes). `folds` has a mask over the trials for each fold. `hits`, `actual` and `claimed`
    (classes,) count each class's right predictions, its trials, and all its predictions.
    """

    def __init__(self, trials: pd.DataFrame, classes: Sequence[str]) -> None:
        places = {name: place for place, name in enumerate(classes)}
        self.truth, self.predicted = (
            np.array([places.get(name, -1) for name in trials[column].tolist()])
            for column in ("label", "predicted")
        )
        self.probabilities = np.column_stack([trials[f"p_{name}"] for name in classes])
        numbers = trials["fold"].to_numpy()
        self.folds = numbers == np.unique(numbers)[:, None]
        confusion = np.zeros((len(classes), len(classes)))
        np.add.at(confusion, (self.truth, self.predicted), 1)
        self.hits = confusion.diagonal()
        self.actual, self.claimed = confusion.sum(1), confusion.sum(0)


@dataclass(frozen=True)
class Measure:
    """A column of numbers, and how it is printed.

    `name` is the column's, and `label` stands in sentences. The numbers are stored as fractions,
    and printed as `percent` with so many `decimals`. An interval is cut to the `bounds`.
    """

    name: str
    label: str
    percent: bool = True
    decimals: int = 1
    bounds: tuple[float, float] = (0, 1)

    @property
    def factor(self) -> int:
        """What a stored number is multiplied by for printing."""
        return 100 if self.percent else 1

    @property
    def in_points(self) -> str:
        """The label with the unit of a difference."""
        return f"{self.label} in percentage points" if self.percent else self.label

    @property
    def title(self) -> str:
        """The label with a capital."""
        return self.label[0].upper() + self.label[1:]

    @property
    def heading(self) -> str:
        """The title with its unit, for a column or an axis."""
        return f"{self.title} (%)" if self.percent else self.title


@dataclass(frozen=True, kw_only=True)
class Metric(Measure):
    """A score of a session, of which higher is better.

    `chance` is the best expected score without the EEG: a number, `LARGEST_CLASS` or `EVEN_SHARE`.
    A metric that `counts_hits` is a weighted share of right trials, so that one subject's score
    has a threshold. One that `ranks` goes by the order of the probabilities, not by the choices.
    """

    score: Callable[[Session], float]
    chance: float | Literal["the share of the largest class", "one over the number of classes"]
    counts_hits: bool = False
    ranks: bool = False


def _accuracy(session: Session) -> float:
    """A mean over the folds, as in MOABB."""
    is_right = session.truth == session.predicted
    return np.mean([is_right[fold].mean() for fold in session.folds])


def _balanced_accuracy(session: Session) -> float:
    """Like kappa and F1, it pools the folds, because a small fold can lack a class."""
    present = session.actual > 0
    return np.mean(session.hits[present] / session.actual[present])


def _kappa(session: Session) -> float:
    n = len(session.truth)
    chance = session.actual @ session.claimed / n**2
    return (session.hits.sum() / n - chance) / (1 - chance) if chance < 1 else np.nan


def _macro_f1(session: Session) -> float:
    totals = session.actual + session.claimed
    return np.mean(2 * session.hits[totals > 0] / totals[totals > 0])


def _roc_auc(session: Session) -> float:
    """A mean over the folds in which it is defined, as in MOABB."""
    areas = [_fold_auc(session.truth[fold], session.probabilities[fold]) for fold in session.folds]
    return np.nan if np.isnan(areas).all() else float(np.nanmean(areas))


def _fold_auc(truth: np.ndarray, probabilities: np.ndarray) -> float:
    """Return the mean one-against-rest area over the classes present, or NaN if undefined."""
    present = np.unique(truth)
    if len(present) < 2 or np.isnan(probabilities).any():
        return np.nan
    scored = present[1:] if probabilities.shape[1] == 2 else present
    return float(np.mean([_area(truth == k, probabilities[:, k]) for k in scored]))


def _area(positive: np.ndarray, scores: np.ndarray) -> float:
    """Return the share of positive-negative pairs that are in order, ties counting half."""
    negatives = np.sort(scores[~positive])
    below = [np.searchsorted(negatives, scores[positive], side) for side in ("left", "right")]
    return float(np.mean(below) / len(negatives))


ACCURACY = Metric("accuracy", "accuracy", score=_accuracy, chance=LARGEST_CLASS, counts_hits=True)
BALANCED_ACCURACY = Metric(
    "balanced_accuracy",
    "balanced accuracy",
    score=_balanced_accuracy,
    chance=EVEN_SHARE,
    counts_hits=True,
)
KAPPA = Metric("kappa", "kappa", percent=False, decimals=3, bounds=(-1, 1), score=_kappa, chance=0)
F1 = Metric("f1", "macro F1", score=_macro_f1, chance=EVEN_SHARE)
ROC_AUC = Metric("roc_auc", "ROC AUC", score=_roc_auc, chance=0.5, ranks=True)

METRICS = {metric.name: metric for metric in (ACCURACY, BALANCED_ACCURACY, KAPPA, F1, ROC_AUC)}

# MOABB's `score`, where nobody says what it is. Its chance is no lower than that of accuracy.
UNNAMED = Metric("score", "score", score=_accuracy, chance=LARGEST_CLASS)


def metric_named(name: str, known: dict[str, Metric] = METRICS) -> Metric:
    """Return one of the `known` metrics, and refuse any other name."""
    if name not in known:
        raise InputError(f'There is no metric "{name}". {did_you_mean(name, known)}')
    return known[name]


def metric_of_score(name: str) -> Metric:
    """Return the metric that a user says MOABB's `score` is."""
    return metric_named(name, {UNNAMED.name: UNNAMED} | METRICS)


def score_session(trials: pd.DataFrame, classes: Sequence[str]) -> dict[str, float]:
    """Return every metric of one session's `fold`, `label`, `predicted` and `p_<class>`."""
    session = Session(trials, classes)
    return {name: metric.score(session) for name, metric in METRICS.items()}
