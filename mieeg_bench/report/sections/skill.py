"""Who gains: each pipeline's advantage over the reference against the person's skill."""

from functools import partial

import numpy as np
import pandas as pd

from mieeg_bench.report.analysis import Analysis, Picture, Section
from mieeg_bench.report.figures.trends import Trend, trends_figure
from mieeg_bench.report.formats import Grid, Table, p_cell
from mieeg_bench.report.numbers import with_interval
from mieeg_bench.stats.chance import ALPHA
from mieeg_bench.stats.metrics import BALANCED_ACCURACY, Measure
from mieeg_bench.stats.skill import half_scores, skill_and_advantage, trend
from mieeg_bench.stats.subjects import holm

_FEWEST = 6  # subjects
_SLOPE = Measure("slope", "slope", percent=False, decimals=2)


def skill_section(analysis: Analysis) -> Section:
    """Give the `skill` table and figure, for runs of six subjects or more."""
    scores, reference = analysis.scores, analysis.comparison.reference
    names = analysis.against_reference.query(f"n_subjects >= {_FEWEST}").index
    if scores.predictions is None or names.empty:
        return Section()
    halves = half_scores(scores.predictions.rows, scores.hit_metric == BALANCED_ACCURACY)
    halves = halves.where(scores.values.notna().reindex(columns=halves.columns, level="pipeline"))
    slopes, drawn = {}, {}
    for name in names:
        both = halves[[name, reference]].dropna()
        if len(both) < _FEWEST or both.shape[1] < 4:  # a class needs two trials to have halves
            continue
        points = skill_and_advantage(both[name].to_numpy(), both[reference].to_numpy())
        skills = np.linspace(points[..., 0].min(), points[..., 0].max())
        fitted = trend(points, skills)
        slopes[name] = [len(points), *fitted.iloc[0]]
        drawn[name] = fitted[1:].set_index(skills), points.reshape(-1, 2)
    data = pd.DataFrame.from_dict(
        slopes, "index", columns=["n_subjects", "slope", "low", "high", "p"]
    )
    if data["slope"].isna().all():
        return Section()
    data = data.assign(p_holm=holm(data["p"])).sort_values("slope", ascending=False)
    sides = np.where(data["slope"] > 0, "rises with skill", "falls with skill")
    data["verdict"] = np.where(data["p_holm"] < ALPHA, sides, "trend not settled")
    rows, trends = [], {}
    for name, n, slope, low, high, _, p, verdict in data.itertuples():
        cell = with_interval(slope, low, high, _SLOPE, "+")
        rows.append([name, verdict, str(n), cell, p_cell(p, p < ALPHA)])
        trends[name] = Trend(verdict, *drawn[name])
    method = (
        f"Skill is the mean {scores.hit_metric.label} of the pipeline and {reference} in one half "
        "of a subject's trials, and the advantage their difference in the other half, so that the "
        "two share no trial's luck."
    )
    caption = (
        f"{analysis.where}: by how many points the advantage over {reference} changes with each "
        f"point of skill, with the 95 % interval over subjects (jackknife). {method}"
    )
    header = ["Pipeline", "Advantage", "n", "Slope", "p (Holm)"]
    grid = Grid(caption, header, rows, n_labels=2, fold="Each pipeline's slope")
    title, axes = f"{scores.title}, against {reference}", ("Skill (%)", "Advantage (points)")
    picture = Picture(
        f"The advantage over {reference} against skill, with the line's 95 % interval. {method} "
        "Each subject gives two dots.",
        partial(trends_figure, trends, analysis.colours, title, axes, guide=0),
    )
    data = data.reset_index(names="pipeline").assign(
        against=reference, metric=scores.hit_metric.name
    )
    return Section("Who gains", {"skill": Table(data, [grid])}, {"skill": picture})
