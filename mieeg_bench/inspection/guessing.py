"""Guessing the parameters that a dataset's files leave open. No other command does."""

import math
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any, Self, cast

import mne

from mieeg_bench.datasets import Recordings
from mieeg_bench.datasets.notes import notes
from mieeg_bench.datasets.recordings.channels import sort_channels
from mieeg_bench.datasets.recordings.contents import Contents
from mieeg_bench.datasets.recordings.formats import TABLES
from mieeg_bench.datasets.recordings.markers import choose_source, find_markers
from mieeg_bench.datasets.recordings.reading import is_fault
from mieeg_bench.datasets.recordings.signal_tables import marker_candidates
from mieeg_bench.datasets.recordings.units import VOLTS
from mieeg_bench.errors import InputError, UnsettledError
from mieeg_bench.inspection.cues import Onsets, class_names, guess_classes, guess_seconds, is_no_cue
from mieeg_bench.inspection.draft import Draft
from mieeg_bench.inspection.survey import name_in_study
from mieeg_bench.signal.amplitude import typical_amplitude

_NO_EVENTS = {"none": "first", "neither": "second"}  # lets a dataset be built to see its markers
_SAMPLED, _MOST_TRIED = 6, 16  # files, and sets of lines
_PLAUSIBLE = (1, 1000)  # µV, with a headset's poor contacts
_ALIKE = 3  # times the size of the other files


@dataclass(frozen=True)
class Guess:
    """A dataset of a study, the lines that were guessed for it, and how well it reads with them."""

    dataset: dict[str, Any]
    reasons: dict[str, str] = field(default_factory=dict)  # by guessed parameter
    n_read: int = 0  # of the sampled files
    errors: tuple[InputError, ...] = ()

    @property
    def parameters(self) -> dict[str, Any]:
        """The dataset's `parameters`."""
        return self.dataset["parameters"]

    @property
    def buildable(self) -> dict[str, Any]:
        """The dataset with placeholder events if it has none, so that its markers can be seen."""
        events = self.parameters.get("events") or _NO_EVENTS
        return self.dataset | {"parameters": self.parameters | {"events": events}}

    @property
    def refusals(self) -> list[UnsettledError]:
        """The errors that one more line would settle."""
        return [error for error in self.errors if isinstance(error, UnsettledError)]

    @property
    def merit(self) -> tuple[int, int, bool]:
        """Of guesses that read nothing, the best has come furthest, and only lacks a line."""
        is_curable = any(refusal.key not in self.reasons for refusal in self.refusals)
        progress = len(self.reasons) if is_curable and not self.n_read else 0
        return self.n_read, progress, bool(self.parameters.get("events"))

    def with_line(self, key: str, value: Any, reason: str) -> Self:
        """Return a copy with one more guessed parameter."""
        dataset = self.dataset | {"parameters": self.parameters | {key: value}}
        return replace(self, dataset=dataset, reasons=self.reasons | {key: reason})


def best_guess(draft: Draft, starts: list[Guess], also: Collection[Path] = ()) -> Guess:
    """Return the lines with which most files can be read, of a sample and these further ones.

    `starts` are the datasets that the files could be. Of equally good guesses, the first wins.
    """
    guesses = []
    with warnings.catch_warnings(action="ignore"), mne.use_log_level("error"):
        for start in starts:
            for guess in islice(_guesses(draft, start, also), _MOST_TRIED):
                if not guess.errors and guess.parameters.get("events"):
                    return guess
                guesses.append(guess)
    return max(guesses, key=lambda guess: guess.merit)


def _guesses(draft: Draft, start: Guess, also: Collection[Path]) -> Iterator[Guess]:
    """Yield the outcome as it is, and then with each value that a reader's refusal offers."""
    guess = _tried(draft, start, also)
    yield guess
    for refusal in guess.refusals:
        values: list[Any] = sorted(refusal.candidates, key=lambda value: is_no_cue(str(value)))
        stated = start.parameters.get(refusal.key)
        if isinstance(stated, dict):  # the onsets' column may be settled, and the labels' not
            values = [stated | value for value in values if not value.keys() & stated.keys()]
        elif stated is not None:
            continue
        for value in values:
            others = ", ".join(str(other) for other in values if other != value)
            reason = "The files do not settle it."
            if others:
                reason += f" It could also be {others}."
            yield from _guesses(draft, start.with_line(refusal.key, value, reason), also)
        if values:
            break


