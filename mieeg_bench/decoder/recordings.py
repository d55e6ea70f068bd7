"""From a new recording to plain trials, through the steps that made the training trials."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import mne
import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from mieeg_bench.core.read_options import ReadOptions
from mieeg_bench.core.schema import validate
from mieeg_bench.core.trials import Features
from mieeg_bench.datasets.notes import notes
from mieeg_bench.datasets.recordings.assembling import assemble
from mieeg_bench.datasets.recordings.channels import (
    clean_label,
    is_like_a_trigger,
    name_channels,
    names_electrodes,
    with_names,
)
from mieeg_bench.datasets.recordings.epochs import UNLABELLED, from_epochs
from mieeg_bench.datasets.recordings.finding import bids_root_of
from mieeg_bench.datasets.recordings.formats import open_recording
from mieeg_bench.datasets.recordings.markers import (
    Markers,
    choose_source,
    describe_source,
    find_cues,
    find_markers,
    list_markers,
    note_near_misses,
)
from mieeg_bench.datasets.recordings.readers import Reader, reader_name
from mieeg_bench.datasets.recordings.reading import BREAK, Recording
from mieeg_bench.datasets.recordings.units import UnitError, check_possible
from mieeg_bench.decoder.card import Card
from mieeg_bench.decoder.earlier_formats import (
    LAST_TO_GUESS,
    annotations_first,
    open_unless_in_doubt,
    unit_of_format_1,
)
from mieeg_bench.errors import InputError, blaming, did_you_mean
from mieeg_bench.preprocessing.alignment import Alignment
from mieeg_bench.preprocessing.preprocessor import Preprocessor
from mieeg_bench.preprocessing.runs import CutRun
from mieeg_bench.signal.filter_bank import FilterBank

Events = dict[str, str]  # the markers of trials. Those with one value are looked up as one class
Given: TypeAlias = Path | mne.io.BaseRaw | mne.BaseEpochs

_RESAMPLED = " If the trigger has a rate of its own, pass the file's path: a Raw has resampled it."
UNIT_ADVICE = "State the unit of its numbers with --unit, such as `--unit uV`."
CUE = "cue"  # every trial gets this one label, so that no class can reach a prediction


@dataclass(frozen=True)
class CutRecording(CutRun):
    """A new recording's trials, with all markers that it has."""

    name: str
    markers: set[str]
    cues: np.ndarray | None  # of trials that came already cut, whose onsets mean nothing
    day: date | None  # of the recording, if it says


def preprocessor_of(
    card: Card, offset: float, bads: Sequence[str] = (), classes: Sequence[str] = (CUE,)
) -> Preprocessor:
    """Return the steps of the training, for markers that come `offset` s before their cue."""
    settings = card.preprocessing.changed(classes=list(classes), bad_channels={"all": list(bads)})
    codes = {name: code for code, name in enumerate(classes, start=1)}
    interval = offset, offset + max(settings.tmax or 0, 0)
    return Preprocessor(settings, codes, interval).sliding(card.online)


def alignment_of(card: Card) -> Alignment | None:
    """Return how the pipeline's trials, windows or features are aligned."""
    settings = card.preprocessing
    return Alignment.of(settings.align, settings.centres_features, card.online)


def features_of(card: Card, pipeline: Pipeline) -> Features | None:
    """Return the form that the pipeline cannot make itself: a filter bank, or centred features."""
    if card.preprocessing.centres_features:
        return pipeline[-1].info_.features
    bands = card.preprocessing.filter_bank
    return None if bands is None else FilterBank(tuple(bands))


