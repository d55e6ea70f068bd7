"""The sections on a whole study: the main table with its ranks, and the pooled differences.

Each of `OVERALL` is a function from the `Analysis` of every dataset and evaluation to a `Section`.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mieeg_bench.evaluations import evaluation_named
from mieeg_bench.report.access import facts_over, with_access_columns
from mieeg_bench.report.analysis import Analysis, Picture, Section
from mieeg_bench.report.cautions import Caution, marks_over, remarks_over
from mieeg_bench.report.cohorts import groups_of_people, over_people
from mieeg_bench.report.figures import critical_difference_figure, forest_figure
from mieeg_bench.report.formats import Bold, Grid, Table, p_cell
from mieeg_bench.report.numbers import grouped, number, p_clause, score, with_interval
from mieeg_bench.report.scores import Comparison, Scores
from mieeg_bench.report.sections.summary import MARKS, highest
from mieeg_bench.stats.chance import ALPHA
from mieeg_bench.stats.pooling import FEWEST_TO_WEIGH, POOLED, pool
from mieeg_bench.stats.ranks import Ranking
from mieeg_bench.stats.subjects import holm
from mieeg_bench.stats.verdicts import concat_filled

_MOST_WITH_SD = 3  # columns. More do not fit a line with it
_OF_POOLED = ["evaluation", "source", "pipeline", "family", "n_datasets", "n_groups", "n_people"]


def main_section(analyses: Sequence[Analysis]) -> Section:
    """Give the `main` table and, for independent datasets, the test of its ranks."""
    comparison = analyses[0].comparison
    ranking = rank_over_datasets(comparison)
    section = Section(tables={"main": _main_table(analyses, ranking)})
    if len(analyses) > 1 or comparison.skips:
        section.title = "Main table"
        section.cautions = [Caution("unlike sources", text) for text in comparison.cautions]
        section.methods = [*comparison.cautions, *comparison.skips]
    n_datasets = len({scores.code for scores in comparison.ranked})
    if n_datasets > 1:
        section.findings = [
            "The datasets share their people. They are not independent, so no test ranks them."
            if ranking.n_groups == 1
            else "A Friedman test needs three pipelines that are complete on every dataset."
        ]
    if ranking.can_be_tested:
        over = f"over {n_datasets} datasets of {ranking.n_groups} independent groups of people"
        section.findings = [
            f"The ranks {over} {'differ' if ranking.p < ALPHA else 'are not shown to differ'} "
            f"(Friedman test, {p_clause(ranking.p)}). It is rough and weak below five groups."
        ]
        section.methods = [
            *section.methods,
            "The means were ranked, with Friedman's and Nemenyi's tests. Datasets and evaluations "
            "that share people counted as one, by their mean ranks.",
        ]
        title = " ".join([f"Ranks {over}.", *remarks_over(comparison.ranked)])
        section.figures["critical-difference"] = Picture(
            "The main table's mean ranks. A bar joins pipelines that Nemenyi's test cannot part.",
            lambda: critical_difference_figure(
                ranking.ranks, ranking.pair_p, analyses[0].colours, title
            ),
        )
    return section


def rank_over_datasets(comparison: Comparison) -> Ranking:
    """Rank the pipelines that are complete everywhere.

    In each column, those that do not beat chance or give one class share the last rank.
    """
    datasets = comparison.ranked
    means = pd.DataFrame([scores.values.mean(skipna=False) for scores in datasets]).dropna(axis=1)
    flawed = np.array([means.columns.isin(scores.flawed) for scores in datasets])
    return Ranking(means.round(12).mask(flawed, -np.inf), groups_of_people(datasets))


def _main_table(analyses: Sequence[Analysis], ranking: Ranking) -> Table:
    comparison = analyses[0].comparison
    datasets, metric = comparison.datasets, comparison.metric
    means = pd.DataFrame(
        {
            " ".join(filter(None, a.scores.place)): a.complete[metric.name].round(12)
            for a in analyses
        },
        comparison.pipelines,
    )
    order = pd.DataFrame({"rank": ranking.ranks, "mean": -means.mean(axis=1)}, means.index)
    names = list(order.sort_values(["rank", "mean"]).index)
    facts = facts_over(datasets, names)
    data = means.loc[names].assign(mean_rank=ranking.ranks, metric=metric.name).join(facts)
    has_sd = len(datasets) <= _MOST_WITH_SD
    columns = [main_cells(analysis, names, has_sd) for analysis in analyses]
    ranks = [number(rank, 2) for rank in data["mean_rank"]]
    evaluations = {scores.evaluation for scores in datasets}
    sentences = [
        f"{metric.heading}{_under(*evaluations) if len(evaluations) == 1 else ''}: the mean "
        f"{'± standard deviation ' if has_sd else ''}over subjects. Bold is the highest"
        f"{' of each test access' if any(s.differ_in_access for s in datasets) else ''}. ↑ and ↓: "
        f"above or below {comparison.reference} (†), at Holm-corrected p < 0.05 within the column.",
        "A variant is tested against its base only." if comparison.bases else "",
        "°: not above chance or giving one class, and ranked last."
        if any(scores.flawed for scores in datasets)
        else "",
        "Columns of the same people count as one in the mean rank."
        if ranking.n_groups < len(comparison.ranked)
        else "",
        "A pipeline that lacks a score gets no rank." if "–" in ranks else "",
        *remarks_over(datasets),
        *comparison.cautions,
        *comparison.skips,
    ]
    labels = [f"{name} †" if name == comparison.reference else name for name in names]
    rows = [list(row) for row in zip(labels, *columns, ranks, strict=True)]
    grid = Grid(
        " ".join(filter(None, sentences)),
        ["Pipeline", *(s.code for s in datasets), "Mean rank"],
        rows,
    )
    if len(evaluations) > 1 or comparison.cautions:
        grid.header = ["Pipeline", *map(_heading, datasets), "Mean rank"]
        grid.groups = [*(scores.code for scores in datasets), ""]
    grid = with_access_columns(grid, facts)
    blank = [""] * (grid.n_labels - 1)
    grid.footer = [
        ["Chance", *blank, *(score(scores.mean_chance, metric) for scores in datasets), ""],
        ["Subjects", *blank, *(str(len(scores.subjects)) for scores in datasets), ""],
    ]
    return Table(data.assign(**marks_over(datasets)).reset_index(names="pipeline"), [grid])


def _title(evaluation: str) -> str:
    return evaluation_named(evaluation).title or evaluation


def _under(evaluation: str) -> str:
    return f", {_title(evaluation).lower()} evaluation" if evaluation else ""


def _heading(scores: Scores) -> str:
    source = f"({scores.source})" if scores.source else ""
    return f"{_title(scores.evaluation).replace('-', ' ')} {source}".strip()


def main_cells(analysis: Analysis, names: Sequence[str], has_sd: bool = False) -> list[str]:
    """Return these pipelines' means with their marks, as a column of the main table."""
    metric, cells = analysis.scores.metric, {}
    best = highest(analysis, metric)
    for name, row in analysis.complete.iterrows():
        text = score(row[metric.name], metric)
        if has_sd and row["n_subjects"] > 1:
            text += f" ± {score(row[f'{metric.name}_sd'], metric)}"
        marks = MARKS.get(analysis.sides.get(name, ""), "") + ("°" if row["flaw"] else "")
        text = f"{marks} {text}".strip()  # in front, so that the digits line up
        cells[name] = Bold(text) if name in best else text
    return [cells.get(name, "–") for name in names]


