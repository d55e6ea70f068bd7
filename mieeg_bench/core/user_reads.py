"""Noting the files that the user's own code reads.

Python's audit events tell each file that is opened, and the stack tells whose code opened it. What
a module has read is remembered, since it may keep the content for all later fits of its process.
Code from a Python session, such as a notebook's, is in no module, and counts by its functions.
"""

import os
from collections import defaultdict
from contextlib import AbstractContextManager, suppress
from functools import lru_cache
from importlib.util import source_from_cache
from pathlib import Path
from types import CodeType, FrameType

from mieeg_bench.core import objects
from mieeg_bench.core.digests import PACKAGE
from mieeg_bench.core.files import checksum
from mieeg_bench.core.watching import file_state, is_unwatched, listening

_PACKAGE = f"{PACKAGE}{os.sep}"
_LISTERS = ("glob", "os", "pathlib")
_SETTINGS_OF_LIBRARIES = ("mne-python.json",)

Reader = str | CodeType  # a module's file, or a function of the session
read_by: dict[Reader, dict[str, str | None]] = defaultdict(dict)  # each file's checksum
written: set[str] = set()


def noting_reads() -> AbstractContextManager[None]:
    """Fill `read_by` and `written` inside the block. Enter it wherever the user's code may run."""
    return listening(_listen)


def _readers(frame: FrameType | None) -> set[Reader]:
    """Return the user's code that lies on the stack between this package and the frame."""
    found: set[Reader] = set()
    while frame is not None:
        file = frame.f_code.co_filename
        if file.startswith(_PACKAGE):
            return found
        if frame.f_globals.get("__name__") == "linecache":  # source for a warning's text
            break
        found |= _as_readers(frame.f_code)
        frame = frame.f_back
    return set()


def _as_readers(code: CodeType) -> set[Reader]:
    found: set[Reader] = {code} if code in objects.session_code else set()
    if not code.co_filename.startswith("<") and not is_unwatched(code.co_filename):
        found.add(str(Path(code.co_filename).absolute()))
    return found


def content_checksum(path: Path) -> str | None:
    """Return a file's checksum, or one of the names in a folder."""
    if not path.is_dir():
        return checksum(path)
    names = sorted(file.name for file in path.iterdir() if not file.name.startswith((".", "__")))
    return checksum(os.fsencode("/".join(names)))


def _note_listing(folder: Path, frame: FrameType | None) -> None:
    """Code that picks its file from a folder depends on the names there, unlike a library."""
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _LISTERS:
        frame = frame.f_back
    if frame:
        for reader in _as_readers(frame.f_code) & _readers(frame):
            read_by[reader][str(folder)] = content_checksum(folder)


@lru_cache(256)
def _checksum_in_state(path: str, state: str) -> str | None:
    return checksum(Path(path))


def _listen(event: str, path: Path, flags: int, frame: FrameType) -> None:
    if event != "open":
        return _note_listing(path, frame) if event == "list" else None
    writes = flags & (os.O_WRONLY | os.O_CREAT)
    if path.suffix == ".pyc" and not writes:
        with suppress(ValueError):
            path = Path(source_from_cache(str(path)))
            read_by.pop(str(path), None)  # it is loaded anew
    is_ours = str(path).startswith(_PACKAGE) or "__pycache__" in path.parts
    if is_ours or path.name in _SETTINGS_OF_LIBRARIES:
        return
    for reader in _readers(frame):
        if writes:
            written.add(str(path))
        else:
            read_by[reader][str(path)] = _checksum_in_state(str(path), str(file_state(path)))
