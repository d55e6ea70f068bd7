"""Accuracy against the number of a new subject's trials that a model was adapted to."""

from functools import partial

import numpy as np
import pandas as pd

from mieeg_bench.preprocessing.settings import is_causal
from mieeg_bench.report import figures
from mieeg_bench.report.access import with_access_columns
from mieeg_bench.report.analysis import Analysis, Picture, Section
from mieeg_bench.report.formats import Grid, Table
from mieeg_bench.report.numbers import count, mean_cell, with_unit
from mieeg_bench.report.scores import Scores, of_dataset
from mieeg_bench.stats.chance import pooled_chance
from mieeg_bench.stats.subjects import mean_over_subjects
from mieeg_bench.stats.verdicts import concat_filled
from mieeg_bench.store import Run
from mieeg_bench.store.migrations import calibrated_without_rule
from mieeg_bench.study.schema import Calibration


def calibration_section(analysis: Analysis) -> Section:
    """Give the `calibration` table and figure, for a study that has calibration."""
    scores = analysis.scores
    settings = scores.study.calibration if scores.runs else None
    if not settings:
        return Section()
    data, method = _means(scores, settings), _method(scores, settings)
    table = Table(data, [_grid(data, scores, method)])
    section = Section("Calibration", {"calibration": table})
    section.methods = [f"Calibration curves: {method}"]
    finished = data.dropna(subset="accuracy")
    if len(finished):
        section.figures["calibration"] = Picture(
            f"The mean {scores.hit_metric.label} over subjects against n, with its 95 % "
            f"interval, for the pipelines whose folds are all finished. {method}",
            partial(figures.calibration_figure, finished, analysis.colours, scores.title),
        )
    return section


def _means(scores: Scores, settings: Calibration) -> pd.DataFrame:
    """Return a row for each pipeline and n, with NaN while any of a pipeline's folds is missing."""
    trials = concat_filled([of_dataset(run.calibrated, scores.code) for run, _ in scores.runs])
    trials = trials.drop_duplicates(["pipeline", "seed", "subject", "n", "trial"])
    points = pd.MultiIndex.from_product(
        [scores.pipelines, settings.trials], names=["pipeline", "n"]
    )

    def by_subject(weights: pd.Series | int) -> pd.DataFrame:
        # Every seed predicts the same trials, so their mean is also the mean over the seeds.
        hits = trials.assign(hit=(trials["label"] == trials["predicted"]) * weights)
        means = hits.groupby(["subject", "pipeline", "n"])["hit"].mean()
        return means.unstack("subject").reindex(points).astype(float).T

    found = {"accuracy": by_subject(1), "balanced_accuracy": by_subject(_class_weights(trials))}
    metric = scores.hit_metric.name
    gains = found[metric] - found[metric][[(name, 0) for name, _ in points]].to_numpy()
    means = [mean_over_subjects(values, name, (0, 1)) for name, values in found.items()]
    data = pd.concat([*means, mean_over_subjects(gains, "gain", (-1, 1))], axis=1)
    missing = np.array([scores.missing_folds.get(name, 0) for name, _ in points])
    data[missing > 0] = np.nan
    data = data.assign(
        metric=metric,
        chance=_chance(trials.drop_duplicates(["subject", "trial"]), metric),
        n_subjects=found[metric].count(),
        missing_folds=missing,
    ).reset_index()
    data["align"] = data["pipeline"].map(scores.alignments).fillna("none")
    if any(scores.test_access.values()):
        access = data["pipeline"].map(scores.test_access)
        data["test_access"] = access.mask(data["n"] > 0, "labelled")
    return data


def _method(scores: Scores, settings: Calibration) -> str:
    """Say how the models were adapted and tested."""
    ways = dict.fromkeys(_adaptation(run, settings.epochs) for run, _ in scores.runs)
    text = (
        "A model trained on other subjects is adapted to a subject's first n trials, and tested "
        f"for every n on that subject's trials after the first {max(settings.trials)}. "
        + " In others of the pooled runs: ".join(ways)
    )
    methods = set(filter(None, scores.alignments.values()))
    if methods:
        seen = "all earlier trials" if all(map(is_causal, methods)) else "the tested trials too,"
        return f"{text} Alignment has seen {seen} without their labels, at every n."
    return text


def _adaptation(run: Run, epochs: int) -> str:
    """Say what the release that fitted this run did with the labelled trials."""
    tuned = f"fine-tuned for {count(epochs, 'epoch')}"
    if not calibrated_without_rule(run.manifest):
        return (
            "Its probabilities are mixed with those of a personal model: a copy of a network, "
            f"{tuned}, or any other pipeline fitted to the n trials alone. A rehearsal on training "
            "subjects chooses the way of tuning and the weight, which grows with n and with the "
            "first model's errors on those n trials. Transfer methods are fitted again instead."
        )
    if any(record.own_weights for record in run.records.values()):
        return (
            f"Networks are {tuned}. Other pipelines are mixed with a model of the n trials alone, "
            "at a weight chosen on training subjects, unless they are transfer methods."
        )
    return (
        f"Networks are {tuned}. Other pipelines are fitted again, with the n trials among their "
        "training trials."
    )


def _class_weights(trials: pd.DataFrame) -> pd.Series:
    """Return weights that make a session's classes equal, and leave its total as it is."""
    session = ["pipeline", "seed", "n", "subject", "session"]
    labels = trials.groupby(session)["label"]
    of_class = trials.groupby([*session, "label"])["label"].transform("size")
    return labels.transform("size") / labels.transform("nunique") / of_class


def _chance(trials: pd.DataFrame, metric: str) -> float:
    if metric == "accuracy":
        return pooled_chance(trials).mean()
    n_classes = trials.groupby(["subject", "session"])["label"].transform("nunique")
    return (1 / n_classes).groupby(trials["subject"]).mean().mean()


def _grid(data: pd.DataFrame, scores: Scores, method: str) -> Grid:
    metric, rows = scores.hit_metric, []
    for _, row in data.iterrows():
        if not row.missing_folds:
            gain = mean_cell(row, "gain", metric, "+") if row.n else "–"
            rows.append([row.pipeline, str(row.n), mean_cell(row, metric.name, metric), gain])
        elif row.n == 0:
            missing = f"{row.missing_folds} of {scores.n_folds[row.pipeline]} folds missing"
            rows.append([row.pipeline, "–", missing, "–"])
    caption = (
        f"{scores.title}, calibration: mean {metric.label} over "
        f"{count(len(scores.subjects), 'subject')}, and the mean of each subject's gain over n = 0 "
        "in percentage points, with 95 % intervals that are not corrected for their number. "
        f"{method}"
    )
    chance = data["chance"].iloc[0]
    if pd.notna(chance):
        caption += f" Chance on the tested trials is {with_unit(chance, metric)}."
    header = ["Pipeline", "n", metric.heading, "Gain"]
    grid = Grid(caption, header, rows, fold="Each point's score and difference")
    return with_access_columns(grid, data[(data["missing_folds"] == 0) | (data["n"] == 0)])