def pooled_section(analyses: Sequence[Analysis]) -> Section:
    """Give the `pooled` table, and the `forest` of each dataset's differences."""
    comparison = analyses[0].comparison
    metric, reference = comparison.metric, comparison.reference
    # A results file's protocol is unknown, so it pools with no other.
    alike = grouped(((a.scores.evaluation, a.scores.source), a) for a in analyses)
    rows = [row for each in alike.values() for row in _pooled_rows(each)]
    data = pd.DataFrame(rows, columns=[*_OF_POOLED, *POOLED, "leader_is_flawed"])
    data["p_holm"] = data.groupby(["evaluation", "source", "family"])["p"].transform(holm)
    is_claimed = (data["family"] != "exploratory") & ~data.pop("leader_is_flawed").astype(bool)
    data["significant"] = (data["p_holm"] < ALPHA) & is_claimed
    facts = facts_over(comparison.datasets, data["pipeline"]).reset_index(drop=True)
    data = data.join(facts).assign(
        reference=reference, metric=metric.name, **marks_over(comparison.datasets)
    )
    grid = with_access_columns(_pooled_grid(data, comparison), facts)
    section = Section(tables={"pooled": Table(data, [grid])})
    if len(analyses) > 1 and rows:
        section.title = "Pooled differences"
        pairs = [a.against_reference.assign(dataset=a.scores.title).reset_index() for a in analyses]
        section.figures["forest"] = Picture(
            f"The difference from {reference} on each dataset, with its 95 % interval.",
            partial(forest_figure, concat_filled(pairs), analyses[0].colours, metric, reference),
        )
    if (data["n_groups"] > 1).any():
        section.cites = ["pooling"]
        section.methods = [
            "For each evaluation, the differences from the reference were pooled over datasets by "
            "random effects, with Hartung and Knapp's interval. A person's differences in datasets "
            "that share people were averaged first. The weights used Sidik and Jonkman's variance "
            f"between datasets, and were equal for fewer than {FEWEST_TO_WEIGH} independent ones."
        ]
    return section


