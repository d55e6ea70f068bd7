"""Which figures a report has, with their captions."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from mieeg_bench.report import figures
from mieeg_bench.report.calibration import calibration_method
from mieeg_bench.report.formats import Table
from mieeg_bench.report.online import online_curves
from mieeg_bench.report.scores import Comparison, Scores, heading, in_percent, label
from mieeg_bench.report.statistics import Ranking
from mieeg_bench.report.tables import Tables
from mieeg_bench.store.access import ADAPTED

Captioned = tuple[str, str, Figure]  # name, caption, figure


def dataset_figures(tables: Tables, colours: dict[str, Any]) -> Iterator[Captioned]:
    scores, metric, reference = tables.scores, tables.metric, tables.comparison.reference
    values = scores.by_subject(metric)
    if values.isna().all(axis=None):
        return
    style = {name: colours[name] for name in scores.pipelines}, scores.title
    scale = heading(metric), in_percent(metric)
    chance = scores.chance[metric].mean()
    yield (
        "subjects",
        "Each dot is a subject whose folds are all finished.",
        figures.subjects_figure(values, *style, *scale, None if pd.isna(chance) else chance),
    )
    pairs = _against_reference(tables).set_index("pipeline")
    if len(pairs):
        differences = values[pairs.index].sub(values[reference], axis=0)
        yield (
            "differences",
            f"Each subject's difference from {reference}, with the mean and its 95 % interval.",
            figures.differences_figure(differences, pairs, *style, *scale, reference),
        )
    if counts := _confusions(scores, list(tables.complete.index)):
        caption = "How the trials of each class were classified, over all subjects and seeds."
        yield "confusion", caption, figures.confusion_figure(counts, scores.title)
    if curves := {name: [fit.curves for fit in own] for name, own in scores.fits.items()}:
        caption = "Training and validation by epoch, over all folds and seeds."
        yield "curves", caption, figures.curves_figure(curves, *style)
    cost = tables.cost.data.set_index("pipeline").assign(score=tables.complete[metric])
    if scores.runs and len(cost := cost.dropna(subset="score")):
        caption = "The mean score against the time to train, and to classify one trial."
        yield "cost", caption, figures.cost_figure(cost, *style, *scale)


def calibration_figures(
    scores: Scores, table: Table | None, colours: dict[str, Any]
) -> Iterator[Captioned]:
    if table is not None and len(finished := table.data.dropna(subset="accuracy")):
        caption = (
            f"The mean {label(finished['metric'].iloc[0])} over subjects against n, with its 95 % "
            "interval, for the pipelines whose folds are all finished. "
            f"{calibration_method(scores)}"
        )
        yield "calibration", caption, figures.calibration_figure(finished, colours, scores.title)


def sweep_figures(
    scores: Scores, table: Table | None, colours: dict[str, Any]
) -> Iterator[Captioned]:
    if table is not None and table.data["mean"].notna().any():
        caption = "The mean over subjects against each swept setting, with its 95 % interval."
        chance = scores.chance[scores.metric].mean()
        title = scores.title
        if failed := sorted({n for own in table.data["failed_controls"] for n in own.split()}):
            caption += " At a value with *, a control beats chance."
            title = scores.cautioned({"failed control at *": failed})
        yield "sweep", caption, figures.sweep_figure(table.data, colours, title, chance)


def online_figures(
    scores: Scores, table: Table | None, colours: dict[str, Any]
) -> Iterator[Captioned]:
    if table is not None:
        caption = (
            "Left: how often a window gives the cued class, and neither another nor rest. Right: "
            "hits against false commands as the threshold varies. A marker is the rule that was "
            "chosen in training. The lines use test data, so choose no threshold from them."
        )
        curves = online_curves(scores)
        yield "online", caption, figures.online_figure(table.data, *curves, colours, scores.title)


def overall_figures(
    comparison: Comparison, tables: list[Tables], ranking: Ranking | None, colours: dict[str, Any]
) -> Iterator[Captioned]:
    simulated = " (with simulated data)" * any(scores.simulated for scores in comparison.datasets)
    if ranking is not None:
        title = f"{ranking.over}{simulated}"
        if failed := [scores.code for scores in comparison.datasets if scores.failed_controls]:
            title += f" (caution, failed control on {', '.join(failed)})"
        if adapted := dict.fromkeys(name for own in comparison.datasets for name in own.adapted):
            title += f" (caution, {ADAPTED}: {', '.join(adapted)})"
        yield (
            "critical-difference",
            "Mean ranks over the datasets. A bar joins pipelines that Nemenyi's test cannot part. "
            "On each dataset, those that do not beat chance or give one class share the last rank.",
            figures.critical_difference_figure(ranking.ranks, ranking.pair_p, colours, title),
        )
    pairs = pd.concat([_against_reference(own).assign(dataset=own.scores.title) for own in tables])
    if len(pairs):
        scale = heading(comparison.metric), in_percent(comparison.metric)
        yield (
            "forest",
            f"The difference from {comparison.reference} on each dataset, with its 95 % interval.",
            figures.forest_figure(pairs.reset_index(), colours, *scale, comparison.reference),
        )


def _against_reference(tables: Tables) -> pd.DataFrame:
    pairs = tables.pairs[tables.pairs["n_subjects"] > 0]
    reference = tables.comparison.reference
    base = pairs[pairs["pipeline_a"] == reference]  # where the reference is a variant
    base = base.assign(
        pipeline_a=base["pipeline_b"],
        difference=-base["difference"],
        low=-base["high"],
        high=-base["low"],
    )
    chosen = pd.concat([pairs[pairs["pipeline_b"] == reference], base])
    return chosen.rename(columns={"pipeline_a": "pipeline"})


def _confusions(scores: Scores, pipelines: list[str]) -> dict[str, pd.DataFrame]:
    if not scores.runs:
        return {}
    trials = pd.concat(
        [r.predictions[r.predictions["dataset"] == scores.code] for r, _ in scores.runs]
    )
    if len(scores.runs) > 1:
        trials = trials.drop_duplicates(["pipeline", "seed", "subject", "session", "trial"])
    counts, classes = (
        trials.groupby(["pipeline", "label", "predicted"]).size(),
        scores.runs[0][1].classes,
    )
    return {
        name: counts[name].unstack().reindex(index=classes, columns=classes).fillna(0)
        for name in pipelines
    }
