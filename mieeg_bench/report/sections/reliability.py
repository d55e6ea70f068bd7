"""Whether each pipeline is correct as often as its probabilities say."""

from functools import partial

import numpy as np
import pandas as pd

from mieeg_bench.report.analysis import Analysis, Picture, Section
from mieeg_bench.report.figures.trends import Trend, trends_figure
from mieeg_bench.report.formats import Grid, Table
from mieeg_bench.report.numbers import mean_cell, naming, score
from mieeg_bench.stats.metrics import ACCURACY, Measure
from mieeg_bench.stats.reliability import reliability_curve, score_trials
from mieeg_bench.stats.subjects import mean_over_subjects

_BRIER = Measure("brier", "Brier score", percent=False, decimals=3)
_BOUNDS = {"confidence": (0, 1), "correct": (0, 1), "overconfidence": (-1, 1), "brier": (0, 2)}
_AXES = "Confidence (%)", "Correct (%)"


def reliability_section(analysis: Analysis) -> Section:
    """Give the `reliability` table and figure, for finished pipelines that have probabilities."""
    scores = analysis.scores
    if scores.predictions is None:
        return Section()
    finished = {
        name: score_trials(rows, scores.dataset.classes).dropna()
        for name, rows in scores.predictions.rows.groupby("pipeline")
        if not scores.missing_folds.get(name)
    }
    trials = {name: own for name, own in finished.items() if len(own)}
    if not trials:
        return Section()
    by_subject = pd.concat({n: own.groupby("subject").mean() for n, own in trials.items()}, axis=1)
    means = [
        mean_over_subjects(by_subject.xs(name, axis=1, level=1), name, bounds)
        for name, bounds in _BOUNDS.items()
    ]
    data = pd.concat(means, axis=1).sort_values("overconfidence", key=abs)
    sides = [data["overconfidence_low"] > 0, data["overconfidence_high"] < 0]
    data["verdict"] = np.select(sides, ["overconfident", "underconfident"], "not settled")
    rows, trends = [], {}
    for name, row in data.iterrows():
        shares = score(row["confidence"], ACCURACY), score(row["correct"], ACCURACY)
        gap, brier = (
            mean_cell(row, "overconfidence", ACCURACY, "+"),
            mean_cell(row, "brier", _BRIER),
        )
        rows.append([name, row["verdict"], *shares, gap, brier])
        curve = reliability_curve(trials[name])
        trends[name] = Trend(row["verdict"], curve, np.c_[curve.index, curve["estimate"]])
    caption = (
        f"{analysis.where}: reliability, as means over subjects with 95 % intervals. Confidence is "
        "the probability given to the chosen class, and overconfidence that minus the share of "
        "correct choices. A lower Brier score means more accurate or more reliable probabilities."
    )
    notes = naming(sorted(finished.keys() - trials), " No probabilities: {}.")
    header = ["Pipeline", "Verdict", *_AXES, "Overconfidence", _BRIER.heading]
    grid = Grid(caption + "".join(notes), header, rows, n_labels=2, fold="Reliability in numbers")
    picture = Picture(
        "How often the chosen class was correct against the probability given to it, for each "
        "fifth of the predictions, with the 95 % interval over subjects. Under the dashed line a "
        "pipeline is overconfident.",
        partial(trends_figure, trends, analysis.colours, scores.title, _AXES, guide=1),
    )
    table = Table(data.reset_index(names="pipeline"), [grid])
    return Section("Reliability", {"reliability": table}, {"reliability": picture})
