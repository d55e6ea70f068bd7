"""The source files behind a class that a pipeline names."""

import ast
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def sources_of(kind: type) -> list[bytes]:
    """Return the source of the class's module, and of the user's own modules that it imports.

    An installed library is known by its version, so its imports are not followed.
    """
    module = sys.modules[kind.__module__]
    top = sys.modules[kind.__module__.partition(".")[0]]
    found: dict[str, bytes] = {"": str(getattr(top, "__version__", "")).encode()}
    pending = [module.__spec__] if module.__spec__ and module.__spec__.has_location else []
    while pending:
        spec = pending.pop()
        if spec.name not in found:
            found[spec.name] = source = Path(str(spec.origin)).read_bytes()
            if _is_own(spec):
                imported = (each for name in _imports(source, spec) for each in _locate(name))
                pending += filter(_is_own, imported)
    return [found[name] for name in sorted(found)]


def _is_own(spec: ModuleSpec) -> bool:
    path = Path(spec.origin or "")
    is_library = spec.name.partition(".")[0] in sys.stdlib_module_names or bool(
        {"site-packages", "dist-packages"} & set(path.parts)
    )
    return path.suffix == ".py" and not is_library and _PACKAGE not in path.parents


def _imports(source: bytes, spec: ModuleSpec) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (spec.parent or not node.level):
            parent = resolve_name("." * node.level + (node.module or ""), spec.parent)
            yield from (f"{parent}.{alias.name}" for alias in node.names)


def _locate(name: str) -> Iterator[ModuleSpec]:
    """Yield the modules along a dotted name. None is imported: some are only needed in a fit."""
    top, *parts = name.split(".")
    spec = None if top == "__main__" else find_spec(top)
    while spec is not None:
        yield spec
        if not parts or not spec.submodule_search_locations:
            return
        folders = list(spec.submodule_search_locations)
        spec = PathFinder.find_spec(f"{spec.name}.{parts.pop(0)}", folders)
