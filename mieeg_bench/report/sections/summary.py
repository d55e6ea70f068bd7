"""Each pipeline's mean, the controls, and the sentences with which the page opens."""

from collections.abc import Iterator

import pandas as pd

from mieeg_bench.core.access import SEEN
from mieeg_bench.report import cautions
from mieeg_bench.report.analysis import Analysis, Section
from mieeg_bench.report.controls import alarms, control_table
from mieeg_bench.report.formats import Bold, Grid, Table
from mieeg_bench.report.numbers import count, listed, mean_cell, naming, score, with_unit
from mieeg_bench.report.scores import Scores
from mieeg_bench.stats.metrics import ACCURACY, Metric
from mieeg_bench.stats.verdicts import AT_CHANCE, ONE_CLASS
from mieeg_bench.study.schema import RANDOM_START

MARKS = {"reference": "†", "higher": "↑", "lower": "↓"}


def summary_section(analysis: Analysis) -> Section:
    """Give the `summary` table, the controls, and who has the highest mean."""
    scores = analysis.scores
    tables = {"summary": _table(analysis), "controls": control_table(scores)}
    return Section("Summary", tables, findings=[*_findings(analysis)], cautions=alarms(scores))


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
    alike = scores.by_access.values() if scores.differ_in_access else [scores.pipelines]
    return [name for names in alike for name in _best(complete.filter(names), scores).index]


def _best(means: pd.Series, scores: Scores) -> pd.Series:
    """Return the highest of the means, with any ties, among the pipelines that have no flaw."""
    means = means.drop(scores.flawed, errors="ignore")
    return means[means >= means.max() - 1e-12]


def _above_chance(row: pd.Series) -> str:
    if row["flaw"]:
        return "one class" if row["flaw"] == ONE_CLASS else "no"
    return "–" if pd.isna(row["beats_chance"]) else "yes"


def _findings(analysis: Analysis) -> Iterator[str]:
    scores = analysis.scores
    yield _highest(analysis)
    yield from cautions.chance_sentences(scores)
    flaws = scores.verdicts["flaw"]
    yield from naming(
        flaws.index[flaws == ONE_CLASS],
        "{} gives one class to nearly all trials, in nearly every fold.",
        "{} give one class to nearly all trials, in nearly every fold.",
    )
    yield from naming(
        flaws.index[flaws == AT_CHANCE],
        "{} does not beat chance significantly.",
        "{} do not beat chance significantly.",
    )
    yield from cautions.training_findings(scores)
    yield from naming(
        (name for name, start in scores.starts.items() if start == RANDOM_START),
        "{} started from random weights, which says nothing of a pretrained foundation model.",
    )
    if not scores.runs:
        yield (
            "A table holds no trials and no controls, so it cannot show that a pipeline beats "
            "chance or gives more than one class."
        )
    if scores.failed_controls:
        yield "A control failed, so these scores need not come from motor imagery."


def _highest(analysis: Analysis) -> str:
    scores, metric = analysis.scores, analysis.scores.metric
    finished = analysis.complete[metric.name].dropna()
    if finished.empty:
        return f"On {scores.name}, no pipeline has finished every subject."
    where = f"On {scores.name}, with {count(len(scores.subjects), 'tested subject')},"
    if len(finished) == 1:
        mean = with_unit(finished.iloc[0], metric)
        return f"{where} {finished.index[0]} has a mean {metric.label} of {mean}."
    best = _best(finished, scores)
    if best.empty:
        which = "finished pipeline" if len(finished) < len(scores.pipelines) else "pipeline"
        return f"{where} no {which} is shown to tell the classes apart."
    if scores.differ_in_access:
        return (
            f"{where} the pipelines differ in test access. {' '.join(_leaders(finished, scores))}"
        )
    among = " among those that tell the classes apart" if finished.max() > best.max() else ""
    return (
        f"{where} {listed(best.index)} {'has' if len(best) == 1 else 'have'} the highest mean "
        f"{metric.label}{among}: {with_unit(best.max(), metric)}."
    )


def _leaders(means: pd.Series, scores: Scores) -> Iterator[str]:
    """Name the best within each test access, and only then the best of all."""
    metric, n_leading = scores.metric, 0
    for access, names in scores.by_access.items():
        best = _best(means.filter(names), scores)
        seen = f"{access} ({SEEN[access]})" if access else "unknown"
        if len(best):
            n_leading += 1
            verb = "leads" if len(best) == 1 else "lead"
            if len(names) == 1:
                verb = "is alone"
            yield (
                f"With access {seen}, {listed(best.index)} {verb}, at a mean {metric.label} of "
                f"{with_unit(best.max(), metric)}."
            )
    if n_leading > 1:
        yield from naming(
            _best(means, scores).index,
            "Across them {} is highest, but these pipelines saw different things.",
            "Across them {} are highest, but these pipelines saw different things.",
        )
