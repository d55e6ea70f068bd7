"""A saved decoder, loaded and applied to new recordings."""

import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from sklearn.pipeline import Pipeline

from mieeg_bench.core.digests import library_versions
from mieeg_bench.core.read_options import ReadOptions
from mieeg_bench.core.resources import one_quiet_thread
from mieeg_bench.datasets.recordings.units import parse_unit
from mieeg_bench.decoder.card import Card
from mieeg_bench.decoder.folder import PERSONAL, read_card
from mieeg_bench.decoder.labels import Labels, labels_for
from mieeg_bench.decoder.recordings import CutRecording, given_options
from mieeg_bench.decoder.replaying import open_with_cues, replay, score_replay, with_gaps
from mieeg_bench.decoder.sessions import (
    Recording,
    as_read,
    check_present,
    check_session,
    cut_runs,
    for_file,
    join_sessions,
    listed,
    named,
    offset_for,
)
from mieeg_bench.decoder.streaming import Members, Stream, unrecorded
from mieeg_bench.errors import InputError, blaming
from mieeg_bench.preprocessing.cleaning import in_one_line
from mieeg_bench.store.models import load_model
from mieeg_bench.training.prediction import as_table, decide_all, mixed

Markers: TypeAlias = str | int | Sequence[str | int] | None


def load_decoder(folder: str | Path, trusted: Collection[str] = ()) -> "Decoder":
    """Load what `mieeg-bench train` or `adapt` saved. No code that the folder names is run.

    A class outside the known libraries is imported only if `trusted` lists it as `module.Class`.
    """
    card = read_card(folder)
    try:
        path, trusted = Path(folder).expanduser(), listed(trusted)
        personal = load_model(path, trusted, prefix=PERSONAL) if card.personal else None
        return Decoder(card, load_model(path, trusted), trusted, personal)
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
    warnings.warn(text, stacklevel=4)


@dataclass(frozen=True)
class Decoder:
    """A fitted pipeline, and the card that says how its trials are made."""

    card: Card
    pipeline: Pipeline
    trusted: Collection[str] = ()  # what it may import
    personal: Pipeline | None = None  # which `adapt` fitted

    @property
    def members(self) -> Members:
        """The pipelines whose probabilities are mixed, each with its share."""
        if self.personal is None or self.card.personal is None:
            return [(1.0, self.pipeline)]
        weight = self.card.personal.weight
        return [(1 - weight, self.pipeline), (weight, self.personal)]

    def predict(
        self,
        recordings: Recording | Sequence[Recording],
        events: Markers = None,
        offset: float | None = None,
        bad_channels: str | Sequence[str] | None = None,
        tell: Callable[[str], None] = _warn,
        unit: str | float | None = None,
        **about_files: Any,
    ) -> pd.DataFrame:
        """Return `onset`, `predicted` and `p_<class>` for each trial.

        Trials that come already cut have their position `trial`, from 0, in place of `onset`.
        `p_<class>` is empty if the pipeline gives no probabilities. A trial gets no row if it is
        cut off, crosses a break, has no signal, lies in a bad span or exceeds `max_amplitude`.

        Parameters
        ----------
        recordings : path, Raw, Epochs or list
            They are left as they are. Several are the runs of one session in their order, and add
            the column `recording`.
        events
            The markers of the trials. By default those that `adapt` was given, or else those of
            the training data. For a public dataset these are MOABB's class names and trigger
            codes, which its original files may not use. Our PhysioNet datasets take T1 and T2.
        offset
            Seconds from a marker to its cue. By default as in training.
        bad_channels
            Channels to interpolate.
        tell
            Receives notes, as on dropped trials. By default they are warnings.
        unit
            That of the recordings' numbers, if they state none or a wrong one: V, mV, uV, nV or a
            number of microvolts.
        **about_files
            What the files leave unsaid, as `Recordings` and `Epoched` take it, such as
            `channel_names`, `sfreq`, `events_file` or `marker_stream`. By default as in training.
        """
        if self.card.online is not None:
            raise InputError("This model decodes sliding windows, and needs no cue. Use `replay`.")
        runs = self.session(recordings, events, offset, bad_channels, tell, unit, **about_files)
        with one_quiet_thread():
            return self._decode([run for run in runs if run.trials is not None], len(runs) > 1)

    def session(
        self,
        recordings: Recording | Sequence[Recording],
        events: Markers = None,
        offset: float | None = None,
        bad_channels: str | Sequence[str] | None = None,
        tell: Callable[[str], None] = _warn,
        unit: str | float | None = None,
        **about_files: Any,
    ) -> list[CutRecording]:
        """Return the checked runs that `predict` decodes, cut but not yet aligned."""
        card, keys = self.card, [str(key) for key in listed(events)]
        groups = [[key] for key in keys] or card.reading.markers.values()
        markers = {key: "/".join(group) for group in groups for key in group}
        offset = offset_for(card, offset, bool(keys), tell)
        options = self.options_for(about_files)
        runs = cut_runs(recordings, card, markers, offset, listed(bad_channels), unit, options)
        check_present(keys, *(run.markers for run in runs))
        for text in check_session(runs, markers, card, self.pipeline):
            tell(text)
        return runs

    def _decode(self, runs: list[CutRecording], names_them: bool) -> pd.DataFrame:
        """Return the table of `predict` for the runs of one session."""
        card = self.card
        session = as_read(join_sessions([runs], card), card, self.pipeline)
        parts = [(share, decide_all(one, session, card.handover)) for share, one in self.members]
        table = as_table(session, mixed(parts))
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
        return Stream(self.card, self.members, unrecorded(ch_names, sfreq), listed(bad_channels))

    def replay(
        self,
        recording: Recording,
        bad_channels: str | Sequence[str] | None = None,
        unit: str | float | None = None,
        events: Labels = None,
        offset: float | None = None,
        **about_file: Any,
    ) -> pd.DataFrame:
        """Return the rows that `Stream.push` gives for a whole recording, which needs no markers.

        The arguments are those of `predict`, but `events` has each marker's class, as in
        `adapt_decoder`. If the recording has such cues, the table's `attrs["score"]` holds the
        commands' scores. A file in one of MNE's formats is read piece by piece, and XDF files and
        text tables whole. `time` counts the samples, and adds any gaps in their time stamps.
        """
        (name, given), *others = named(recording)
        if others:
            raise InputError("Each recording is a stream of its own. Replay one at a time.")
        card, options = self.card, for_file(self.options_for(about_file), given)
        labels, offset = labels_for(card, events), offset_for(card, offset)
        as_trained = card.reading.unit if isinstance(given, Path) else None
        volts = parse_unit(unit) if unit else as_trained
        with one_quiet_thread():
            source, cues = open_with_cues(given, name, card, labels, options, events is not None)
            with blaming(name):
                stream = Stream(card, self.members, source, listed(bad_channels))
                table = replay(stream, card, source, volts)
        if cues:
            table.attrs["score"] = score_replay(table, cues, offset, stream, card)
        return with_gaps(table, source, stream.raw.info["sfreq"])

    def options_for(self, about_files: dict[str, Any]) -> ReadOptions:
        """Return what a caller says of some files, with the training's reader if it is trusted."""
        reader = self.card.reading.options.reader
        if reader in self.trusted and about_files.get("reader") is None:
            about_files["reader"] = reader
        return given_options(about_files)
