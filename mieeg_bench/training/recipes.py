"""The two recipes, which give every training setting that nobody has stated."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from math import ceil, sqrt
from typing import Any

AUTO = "auto"
SETTLED = ("lr", "max_epochs", "time_shift", "sign_flip")  # by each fit, from its trials
_STEPS_PER_ROOT_TRIAL, _FEWEST_STEPS, _FEWEST_EPOCHS = 35, 300, 10
_VALIDATION = 0.2

Part = str | Mapping[str, Any]  # a class's name, or `name` and its arguments


@dataclass(frozen=True)
class Training:
    """All settings of one training. The defaults are the common recipe."""

    recipe: str = "common"
    solver: Part = "adamw"
    lr: Any = AUTO
    betas: Any = (0.9, 0.999)
    weight_decay: float | dict[str, float] | None = 0.05
    schedule: Part = "one_cycle"
    loss: Part = "CrossEntropyLoss"
    label_smoothing: float = 0.1
    class_weights: str | list[float] | None = "balanced"
    weight_averaging: float = 0
    time_shift: Any = AUTO
    sign_flip: bool | str = AUTO
    batch_size: int = 32
    max_epochs: Any = AUTO
    min_epochs: int = 0
    patience: int | None = None
    validation: float = 0
    standardize: bool = True
    threads: int = 1


TRAINING_SETTINGS = tuple(field.name for field in fields(Training))
# A pipeline's `paper` holds what its authors do otherwise.
_PLAIN = Training(
    recipe="paper", solver="adam", lr=1e-3, weight_decay=None, schedule="constant",
    label_smoothing=0, class_weights=None, time_shift=0, sign_flip=False, max_epochs=200,
    patience=50, validation=_VALIDATION,
)  # fmt: skip


def resolve_training(given: Mapping[str, Any]) -> Training:
    """Fill in the classifier's arguments from their recipe. What they state always wins."""
    stated = {name: given[name] for name in TRAINING_SETTINGS if given.get(name, AUTO) != AUTO}
    for name, value in stated.items():
        if isinstance(value, Mapping) and list(value) == ["name"]:  # which is the name alone
            stated[name] = value["name"]
    if stated.get("recipe") == "paper":
        return Training(**asdict(_PLAIN) | dict(given.get("paper") or {}) | stated)
    if stated.get("patience"):  # which has nothing to watch without validation
        stated.setdefault("validation", _VALIDATION)
    if "adamw" not in str(stated.get("solver", "adamw")).lower():  # others add it to the gradient
        stated.setdefault("weight_decay", None)
    if stated.get("loss", Training.loss) != Training.loss:
        stated = {"label_smoothing": 0, "class_weights": None} | stated
    return Training(**stated)


def usual_steps(n_trials: int) -> int:
    """Return the common recipe's optimiser steps. More trials need more, but fewer epochs."""
    in_fewest_epochs = _FEWEST_EPOCHS * n_batches(n_trials, Training.batch_size)
    return max(round(_STEPS_PER_ROOT_TRIAL * sqrt(n_trials)), _FEWEST_STEPS, in_fewest_epochs)


def n_epochs(training: Training, n_trials: int) -> int:
    if training.max_epochs != AUTO:
        return int(training.max_epochs)
    usual = ceil(usual_steps(n_trials) / n_batches(n_trials, training.batch_size))
    return max(usual, training.min_epochs)


def n_batches(n_trials: int, batch_size: int) -> int:
    """No batch is left with a single trial."""
    return max(1, min(ceil(n_trials / batch_size), n_trials // 2))
