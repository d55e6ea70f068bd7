"""Digests of all that decides a result."""

import hashlib
import json
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from mieeg_bench.evaluation.own_code import sources_of
from mieeg_bench.evaluation.own_files import named_files, own_sources
from mieeg_bench.files import checksum
from mieeg_bench.study.pipelines import Recipe
from mieeg_bench.training.networks import find_network, import_object

_PACKAGE = Path(__file__).parents[1]
# Read on import, so that a file that is edited later cannot vouch for the code that is running.
_SOURCES = {file: file.read_bytes() for file in sorted(_PACKAGE.rglob("*.py"))}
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
        if not (found := [file for file in _SOURCES if file.is_relative_to(_PACKAGE / part)]):
            raise FileNotFoundError(f"{_PACKAGE / part} holds no source, so no key can cover it.")
        files += found
    return digest(library_versions(), *(_SOURCES[file] for file in files))


def own_digest(recipe: Recipe) -> str:
    """Return a digest of the user's modules and the files that a pipeline names, if it has any."""
    files = [*own_sources(recipe), *named_files(recipe)]
    return digest([checksum(file) for file in files]) if files else ""


def pipeline_code(recipe: Recipe) -> str:
    """Return a digest of the code that fits a pipeline, the user's own included."""
    classes = [import_object(step["from"], step["name"]) for step in recipe.steps]
    parts = [f"evaluation/{name}.py" for name in ("fit", "fitting", "calibration")]
    parts += ["study/pipelines.py", "signal/mapped.py"]
    if recipe.search is not None:
        names = ("search", "candidates", "inner_folds", "within")
        parts += ["study/spaces.py", *(f"evaluation/{name}.py" for name in names)]
    if recipe.augment:
        parts += ["signal", "training"]
    if recipe.network is not None:
        classes.append(find_network(recipe.network["network"]))
        parts += ["signal", "models", "training"]
    elif any(kind.__module__.startswith("mieeg_bench.") for kind in classes):
        parts += ["signal", "models/symmetric"]
    elif recipe.filter_bank is not None:
        parts.append("signal/filter_bank.py")
    sources = [source for kind in classes for source in sources_of(kind)]
    sampler = [version("optuna")] if recipe.search is not None else []
    return digest(code_digest(*parts), *sources, *sampler)
