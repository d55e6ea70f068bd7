"""Digests of content and of this package's code, from which keys are made."""

import hashlib
import json
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

PACKAGE = Path(__file__).parents[1]
# Read on import, so that a file that is edited later cannot vouch for the code that is running.
_SOURCES = {file: file.read_bytes() for file in sorted(PACKAGE.rglob("*.py"))}
_LIBRARIES = (
    *("mieeg-bench", "moabb", "mne", "numpy", "scipy", "numba", "scikit-learn", "pyriemann"),
    *("torch", "braindecode", "skorch", "spd-learn"),
)


def digest(*parts: Any) -> str:
    """Return a digest of arrays, bytes and what JSON can hold."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            total.update(f"{part.dtype}{part.shape}".encode())
            content: Any = np.ascontiguousarray(part).data
        else:
            content = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
        total.update(hashlib.sha256(content).digest())
    return total.hexdigest()[:24]


@cache
def library_versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


@cache
def code_digest(*parts: str) -> str:
    """Return a digest of the libraries' versions and the source of these parts of the package."""
    files = []
    for part in parts:
        if not (found := [file for file in _SOURCES if file.is_relative_to(PACKAGE / part)]):
            raise FileNotFoundError(f"{PACKAGE / part} holds no source, so no key can cover it.")
        files += found
    return digest(library_versions(), *(_SOURCES[file] for file in files))
