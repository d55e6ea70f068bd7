"""Turning the shortcuts on, and deciding at each call whether one applies."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrize import type_before_parametrizations

from mieeg_bench import kernels
from mieeg_bench.models.shortcuts.layer_routes import LAYER_ROUTES
from mieeg_bench.models.shortcuts.routes import ROUTES

_GEOMETRY = ("kernel_size", "stride", "dilation", "padding", "padding_mode", "groups", "ceil_mode")


def speed_up(network: nn.Module) -> nn.Module:
    """Make a newly built network faster, in place, and return it.

    Its class, layers and `state_dict` stay, and so does its function up to rounding. This knows
    RMFNet, MBFT and MFMSRNet, and braindecode's EEGNet, ATCNet, ShallowFBCSPNet and EEGConformer.

    A seed gives the plain network's dropout masks, except in MBFT and EEGConformer's transformer.
    braindecode's four run layer by layer on a GPU, under autocast, as a subclass, and when the
    trials need a gradient. The CPU's routes have no second derivatives: see `without_shortcuts`.
    """
    if type(network) in ROUTES:
        name, route = ROUTES[type(network)]
        part = network.get_submodule(name)
        part.forward = _NetworkShortcut(part, route)
    for kind, routes in LAYER_ROUTES.items():
        for part in network.modules():
            if isinstance(part, kind):
                for layer in part.modules():
                    if type(layer) in routes:
                        layer.forward = _Shortcut(layer, routes[type(layer)])
    return network


@contextmanager
def without_shortcuts(network: nn.Module) -> Iterator[None]:
    """Run the network layer by layer inside the block."""
    parts = [part for part in network.modules() if isinstance(part.forward, _Shortcut)]
    shortcuts = [vars(part).pop("forward") for part in parts]
    try:
        yield
    finally:
        for part, shortcut in zip(parts, shortcuts, strict=True):
            part.forward = shortcut


class _Shortcut:
    """Stands in for a part's `forward`. Unlike a closure, it follows the part into a copy."""

    def __init__(self, part: nn.Module, route: Callable[..., Tensor]) -> None:
        self.part, self.route = part, route
        self.children: list[Any] = list(part._modules.values())

    def __call__(self, *inputs: Tensor) -> Tensor:
        forward = self.route if self._applies(inputs[0]) else type(self.part).forward
        return forward(self.part, *inputs)

    def _applies(self, x: Tensor) -> bool:
        """A route may skip the part's children, so none may be swapped or watched."""
        unchanged = list(self.part._modules.values()) == self.children
        return unchanged and not any(map(_is_watched, self.children))


class _NetworkShortcut(_Shortcut):
    """A route through many layers at once, for trials on a CPU that need no gradient."""

    def __init__(self, part: nn.Module, route: Callable[..., Tensor]) -> None:
        super().__init__(part, route)
        self.structure = _structure(part)

    def _applies(self, x: Tensor) -> bool:
        return (
            x.is_cpu
            and kernels.enabled()
            and x.dtype in (torch.float32, torch.float64)
            and x.numel() > 0
            and not x.requires_grad
            and not torch.is_autocast_enabled("cpu")
            and _structure(self.part) == self.structure
            and not any(_is_watched(layer) for layer in self.part.modules())
        )


def _structure(part: nn.Module) -> list[tuple[object, ...]]:
    """Describe what a user changes by swapping a layer, or by `to_dense_prediction_model`."""
    return [
        (
            type_before_parametrizations(layer),
            getattr(layer, "bias", None) is None,
            *map(vars(layer).get, _GEOMETRY),
        )
        for layer in part.modules()
    ]


def _is_watched(layer: nn.Module) -> bool:
    """Tell whether a hook waits for a call that a shortcut might skip."""
    forward = layer._forward_hooks or layer._forward_pre_hooks
    return bool(forward or layer._backward_hooks or layer._backward_pre_hooks)
