"""One person's scores and tests, with the trial as the unit."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from mieeg_bench.stats.chance import ALPHA, MUTUAL_VARIANCE
from mieeg_bench.stats.metrics import LARGEST_CLASS, Metric
from mieeg_bench.stats.permutations import stretches
from mieeg_bench.stats.verdicts import Predictions


def person_scores(
    predictions: Predictions, subject: str, names: list[str], rivals: dict[str, str], metric: Metric
) -> Iterator[dict[str, Any]]:
    """Yield each pipeline's `score` with Wilson's interval, and McNemar's test against its rival.

    The `metric` must count hits. `rivals` names, for some pipelines, the one to test against.
    """
    rows = predictions.rows[predictions.rows["subject"] == subject]
    trials = predictions.trials[predictions.trials["subject"] == subject].set_index("trial")
    hits = (rows["label"] == rows["predicted"]).groupby([rows["trial"], rows["pipeline"]]).mean()
    hits = hits.unstack().reindex(trials.index)  # a mean over the seeds
    # The weights of the subject's score: sessions count alike, and in each its folds or classes.
    part = "fold" if metric.chance == LARGEST_CLASS else "label"
    weights = 1 / trials.groupby(["session", part])["label"].transform("size")
    weights /= weights.groupby(trials["session"]).transform("sum") * trials["session"].nunique()
    units = stretches(trials) if predictions.whole_blocks else trials.index
    spread = MUTUAL_VARIANCE if predictions.split.is_mutual else 1
    n = 1 / (weights.groupby(units).sum() ** 2).sum() / spread
    for name in names:
        mean = min(hits[name] @ weights, 1.0)
        low, high = proportion_confint(mean * n, n, ALPHA, "wilson")
        row = {"subject": subject, "pipeline": name, "n_trials": len(trials), "score": mean}
        row |= {"low": low, "high": high, "against": "", "difference": np.nan, "p": np.nan}
        rival = rivals.get(name)
        if rival in names:
            gains = ((hits[name] - hits[rival]) * weights).groupby(units).sum().to_numpy()
            row |= {"against": rival, "difference": gains.sum(), "p": mcnemar_p(gains, spread)}
        yield row


def mcnemar_p(gains: np.ndarray, spread: float = 1) -> float:
    """Test whether trials' gains are as often positive as negative. Equal sizes make it exact."""
    gains = gains[np.abs(gains) > 1e-12]
    if not len(gains):
        return 1.0
    sizes = np.abs(gains)
    if spread == 1 and np.allclose(sizes, sizes[0]):
        return stats.binomtest(int((gains > 0).sum()), len(gains)).pvalue
    z = max(abs(gains.sum()) - sizes.mean(), 0) / np.sqrt(spread * (gains @ gains))
    return 2 * stats.norm.sf(z)
