"""Which of a report's datasets hold the same people."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from mieeg_bench.core.schema import as_listed
from mieeg_bench.report.scores import Comparison, Scores
from mieeg_bench.store import DatasetRecord, Run

_OF_ANYBODY = ("Simulated", "Recordings", "Epoched")


def groups_of_people(comparison: Comparison) -> np.ndarray:
    """Number the datasets, so that those with a tested person in common get the same number."""
    if len(comparison.datasets) == 1:
        return np.zeros(1, int)
    people = list(map(_people, comparison.datasets))
    shared = np.array([[not one.isdisjoint(other) for other in people] for one in people])
    return connected_components(shared)[1]


def _people(scores: Scores) -> set[tuple[str, int | str]]:
    """Return the tested people under all their names."""
    cohorts = [name for run, own in scores.runs for name in own.cohorts or _by_study(run, own)]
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
