"""The files that a pipeline's settings name, and those that its user's code has read."""

import inspect
import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

from mieeg_bench.core import objects
from mieeg_bench.core.imports import loaded_files
from mieeg_bench.core.user_code import late_imports, user_modules
from mieeg_bench.core.user_reads import Reader, content_checksum, noting_reads, read_by, written
from mieeg_bench.store.records import FilesRead
from mieeg_bench.study.pipeline_spec import PipelineSpec

# Their readers are compiled, and raise no audit event.
_READ_UNSEEN = (".safetensors", ".h5", ".hdf5", ".onnx")


def dotted_names(spec: PipelineSpec) -> list[str]:
    """Return the names of the steps, and whatever else in a pipeline may name a module."""
    names = [f"{step['from']}.{step['name']}" for step in spec.steps]
    names += [name for code in _session_code(spec) for name in late_imports(code)]
    return names + [text for text in _settings(spec) if "." in text]


def user_sources(spec: PipelineSpec) -> dict[Path, Path]:
    """Return the `user_modules` behind the steps, and behind any setting that names one."""
    names = dotted_names(spec)
    if not user_modules(names):
        return {}  # so that a library's `metric: riemann` is not taken for a riemann.py
    return user_modules([*names, *_settings(spec)])


def has_user_code(spec: PipelineSpec) -> bool:
    """Tell whether fitting the pipeline runs code of the user's, from a module or a session."""
    return bool(user_sources(spec) or _session_code(spec))


def watching_user_code(spec: PipelineSpec) -> AbstractContextManager[None]:
    """Note what the user's code reads inside the block. Other pipelines are not watched."""
    return noting_reads() if has_user_code(spec) else nullcontext()


def may_be_outdated(spec: PipelineSpec) -> bool:
    """Tell whether this process can hold an older form of the pipeline's files than the disk."""
    sources = user_sources(spec)
    if not _session_code(spec):
        return bool(sources or named_files(spec))
    # A session's own code is as the user sees it, and only what it has imported can be older.
    return any(Path(file).absolute() in sources for file in loaded_files())


def named_files(spec: PipelineSpec) -> dict[Path, Path]:
    """Return the files that the settings name, seen from here or from the user's modules.

    With each comes its place beside copies of those modules, which is absolute if its name is.
    """
    found, sources = {}, user_sources(spec)
    folders = {Path.cwd(): Path()} | {file.parent: place.parent for file, place in sources.items()}
    for folder, place in folders.items():
        for text in filter(None, _settings(spec)):
            with suppress(OSError, ValueError, RuntimeError):  # most text is no path
                name = Path(os.path.expandvars(text)).expanduser()
                path = folder / name
                if path.is_file():
                    found[path] = place / name
                elif path.is_dir():
                    found |= {p: p for p in sorted(path.iterdir()) if p.suffix in _READ_UNSEEN}
    return {path: place for path, place in found.items() if str(path) not in written}


def forget_named_files(spec: PipelineSpec) -> None:
    """They are in this pipeline's key, and no concern of others that share its modules."""
    for path in named_files(spec):
        for read in read_by.values():
            read.pop(str(path), None)


def files_read(spec: PipelineSpec) -> FilesRead | None:
    """Return what the user's code in this pipeline has read, beyond its imports and named files."""
    sources = user_sources(spec)
    read: dict[str, str | None] = {}
    pending: list[Reader] = [*map(str, sources), *_session_code(spec)]
    while pending:
        new = {
            path: content for path, content in read_by[pending.pop()].items() if path not in read
        }
        read |= new
        pending += new  # a helper that was loaded by its path reads files too
    forget_named_files(spec)
    in_key = map(str, sources | named_files(spec))
    known = {*in_key, *written, *(str(Path(path).parent) for path in written)}
    read = {path: content for path, content in read.items() if path not in known}
    if not read:
        return None
    return FilesRead(checksums=read, folders=list(map(str, _folders(sources))))


class FileChanges:
    """Compares what the fits of one pipeline read with the files as they are now."""

    def __init__(self, spec: PipelineSpec) -> None:
        self.are_possible = has_user_code(spec)
        self._folders, self._checksum = _folders(user_sources(spec)), cache(content_checksum)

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


def _folders(sources: Iterable[Path]) -> list[Path]:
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
