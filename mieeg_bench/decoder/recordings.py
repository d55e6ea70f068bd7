"""From a new recording to plain trials, through the steps that made the training trials."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import mne
import numpy as np

from mieeg_bench.core.read_options import ReadOptions
from mieeg_bench.core.schema import validate
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.datasets.notes import Notes, notes
from mieeg_bench.datasets.recordings.assembling import assemble
from mieeg_bench.datasets.recordings.channels import names_electrodes, with_names
from mieeg_bench.datasets.recordings.epochs import UNLABELLED, from_epochs
from mieeg_bench.datasets.recordings.finding import bids_root_of
from mieeg_bench.datasets.recordings.formats import open_recording
from mieeg_bench.datasets.recordings.markers import describe_source, list_markers, note_near_misses
from mieeg_bench.datasets.recordings.readers import Reader, reader_name
from mieeg_bench.datasets.recordings.reading import BREAK, Recording
from mieeg_bench.datasets.recordings.units import UnitError, check_possible
from mieeg_bench.decoder.card import Card
from mieeg_bench.decoder.earlier_formats import (
    LAST_TO_GUESS,
    open_unless_in_doubt,
    unit_of_format_1,
)
from mieeg_bench.decoder.matching import CUE, match_channels, match_cues, read_markers
from mieeg_bench.errors import InputError, blaming
from mieeg_bench.preprocessing.preprocessor import Preprocessor

Groups = Sequence[Sequence[str]]
Given: TypeAlias = Path | mne.io.BaseRaw | mne.BaseEpochs

_RESAMPLED = " If the trigger has a rate of its own, pass the file's path: a Raw has resampled it."
UNIT_ADVICE = "State the unit of its numbers with --unit, such as `--unit uV`."


@dataclass(frozen=True)
class CutRecording:
    """A recording's trials, and what was noted in it."""

    name: str
    trials: TrialSet | None
    notes: Notes
    markers: set[str]
    cues: np.ndarray | None = None  # of trials that came already cut, whose onsets mean nothing


def preprocessor_of(card: Card, offset: float, bads: Sequence[str] = ()) -> Preprocessor:
    """Return the steps of the training, for markers that come `offset` s before their cue."""
    settings = card.preprocessing.changed(classes=[CUE], bad_channels={"all": list(bads)})
    return Preprocessor(settings, {CUE: 1}, (offset, offset + max(settings.tmax or 0, 0)))


def cut_recording(
    recording: Given,
    name: str,
    card: Card,
    groups: Groups,
    offset: float,
    bad_channels: Sequence[str],
    unit: float | None,
    options: ReadOptions,
) -> CutRecording:
    source = open_for_model(recording, card, groups, options)
    markers = read_markers(source, card)
    present = {marker for found in markers.values() for marker in found}
    if source.epoch and UNLABELLED in present:
        groups = [[UNLABELLED]]
    with blaming(name):
        labels, bads = match_channels(source, card, bad_channels)
        cues, markers = match_cues(markers, groups, card, options)
        cue_source = describe_source(markers)
        if not cues and card.reading.file_is_trial and not source.epoch:
            cues, cue_source = [(0.0, CUE)], "the start of each file"
        if not cues:
            raise InputError(
                f"it has none of the markers {', '.join(key for keys in groups for key in keys)}. "
                f"{list_markers(present)} Name those of the trials with --events, or a table of "
                "them with --events-file." + _RESAMPLED * (source.path is None)
            )
        as_trained = ""
        if unit is None and isinstance(recording, Path) and card.reading.unit:
            unit, as_trained = card.reading.unit, "It was read in the training files' unit. "
        if unit is None and card.format == 1:
            unit = unit_of_format_1(source, labels)
        try:
            raw = assemble(source, labels, cues, offset, unit, cue_source)
            _check_size(raw, card.format == 1 and bool(unit or card.preprocessing.align))
        except UnitError as error:
            raise InputError(f"{error} {as_trained}{UNIT_ADVICE}") from None
    note_near_misses(raw, markers, {key: CUE for keys in groups for key in keys}, offset)
    preprocessor = preprocessor_of(card, offset, bads)
    if not len(raw.annotations) or (epochs := preprocessor.epochs(raw)) is None:
        return CutRecording(name, None, notes(raw), present)
    place = {"subject": 0, "session": "0", "run": name}
    trials = (
        preprocessor.join([(place, preprocessor.as_run(epochs))], "new") if len(epochs) else None
    )
    every = source.annotations["onset"][source.annotations["text"] != BREAK].unique()
    return CutRecording(
        name, trials, notes(epochs), present, every + offset if source.epoch else None
    )


def _check_size(raw: mne.io.BaseRaw, may_suit_the_model: bool) -> None:
    try:
        check_possible(raw.get_data(), raw.info["sfreq"])
    except UnitError as error:
        if not may_suit_the_model:
            raise
        notes(raw)["warnings"].append(
            f"As this model reads it, {error} That does no harm if the model aligns, or was "
            "trained on such files. Otherwise give the true unit with --unit"
        )


def given_options(about_files: Mapping[str, Any]) -> ReadOptions:
    """Return what a caller says of some files, whose `reader` may be a function."""
    if callable(reader := about_files.get("reader")):
        about_files = {**about_files, "reader": reader_name(reader)}
    return validate(dict(about_files), ReadOptions)


def reader_in(given: ReadOptions) -> Reader | None:
    """Import the reader that a caller names. One that only a model names is not imported."""
    return Reader.of(given.reader) if given.reader else None


def open_for_model(
    recording: Given, card: Card, groups: Groups | None, options: ReadOptions
) -> Recording:
    """Read as `options` say, and otherwise as in training.

    BIDS sidecars count if they did then, or if the file itself has none of the markers.
    """
    reading = card.reading
    merged = reading.options_with(options)
    if isinstance(recording, mne.BaseEpochs):
        source = with_names(from_epochs(recording.copy(), options), merged.channel_names)
    elif isinstance(recording, mne.io.BaseRaw):
        source = with_names(Recording.of(recording), merged.channel_names)
    else:
        keys = [key for group in groups or () for key in group]
        root, reader = bids_root_of(recording.absolute()), reader_in(options)
        uses_sidecars = root is not None and reading.bids
        if not uses_sidecars:
            open_with = partial(open_recording, recording, keys=keys, reader=reader)
            if card.format <= LAST_TO_GUESS:
                source = open_unless_in_doubt(open_with, merged, keys)
            else:
                source = open_with(merged)
            if root and groups:
                uses_sidecars = not match_cues(read_markers(source, card), groups, card, options)[0]
        if uses_sidecars:
            source = open_recording(recording.absolute(), merged, keys, root, reader)
    for name, own in source.in_file.items():
        then = getattr(reading.options, name)
        if getattr(options, name) is None and not (
            own is None or then is None or np.isclose(own, then, 0.02, 0.01)
        ):
            raise InputError(
                f"{source.path or 'It'} gives `{name}` as {own:g}, and the training files were "
                f"read with {then:g}. State the right one with --{name}."
            )
    if reading.options.channel_names and not names_electrodes(source):
        source = with_names(source, options.channel_names or reading.options.channel_names)
    return source
