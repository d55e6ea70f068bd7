"""Objects from a Python session, under names that a study's text can hold.

Each is an attribute of this module, whose name ends in a digest of its code and its state.
"""

import inspect
import logging
import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from mieeg_bench.core.digests import PACKAGE

PREFIX = f"{__name__}."
_UNSTABLE = ("__dict__", "__weakref__", "__doc__", "__module__", "__slotnames__", "__firstlineno__")
_WRAPPED = ("__wrapped__", "func", "args", "keywords", "pyfunc", "fget")


def register(value: Any, name: str) -> str:
    """Return a dotted name that imports the value, in each process that has registered it."""
    globals()[attribute := f"{name}_{fingerprint(value)}"] = value
    return PREFIX + attribute


def registered(names: Any) -> dict[str, Any]:
    """Return the objects that this text, or text anywhere in it, names."""
    return {
        name: value
        for name, value in globals().items()
        if name[-13:-12] == "_" and name in str(names)
    }


def restore(objects: dict[str, Any]) -> None:
    globals().update(objects)


def fingerprint(value: Any) -> str:
    """It survives a restart of the notebook, which a pickle's bytes do not."""
    return str(joblib.hash(_content(value, set()), "sha1"))[:12]


def is_installed(value: Any) -> bool:
    """Tell whether a class, a function or a module is a library's."""
    module = value if inspect.ismodule(value) else sys.modules.get(value.__module__ or "")
    if module is None or module.__name__ == "__main__":
        return False
    if module.__name__.partition(".")[0] in sys.stdlib_module_names:
        return True
    path = Path(getattr(module, "__file__", None) or "")
    return PACKAGE in path.parents or bool({"site-packages", "dist-packages"} & set(path.parts))


def _content(value: Any, seen: set[int]) -> Any:
    of = partial(_content, seen=seen)
    if inspect.isclass(value) or inspect.isroutine(value) or inspect.ismodule(value):
        return _code(value, seen)
    if isinstance(value, list | tuple):
        return list(map(of, value))
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, dict):
        return [(repr(key), of(own)) for key, own in value.items()]
    if inspect.iscode(value):
        return value.co_code, value.co_names, of(value.co_consts)
    if inner := [getattr(value, name) for name in _WRAPPED if hasattr(value, name)]:
        return of([type(value), inner])
    if hasattr(value, "__dict__") and not isinstance(value, np.ndarray | logging.Logger):
        if id(value) in seen:
            return type(value).__name__
        seen.add(id(value))
        return of([type(value), vars(value)])
    try:
        return joblib.hash(value, "sha1")
    except Exception:  # It may have changed, so no earlier fit is used.
        return type(value).__name__, os.getpid()


def _code(value: Any, seen: set[int]) -> Any:
    if inspect.ismethod(value):
        return _content([value.__func__, value.__self__], seen)
    value = getattr(value, "__func__", None) or getattr(value, "func", value)
    value = inspect.unwrap(value) if not inspect.isfunction(value) and callable(value) else value
    name = getattr(value, "__qualname__", getattr(value, "__name__", ""))
    is_own = inspect.isclass(value) or inspect.isfunction(value) or inspect.ismodule(value)
    if not is_own or is_installed(value) or id(value) in seen:
        return getattr(value, "__module__", "") if is_own and is_installed(value) else "", name
    seen.add(id(value))
    if inspect.ismodule(value):
        members = {key: own for key, own in vars(value).items() if key[:2] != "__"}
        return name, _content(members, seen)
    if inspect.isclass(value):
        members = {k: v for k, v in vars(value).items() if k not in _UNSTABLE and k[:4] != "_abc"}
        return name, _content([value.__bases__, dict(sorted(members.items()))], seen)
    used = {
        own: value.__globals__[own] for own in _names(value.__code__) if own in value.__globals__
    }
    cells = [cell.cell_contents for cell in value.__closure__ or ()]
    return _content([value.__code__, value.__defaults__, value.__kwdefaults__, used, cells], seen)


def _names(code: Any) -> list[str]:
    return [
        *code.co_names,
        *(n for own in code.co_consts if inspect.iscode(own) for n in _names(own)),
    ]
