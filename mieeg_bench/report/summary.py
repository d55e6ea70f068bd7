"""Each pipeline's scores, with the subject as the unit."""

import pandas as pd

from mieeg_bench.report.scores import Scores
from mieeg_bench.stats.subjects import mean_over_subjects


def summary(scores: Scores) -> pd.DataFrame:
    """Return a row for each pipeline, under its name. A missing fold makes its scores NaN."""
    names = scores.pipelines
    table = pd.DataFrame({"pipeline": names}, names)
    missing = pd.Series(scores.missing_folds, dtype=int).reindex(names, fill_value=0)
    by_seed = scores.rows.drop(columns="subject").groupby(["pipeline", "seed"]).mean()
    seeds = by_seed.groupby("pipeline")
    for metric in scores.metrics:
        values = scores.by_subject(metric.name)
        means = mean_over_subjects(values, metric.name, metric.bounds)
        means[f"{metric.name}_sd"] = values.std()
        means[f"{metric.name}_sd_seeds"] = seeds[metric.name].std()
        table = table.join(means.mask(missing > 0))
    return table.assign(
        chance=scores.chance.mean().get("accuracy", float("nan")),
        metric=scores.metric.name,
        metric_chance=scores.mean_chance,
        **scores.verdicts,
        n_subjects=scores.rows.groupby("pipeline")["subject"]
        .nunique()
        .reindex(names, fill_value=0),
        n_seeds=seeds.size(),
        n_folds=pd.Series(scores.n_folds, dtype=float),
        missing_folds=missing,
        start=[scores.starts.get(name, "") for name in names],
        undertrained=[", ".join(scores.undertrained.get(name, ())) for name in names],
        memorised=[name in scores.memorised for name in names],
    )
