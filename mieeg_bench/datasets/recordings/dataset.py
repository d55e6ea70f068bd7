"""The dataset of continuous files: its parameters, and the steps from a file to its run."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import mne

from mieeg_bench.core.facts import Facts
from mieeg_bench.datasets.notes import DataWarning, notes
from mieeg_bench.datasets.recordings.assembling import assemble
from mieeg_bench.datasets.recordings.channels import note_channels, sort_channels
from mieeg_bench.datasets.recordings.contents import Contents
from mieeg_bench.datasets.recordings.file_dataset import FileDataset
from mieeg_bench.datasets.recordings.layout import Label
from mieeg_bench.datasets.recordings.markers import (
    ambiguous,
    choose_source,
    describe_source,
    find_cues,
    find_markers,
    markers_of_key,
    meaning,
    note_near_misses,
)
from mieeg_bench.datasets.recordings.reading import shortlist
from mieeg_bench.datasets.recordings.triggers import check_held_codes
from mieeg_bench.datasets.recordings.units import UnitError, check_possible, unit_advice
from mieeg_bench.errors import InputError, UnsettledError, blaming


class Recordings(FileDataset):
    """Your own continuous recordings: what MNE reads, XDF, text tables, .mat and .npz.

    What is left out or guessed raises a `mieeg_bench.datasets.notes.DataWarning`.

    Parameters
    ----------
    files : str | Path
        A pattern with `{subject}`, `{session}`, `{run}` and `*`, one file, or a BIDS folder.
        With `{label}`, each file is one trial, and that part of its path is its marker.
    events : dict
        The class of each annotation text or trigger code. Several may share a class.
    interval : (float, float)
        A trial's start and end, in seconds from its marker.
    root : str | Path
        The folder from which a relative `files` is taken. In a study it is the study's folder.
    name : str
        The name in tables, of letters, digits and dashes. A digest of the other settings follows
        it. Of a folder outside `root` only the last name enters, so name two such datasets apart.
    task : str | None
        The task to take from a BIDS folder that has several.
    sessions, runs : list | None
        The labels to take, in time order. None takes all, in natural order.
    rename : dict | None
        New names for channel labels.
    exclude : list of str
        Channels to leave out, beside those whose type or label shows that they are not EEG.
    include : list of str
        Channels to decode as EEG, although their labels are not those of electrodes.
    unit : str | float | dict | None
        The unit of the numbers in the files, if they state none or a wrong one: V, mV, uV, nV or a
        number of microvolts. A mapping gives it by subject or by file name.
    skip : list of str
        Files to leave out, by their name or the end of their path.
    channel_names : list of str | None
        The electrodes in the files' order, if the files do not name them. Others are left out.
    sfreq : float | None
        The rate in Hz of a table, an array or an XDF stream that states none or a wrong one.
    events_file : str | None
        A table of onsets and labels beside each recording, with the placeholders of `files`
        and `{stem}`, the recording's name without its ending.
    stream, marker_stream : str | None
        The EEG and the markers of an XDF file that has several streams of them, by name or number.
    marker_column, time_column : str | int | None
        A table's columns, by heading or number from 1. The first may also name a trigger channel,
        a channel of an XDF marker stream, or the file's "annotations".
    event_columns : dict | None
        The `onset` and `label` columns of the `events_file`, or the `label` field of `markers`.
    data, markers : str | None
        In a .mat or .npz file, the signal, and a trigger or a struct of positions and labels.
    label_column : str | int | None
        The column that holds the class, if the markers' labels are a matrix.
    reader : str | callable | None
        For any other format, a function from a path to MNE's `Raw`, or its name: `my_lab.read`.

    Notes
    -----
    A column or an array that alone has a known name needs no parameter. Letter case and underscores
    do not count, and most plurals are known too.

    - Markers in a table: marker, trigger, event, label, annotation, cue, class, stimulus,
      stimulation, stim or sti, also followed by a number, code, id, value, channel, type, name,
      label or in. Also condition, direction, target, task, trial_type, status, trig, trg, ttl.
    - Times in a table: time, timestamp, t, seconds, sec.
    - Onsets in an `events_file`: onset, onset_time, onset_from_start, time, timestamp or seconds.
      In samples: sample, sample_index, onset_sample, latency. Where both would fit,
      onset_from_start counts from the first sample, and timestamp on the recording's clock.
    - Labels in an `events_file`: label, trial_type, class, condition, marker, event, event_type,
      event_code, event_id, description, annotation, type, trigger, code, value, stim, stimulus,
      cue, identifier.
    - Markers in arrays: mrk, marker, trig, trigger, stim, event, y, label. Their positions: pos,
      position, sample, latency, onset. Their labels: y, label, class, type, code, value, desc.
    - The rate in arrays: sfreq, fs, srate, fsample, sampling_rate, sample_rate, sampling_frequency.
    - Channels in arrays: ch_names, channel_names, channel_labels, channels, clab, electrodes, and
      FieldTrip's label. Their unit: unit.

    BCI2000's markers are its `StimulusCode`. Any other state needs a `reader`.
    """

    facts = Facts(order="time", continuous=True)

    def __init__(
        self,
        files: str | Path,
        events: Mapping[Label, str],
        interval: Sequence[float] = (0, 4),
        root: str | Path = ".",
        *,
        name: str = "Recordings",
        task: str | None = None,
        sessions: Sequence[Label] | None = None,
        runs: Sequence[Label] | None = None,
        rename: Mapping[Label, str] | None = None,
        exclude: Sequence[Label] = (),
        include: Sequence[Label] = (),
        unit: str | float | Mapping[Label, str | float] | None = None,
        skip: Sequence[str] = (),
        channel_names: Sequence[str] | None = None,
        sfreq: float | None = None,
        events_file: str | None = None,
        stream: str | None = None,
        marker_stream: str | None = None,
        marker_column: str | int | None = None,
        time_column: str | int | None = None,
        event_columns: Mapping[str, str | int] | None = None,
        data: str | None = None,
        markers: str | None = None,
        label_column: str | int | None = None,
        reader: str | Callable[[Path], mne.io.BaseRaw] | None = None,
    ) -> None:
        self._set_up(locals())

    def _set_up(self, arguments: Mapping[str, Any]) -> None:
        super()._set_up(arguments)
        self._contents = Contents()  # of all files that were read so far
        self._markers_of: dict[str, dict[str, str]] = {}  # each key's, by their meaning

    def check_markers(self, rows: Iterable[Mapping[str, str]]) -> None:
        """Refuse a `key` that stands for the `marker` cue/L here, and response/L elsewhere."""
        for row in rows:
            markers = self._markers_of.setdefault(row["key"], {})
            markers[meaning(row["marker"])] = row["marker"]
            if len(markers) > 1:
                raise ambiguous(row["key"], markers.values())

    def _get_single_subject_data(self, subject: Label) -> dict[str, dict[str, mne.io.BaseRaw]]:
        contents, files = Contents(), self.runs_of(subject)
        raws = {path: self.load_run(path, contents) for path in files}
        for name in self.event_id:
            keys = [key for key, value in self._classes.items() if value == name]
            if not any(map(contents.has, keys)):
                raise InputError(
                    f'events: no marker {" or ".join(keys)} for "{name}" in '
                    f"{shortlist(list(map(str, files)), 1)}. "
                    f"{contents.listed()}"
                )
        self._contents.markers |= contents.markers
        self._contents.labels |= contents.labels
        self._check_all_settings_apply(skip=subject)
        for text in dict.fromkeys(text for raw in raws.values() for text in notes(raw)["warnings"]):
            warnings.warn(f"{self.code}: {text}.", DataWarning, stacklevel=1)
        return {
            session: {run: raws[path] for run, path in runs.items()}
            for session, runs in self._layout[subject].items()
        }

    def load_run(self, path: Path, contents: Contents, any_size: bool = False) -> mne.io.BaseRaw:
        """Return the file's EEG alone, annotated with its classes and its bad spans.

        With `any_size`, a file whose unit cannot be right is taken as microvolts, to be looked at.
        """
        recording = self.open(path)
        with blaming(path):
            channels = sort_channels(recording, **self._channels)
            markers = find_markers(recording, channels.triggers)
            chosen = choose_source(markers, self._classes, self.options)
            used = [
                {"key": key, "marker": marker}
                for key in self._classes
                for _, marker in markers_of_key(key, chosen)
            ]
            self.check_markers(used)
            for label in set(chosen) & set(channels.triggers):
                check_held_codes(recording, label, [row["marker"] for row in used])
            cues, unit = find_cues(chosen, self._classes), self.units.get(path)
            offset, source = self.interval[0], describe_source(chosen)
            run = partial(assemble, recording, channels.eeg, cues, offset, cue_source=source)
            try:
                raw = run(unit)
                if cues or any_size:
                    check_possible(raw.get_data(), raw.info["sfreq"], unit is not None)
            except UnitError as error:
                contents.unit_fault = f"{error} {unit_advice(path)}"
                if not any_size:
                    raise UnsettledError(contents.unit_fault, "unit") from None
                raw = run(unit or 1e-6)
        channels.left_out.extend(label for label in channels.triggers if label not in markers)
        contents.add(recording, channels, markers)
        note_channels(raw, channels)
        notes(raw)["markers"] = used
        note_near_misses(raw, chosen, self._classes, offset)
        if not cues and any(markers.values()):
            notes(raw)["warnings"].append("No marker is one of the events, so there is no trial")
        return raw

    def _check_all_settings_apply(self, skip: Label) -> None:
        """Refuse a marker or label that no file has. Other subjects are read only to find one."""
        others = (path for other in self._layout if other != skip for path in self.runs_of(other))
        while refusal := self._contents.lack(self._classes, self._channels):
            path = next(others, None)
            if path is None:
                raise InputError(refusal)
            with suppress(InputError):  # a damaged file is reported with its own subject
                self.load_run(path, self._contents)
