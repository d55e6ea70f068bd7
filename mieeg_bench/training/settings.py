"""The valid range of each training setting."""

from collections.abc import Callable, Mapping
from math import isfinite
from numbers import Integral, Real
from typing import Any

from torch.optim import Adam, AdamW

from mieeg_bench.errors import InputError, did_you_mean

SOLVERS = {"adam": Adam, "adamw": AdamW}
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


_RULES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    # scikit-learn's word. MOABB's pipeline files reserve "optimizer" for Keras's objects.
    "solver": (" or ".join(SOLVERS), lambda value: isinstance(value, str) and value in SOLVERS),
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
    "validation": ("a fraction from 0 to below 1", _fraction),
    "standardize": ("true or false", lambda value: isinstance(value, bool)),
    "threads": _whole(1),
}
TRAINING_SETTINGS = tuple(_RULES)


def check_training(settings: Mapping[str, Any]) -> None:
    for name, value in settings.items():
        if name not in _RULES:
            raise InputError(f'There is no setting "{name}". {did_you_mean(name, _RULES)}')
        wanted, holds = _RULES[name]
        if not holds(value):
            raise InputError(f"{name} must be {wanted}, not {value!r}.")
