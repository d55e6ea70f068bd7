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

from mieeg_bench.core.read_options import ReadOptions
from mieeg_bench.datasets.recordings.samples import Samples, distinct, marker_text, source_line
from mieeg_bench.datasets.recordings.timing import Clock, read_clock
from mieeg_bench.errors import InputError, UnsettledError

Stream = dict[str, Any]

_SLOWEST_EEG = 32  # Hz
_SLOWEST_SAMPLING = 4  # samples a second. No experiment sends markers so often
_MOST_CODES = 256  # a channel with more different numbers measures something
_MOST_KINDS = 8
_KINDS = {"": "eeg", "eeg": "eeg", "exg": "eeg", "stim": "stim", "trg": "stim", "markers": "stim"}

# It logs each clock reset and damaged chunk. Both show as gaps in the time stamps.
logging.getLogger("pyxdf").setLevel(logging.CRITICAL)


def read_xdf(path: Path, options: ReadOptions) -> Samples:
    """Read the EEG stream. Each channel of each marker stream is one source of markers."""
    streams, _ = pyxdf.load_xdf(path, dejitter_timestamps=False)
    eeg = _signal_stream(streams, options.stream)
    clock = read_clock(eeg["time_stamps"], _rate(eeg), options.sfreq)
    values = eeg["time_series"].T.astype(float)
    channels = _channels(eeg)
    labels = distinct((_first(channel, "label") or "").strip() for channel in channels)
    described = dict(zip(labels, channels, strict=True))
    markers = dict(_marker_sources(streams, eeg, clock, options))
    if not markers and options.marker_column not in (None, *labels):
        raise _no_such_column(streams, eeg, options)
    warnings = list(clock.warnings)
    if "footer" not in eeg:
        warnings.append("The file was not closed, so its end may be missing")
    return Samples(
        values,
        clock.sfreq,
        labels,
        markers,
        units={label: _first(channel, "unit") or "" for label, channel in described.items()},
        kinds={
            label: _KINDS.get((_first(channel, "type") or "").lower(), "misc")
            for label, channel in described.items()
        },
        breaks=clock.breaks,
        warnings=warnings,
        clock=clock,
        own={"sfreq": clock.own_rate},
    )


def _marker_sources(
    streams: list[Stream], eeg: Stream, clock: Clock, options: ReadOptions
) -> Iterator[tuple[str, list[tuple[float, str]]]]:
    for name, parts in _marker_streams(streams, eeg, options.marker_stream).items():
        stamps = np.concatenate([part["time_stamps"] for part in parts])
        table = pd.concat([pd.DataFrame(part["time_series"]) for part in parts], ignore_index=True)
        # A clock that places no cue matters only if this stream turns out to hold the cues.
        onsets = np.full(len(stamps), np.inf) if clock.jump_back else clock.onsets(stamps)
        for index, column in enumerate(_columns(parts[0])):
            is_measure = not _is_text(parts[0]) and table[index].nunique() > _MOST_CODES
            numbers = pd.to_numeric(table[index], errors="coerce")
            if table.shape[1] > 1 and numbers.is_monotonic_increasing:  # as a trial's number does
                is_measure |= numbers.nunique() > _MOST_KINDS
            is_named = options.marker_column in (str(column), str(index + 1))
            if not is_named and (is_measure or options.marker_column is not None):
                continue
            lines = [source_line("marker_stream", name)]
            if table.shape[1] > 1:
                lines.append(source_line("marker_column", column))
            texts = _texts(table[index])
            if _is_sampled(parts[0]):  # it holds each code for a while, and 0 between them
                idle = ["0"] if _rate(parts[0]) else []
                texts = texts[(texts != texts.shift()) & ~texts.isin(idle)]
            elif index and _is_text(parts[0]):
                texts = _with_kinds(texts, _texts(table[0]))
            texts = texts[texts != ""]
            yield "\n".join(lines), list(zip(onsets[texts.index], texts, strict=True))


def _marker_streams(
    streams: list[Stream], eeg: Stream, name: str | None
) -> dict[str | int, list[Stream]]:
    """Return each by its name, or by its number if two of one name ran at the same time.

    A program that was restarted leaves one stream in several parts, one after the other.
    """
    if name is None:
        chosen = [stream for stream in streams if stream is not eeg and _has_markers(stream)]
    else:
        chosen = _called(streams, name, "marker_stream")
    by_name = defaultdict(list)
    for stream in sorted(chosen, key=lambda stream: stream["info"]["stream_id"]):
        if len(stream["time_stamps"]):
            by_name[_name(stream)].append(stream)
    found: dict[str | int, list[Stream]] = {}
    for shared, parts in by_name.items():
        if shared and all(map(_is_continued, pairwise(parts))):
            found[shared] = parts
        else:
            found |= {part["info"]["stream_id"]: [part] for part in parts}
    return found


