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
from mieeg_bench.store import DatasetRecord, Run
from mieeg_bench.store.access import ADAPTED

_OF_ANYBODY = ("Simulated", "Recordings", "Epoched")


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
    p = p_value(ranking.p)
    few = (
        " With fewer than five datasets this test is rough and weak."
        if ranking.n_groups < 5
        else ""
    )
    return (
        f"Over {ranking.over} the best mean rank is that of {best}, and {verdict} "
        f"(Friedman test, p {'< ' + p[1:] if p[0] == '<' else '= ' + p}).{few}"
    )


def overall_figures(analyses: list[Analysis], ranking: Ranking | None) -> dict[str, Picture]:
    """Return the figures that span the datasets."""
    comparison, colours, found = analyses[0].comparison, analyses[0].colours, {}
    datasets, reference = comparison.datasets, comparison.reference
    if ranking:
        title = ranking.over
        if any(scores.simulated for scores in datasets):
            title += " (with simulated data)"
        if failed := [scores.code for scores in datasets if scores.failed_controls]:
            title += f" (caution, failed control on {', '.join(failed)})"
        if adapted := dict.fromkeys(name for scores in datasets for name in scores.adapted):
            title += f" (caution, {ADAPTED}: {', '.join(adapted)})"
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
    cohorts = [name for run, d in scores.runs for name in d.cohorts or _by_study(run, d)]
    subjects = list(map(as_listed, scores.subjects.index))
    return {(name, subject) for name in cohorts or _by_name(scores.code) for subject in subjects}


def _by_study(run: Run, dataset: DatasetRecord) -> list[str]:
    """An older run stored no cohorts, but its study tells most of them."""
    cohorts = _by_name(dataset.code if dataset.name in _OF_ANYBODY else dataset.name)
    choices = [choice for choice in run.manifest.study.datasets if not choice.train_only]
    if len(choices) == len(run.manifest.datasets):
        choice = choices[run.manifest.datasets.index(dataset)]
        stated = choice.people, choice.parameters.get("name")
        cohorts += [name for name in stated if name and name != choice.name]
    return cohorts


def _by_name(dataset: str) -> list[str]:
    """Return what a dataset's name or its code tells."""
    if dataset.startswith("Physionet"):
        return ["PhysioNet"]
    from mieeg_bench.datasets.catalogue import catalogue  # and with it MOABB

    entry = catalogue().get(name := dataset.replace("-", "_"))
    return [name, *entry.facts.people] if entry else [name]
