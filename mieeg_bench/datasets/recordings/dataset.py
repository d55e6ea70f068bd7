"""The dataset that joins finding, reading, channels and markers."""

import hashlib
import json
import re
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import mne
from moabb.datasets.base import BaseDataset

from mieeg_bench.core.digests import digest
from mieeg_bench.core.facts import Facts
from mieeg_bench.core.read_options import ReadOptions
from mieeg_bench.core.schema import validate
from mieeg_bench.datasets.notes import DataWarning, notes
from mieeg_bench.datasets.recordings.arguments import (
    checked_events,
    checked_interval,
    checked_list,
    checked_mapping,
    checked_name,
)
from mieeg_bench.datasets.recordings.assembling import assemble
from mieeg_bench.datasets.recordings.channels import (
    Channels,
    clean_label,
    note_channels,
    sort_channels,
    with_names,
)
from mieeg_bench.datasets.recordings.finding import Found, match_pattern, search_bids, split_pattern
from mieeg_bench.datasets.recordings.formats import (
    ANY_FORMAT,
    files_behind,
    formats_of,
    open_recording,
)
from mieeg_bench.datasets.recordings.layout import Label, arrange
from mieeg_bench.datasets.recordings.markers import (
    Markers,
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
from mieeg_bench.datasets.recordings.readers import Reader
from mieeg_bench.datasets.recordings.reading import BREAK, Recording
from mieeg_bench.datasets.recordings.trial_files import TrialFiles, group_trials, join_trials
from mieeg_bench.datasets.recordings.triggers import check_held_codes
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

    def add(self, recording: Recording, channels: Channels, markers: Markers) -> None:
        for found in markers.values():
            self.markers |= Counter({marker: len(times) for marker, times in found.items()})
        self.labels.update(recording.raw.ch_names, map(clean_label, recording.raw.ch_names))
        self.labels.update(channels.eeg)
        self.left_out.update(channels.left_out)

    def has(self, key: str) -> bool:
        return any(matches(key, marker) for marker in self.markers)

    def listed(self) -> str:
        text = list_markers(set(self.markers) - {BREAK})
        if self.left_out:
            labels = " or ".join(sorted(self.left_out))
            text += f" If {labels} holds them, name it as `marker_column`."
        if not self.markers:
            text += " If each file is one trial, put {label} where its class stands in `files`."
        return text


class Recordings(BaseDataset):
    """Your own continuous recordings: what MNE reads, XDF, text tables, .mat and .npz.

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
    marker_column, time_column : str | int | None
        A table's columns, by heading or number. The first also names a trigger channel.
    event_columns : dict | None
        The `onset` and `label` columns of the `events_file`, or the `label` field of `markers`.
    data, markers : str | None
        In a .mat or .npz file, the signal, and a trigger or a struct of positions and labels.
    label_column : str | int | None
        The column that holds the class, if the markers' labels are a matrix.
    reader : str | callable | None
        For any other format, a function from a path to MNE's `Raw`, or its name: `my_lab.read`.
    """

    facts = Facts(order="time", continuous=True)
    holds_epochs = False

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
        """Take the arguments of this constructor or a subclass's. `ReadOptions` picks its own."""
        self.given = given = {key: value for key, value in arguments.items() if value is not self}
        self.given_name, self._classes = (
            checked_name(given["name"]),
            checked_events(given["events"]),
        )
        self._rename = checked_mapping(given["rename"] or {}, "rename", "{Ch1: C3}")
        self._exclude = sorted(checked_list(given["exclude"], "exclude", "channels"))
        self._include = sorted(checked_list(given["include"], "include", "channels"))
        interval = checked_interval(given.get("interval", (0, 4)))
        self._root = Path(given["root"]).expanduser().absolute()
        self._task = None if given.get("task") is None else str(given["task"])

        options = {key: given[key] for key in ReadOptions.model_fields if key in given}
        self._reader = None if given["reader"] is None else Reader.of(given["reader"], self._root)
        if self._reader:
            options["reader"] = self._reader.name
        self.options = validate(options, ReadOptions)

        folder, pattern, found = self._find(given["files"])
        self.bids_root = None if pattern else folder
        # Two datasets over the same files are of the same people.
        self.origin = hashlib.sha256(f"{folder.resolve()}/{pattern}".encode()).hexdigest()[:12]
        self._found = self._without_skipped(found)
        self._trial_files: dict[Path, TrialFiles] = {}
        if "{label}" in pattern:
            self._use_labels_of_paths(interval)
        self._layout = arrange(self._found, given["sessions"], given["runs"])
        if not self._layout:
            raise InputError("No file has one of these `sessions` and one of these `runs`.")
        self.units = units_by_file(given["unit"], {file.path: file.subject for file in self._found})
        self._contents = Contents()
        self._markers_of: dict[str, dict[str, str]] = {}  # each key's, by their meaning

        classes = sorted(set(self._classes.values()))
        super().__init__(
            subjects=list(self._layout),
            sessions_per_subject=min(map(len, self._layout.values())),
            events={label: code for code, label in enumerate(classes, start=1)},
            code=type(self).__name__,
            interval=interval,
            paradigm="imagery",
        )
        self.code = self._code(folder, pattern)

    def _code(self, folder: Path, pattern: str) -> str:
        """MOABB keys results by it, so a setting that a study does not use must not enter."""
        given, root = self.given, self._root
        place = folder.relative_to(root).as_posix() if folder.is_relative_to(root) else folder.name
        settings: list[Any] = [place, pattern, self._classes, self.interval, self._task]
        settings += [given["sessions"], given["runs"], self._rename, self._exclude]
        if self._include or given["unit"]:
            settings += [self._include, str(given["unit"])]
        options = self.options.model_dump(exclude_none=True)
        if options or given["skip"]:
            settings += [options, given["skip"]]
        text = json.dumps(settings, sort_keys=True, default=str)
        return f"{self.given_name}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"

    def _find(self, files: Any) -> tuple[Path, str, list[Found]]:
        """Return the folder, the pattern below it, which BIDS lacks, and the files."""
        if not isinstance(files, str | Path):
            raise InputError(f"files must be one pattern or folder, in quotes, not {files!r}.")
        folder, pattern = split_pattern(str(files), self._root)
        if not pattern and self._reader:  # for which a folder is a recording
            folder, pattern = folder.parent, folder.name
        if not pattern:
            return folder, pattern, search_bids(folder, self._task)
        if self._task is not None:
            raise InputError("task applies to a BIDS folder. Write it into the pattern instead.")
        formats = formats_of("Epoched" if self.holds_epochs else "Recordings")
        return (
            folder,
            pattern,
            match_pattern(folder, pattern, [ANY_FORMAT] if self._reader else formats),
        )

    def _without_skipped(self, found: list[Found]) -> list[Found]:
        self._events_files = {file.path: self._events_file(file) for file in found}
        skipped = set(self._events_files.values())
        subjects = {file.path: file.subject for file in found}
        for key in checked_list(self.given["skip"], "skip", "files"):
            if not (paths := files_called(key, subjects)):
                raise InputError(f'skip: no file is called "{key}". Correct it.')
            skipped.update(paths)
        return [file for file in found if file.path not in skipped]

    def _use_labels_of_paths(self, interval: Sequence[float]) -> None:
        """Each file is one trial, so a run is a group of files."""
        if self.options.events_file or interval[0] < 0:
            raise InputError(
                "With {label} in `files`, each file's first sample is its cue. Give no "
                "`events_file`, and let `interval` start at 0 or later."
            )
        runs = group_trials(self._found, has_runs=self.given["runs"] is not None)
        self._found = list(runs)
        self._trial_files = {run.path: trials for run, trials in runs.items()}
        is_timed = all(trials.are_in_time_order for trials in runs.values())
        self.facts = Facts(order="time" if is_timed else "unknown")

    def _events_file(self, file: Found) -> Path | None:
        if (name := self.options.events_file) is None:
            return None
        labels = asdict(file) | {"stem": file.path.stem}
        name = re.sub(r"\{(subject|session|run|stem)\}", lambda field: labels[field[1]], name)
        places = [folder / name.replace("\\", "/") for folder in (file.path.parent, self._root)]
        return next(filter(Path.exists, places), places[0])

    def data_path(self, subject: Label, *_: object, **__: object) -> list[Path]:
        """Return every file whose content decides the subject's data. Nothing is downloaded."""
        files = self._reader.sources() if self._reader else []
        for run in self._files(subject):
            for path in self._paths_in(run):
                files += files_behind(path, self.bids_root, bool(self._reader), self.holds_epochs)
                files += filter(None, [self._events_files[path]])
        return list(dict.fromkeys(files))

    def cache_key(self, subject: Label) -> str:
        """Return a digest of what decides a subject's data, besides `code` and `data_path`."""
        runs = {str(run): list(map(str, self._paths_in(run))) for run in self._files(subject)}
        return digest(
            repr(self._layout[subject]), runs, self._reader and self._reader.fingerprint()
        )

    def _paths_in(self, run: Path) -> list[Path]:
        trials = self._trial_files.get(run)
        return [file.path for file in trials.files] if trials else [run]

    def open(self, path: Path) -> Recording:
        """Open a run, as `files_of` names it."""
        if trials := self._trial_files.get(path):
            options = self.options.model_copy(update={"channel_names": None})
            recordings = [self._open_file(file.path, options, ()) for file in trials.files]
            recording = join_trials(trials, recordings, self._classes, self.interval[1])
            with blaming(path):
                return with_names(recording, self.options.channel_names)
        events_file = self._events_files[path]
        options = self.options.model_copy(update={"events_file": events_file and str(events_file)})
        return self._open_file(path, options, self._classes)

    def _open_file(self, path: Path, options: ReadOptions, keys: Collection[str]) -> Recording:
        recording = open_recording(path, options, keys, self.bids_root, self._reader)
        if (recording.epoch is not None) != self.holds_epochs:
            holds, other = ("epochs", "Epoched") if recording.epoch else ("no epochs", "Recordings")
            raise InputError(f"{path} holds {holds}. Read it with the dataset {other}.")
        return recording

    def files_of(self, subject: Label) -> dict[str, dict[str, Path]]:
        """Return a subject's recordings by session and run."""
        return self._layout[subject]

    def order_in_time(self, subjects: Collection[Label], fields: Collection[str]) -> None:
        """Make sure that these subjects' "session"s or "run"s are in time order, or refuse."""
        timed = {path for subject in subjects for path in self._files(subject)}
        for path in sorted(timed & set(self._trial_files)) if "run" in fields else ():
            if not self._trial_files[path].are_in_time_order:
                raise InputError(
                    "this study needs the trials in time order, but neither the names nor the "
                    f"recording dates of {path} give it. Number a session's files through all "
                    "classes, as left_1, right_2 and left_3."
                )
        sessions, runs = self.given["sessions"], self.given["runs"]
        self._layout = arrange(self._found, sessions, runs, fields, timed)

    def check_markers(self, rows: Iterable[Mapping[str, str]]) -> None:
        """Refuse a `key` that stands for the `marker` cue/L here, and response/L elsewhere."""
        for row in rows:
            markers = self._markers_of.setdefault(row["key"], {})
            markers[meaning(row["marker"])] = row["marker"]
            if len(markers) > 1:
                raise ambiguous(row["key"], markers.values())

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
        recording = self.open(path)
        with blaming(path):
            channels = sort_channels(recording, self._rename, self._exclude, self._include)
            markers = find_markers(recording, channels.triggers)
            chosen = choose_source(markers, self._classes, self.options)
            used = [{"key": k, "marker": m} for k in self._classes for _, m in meant_by(k, chosen)]
            self.check_markers(used)
            for label in set(chosen) & set(channels.triggers):
                check_held_codes(recording, label, [row["marker"] for row in used])
            cues, unit = find_cues(chosen, self._classes), self.units.get(path)
            run = partial(assemble, recording, channels.eeg, cues, self.interval[0])
            try:
                raw = run(unit, describe_source(chosen))
                if cues or any_size:
                    check_possible(raw.get_data(), raw.info["sfreq"], unit is not None)
            except UnitError as error:
                contents.unit_fault = f"{error} {unit_advice(path)}"
                if not any_size:
                    raise UnsettledError(contents.unit_fault, "unit") from None
                raw = run(unit or 1e-6, describe_source(chosen))
        channels.left_out.extend(label for label in channels.triggers if label not in markers)
        contents.add(recording, channels, markers)
        note_channels(raw, channels)
        notes(raw)["markers"] = used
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
