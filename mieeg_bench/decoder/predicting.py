"""A saved decoder, loaded and applied to new recordings."""

import math
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import mne
import pandas as pd
from sklearn.pipeline import Pipeline

from mieeg_bench.core.digests import library_versions
from mieeg_bench.core.read_options import ReadOptions
from mieeg_bench.core.resources import one_quiet_thread
from mieeg_bench.datasets.recordings.markers import list_markers, matches
from mieeg_bench.datasets.recordings.units import parse_unit
from mieeg_bench.decoder.card import Card
from mieeg_bench.decoder.folder import check_recording, read_card
from mieeg_bench.decoder.likeness import check_likeness
from mieeg_bench.decoder.recordings import (
    CutRecording,
    Events,
    Given,
    alignment_of,
    cut_recording,
    features_of,
    given_options,
    open_for_model,
)
from mieeg_bench.decoder.streaming import Stream, replay, unrecorded
from mieeg_bench.errors import InputError, blaming
from mieeg_bench.preprocessing.cleaning import in_one_line
from mieeg_bench.preprocessing.runs import join_subject, without_dead_runs
from mieeg_bench.preprocessing.settings import is_causal
from mieeg_bench.store.models import load_model
from mieeg_bench.training.prediction import network_of, predict

Recording: TypeAlias = str | Given

_FEWEST_ALIGNED = 10


def load_decoder(folder: str | Path, trusted: Collection[str] = ()) -> "Decoder":
    """Load what `mieeg-bench train` saved. No code that the folder names is run.

    A class outside the known libraries is imported only if `trusted` lists it as `module.Class`.
    """
    card = read_card(folder)
    try:
        trusted = _listed(trusted)
        return Decoder(card, load_model(Path(folder).expanduser(), trusted), trusted)
    except InputError:
        raise
    except Exception as error:  # the files are whole, so the libraries are the likely cause
        changed = [
            f"{name} {old}" for name, old in card.versions.items() - library_versions().items()
        ]
        cure = f"Install {', '.join(sorted(changed))}, or train" if changed else "Train"
        raise InputError(
            f"Cannot load {folder}: {type(error).__name__}: {error}. {cure} the model again."
        ) from error


def _warn(text: str) -> None:
    warnings.warn(text, stacklevel=3)


@dataclass(frozen=True)
class Decoder:
    """A fitted pipeline, and the card that says how its trials are made."""

    card: Card
    pipeline: Pipeline
    trusted: Collection[str] = ()  # what it may import

    @property
    def members(self) -> list[tuple[float, Pipeline]]:
        """The pipelines whose probabilities are mixed, each with its share."""
        return [(1.0, self.pipeline)]

    def predict(
        self,
        recordings: Recording | Sequence[Recording],
        events: str | int | Sequence[str | int] | None = None,
        offset: float | None = None,
        bad_channels: str | Sequence[str] | None = None,
        tell: Callable[[str], None] = _warn,
        unit: str | float | None = None,
        **about_files: Any,
    ) -> pd.DataFrame:
        """Return `onset`, `predicted` and `p_<class>` for each trial.

        Trials that come already cut have their position `trial`, from 0, in place of `onset`.

        Parameters
        ----------
        recordings : a path, a `Raw` or `Epochs`, which are left as they are. Several are the runs
            of one session in their order, and add the column `recording`.
        events : the markers of the trials. By default those of the training data.
        offset : seconds from a marker to its cue. By default as in training.
        bad_channels : channels to interpolate.
        tell : receives notes, as on dropped trials. By default they are warnings.
        unit : of the recordings' numbers, if they state none or a wrong one: V, mV, uV, nV or a
            number of microvolts.
        about_files : what the files leave unsaid, as `Recordings` and `Epoched` take it, such as
            `channel_names`, `sfreq`, `events_file` or `marker_stream`. By default as in training.
        """
        card, keys = self.card, [str(key) for key in _listed(events)]
        if card.online is not None:
            raise InputError("This model decodes sliding windows, and needs no cue. Use `replay`.")
        if offset is None:
            offset = card.reading.offset
            if offset and keys:
                tell(f"As in training, a cue is taken {offset:g} s after its marker. See --offset.")
        if not math.isfinite(offset):
            raise InputError(f"--offset is {offset}. Give the seconds from a marker to its cue.")
        groups = [[key] for key in keys] or card.reading.markers.values()
        markers = {key: "/".join(group) for group in groups for key in group}
        volts = None if unit is None else parse_unit(unit)
        options, bads = self._options(about_files), _listed(bad_channels)
        named = _named(recordings)
        if len(named) > 1 and options.events_file and "{stem}" not in options.events_file:
            raise InputError("Each recording needs its own --events-file. Write {stem} in it.")
        with one_quiet_thread():
            runs = [
                cut_recording(
                    run, name, card, markers, offset, bads, volts, _for_file(options, run)
                )
                for name, run in named
            ]
        runs = without_dead_runs(runs)
        present = {marker for run in runs for marker in run.markers}
        for key in keys:
            if not any(matches(key, marker) for marker in present):
                raise InputError(f'--events: there is no marker "{key}". {list_markers(present)}')
        notes = *_faults(runs), *_check_count(runs, card), *_absent_classes(present, markers, card)
        _check_enough_to_adapt(runs, card, self.pipeline)
        unlike = [text for run in runs for text in check_likeness(run, card)]
        for text in (*notes, *unlike):
            tell(text)

        with one_quiet_thread():
            return self._decode([run for run in runs if run.trials is not None], len(runs) > 1)

    def _decode(self, runs: list[CutRecording], names_them: bool) -> pd.DataFrame:
        """Return the table of `predict` for the runs of one session."""
        card = self.card
        placed = (({"subject": 0, "session": "0", "run": run.name}, run) for run in runs)
        session = join_subject(placed, "new")
        if alignment := alignment_of(card):
            session = alignment.apply(session)
        session = session.with_features(features_of(card, self.pipeline))
        table = predict(self.pipeline, replace(session, classes=card.classes), card.handover)
        columns = ["recording", "onset", "predicted", *(f"p_{name}" for name in card.classes)]
        if all(run.cues is not None for run in runs):
            cues: Any = {run.name: run.cues for run in runs}
            places = zip(table["run"], table["onset"], strict=True)
            table["trial"] = [abs(cues[run] - at).argmin() for run, at in places]
            columns[1] = "trial"
        if not names_them:
            columns.remove("recording")
        table = table.rename(columns={"run": "recording"})[columns]
        table.attrs["read"] = in_one_line(session.notes, session.info.ch_names)
        return table

    def stream(
        self, ch_names: Sequence[str], sfreq: float, bad_channels: str | Sequence[str] | None = None
    ) -> Stream:
        """Start decoding a signal with these channels and this rate. It needs an online model."""
        return Stream(self.card, self.pipeline, unrecorded(ch_names, sfreq), _listed(bad_channels))

    def replay(
        self,
        recording: Recording,
        bad_channels: str | Sequence[str] | None = None,
        unit: str | float | None = None,
        **about_file: Any,
    ) -> pd.DataFrame:
        """Return the rows that `Stream.push` gives for a whole recording, which needs no markers.

        The arguments are those of `predict`. A file in one of MNE's formats is read piece by piece.
        """
        (name, given), *others = _named(recording)
        if others:
            raise InputError("Each recording is a stream of its own. Replay one at a time.")
        options = self._options(about_file)
        as_trained = self.card.reading.unit if isinstance(given, Path) else None
        volts = parse_unit(unit) if unit else as_trained
        with one_quiet_thread():
            source = open_for_model(given, self.card, {}, options)
            with blaming(name):
                return replay(self.card, self.pipeline, source, _listed(bad_channels), volts)

    def _options(self, about_files: dict[str, Any]) -> ReadOptions:
        reader = self.card.reading.options.reader
        if reader in self.trusted and about_files.get("reader") is None:
            about_files["reader"] = reader
        return given_options(about_files)


