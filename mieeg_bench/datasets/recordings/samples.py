"""What the readers of formats that MNE lacks return."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import yaml

from mieeg_bench.datasets.recordings.timing import Clock

BREAK = "BAD_ACQ_SKIP"
EVENTS_TABLE = "table of events"  # the source of markers that an events file or BIDS gives


@dataclass
class Samples:
    """A file's numbers (channels, times) as they are, and its markers.

    `markers` has each source's onsets, in seconds from the first sample, and texts. A source is
    named by the line that selects it, as `marker_stream: cues`, or if it needs none by "" or
    in words, as "the files' names". A reader that was given such a line returns that source alone.
    """

    values: np.ndarray
    sfreq: float
    labels: list[str]
    markers: dict[str, list[tuple[float, str]]]
    units: dict[str, str] = field(default_factory=dict)  # by label, where the file states one
    kinds: dict[str, str] = field(default_factory=dict)  # MNE's channel type, if it is not "eeg"
    breaks: Sequence[int] = ()  # the samples that do not continue the one before
    warnings: list[str] = field(default_factory=list)
    bads: list[str] = field(default_factory=list)
    clock: Clock | None = None
    epoch: tuple[float, float] | None = None  # of joined trials: their start and end from the cue
    own: dict[str, float | None] = field(default_factory=dict)  # the file's `sfreq` and `tmin`

    def annotations(self) -> pd.DataFrame:
        """Return the markers and breaks. Samples that most channels lack are filled, as a break."""
        rows = [
            (onset, 0.0, text, source)
            for source, found in self.markers.items()
            for onset, text in found
        ]
        rows += [(sample / self.sfreq, 0.0, BREAK, "") for sample in self.breaks]
        lacking = np.isnan(self.values)
        if (live := ~lacking.all(1)).any() and (gaps := lacking[live].mean(0) >= 0.5).any():
            self.values[:, gaps] = pd.DataFrame(self.values.T).bfill().ffill().to_numpy()[gaps].T
            edges = np.flatnonzero(np.diff(gaps, prepend=False, append=False)).reshape(-1, 2)
            rows += [(start, stop - start, BREAK, "") for start, stop in edges / self.sfreq]
        table = pd.DataFrame(rows, columns=["onset", "duration", "text", "source"])
        if not any(self.markers):  # the digest of arrays in memory covers this table
            del table["source"]
        return table.astype({"onset": float, "duration": float, "text": object})


def source_line(setting: str, name: str | int) -> str:
    """Return a line of a study, as `marker_stream: cues`, with quotes where YAML needs them."""
    is_plain = yaml.safe_dump([name], allow_unicode=True, default_flow_style=True) == f"[{name}]\n"
    return f"{setting}: {name if is_plain else json.dumps(name, ensure_ascii=False)}"


def numbered(count: int) -> list[str]:
    return [f"Ch{number}" for number in range(1, count + 1)]


def distinct(labels: Iterable[str]) -> list[str]:
    """Tell equal labels apart as MNE does, and number the channels that have none."""
    named = pd.Series([label or f"Ch{number}" for number, label in enumerate(labels, start=1)])
    suffixes = "-" + named.groupby(named).cumcount().astype(str)
    return (named + suffixes.where(named.duplicated(keep=False), "")).tolist()


def marker_text(value: object) -> str:
    """Return 1.0 and `1.000` as `1`."""
    text = (value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)).strip()
    whole, point, decimals = text.replace(",", ".").partition(".")
    return whole if point and whole.lstrip("-").isdecimal() and not decimals.strip("0") else text
