"""Scores with the subject as the unit. Nothing is averaged over a missing fold."""

from collections import Counter

import pandas as pd

from mieeg_bench.store import METRICS, Run

_SUMMARY_COLUMNS = [
    *("dataset", "pipeline", *METRICS, *(f"{metric}_sd" for metric in METRICS)),
    *("chance", "n_subjects", "n_folds", "missing_folds", "simulated", "split"),
]


def subject_scores(run: Run) -> pd.DataFrame:
    """Average each subject's seeds and sessions, for the subjects that have them all."""
    n_seeds = len({entry.seed for entry in run.manifest.entries})
    sessions = Counter((d.code, str(t.subject)) for d in run.manifest.datasets for t in d.tested)
    results = run.results.astype({"subject": str} | dict.fromkeys(METRICS, float))
    groups = results.groupby(["dataset", "pipeline", "subject"], sort=False)
    whole = [
        n_rows == n_seeds * sessions[dataset, subject]
        for (dataset, _, subject), n_rows in groups.size().items()
    ]
    return groups[list(METRICS)].mean().loc[whole].reset_index()


def summarize(run: Run) -> pd.DataFrame:
    """Return one row per dataset and pipeline, in the study's order.

    Each metric is a mean over subjects, as a fraction, and `<metric>_sd` their standard deviation.
    Both are NaN while `missing_folds` is above 0. `chance` is the largest class's share.
    """
    scores = subject_scores(run)
    planned = Counter((entry.dataset, entry.pipeline) for entry in run.manifest.entries)
    missing = Counter((entry.dataset, entry.pipeline) for entry in run.missing)
    rows = []
    for dataset in run.manifest.datasets:
        for pipeline in run.manifest.pipelines:
            pair = dataset.code, pipeline.name
            own = scores[(scores["dataset"] == pair[0]) & (scores["pipeline"] == pair[1])]
            row = {
                "dataset": dataset.code,
                "pipeline": pipeline.name,
                "chance": dataset.largest_class,
                "n_subjects": len(own),
                "n_folds": planned[pair],
                "missing_folds": missing[pair],
                "simulated": dataset.simulated,
                "split": dataset.split,
            }
            if not missing[pair]:
                row |= own[list(METRICS)].mean().to_dict()
                row |= own[list(METRICS)].std().add_suffix("_sd").to_dict()
            rows.append(row)
    return pd.DataFrame(rows, columns=_SUMMARY_COLUMNS)
