"""From a file's annotations and trigger channels to the cues of each class."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping

import mne
import numpy as np

from mieeg_bench.datasets.notes import note_lost, notes
from mieeg_bench.datasets.recordings.reading import Recording
from mieeg_bench.datasets.recordings.triggers import code_onsets
from mieeg_bench.errors import InputError

# The seconds at which each marker occurs, by the trigger channel. Annotations come under None.
Markers = dict[str | None, dict[str, np.ndarray]]


def find_markers(recording: Recording, triggers: list[str]) -> Markers:
    onsets = recording.annotations.groupby("text")["onset"]
    markers: Markers = {None: {str(text): own.to_numpy(float) for text, own in onsets}}
    for label in triggers:
        if (codes := code_onsets(recording, label)) is not None:
            markers[label] = codes
    return markers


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
        "that starts a trial, or leave out a file that has none of those."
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
    for channel, times in sources.items():
        if None in sources and len(times) > 2 * len(sources[None]):
            raise InputError(
                f"the trigger channel {channel} has code {', '.join(keys)} {len(times)} times, and "
                f"the annotations {len(sources[None])} times. List the channel under `exclude`, "
                "or take those annotations out of the file."
            )
    return sources.get(None) or next(iter(sources.values()), [])


def note_near_misses(
    raw: mne.io.BaseRaw, markers: Markers, events: Mapping[str, str], offset: float
) -> None:
    """Note the trials lost to a marker that differs only in case, punctuation or encoding."""

    def letters(text: str) -> str:
        return re.sub(r"[\W_]", "", text).casefold()

    words = {}
    for key, name in events.items():
        in_latin_1 = key.encode("latin1", "replace").decode("utf-8", "backslashreplace")
        for text in (in_latin_1, key, *(marker for _, marker in meant_by(key, markers))):
            if re.search(r"[^\W\d_]", key) and letters(text):
                words[letters(text)] = name
    for marker, times in markers[None].items():
        meant = words.get(letters(marker)) or words.get(letters(meaning(marker)))
        if meant and not any(matches(key, marker) for key in events):
            notes(raw)["warnings"].append(
                f'The marker "{marker}" is nearly one of the events, but gives no trial. '
                "If it should, add it to them"
            )
            for time in times.tolist():
                note_lost(raw, time + offset, meant, f'marked "{marker}"')
