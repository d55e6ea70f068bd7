"""The recordings that a caller gives to a decoder: cutting, checking and joining them."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import mne
from sklearn.pipeline import Pipeline

from mieeg_bench.core.read_options import ReadOptions
from mieeg_bench.core.resources import one_quiet_thread
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.datasets.recordings.markers import list_markers, matches
from mieeg_bench.datasets.recordings.reading import shortlist
from mieeg_bench.datasets.recordings.units import parse_unit
from mieeg_bench.decoder.card import Card
from mieeg_bench.decoder.folder import check_recording
from mieeg_bench.decoder.likeness import check_likeness
from mieeg_bench.decoder.recordings import (
    CutRecording,
    Events,
    Given,
    alignment_of,
    cut_recording,
    features_of,
)
from mieeg_bench.errors import InputError
from mieeg_bench.preprocessing.runs import join_subject, without_dead_runs
from mieeg_bench.preprocessing.settings import is_causal
from mieeg_bench.training.prediction import network_of

Recording: TypeAlias = str | Given

_FEWEST_ALIGNED = 10


def offset_for(
    card: Card,
    offset: float | None,
    has_other_markers: bool = False,
    tell: Callable[[str], None] = print,
) -> float:
    """Return the seconds from a marker to its cue: those given, or else those of the training."""
    if offset is None:
        offset = card.reading.offset
        if offset and has_other_markers:
            tell(f"As in training, a cue is taken {offset:g} s after its marker. See --offset.")
    if not math.isfinite(offset):
        raise InputError(f"--offset is {offset}. Give the seconds from a marker to its cue.")
    return offset


def cut_runs(
    recordings: Recording | Sequence[Recording],
    card: Card,
    events: Events,
    offset: float,
    bads: Sequence[str],
    unit: str | float | None,
    options: ReadOptions,
    is_labelled: bool = False,
) -> list[CutRecording]:
    """Cut one person's recordings, each as `cut_recording` does."""
    volts, given = None if unit is None else parse_unit(unit), named(recordings)
    if len(given) > 1 and options.events_file and "{stem}" not in options.events_file:
        raise InputError("Each recording needs its own --events-file. Write {stem} in it.")
    with one_quiet_thread():
        runs = [
            cut_recording(
                run, name, card, events, offset, bads, volts, for_file(options, run), is_labelled
            )
            for name, run in given
        ]
    return without_dead_runs(runs)


def check_present(keys: Collection[str], *markers: Collection[str]) -> None:
    """Refuse a marker that the caller named, and that is among no run's `markers`."""
    present = set[str]().union(*markers)
    for key in keys:
        if not any(matches(key, marker) for marker in present):
            raise InputError(f'--events: there is no marker "{key}". {list_markers(present)}')


def check_session(
    runs: list[CutRecording], events: Events, card: Card, pipeline: Pipeline
) -> list[str]:
    """Refuse a session that the model cannot take, and return what to know of it."""
    present = {marker for run in runs for marker in run.markers}
    notes = [*_faults(runs), *_check_count(runs, card), *_absent_classes(present, events, card)]
    _check_enough_to_adapt(runs, card, pipeline)
    return notes + [text for run in runs for text in check_likeness(run, card)]


def by_session(runs: list[CutRecording]) -> list[list[CutRecording]]:
    """Group the runs of one day and one folder. Many files state no day, or a made-up one."""
    sessions = defaultdict(list)
    for run in runs:
        sessions[run.day, Path(run.name).absolute().parent].append(run)
    return list(sessions.values())


def join_sessions(sessions: Sequence[list[CutRecording]], card: Card) -> TrialSet:
    """Return the runs of one person's sessions as one set, which is not yet aligned."""
    placed = (
        ({"subject": 0, "session": str(number), "run": run.name}, run)
        for number, runs in enumerate(sessions)
        for run in runs
    )
    return replace(join_subject(placed, "new"), classes=card.classes)


def as_read(trials: TrialSet, card: Card, pipeline: Pipeline) -> TrialSet:
    """Return them aligned, each session by itself, and in the form that the pipeline takes."""
    if alignment := alignment_of(card):
        trials = alignment.apply(trials)
    return trials.with_features(features_of(card, pipeline))


def for_file(options: ReadOptions, recording: Given) -> ReadOptions:
    """Return the options with this recording's own table of events."""
    name = options.events_file or ""
    if "{stem}" not in name or not isinstance(recording, Path):
        return options
    beside = recording.parent / name.replace("{stem}", recording.stem)
    return options.model_copy(update={"events_file": str(beside)})


