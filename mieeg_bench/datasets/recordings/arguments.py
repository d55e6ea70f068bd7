"""The arguments of `Recordings`, as users may mistype them."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from fnmatch import fnmatch
from numbers import Real
from pathlib import Path

from moabb.datasets.base import is_camel_kebab_case

from mieeg_bench.datasets.recordings.finding import Found
from mieeg_bench.datasets.recordings.units import parse_unit
from mieeg_bench.errors import InputError

_LONGEST_INTERVAL = 600  # seconds from the marker. More are milliseconds, or a slip


def checked_mapping(mapping: object, setting: str, example: str) -> dict[str, str]:
    """Return a mapping of names as texts. `example` shows one in the refusal."""
    if not isinstance(mapping, Mapping):
        raise InputError(f"{setting} must be a mapping such as {example}, not {mapping!r}.")
    for item in (*mapping, *mapping.values()):
        if isinstance(item, bool) or not isinstance(item, str | Real) or item == "":
            raise InputError(
                f"{setting}: {item!r} is no name. Write {example}, with words such as on and no "
                "in quotes."
            )
    return {str(key): str(value) for key, value in mapping.items()}


def checked_name(name: object) -> str:
    """Return a name that MOABB accepts in a dataset's code."""
    if not isinstance(name, str) or not is_camel_kebab_case(name):
        raise InputError(f"name may hold only letters, digits and dashes, unlike {name!r}.")
    return name


def checked_list(items: object, setting: str, what: str) -> list[str]:
    """Return a list of names as texts. `what` says of what, in the refusal."""
    if not isinstance(items, list | tuple):
        raise InputError(f"{setting} must be a list of {what}, not {items!r}.")
    return list(map(str, items))


def checked_events(events: object) -> dict[str, str]:
    """Return the class of each marker."""
    classes = checked_mapping(events, "events", "{T1: left_hand, T2: right_hand}")
    if len(set(classes.values())) < 2:
        raise InputError("events must name at least two classes, as {T1: left, T2: right} does.")
    for name in classes.values():
        if re.match("bad|edge", name, re.IGNORECASE):
            raise InputError(f'events: MNE takes "{name}" for a bad span. Rename the class.')
    return classes


def checked_interval(interval: Iterable[float]) -> list[float]:
    """Return a trial's start and end in seconds."""
    with suppress(TypeError, ValueError):
        start, end = map(float, interval)
        if -_LONGEST_INTERVAL < start < end < _LONGEST_INTERVAL and not isinstance(interval, str):
            return [start, end]
    raise InputError(
        f"interval must be a start and a later end in seconds, each under {_LONGEST_INTERVAL}, as "
        f"[0, 4], not {interval!r}."
    )


def without_skipped(found: list[Found], skip: object) -> list[Found]:
    """Return the files that `skip` does not name."""
    keys = checked_list(skip, "skip", "files")
    skipped = {path for key in keys for path in _files_called("skip", key, found)}
    return [file for file in found if file.path not in skipped]


def units_by_file(unit: object, found: list[Found]) -> dict[Path, float]:
    """Return the volts that a dataset's `unit` gives each file."""
    if unit is None:
        return {}
    units = unit if isinstance(unit, Mapping) else {"*": unit}
    return {
        path: parse_unit(units[key]) for key in units for path in _files_called("unit", key, found)
    }


def _files_called(setting: str, key: object, found: list[Found]) -> list[Path]:
    """Return the files of a subject, or with a name or the end of a path."""
    name = str(key).replace("\\", "/")
    paths = [
        file.path
        for file in found
        if name.lstrip("0") == file.subject.lstrip("0")
        or f"/{file.path.as_posix()}".endswith(f"/{name}")
        or fnmatch(f"/{file.path.as_posix()}", f"*/{name}")
    ]
    if not paths:
        raise InputError(
            f'{setting}: no file is called "{key}", and neither is a subject. Correct it.'
        )
    return paths
