"""What the reader of any format returns, and the helpers that all readers share."""

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import mne
import numpy as np
import pandas as pd

from mieeg_bench.datasets.recordings.timing import Clock
from mieeg_bench.datasets.recordings.units import in_volts
from mieeg_bench.errors import InputError

BREAK = "BAD_ACQ_SKIP"
EVENTS_TABLE = "table of events"  # the source of markers that an events file or BIDS gives

Cues = list[tuple[float, str]]  # each one's seconds from the first sample, and its text or class


@dataclass
class Recording:
    """A file's header and annotations. Signals are read when it is known which are needed.

    `annotations` has `onset` in seconds from the first sample, `duration`, `text` and `source`.
    Unlike MNE's, it keeps those that lie outside the recording or have no onset. A source is named
    by the line that selects it, as `marker_stream: cues`, or if it needs none by "" or in words, as
    "the files' names". A reader that was given such a line returns that source alone.
    """

    raw: mne.io.BaseRaw
    annotations: pd.DataFrame
    path: Path | None = None
    units: Mapping[str, str] = field(default_factory=dict)  # by label, unless MNE made them volts
    warnings: Sequence[str] = ()
    clock: Clock | None = None
    epoch: tuple[float, float] | None = None  # of joined trials: their start and end from the cue
    in_file: Mapping[str, float | None] = field(default_factory=dict)  # its `sfreq` and `tmin`
    names: Mapping[str, str] = field(default_factory=dict)  # by label. An empty one leaves it out
    trigger: str | None = None  # the label of a channel that the user names as the markers' column

    @classmethod
    def of(cls, raw: mne.io.BaseRaw, path: Path | None = None) -> Self:
        """Wrap MNE's `Raw`, without reading its signals."""
        return cls(raw, annotation_table(raw.annotations, raw.first_time), path)

    @classmethod
    def of_array(
        cls,
        values: np.ndarray,
        sfreq: float,
        labels: Sequence[str],
        markers: Mapping[str, Cues],
        units: str | Sequence[str] = "",
        kinds: str | Sequence[str] = "eeg",
        breaks: Iterable[int] = (),
        bads: Iterable[str] = (),
        **fields: Any,
    ) -> Self:
        """Wrap a file's numbers (channels, times) as they are.

        `markers` has each source's onsets and texts. `units` and MNE's channel `kinds` are given
        for all channels or for each, and an empty unit is unknown. `breaks` are the samples that do
        not continue the one before. Samples that most channels lack are filled, as a break.
        """
        rows = [(at, 0.0, text, source) for source in markers for at, text in markers[source]]
        rows += [(sample / sfreq, 0.0, BREAK, "") for sample in breaks]
        lacking = np.isnan(values)
        live = ~lacking.all(1)
        gaps = 2 * lacking[live].sum(0) >= max(live.sum(), 1)
        if gaps.any():
            values[:, gaps] = pd.DataFrame(values.T).bfill().ffill().to_numpy()[gaps].T
            edges = np.flatnonzero(np.diff(gaps, prepend=False, append=False)).reshape(-1, 2)
            rows += [(start, stop - start, BREAK, "") for start, stop in edges / sfreq]
        table = pd.DataFrame(rows, columns=["onset", "duration", "text", "source"])
        table = table.astype({"onset": float, "duration": float, "text": object})
        info = mne.create_info(labels, sfreq, kinds, verbose="error")
        info["bads"] = list(bads)
        raw = mne.io.RawArray(values, info, verbose="error")
        return cls(raw, table, units=pd.Series(units, labels).to_dict(), **fields)

    def signals(self, labels: Sequence[str]) -> tuple[np.ndarray, float]:
        """Return these channels as MNE scales them, and their rate."""
        raw = self.at_own_rate(labels)
        with reading(self.path):
            return raw.get_data([raw.ch_names.index(name) for name in labels]), raw.info["sfreq"]

    def at_own_rate(self, labels: Sequence[str]) -> mne.io.BaseRaw:
        """Return a `Raw` in which these channels are not resampled."""
        return self.raw

    def scales(self, label: str) -> tuple[float, float | None]:
        """Return the volts that a 1 in the file stands for: to MNE, and as the file states them."""
        return 1.0, in_volts(self.units.get(label, "V"))

    def faults(self) -> pd.DataFrame:
        """Return the annotations that are breaks or bad spans."""
        return self.annotations[self.annotations["text"].map(is_fault).astype(bool)]

    def with_markers(self, markers: pd.DataFrame) -> Self:
        """Replace the annotations, but for the breaks and bad spans."""
        tables = [markers.assign(source=EVENTS_TABLE), self.faults()]
        return replace(self, annotations=pd.concat(tables, ignore_index=True))


@contextmanager
def reading(path: Path | None) -> Iterator[list[warnings.WarningMessage]]:
    """Yield the warnings, and turn any error into a refusal that names the file."""
    try:
        with warnings.catch_warnings(record=True) as caught, mne.use_log_level("warning"):
            warnings.simplefilter("always")
            yield caught
    except InputError as error:
        if path and not str(error).startswith((str(path), "Cannot read")):
            error.args = (f"{path}: {error}",)
        raise
    except Exception as error:  # the readers answer a damaged file with errors of any type
        raise InputError(
            f"Cannot read {path or 'it'}: {str(error).rstrip('.') or type(error).__name__}. "
            "Copy or export it again, or name a function that reads it as `reader`."
        ) from error


def annotation_table(annotations: mne.Annotations, first_time: float = 0) -> pd.DataFrame:
    """Return MNE's annotations as those of a `Recording`."""
    texts = pd.Series(annotations.description.tolist(), dtype=object)
    columns = {"onset": annotations.onset - first_time, "duration": annotations.duration}
    return pd.DataFrame(columns).assign(text=texts, source="")


def is_break(text: str) -> bool:
    """Tell whether MNE, EEGLAB or BrainVision marks a jump in time with this annotation."""
    words = r"(comment/)?((bad|edge)[ _])?(boundary|acq_skip|edge$)|new segment|dc correction"
    return re.match(words, text, re.IGNORECASE) is not None


def is_bad(text: str) -> bool:
    """Tell whether this annotation marks a bad span."""
    return text.removeprefix("Comment/").lower().startswith("bad")


def is_fault(text: str) -> bool:
    """Tell whether this annotation is a break or a bad span, and so no marker."""
    return is_break(text) or is_bad(text)


def shortlist(names: Sequence[str], most: int) -> str:
    """Return the first names for a message, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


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


def marker_texts(values: pd.Series) -> pd.Series:
    """Return `marker_text` of each value in a long column."""
    return values.map({value: marker_text(value) for value in values.unique()})
