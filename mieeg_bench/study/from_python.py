"""A study from a dict, in which datasets, estimators and networks may be objects."""

import json
from collections.abc import Iterator, Mapping
from copy import deepcopy
from functools import partial
from pathlib import PurePath
from typing import Any

import numpy as np
from moabb.datasets.base import BaseDataset
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from torch import nn

from mieeg_bench.core import objects
from mieeg_bench.core.schema import as_list, validate
from mieeg_bench.datasets.recordings.readers import reader_name
from mieeg_bench.errors import InputError, blaming
from mieeg_bench.pipelines import ToTrials
from mieeg_bench.study.schema import Study
from mieeg_bench.training import NetworkClassifier


def study_from(given: Mapping[str, Any]) -> Study:
    """Return the checked study. Objects are registered, and stand in it by their names."""
    content = {"name": "study"} | dict(given)
    datasets = [_entry(item, "name") for item in _listed(content.get("datasets", []))]
    held = [
        item["name"] if isinstance(item.get("name"), BaseDataset) else None for item in datasets
    ]
    for entry, dataset in zip(datasets, held, strict=True):
        if dataset is not None:
            entry |= {"name": type(dataset).__name__, "parameters": {"object": dataset.code}}
    pipelines = content.get("pipelines", [])
    if isinstance(pipelines, Mapping) and "base" not in pipelines:  # by name, as MOABB takes them
        pipelines = [_entry(item, "base") | {"name": name} for name, item in pipelines.items()]
    with blaming("pipelines"):
        pipelines = [_pipeline(_entry(item, "base")) for item in _listed(pipelines)]
    study = validate(_plain(content | {"datasets": datasets, "pipelines": pipelines}), Study)
    for choice, dataset in zip(study.datasets, held, strict=True):
        choice._object = dataset
    return study


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _entry(value: Any, key: str) -> dict[str, Any]:
    return dict(value) if isinstance(value, Mapping) else {key: value}


def _plain(value: Any) -> Any:
    """Return what a study file would hold."""
    if isinstance(value, Mapping):
        content = {}
        for key, item in value.items():
            with blaming(key):
                is_reader = key == "reader" and callable(item)
                content[_plain(key)] = reader_name(item) if is_reader else _plain(item)
        return content
    if isinstance(value, list | tuple | range | np.ndarray | Iterator):
        return [_plain(item) for item in as_list(value)]
    if isinstance(value, type):
        return _dotted(value)
    if isinstance(value, np.generic):
        return value.item()
    return str(value) if isinstance(value, PurePath) else value


def _dotted(kind: type) -> str:
    if objects.is_installed(kind):
        is_layer = getattr(nn, kind.__name__, None) is kind and not kind.__name__.endswith("Loss")
        return kind.__name__ if is_layer else f"{kind.__module__}.{kind.__qualname__}"
    return objects.register(kind, kind.__name__)


def _pipeline(entry: dict[str, Any]) -> dict[str, Any]:
    base = entry.get("base", "")
    if isinstance(base, str | PurePath):
        return entry
    is_network = isinstance(base, type) and issubclass(base, nn.Module)
    if is_network:
        base, name = NetworkClassifier(base), base.__name__
    elif isinstance(base, type) or not hasattr(base, "get_params"):
        raise InputError(
            f"{base!r:.60} is no name, no estimator and no network's class. Pass one of these."
        )
    else:
        name = type(base[-1] if isinstance(base, Pipeline) else base).__name__
    steps = [step for _, step in base.steps] if isinstance(base, Pipeline) else [base]
    steps = [
        _step(step)
        for step in steps
        if step not in (None, "passthrough") and not isinstance(step, ToTrials)
    ]
    stated = entry.get("name") or name
    file = {"name": name if is_network else stated, "pipeline": steps}  # a class has variants
    return entry | {"name": stated, "base": objects.register(file, "pipeline")}


def _step(estimator: Any) -> dict[str, Any]:
    """A library's estimator with plain arguments is written as in a pipeline file."""
    kind, parameters = type(estimator), estimator.get_params(deep=False)
    if isinstance(estimator, NetworkClassifier):
        usual = kind().get_params(deep=False)
        parameters = {
            k: _plain(v) for k, v in parameters.items() if k == "network" or v != usual[k]
        }
    if objects.is_installed(kind) and _is_text(parameters):
        return {"name": kind.__name__, "from": kind.__module__, "parameters": deepcopy(parameters)}
    maker = objects.register(partial(_copy_of, clone(estimator)), kind.__name__)
    return {"name": maker.removeprefix(objects.PREFIX), "from": objects.__name__}


def _copy_of(estimator: Any, **changes: Any) -> Any:
    return clone(estimator).set_params(**changes)


def _is_text(parameters: dict[str, Any]) -> bool:
    try:
        json.dumps(parameters, allow_nan=False)
    except (TypeError, ValueError):
        return False
    return not {"optimizer", "callbacks"} & set(parameters)  # which MOABB's files read as Keras's
