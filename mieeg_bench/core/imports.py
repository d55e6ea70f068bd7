"""Importing what a study names."""

import sys
from contextlib import nullcontext
from importlib import import_module, invalidate_caches
from pathlib import Path
from typing import Any

from mieeg_bench.core.digests import LIBRARIES
from mieeg_bench.core.user_reads import noting_reads
from mieeg_bench.core.watching import unwatched
from mieeg_bench.errors import InputError, did_you_mean

study_folders: list[Path] = []


def import_object(module_name: str, name: str) -> Any:
    """Return `name` from a module, or say why it cannot be had."""
    is_library = module_name.partition(".")[0] in LIBRARIES
    try:
        with nullcontext() if is_library else noting_reads():
            module = import_module(module_name)
    except ImportError as error:
        raise InputError(
            f'Cannot import "{module_name}": {error}. Put it beside the study, or on PYTHONPATH.'
        ) from error
    if not hasattr(module, name) and module_name in ("mieeg_bench.core.objects", "__main__"):
        raise InputError(
            f"{name} was defined in a notebook or script. Use it there, or move it into a module."
        )
    if not hasattr(module, name):
        public = [other for other in dir(module) if not other.startswith("_")]
        raise InputError(f'{module_name} has no "{name}". {did_you_mean(name, public)}')
    return getattr(module, name)


def file_of(module: Any) -> str:
    """Return a module's file, or "". A lazy module is not woken by the question."""
    return getattr(module, "__dict__", {}).get("__file__") or ""


def loaded_files() -> list[str]:
    """Return the files of all modules that this process has imported."""
    return list(filter(None, map(file_of, list(sys.modules.values()))))


def look_beside(folder: Path) -> None:
    """Let a study name the modules in its folder. An installed one of the same name wins."""
    with unwatched():  # or any new file there would make a finished run look changed
        names = {file.stem for file in folder.glob("*.py")}
        names |= {file.parent.name for file in folder.glob("*/*.py")}
    if not names:
        return
    for earlier in set(study_folders) - {folder}:  # whose modules may have the same names
        for name, module in list(sys.modules.items()):
            if name.partition(".")[0] in names and Path(file_of(module)).is_relative_to(earlier):
                del sys.modules[name]
        sys.path[:] = [entry for entry in sys.path if entry != str(earlier)]
        study_folders.remove(earlier)
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
        study_folders.append(folder)
    invalidate_caches()
