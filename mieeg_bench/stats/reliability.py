"""Whether a pipeline is correct as often as its probabilities say.

A trial's confidence is the probability that the pipeline gave to the class that it chose.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mieeg_bench.stats.subjects import jackknife

BINS = 5


def score_trials(rows: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    """Return each prediction's `confidence`, `correct`, `overconfidence` and `brier`, by subject.

    Overconfidence keeps its sign, so that luck cancels in a mean. The usual error sums the sizes
    of bins' gaps, and is far from 0 even for perfect probabilities if a person has few trials.
    Brier's score is halved for two classes, as in scikit-learn.
    """
    probabilities = rows[[f"p_{name}" for name in classes]].to_numpy()
    is_true, is_chosen = (rows[[side]].to_numpy() == classes for side in ("label", "predicted"))
    confidence, correct = probabilities[is_chosen], is_true[is_chosen]
    brier = ((probabilities - is_true) ** 2).sum(1) / (2 if len(classes) == 2 else 1)
    scored = {"confidence": confidence, "correct": correct, "overconfidence": confidence - correct}
    return pd.DataFrame(scored | {"brier": brier}, rows["subject"])


def reliability_curve(trials: pd.DataFrame) -> pd.DataFrame:
    """Cut `score_trials` by confidence into bins of equal size, or fewer where it ties.

    Return the `jackknife` of each bin's share of correct trials, under its mean confidence. Every
    subject has the same weight over all bins.
    """
    edges = trials["confidence"].quantile(np.arange(1, BINS) / BINS)
    bins = pd.get_dummies(edges.searchsorted(trials["confidence"])).set_index(trials.index)
    share, confidence, correct = (
        bins.mul(values, axis=0).groupby("subject").mean()
        for values in (1, trials["confidence"], trials["correct"])
    )
    curve = jackknife(lambda kept: np.divide(*kept.sum(0)), np.stack([correct, share], 1))
    return curve.clip(0, 1).set_index(confidence.sum() / share.sum())