def listed(value: Any) -> list[Any]:
    """Return none, one or several values as a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]


def named(recordings: Recording | Sequence[Recording]) -> list[tuple[str, Given]]:
    """Return each recording with what messages call it."""
    found: list[tuple[str, Given]] = []
    for number, recording in enumerate(listed(recordings), start=1):
        if isinstance(recording, mne.io.BaseRaw | mne.BaseEpochs):
            found.append((f"recording {number}", recording))
        elif isinstance(recording, str | PathLike):
            found.append((str(recording), check_recording(Path(recording))))
        else:
            raise InputError(
                f"Got {type(recording).__name__}. Pass a path, an `mne.io.Raw`, `mne.Epochs` or a "
                "list of them."
            )
    if not found:
        raise InputError("Got no recording. Pass a path, an `mne.io.Raw` or a list of them.")
    return found


def _faults(runs: list[CutRecording]) -> Iterator[str]:
    for run in runs:
        yield from (f"{run.name}: {text}." for text in run.notes["warnings"])
        if flat := [found["channel"] for found in run.notes["flat"]]:
            yield f"{run.name}: flat channels: {', '.join(flat)}. --bad-channels interpolates."
        for found in run.notes["problems"]:
            if found["channel"] or found["problem"] == "test signal":
                place = ": ".join(filter(None, [run.name, found["channel"]]))
                yield f"{place}: {found['problem']}. {found['detail']}."
        dropped = run.notes["dropped"]
        if dropped and "cue" in dropped[0]:  # windows, which are too many to list
            causes = shortlist(list(dict.fromkeys(lost["reason"] for lost in dropped)), 5)
            yield f"{run.name}: {len(dropped)} windows were dropped: {causes}."
        elif dropped:
            causes = ", ".join(
                lost["reason"]
                if lost["onset"] is None
                else "{onset:.2f} s ({reason})".format(**lost)
                for lost in dropped
            )
            total = len(dropped) + len(run.table)
            yield f"{run.name}: {len(dropped)} of {total} trials were dropped: {causes}."


def _absent_classes(present: set[str], events: Events, card: Card) -> Iterator[str]:
    """Tell if the markers suggest that an alignment lacks a class. One marker may serve for all."""

    def among(markers: set[str], keys: Collection[str]) -> set[str]:
        return {marker for marker in markers if any(matches(key, marker) for key in keys)}

    used = among(present, events)
    by_class = {name: among(used, keys) for name, keys in card.reading.markers.items()}
    absent = [name for name, markers in by_class.items() if not markers]
    if (
        card.preprocessing.align
        and not card.online
        and absent
        and used == set().union(*by_class.values())
    ):
        yield (
            f"By its marker, no trial is {' or '.join(absent)}. If that is so, aligning these "
            "trials erases what marks their class. Give the trials of all classes in one call."
        )


def _check_enough_to_adapt(runs: list[CutRecording], card: Card, pipeline: Pipeline) -> None:
    network, count = network_of(pipeline), sum(len(run.table) for run in runs)
    fewest = min(_FEWEST_ALIGNED, card.training.trials_per_session)
    if network and network.test_access == "unlabelled" and count < fewest:
        raise InputError(
            f"This model adapts to a session's own trials, and only {count} would mislead it. Give "
            f"at least {fewest}, from several runs if need be, or train with `adapt: none`."
        )


def _check_count(runs: list[CutRecording], card: Card) -> list[str]:
    """Refuse too few trials, and return what to know about aligning these."""
    count, usual = sum(len(run.table) for run in runs), card.training.trials_per_session
    if count == 0:
        raise InputError("\n".join([*_faults(runs), "No trial is left. Check these causes."]))
    if card.preprocessing.align is None or card.online:
        return []
    if is_causal(card.preprocessing.align):
        return [
            "Each trial is aligned on itself and those before it, so the first prediction means "
            "little, and the next few are less reliable than later ones."
        ]
    fewest = min(_FEWEST_ALIGNED, usual)
    if count < fewest:
        raise InputError(
            f"This model aligns a session on its own trials, and with only {count} that erases "
            f"what tells the classes apart. Give at least {fewest}, from several runs if need be, "
            "or train without `align`."
        )
    if count < usual / 2:
        return [
            f"Aligned on {count} trials, where a training session had {usual}. "
            "Give all runs of the session together, if there are more."
        ]
    return []
