"""Each pipeline's scores, with the subject as the unit."""

import numpy as np
import pandas as pd
from scipy import stats

from mieeg_bench.report.scores import Scores, in_percent
from mieeg_bench.store.chance import ALPHA

_FEWEST = 3  # two values agree by chance too often
_NO_SPREAD = 1e-11


def standard_error(values: pd.DataFrame) -> pd.Series:
    """Return that of each column's mean. Too few values, or equal ones, do not tell it: NaN."""
    return values.sem().where((values.count() >= _FEWEST) & (values.std() > _NO_SPREAD))


def interval(values: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Return the 95 % t interval of each column's mean, or NaN if it has no standard error."""
    half = standard_error(values) * stats.t.ppf(1 - ALPHA / 2, values.count() - 1)
    return values.mean() - half, values.mean() + half


def summary(scores: Scores) -> pd.DataFrame:
    """Return a row for each pipeline. Its scores are NaN while any of its folds is missing."""
    table = pd.DataFrame({"dataset": scores.code, "pipeline": scores.pipelines}, scores.pipelines)
    missing = pd.Series(scores.missing_folds, dtype=int).reindex(table.index, fill_value=0)
    by_seed = scores.rows.groupby(["pipeline", "seed"])[scores.metrics].mean().groupby("pipeline")
    counts = []
    for metric in scores.metrics:
        values = scores.by_subject(metric)
        low, high = interval(values)
        found = {
            metric: values.mean(),
            f"{metric}_low": low.clip(lower=0 if in_percent(metric) else -1),
            f"{metric}_high": high.clip(upper=1),
            f"{metric}_sd": values.std(),
            f"{metric}_sd_seeds": by_seed[metric].std(),
        }
        table = table.join(pd.DataFrame(found).reindex(table.index).mask(missing > 0))
        counts.append(values.count())
    chance = scores.chance.mean()
    return table.assign(
        chance=chance.get("accuracy", np.nan),
        metric=scores.metric,
        metric_chance=chance[scores.metric],
        **scores.verdicts,
        n_subjects=np.max(counts, axis=0),
        n_seeds=by_seed.size(),
        n_folds=pd.Series(scores.n_folds, dtype=float),
        missing_folds=missing,
        evaluation=scores.evaluation,
        **scores.marks,
        start=[scores.starts.get(name, "") for name in table.index],
        undertrained=[", ".join(scores.undertrained.get(name, ())) for name in table.index],
    ).reset_index(drop=True)
