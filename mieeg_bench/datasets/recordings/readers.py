"""The user's own `reader`: a function from a path to MNE's `Raw` or `Epochs`."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from mieeg_bench.core import objects
from mieeg_bench.core.imports import import_object, look_beside, study_folders
from mieeg_bench.core.user_code import user_modules
from mieeg_bench.core.watching import file_state
from mieeg_bench.errors import InputError, blaming

_imported: dict[Path, Any] = {}  # the state of each reader's source file when it was imported


def reader_name(function: Callable[[Path], Any]) -> str:
    """Return a dotted name for a function. That of a notebook's changes with its code."""
    module, name = getattr(function, "__module__", None) or "", getattr(function, "__name__", "")
    is_importable = getattr(sys.modules.get(module), name, None) is function
    if is_importable and module != "__main__":
        return f"{module}.{name}"
    return objects.register(function, "reader")


@dataclass(frozen=True)
class Reader:
    """A reader that other processes can find too. Making one runs the code of its module."""

    name: str
    function: Callable[[Path], Any] | None  # if it was given as one, or cannot be imported
    folders: tuple[Path, ...]  # where its module may lie

    @classmethod
    def of(cls, given: str | Callable[[Path], Any], *folders: Path) -> "Reader":
        """A module is looked for as Python does, and then in each of the folders."""
        if isinstance(given, Reader):
            return given
        if callable(given):
            return cls(reader_name(given), given, ())
        parts = given.split(".") if isinstance(given, str) else []
        if len(parts) < 2 or not all(map(str.isidentifier, parts)):
            raise InputError(
                f"reader must name a module and its function, as `my_lab.read` does, not {given!r}."
            )
        for folder in folders:
            if PathFinder.find_spec(parts[0], [str(folder)]):
                look_beside(folder.resolve())
                break
        reader = cls(given, None, tuple(study_folders))
        reader._forget_if_edited()
        with blaming("reader"):
            function = reader._function()
            if not callable(function):
                raise InputError(f"{given} is no function. Name one that takes a path.")
        return cls(given, function, ()) if given.startswith(objects.PREFIX) else reader

    def __call__(self, path: Path) -> Any:
        try:
            return self._function()(path)
        except Exception as error:
            raise InputError(
                f"the reader {self.name} failed with {type(error).__name__}: {error}. "
                "Mend it, or leave the file out."
            ) from error

    def sources(self) -> list[Path]:
        """Return the files of its module, and of the user's modules which that imports."""
        return list(user_modules([self.name]))

    def fingerprint(self) -> str:
        """Return a digest of the code that runs, which in a notebook may not be that on disk."""
        return objects.fingerprint(self._function())

    def _function(self) -> Any:
        if self.function is not None:
            return self.function
        module, _, name = self.name.rpartition(".")
        if module not in sys.modules:  # as in another process
            for folder in self.folders:
                look_beside(folder)
        return import_object(module, name)

    def _forget_if_edited(self) -> None:
        """Python would go on with the module as it first imported it."""
        states = {file: file_state(file) for file in self.sources()}
        if any(_imported.get(file, state) != state for file, state in states.items()):
            for name, module in list(sys.modules.items()):
                if Path(getattr(module, "__dict__", {}).get("__file__") or "") in states:
                    del sys.modules[name]
        _imported.update(states)
