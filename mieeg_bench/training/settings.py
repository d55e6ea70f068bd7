"""The settings of a training: their types, and the two recipes that complete them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

from annotated_types import Interval, Len
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from mieeg_bench.core.schema import checked
from mieeg_bench.errors import InputError, did_you_mean

AUTO: Any = "auto"
SETTLED = ("lr", "max_epochs", "time_shift", "sign_flip", "channel_mixing")  # by each fit

# Each type ends in the words with which another value is refused.
Count = Annotated[PositiveInt, "a whole number from 1"]
Fraction = Annotated[float, Interval(ge=0, lt=1), "a fraction from 0 to below 1"]
Positive = Annotated[PositiveFloat, "a number above 0"]
Part = Annotated[str | Mapping, "a name, or `name` with its arguments"]
Switch = Annotated[bool, "true or false"]


@dataclass(kw_only=True, eq=False, repr=False)  # as a base of scikit-learn estimators
class Training:
    """The settings of one training, which `NetworkClassifier` explains.

    The recipe gives those that are "auto", and leaves some of `SETTLED` to the fit.
    """

    recipe: Annotated[Literal["common", "paper"], "common or paper"] = "common"
    solver: Part = AUTO  # scikit-learn's word. MOABB's pipeline files reserve "optimizer" for Keras
    lr: Annotated[PositiveFloat, "a number above 0, such as 0.001"] = AUTO
    betas: Annotated[list[Fraction], Len(2, 2), "two numbers from 0 to below 1"] = AUTO
    weight_decay: Annotated[
        NonNegativeFloat
        | Annotated[dict[Literal["conv", "dense"], NonNegativeFloat], Len(2)]
        | None,
        "null, a number from 0 or, for ATCNet, one each for conv and dense",
    ] = AUTO
    schedule: Part = AUTO
    loss: Part = AUTO
    label_smoothing: Fraction = AUTO
    class_weights: Annotated[
        Literal["balanced"] | list[PositiveFloat] | None,
        "null, balanced, or a number above 0 for each class",
    ] = AUTO
    weight_averaging: Fraction = AUTO
    time_shift: Fraction = AUTO
    sign_flip: Switch = AUTO
    channel_mixing: Annotated[NonNegativeFloat, "a number from 0, such as 0.7"] = AUTO
    mirror_mean: Switch = AUTO
    batch_size: Annotated[int, Interval(ge=2), "a whole number from 2"] = AUTO
    max_epochs: Count = AUTO
    min_epochs: Annotated[NonNegativeInt, "a whole number from 0"] = AUTO
    patience: Annotated[PositiveInt | None, "null or a whole number from 1"] = AUTO
    validation: Fraction = AUTO
    standardize: Switch = AUTO
    threads: Count = 1

    def completed(self, paper: Mapping[str, Any] | None = None) -> "Training":
        """Check the settings, and return them with the recipe's in place of "auto".

        `paper` is what a network's authors do otherwise than the recipe of that name.
        """
        stated = {name: getattr(self, name) for name in TRAINING_SETTINGS}
        check_training(stated)
        check_training(paper or {})
        stated = {name: value for name, value in stated.items() if value != AUTO}
        if self.recipe == "paper":
            stated = {**PAPER, **(paper or {}), **stated}
        for name, value in stated.items():
            if isinstance(value, Mapping) and list(value) == ["name"]:  # which is the name alone
                stated[name] = value["name"]
        recipe = dict(COMMON)
        if stated.get("patience"):  # which has nothing to watch without validation
            recipe["validation"] = PAPER["validation"]
        if "adamw" not in str(stated.get("solver", "adamw")).lower():
            recipe["weight_decay"] = None  # the others add it to the gradient
        if stated.get("loss", "CrossEntropyLoss") != "CrossEntropyLoss":
            recipe |= {"label_smoothing": 0, "class_weights": None}
        return Training(**recipe | stated)


TRAINING_SETTINGS: dict[str, Any] = {field.name: field.type for field in fields(Training)}

COMMON: dict[str, Any] = {
    "solver": "adamw",
    "betas": [0.9, 0.999],
    "weight_decay": 0.05,
    "schedule": "one_cycle",
    "loss": "CrossEntropyLoss",
    "label_smoothing": 0.1,
    "class_weights": "balanced",
    "weight_averaging": 0,
    "mirror_mean": True,
    "batch_size": 32,
    "min_epochs": 0,
    "patience": None,
    "validation": 0,
    "standardize": True,
}
# Where the recipe "paper" differs from the common one.
PAPER: dict[str, Any] = {
    "solver": "adam",
    "lr": 1e-3,
    "weight_decay": None,
    "schedule": "constant",
    "label_smoothing": 0,
    "class_weights": None,
    "time_shift": 0,
    "sign_flip": False,
    "channel_mixing": 0,
    "max_epochs": 200,
    "patience": 50,
    "validation": 0.2,
}


def check_training(settings: Mapping[str, Any]) -> None:
    """Refuse a name that is no field of `Training`, and a value that is not of its type."""
    for name, value in settings.items():
        if name not in TRAINING_SETTINGS:
            hint = did_you_mean(name, TRAINING_SETTINGS)
            raise InputError(f'There is no setting "{name}". {hint}')
        if value != AUTO:
            kind = TRAINING_SETTINGS[name]
            checked(name, value, kind, kind.__metadata__[-1])
