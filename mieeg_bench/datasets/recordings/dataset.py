"""The dataset that joins finding, reading, channels and markers."""

import hashlib
import json
import math
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

import mne
from moabb.datasets.base import BaseDataset, is_camel_kebab_case

from mieeg_bench.core.facts import Facts
from mieeg_bench.core.read_options import ReadOptions
from mieeg_bench.core.schema import validate
from mieeg_bench.datasets.notes import DataWarning, notes
from mieeg_bench.datasets.recordings.assembling import assemble
from mieeg_bench.datasets.recordings.channels import Channels, clean_label, sort_channels
from mieeg_bench.datasets.recordings.finding import Found, match_pattern, search_bids, split_pattern
from mieeg_bench.datasets.recordings.formats import CONTINUOUS, Ranks, files_behind, open_recording
from mieeg_bench.datasets.recordings.layout import Label, arrange
from mieeg_bench.datasets.recordings.markers import (
    ambiguous,
    choose_source,
    describe_source,
    find_cues,
    find_markers,
    list_markers,
    matches,
    meaning,
    meant_by,
    note_near_misses,
)
from mieeg_bench.datasets.recordings.reading import Recording
from mieeg_bench.datasets.recordings.units import (
    UnitError,
    check_possible,
    files_called,
    unit_advice,
    units_by_file,
)
from mieeg_bench.errors import InputError, UnsettledError, blaming, did_you_mean


@dataclass
class Contents:
    """What some files were found to hold."""

    markers: Counter[str] = field(default_factory=Counter)
    labels: set[str] = field(default_factory=set)
    left_out: set[str] = field(default_factory=set)
    unit_fault: str = ""

    def has(self, key: str) -> bool:
        return any(matches(key, marker) for marker in self.markers)

    def listed(self) -> str:
        hint = f' If {", ".join(sorted(self.left_out))} holds them, `rename` it to "Trigger".'
        return list_markers(self.markers) + hint * bool(self.left_out)


