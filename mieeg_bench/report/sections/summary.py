"""Each pipeline's mean, the controls, and the cautions on both."""

import pandas as pd

from mieeg_bench.report import cautions
from mieeg_bench.report.analysis import Analysis, Section
from mieeg_bench.report.controls import alarms, control_table
from mieeg_bench.report.formats import Bold, Grid, Table
from mieeg_bench.report.numbers import mean_cell, score, with_unit
from mieeg_bench.stats.metrics import ACCURACY, Metric
from mieeg_bench.stats.verdicts import ONE_CLASS

MARKS = {"reference": "†", "higher": "↑", "lower": "↓"}


def summary_section(analysis: Analysis) -> Section:
    """Give the `summary` table, the controls, and the cautions on the data and the pipelines."""
    scores = analysis.scores
    tables = {"summary": _table(analysis), "controls": control_table(scores)}
    return Section("Summary", tables, cautions=[*alarms(scores), *cautions.cautions_of(scores)])


def _table(analysis: Analysis) -> Table:
    scores, reference = analysis.scores, analysis.comparison.reference
    metric, sides = scores.metric, analysis.sides | {reference: "reference"}
    means = analysis.means.assign(against_reference=[sides.get(n, "") for n in scores.pipelines])
    header = ["Pipeline", metric.heading, "SD subjects", "SD seeds", "Subjects", "Above chance"]
    cells = _cells(analysis, metric, {name: MARKS[side] for name, side in sides.items()})
    rows = [
        [
            name,
            cells[name],
            *(score(row[f"{metric.name}_{part}"], metric) for part in ("sd", "sd_seeds")),
            f"{row['n_subjects']} of {len(scores.subjects)}",
            _above_chance(row),
        ]
        for name, row in means.iterrows()
    ]
    sentences = [
        f"{analysis.where}: mean {metric.label} over subjects, with its 95 % interval.",
        *cautions.chance_sentences(scores),
        "SD is the standard deviation over subjects, and over the seeds' means. Bold is the "
        "highest among the pipelines that have every subject, unless they are not above chance or "
        f"give one class. ↑ and ↓: above or below {reference} (†), at Holm-corrected p < 0.05.",
    ]
    if scores.differ_in_access:
        sentences.append("Each test access has its own highest.")
    if analysis.comparison.bases:
        sentences.append("A variant is tested against its base only.")
    sentences += cautions.start_sentences(scores) + cautions.training_cautions(scores)
    grids = [Grid(" ".join(sentences), header, rows)]
    others = [other for other in scores.metrics if other != metric]
    if others:
        columns = [_cells(analysis, other, {}) for other in others]
        rows = [[name, *(column[name] for column in columns)] for name in scores.pipelines]
        caption = f"{analysis.where}: further scores, as means with their 95 % intervals."
        chance = means["chance"].iloc[0]
        if ACCURACY in others and pd.notna(chance):
            caption += f" Chance for accuracy is {with_unit(chance, ACCURACY)}."
        header = ["Pipeline", *(other.heading for other in others)]
        grids.append(Grid(caption, header, rows, fold="Further scores"))
    return Table(means, grids)


def _cells(analysis: Analysis, metric: Metric, marks: dict[str, str]) -> dict[str, str]:
    """Return each pipeline's mean with its interval and its mark, in bold if it is the best."""
    scores, cells = analysis.scores, {}
    scored = scores.by_subject(metric.name).count()
    best = highest(analysis, metric)
    for name, row in analysis.means.iterrows():
        text = mean_cell(row, metric.name, metric)
        if 0 < scored[name] < row["n_subjects"]:  # as ROC AUC, where a subject lacks a class
            text += f" (n = {scored[name]})"
        if name in marks:
            text += f" {marks[name]}"
        if row["missing_folds"]:
            text = f"{row['missing_folds']} of {row['n_folds']:.0f} folds missing"
        cells[name] = Bold(text) if name in best else text
    return cells


def highest(analysis: Analysis, metric: Metric) -> list[str]:
    """Return the pipelines to set in bold: of each test access, the best that has every subject."""
    scores = analysis.scores
    complete = analysis.means[metric.name][scores.by_subject(metric.name).notna().all()]
    sound = complete.drop(scores.flawed, errors="ignore").round(12)
    groups = map(sound.filter, scores.alike.values())
    return [name for means in groups for name in means.index[means == means.max()]]


def _above_chance(row: pd.Series) -> str:
    if row["flaw"]:
        return "one class" if row["flaw"] == ONE_CLASS else "no"
    return "–" if pd.isna(row["beats_chance"]) else "yes"
