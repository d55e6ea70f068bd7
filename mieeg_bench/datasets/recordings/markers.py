"""From a file's annotations and trigger channels to the cues of each class."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping

import mne
import numpy as np

from mieeg_bench.datasets.notes import note_lost, notes
from mieeg_bench.datasets.recordings.reading import Recording
from mieeg_bench.errors import InputError

# The seconds at which each marker occurs, by the trigger channel. Annotations come under None.
Markers = dict[str | None, dict[str, np.ndarray]]

_SLOWEST_PORT = 64  # Hz. In a slower channel, a code that lasts one sample is meant


def find_markers(recording: Recording, triggers: list[str]) -> Markers:
    onsets = recording.annotations.groupby("text")["onset"]
    markers: Markers = {None: {str(text): own.to_numpy(float) for text, own in onsets}}
    for label in triggers:
        codes, sfreq = _codes(recording, label)
        starts = np.flatnonzero((np.diff(codes, prepend=0) != 0) & (codes != 0))
        # The bits of one code can rise a sample apart, which shows another code in between.
        following = np.append(codes, 0)[starts + 1]
        passing = (following != codes[starts]) & (following != 0) & (sfreq >= _SLOWEST_PORT)
        starts = starts[~passing]
        times = starts / sfreq
        if len(starts) and starts[0] == 0 and _began_earlier(codes, sfreq):
            times[0] = np.nan
        markers[label] = {str(code): times[codes[starts] == code] for code in set(codes[starts])}
    return markers


def _began_earlier(codes: np.ndarray, sfreq: float) -> bool:
    """Tell whether the first sample's code lasts clearly more or less than it does later on."""
    edges = np.flatnonzero(np.diff(codes, prepend=0, append=0))
    first, *later = np.diff(edges)[codes[edges[:-1]] == codes[0]] / sfreq
    return bool(later) and abs(first - np.median(later)) > 0.1


def _codes(recording: Recording, label: str) -> tuple[np.ndarray, float]:
    signals, sfreq = recording.signals([label])
    values, (applied, _) = np.nan_to_num(signals[0]), recording.scales(label)
    if applied == 1e-3:
        values = values / applied
    elif np.abs(values).max() < 0.5:  # typed as EEG, so the reader took the codes for microvolts
        values = values * 1e6
    codes = np.round(values).astype(np.int64)
    if label.lower() == "status":
        # BioSemi reports its own state above bit 15, and unconnected inputs stay high.
        codes &= 0xFFFF & ~(np.bitwise_and.reduce(codes) & 0xFF00)
    return codes, sfreq


def matches(key: str, marker: str) -> bool:
    """Tell whether the user's key can stand for a marker, as 1 and `S1` do for `Stimulus/S  1`."""
    return _plain(key) in _spellings(marker)


def _spellings(marker: str) -> set[str]:
    kind, _, rest = marker.partition("/")
    spellings = {_plain(text) for text in (marker, kind, rest) if text}
    return spellings | {_plain(text[1:]) for text in spellings if re.fullmatch(r"S\d+", text)}


def meaning(marker: str) -> str:
    """Return a marker without what BrainVision's format adds, so that formats can be compared."""
    return _plain(re.sub(r"^(Stimulus/S(?= *\d+$)|Stimulus/|Comment/)", "", marker))


def ambiguous(key: str, markers: Collection[str]) -> InputError:
    return InputError(
        f'"{key}" can stand for several markers. {list_markers(markers)} Name in full each one '
        "that starts a trial."
    )


def list_markers(markers: Iterable[str]) -> str:
    names = [f'"{marker}"' for marker in sorted(markers, key=lambda m: (len(m), m))]
    return f"Markers found: {', '.join(names[:40]) or 'none'}{', …' if names[40:] else '.'}"


def _plain(text: str) -> str:
    text = "".join(text.split())
    number = re.fullmatch(r"(\d+)(\.0*)?", text)
    return str(int(number[1])) if number else text


def find_cues(markers: Markers, events: Mapping[str, str]) -> list[tuple[float, str]]:
    """Return the time and the class of each cue."""
    return [
        (time, name)
        for name in dict.fromkeys(events.values())
        for time in _times(markers, [key for key in events if events[key] == name])
    ]


def meant_by(key: str, markers: Markers) -> Iterator[tuple[str | None, str]]:
    """Yield the source and text of the markers that a key stands for. An exact match wins."""
    whole = any(meaning(key) == meaning(marker) for own in markers.values() for marker in own)
    for source, own in markers.items():
        found = [m for m in own if matches(key, m) and (not whole or meaning(m) == meaning(key))]
        found = [marker for marker in found if _plain(marker) == _plain(key)] or found
        if len(set(map(_plain, found))) > 1:
            raise ambiguous(key, found)
        yield from ((source, marker) for marker in found)


def _times(markers: Markers, keys: list[str]) -> list[float]:
    """Take one source alone: a cue recorded twice, a sample apart, would give two trials."""
    sources: dict[str | None, list[float]] = {}
    for source, marker in dict.fromkeys(found for key in keys for found in meant_by(key, markers)):
        sources.setdefault(source, []).extend(markers[source][marker].tolist())
    if None not in sources and len({str(sorted(times)) for times in sources.values()}) > 1:
        raise InputError(
            f"the trigger channels {', '.join(map(str, sources))} disagree on code "
            f"{', '.join(keys)}. List all but one under `exclude`."
        )
    return sources.get(None) or next(iter(sources.values()), [])


def note_near_misses(
    raw: mne.io.BaseRaw, markers: Markers, events: Mapping[str, str], offset: float
) -> None:
    """Note the trials lost to a marker that differs from a key only in case or punctuation."""

    def letters(text: str) -> str:
        return re.sub(r"[\W_]", "", text).casefold()

    words = {letters(key): name for key, name in events.items() if re.search(r"[^\W\d_]", key)}
    for marker, times in markers[None].items():
        name = words.get(letters(marker)) or words.get(letters(meaning(marker)))
        if name and not any(matches(key, marker) for key in events):
            notes(raw)["warnings"].append(
                f'The marker "{marker}" is nearly one of the events, but gives no trial. '
                "If it should, add it to them"
            )
            for time in times.tolist():
                note_lost(raw, time + offset, name, f'marked "{marker}"')
