"""Objects from a Python session, under names that a study's text can hold.

Each is an attribute of this module, whose name ends in a digest of its code and its state.
"""

import copyreg
import inspect
import os
import sys
from collections.abc import Iterator
from functools import partial
from operator import methodcaller
from pathlib import Path
from types import CodeType, MappingProxyType
from typing import Any

import joblib
import numpy as np

from mieeg_bench.core.digests import PACKAGE

PREFIX = f"{__name__}."
_UNSTABLE = ("__dict__", "__weakref__", "__doc__", "__module__", "__slotnames__", "__firstlineno__")
_WRITTEN_IN_C = 1 << 8  # the flag of a class that cannot be changed
_PLAIN = (str, bytes, int, float, bool, type(None))

# By its id, each object's number and the object, which is held so that no other gets that id.
Seen = dict[int, tuple[int, Any]]

_parts: dict[str, list[Any]] = {}  # by an object's name, the functions and estimators that it holds
session_code: set[CodeType] = set()  # of all those functions


def register(value: Any, name: str) -> str:
    """Return a dotted name that imports the value, in each process that has registered it."""
    attribute = f"{name}_{fingerprint(value)}"
    restore({attribute: value})
    return PREFIX + attribute


def registered(names: Any) -> dict[str, Any]:
    """Return the objects that this text, or text anywhere in it, names."""
    return {
        name: value
        for name, value in globals().items()
        if name[-13:-12] == "_" and name in str(names)
    }


def restore(objects: dict[str, Any]) -> None:
    """Register objects under the names that they were given."""
    globals().update(objects)
    for name, value in objects.items():  # a cell that ran again has new functions, and the old name
        seen: Seen = {}
        _content(value, seen)
        functions = [part for _, part in seen.values() if inspect.isfunction(part)]
        estimators = [part for _, part in seen.values() if hasattr(type(part), "get_params")]
        _parts[name] = functions + estimators
        session_code.update(function.__code__ for function in functions)


def parts(names: Any) -> list[Any]:
    """Return the user's functions, and the estimators, within the objects that are so named."""
    return [part for name in registered(names) for part in _parts[name]]


def fingerprint(value: Any) -> str:
    """It survives a restart of the notebook, which a pickle's bytes do not."""
    return str(joblib.hash(_content(value, {}), "sha1"))[:12]


def is_installed(value: Any) -> bool:
    """Tell whether a class, a function or a module is a library's."""
    module = value if inspect.ismodule(value) else sys.modules.get(value.__module__ or "")
    if module is None or module.__name__ == "__main__":
        return False
    if module is not value and _is_made_for_the_user(value, module):
        return False
    if module.__name__.partition(".")[0] in sys.stdlib_module_names:
        return True
    path = Path(getattr(module, "__file__", None) or "")
    return PACKAGE in path.parents or bool({"site-packages", "dist-packages"} & set(path.parts))


def _is_made_for_the_user(value: Any, library: Any) -> bool:
    """A closure or a dataclass can bear the name of the library that made it."""
    if getattr(value, "__flags__", 0) & _WRITTEN_IN_C:
        return False
    outermost, *inner = value.__qualname__.split(".")
    return "<locals>" in inner or not hasattr(library, outermost)


def _content(value: Any, seen: Seen) -> Any:
    of = partial(_content, seen=seen)
    if type(value) in _PLAIN:
        return value
    if inspect.isclass(value) or inspect.isroutine(value) or inspect.ismodule(value):
        return _code(value, seen)
    if type(value) in (list, tuple):
        return list(map(of, value))
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if type(value) in (dict, MappingProxyType):
        return [(of(key), of(item)) for key, item in value.items()]
    if inspect.iscode(value):
        return value.co_code, value.co_names, of(value.co_consts)
    if id(value) in seen:
        return "seen", seen[id(value)][0]
    seen[id(value)] = len(seen), value
    return of([type(value), _state(value)])


def _state(value: Any) -> Any:
    """Return all that a pickle would hold of an object, without what differs between processes."""
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, np.vectorize):
        return value.pyfunc
    if isinstance(value, np.ndarray) and value.dtype != object:
        return joblib.hash(value, "sha1")
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        return str(value.dtype), value.requires_grad, np.array(value.to_dense().tolist())
    try:
        pieces = copyreg.dispatch_table.get(type(value), methodcaller("__reduce_ex__", 4))(value)
    except Exception:  # It may have changed, so no other process's fit is used.
        return os.getpid()
    if isinstance(pieces, str):
        return pieces
    return [list(piece) if isinstance(piece, Iterator) else piece for piece in pieces]


def _code(value: Any, seen: Seen) -> Any:
    if inspect.ismethod(value):
        return _content([value.__func__, value.__self__], seen)
    if inspect.ismethoddescriptor(value):  # a decorated method
        value = inspect.unwrap(getattr(value, "__func__", None) or getattr(value, "func", value))
    name = getattr(value, "__qualname__", getattr(value, "__name__", ""))
    has_code = inspect.isclass(value) or inspect.isfunction(value) or inspect.ismodule(value)
    if not has_code or is_installed(value) or id(value) in seen:
        return getattr(value, "__module__", "") if has_code and is_installed(value) else "", name
    seen[id(value)] = len(seen), value
    if inspect.ismodule(value):
        members = {key: item for key, item in vars(value).items() if key[:2] != "__"}
        return name, _content(members, seen)
    if inspect.isclass(value):
        members = {k: v for k, v in vars(value).items() if k not in _UNSTABLE and k[:4] != "_abc"}
        return name, _content([value.__bases__, dict(sorted(members.items()))], seen)
    used = {
        key: value.__globals__[key] for key in _names(value.__code__) if key in value.__globals__
    }
    cells = [cell.cell_contents for cell in value.__closure__ or ()]
    return _content([value.__code__, value.__defaults__, value.__kwdefaults__, used, cells], seen)


def _names(code: Any) -> list[str]:
    return [
        *code.co_names,
        *(n for item in code.co_consts if inspect.iscode(item) for n in _names(item)),
    ]
