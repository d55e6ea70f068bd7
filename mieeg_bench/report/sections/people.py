"""Each person's own result, with trials as the unit, where the group is too small for a test."""

import pandas as pd

from mieeg_bench.report.analysis import Analysis, Section
from mieeg_bench.report.formats import Grid, Table, p_cell
from mieeg_bench.report.numbers import count, score, with_interval
from mieeg_bench.stats.chance import ALPHA
from mieeg_bench.stats.people import person_scores
from mieeg_bench.stats.subjects import holm, subjects_needed


def people_section(analysis: Analysis) -> Section:
    """Give the `people` table, for runs with too few subjects for any planned test."""
    scores, predictions = analysis.scores, analysis.scores.predictions
    planned = analysis.pairs[analysis.pairs["family"] != "exploratory"]
    needed = subjects_needed(max(planned["family"].value_counts(), default=1))
    values, metric = scores.values.dropna(how="all"), scores.hit_metric
    if predictions is None or len(scores.subjects) >= needed or values.empty:
        return Section()
    rivals = dict(zip(planned["pipeline_a"], planned["pipeline_b"], strict=True))
    data = pd.DataFrame(
        row
        for subject, scored in values.iterrows()
        for row in person_scores(predictions, subject, list(scored.dropna().index), rivals, metric)
    )
    tested = data["p"].dropna()
    data["p_holm"] = pd.Series(holm(tested), tested.index)
    caption = (
        f"{scores.title}: each person's {metric.label} with its 95 % Wilson interval over trials, "
        "and the difference from the reference or a variant's base on the same trials (McNemar's "
        f"test, with Holm's correction over {count(len(tested), 'test')}). The group is too small "
        "for a test over subjects, so these results hold for these people alone."
    )
    if predictions.split.is_mutual:
        caption += " Folds train on each other, so two trials count as one."
    if predictions.whole_blocks:
        caption += " A block of one class counts as one trial."
    header = ["Subject", "Pipeline", "Trials", metric.heading, "Difference", "p (Holm)"]
    rows = [
        [
            row.subject,
            row.pipeline,
            str(row.n_trials),
            with_interval(row.score, row.low, row.high, metric),
            score(row.difference, metric, "+"),
            p_cell(row.p_holm, row.p_holm < ALPHA),
        ]
        for row in data.itertuples()
    ]
    fold = "Intervals and tests over trials"
    grid = Grid(caption, header, rows, n_labels=2, fold=fold, starts_open=len(rows) <= 20)
    table = Table(data.assign(metric=metric.name), [grid])
    return Section("Each person", {"people": table})
