"""Each person's own result, with trials as the unit, where the group is too small for a test."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from mieeg_bench.report.formats import Bold, Grid, Table
from mieeg_bench.report.numbers import count, p_value, score, with_interval
from mieeg_bench.report.scores import heading, label
from mieeg_bench.report.tables import Tables
from mieeg_bench.stats.chance import ALPHA, MUTUAL_VARIANCE, default_metric
from mieeg_bench.stats.permutations import stretches
from mieeg_bench.stats.subjects import holm, subjects_needed
from mieeg_bench.store.verdicts import Predictions


def people_table(tables: Tables) -> Table | None:
    scores, comparison = tables.scores, tables.comparison
    planned = tables.pairs[tables.pairs["family"] != "exploratory"]
    needed = subjects_needed(max(planned["family"].value_counts(), default=1))
    if (predictions := scores.predictions) is None or len(scores.subjects) >= needed:
        return None
    metric = scores.metric if "accuracy" in scores.metric else default_metric([scores.unequal])
    rivals = dict(zip(planned["pipeline_a"], planned["pipeline_b"], strict=True))
    rows = []
    for subject, finished in scores.by_subject(comparison.metric).notna().iterrows():
        if names := list(finished.index[finished]):
            rows += _of_person(predictions, str(subject), names, rivals, metric)
    if not rows:
        return None
    data = pd.DataFrame(rows)
    tested = data["p"].notna()
    data.loc[tested, "p_holm"] = holm(data["p"][tested])
    data.insert(0, "dataset", scores.code)
    caption = (
        f"{scores.title}: each person's {label(metric)} with its 95 % Wilson interval over trials, "
        "and the difference from the reference or a variant's base on the same trials (McNemar's "
        f"test, with Holm's correction over {count(tested.sum(), 'test')}). The group is too small "
        "for a test over subjects, so these results hold for these people alone."
    )
    if predictions.is_mutual:
        caption += " Folds train on each other, so two trials count as one."
    if predictions.whole_blocks:
        caption += " A block of one class counts as one trial."
    header = ["Subject", "Pipeline", "Trials", f"{heading(metric)} (%)", "Difference", "p (Holm)"]
    cells = [_cells(row, metric) for row in data.itertuples()]
    return Table(data.assign(metric=metric, **scores.marks), [Grid(caption, header, cells, 2)])


def _of_person(
    predictions: Predictions, subject: str, names: list[str], rivals: dict[str, str], metric: str
) -> list[dict[str, Any]]:
    rows = predictions.rows[predictions.rows["subject"] == subject]
    trials = predictions.trials[predictions.trials["subject"] == subject].set_index("trial")
    hits = (rows["label"] == rows["predicted"]).groupby([rows["trial"], rows["pipeline"]]).mean()
    hits = hits.unstack().reindex(trials.index)  # a mean over the seeds
    # The weights of the subject's score: sessions count alike, and in each its folds or classes.
    part = "fold" if metric == "accuracy" else "label"
    weights = 1 / trials.groupby(["session", part])["label"].transform("size")
    weights /= weights.groupby(trials["session"]).transform("sum") * trials["session"].nunique()
    units = stretches(trials) if predictions.whole_blocks else np.arange(len(trials))
    spread = MUTUAL_VARIANCE if predictions.is_mutual else 1
    n = 1 / (weights.groupby(units).sum() ** 2).sum() / spread
    found = []
    for name in names:
        mean = min(float(hits[name] @ weights), 1)
        low, high = proportion_confint(mean * n, n, ALPHA, "wilson")
        row = {"subject": subject, "pipeline": name, "n_trials": len(trials), "score": mean}
        row |= {"low": low, "high": high, "against": "", "difference": np.nan, "p": np.nan}
        if (rival := rivals.get(name)) in names:
            gains = ((hits[name] - hits[rival]) * weights).groupby(units).sum().to_numpy()
            row |= {"against": rival, "difference": gains.sum(), "p": mcnemar_p(gains, spread)}
        found.append(row | {"p_holm": np.nan})
    return found


def mcnemar_p(gains: np.ndarray, spread: float = 1) -> float:
    """Test whether trials' gains are as often positive as negative. Equal sizes make it exact."""
    if not len(sizes := np.abs(gains := gains[np.abs(gains) > 1e-12])):
        return 1.0
    if spread == 1 and np.allclose(sizes, sizes[0]):
        return stats.binomtest(int((gains > 0).sum()), len(gains)).pvalue
    z = max(abs(gains.sum()) - sizes.mean(), 0) / np.sqrt(spread * (gains @ gains))
    return 2 * stats.norm.sf(z)


def _cells(row: Any, metric: str) -> list[str]:
    p = p_value(row.p_holm)
    return [
        *(row.subject, row.pipeline, str(row.n_trials)),
        with_interval(row.score, row.low, row.high, metric),
        score(row.difference, metric, "+"),
        Bold(p) if row.p_holm < ALPHA else p,
    ]
