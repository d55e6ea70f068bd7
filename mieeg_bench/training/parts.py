"""A training's optimiser, schedule and loss, from PyTorch's classes or the user's own."""

import inspect
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn, optim
from torch.nn.parameter import is_lazy
from torch.optim import lr_scheduler

from mieeg_bench.core.imports import import_object
from mieeg_bench.errors import InputError, did_you_mean
from mieeg_bench.training.settings import Training

WARM_UP = 0.1  # of the steps
# The share of `lr` at each share of the steps. Any other schedule moves once an epoch.
_SHAPES = {
    "constant": lambda _: 1.0,
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
    "one_cycle": lambda done: min(
        done / WARM_UP, (1 + math.cos(math.pi * max(done - WARM_UP, 0) / (1 - WARM_UP))) / 2
    ),
}
_LIBRARIES = {"solver": optim, "schedule": lr_scheduler, "loss": nn}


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


def name_and_arguments(setting: str, part: Any) -> tuple[Any, dict[str, Any]]:
    """Part a setting into its name, or the class that stands for one, and the arguments."""
    arguments = dict(part) if isinstance(part, Mapping) else {"name": part}
    name = arguments.pop("name", None)
    if not isinstance(name, str | type):
        raise InputError(f"{setting} must be a name, or `name` with its arguments, not {part!r}.")
    return name, arguments


def find_part(setting: str, part: Any) -> tuple[Any, dict[str, Any]]:
    """Return the class that `solver`, `schedule` or `loss` names, and the arguments beside it."""
    name, arguments = name_and_arguments(setting, part)
    if isinstance(name, type):
        return name, arguments
    if "." in name:
        return import_object(*name.rsplit(".", 1)), arguments
    known = {
        key: value
        for key, value in vars(_LIBRARIES[setting]).items()
        if isinstance(value, type) and (setting != "loss" or key.endswith("Loss"))
    }
    for key, kind in known.items():
        if key.lower() == name.lower():
            return kind, arguments
    options = [*known, *(_SHAPES if setting == "schedule" else ())]
    raise InputError(f'There is no {setting} "{name}". {did_you_mean(name, options)}')


def build_solver(
    training: Training, groups: Any, weight_decay: float, fused: bool | None = None
) -> optim.Optimizer:
    """Return the optimiser of these parameters, or groups of them. Only Adam is `fused`."""
    kind, arguments = find_part("solver", training.solver)
    offered = {"betas": tuple(map(float, training.betas)), "weight_decay": weight_decay}
    if beside := {"lr", *offered} & set(arguments):
        raise InputError(f"State {min(beside)} beside `solver`, and not inside it.")
    if kind in (optim.Adam, optim.AdamW) and not arguments.keys() & {"foreach", "differentiable"}:
        arguments = {"fused": fused} | arguments
    return kind(groups, **{"lr": training.lr} | taken_by(kind, offered) | arguments)


def can_fuse(parameters: Iterable[Tensor]) -> bool | None:
    """Return Adam's `fused`: True, for one operation on all parameters, or None for its default.

    That operation takes real numbers alone, and reads them in the order of memory.
    """
    suit = (p.is_floating_point() and (is_lazy(p) or p.is_contiguous()) for p in parameters)
    return all(suit) or None


class _CrossEntropy(nn.CrossEntropyLoss):
    """With weights and smoothing, torch's own mean picks labels by a mask, and a GPU waits."""

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        assert self.weight is not None
        return super().forward(input, target) / self.weight[target].sum()


def build_loss(training: Training, weights: np.ndarray | None) -> nn.Module:
    """Return the loss, with these weights of the classes."""
    kind, arguments = find_part("loss", training.loss)
    weight = None if weights is None else torch.tensor(weights, dtype=torch.float32)
    offered = {"label_smoothing": training.label_smoothing, "weight": weight}
    taken = taken_by(kind, offered)
    for setting, name in (("label_smoothing", "label_smoothing"), ("class_weights", "weight")):
        if getattr(training, setting) and name not in taken:
            raise InputError(f"This loss takes no `{name}`. Leave out `{setting}`.")
    if kind is nn.CrossEntropyLoss and weight is not None and not arguments:
        return _CrossEntropy(**taken, reduction="sum")
    if not isinstance(loss := kind(**taken | arguments), nn.Module):
        raise InputError("loss must be a subclass of torch.nn.Module.")
    return loss


def taken_by(kind: Any, offered: dict[str, Any]) -> dict[str, Any]:
    """Return those of the offered arguments that the class names."""
    accepted = inspect.signature(kind).parameters
    return {name: value for name, value in offered.items() if name in accepted}


class Schedule:
    """Sets the learning rate. It keeps no state that replaying the epochs would not restore."""

    def __init__(self, training: Training, solver: optim.Optimizer, n_steps: int) -> None:
        self._solver, self._n_steps = solver, n_steps
        self._peaks = [group["lr"] for group in solver.param_groups]
        self._shape = _SHAPES.get(str(training.schedule))
        if self._shape is None:
            kind, arguments = find_part("schedule", training.schedule)
            self._scheduler = kind(solver, **arguments)

    def before_step(self, steps_done: int) -> None:
        """Move one of our own schedules."""
        if self._shape is not None:
            share = self._shape((steps_done + 0.5) / self._n_steps)
            for group, peak in zip(self._solver.param_groups, self._peaks, strict=True):
                group["lr"] = share * peak

    def after_epoch(self, loss: float) -> None:
        """Move a scheduler of PyTorch's or of the user's."""
        if self._shape is not None:
            return
        if isinstance(self._scheduler, lr_scheduler.ReduceLROnPlateau):
            self._scheduler.step(loss)
        else:
            self._scheduler.step()


def class_weights(training: Training, counts: np.ndarray) -> np.ndarray | None:
    """Return each class's weight in the loss, from its number of trials."""
    if training.class_weights == "balanced":
        return counts.mean() / np.maximum(counts, 1)
    if training.class_weights is None:
        return None
    if len(training.class_weights) != len(counts):
        raise InputError(
            f"class_weights has {len(training.class_weights)} numbers for {len(counts)} classes. "
            "Give one for each, in their alphabetical order."
        )
    return np.array(training.class_weights, float)


def learned_state(part: nn.Module) -> dict[str, torch.Tensor]:
    """Return the `state_dict`, less those lazy layers that have had no input yet."""
    return {name: value for name, value in part.state_dict().items() if not is_lazy(value)}


def batch_norms(network: nn.Module) -> list[Any]:
    """Return the layers that keep running statistics, as torch's and spd-learn's batch norms do."""
    return [part for part in network.modules() if getattr(part, "running_mean", None) is not None]


@contextmanager
def frozen_statistics(network: nn.Module) -> Iterator[None]:
    """Hold torch's and spd-learn's batch norms in evaluation mode, which every step would end.

    The mean of a few trials is noisy, and if they are of one class it would remove that class.
    """
    norms = batch_norms(network)
    for norm in norms:
        vars(norm.eval())["train"] = lambda mode=True, norm=norm: norm
    try:
        yield
    finally:
        for norm in norms:
            del vars(norm)["train"]
