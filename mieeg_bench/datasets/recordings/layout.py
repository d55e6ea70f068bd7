"""Arranging files by subject, session and run, in time order and under names that MOABB takes."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from operator import attrgetter
from pathlib import Path

from moabb.datasets.base import session_run_pattern

from mieeg_bench.core.schema import natural_key
from mieeg_bench.datasets.recordings.finding import Found
from mieeg_bench.datasets.recordings.order import time_order
from mieeg_bench.errors import InputError, did_you_mean

Label = int | str
Layout = dict[Label, dict[str, dict[str, Path]]]


def arrange(
    found: list[Found],
    sessions: Sequence[Label] | None,
    runs: Sequence[Label] | None,
    timed: Collection[str] = (),
    among: Collection[Path] = (),
) -> Layout:
    """Return the files by subject, session and run. `sessions` and `runs` select and order.

    The order of the fields in `timed`, "session" or "run", is not guessed for the subjects who
    have files `among` these.
    """
    found = _select(_select(found, "session", sessions), "run", runs)
    numeric = all(file.subject.isdecimal() for file in found)
    layout: Layout = {}
    for subject, files in _group(found, "subject").items():
        groups, order = _group(files, "session"), sessions
        fields = timed if files[0].path in among else ()
        if "session" in fields and not order:
            order = time_order(groups, "session")
        layout[int(subject) if numeric else subject] = {
            session: _runs(group, runs, "run" in fields)
            for session, group in _named(groups, order).items()
        }
    return layout


def _select(found: list[Found], field: str, wanted: Sequence[Label] | None) -> list[Found]:
    if wanted is None:
        return found
    if not isinstance(wanted, list | tuple) or not wanted:
        raise InputError(f"{field}s must be a list of labels, not {wanted!r}.")
    present = {natural_key(label): label for label in filter(None, map(attrgetter(field), found))}
    for label in wanted:
        if natural_key(label) not in present:
            cure = did_you_mean(label, present.values()) if present else "Their paths name none."
            raise InputError(f'{field}s: no file has the {field} "{label}". {cure}')
    keys = set(map(natural_key, wanted))
    return [file for file in found if natural_key(getattr(file, field)) in keys]


def _group(found: list[Found], field: str) -> dict[str, list[Found]]:
    groups: dict[str, list[Found]] = {}
    for file in sorted(found, key=lambda file: natural_key(getattr(file, field))):
        groups.setdefault(getattr(file, field), []).append(file)
    for one, other in pairwise(groups):
        if natural_key(one) == natural_key(other):
            raise InputError(
                f'{groups[one][0].path} and {groups[other][0].path} write one {field} as "{one}" '
                f'and "{other}". Rename one of them.'
            )
    return groups


def _runs(files: list[Found], order: Sequence[Label] | None, timed: bool) -> dict[str, Path]:
    if not any(file.run for file in files):
        # Each file is a run, but copies in two formats would put a trial on both sides of a split.
        by_stem = {_stem(file.path): [file] for file in files}
        stems = sorted(by_stem, key=natural_key)
        if timed:
            stems = time_order({stem: by_stem[stem] for stem in stems}, "run")
        files = [replace(file, run=str(stems.index(_stem(file.path)))) for file in files]
    elif timed and not order:
        order = time_order(_group(files, "run"), "run")
    runs = _named(_group(files, "run"), order)
    for first, *others in runs.values():
        if others:
            raise InputError(
                f"{first.path} and {others[0].path} are the same run of the same session. "
                "Give `files` a pattern that tells them apart, or that leaves one out."
            )
    return {run: first.path for run, (first,) in runs.items()}


def _stem(path: Path) -> str:
    return str(Path(str(path).removesuffix(".gz")).with_suffix(""))


def _named(groups: dict[str, list[Found]], order: Sequence[Label] | None) -> dict[str, list[Found]]:
    """Give each label a leading index that rises with time. Other subjects have no say in it."""
    keys = [natural_key(label) for label in order or groups]
    labels = sorted(groups, key=lambda label: keys.index(natural_key(label)))
    plain = [re.sub("[^a-zA-Z0-9]", "", label) for label in labels]
    names = [_with_leading_number(text) for text in plain]
    indices = [int(digits) for name in names for digits in re.findall(r"^\d+", name)]
    if len(indices) < len(names) or indices != sorted(set(indices)):
        names = [
            f"{keys.index(natural_key(label))}{'n' if text[:1].isdigit() else ''}{text}"
            for label, text in zip(labels, plain, strict=True)
        ]
    return {name: groups[label] for name, label in zip(names, labels, strict=True)}


def _with_leading_number(label: str) -> str:
    """Keep a valid name, and turn day2 into 2day2."""
    number = re.search(r"\d+", label)
    if number is None or re.fullmatch(session_run_pattern(), label):
        return label
    return f"{int(number[0])}{label}"