def _is_continued(pair: tuple[Stream, Stream]) -> bool:
    earlier, later = pair
    is_alike = _columns(earlier) == _columns(later)
    return is_alike and earlier["time_stamps"][-1] < later["time_stamps"][0]


def _texts(values: pd.Series) -> pd.Series:
    return values.map({value: marker_text(value) for value in values.unique()})


def _with_kinds(texts: pd.Series, kinds: pd.Series) -> pd.Series:
    """Write `cue/left` and `feedback/left`, if the first channel tells such markers apart."""
    n_kinds, n_changes = kinds.nunique(), (kinds != kinds.shift()).sum()
    if n_kinds > _MOST_KINDS or n_changes <= 2 * n_kinds:  # it names the trial or the block
        return texts
    is_divided = (kinds.groupby(texts).transform("nunique") > 1) & (texts != "")
    return texts.mask(is_divided, kinds + "/" + texts)


def _has_markers(stream: Stream) -> bool:
    is_trigger = _type(stream).startswith(("marker", "trig", "stim"))
    return is_trigger or _is_text(stream) or not _rate(stream) or not _is_sampled(stream)


def _is_sampled(stream: Stream) -> bool:
    """Tell a stream that repeats its state from one that sends events, whatever rate it states."""
    steps = np.minimum(np.abs(np.diff(stream["time_stamps"])), 2)  # a gap must not decide it
    if not len(steps):
        return False
    slowest = min(0.9 * _rate(stream), _SLOWEST_SAMPLING) if _rate(stream) >= 1 else None
    return bool(steps.mean() * (slowest or _SLOWEST_SAMPLING) <= 1)


def _signal_stream(streams: list[Stream], name: str | None) -> Stream:
    signals = [
        stream
        for stream in (streams if name is None else _called(streams, name, "stream"))
        if _rate(stream) >= _SLOWEST_EEG and not _is_text(stream) and _is_sampled(stream)
    ]
    typed = [stream for stream in signals if _type(stream) == "eeg"] or signals
    if not typed:
        which = "it holds no EEG stream" if name is None else f'the stream "{name}" holds no EEG'
        raise InputError(f"{which}. {_listed(streams)} Name one with EEG, or record it again.")
    if len(typed) > 1:
        names = list(map(_name, typed))
        raise UnsettledError(
            f"it has several EEG streams. {_listed(streams)} Give the name or the number of one "
            "as `stream`.",
            "stream",
            names if len(set(names)) == len(names) else [s["info"]["stream_id"] for s in typed],
        )
    return typed[0]


def _called(streams: list[Stream], name: str, setting: str) -> list[Stream]:
    found = [stream for stream in streams if name == _name(stream)]
    found = found or [stream for stream in streams if name == str(stream["info"]["stream_id"])]
    if not found:
        raise InputError(
            f'{setting}: no streams are called "{name}". {_listed(streams)} '
            "Give the name or the number of one."
        )
    return found


def _no_such_column(streams: list[Stream], eeg: Stream, options: ReadOptions) -> InputError:
    marking = _marker_streams(streams, eeg, options.marker_stream)
    each = (f'"{name}" has {", ".join(map(str, _columns(s[0])))}' for name, s in marking.items())
    return InputError(
        f'marker_column: no marker stream has a channel "{options.marker_column}". '
        f"Give the label or the number of one: {'; '.join(each) or 'there is none'}."
    )


def _channels(stream: Stream) -> list[Any]:
    """Return each channel's description, which may be empty."""
    count = int(_first(stream["info"], "channel_count"))
    listed = (_first(_first(stream["info"], "desc"), "channels") or {}).get("channel", [])
    return [*listed, *[{}] * count][:count]


def _columns(stream: Stream) -> list[str | int]:
    """Return each channel's label, or its number from 1 if it has none of its own."""
    labels = [(_first(channel, "label") or "").strip() for channel in _channels(stream)]
    return [
        label if label and not label.isdecimal() and labels.count(label) == 1 else number
        for number, label in enumerate(labels, start=1)
    ]


def _listed(streams: list[Stream]) -> str:
    each = (
        f'{s["info"]["stream_id"]}: "{_name(s)}" '
        f"({_first(s['info'], 'channel_count')} channels, {_rate(s):g} Hz, "
        f"{np.size(s['time_stamps']):,} samples)"
        for s in streams
    )
    return f"Its streams are {'; '.join(each) or 'none'}."


def _first(element: Any, tag: str) -> Any:
    """pyxdf gives each XML element as a list, and an empty one as None."""
    return (element.get(tag) or [None])[0] if isinstance(element, dict) else None


def _name(stream: Stream) -> str:
    return _first(stream["info"], "name") or ""


def _type(stream: Stream) -> str:
    return (_first(stream["info"], "type") or "").lower()


def _rate(stream: Stream) -> float:
    return float(_first(stream["info"], "nominal_srate"))


def _is_text(stream: Stream) -> bool:
    return _first(stream["info"], "channel_format") == "string"
