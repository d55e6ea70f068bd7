"""Turning the shortcuts on, and deciding at each call whether one applies."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrize import type_before_parametrizations

from mieeg_bench import kernels
from mieeg_bench.models.shortcuts.routes import ROUTES, Route

_GEOMETRY = ("kernel_size", "stride", "dilation", "padding", "padding_mode", "groups", "ceil_mode")


def speed_up(network: nn.Module) -> nn.Module:
    """Give a newly built network a faster `forward`, in place, if its very class has one."""
    if type(network) in ROUTES:
        name, route = ROUTES[type(network)]
        part = network.get_submodule(name)
        part.forward = _Shortcut(part, route)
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

    def __init__(self, part: nn.Module, route: Route) -> None:
        self.part, self.route = part, route
        self.structure = _structure(part)

    def __call__(self, x: Tensor) -> Tensor:
        forward = self.route if self._applies(x) else type(self.part).forward
        return forward(self.part, x)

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
