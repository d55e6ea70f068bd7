"""What a network, a loss or an adaptation asks for, by the names of its `forward`'s parameters."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import nn

# The number of leading parameters that go by position, and the names that may follow. PyTorch
# calls a loss's labels `target`, so only a later parameter of that name asks for anything.
OFFERED = {
    "network": (1, ("person", "target")),
    "loss": (2, ("network", "x", "person", "target", "progress")),
    "adapt": (0, ("network", "x", "person", "target", "progress", "logits", "y")),
}


def asked_by(kind: Any, role: str) -> tuple[str, ...]:
    """Return the names that this class asks for, as a "network", as a "loss" or under "adapt"."""
    return _named_in(getattr(kind, "forward", nn.Module.forward), role)


@cache  # since every step asks
def _named_in(forward: Any, role: str) -> tuple[str, ...]:
    n_leading, offered = OFFERED[role]
    _, *names = inspect.signature(forward).parameters
    return tuple(name for name in names[n_leading:] if name in offered)


def taken_from(offered: Mapping[str, Any], part: nn.Module, role: str) -> dict[str, Any]:
    """Return those of the offered values that the part asks for."""
    return {name: offered[name] for name in asked_by(type(part), role)}


def with_defaults(network: nn.Module, n_people: int) -> nn.Module:
    """Let `network(x)` stand for trials of the tested person, whatever else its `forward` names."""
    if names := asked_by(type(network), "network"):
        network.register_forward_pre_hook(_Defaults(names, n_people), with_kwargs=True)
    return network


@dataclass(frozen=True)
class _Defaults:
    names: tuple[str, ...]
    n_people: int  # in training. The tested person comes after them

    def __call__(self, network: nn.Module, inputs: Any, named: dict[str, Any]) -> Any:
        given = inspect.signature(network.forward).bind_partial(*inputs, **named).arguments
        x = next(iter(given.values()))
        defaults = {"person": torch.full((len(x),), self.n_people, device=x.device), "target": None}
        return inputs, named | {name: defaults[name] for name in self.names if name not in given}