def _tried(draft: Draft, guess: Guess, also: Collection[Path]) -> Guess:
    """Read some files as a study would. Classes and units are guessed on the way."""
    try:
        source = draft.source(guess.buildable)
        dataset = cast(Recordings, source.dataset)
        paths = [path for subject in source.subjects for path in dataset.runs_of(subject)]
        paths = sorted({*paths[:: math.ceil(len(paths) / _SAMPLED)], *set(also) & set(paths)})
        if not guess.parameters.get("events"):
            guess = _with_classes(guess, dataset, paths)
            dataset = cast(Recordings, draft.source(guess.buildable).dataset)
    except InputError as error:
        return replace(guess, errors=(error,))
    errors, sizes, by_size, faulty = [], {}, set[str | None](), []
    for path in paths:
        contents = Contents()
        try:
            raw = dataset.load_run(path, contents, any_size=True)
        except InputError as error:
            errors.append(error)
            continue
        sizes[path] = 1e6 * typical_amplitude(raw.get_data(), raw.info["sfreq"])
        if contents.unit_fault and path not in dataset.units:
            faulty.append(path)
        else:
            taken = re.search(r"values are taken as (\w+)", str(notes(raw)["warnings"]))
            by_size.add(taken and taken[1])
    tables = list(filter(TABLES.fits, sizes))
    if tables and not guess.parameters.get("events") and "reader" not in guess.parameters:
        errors.append(UnsettledError("No cues.", "marker_column", marker_candidates(tables[0])))
    guess = replace(guess, n_read=len(sizes), errors=tuple(errors))
    if not faulty and not draft.is_new:
        return guess
    usual = [size for path, size in sizes.items() if path not in faulty and size > 0]
    units = {name_in_study(path, guess.parameters): _unit(sizes[path], usual) for path in faulty}
    return _with_units(guess, units, by_size)


def _with_classes(guess: Guess, dataset: Recordings, paths: list[Path]) -> Guess:
    sources: dict[str, list[Onsets]] = {}
    for path in paths:
        with suppress(InputError):  # reading it as a run will say why
            recording = dataset.open(path)
            markers = find_markers(recording, sort_channels(recording, {}, (), ()).triggers)
            for source, onsets in choose_source(markers, {}, dataset.options).items():
                sources.setdefault(source, []).append(onsets)
    for source in sorted(sources, key=is_no_cue):
        files = sources[source]
        classes = guess_classes(files)
        if guess.dataset["name"] == "Epoched":
            labels = {label for onsets in files for label in onsets}
            classes = sorted(label for label in labels if not is_fault(label))
        elif classes and "interval" not in guess.parameters:
            reason = "Seconds from the cue. They end before the next cue; imagery may end sooner."
            guess = guess.with_line("interval", [0, guess_seconds(files, classes)], reason)
        if len(classes) > 1:
            reason = "These markers look like cues. Check them, and name each class, as left_hand."
            return guess.with_line("events", class_names(classes), reason)
    return guess


def _unit(size: float, usual: list[float]) -> str | None:
    """Return the unit in which numbers of this size resemble the other files, or else EEG."""
    least, most = (median(usual) / _ALIKE, median(usual) * _ALIKE) if usual else _PLAUSIBLE
    return next((unit for unit, volts in VOLTS.items() if least < 1e6 * volts * size <= most), None)


def _with_units(guess: Guess, units: dict[str, str | None], of_others: set[str | None]) -> Guess:
    """`units` are those of the files that a study would refuse. None is no guess."""
    reason = "From the size of the numbers. The amplifier's manual has the true one."
    stated, every = guess.parameters.get("unit"), {*units.values(), *of_others}
    if not stated and len(every) == 1 and all(every):
        return guess.with_line("unit", every.pop(), reason)
    found = {name: unit for name, unit in units.items() if unit}
    if found:
        return guess.with_line("unit", (stated or {}) | found, reason)
    return guess
