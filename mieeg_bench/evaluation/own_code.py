"""The source files behind a class that a pipeline names."""

import ast
import sys
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType

_PACKAGE = Path(__file__).parents[1]


def sources_of(kind: type) -> list[bytes]:
    """Return the source of the class's module, and of the user's own modules that it imports.

    An installed library is known by its version, so its imports are not followed.
    """
    module = sys.modules[kind.__module__]
    top = sys.modules[kind.__module__.partition(".")[0]]
    found: dict[str, bytes] = {"": str(getattr(top, "__version__", "")).encode()}
    pending = [module]
    while pending:
        current = pending.pop()
        file = getattr(current, "__file__", None)
        if file is None or current.__name__ in found:
            continue
        found[current.__name__] = source = Path(file).read_bytes()
        if _is_own(current):
            pending += filter(_is_own, _imports(source, current.__package__))
    return [found[name] for name in sorted(found)]


def _is_own(module: ModuleType) -> bool:
    path = Path(getattr(module, "__file__", None) or "")
    is_library = module.__name__.partition(".")[0] in sys.stdlib_module_names or bool(
        {"site-packages", "dist-packages"} & set(path.parts)
    )
    return path.suffix == ".py" and not is_library and _PACKAGE not in path.parents


def _imports(source: bytes, package: str | None) -> Iterator[ModuleType]:
    for node in ast.walk(ast.parse(source)):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parent = resolve_name("." * node.level + (node.module or ""), package)
            names = [parent, *(f"{parent}.{alias.name}" for alias in node.names)]
        yield from (sys.modules[name] for name in names if name in sys.modules)