def cut_recording(
    recording: Given,
    name: str,
    card: Card,
    events: Events,
    offset: float,
    bad_channels: Sequence[str],
    unit: float | None,
    options: ReadOptions,
    is_labelled: bool = False,
) -> CutRecording:
    """Cut a trial at each marker of `events`, `offset` s before its cue. `unit` is in volts.

    If it `is_labelled`, the values of `events` are the trials' classes. An online model's
    recording is cut into windows.
    """
    source = open_for_model(recording, card, events, options)
    markers = read_markers(source, card)
    present = {marker for found in markers.values() for marker in found}
    if source.epoch and UNLABELLED in present and not is_labelled:
        events = {UNLABELLED: UNLABELLED}
    with blaming(name):
        if source.epoch and card.online:
            raise InputError("it holds cut trials. An online model needs whole recordings.")
        labels, bads = match_channels(source, card, bad_channels)
        cues, markers = match_cues(markers, events, card, options)
        cue_source = describe_source(markers)
        if not is_labelled:
            cues, events = [(time, CUE) for time, _ in cues], dict.fromkeys(events, CUE)
        if not cues and card.reading.file_is_trial and not (source.epoch or is_labelled):
            cues, cue_source = [(0.0, CUE)], "the start of each file"
        if not cues:
            raise InputError(
                f"it has none of the markers {', '.join(events)}. "
                f"{list_markers(present)} Name those of the trials with --events, or a table of "
                "them with --events-file." + ("" if source.path else _RESAMPLED)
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
    note_near_misses(raw, markers, events, offset)
    preprocessor = preprocessor_of(card, offset, bads, sorted(set(events.values())))
    epochs = preprocessor.epochs(raw) if len(raw.annotations) else None
    run = (
        CutRun(pd.DataFrame(), None, notes(raw)) if epochs is None else preprocessor.as_run(epochs)
    )
    onsets = source.annotations["onset"][source.annotations["text"] != BREAK].unique()
    started = source.raw.info["meas_date"]
    return CutRecording(
        **vars(run),
        name=name,
        markers=present,
        cues=onsets + offset if source.epoch else None,
        day=started.date() if started else None,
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
    given = dict(about_files)
    if callable(given.get("reader")):
        given["reader"] = reader_name(given["reader"])
    return validate(given, ReadOptions)


def reader_in(given: ReadOptions) -> Reader | None:
    """Import the reader that a caller names. One that only a model names is not imported."""
    return Reader.of(given.reader) if given.reader else None


def open_for_model(recording: Given, card: Card, events: Events, options: ReadOptions) -> Recording:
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
        keys = list(events)
        root, reader = bids_root_of(recording.absolute()), reader_in(options)
        uses_sidecars = root is not None and reading.bids
        if not uses_sidecars:
            open_with = partial(open_recording, recording, keys=keys, reader=reader)
            if card.format <= LAST_TO_GUESS:
                source = open_unless_in_doubt(open_with, merged, keys)
            else:
                source = open_with(merged)
            if root and events:
                uses_sidecars = not match_cues(read_markers(source, card), events, card, options)[0]
        if uses_sidecars:
            source = open_recording(recording.absolute(), merged, keys, root, reader)
    for name, now in source.in_file.items():
        then = getattr(reading.options, name)
        if now is None or then is None or getattr(options, name) is not None:
            continue
        if not np.isclose(now, then, 0.02, 0.01):
            raise InputError(
                f"{source.path or 'It'} gives `{name}` as {now:g}, and the training files were "
                f"read with {then:g}. State the right one with --{name}."
            )
    if reading.options.channel_names and not names_electrodes(source):
        source = with_names(source, options.channel_names or reading.options.channel_names)
    return source


def match_channels(
    source: Recording, card: Card, bad_channels: Sequence[str]
) -> tuple[dict[str, str], list[str]]:
    """Return the label of each channel to read by its name, and the names to interpolate."""
    settings, reading = card.preprocessing, card.reading
    channels, sites = settings.channels or [], settings.reference_sites
    names = {_key(name): name for name in (*(settings.montage or channels), *sites)}
    present = defaultdict(list)
    for label, name, kind in name_channels(source, reading.rename, reading.exclude):
        present[_key(name)].append(label)
        if kind == "eeg" and bad_channels and settings.montage is None:
            names.setdefault(_key(name), name)  # an interpolation draws on the whole cap

    if missing := [name for key, name in names.items() if key not in present]:
        behind = set(missing) - set(channels)
        why = " The model's reference or interpolation needs some of them." if behind else ""
        raise InputError(
            f"it lacks {len(missing)} of the model's {len(names)} channels: {', '.join(missing)}."
            f"{why} Rename them, give --channel-names, or train on channels that it has: "
            f"{', '.join(source.raw.ch_names)}."
        )
    for key, name in names.items():
        if len(present[key]) > 1:
            raise InputError(f"{' and '.join(present[key])} both stand for {name}. Remove one.")
    for name in bad_channels:
        if _key(name) not in names:
            raise InputError(
                f'--bad-channels: the model reads no channel "{name}" from it. '
                f"{did_you_mean(name, names.values())}"
            )
    labels = {name: present[key][0] for key, name in names.items()}
    bads = sorted({*settings.bad_for_all, *(names[_key(name)] for name in bad_channels)})
    marked = [name for name in (*channels, *sites) if labels[name] in source.raw.info["bads"]]
    if marked and not bads:
        raise InputError(
            f"it marks {', '.join(marked)} as bad. "
            f"Interpolate with --bad-channels {','.join(marked)}."
        )
    return labels, bads


def _key(name: str) -> str:
    return clean_label(name).lower()


def read_markers(source: Recording, card: Card) -> Markers:
    """Return the markers of every source. Earlier releases knew a trigger by a part of its name."""
    channels = name_channels(source, card.reading.rename, card.reading.exclude)
    by_part = card.format <= LAST_TO_GUESS and not source.epoch
    triggers = [
        label
        for label, name, kind in channels
        if kind == "trigger" or (by_part and kind == "other" and is_like_a_trigger(name))
    ]
    return find_markers(source, triggers)


def match_cues(
    markers: Markers, events: Events, card: Card, options: ReadOptions
) -> tuple[list[tuple[float, str]], Markers]:
    """Return the cues and their one source."""
    options = card.reading.options_with(options)
    if card.format <= LAST_TO_GUESS and options.marker_column is None:
        markers = annotations_first(markers, events)
    chosen = choose_source(markers, events, options)
    return find_cues(chosen, events), chosen
