"""Which datasets tested the same people."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from mieeg_bench.core.schema import as_listed
from mieeg_bench.report.scores import Scores
from mieeg_bench.store.migrations import unstated_cohorts


def groups_of_people(datasets: Sequence[Scores]) -> np.ndarray:
    """Number the datasets, so that those with a tested person in common get the same number."""
    if len(datasets) == 1:
        return np.zeros(1, int)
    people = list(map(_people, datasets))
    shared = np.array([[not one.isdisjoint(other) for other in people] for one in people])
    return connected_components(shared)[1]


def by_person(scores: Scores) -> pd.DataFrame:
    """Return its `values` under labels that each mean one person within a group of datasets."""
    return scores.values.rename(lambda subject: str(as_listed(subject)))


def over_people(datasets: Sequence[Scores], pipelines: Sequence[str]) -> pd.DataFrame:
    """Return each person's mean over the datasets in which all these pipelines have finished them.

    The rows go by the number in `groups_of_people`, and then by the person.
    """
    values = [by_person(scores)[pipelines].dropna() for scores in datasets]
    return pd.concat(values, keys=groups_of_people(datasets)).groupby(level=[0, 1]).mean()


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
