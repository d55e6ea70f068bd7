"""The order in time of a subject's sessions or runs, where a guess could train on the future."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from mieeg_bench.datasets.recordings.finding import Found
from mieeg_bench.datasets.recordings.formats import is_raw_of_mne
from mieeg_bench.datasets.recordings.mne_formats import read_with_mne
from mieeg_bench.errors import InputError

Key = TypeVar("Key")

_MONTH = re.compile(
    r"(?<![a-z])(jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])", re.I
)
_NO_DATES = ("1900-01-01", "1970-01-01", "1985-01-01", "2000-01-01")  # as anonymising leaves them
_YEAR_FIRST = re.compile(r"(19|20)\d\d((0[1-9]|1[0-2])([0-2]\d|3[01])\d*)?")


def time_order(groups: Mapping[str, list[Found]], field: str) -> list[str]:
    """Return the labels as they are if they sort in time, or else by their recording dates."""
    if sort_in_time(list(groups)):
        return list(groups)
    order = by_date({label: files[0].path for label, files in groups.items()})
    if order is None:
        files = [group[0] for group in groups.values()]
        cure = f"List them in time order under the dataset's `{field}s`"
        if not getattr(files[0], field):
            cure += f", with {{{field}}} in `files`"
        raise InputError(
            f"this study needs the {field}s of subject {files[0].subject} in time order, but "
            "neither the names nor the recording dates of "
            f"{', '.join(file.path.name for file in files)} give it. {cure}."
        )
    return order


def by_date(files: Mapping[Key, Path]) -> list[Key] | None:
    """Return the keys in the order of their files' recording dates, if each has its own."""
    dates = {}
    for key, path in files.items():
        date = _date(path)
        if not date or f"{date:%Y-%m-%d}" in _NO_DATES or date in dates:
            return None
        dates[date] = key
    return [dates[date] for date in sorted(dates)]


def _date(path: Path) -> Any:
    with suppress(InputError):  # epochs have none, and damage is named when the file is loaded
        return read_with_mne(path).raw.info["meas_date"] if is_raw_of_mne(path) else None


def sort_in_time(labels: Sequence[str]) -> bool:
    """Tell whether sorting them by their numbers sorts them in time.

    That holds for `run2` and `run10`, `0train` and `1test`, or dates that start with the year. It
    does not hold for `pre` and `post`, `pre1` and `post2`, `9am` and `2pm`, or `03-02-2024` and
    `15-01-2024`.
    """
    if len(labels) < 2:
        return True
    pieces = [re.split(r"(\d+)", label) for label in labels]  # text and numbers take turns
    columns = list(zip(*pieces, strict=False))
    varying = [index for index, column in enumerate(columns) if len(set(column)) > 1]
    numbers = [index for index in varying if index % 2]
    if not numbers or varying[0] != numbers[0]:
        return False
    if any(_MONTH.search(text) for index in varying for text in columns[index]):
        return False
    if len({tuple(int(parts[index]) for index in numbers) for parts in pieces}) < len(labels):
        return False
    years = [i for i in range(1, len(columns), 2) if all(map(_YEAR_FIRST.fullmatch, columns[i]))]
    is_dated = bool(years) and years[0] <= numbers[0]
    if varying != numbers:  # the words may be units, unless the numbers before them settle it
        if is_dated:
            days = {"".join(parts[years[0] :: 2])[:8] for parts in pieces}
            return len(days) == len(labels)
        counts = sorted(map(int, columns[numbers[0]]))
        return len(numbers) == 1 and counts in (list(range(n, n + len(labels))) for n in (0, 1))
    if is_dated:
        return True
    # Larger numbers may be a day and a month, in either order.
    return len(numbers) == 1 and max(map(int, columns[numbers[0]])) <= max(100, 2 * len(labels))