def _pooled_rows(analyses: list[Analysis]) -> list[dict[str, Any]]:
    """Return a row for each pipeline of one evaluation, the largest gain first."""
    first, reference, rows = analyses[0].scores, analyses[0].comparison.reference, []
    families = {n: f for a in analyses for n, f in a.against_reference["family"].items()}
    for name, family in families.items():
        used = [a.scores for a in analyses if name in a.against_reference.index]
        people = over_people(used, [name, reference])
        differences = (people[name] - people[reference]).round(12)
        table = differences.unstack(0)
        pooled = pool(table)
        leader = name if pooled["difference"] > 0 else reference
        facts = first.evaluation, first.source, name, family, len(used), table.shape[1]
        rows.append(
            dict(zip(_OF_POOLED, (*facts, len(differences)), strict=True))
            | pooled
            | {"leader_is_flawed": all(leader in scores.flawed for scores in used)}
        )
    return sorted(rows, key=lambda row: -row["difference"])


def _pooled_grid(data: pd.DataFrame, comparison: Comparison) -> Grid:
    metric, reference = comparison.metric, comparison.reference
    if data.empty:
        return Grid(f"No pipeline has a subject in common with the reference, {reference}.")
    rows = [
        [
            f"{_title(row.evaluation)} {row.source}".strip() or "–",
            row.pipeline,
            f"{row.n_people} ({row.n_datasets})",
            with_interval(row.difference, row.low, row.high, metric, "+"),
            p_cell(row.p_holm, row.significant),
            number(100 * row.i_squared, 0),
            f"[{score(row.low_here, metric)}, {score(row.high_here, metric)}]".replace(
                "[–, –]", "–"
            ),
        ]
        for row in data.itertuples()
    ]
    access = facts_over(comparison.datasets, [reference]).get("test_access")
    sentences = [
        f"Each pipeline's {metric.in_points}, minus that of {reference}"
        f"{'' if access is None else f' (test access: {access.iloc[0]})'}"
        ", pooled over datasets by random "
        "effects, with its 95 % interval. The last column's interval holds for these datasets "
        "alone. Each person counts once, and one group of people gets its paired test. Holm's "
        "correction is within an evaluation. I² is the share of the datasets' disagreement that is "
        "beyond chance.",
        *remarks_over(comparison.datasets),
        *comparison.cautions,
    ]
    if data["n_groups"].between(2, FEWEST_TO_WEIGH - 1).any():
        sentences.append(
            "So few datasets tell little of others. Their first interval is mostly wide, and "
            "narrow only if they agree, which may be luck."
        )
    if (data["family"] == "exploratory").any():
        sentences.append("A variant is tested against its base only, so its p supports no claim.")
    header = ["Evaluation", "Pipeline", "People (datasets)", "Difference", "p (Holm)", "I² (%)"]
    return Grid(" ".join(sentences), [*header, "On these datasets"], rows, n_labels=2)


OVERALL = [main_section, pooled_section]
