"""Finding the files of a pattern or a BIDS folder, with the labels that their paths give them."""

import glob
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mne_bids import get_entities_from_fname

from mieeg_bench.datasets.recordings.formats import (
    FORMATS,
    Format,
    format_of,
    formats_of,
    is_whole_recording,
    recordings_among,
)
from mieeg_bench.datasets.recordings.reading import shortlist
from mieeg_bench.errors import InputError, did_you_mean

_FIELDS = ("subject", "session", "run", "label")
_PLACEHOLDER = re.compile(r"\{[^{}/]*\}")
_WILDCARD = re.compile(r"(\{[^{}/]*\}|\*\*/|\*)")
_STARS = {"*": "[^/]*", "**/": "(?:.*/)?"}  # as regular expressions
_UNCLEAR = re.compile(r"\*\{\w+\}|\{\w+\}\*|(\{\w+\}){3}")  # a star beside a placeholder, or three


class NoFilesError(InputError):
    """The folder holds none of the recordings. They may have moved."""


@dataclass(frozen=True)
class Found:
    """A file and its labels. A label that the path does not give is empty.

    If each file is one trial, `label` is its class, and a run has these files as its `trials`.
    """

    path: Path
    subject: str = "1"
    session: str = ""
    run: str = ""
    label: str = ""
    trials: tuple["Found", ...] = ()
    is_in_time_order: bool = True


def split_pattern(files: str, root: Path) -> tuple[Path, str]:
    """Return the folder that holds all files, and the pattern below it. A BIDS folder has none."""
    path = Path(files.replace("\\", "/")).expanduser()
    if path.is_relative_to(root):
        path = path.relative_to(root)
    folder, parts = root, list(path.parts)
    while parts and (not _WILDCARD.search(parts[0]) or (folder / parts[0]).is_dir()):
        folder /= parts.pop(0)
    if not parts and is_whole_recording(folder):
        return folder.parent, folder.name
    return folder, "/".join(parts)


def match_pattern(folder: Path, pattern: str, formats: Sequence[Format]) -> list[Found]:
    """Return the files that match, in those of these `formats` that rank first."""
    expression = _expression(pattern)
    wildcards = _PLACEHOLDER.sub("*", glob.escape(pattern).replace("[*]", "*"))
    # glob only probes for a fixed name. Listing its folder lets a finished run notice new files.
    fixed, star, rest = wildcards.partition("*")
    wildcards = fixed + star + re.sub(r"(/[^/*]*\w)(?=/|$)", r"\1*", rest)
    names = sorted(glob.glob(wildcards, root_dir=folder, recursive=True))  # noqa: PTH207
    found = []
    for name in names:
        match = expression.fullmatch(Path(name).as_posix())
        if match:
            labels: dict[str, Any] = match.groupdict()
            found.append(Found(folder / name, **labels))
    if not found:
        raise NoFilesError(f'files: no file matches "{pattern}" in {folder}. {_contents(folder)}')
    readable = set(recordings_among([file.path for file in found], formats))
    if not readable:
        suffixes = ", ".join(suffix for kind in formats for suffix in kind.suffixes)
        other = format_of(found[0].path)
        cure = f", use the dataset {other.datasets[0]}" if other in FORMATS else ""
        raise InputError(
            f"files: {found[0].path} is of no known format. Point at files that end in "
            f"{suffixes}{cure}, or name a function that reads them as `reader`."
        )
    return [file for file in found if file.path in readable]


def _expression(pattern: str) -> re.Pattern[str]:
    """Return what a path must match, with a group for each placeholder."""
    unclear = _UNCLEAR.search(pattern)
    if unclear:
        raise InputError(
            f"files: in {unclear[0]}, a placeholder touches another wildcard, so it is unclear "
            'where it ends. Write the text between them, as in "{subject}_*".'
        )
    expression = ""
    for piece in filter(None, _WILDCARD.split(pattern)):
        field = piece[1:-1]
        before, _, after = pattern.partition(piece)
        if not _PLACEHOLDER.match(piece):
            expression += _STARS.get(piece, re.escape(piece))
        elif field not in _FIELDS:
            raise InputError(f"files: {piece} is no placeholder. {did_you_mean(field, _FIELDS)}")
        elif f"(?P<{field}>" in expression:
            expression += f"(?P={field})"
        elif _PLACEHOLDER.match(after):  # as in A01T, it ends where digits and letters meet
            expression += rf"(?P<{field}>\d++|[^\W\d_]++)"
        else:
            first = r"[^\W_]" if before.endswith("}") else "[^/]"
            rest = "[^/]*" if field == "label" else "[^/]*?"  # `left_foot` in `left_foot_07`
            expression += f"(?P<{field}>{first}{rest})"
    return re.compile(expression, re.IGNORECASE)  # glob has applied the system's rule on case


def search_bids(folder: Path, task: str | None) -> list[Found]:
    """Return the EEG recordings of a BIDS folder's task, which may be its only one."""
    by_task: dict[str, list[Found]] = {}
    # MNE-BIDS's own search would pass in silence over a file whose name it does not know.
    formats = [kind for kind in formats_of("Recordings") if kind.rank <= 2]
    for path in recordings_among(sorted(folder.glob("sub-*/**/eeg/sub-*_eeg.*")), formats):
        entities = get_entities_from_fname(path.name, on_error="ignore")
        subject, session, run = (entities.get(key) or "" for key in ("subject", "session", "run"))
        file = Found(path, subject, session, run)
        by_task.setdefault(entities.get("task") or "", []).append(file)
    if not by_task:
        raise NoFilesError(
            f"files: {folder} is no BIDS folder with EEG recordings. Name the folder that holds "
            'the sub-* folders, or give a pattern such as "data/{subject}_{run}.edf".'
        )
    if task is None and len(by_task) > 1:
        raise InputError(f"{folder} holds the tasks {', '.join(by_task)}. Choose one with `task`.")
    task = min(by_task) if task is None else task
    if task not in by_task:
        raise InputError(f'task: {folder} has no task "{task}". {did_you_mean(task, by_task)}')
    return by_task[task]


def bids_root_of(path: Path) -> Path | None:
    """Return the BIDS folder that a file lies in, going by its path alone."""
    if path.match("eeg/sub-*_eeg.*"):
        for folder in path.parents[1:3]:
            if folder.name.startswith("sub-"):
                return folder.parent
    return None


def events_file_of(file: Found, pattern: str | None, root: Path) -> Path | None:
    """Return a recording's `events_file`, if the study names one: beside it, or else in `root`."""
    if pattern is None:
        return None
    labels = vars(file) | {"stem": file.path.stem}
    name = re.sub(r"\{(subject|session|run|stem)\}", lambda field: labels[field[1]], pattern)
    beside, in_root = (folder / name.replace("\\", "/") for folder in (file.path.parent, root))
    return in_root if in_root.exists() and not beside.exists() else beside


def _contents(folder: Path) -> str:
    if not folder.is_dir():
        return "That folder does not exist."
    return f"It holds {shortlist(sorted(path.name for path in folder.iterdir()), 5) or 'nothing'}."
