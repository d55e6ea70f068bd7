"""From a file's markers to the cues of each class, which all come from one source.

A source is the file's annotations, a trigger channel, a table's column, an XDF stream, or a table
of events. Sources are never merged: a second one may hold responses under the cues' codes.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping

import mne
import numpy as np
import yaml

from mieeg_bench.core.read_options import ReadOptions, study_line
from mieeg_bench.datasets.notes import note_lost, notes
from mieeg_bench.datasets.recordings.reading import EVENTS_TABLE, Cues, Recording, shortlist
from mieeg_bench.datasets.recordings.triggers import code_onsets
from mieeg_bench.errors import InputError, UnsettledError

# The seconds at which each marker occurs, by source. A trigger channel goes by its label, the
# annotations by "", and any other source as in `Recording.annotations`.
Markers = dict[str, dict[str, np.ndarray]]

_ANNOTATIONS = "annotations"  # as a `marker_column`, it selects them
_SAME_CUE = 0.25  # seconds between two records of one cue


def find_markers(recording: Recording, triggers: list[str]) -> Markers:
    """Return the markers of every source. `triggers` are the labels of the trigger channels."""
    markers: Markers = {"": {}}
    for (source, text), rows in recording.annotations.groupby(["source", "text"], sort=False):
        markers.setdefault(str(source), {})[str(text)] = rows["onset"].to_numpy(float)
    for label in triggers:
        codes = code_onsets(recording, label)
        if codes is not None:
            markers[label] = codes
    return markers


def choose_source(
    markers: Markers, events: Mapping[str, str], options: ReadOptions | None = None
) -> Markers:
    """Keep the one source of the cues, or those that are in question if none holds a cue.

    Several may hold them if they give the same cues. Otherwise the user must name one.
    """
    markers = _named_sources(markers, options or ReadOptions())
    cues = _cues_by_source(markers, events)
    if not cues:
        return markers
    if EVENTS_TABLE in cues:  # it was written to say where the trials are
        return {EVENTS_TABLE: markers[EVENTS_TABLE]}
    # Only a stream can have cues from before the first sample, which must be listed as lost.
    fullest = max(cues, key=lambda source: len(cues[source]))
    if not all(_are_same(cues[fullest], other) for other in cues.values()):
        raise _several_sources(cues)
    return {fullest: markers[fullest]}


def find_cues(markers: Markers, events: Mapping[str, str]) -> Cues:
    """Return the time and the class of each cue. `events` has the class of each key."""
    return next(iter(_cues_by_source(choose_source(markers, events), events).values()), [])


def describe_source(chosen: Markers) -> str:
    """Say where the cues come from, as `the trigger channel "Status"`, after `choose_source`."""
    return " or ".join(map(_in_words, chosen))


def _named_sources(markers: Markers, options: ReadOptions) -> Markers:
    """The readers of tables and XDF return only the source that is named. Others return all."""
    column = "" if options.marker_column == _ANNOTATIONS else options.marker_column
    if column in markers:
        return {column: markers[column]}
    if column or options.marker_stream:
        named = {s: found for s, found in markers.items() if _is_line(s) or s == EVENTS_TABLE}
        return named or markers
    return markers


def _cues_by_source(markers: Markers, events: Mapping[str, str]) -> dict[str, Cues]:
    wanted = (
        (name, *found) for key, name in events.items() for found in markers_of_key(key, markers)
    )
    cues: dict[str, Cues] = {source: [] for source in markers}
    for name, source, marker in dict.fromkeys(wanted):
        cues[source] += [(time, name) for time in markers[source][marker].tolist()]
    return {source: found for source, found in cues.items() if found}


def _are_same(first: Cues, second: Cues) -> bool:
    """Cues before the first sample, or at no known time, give no trial and are not compared."""
    ones, others = (
        sorted({(name, time) for time, name in cues if time >= 0}) for cues in (first, second)
    )
    return len(ones) == len(others) and all(
        name == other_name and math.isclose(time, other_time, abs_tol=_SAME_CUE)
        for (name, time), (other_name, other_time) in zip(ones, others, strict=True)
    )


def _several_sources(cues: Mapping[str, Cues]) -> UnsettledError:
    choices, settings = [], []
    is_one_stream = len({source.partition("\n")[0] for source in cues}) == 1
    for source, found in cues.items():
        counts = ", ".join(f"{n} {name}" for name, n in Counter(c for _, c in found).items())
        times = [time for time, _ in found if 0 <= time < np.inf]
        start = f", from {min(times):.2f} s" if times else ""
        lines = source if _is_line(source) else study_line("marker_column", source or _ANNOTATIONS)
        quoted = lines.rpartition("\n")[2] if is_one_stream else lines.replace("\n", "` with `")
        choices.append(f"`{quoted}` for {_in_words(source)} ({counts}{start})")
        settings.append(yaml.safe_load(lines))
    streams = {setting.get("marker_stream") for setting in settings}
    key = "marker_stream" if len(streams) > 1 else "marker_column"
    return UnsettledError(
        "several sources hold the markers of the events, and give different cues. "
        f"Name the one that has the cues: {', or '.join(choices)}.",
        key,
        dict.fromkeys(setting[key] for setting in settings if key in setting),
    )


def _is_line(source: str) -> bool:
    return re.match(r"marker_(stream|column): ", source) is not None


def _in_words(source: str) -> str:
    if _is_line(source):
        parts = reversed(yaml.safe_load(source).items())
        return " of ".join(f'the {key.removeprefix("marker_")} "{name}"' for key, name in parts)
    if source.startswith("the "):  # a reader's words for a source that no line selects
        return source
    known = {"": "the annotations", EVENTS_TABLE: "the table of events"}
    return known.get(source, f'the trigger channel "{source}"')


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
    """Return the refusal of a key that stands for all these markers."""
    return InputError(
        f'"{key}" can stand for several markers. {list_markers(markers)} Name in full each one '
        "that starts a trial, or leave out a file that has none of those."
    )


def list_markers(markers: Iterable[str]) -> str:
    """Return a sentence that lists them, the shortest first."""
    names = [f'"{marker}"' for marker in sorted(markers, key=lambda m: (len(m), m))]
    return f"Markers found: {shortlist(names, 40) or 'none'}."


def _plain(text: str) -> str:
    text = "".join(text.split())
    number = re.fullmatch(r"(\d+)(\.0*)?", text)
    return str(int(number[1])) if number else text


def markers_of_key(key: str, markers: Markers) -> Iterator[tuple[str, str]]:
    """Yield the source and text of the markers that a key stands for. An exact match wins."""
    is_whole = any(meaning(key) in map(meaning, texts) for texts in markers.values())
    for source, texts in markers.items():
        found = [
            m for m in texts if matches(key, m) and (not is_whole or meaning(m) == meaning(key))
        ]
        found = [marker for marker in found if _plain(marker) == _plain(key)] or found
        if len(set(map(_plain, found))) > 1:
            raise ambiguous(key, found)
        yield from ((source, marker) for marker in found)


def note_near_misses(
    raw: mne.io.BaseRaw, markers: Markers, events: Mapping[str, str], offset: float
) -> None:
    """Note the trials lost to a marker that differs in case, punctuation or a joined code."""

    def letters(text: str) -> str:
        return re.sub(r"[\W_]", "", text).casefold()

    words = {}
    for key, name in events.items():
        in_latin_1 = key.encode("latin1", "replace").decode("utf-8", "backslashreplace")
        for text in (in_latin_1, key, *(marker for _, marker in markers_of_key(key, markers))):
            if re.search(r"[^\W\d_]", key) and letters(text):
                words[letters(text)] = name
    for marker, times in (item for found in markers.values() for item in found.items()):
        nearest = words.get(letters(marker)) or words.get(letters(meaning(marker)))
        if re.fullmatch(r"\d+([:;|+]\d+)+", marker):  # codes that fell on one sample
            nearest = next(filter(None, map(events.get, re.findall(r"\d+", marker))), None)
        if nearest and not any(matches(key, marker) for key in events):
            notes(raw)["warnings"].append(
                f'The marker "{marker}" is nearly one of the events, but gives no trial. '
                "If it should, add it to them"
            )
            for time in times.tolist():
                note_lost(raw, time + offset, nearest, f'marked "{marker}"')
