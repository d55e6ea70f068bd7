"""From a dataset's parameters to its files: finding, arranging and opening them."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from moabb.datasets.base import BaseDataset

from mieeg_bench.core.digests import digest
from mieeg_bench.core.facts import Facts
from mieeg_bench.core.read_options import ReadOptions
from mieeg_bench.core.schema import validate
from mieeg_bench.datasets.recordings.arguments import (
    checked_events,
    checked_interval,
    checked_list,
    checked_mapping,
    checked_name,
    units_by_file,
    without_skipped,
)
from mieeg_bench.datasets.recordings.channels import with_names
from mieeg_bench.datasets.recordings.finding import (
    Found,
    events_file_of,
    match_pattern,
    search_bids,
    split_pattern,
)
from mieeg_bench.datasets.recordings.formats import (
    ANY_FORMAT,
    files_behind,
    formats_of,
    open_recording,
)
from mieeg_bench.datasets.recordings.layout import Label, arrange
from mieeg_bench.datasets.recordings.readers import Reader
from mieeg_bench.datasets.recordings.reading import Recording
from mieeg_bench.datasets.recordings.trial_files import group_trials, join_trials
from mieeg_bench.errors import InputError, blaming, did_you_mean


class FileDataset(BaseDataset):
    """What `Recordings` and `Epoched` know of their files, before any signal is read."""

    holds_epochs = False

    def _set_up(self, arguments: Mapping[str, Any]) -> None:
        """Take the arguments of a subclass's constructor. `ReadOptions` takes some of them."""
        self.given = given = {key: value for key, value in arguments.items() if value is not self}
        self.given_name = checked_name(given["name"])
        self._classes = checked_events(given["events"])
        self._channels: dict[str, Any] = {
            "rename": checked_mapping(given["rename"] or {}, "rename", "{Ch1: C3}"),
            "exclude": sorted(checked_list(given["exclude"], "exclude", "channels")),
            "include": sorted(checked_list(given["include"], "include", "channels")),
        }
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
        tables = set(map(self._events_file, found))
        found = [file for file in without_skipped(found, given["skip"]) if file.path not in tables]
        if "{label}" in pattern:
            found = self._labelled_runs(found, interval[0])
        self._runs = {run.path: run for run in found}
        self._layout = arrange(found, given["sessions"], given["runs"])
        if not self._layout:
            raise InputError("No file has one of these `sessions` and one of these `runs`.")
        self.units = units_by_file(given["unit"], found)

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
        rename, exclude, include = self._channels.values()
        settings += [given["sessions"], given["runs"], rename, exclude]
        if include or given["unit"]:
            settings += [include, str(given["unit"])]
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
        dataset = "Epoched" if self.holds_epochs else "Recordings"
        formats = [ANY_FORMAT] if self._reader else formats_of(dataset)
        return folder, pattern, match_pattern(folder, pattern, formats)

    def _labelled_runs(self, found: list[Found], start: float) -> list[Found]:
        """Each file is one trial, so a run is a group of files. `start` is that of `interval`."""
        if self.options.events_file or start < 0:
            raise InputError(
                "With {label} in `files`, each file's first sample is its cue. Give no "
                "`events_file`, and let `interval` start at 0 or later."
            )
        runs = group_trials(found, has_runs=self.given["runs"] is not None)
        self.facts = Facts(order="time" if all(run.is_in_time_order for run in runs) else "unknown")
        return runs

    def _events_file(self, file: Found) -> Path | None:
        return events_file_of(file, self.options.events_file, self._root)

    def data_path(self, subject: Label, *_: object, **__: object) -> list[Path]:
        """Return every file whose content decides the subject's data. Nothing is downloaded."""
        paths = self._reader.sources() if self._reader else []
        for run in self.runs_of(subject):
            for file in self._files_in(run):
                paths += files_behind(
                    file.path, self.bids_root, bool(self._reader), self.holds_epochs
                )
                paths += filter(None, [self._events_file(file)])
        return list(dict.fromkeys(paths))

    def cache_key(self, subject: Label) -> str:
        """Return a digest of what decides a subject's data, besides `code` and `data_path`."""
        files = list(map(self._files_in, self.runs_of(subject)))
        return digest(
            repr([self._layout[subject], files]), self._reader and self._reader.fingerprint()
        )

    def _files_in(self, run: Path) -> Sequence[Found]:
        return self._runs[run].trials or [self._runs[run]]

    def open(self, path: Path) -> Recording:
        """Open a run, as `files_of` names it."""
        run = self._runs[path]
        if not run.trials:
            events_file = self._events_file(run)
            return self._open_file(
                path, self._classes, events_file=events_file and str(events_file)
            )
        recordings = [self._open_file(file.path, (), channel_names=None) for file in run.trials]
        recording = join_trials(run, recordings, self._classes, self.interval[1])
        with blaming(path):
            return with_names(recording, self.options.channel_names)

    def _open_file(self, path: Path, keys: Collection[str], **changes: object) -> Recording:
        options = self.options.model_copy(update=changes)
        recording = open_recording(path, options, keys, self.bids_root, self._reader)
        if bool(recording.epoch) != self.holds_epochs:
            holds, other = ("epochs", "Epoched") if recording.epoch else ("no epochs", "Recordings")
            raise InputError(f"{path} holds {holds}. Read it with the dataset {other}.")
        return recording

    def files_of(self, subject: Label) -> dict[str, dict[str, Path]]:
        """Return a subject's recordings by session and run."""
        return self._layout[subject]

    def runs_of(self, subject: Label) -> list[Path]:
        """Return a subject's recordings in one list."""
        if subject not in self._layout:
            raise InputError(
                f"{self.code} has no subject {subject!r}. {did_you_mean(subject, self._layout)}"
            )
        return [path for runs in self._layout[subject].values() for path in runs.values()]

    def order_in_time(self, subjects: Collection[Label], fields: Collection[str]) -> None:
        """Make sure that these subjects' "session"s or "run"s are in time order, or refuse."""
        timed = [path for subject in subjects for path in self.runs_of(subject)]
        for path in timed:
            if "run" in fields and not self._runs[path].is_in_time_order:
                raise InputError(
                    "this study needs the trials in time order, but neither the names nor the "
                    f"recording dates of {path} give it. Number a session's files through all "
                    "classes, as left_1, right_2 and left_3."
                )
        found, given = list(self._runs.values()), self.given
        self._layout = arrange(found, given["sessions"], given["runs"], fields, set(timed))
