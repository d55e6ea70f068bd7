"""Digests of content, the libraries' versions, and the digest of this package's source."""

import hashlib
import json
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

PACKAGE = Path(__file__).parents[1]
# The distribution of each library that decides predictions, by the name that imports it.
LIBRARIES = {
    "mieeg_bench": "mieeg-bench", "moabb": "moabb", "mne": "mne", "numpy": "numpy",
    "scipy": "scipy", "numba": "numba", "sklearn": "scikit-learn", "pyriemann": "pyriemann",
    "torch": "torch", "braindecode": "braindecode", "skorch": "skorch", "spd_learn": "spd-learn",
}  # fmt: skip


def digest(*parts: Any) -> str:
    """Return a digest of bytes, what JSON can hold, and arrays or what yields an array's rows."""
    total = hashlib.sha256()
    for part in parts:
        content = hashlib.sha256()
        if getattr(part, "shape", ()) or isinstance(part, np.ndarray):
            total.update(f"{part.dtype}{part.shape}".encode())
            for piece in [part] if isinstance(part, np.ndarray) else part:
                content.update(np.ascontiguousarray(piece).data)
        else:
            content.update(
                part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
            )
        total.update(content.digest())
    return total.hexdigest()[:24]


# Read on import, so that a file that is edited later cannot vouch for the code that is running.
_SOURCE = digest(*map(Path.read_bytes, sorted(PACKAGE.rglob("*.py"))))


@cache
def library_versions() -> dict[str, str]:
    """Return the installed version of this package and of each library that it computes with."""
    return {name: version(name) for name in LIBRARIES.values()}


def feature_versions(versions: dict[str, str]) -> dict[str, str]:
    """Cut versions to major.minor, and leave out this package, which counts by its revisions."""
    return {
        name: ".".join(number.split(".")[:2])
        for name, number in versions.items()
        if name != "mieeg-bench"
    }


def source_digest() -> str:
    """Return a digest of this package's source and the libraries' exact versions."""
    return digest(_SOURCE, library_versions())
