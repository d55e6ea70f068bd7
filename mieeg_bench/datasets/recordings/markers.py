"""From a file's annotations and trigger channels to the cues of each class."""

import re
from collections.abc import Iterable, Mapping

import mne
import numpy as np

from mieeg_bench.errors import InputError

# The samples at which each marker occurs, by the trigger channel. Annotations come under None.
Markers = dict[str | None, dict[str, np.ndarray]]


def find_markers(raw: mne.io.BaseRaw, triggers: list[str]) -> Markers:
    texts = np.array(raw.annotations.description.tolist())
    samples = np.round((raw.annotations.onset - raw.first_time) * raw.info["sfreq"]).astype(int)
    markers: Markers = {None: {str(text): samples[texts == text] for text in np.unique(texts)}}
    for label in triggers:
        codes = _codes(raw, label)
        onsets = np.flatnonzero((np.diff(codes, prepend=0) != 0) & (codes != 0))
        # The bits of one code can rise a sample apart, which shows another code in between.
        following = np.append(codes, 0)
        passing = (following[onsets + 1] != codes[onsets]) & (following[onsets + 1] != 0)
        onsets = onsets[~passing]
        markers[label] = {
            str(code): onsets[codes[onsets] == code] for code in np.unique(codes[onsets])
        }
    return markers


def _codes(raw: mne.io.BaseRaw, label: str) -> np.ndarray:
    values = np.nan_to_num(raw.get_data([raw.ch_names.index(label)])[0])
    if np.abs(values).max() < 0.5:  # typed as EEG, so the reader took the codes for microvolts
        values = values * 1e6
    codes = np.round(values).astype(np.int64)
    if label.lower() == "status":
        # BioSemi reports its own state above bit 15, and unconnected inputs stay high.
        codes &= 0xFFFF & ~(np.bitwise_and.reduce(codes) & 0xFF00)
    return codes


def matches(key: str, marker: str) -> bool:
    """Tell whether the user's key stands for a marker, as 1 and `S1` do for `Stimulus/S  1`."""
    kind, _, rest = marker.partition("/")
    spellings = {_plain(text) for text in (marker, kind, rest) if text}
    spellings |= {_plain(text[1:]) for text in spellings if re.fullmatch(r"S\d+", text)}
    return _plain(key) in spellings


def list_markers(markers: Iterable[str]) -> str:
    names = [f'"{marker}"' for marker in sorted(markers, key=lambda m: (len(m), m))]
    return f"Markers found: {', '.join(names[:40]) or 'none'}{', …' if names[40:] else '.'}"


def _plain(text: str) -> str:
    text = "".join(text.split())
    number = re.fullmatch(r"(\d+)(\.0*)?", text)
    return str(int(number[1])) if number else text


def find_cues(markers: Markers, events: Mapping[str, str]) -> dict[int, str]:
    """Return the class that is cued at each sample."""
    cues: dict[int, str] = {}
    for name in dict.fromkeys(events.values()):
        keys = [key for key in events if events[key] == name]
        for sample in _samples(markers, keys):
            if cues.setdefault(sample, name) != name:
                raise InputError(
                    f'sample {sample} is marked as both "{cues[sample]}" and "{name}". '
                    "Give each class its own markers in `events`."
                )
    return dict(sorted(cues.items()))


def _samples(markers: Markers, keys: list[str]) -> set[int]:
    """Take one source alone: a cue recorded twice, a sample apart, would give two trials."""
    sources: dict[str | None, set[int]] = {}
    for source, own in markers.items():
        for marker, samples in own.items():
            if any(matches(key, marker) for key in keys):
                sources.setdefault(source, set()).update(samples.tolist())
    if None not in sources and len(set(map(frozenset, sources.values()))) > 1:
        raise InputError(
            f"the trigger channels {', '.join(map(str, sources))} disagree on code "
            f"{', '.join(keys)}. List all but one under `exclude`."
        )
    return next(iter(sources.values()), set())


def bad_spans(raw: mne.io.BaseRaw) -> mne.Annotations:
    """Return the spans that no trial may overlap, in seconds from the first sample."""
    spans = mne.Annotations([], [], [])
    onsets = raw.annotations.onset - raw.first_time
    for onset, annotation in zip(onsets, raw.annotations, strict=True):
        text = annotation["description"].removeprefix("Comment/")
        if text.lower().startswith("bad"):
            spans.append(onset, annotation["duration"], text)
        elif onset > 0 and (text == "boundary" or text.startswith("New Segment")):
            spans.append(onset, 0, "BAD boundary")  # EEGLAB's and BrainVision's breaks in time
    return spans
