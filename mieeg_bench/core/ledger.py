"""The record of what the commands wrote into a folder. Nothing else is replaced or deleted."""

import json
import os
import shutil
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from mieeg_bench.core.files import atomic, checksum
from mieeg_bench.errors import InputError

LEDGER = ".mieeg-bench"
COPIES = "code"  # the folder in a run's that holds the user's own files
Say = Callable[[str], None]


def to_stderr(text: str) -> None:
    """Print a remark where it does not mix with a command's output."""
    print(text, file=sys.stderr)


class Ledger:
    """The files of one kind, such as "report", that were written below a folder.

    A line holds a kind, a relative name, a checksum and the name that the file stands in for. Lines
    are only added, and before their files are written, so neither a kill nor a second writer
    makes a file of ours look edited.
    """

    def __init__(self, folder: Path, kind: str, say: Say = to_stderr) -> None:
        self.folder, self.kind, self.say = folder, kind, say
        self.written: dict[str, set[str]] = defaultdict(set)
        self._original: dict[str, str] = {}  # another name, for a file beside the user's
        path = folder / LEDGER
        for line in path.read_bytes().splitlines() if path.is_file() else ():
            with suppress(ValueError, TypeError):  # a line that a crash cut short
                of_kind, name, content, original = json.loads(line)
                if of_kind == kind and _stays_inside(name):
                    self.written[name].add(content)
                    self._original[name] = original

    def owns(self, name: str) -> bool:
        """Tell whether the file is there as it was written."""
        path = self.folder / name
        return not path.is_symlink() and checksum(path) in self.written.get(name, ())

    def may_write(self, name: str) -> bool:
        """Tell whether the name is free, or its file is empty or ours."""
        path = self.folder / name
        if path.is_symlink():
            return False
        return not path.exists() or (path.is_file() and not path.stat().st_size) or self.owns(name)

    def latest(self, name: str) -> Path:
        """Return the file that holds what was last written as `name`."""
        beside = (place for place, original in self._original.items() if place != name == original)
        return self.folder / next(filter(self.owns, beside), name)

    def is_behind(self) -> bool:
        """Tell whether a file of ours still has its newer content beside it."""
        return any(
            original != name and self.owns(name) and self.owns(original)
            for name, original in self._original.items()
        )

    def record(self, files: Mapping[str, Path], in_place_of: str | None = None) -> None:
        """Count each name as ours whenever it has the content of the file given for it."""
        lines = ""
        for name, file in files.items():
            content, original = checksum(file), in_place_of or name
            if content and (content not in self.written[name] or self._original[name] != original):
                self.written[name].add(content)
                self._original[name] = original
                lines += f"\n{json.dumps([self.kind, name, content, original])}"
        if lines:
            self.folder.mkdir(parents=True, exist_ok=True)
            with (self.folder / LEDGER).open("ab", buffering=0) as ledger:
                ledger.write(lines.encode())
                os.fsync(ledger.fileno())

    @contextmanager
    def writing(self, replace_all: bool = True) -> Iterator[Path]:
        """Yield an empty folder. What it holds in the end goes into ours, under the same names.

        With `replace_all`, earlier files of this kind that have no successor are deleted.
        """
        with TemporaryDirectory(prefix="mieeg-bench-") as scratch:
            yield Path(scratch)
            files = files_below(Path(scratch))
            for name in files:  # a stranger's run chooses its copies' names, and may hold links
                parent = (self.folder.resolve() / name).parent
                if name.startswith(f"{COPIES}/") and parent.resolve() != parent:
                    raise InputError(f"{parent} lies behind a link. Remove the link.")
            self.record({name: file for name, file in files.items() if self.may_write(name)})
            placed = {self._place(name, file) for name, file in files.items()}
        for name in self.written.keys() - placed - files.keys():
            if (replace_all or self._original.get(name) in files) and self.owns(name):
                with suppress(PermissionError):
                    (self.folder / name).unlink()

    def clear(self) -> None:
        """Delete our unedited files, and the folder if nothing else is in it."""
        with self.writing():
            pass
        if [path.name for path in self.folder.glob("*")] == [LEDGER]:
            shutil.rmtree(self.folder, ignore_errors=True)

    def _place(self, name: str, file: Path) -> str:
        """Put the file under its name or beside that, and return the name that it got."""
        why = "was edited" if self.written.get(name) else "was not written by mieeg-bench"
        for place in _names_for(name):
            path = self.folder / place
            if checksum(path) == checksum(file):
                break
            is_free = place == name or not path.exists() or self._original.get(place) == name
            if is_free and self.may_write(place):
                self.record({place: file}, name)
                try:
                    with atomic(path) as partial:
                        shutil.copyfile(file, partial)
                    break
                except PermissionError:  # Windows keeps a file that Excel has open
                    if not path.exists():
                        raise
                    why = "is open in another program" if place == name else why
        if place != name:
            self.say(f"{self.folder / name} {why}, so it stays. The new one is {path.name}.")
        return place


def files_below(folder: Path) -> dict[str, Path]:
    """Return all files below a folder by their relative names."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path for path in paths}


def _names_for(name: str) -> Iterator[str]:
    """Yield a.csv, a.new.csv, a.new2.csv and so on."""
    yield name
    path = PurePosixPath(name)
    for number in count(1):
        yield str(path.with_suffix(f".new{number if number > 1 else ''}{path.suffix}"))


def _stays_inside(name: str) -> bool:
    path = Path(name)
    return not path.anchor and ".." not in path.parts
