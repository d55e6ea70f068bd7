"""Noting which files and folders some work reads, to tell later whether it would read the same.

Loaders of third parties do not say which files they use, so Python's audit events do. The
package's one audit hook is installed on first use, and does nothing unless someone is `listening`.
"""

import os
import stat
import sys
import sysconfig
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from pydantic import BaseModel

from mieeg_bench.core.cache import cache_folder

LIBRARY_FOLDERS = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
_UNWATCHED = tuple(f"{folder}{os.sep}" for folder in (*LIBRARY_FOLDERS, "/proc", "/sys"))
_EVENTS = {
    "open": "open", "os.listdir": "list", "os.scandir": "list", "os.mkdir": "mkdir",
    "socket.getaddrinfo": "network", "socket.connect": "network",
}  # fmt: skip
_HAS_CHANGE_TIME = sys.platform != "win32"
_BLOCK, _N_BLOCKS = 2**14, 32


class Inputs(BaseModel):
    """The state of files, and the names in folders, when they were read. None is for absent."""

    files: dict[str, list[int] | None] = {}
    folders: dict[str, list[str] | None] = {}

    def add_file(self, path: str | Path) -> None:
        """Note the file's state, unless an earlier one is noted."""
        if str(path) not in self.files:
            self.files[str(path)] = None  # reading it raises another audit event
            self.files[str(path)] = file_state(path)

    def add_folder(self, path: str | Path) -> None:
        """Note the names in the folder, unless earlier ones are noted."""
        if str(path) not in self.folders:
            self.folders[str(path)] = None  # listing it raises another audit event
            self.folders[str(path)] = _names(path)

    def unchanged(self, ignored: Path | None = None) -> bool:
        """Tell whether all is as it was, but for the arrival of the folder `ignored`."""
        new = {*ignored.parents, ignored} if ignored else set()

        def without_new(folder: str, names: list[str] | None) -> list[str] | None:
            return names and [name for name in names if Path(folder, name) not in new]

        return all(file_state(path) == state for path, state in self.files.items()) and all(
            without_new(path, _names(path)) == without_new(path, names)
            for path, names in self.folders.items()
        )


def file_state(path: str | Path) -> list[int] | None:
    """Return numbers that change when the file does, or None if it is absent."""
    try:
        status = Path(path).stat()
    except OSError:
        return None
    state = [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
    # A copy can keep a file's size and modification time, but not its change time. Windows gives
    # the creation time in its place, so there the content must tell.
    if not _HAS_CHANGE_TIME and stat.S_ISREG(status.st_mode):
        state.append(_spot_check(Path(path), status.st_size))
    return state


def _spot_check(path: Path, size: int) -> int:
    """Return a checksum of a small file, or of blocks from a large one's start to its end."""
    crc, last = 0, max(size - _BLOCK, 0)
    with suppress(OSError), path.open("rb") as file:
        for start in [*range(0, last, max(_BLOCK, last // _N_BLOCKS)), last]:
            file.seek(start)
            crc = zlib.crc32(file.read(_BLOCK), crc)
    return crc


def _names(path: str | Path) -> list[str] | None:
    try:
        return sorted(entry.name for entry in Path(path).iterdir())
    except OSError:
        return None


_active: list[Inputs] = []


@contextmanager
def watching() -> Iterator[Inputs]:
    """Yield the files and folders that the block reads, as they were when it did."""
    _active.append(Inputs())
    try:
        with listening(_watch):
            yield _active[-1]
    finally:
        _active.pop()


@contextmanager
def unwatched() -> Iterator[None]:
    """For reading that decides no result."""
    paused, _active[:] = list(_active), []
    try:
        yield
    finally:
        _active[:] = paused


def note(inputs: Inputs) -> None:
    """Count these as read by all that is being watched, as when a cache spared reading them."""
    for watch in _active:
        watch.files |= inputs.files
        watch.folders |= inputs.folders


def is_unwatched(path: str) -> bool:
    """Tell whether a path belongs to the libraries, the system or the cache."""
    return f"{path}{os.sep}".startswith((*_UNWATCHED, f"{cache_folder()}{os.sep}"))


# It is told the event, the absolute path, the flags of an `open`, and the caller's frame.
Listener = Callable[[str, Path, int, FrameType], None]
_listeners: list[Listener] = []


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Tell the listener of each "open", "list", "mkdir" and "network" event inside the block."""
    _install_hook()
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


@cache
def _install_hook() -> None:
    """Python cannot remove an audit hook, so it is added once."""
    sys.addaudithook(_on_audit)


def _watch(event: str, path: Path, flags: int, frame: FrameType) -> None:
    if "importlib" in frame.f_code.co_filename:
        return
    is_read = event == "open" and not flags & (os.O_WRONLY | os.O_RDWR)
    for watch in _active:
        if event == "list":
            watch.add_folder(path)
        elif is_read and not path.is_char_device():
            watch.add_file(path)


def _on_audit(name: str, arguments: tuple[Any, ...]) -> None:
    if not _listeners or name not in _EVENTS or isinstance(arguments[0], int):
        return
    event = _EVENTS[name]
    path = Path() if event == "network" else Path(os.fsdecode(arguments[0] or ".")).absolute()
    if event == "network" or not is_unwatched(str(path)):
        for listener in dict.fromkeys(_listeners):  # once each, though blocks are nested
            listener(event, path, arguments[2] if event == "open" else 0, sys._getframe(1))
