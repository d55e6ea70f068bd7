"""LabRecorder's XDF files, through pyxdf, which corrects each stream's clock."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyxdf

from mieeg_bench.core.read_options import ReadOptions, study_line, unsettled
from mieeg_bench.datasets.recordings.reading import Cues, Recording, distinct, marker_texts
from mieeg_bench.datasets.recordings.timing import Clock, read_clock
from mieeg_bench.errors import InputError

_SLOWEST_EEG = 32  # Hz
_SLOWEST_SAMPLING = 4  # samples a second. No experiment sends markers so often
_MOST_CODES = 256  # a channel with more different numbers measures something
_MOST_KINDS = 8
_KINDS = {"": "eeg", "eeg": "eeg", "exg": "eeg", "stim": "stim", "trg": "stim", "markers": "stim"}

# It logs each clock reset and damaged chunk. Both show as gaps in the time stamps.
logging.getLogger("pyxdf").setLevel(logging.CRITICAL)


class _Stream:
    """What pyxdf gives of one stream. `values` is (times, channels)."""

    def __init__(self, content: dict[str, Any]) -> None:
        info = content["info"]
        self.stamps, self.values = content["time_stamps"], content["time_series"]
        self.number, self.name = info["stream_id"], _first(info, "name")
        self.type, self.rate = _first(info, "type").lower(), float(_first(info, "nominal_srate"))
        self.is_text = _first(info, "channel_format") == "string"
        self.is_closed = "footer" in content
        count = int(_first(info, "channel_count"))
        listed = (_first(_first(info, "desc"), "channels") or {}).get("channel", [])
        self.channels: list[Any] = [*listed, *[{}] * count][:count]  # each one's description
        self.labels = [_first(channel, "label").strip() for channel in self.channels]
        # What selects a channel: its label, or its number from 1 if it has none of its own.
        self.columns = [
            label if label and not label.isdecimal() and self.labels.count(label) == 1 else number
            for number, label in enumerate(self.labels, start=1)
        ]

    def is_sampled(self) -> bool:
        """Tell a stream that repeats its state from one that sends events, whatever its rate."""
        steps = np.minimum(np.abs(np.diff(self.stamps)), 2)  # a gap must not decide it
        slowest = min(0.9 * self.rate, _SLOWEST_SAMPLING) if self.rate >= 1 else _SLOWEST_SAMPLING
        return len(steps) > 0 and steps.mean() * slowest <= 1

    def has_markers(self) -> bool:
        """Tell whether its type or its sparse samples make it a source of markers."""
        is_trigger = self.type.startswith(("marker", "trig", "stim"))
        return is_trigger or self.is_text or not self.rate or not self.is_sampled()


def read_xdf(path: Path, options: ReadOptions, *_: object) -> Recording:
    """Read the EEG stream. Each channel of each marker stream is one source of markers."""
    streams = list(map(_Stream, pyxdf.load_xdf(path, dejitter_timestamps=False)[0]))
    eeg = _signal_stream(streams, options.stream)
    clock, labels = read_clock(eeg.stamps, eeg.rate, options.sfreq), distinct(eeg.labels)
    marking = _marker_streams(streams, eeg, options.marker_stream)
    markers = dict(_marker_sources(marking, clock, options.marker_column))
    if not markers and options.marker_column not in (None, *labels):
        each = (f'"{name}" has {", ".join(map(str, s[0].columns))}' for name, s in marking.items())
        raise InputError(
            f'marker_column: no marker stream has a channel "{options.marker_column}". '
            f"Give the label or the number of one: {'; '.join(each) or 'there is none'}."
        )
    unclosed = [] if eeg.is_closed else ["The file was not closed, so its end may be missing"]
    return Recording.of_array(
        eeg.values.T.astype(float),
        clock.sfreq,
        labels,
        markers,
        units=[_first(channel, "unit") for channel in eeg.channels],
        kinds=[_KINDS.get(_first(channel, "type").lower(), "misc") for channel in eeg.channels],
        breaks=clock.breaks,
        warnings=clock.warnings + unclosed,
        clock=clock,
        in_file={"sfreq": clock.file_rate},
    )


def _marker_sources(
    marking: dict[str | int, list[_Stream]], clock: Clock, named: str | None
) -> Iterator[tuple[str, Cues]]:
    """Yield the lines that select each source, and its markers. `named` is the one column."""
    for name, parts in marking.items():
        stream, stamps = parts[0], np.concatenate([part.stamps for part in parts])
        table = pd.concat([pd.DataFrame(part.values) for part in parts], ignore_index=True)
        has_several = len(stream.columns) > 1
        # A clock that places no cue matters only if this stream turns out to hold the cues.
        onsets = np.full(len(stamps), np.inf) if clock.jump_back else clock.onsets(stamps)
        for index, column in enumerate(stream.columns):
            is_measure = not stream.is_text and table[index].nunique() > _MOST_CODES
            numbers = pd.to_numeric(table[index], errors="coerce")
            if has_several and numbers.is_monotonic_increasing:  # as a trial's number does
                is_measure |= numbers.nunique() > _MOST_KINDS
            if named not in (str(column), str(index + 1)) and (is_measure or named):
                continue
            source = study_line("marker_stream", name)
            if has_several:
                source += f"\n{study_line('marker_column', column)}"
            texts = marker_texts(table[index])
            if stream.is_sampled():  # it holds each code for a while, and 0 between them
                texts = texts[(texts != texts.shift()) & ~texts.isin(["0"] if stream.rate else [])]
            elif index and stream.is_text:
                texts = _with_kinds(texts, marker_texts(table[0]))
            texts = texts[texts != ""]
            yield source, list(zip(onsets[texts.index], texts, strict=True))


def _marker_streams(
    streams: list[_Stream], eeg: _Stream, name: str | None
) -> dict[str | int, list[_Stream]]:
    """Return each by its name, or by its number if two of one name ran at the same time.

    A program that was restarted leaves one stream in several parts, one after the other.
    """
    if name is None:
        chosen = [stream for stream in streams if stream is not eeg and stream.has_markers()]
    else:
        chosen = _called(streams, name, "marker_stream")
    by_name = defaultdict(list)
    for stream in sorted(chosen, key=lambda stream: stream.number):
        if len(stream.stamps):
            by_name[stream.name].append(stream)
    found: dict[str | int, list[_Stream]] = {}
    for shared, parts in by_name.items():
        if shared and all(
            earlier.columns == later.columns and earlier.stamps[-1] < later.stamps[0]
            for earlier, later in pairwise(parts)
        ):
            found[shared] = parts
        else:
            found |= {part.number: [part] for part in parts}
    return found


def _with_kinds(texts: pd.Series, kinds: pd.Series) -> pd.Series:
    """Write `cue/left` and `feedback/left`, if the first channel tells such markers apart."""
    n_kinds, n_changes = kinds.nunique(), (kinds != kinds.shift()).sum()
    if n_kinds > _MOST_KINDS or n_changes <= 2 * n_kinds:  # it names the trial or the block
        return texts
    is_divided = (kinds.groupby(texts).transform("nunique") > 1) & (texts != "")
    return texts.mask(is_divided, kinds + "/" + texts)


def _signal_stream(streams: list[_Stream], name: str | None) -> _Stream:
    signals = [
        stream
        for stream in (streams if name is None else _called(streams, name, "stream"))
        if stream.rate >= _SLOWEST_EEG and not stream.is_text and stream.is_sampled()
    ]
    typed = [stream for stream in signals if stream.type == "eeg"] or signals
    if not typed:
        which = "it holds no EEG stream" if name is None else f'the stream "{name}" holds no EEG'
        raise InputError(f"{which}. {_listed(streams)} Name one with EEG, or record it again.")
    if len(typed) > 1:
        names = [stream.name for stream in typed]
        raise unsettled(
            f"it has several EEG streams. {_listed(streams)} Give the name or the number of one "
            "as `stream`:",
            "stream",
            names if len(set(names)) == len(names) else [stream.number for stream in typed],
        )
    return typed[0]


def _called(streams: list[_Stream], name: str, setting: str) -> list[_Stream]:
    found = [stream for stream in streams if name == stream.name]
    found = found or [stream for stream in streams if name == str(stream.number)]
    if not found:
        raise InputError(
            f'{setting}: no streams are called "{name}". {_listed(streams)} '
            "Give the name or the number of one."
        )
    return found


def _listed(streams: list[_Stream]) -> str:
    each = (
        f'{s.number}: "{s.name}" ({len(s.labels)} channels, {s.rate:g} Hz, '
        f"{len(s.stamps):,} samples)"
        for s in streams
    )
    return f"Its streams are {'; '.join(each) or 'none'}."


def _first(element: Any, tag: str) -> Any:
    """pyxdf gives each XML element as a list, and an empty one as None, for which this gives ""."""
    return (isinstance(element, dict) and element.get(tag) and element[tag][0]) or ""
