"""What a user can tell about files that do not say it themselves."""

from typing import Annotated, Literal

from pydantic import Field

from mieeg_bench.core.schema import DISTINCT, Names, Number, Section, Text

Axis = Literal["trial", "channel", "time"]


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
