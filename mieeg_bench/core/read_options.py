"""What a user can tell about files that do not say it themselves, and how a reader asks for it."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import yaml
from pydantic import Field

from mieeg_bench.core.schema import DISTINCT, Names, Number, Section, Text
from mieeg_bench.errors import UnsettledError

Axis = Literal["trial", "channel", "time"]

_MOST_LINES = 8  # that a refusal spells out


class EventColumns(Section):
    """The columns of a table of events, each by its heading or its number from 1."""

    onset: Text | None = None
    label: Text | None = None


class ReadOptions(Section):
    """The parameters of `Recordings` and `Epoched` with these names."""

    channel_names: Names | None = None
    sfreq: Annotated[Number, Field(gt=0, le=100_000)] | None = None
    stream: Text | None = None
    marker_stream: Text | None = None
    events_file: Annotated[str, Field(min_length=1)] | None = None
    marker_column: Text | None = None
    time_column: Text | None = None
    event_columns: EventColumns | None = None
    reader: Text | None = None
    data: Text | None = None
    markers: Text | None = None
    labels: Text | None = None
    label_column: Text | None = None
    axes: Annotated[list[Axis], Field(min_length=3, max_length=3), DISTINCT] | None = None
    tmin: Annotated[Number, Field(ge=-100, le=100)] | None = None


class _Dumper(yaml.SafeDumper):
    """Quotes the texts that a study would read as numbers, such as 08 and 1e3."""


_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+.]*\d[-+.\deE]*$"), None)


def study_line(key: object, value: object) -> str:
    """Return a line of a study, as `marker_stream: cues`, with quotes where YAML needs them."""
    text = yaml.dump(
        {key: value}, None, _Dumper, default_flow_style=True, width=10**9, allow_unicode=True,
        sort_keys=False,
    )  # fmt: skip
    return text.strip()[1:-1]


def unsettled(text: str, key: str, candidates: Sequence[Any] = ()) -> UnsettledError:
    """Return a refusal whose `text` is followed by the line for each candidate value of `key`."""
    lines = " or ".join(f"`{study_line(key, value)}`" for value in candidates[:_MOST_LINES])
    return UnsettledError(f"{text} {lines or f'`{key}`'}.", key, candidates)
