"""The files that a pipeline's settings name, and those that the user's own code reads.

Python's audit events tell each file that is opened, and the stack tells whose code opened it. What
a module has read is remembered, since it may keep the content for all later fits of its process.
Code from a Python session, such as a notebook's, is in no module, and counts by its functions.
"""

import inspect
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from hashlib import sha256
from importlib.util import source_from_cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from mieeg_bench.core import objects
from mieeg_bench.core.files import checksum
from mieeg_bench.core.own_code import late_imports, own_modules
from mieeg_bench.core.watching import file_state, is_unwatched, listeners
from mieeg_bench.store.records import FilesRead
from mieeg_bench.study.pipeline_spec import PipelineSpec

_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"
# Their readers are compiled, and raise no audit event.
_READ_UNSEEN = (".safetensors", ".h5", ".hdf5", ".onnx")
_LISTERS = ("glob", "os", "pathlib")
_SETTINGS_OF_LIBRARIES = ("mne-python.json",)

Reader = str | CodeType  # a module's file, or a function of the session
_read_by: dict[Reader, dict[str, str | None]] = defaultdict(dict)  # each file's checksum
_written: set[str] = set()


def own_sources(spec: PipelineSpec) -> list[Path]:
    """Return the user's modules behind the steps, and behind any setting that names one."""
    names = [f"{step['from']}.{step['name']}" for step in spec.steps]
    names += [name for code in _session_code(spec) for name in late_imports(code)]
    if not own_modules([*names, *filter(lambda text: "." in text, _settings(spec))]):
        return []  # so that a library's `metric: riemann` is not taken for a riemann.py
    return own_modules([*names, *_settings(spec)])


def may_be_outdated(spec: PipelineSpec) -> bool:
    """Tell whether this process can hold an older form of the pipeline's files than the disk."""
    sources = own_sources(spec)
    if not _session_code(spec):
        return bool(sources or named_files(spec))
    # A session's own code is as the user sees it, and only what it has imported can be older.
    loaded = {
        getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())
    }
    return not {Path(file).absolute() for file in loaded if file}.isdisjoint(sources)


def named_files(spec: PipelineSpec) -> list[Path]:
    """Return the files that the settings name, seen from here or from the user's modules."""
    found = []
    for folder in _folders(own_sources(spec)):
        for text in filter(None, _settings(spec)):
            with suppress(OSError, ValueError, RuntimeError):  # most text is no path
                path = folder / Path(os.path.expandvars(text)).expanduser()
                if path.is_file():
                    found.append(path)
                elif path.is_dir():
                    found += sorted(p for p in path.iterdir() if p.suffix in _READ_UNSEEN)
    return [path for path in dict.fromkeys(found) if str(path) not in _written]


def forget_named_files(spec: PipelineSpec) -> None:
    """They are in this pipeline's key, and no concern of others that share its modules."""
    for path in named_files(spec):
        for read in _read_by.values():
            read.pop(str(path), None)


def files_read(spec: PipelineSpec) -> FilesRead | None:
    """Return what the user's code in this pipeline has read, beyond its imports."""
    sources = own_sources(spec)
    read: dict[str, str | None] = {}
    pending: list[Reader] = [*map(str, sources), *_session_code(spec)]
    while pending:
        new = {
            path: content for path, content in _read_by[pending.pop()].items() if path not in read
        }
        read |= new
        pending += new  # a helper that was loaded by its path reads files too
    forget_named_files(spec)
    known = {*map(str, sources), *_written, *(str(Path(path).parent) for path in _written)}
    if not (read := {path: content for path, content in read.items() if path not in known}):
        return None
    return FilesRead(checksums=read, folders=list(map(str, _folders(sources))))


class FileChanges:
    """Compares what the fits of one pipeline read with the files as they are now."""

    def __init__(self, spec: PipelineSpec) -> None:
        sources = own_sources(spec)
        self.are_possible = bool(sources or _session_code(spec))
        self._folders, self._checksum = _folders(sources), cache(_content)

    def since(self, read: FilesRead | None) -> list[list[str]]:
        """Return the name and the present checksums of each file that has changed."""
        if read is None:
            return []
        changed = []
        for name, content in sorted(read.checksums.items()):
            places = {Path(name)}
            # In a copy of the project the same code reads the copy's file.
            for old, new in zip(read.folders, self._folders, strict=False):
                with suppress(ValueError):  # on another drive
                    places.add(Path(os.path.normpath(new / os.path.relpath(name, old))))
            present = set(filter(None, map(self._checksum, places)))
            if present != set(filter(None, [content])):
                changed.append([Path(name).name, *sorted(present)])
        return changed


def _folders(sources: list[Path]) -> list[Path]:
    return [Path.cwd(), *(source.parent for source in sources)]


def _session_code(spec: PipelineSpec) -> list[CodeType]:
    held = objects.parts([spec.steps, spec.space])
    return [part.__code__ for part in held if inspect.isfunction(part)]


def _settings(spec: PipelineSpec) -> Iterator[str]:
    def texts(value: Any) -> Iterator[str]:
        if isinstance(value, str | os.PathLike):
            yield str(value)
        elif isinstance(value, dict | list | tuple):
            for item in value.values() if isinstance(value, dict) else value:
                yield from texts(item)

    held = objects.parts([spec.steps, spec.space])
    parameters = [step.get("parameters") for step in spec.steps]
    parameters += [part.get_params(deep=False) for part in held if not inspect.isfunction(part)]
    return texts([parameters, spec.param_grid, spec.space])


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


def _content(path: Path) -> str | None:
    """Return a file's checksum, or one of the names in a folder."""
    if not path.is_dir():
        return checksum(path)
    names = sorted(own.name for own in path.iterdir() if not own.name.startswith((".", "__")))
    return sha256(os.fsencode("/".join(names))).hexdigest()


def _note_listing(folder: Path, frame: FrameType | None) -> None:
    """Code that picks its file from a folder depends on the names there, unlike a library."""
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _LISTERS:
        frame = frame.f_back
    if frame:
        for reader in _as_readers(frame.f_code) & _readers(frame):
            _read_by[reader][str(folder)] = _content(folder)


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
            _read_by.pop(str(path), None)  # it is loaded anew
    is_ours = str(path).startswith(_PACKAGE) or "__pycache__" in path.parts
    if is_ours or path.name in _SETTINGS_OF_LIBRARIES:
        return
    for reader in _readers(frame):
        if writes:
            _written.add(str(path))
        else:
            _read_by[reader][str(path)] = _checksum_in_state(str(path), str(file_state(path)))


listeners.append(_listen)