class Recordings(BaseDataset):
    """Your own continuous recordings: what MNE reads, XDF and text tables.

    Parameters
    ----------
    files : str | Path
        A pattern with `{subject}`, `{session}`, `{run}` and `*`, one file, or a BIDS folder.
    events : dict
        The class of each annotation text or trigger code. Several may share a class.
    interval : (float, float)
        A trial's start and end, in seconds from its marker.
    root : str | Path
        The folder from which a relative `files` is taken.
    name : str
        The name in tables. A digest of the other settings follows it.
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
        The rate in Hz of a table or an XDF stream that states none or a wrong one.
    events_file : str | None
        A table of onsets and labels beside each recording, with the placeholders of `files`.
    stream, marker_stream : str | None
        The EEG and the markers of an XDF file that has several streams of them.
    """

    facts = Facts(order="time", continuous=True)
    formats: Ranks = CONTINUOUS
    _of_arrays: Mapping[str, Any] = {}  # the further options of `Epoched`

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
    ) -> None:
        if not isinstance(name, str) or not is_camel_kebab_case(name):
            raise InputError(f"name may hold only letters, digits and dashes, unlike {name!r}.")
        for setting, labels in (("exclude", exclude), ("include", include), ("skip", skip)):
            if not isinstance(labels, list | tuple):
                what = "files" if setting == "skip" else "channels"
                raise InputError(f"{setting} must be a list of {what}, not {labels!r}.")
        told: dict[str, Any] = {
            "channel_names": channel_names,
            "sfreq": sfreq,
            "events_file": events_file,
        }
        told |= {"stream": stream, "marker_stream": marker_stream, "marker_column": marker_column}
        told |= {"time_column": time_column, "event_columns": event_columns}
        self.options = validate({**self._of_arrays, **told}, ReadOptions)
        self.given_name, self._classes = name, _checked_events(events)
        self.given = {"events": events, "rename": rename, "exclude": exclude, "unit": unit}
        self._rename = _texts(rename or {}, "rename", "{Ch1: C3}")
        self._exclude, self._include = sorted(map(str, exclude)), sorted(map(str, include))
        interval = _checked_interval(interval)

        self._root = root = Path(root).expanduser().absolute()
        task = None if task is None else str(task)
        folder, pattern, found = self._find(files, task)
        self.bids_root = None if pattern else folder
        # Two datasets over the same files are of the same people.
        self.origin = hashlib.sha256(f"{folder.resolve()}/{pattern}".encode()).hexdigest()[:12]
        self._events_files = {file.path: self._events_file(file) for file in found}
        skipped = set(self._events_files.values())
        for key in skip:
            if not (own := files_called(key, {file.path: file.subject for file in found})):
                raise InputError(f'skip: no file is called "{key}". Correct it.')
            skipped.update(own)
        found = [file for file in found if file.path not in skipped]
        self._found, self._sessions, self._runs = found, sessions, runs
        self._layout = arrange(found, sessions, runs)
        if not self._layout:
            raise InputError("No file has one of these `sessions` and one of these `runs`.")
        self.units = units_by_file(unit, {file.path: file.subject for file in found})
        self._contents = Contents()
        self._meant: dict[str, dict[str, str]] = {}  # each key's markers, by their meaning

        classes = sorted(set(self._classes.values()))
        super().__init__(
            subjects=list(self._layout),
            sessions_per_subject=min(map(len, self._layout.values())),
            events={label: code for code, label in enumerate(classes, start=1)},
            code=type(self).__name__,
            interval=interval,
            paradigm="imagery",
        )
        # MOABB keys results by the code. Of a folder outside the root, only its name enters.
        place = folder.relative_to(root).as_posix() if folder.is_relative_to(root) else folder.name
        settings: list[Any] = [place, pattern, self._classes, interval, task, sessions, runs]
        settings += [self._rename, self._exclude]
        if include or unit:
            settings += [self._include, str(unit)]
        if (told := self.options.model_dump(exclude_none=True)) or skip:
            settings += [told, skip]
        text = json.dumps(settings, sort_keys=True, default=str)
        self.code = f"{name}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"

    def _find(self, files: Any, task: str | None) -> tuple[Path, str, list[Found]]:
        """Return the folder, the pattern below it, which BIDS lacks, and the files."""
        if not isinstance(files, str | Path):
            raise InputError(f"files must be one pattern or folder, in quotes, not {files!r}.")
        folder, pattern = split_pattern(str(files), self._root)
        if not pattern:
            return folder, pattern, search_bids(folder, task)
        if task is not None:
            raise InputError("task applies to a BIDS folder. Write it into the pattern instead.")
        return folder, pattern, match_pattern(folder, pattern, self.formats)

    def _events_file(self, file: Found) -> Path | None:
        if (name := self.options.events_file) is None:
            return None
        labels = asdict(file) | {"stem": file.path.stem}
        name = re.sub(r"\{(subject|session|run|stem)\}", lambda field: labels[field[1]], name)
        places = [folder / name.replace("\\", "/") for folder in (file.path.parent, self._root)]
        return next(filter(Path.exists, places), places[0])

    def data_path(self, subject: Label, *_: object, **__: object) -> list[Path]:
        """Return every file whose content decides the subject's data. Nothing is downloaded."""
        files = []
        for run in self._files(subject):
            files += files_behind(run, self.bids_root, self.formats is not CONTINUOUS)
            files += filter(None, [self._events_files[run]])
        return list(dict.fromkeys(files))

    def open(self, path: Path) -> Recording:
        events_file = self._events_files[path]
        options = self.options.model_copy(update={"events_file": events_file and str(events_file)})
        recording = open_recording(path, options, self._classes, self.bids_root)
        if (recording.epoch is None) != (self.formats is CONTINUOUS):
            holds, other = ("epochs", "Epoched") if recording.epoch else ("no epochs", "Recordings")
            raise InputError(f"{path} holds {holds}. Read it with the dataset {other}.")
        return recording

    def files_of(self, subject: Label) -> dict[str, dict[str, Path]]:
        """Return a subject's recordings by session and run."""
        return self._layout[subject]

    def order_in_time(self, subjects: Collection[Label], fields: Collection[str]) -> None:
        """Make sure that these subjects' "session"s or "run"s are in time order, or refuse."""
        timed = {path for subject in subjects for path in self._files(subject)}
        self._layout = arrange(self._found, self._sessions, self._runs, fields, timed)

    def check_markers(self, rows: Iterable[Mapping[str, str]]) -> None:
        """Refuse a `key` that stands for the `marker` cue/L here, and response/L elsewhere."""
        for row in rows:
            meant = self._meant.setdefault(row["key"], {})
            meant[meaning(row["marker"])] = row["marker"]
            if len(meant) > 1:
                raise ambiguous(row["key"], meant.values())

    def _files(self, subject: Label) -> list[Path]:
        if subject not in self._layout:
            raise InputError(
                f"{self.code} has no subject {subject!r}. {did_you_mean(subject, self._layout)}"
            )
        return [path for runs in self._layout[subject].values() for path in runs.values()]

    def _get_single_subject_data(self, subject: Label) -> dict[str, dict[str, mne.io.BaseRaw]]:
        contents, files = Contents(), self._files(subject)
        raws = {path: self.load_run(path, contents) for path in files}
        for name in self.event_id:
            keys = [key for key, value in self._classes.items() if value == name]
            if not any(map(contents.has, keys)):
                others = f" or the subject's {len(files) - 1} other files" if files[1:] else ""
                raise InputError(
                    f'events: no marker {" or ".join(keys)} for "{name}" in {files[0]}{others}. '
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
        recording, unit = self.open(path), self.units.get(path)
        try:
            channels = sort_channels(recording, self._rename, self._exclude, self._include)
            markers = find_markers(recording, channels.triggers)
            channels.left_out.extend(label for label in channels.triggers if label not in markers)
            chosen = choose_source(markers, self._classes, self.options)
            cues, source = find_cues(chosen, self._classes), describe_source(chosen)
            meant = [{"key": k, "marker": m} for k in self._classes for _, m in meant_by(k, chosen)]
            self.check_markers(meant)
            try:
                raw = assemble(recording, channels.eeg, cues, self.interval[0], unit, source)
                if cues or any_size:
                    check_possible(raw.get_data(), raw.info["sfreq"], unit is not None)
            except UnitError as error:
                if not any_size:
                    raise
                contents.unit_fault = f"{error} {unit_advice(path)}"
                raw = assemble(recording, channels.eeg, cues, self.interval[0], unit or 1e-6)
        except UnitError as error:
            raise UnsettledError(f"{path}: {error} {unit_advice(path)}", "unit") from None
        except InputError:
            with blaming(path):
                raise
        for own in markers.values():
            contents.markers |= Counter({marker: len(times) for marker, times in own.items()})
        contents.labels.update(recording.raw.ch_names, map(clean_label, recording.raw.ch_names))
        contents.labels.update(channels.eeg)
        contents.left_out.update(channels.left_out)
        _note_channels(raw, channels)
        notes(raw)["markers"] = meant
        note_near_misses(raw, chosen, self._classes, self.interval[0])
        if not cues and any(markers.values()):
            notes(raw)["warnings"].append("No marker is one of the events, so there is no trial")
        return raw

    def _check_all_settings_apply(self, skip: Label) -> None:
        """Refuse a marker or label that no file has. Other subjects are read only to find one."""
        others = (path for other in self._layout if other != skip for path in self._files(other))
        while complaint := self._unused_setting():
            if (path := next(others, None)) is None:
                raise InputError(complaint)
            with suppress(InputError):  # a damaged file is reported with its own subject
                self.load_run(path, self._contents)

    def _unused_setting(self) -> str | None:
        for key in self._classes:
            if not self._contents.has(key):
                return f'events: no file has the marker "{key}". {self._contents.listed()}'
        named = {"rename": self._rename, "exclude": self._exclude, "include": self._include}
        for setting, labels in named.items():
            for label in labels:
                if label not in self._contents.labels:
                    cure = did_you_mean(label, sorted(self._contents.labels))
                    return f'{setting}: no file has the channel "{label}". {cure}'
        return None


def _note_channels(raw: mne.io.BaseRaw, channels: Channels) -> None:
    found = notes(raw)
    found["left_out"] = channels.left_out
    if channels.left_out:
        found["warnings"].append(
            f"Left out, as they are not electrodes: {', '.join(channels.left_out)}. "
            "To decode one as EEG, list it under the dataset's `include`"
        )
    if channels.doubtful:
        found["warnings"].append(
            f"Decoded, although they are not named as electrodes: {', '.join(channels.doubtful)}. "
            "List any that is not EEG under the dataset's `exclude`"
        )


def _texts(mapping: object, setting: str, example: str) -> dict[str, str]:
    if not isinstance(mapping, Mapping):
        raise InputError(f"{setting} must be a mapping such as {example}, not {mapping!r}.")
    for item in (*mapping, *mapping.values()):
        if isinstance(item, bool) or not isinstance(item, str | Real) or item == "":
            raise InputError(
                f"{setting}: {item!r} is no name. Write {example}, with words such as on and no "
                "in quotes."
            )
    return {str(key): str(value) for key, value in mapping.items()}


def _checked_events(events: object) -> dict[str, str]:
    classes = _texts(events, "events", "{T1: left_hand, T2: right_hand}")
    if len(set(classes.values())) < 2:
        raise InputError("events must name at least two classes, as {T1: left, T2: right} does.")
    for name in classes.values():
        if re.match("bad|edge", name, re.IGNORECASE):
            raise InputError(f'events: MNE takes "{name}" for a bad span. Rename the class.')
    return classes


def _checked_interval(interval: Iterable[float]) -> list[float]:
    with suppress(TypeError, ValueError):
        start, end = map(float, interval)
        if -math.inf < start < end < math.inf and not isinstance(interval, str):
            return [start, end]
    raise InputError(f"interval must be a start and a later end, as [0, 4], not {interval!r}.")
