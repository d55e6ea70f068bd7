"""LabRecorder's XDF files, through pyxdf, which corrects each stream's clock."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyxdf

from mieeg_bench.core.read_options import ReadOptions
from mieeg_bench.datasets.recordings.samples import Samples, distinct, marker_text
from mieeg_bench.datasets.recordings.timing import Clock, read_clock
from mieeg_bench.errors import InputError

Stream = dict[str, Any]

_SLOWEST_EEG = 32  # Hz
_SAME_CUE = 0.25  # seconds
_KINDS = {"": "eeg", "eeg": "eeg", "exg": "eeg", "stim": "stim", "trg": "stim", "markers": "stim"}

# It logs each clock reset and damaged chunk. Both show as gaps in the time stamps.
logging.getLogger("pyxdf").setLevel(logging.CRITICAL)


def read_xdf(path: Path, options: ReadOptions) -> Samples:
    streams, _ = pyxdf.load_xdf(path, dejitter_timestamps=False)
    eeg = _signal_stream(streams, options.stream)
    clock = read_clock(eeg["time_stamps"], _rate(eeg), options.sfreq)
    marking = [
        s for s in streams if s is not eeg and (_is_text(s) or not _rate(s) or _is_trigger(s))
    ]
    if options.marker_stream is not None:
        marking = [_named(streams, options.marker_stream, "marker_stream")]
    markers: list[tuple[float, str]] = []
    for own in marking:  # a cue that two streams carry is one cue
        earlier = (
            pd.DataFrame(markers, columns=["onset", "text"]).groupby("text")["onset"].agg(list)
        )
        markers += [
            (onset, text)
            for onset, text in _markers(own, clock)
            if not np.isclose(earlier.get(text, []), onset, 0, _SAME_CUE).any()
        ]
    values = eeg["time_series"].T.astype(float)
    channels: list[Any] = (_first(_first(eeg["info"], "desc"), "channels") or {}).get("channel", [])
    channels = [*channels, *[{}] * len(values)][: len(values)]
    labels = distinct((_first(channel, "label") or "").strip() for channel in channels)
    described = dict(zip(labels, channels, strict=True))
    cut_off = ["The file was not closed, so its end may be missing"] * ("footer" not in eeg)
    return Samples(
        values,
        clock.sfreq,
        labels,
        {"": markers},
        units={label: _first(own, "unit") or "" for label, own in described.items()},
        kinds={
            label: _KINDS.get((_first(own, "type") or "").lower(), "misc")
            for label, own in described.items()
        },
        breaks=clock.breaks,
        warnings=clock.warnings + cut_off,
        clock=clock,
        own={"sfreq": clock.own_rate},
    )


def _markers(stream: Stream, clock: Clock) -> list[tuple[float, str]]:
    """A stream with a regular rate holds each code for a while, and 0 between them."""
    texts = [marker_text(sample[0]) for sample in stream["time_series"]]
    rows = zip(clock.onsets(stream["time_stamps"]), texts, ["", *texts], strict=False)
    is_held = _rate(stream) >= _SLOWEST_EEG
    return [(at, text) for at, text, last in rows if not is_held or text not in (last, "0", "")]


def _is_trigger(stream: Stream) -> bool:
    return (_first(stream["info"], "type") or "").lower().startswith(("marker", "trig", "stim"))


def _signal_stream(streams: list[Stream], name: str | None) -> Stream:
    signals = [s for s in streams if _rate(s) >= _SLOWEST_EEG and not _is_text(s)]
    signals = [stream for stream in signals if len(stream["time_stamps"]) > 1]
    if name is not None:
        signals = [stream for stream in signals if stream is _named(streams, name, "stream")]
    typed = [s for s in signals if (_first(s["info"], "type") or "").lower() == "eeg"] or signals
    if not typed:
        which = "it holds no EEG stream" if name is None else f'the stream "{name}" holds no EEG'
        raise InputError(f"{which}. {_listed(streams)} Name one with EEG, or record it again.")
    if len(typed) > 1:
        raise InputError(f"it has several EEG streams. {_listed(streams)} Name one as `stream`.")
    return typed[0]


def _named(streams: list[Stream], name: str, setting: str) -> Stream:
    found = [s for s in streams if name in (_first(s["info"], "name"), str(s["info"]["stream_id"]))]
    found = [stream for stream in found if len(stream["time_stamps"])] or found
    if len(found) != 1:
        raise InputError(
            f'{setting}: {len(found) or "no"} streams are called "{name}". {_listed(streams)} '
            "Give the name or the number of one."
        )
    return found[0]


def _listed(streams: list[Stream]) -> str:
    each = (
        f'{s["info"]["stream_id"]}: "{_first(s["info"], "name")}" '
        f"({_first(s['info'], 'channel_count')} channels, {_rate(s):g} Hz, "
        f"{np.size(s['time_stamps']):,} samples)"
        for s in streams
    )
    return f"Its streams are {'; '.join(each) or 'none'}."


def _first(element: Any, tag: str) -> Any:
    """pyxdf gives each XML element as a list, and an empty one as None."""
    return (element.get(tag) or [None])[0] if isinstance(element, dict) else None


def _rate(stream: Stream) -> float:
    return float(_first(stream["info"], "nominal_srate"))


def _is_text(stream: Stream) -> bool:
    return _first(stream["info"], "channel_format") == "string"
