"""The valid range of each training setting."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
import torch
from annotated_types import Interval, Len
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from mieeg_bench.core.schema import checked, whole
from mieeg_bench.errors import InputError, did_you_mean
from mieeg_bench.training.parts import Schedule, build_loss, build_solver
from mieeg_bench.training.recipes import AUTO, Training

# Its authors give Keras the L2 factors 0.009 and 0.5. The penalty l·w² has the gradient 2·l·w.
ATCNET_DECAY = {"conv": 0.018, "dense": 1.0}


_Fraction = Annotated[float, Interval(ge=0, lt=1)]
_ByLayer = Annotated[dict[Literal["conv", "dense"], NonNegativeFloat], Len(2)]
_PART = str | Mapping, "a name, or `name` with its arguments"
_FRACTION, _SWITCH = (_Fraction, "a fraction from 0 to below 1"), (bool, "true or false")
_RULES: dict[str, tuple[Any, str]] = {
    "recipe": (Literal["common", "paper"], "common or paper"),
    "solver": _PART,  # scikit-learn's word. MOABB's pipeline files reserve "optimizer" for Keras
    "schedule": _PART,
    "loss": _PART,
    "label_smoothing": _FRACTION,
    "class_weights": (
        Literal["balanced"] | list[PositiveFloat] | None,
        "null, balanced, or a number above 0 for each class",
    ),
    "weight_averaging": _FRACTION,
    "time_shift": _FRACTION,
    "sign_flip": _SWITCH,
    "lr": (PositiveFloat, "a number above 0, such as 0.001"),
    "betas": (Annotated[list[_Fraction], Len(2, 2)], "two numbers from 0 to below 1"),
    "weight_decay": (
        NonNegativeFloat | _ByLayer | None,
        "null, a number from 0 or, for ATCNet, one each for conv and dense",
    ),
    "batch_size": whole(2),
    "max_epochs": whole(1),
    "min_epochs": whole(0),
    "patience": (PositiveInt | None, "null or a whole number from 1"),
    "validation": _FRACTION,
    "standardize": _SWITCH,
    "threads": whole(1),
}


def check_training(settings: Mapping[str, Any]) -> None:
    for name, value in settings.items():
        if name not in _RULES:
            raise InputError(f'There is no setting "{name}". {did_you_mean(name, _RULES)}')
        if value != AUTO:
            checked(name, value, *_RULES[name])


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
