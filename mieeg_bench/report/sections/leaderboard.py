"""A run's scores among those of MOABB's leaderboard, and how much of them outlasts the cue."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from mieeg_bench.report.analysis import Analysis, Section
from mieeg_bench.report.formats import Bold, Grid, Table
from mieeg_bench.report.numbers import mean_cell, number, score, with_interval
from mieeg_bench.report.scores import Scores
from mieeg_bench.report.sections.departures import additions, departures, protocol_departures
from mieeg_bench.report.sections.sweeps import sweep_section
from mieeg_bench.stats.metrics import ACCURACY, ROC_AUC, Metric

_SOURCE = (
    "MOABB's leaderboard (Chevallier and others, 2024, The largest EEG-based BCI reproducibility "
    "study for open science: the MOABB benchmark)"
)


@cache
def leaderboard() -> dict[str, Any]:
    """Return the published figures with their protocol, as `leaderboard.yml` explains them."""
    return yaml.safe_load(Path(__file__).with_suffix(".yml").read_bytes())


def leaderboard_entry(scores: Scores) -> dict[str, Any] | None:
    """Return the `figures` of these trials' task, with its `protocol` and the study's `parameters`.

    There are none for another evaluation, for other classes, or for movements that were executed.
    """
    if not scores.runs or scores.evaluation != "WithinSession":
        return None
    study, dataset = scores.study, scores.dataset
    known = leaderboard()["datasets"].get(dataset.code, {})
    task = known.get(" ".join(sorted(dataset.classes)))
    if not task or study.online or dataset.others:
        return None
    for choice in study.datasets:
        if choice.name == dataset.name and not (
            choice.classes or choice.parameters.get("executed")
        ):
            protocol = known["protocol"] | leaderboard()["protocol"]
            return task | {"protocol": protocol, "parameters": choice.parameters}
    return None


def leaderboard_section(analysis: Analysis) -> Section:
    """Give the `leaderboard` table, and `after_cue` if a sweep moved the window's start."""
    scores, entry = analysis.scores, leaderboard_entry(analysis.scores)
    if not entry:
        return Section()
    metric = ROC_AUC if len(scores.dataset.classes) == 2 else ACCURACY
    data = _ranked(analysis, entry, metric)
    rows = [
        [
            row.pipeline if row.is_published else Bold(row.pipeline),
            with_interval(row["mean"], row.low, row.high, metric),
            score(row.sd, metric),
            row.differences,
        ]
        for _, row in data.iterrows()
    ]
    caption = (
        f"{analysis.where}: {metric.label} measured here, in bold and with its 95 % interval over "
        f"subjects, among the {len(entry['figures'])} pipelines published in {_SOURCE}. The order "
        "is no test. MOABB's protocol gives no test access, and its networks were not trained by "
        f"this project's recipes. {entry.get('caveat', '')}"
    )
    header = ["Pipeline", metric.heading, "SD", "What differs"]
    tables = {"leaderboard": Table(data, [Grid(caption.strip(), header, rows, prose=True)])}
    if any(
        point.setting == "trials.tmin" for run, _ in scores.runs for point in run.manifest.points
    ):
        tables["after_cue"] = _after_cue(analysis, metric)
    methods = [f"The published scores on {scores.code} are those of {_SOURCE}."]
    return Section("MOABB's leaderboard", tables, methods=methods, cites=["leaderboard"])


def _ranked(analysis: Analysis, entry: dict[str, Any], metric: Metric) -> pd.DataFrame:
    """Return a row for each published and each measured pipeline, from the best."""
    published = pd.DataFrame(entry["figures"], ["mean", "sd"]).add_suffix(" (published)").T / 100
    measured = analysis.means[[metric.name + end for end in ("", "_low", "_high", "_sd")]]
    shared = _differences(analysis.scores, entry)
    notes = {
        pipeline.name: "; ".join([*shared, *additions(pipeline, run.manifest.study)])
        for run, _ in analysis.scores.runs
        for pipeline in run.manifest.study.pipelines
    }
    data = pd.concat([measured.set_axis(["mean", "low", "high", "sd"], axis=1), published])
    data = data.assign(
        is_published=~data.index.isin(notes),
        metric=metric.name,
        differences=[notes.get(name, "") for name in data.index],
    )
    return data.sort_values("mean", ascending=False, kind="stable").reset_index(names="pipeline")


def _differences(scores: Scores, entry: dict[str, Any]) -> list[str]:
    """Joined runs may each hold a part of the subjects."""
    tested = [session for _, record in scores.runs for session in record.tested]
    dataset = scores.dataset.model_copy(
        update={"subjects": scores.subjects.index, "tested": tested}
    )
    defaults = leaderboard()["parameters"]
    return [
        *protocol_departures(entry["protocol"], scores.study, dataset),
        *departures(defaults, defaults | entry["parameters"]),
    ]


def _after_cue(analysis: Analysis, metric: Metric) -> Table:
    """Return the share of each score above chance that remains with another start of the window."""
    scores = replace(analysis.scores, metric=metric)
    data = sweep_section(Analysis(scores, analysis.comparison)).tables["sweeps"].data
    data = data[data["setting"].str.startswith("trials.tmin") & ~data["is_own"]]
    chance, own = scores.mean_chance, data["mean"] - data["difference"]
    is_clear = data["pipeline"].map(analysis.means[f"{metric.name}_low"]) > chance
    data = data.assign(own=own, remains=((data["mean"] - chance) / (own - chance)).where(is_clear))
    rows = [
        [
            row.pipeline,
            row.value,
            score(row.own, metric),
            score(row["mean"], metric),
            mean_cell(row, "difference", metric, "+"),
            number(100 * row.remains, 0),
        ]
        for _, row in data.iterrows()
    ]
    caption = (
        f"{scores.title}: how much of the {metric.label} above chance ({score(chance, metric)} %) "
        "remains when the window starts at another time from the cue. What a later start loses "
        "came from the response to the cue, from early imagery or from the longer window. The "
        "difference has its 95 % interval over subjects. A score whose own interval reaches chance "
        "gets no share."
    )
    header = [
        "Pipeline",
        "From (s)",
        "Study's window (%)",
        "From there (%)",
        "Difference",
        "Remains (%)",
    ]
    return Table(data, [Grid(caption, header, rows, n_labels=2)])
