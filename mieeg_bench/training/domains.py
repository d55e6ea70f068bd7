"""Telling the steps that ask for it whose trials they get, as transfer methods need."""

import inspect
from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from pyriemann.transfer import TLCenter, TLScale
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from mieeg_bench.errors import InputError

_COLUMNS = ("person", "dataset", "is_target")
_ENCODED = "y_enc"  # pyRiemann's labels, which name each trial's domain
_TARGET = "target"
_BY_PERSON = (TLCenter, TLScale)  # they normalise each domain by itself, and need no labels


def steps_of(pipeline: Pipeline) -> list[Any]:
    """Return the steps that do something."""
    return [step for _, step in pipeline.steps if step not in (None, "passthrough")]


def call_with_domains(method: Callable[..., Any], table: pd.DataFrame, *arguments: Any) -> Any:
    """Call a step's method, and add the columns that it names among its parameters."""
    return method(*arguments, **_asked_for(method, table))


def takes_domains(pipeline: Pipeline) -> bool:
    """Tell whether any step asks whose trials it gets."""
    return any({_ENCODED, *_COLUMNS} & _parameters(step) for _, step in pipeline.steps)


def adapts_to_new_people(kind: Any) -> bool:
    """Tell whether a step of this class is fitted again to the test trials of a new person."""
    return isinstance(kind, type) and issubclass(kind, _BY_PERSON)


def fit_with_domains(pipeline: Pipeline, values: Any, y: np.ndarray, table: pd.DataFrame) -> None:
    """Fit step by step. `is_target` marks the training trials of the people who are tested."""
    steps = steps_of(pipeline)
    if "is_target" not in table:  # a decoder's training, which tests nobody
        _check_one_person(steps, table)
        table = table.assign(is_target=False)
    domains = np.where(table["is_target"], _TARGET, _people(table))
    for step in steps:
        if isinstance(step, _BY_PERSON):
            # The target serves those who apply the step without saying whose trials they have.
            target = domains == _TARGET if _TARGET in domains else np.full(len(y), True)
            named = np.append(_people(table), [_TARGET] * target.sum())
            step.target_domain = _TARGET
            step.fit(np.concatenate([values, values[target]]), _encoded(named, np.r_[y, y[target]]))
            values = transform_step(step, values, table)
            continue
        labels = y
        if _ENCODED in _parameters(step):
            if _TARGET not in domains:
                # pyRiemann needs a labelled target. A new person's best stand-in is everybody.
                twice = np.tile(np.arange(len(y)), 2)
                values, y, table = values[twice], y[twice], table.iloc[twice]
                domains = np.append(domains, [_TARGET] * len(domains))
            labels = _encoded(domains, y)
            if hasattr(step, "target_domain"):
                step.target_domain = _TARGET
        columns = _asked_for(step.fit, table)
        if step is steps[-1]:
            step.fit(values, labels, **columns)
        elif hasattr(step, "fit_transform") and not _asked_for(step.transform, table):
            values = step.fit_transform(values, labels, **columns)
        else:
            step.fit(values, labels, **columns)
            values = transform_step(step, values, table)


def transform_step(step: Any, values: Any, table: pd.DataFrame) -> Any:
    """Apply a fitted step. In a fold, pyRiemann centres or scales each person's trials apart.

    It does so by the person's training trials, or for a new person by these trials themselves.
    """
    if not isinstance(step, _BY_PERSON) or "is_target" not in table:
        return call_with_domains(step.transform, table, values)
    known = step.centers_ if isinstance(step, TLCenter) else step.scales_
    people, result = _people(table), np.empty(np.shape(values))
    for person in np.unique(people):
        rows = people == person
        if person in known:
            personal = copy(step)
        else:
            personal = clone(step).fit(values[rows], _encoded(people[rows], np.zeros(rows.sum())))
        result[rows] = personal.set_params(target_domain=person).transform(values[rows])
    return result


def _asked_for(method: Callable[..., Any], table: pd.DataFrame) -> dict[str, np.ndarray]:
    return {
        name: table[name].to_numpy()
        for name in _COLUMNS
        if name in table and name in inspect.signature(method).parameters
    }


def _check_one_person(steps: list[Any], table: pd.DataFrame) -> None:
    for step in steps:
        if isinstance(step, _BY_PERSON) and table["person"].nunique() > 1:
            raise InputError(
                f"a saved {type(step).__name__} would not adapt to the person whom it decodes. "
                "Remove that step and add `align: riemannian` under `trials`, or train on one "
                "subject."
            )


def _people(table: pd.DataFrame) -> np.ndarray:
    return table["person"].str.replace("/", " ").to_numpy(str)


def _encoded(domains: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.array([f"{domain}/{label}" for domain, label in zip(domains, y, strict=True)])


def _parameters(step: Any) -> set[str]:
    methods = [getattr(step, name) for name in ("fit", "transform") if hasattr(step, name)]
    return {name for method in methods for name in inspect.signature(method).parameters}
