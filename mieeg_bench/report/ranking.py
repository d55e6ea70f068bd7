"""What the report says over all datasets: ranks, differences, and who shares people."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from mieeg_bench.core.schema import as_listed
from mieeg_bench.report.analysis import Analysis, Picture
from mieeg_bench.report.figures import critical_difference_figure, forest_figure
from mieeg_bench.report.numbers import listed, p_value
from mieeg_bench.report.scores import Comparison, Scores
from mieeg_bench.stats.chance import ALPHA
from mieeg_bench.stats.ranks import Ranking
from mieeg_bench.store.migrations import unstated_cohorts


def rank_over_datasets(comparison: Comparison) -> Ranking | None:
    """Rank the pipelines that are complete everywhere. It takes three, and two groups of people.

    On each dataset, those that do not beat chance or give one class share the last rank.
    """
    datasets, groups = comparison.datasets, groups_of_people(comparison)
    means = pd.DataFrame([scores.values.mean(skipna=False) for scores in datasets]).dropna(axis=1)
    if groups.max() == 0 or means.shape[1] < 3:
        return None
    flawed = np.array([means.columns.isin(scores.flawed) for scores in datasets])
    return Ranking(means.round(12).mask(flawed, -np.inf), groups)


def ranking_findings(ranking: Ranking | None, is_one_group: bool = False) -> str:
    """Say who ranks best, or why nobody is ranked."""
    if is_one_group:
        return "The datasets share their people. They are not independent, so no test ranks them."
    if ranking is None:
        return "A Friedman test needs three pipelines that are complete on every dataset."
    if ranking.all_flawed:
        return f"None of the ranked pipelines beats chance on any of {ranking.n_datasets} datasets."
    best = listed(ranking.ranks.nsmallest(1, keep="all").index)
    verdict = "the ranks differ" if ranking.p < ALPHA else "that may be chance"
    p = "< 0.001" if ranking.p < 0.001 else f"= {p_value(ranking.p)}"
    text = (
        f"Over {ranking.over} the best mean rank is that of {best}, and {verdict} "
        f"(Friedman test, p {p})."
    )
    if ranking.n_groups < 5:
        text += " With fewer than five datasets this test is rough and weak."
    return text


def rank_findings_by_access(comparison: Comparison, ranking: Ranking | None) -> list[str]:
    """Say who ranks best within each test access, where that differs."""
    first = comparison.datasets[0]
    if ranking is None or ranking.all_flawed or not first.differ_in_access:
        return []
    leaders = {
        access: ranking.ranks.filter(names).nsmallest(1, keep="all").index
        for access, names in first.by_access.items()
    }
    return [
        *(
            f"With test access {access or 'unknown'}, the best mean rank is that of {listed(best)}."
            for access, best in leaders.items()
            if len(best)
        ),
        "The ranks of all pipelines compare some that saw different things.",
    ]


def overall_figures(analyses: list[Analysis], ranking: Ranking | None) -> dict[str, Picture]:
    """Return the figures that span the datasets."""
    comparison, colours, found = analyses[0].comparison, analyses[0].colours, {}
    datasets, reference = comparison.datasets, comparison.reference
    if ranking:
        title = ranking.over
        if any(scores.simulated for scores in datasets):
            title += " (with simulated data)"
        failed = ", ".join(scores.code for scores in datasets if scores.failed_controls)
        if failed:
            title += f" (caution, failed control on {failed})"
        if any(scores.differ_in_access for scores in datasets):
            title += " (caution, test access differs)"
        found["critical-difference"] = Picture(
            "Mean ranks over the datasets. A bar joins pipelines that Nemenyi's test cannot part. "
            "On each dataset, those that do not beat chance or give one class share the last rank.",
            partial(critical_difference_figure, ranking.ranks, ranking.pair_p, colours, title),
        )
    pairs = pd.concat([a.against_reference.assign(dataset=a.scores.title) for a in analyses])
    if len(pairs):
        found["forest"] = Picture(
            f"The difference from {reference} on each dataset, with its 95 % interval.",
            partial(forest_figure, pairs.reset_index(), colours, comparison.metric, reference),
        )
    return found


def groups_of_people(comparison: Comparison) -> np.ndarray:
    """Number the datasets, so that those with a tested person in common get the same number."""
    if len(comparison.datasets) == 1:
        return np.zeros(1, int)
    people = list(map(_people, comparison.datasets))
    shared = np.array([[not one.isdisjoint(other) for other in people] for one in people])
    return connected_components(shared)[1]


def _people(scores: Scores) -> set[tuple[str, int | str]]:
    """Return the tested people under all their names."""
    cohorts = [
        name
        for run, dataset in scores.runs
        for name in dataset.cohorts or unstated_cohorts(run.manifest, dataset, _by_name)
    ]
    subjects = list(map(as_listed, scores.subjects.index))
    return {(name, subject) for name in cohorts or _by_name(scores.code) for subject in subjects}


def _by_name(dataset: str) -> list[str]:
    """Return what a dataset's name or its code tells."""
    if dataset.startswith("Physionet"):
        return ["PhysioNet"]
    from mieeg_bench.datasets.catalogue import catalogue  # and with it MOABB

    name = dataset.replace("-", "_")
    entry = catalogue().get(name)
    return [name, *entry.facts.people] if entry else [name]
