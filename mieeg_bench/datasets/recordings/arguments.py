"""The arguments of `Recordings` that can be checked before any file is found."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from numbers import Real

from moabb.datasets.base import is_camel_kebab_case

from mieeg_bench.errors import InputError

_LONGEST_INTERVAL = 600  # seconds from the marker. More are milliseconds, or a slip


def checked_mapping(mapping: object, setting: str, example: str) -> dict[str, str]:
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
    if not isinstance(name, str) or not is_camel_kebab_case(name):
        raise InputError(f"name may hold only letters, digits and dashes, unlike {name!r}.")
    return name


def checked_list(items: object, setting: str, what: str) -> list[str]:
    if not isinstance(items, list | tuple):
        raise InputError(f"{setting} must be a list of {what}, not {items!r}.")
    return list(map(str, items))


def checked_events(events: object) -> dict[str, str]:
    classes = checked_mapping(events, "events", "{T1: left_hand, T2: right_hand}")
    if len(set(classes.values())) < 2:
        raise InputError("events must name at least two classes, as {T1: left, T2: right} does.")
    for name in classes.values():
        if re.match("bad|edge", name, re.IGNORECASE):
            raise InputError(f'events: MNE takes "{name}" for a bad span. Rename the class.')
    return classes


def checked_interval(interval: Iterable[float]) -> list[float]:
    with suppress(TypeError, ValueError):
        start, end = map(float, interval)
        if -_LONGEST_INTERVAL < start < end < _LONGEST_INTERVAL and not isinstance(interval, str):
            return [start, end]
    raise InputError(
        f"interval must be a start and a later end in seconds, each under {_LONGEST_INTERVAL}, as "
        f"[0, 4], not {interval!r}."
    )
