"""The settings that a search may change.

A space maps `training.<name>`, `model.<name>`, `adapt.<name>` or `<step>__<name>` to a list of
choices, or to a range `{low, high, log}`. A range whose ends are both `int` holds whole numbers.
"""

import inspect
import json
from copy import deepcopy
from dataclasses import asdict, replace
from fnmatch import fnmatchcase
from importlib.util import find_spec
from math import inf, isfinite, prod
from typing import Any

from mieeg_bench.errors import InputError, blaming, check_known, did_you_mean
from mieeg_bench.study.pipeline_spec import PipelineSpec
from mieeg_bench.study.schema import PipelineChoice
from mieeg_bench.training.adaptation import adaptation_arguments
from mieeg_bench.training.parts import name_and_arguments
from mieeg_bench.training.settings import check_training

Values = list[Any] | dict[str, Any]
Space = dict[str, Values]

# The network that a row is for, the keys, and their values. Keys that a pipeline lacks are skipped.
DEFAULTS: list[tuple[str, str, Values]] = [
    ("*", "training.lr", {"low": 1e-4, "high": 1e-2, "log": True}),
    ("*", "training.weight_decay", {"low": 1e-6, "high": 1e-1, "log": True}),
    ("*", "model.*drop_prob*", {"low": 0.0, "high": 0.7}),
    ("*", "model.*dropout", {"low": 0.0, "high": 0.7}),
    ("RMFNet", "model.n_modes", {"low": 2, "high": 6}),
    ("RMFNet", "model.alpha", {"low": 100.0, "high": 10_000.0, "log": True}),
    ("MFMSRNet", "model.sigma", {"low": 0.25, "high": 4.0, "log": True}),
    ("*", "covariances__estimator", ["oas", "lwf"]),
    ("*", "csp__nfilter", {"low": 2, "high": 12}),
    ("*", "logisticregression__C", {"low": 1e-3, "high": 1e3, "log": True}),
    ("*", "svc__C", {"low": 1e-3, "high": 1e3, "log": True}),
    ("*", "symmetrictangentclassifier__shrinkage", {"low": 0.005, "high": 0.5, "log": True}),
]

_FORMS = "Give a list of choices, such as [0.1, 0.01], or a range, such as {low: 0.01, high: 0.1}."


def resolve_space(spec: PipelineSpec, choice: PipelineChoice) -> Space:
    """Return the entry's `space`, or else the defaults less what the entry fixes."""
    if find_spec("optuna") is None:
        raise InputError(
            '`search` needs Optuna. Install it with: pip install "mieeg-bench[search]"'
        )
    if spec.param_grid:
        raise InputError(
            f"{spec.name} has a `param_grid`, which would add to the budget of `search`. "
            "Move the grid from its file to this entry's `space`, or remove `search`."
        )
    current = current_settings(spec)
    wanted = choice.space or _default_space(spec, choice, current)
    if not wanted:
        raise InputError(
            f"{spec.name} has no setting to search, so it would not get the budget of `search`. "
            "Give it a `space`. One with a single choice, its own, runs it as it is."
        )
    space = {}
    for key in sorted(wanted):
        if key not in current:
            full_key = next(
                (name for name in current if name.endswith((f".{key}", f"__{key}"))), key
            )
            raise InputError(
                f'space: there is no setting "{key}". {did_you_mean(full_key, current)}'
            )
        with blaming(f"space: {key}"):
            if reason := _why_idle(key, current):
                raise InputError(f"it has no effect, as {reason}. Leave it out.")
            space[key] = _checked(wanted[key], current[key])
            for value in extremes(space[key]):
                _check_value(spec, key, value)
    return space


def current_settings(spec: PipelineSpec) -> dict[str, Any]:
    """Return every setting that a space can name with the pipeline's value, as JSON holds it."""
    steps, network = spec.build().steps, spec.network
    settings = {
        f"{step}__{name}": value
        for step, estimator in (steps if network is None else steps[:-1])
        if hasattr(estimator, "get_params")
        for name, value in estimator.get_params(deep=False).items()
        if name != "random_state"  # the study's seed
    }
    if network is not None:
        arguments = inspect.signature(network.kind.__init__).parameters
        model = {name: p.default for name, p in arguments.items() if p.default is not p.empty}
        settings |= {
            f"model.{name}": value for name, value in (model | dict(network.arguments)).items()
        }
        settings |= {f"training.{name}": value for name, value in asdict(spec.training).items()}
        adapting = adaptation_arguments(spec.classifier().adapt)
        settings |= {f"adapt.{name}": value for name, value in adapting.items()}
    return json.loads(
        json.dumps(settings, default=lambda v: getattr(v, "__name__", None) or str(v))
    )


