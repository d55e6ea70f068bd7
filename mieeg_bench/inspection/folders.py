"""The datasets that a folder or a recording could be, going by the names of its files."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from statistics import mode

from mieeg_bench.core.ledger import LEDGER
from mieeg_bench.core.schema import natural_key
from mieeg_bench.datasets.recordings.finding import Found, bids_root_of, match_pattern
from mieeg_bench.datasets.recordings.formats import (
    ARRAYS,
    FIF_EPOCHS,
    FORMATS,
    TABLES,
    formats_of,
    is_whole_recording,
    recordings_among,
)
from mieeg_bench.datasets.recordings.reading import shortlist
from mieeg_bench.errors import InputError
from mieeg_bench.inspection.cues import class_names, is_class
from mieeg_bench.inspection.guessing import Guess
from mieeg_bench.inspection.patterns import Pattern, patterns_for

MAX_FILES = 100_000
_FEWEST_TRIALS = 4  # files of a class and person, for them to be trials and not runs
# In a folder, epochs go before the recordings that they were cut from, and arrays before tables.
_FORMATS = [replace(FIF_EPOCHS, rank=0), replace(ARRAYS, rank=2.5), *FORMATS]
_TABLE_OF_EVENTS = re.compile(r"event|marker|cue|trigger|onset|label", re.IGNORECASE)


@dataclass(frozen=True)
class Folder:
    """The ways to read some files, the likeliest first."""

    datasets: list[Guess]
    names_people: bool  # whether the paths say which files are of different people


def read_folder(path: Path, out: Path) -> Folder:
    """Look at the names below a folder, or at one recording's. `out` holds no data."""
    if is_whole_recording(path):
        root, paths, beside = path.parent, [path], sorted(path.parent.iterdir())
    else:
        root, paths = path, _files_below(path, out)
        beside = paths
    tables = _tables_of_events(root, paths, beside)
    found = recordings_among([file for file in paths if file not in tables], _FORMATS)
    if not found:
        raise InputError(f"{path} holds no recording of a known format. Name one that does.")
    suffix = mode(file.suffix for file in found)
    found = [file for file in found if file.suffix == suffix]
    start = Guess({"name": "Recordings", "parameters": {"root": str(root)}})
    if bids_root_of(found[0]) == root:
        start.parameters["files"] = "."
        tasks = [file.name.partition("_task-")[2].partition("_")[0] for file in found]
        if len(set(tasks)) > 1:
            reason = f"It has most files, of the tasks {', '.join(sorted(set(tasks)))}."
            start = start.with_line("task", mode(tasks), reason)
        return Folder([start], names_people=True)

    pattern, files = _pattern(root, found, with_label=False)
    plain = start.with_line("files", pattern.text, _on_files(root, found, files))
    datasets = [plain]
    if recordings_among(found, formats_of("Epoched")):
        epoched = Guess(plain.dataset | {"name": "Epoched"}, plain.reasons)
        datasets = [plain, epoched] if suffix.lower() == ".set" else [epoched, plain]
        # This dataset opens its first file when it is built, so a damaged one would hide the rest.
        first = min(files, key=lambda file: natural_key(str(file.path))).path.relative_to(root)
        datasets.append(epoched.with_line("skip", [first.as_posix()], "It cannot be read."))
    if tables:
        reason = "Each recording has a table of this name."
        datasets.insert(0, plain.with_line("events_file", mode(tables.values()), reason))
    return Folder(datasets + _with_classes_in_names(start, root, found), pattern.names_people)


def _with_classes_in_names(start: Guess, root: Path, found: list[Path]) -> list[Guess]:
    """Return the datasets in which a file is one trial, or holds the epochs of one class."""
    pattern, files = _pattern(root, found, with_label=True)
    classes = sorted({file.label for file in files})
    if len(classes) < 2:
        return []
    reason = f"A file's name gives its class. {_on_files(root, found, files)}"
    guess = start.with_line("files", pattern.text, reason)
    guess = guess.with_line("events", class_names(classes), "From the files' names.")
    datasets = []
    if recordings_among(found, formats_of("Epoched")) and all(map(is_class, classes)):
        datasets.append(Guess(guess.dataset | {"name": "Epoched"}, guess.reasons))
    if len(files) >= _FEWEST_TRIALS * len({(file.subject, file.label) for file in files}):
        datasets.append(guess)
    return datasets


def _files_below(folder: Path, out: Path) -> list[Path]:
    paths: list[Path] = []
    for parent, folders, files in os.walk(folder):
        is_ours = Path(parent) != folder and (Path(parent) == out or LEDGER in files)
        names = [] if is_ours else [name for name in (*folders, *files) if name[0] != "."]
        folders[:] = [name for name in folders if name in names and name != "derivatives"]
        paths += [Path(parent, n) for n in names if n not in ("problems.csv", "subjects.csv")]
        if len(paths) > MAX_FILES:
            raise InputError(f"{folder} has over {MAX_FILES:,} files. Name the data's own folder.")
    return sorted(paths)


def _tables_of_events(root: Path, paths: list[Path], beside: list[Path]) -> dict[Path, str]:
    """Return the tables such as `run1_events.csv` or `cues/run1.csv`, each as an `events_file`."""
    tables = {
        table
        for table in recordings_among(beside, [TABLES])
        if _TABLE_OF_EVENTS.search(table.relative_to(root).as_posix())
    }
    folders: dict[str, set[Path]] = {}  # of the other files, by stem
    for file in set(paths) - tables:
        folders.setdefault(file.stem, set()).add(file.parent)
    names = {}
    for table in sorted(tables):
        stem = max(folders.keys() & accumulate(table.stem), default="")  # its longest start
        if stem:
            folder = Path() if table.parent in folders[stem] else table.parent.relative_to(root)
            names[table] = (folder / table.name.replace(stem, "{stem}", 1)).as_posix()
    return names


def _pattern(root: Path, found: list[Path], with_label: bool) -> tuple[Pattern, list[Found]]:
    """Return a pattern that gives each file a place of its own, and what it finds.

    One that tells who is who wins, even if it misses some files with odd names.
    """
    names, wanted = [file.relative_to(root).as_posix() for file in found], set(found)
    options = []
    for pattern in patterns_for(names, found[0].suffix, with_label):
        files: list[Found] = []
        with suppress(InputError):
            files = [f for f in match_pattern(root, pattern.text, _FORMATS) if f.path in wanted]
        places = {(f.subject, f.session, f.label, f.run or f.path) for f in files}
        if len(places) == len(files) and 2 * len(files) > len(found):
            options.append((pattern, files))
    if not options:
        raise InputError(f"No pattern fits the names in {root}. Write a study with `files`.")
    return max(options, key=lambda option: (option[0].names_people, len(option[1])))


def _on_files(root: Path, found: list[Path], files: list[Found]) -> str:
    people = list(dict.fromkeys(file.subject for file in files))
    text = f"It makes the subjects {shortlist(people, 20)}. Is each of them another person?"
    if len(people) == 1:
        text = "It takes all files as one person's. For several people, mark them with {subject}."
    missed = sorted(set(found) - {file.path for file in files})
    if missed:
        names = [file.relative_to(root).as_posix() for file in missed]
        text += f" It leaves out {shortlist(names, 20)}, named unlike the others."
    return text
