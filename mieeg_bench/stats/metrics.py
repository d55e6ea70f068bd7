"""Per-trial predictions in, one row of scores per pipeline, seed, subject and session out."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

METRICS = ("accuracy", "balanced_accuracy", "kappa", "f1", "roc_auc")


def score_session(trials: pd.DataFrame, classes: Sequence[str]) -> dict[str, float]:
    """Score the predictions for one session.

    Accuracy and ROC AUC are means over the session's folds, as in MOABB. The others come from the
    pooled confusion matrix, because a small fold can lack a class.
    """
    truth, predicted = (
        pd.Index(classes).get_indexer(trials[column]) for column in ("label", "predicted")
    )
    probabilities = trials[[f"p_{name}" for name in classes]].to_numpy()
    fold_numbers = trials["fold"].to_numpy()
    folds = [fold_numbers == fold for fold in np.unique(fold_numbers)]
    areas = [_roc_auc(truth[fold], probabilities[fold]) for fold in folds]
    areas = [area for area in areas if not np.isnan(area)]

    # scikit-learn's own functions spend milliseconds on checks, and a study has 10,000 rows.
    confusion = np.zeros((len(classes), len(classes)))
    np.add.at(confusion, (truth, predicted), 1)
    hits, actual, claimed = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
    chance = actual @ claimed / len(truth) ** 2
    seen = actual + claimed > 0
    return {
        "accuracy": float(np.mean([np.mean(truth[fold] == predicted[fold]) for fold in folds])),
        "balanced_accuracy": np.mean(hits[actual > 0] / actual[actual > 0]),
        "kappa": (hits.sum() / len(truth) - chance) / (1 - chance) if chance < 1 else np.nan,
        "f1": np.mean(2 * hits[seen] / (actual + claimed)[seen]),
        "roc_auc": float(np.mean(areas)) if areas else np.nan,
    }


def _roc_auc(truth: np.ndarray, probabilities: np.ndarray) -> float:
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
