"""The source files behind a class that a pipeline names."""

import ast
import dis
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType

from mieeg_bench.core.digests import LIBRARIES, PACKAGE

_IMPORT_CALL = re.compile(r"(?:\w+\.)?(?:import_module|__import__)\('(\.*\w[\w.]*)'[,)]")


def sources_of(kind: type) -> list[bytes]:
    """Return the source of the class's module, and of the user's own modules that it imports.

    An installed package is known by its version, so its imports are not followed. This package
    and its libraries give nothing: they count by their revisions and feature versions.
    """
    package, spec = kind.__module__.partition(".")[0], sys.modules[kind.__module__].__spec__
    if package in LIBRARIES and spec and not _is_users(spec):
        return []
    version = str(getattr(sys.modules[package], "__version__", "")).encode()
    return [version, *(Path(str(file.origin)).read_bytes() for file in _with_imports([spec]))]


def user_modules(names: Iterable[str]) -> dict[Path, Path]:
    """Return the files of the user's modules along these dotted names, and those they import.

    With each comes its path from the folder in which Python found it, such as lab/networks.py.
    """
    dotted = (name for name in names if all(map(str.isidentifier, name.split("."))))
    named = [spec for name in dotted for spec in _locate(name) if _is_users(spec)]
    places = {}
    for spec in _with_imports(named):
        file = Path(str(spec.origin)).absolute()
        places[file] = Path(*str(spec.parent).split("."), file.name)
    return places


def late_imports(code: CodeType) -> Iterator[str]:
    """Yield the names that a function may import. A notebook's has no source file to parse."""
    module = ""
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME":
            module = instruction.argval
            yield module
        elif instruction.opname == "IMPORT_FROM":
            yield f"{module}.{instruction.argval}"
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from late_imports(constant)
        elif isinstance(constant, str) and {"import_module", "__import__"} & set(code.co_names):
            yield constant


def _with_imports(modules: Iterable[ModuleSpec | None]) -> list[ModuleSpec]:
    found: dict[str, ModuleSpec] = {}
    pending = [spec for spec in modules if spec and spec.has_location]
    while pending:
        spec = pending.pop()
        if spec.name not in found:
            found[spec.name] = spec
            if _is_users(spec):
                names = imports_in(Path(str(spec.origin)).read_bytes(), spec.parent)
                pending += filter(_is_users, (each for name in names for each in _locate(name)))
    return [found[name] for name in sorted(found)]


def _is_users(spec: ModuleSpec) -> bool:
    path = Path(spec.origin or "")
    is_library = spec.name.partition(".")[0] in sys.stdlib_module_names or bool(
        {"site-packages", "dist-packages"} & set(path.parts)
    )
    return path.suffix == ".py" and not is_library and PACKAGE not in path.parents


def imports_in(source: bytes, package: str | None = None) -> Iterator[str]:
    """Yield the names that a module imports. The relative ones need its `package`."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            parent = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{parent}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and (call := _IMPORT_CALL.match(ast.unparse(node))):
            with suppress(ImportError):
                yield resolve_name(call[1], package)


def _locate(name: str) -> Iterator[ModuleSpec]:
    """Yield the modules along a dotted name. None is imported: some are only needed in a fit."""
    top, *parts = name.split(".")
    try:
        spec = None if top == "__main__" else find_spec(top)
    except ValueError:  # a module that was made without a file
        return
    while spec is not None:
        yield spec
        if not parts or not spec.submodule_search_locations:
            return
        folders = list(spec.submodule_search_locations)
        spec = PathFinder.find_spec(f"{spec.name}.{parts.pop(0)}", folders)