def with_settings(spec: PipelineSpec, settings: dict[str, Any]) -> PipelineSpec:
    """Return the spec with these values and no search."""
    steps, names = deepcopy(spec.steps), list(spec.build().named_steps)
    for key, value in deepcopy(settings).items():
        section, _, name = key.partition(".")
        if section == "training":
            steps[-1]["parameters"][name] = value
        elif section == "model":
            steps[-1]["parameters"]["model"][name] = value
        elif section == "adapt":
            method, arguments = name_and_arguments(section, steps[-1]["parameters"][section])
            steps[-1]["parameters"][section] = {"name": method, **arguments, name: value}
        else:
            step, _, name = key.partition("__")
            steps[names.index(step)]["parameters"][name] = value
    return replace(spec, steps=steps, search=None, space={})


def extremes(values: Values) -> list[Any]:
    """Return all choices, or the ends of a range."""
    return values if isinstance(values, list) else [values["low"], values["high"]]


def count_candidates(spec: PipelineSpec) -> int:
    """Return the budget, or the number of different candidates if there are fewer."""
    assert spec.search is not None
    current = current_settings(spec)
    listed = {key: _listed(values) for key, values in spec.space.items()}
    size = prod(inf if values is None else len(values) for values in listed.values())
    current_is_extra = any(current[key] not in (values or ()) for key, values in listed.items())
    return int(min(spec.search.candidates, size + current_is_extra))


def _listed(values: Values) -> list[Any] | None:
    """Return the values one by one, or None if they are more than any budget."""
    if isinstance(values, list):
        return values
    low, high = extremes(values)
    return list(range(low, high + 1)) if isinstance(low, int) and high - low < 10_000 else None


def _default_space(spec: PipelineSpec, choice: PipelineChoice, current: dict[str, Any]) -> Space:
    network = spec.network.kind.__name__ if spec.network else ""
    fixed = {f"model.{name}" for name in choice.model}
    fixed |= {f"training.{name}" for name in choice.training}
    return {
        key: values
        for owner, pattern, values in DEFAULTS
        for key in current
        if fnmatchcase(network, owner) and fnmatchcase(key, pattern)
        if key not in fixed
        and not _why_idle(key, current)
        and _is_of_a_kind(key, current[key], values)
    }


def _is_of_a_kind(key: str, value: Any, values: Values) -> bool:
    """A default must not turn a correlation into a covariance, or a switch into a rate."""
    if isinstance(values, list):
        return value in values
    return _is_number(value) or key.startswith("training.")


def _why_idle(key: str, current: dict[str, Any]) -> str | None:
    if key in ("model.n_modes", "model.alpha") and current.get("model.mvmd") is False:
        return "`mvmd` is off"
    if key in ("training.patience", "training.min_epochs") and not current["training.validation"]:
        return "`validation` is 0"
    if key == "training.recipe":
        return "the recipe has given every other setting already"
    parts = current.get("model.drop_prob_eeg"), current.get("model.drop_prob_tcn")
    if key == "model.drop_prob" and None not in parts:
        return "`drop_prob_eeg` and `drop_prob_tcn` take its place"
    return None


def _checked(values: Any, current: Any) -> Values:
    if isinstance(values, dict):
        return _checked_range(values, current)
    if not isinstance(values, list) or not values:
        raise InputError(f"{values!r:.60} is nothing to choose from. {_FORMS}")
    try:
        choices = json.loads(json.dumps(values, allow_nan=False))
    except (TypeError, ValueError):
        raise InputError(f"{values!r:.60} must hold plain, finite values. {_FORMS}") from None
    for position, value in enumerate(choices):
        if value in choices[:position]:
            raise InputError(f"{value!r} is listed twice. List it once.")
    return choices


def _checked_range(values: dict[str, Any], current: Any) -> dict[str, Any]:
    known: dict[str, Any] = {"low": None, "high": None, "log": False}
    for name in values:
        check_known(name, known, "unknown key")
    low, high, log = (known | values).values()
    if not (_is_number(low) and _is_number(high) and low < high):
        raise InputError(f"`low` ({low!r}) must be a number below `high` ({high!r}). {_FORMS}")
    if not isinstance(log, bool):
        raise InputError(f"`log` must be true or false, not {log!r}.")
    if log and low <= 0:
        raise InputError(f"`log` needs a `low` above 0, not {low}. Raise it, or remove `log`.")
    if any(isinstance(number, float) for number in (low, high, current)):
        low, high = float(low), float(high)
    return {"low": low, "high": high, "log": log}


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and isfinite(value)


def _check_value(spec: PipelineSpec, key: str, value: Any) -> None:
    """Check what can be checked without trials."""
    section, _, name = key.partition(".")
    if section == "training":
        check_training({name: value})
    elif section == "model" and spec.network is not None:
        replace(spec.network, arguments={name: value}).check()
