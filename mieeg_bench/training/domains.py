"""Telling the steps that ask for it whose trials they get, as transfer methods need."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

_COLUMNS = ("person", "dataset", "is_target")
_ENCODED = "y_enc"  # pyRiemann's labels, which name each trial's domain
_TARGET = "target"


def asked_for(method: Callable[..., Any], table: pd.DataFrame) -> dict[str, np.ndarray]:
    """Return the columns that a step's method names among its parameters."""
    names = inspect.signature(method).parameters
    return {name: table[name].to_numpy() for name in _COLUMNS if name in names and name in table}


def takes_domains(pipeline: Pipeline) -> bool:
    return any({_ENCODED, *_COLUMNS} & _parameters(step) for _, step in pipeline.steps)


def fit_with_domains(pipeline: Pipeline, values: Any, y: np.ndarray, table: pd.DataFrame) -> None:
    """Fit step by step. `is_target` marks the training trials of the people who are tested."""
    if "is_target" not in table:
        table = table.assign(is_target=False)
    steps = [step for _, step in pipeline.steps if step not in (None, "passthrough")]
    domains = table["person"].str.replace("/", " ").mask(table["is_target"], _TARGET).to_numpy()
    if not table["is_target"].any() and any(_ENCODED in _parameters(step) for step in steps):
        # pyRiemann needs a target. A new person's best stand-in is everybody.
        twice = np.tile(np.arange(len(y)), 2)
        values, y, table = values[twice], y[twice], table.iloc[twice]
        domains = np.append(domains, [_TARGET] * len(domains))
    for step in steps:
        labels: Any = y
        if _ENCODED in _parameters(step):
            labels = np.array(
                [f"{domain}/{label}" for domain, label in zip(domains, y, strict=True)]
            )
            if hasattr(step, "target_domain"):
                step.target_domain = _TARGET
        if step is steps[-1]:
            step.fit(values, labels, **asked_for(step.fit, table))
        elif hasattr(step, "fit_transform") and not asked_for(step.transform, table):
            values = step.fit_transform(values, labels, **asked_for(step.fit, table))
        else:
            step.fit(values, labels, **asked_for(step.fit, table))
            values = step.transform(values, **asked_for(step.transform, table))


def _parameters(step: Any) -> set[str]:
    methods = [getattr(step, name) for name in ("fit", "transform") if hasattr(step, name)]
    return {name for method in methods for name in inspect.signature(method).parameters}
