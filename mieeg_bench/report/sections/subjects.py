"""Each subject's score under each pipeline."""

from functools import partial

import numpy as np
import pandas as pd

from mieeg_bench.report import figures
from mieeg_bench.report.analysis import Analysis, Picture, Section
from mieeg_bench.report.formats import Grid, Table
from mieeg_bench.report.numbers import number, score


def subjects_section(analysis: Analysis) -> Section:
    """Give the `subjects` table, with each one's chance and threshold, and its figure."""
    scores = analysis.scores
    metric, values = scores.metric, scores.values
    thresholds = scores.predictions.thresholds(metric.name) if scores.predictions else np.nan
    facts = scores.subjects[["n_trials"]].assign(
        chance_threshold=thresholds, chance=scores.chance[metric.name]
    )
    shown = pd.concat([facts[["chance", "chance_threshold"]], values], axis=1)
    rows = [
        [subject, number(facts["n_trials"][subject], 0), *(score(value, metric) for value in row)]
        for subject, row in shown.iterrows()
    ]
    caption = (
        f"{analysis.where}: {metric.heading} by subject, averaged over sessions and "
        "seeds. On noise a score exceeds the threshold with a probability of 5 % at most. That "
        "is known for a run's accuracy and balanced accuracy. A dash is unfinished or unknown."
    )
    header = ["Subject", "Trials", "Chance", "Threshold", *values]
    grid = Grid(caption, header, rows, fold="Each subject's scores")
    cells = values.T.unstack().rename_axis(["subject", "pipeline"]).reset_index(name=metric.name)
    data = cells.join(facts, on="subject")
    section = Section("Subjects", {"subjects": Table(data, [grid])})
    if values.notna().any(axis=None):
        section.figures["subjects"] = Picture(
            "Each dot is a subject whose folds are all finished.",
            partial(
                figures.subjects_figure,
                values,
                analysis.colours,
                scores.title,
                metric,
                scores.mean_chance,
            ),
        )
    return section