def _for_file(options: ReadOptions, recording: Given) -> ReadOptions:
    name = options.events_file or ""
    if "{stem}" not in name or not isinstance(recording, Path):
        return options
    beside = recording.parent / name.replace("{stem}", recording.stem)
    return options.model_copy(update={"events_file": str(beside)})


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]


def _named(recordings: Recording | Sequence[Recording]) -> list[tuple[str, Given]]:
    named: list[tuple[str, Given]] = []
    for number, recording in enumerate(_listed(recordings), start=1):
        if isinstance(recording, mne.io.BaseRaw | mne.BaseEpochs):
            named.append((f"recording {number}", recording))
        elif isinstance(recording, str | PathLike):
            named.append((str(recording), check_recording(Path(recording))))
        else:
            raise InputError(
                f"Got {type(recording).__name__}. Pass a path, an `mne.io.Raw`, `mne.Epochs` or a "
                "list of them."
            )
    if not named:
        raise InputError("Got no recording. Pass a path, an `mne.io.Raw` or a list of them.")
    return named


def _faults(runs: list[CutRecording]) -> Iterator[str]:
    for run in runs:
        yield from (f"{run.name}: {text}." for text in run.notes["warnings"])
        if flat := [found["channel"] for found in run.notes["flat"]]:
            yield f"{run.name}: flat channels: {', '.join(flat)}. --bad-channels interpolates."
        for found in run.notes["problems"]:
            if found["channel"] or found["problem"] == "test signal":
                place = ": ".join(filter(None, [run.name, found["channel"]]))
                yield f"{place}: {found['problem']}. {found['detail']}."
        if dropped := run.notes["dropped"]:
            listed = ", ".join(
                lost["reason"]
                if lost["onset"] is None
                else "{onset:.2f} s ({reason})".format(**lost)
                for lost in dropped
            )
            total = len(dropped) + len(run.table)
            yield f"{run.name}: {len(dropped)} of {total} trials were dropped: {listed}."


def _absent_classes(present: set[str], events: Events, card: Card) -> Iterator[str]:
    """Tell if the markers suggest that an alignment lacks a class. One marker may serve for all."""

    def among(markers: set[str], keys: Collection[str]) -> set[str]:
        return {marker for marker in markers if any(matches(key, marker) for key in keys)}

    used = among(present, events)
    by_class = {name: among(used, keys) for name, keys in card.reading.markers.items()}
    absent = [name for name, markers in by_class.items() if not markers]
    if card.preprocessing.align and absent and used == set().union(*by_class.values()):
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
    if card.preprocessing.align is None:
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
