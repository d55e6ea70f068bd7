"""Each pipeline's scores, with the subject as the unit."""

import numpy as np
import pandas as pd

from mieeg_bench.report.scores import Scores, in_percent
from mieeg_bench.stats.subjects import interval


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
