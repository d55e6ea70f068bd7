"""The valid range of each training setting."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from math import isfinite
from numbers import Integral, Real
from typing import Any

import numpy as np
import torch

from mieeg_bench.errors import InputError, did_you_mean
from mieeg_bench.training.parts import Schedule, build_loss, build_solver
from mieeg_bench.training.recipes import AUTO, TRAINING_SETTINGS, Training

# Its authors give Keras the L2 factors 0.009 and 0.5. The penalty l·w² has the gradient 2·l·w.
ATCNET_DECAY = {"conv": 0.018, "dense": 1.0}


def _whole(least: int) -> tuple[str, Callable[[Any], bool]]:
    return (
        f"a whole number from {least}",
        lambda value: isinstance(value, Integral) and _number(value) and int(value) >= least,
    )


def _number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and isfinite(value)


def _fraction(value: Any) -> bool:
    return _number(value) and 0 <= value < 1


def _decay(value: Any) -> bool:
    if isinstance(value, dict):
        return set(value) == set(ATCNET_DECAY) and all(
            _number(v) and v >= 0 for v in value.values()
        )
    return value is None or (_number(value) and value >= 0)


def _weights(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(_number(weight) and weight > 0 for weight in value)
    return value in (None, "balanced")


_PART = "a name, or `name` with its arguments", lambda value: isinstance(value, str | Mapping)
_FRACTION = "a fraction from 0 to below 1", _fraction
_SWITCH = "true or false", lambda value: isinstance(value, bool)
_RULES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "recipe": ("common or paper", lambda value: value in ("common", "paper")),
    "solver": _PART,  # scikit-learn's word. MOABB's pipeline files reserve "optimizer" for Keras
    "schedule": _PART,
    "loss": _PART,
    "label_smoothing": _FRACTION,
    "class_weights": ("null, balanced, or a number above 0 for each class", _weights),
    "weight_averaging": _FRACTION,
    "time_shift": _FRACTION,
    "sign_flip": _SWITCH,
    "lr": ("a number above 0, such as 0.001", lambda value: _number(value) and value > 0),
    "betas": (
        "two numbers from 0 to below 1",
        lambda value: (
            isinstance(value, list | tuple) and len(value) == 2 and all(map(_fraction, value))
        ),
    ),
    "weight_decay": ("null, a number from 0 or, for ATCNet, one each for conv and dense", _decay),
    "batch_size": _whole(2),
    "max_epochs": _whole(1),
    "min_epochs": _whole(0),
    "patience": ("null or a whole number from 1", lambda v: v is None or _whole(1)[1](v)),
    "validation": _FRACTION,
    "standardize": _SWITCH,
    "threads": _whole(1),
}


def check_training(settings: Mapping[str, Any]) -> None:
    for name, value in settings.items():
        if name not in TRAINING_SETTINGS:
            raise InputError(f'There is no setting "{name}". {did_you_mean(name, _RULES)}')
        wanted, holds = _RULES[name]
        if value != AUTO and not holds(value):
            raise InputError(f"{name} must be {wanted}, not {value!r}.")


def check_together(training: Training) -> None:
    """Refuse settings that contradict each other, and parts that cannot be built."""
    if training.weight_averaging and training.validation:
        raise InputError(
            "weight_averaging keeps the last epochs' mean, and validation the best epoch. "
            "Set one of them to 0."
        )
    weights, setting = torch.zeros(2, 2, requires_grad=True), "solver"
    try:
        solver = build_solver(replace(training, lr=1e-3), [weights], 0.0)
        setting = "schedule"
        Schedule(training, solver, 1)
        setting = "loss"
        build_loss(training, np.ones(2))
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{setting} cannot be built: {error}. Correct its arguments.") from None
