"""Which datasets are tested, which others their folds train on, and whether they share people."""

from pathlib import Path
from typing import Any

from mieeg_bench.core.schema import as_listed
from mieeg_bench.datasets import Recordings
from mieeg_bench.errors import InputError, did_you_mean
from mieeg_bench.study.datasets import Source
from mieeg_bench.study.schema import Study


def tested_with_others(study: Study, sources: list[Source]) -> list[list[Source]]:
    """Return each tested dataset, followed by the others that its folds train on."""
    testable = {name for source in sources if not source.choice.train_only for name in source.names}
    for name in study.evaluation.test_datasets or ():
        if name not in testable:
            cure = did_you_mean(name, sorted(testable))
            raise InputError(f'test_datasets: "{name}" cannot be tested. {cure}')
    if not testable:
        raise InputError("every dataset is `train_only`. Add one to test on.")
    training = [s for s in sources if study.evaluation.across_datasets or s.choice.train_only]
    return [
        [source, *(other for other in training if other is not source)]
        for source in sources
        if study.tests(source.choice, source.names)
    ]


def check_people(group: list[Source]) -> list[Source]:
    """Refuse a label that may be one person in the tested and in another of the user's datasets.

    Two `name`s say that they are different people, unless their files share a folder. The tested
    source then comes back with a warning that says so.
    """
    tested, *others = group
    for other in others:
        pair = tested, other
        is_stated = tested.cohorts == other.cohorts or all(each.choice.people for each in pair)
        if is_stated or not all(isinstance(each.dataset, Recordings) for each in pair):
            continue
        are_named = all(each.dataset.given_name != each.choice.name for each in pair)
        shared = [s for s in tested.subjects if as_listed(s) in map(as_listed, other.subjects)]
        for subject in shared:
            if not are_named or _folders(tested, subject) & _folders(other, subject):
                raise InputError(
                    f"datasets: {tested.code} and {other.code} both have a subject {subject}, and "
                    "nothing says whether that is one person. If it is, write `people: ours` in "
                    "both entries. If not, write `people: first` in one and `people: second` in "
                    "the other."
                )
        if shared:
            tested = tested.warned(
                f"By their names, {tested.code} and {other.code} hold different people, although "
                "they share subject labels. If they hold the same, write `people: ours` in both "
                "entries."
            )
    return [tested, *others]


def _folders(source: Source, subject: Any) -> set[Path]:
    labels = [label for label in source.subjects if as_listed(label) == as_listed(subject)]
    return {path.parent for label in labels for path in source.dataset.data_path(label)}
