"""Looking inside a forward pass."""

from collections.abc import Iterable
from contextlib import ExitStack

from torch import Tensor, nn


def record(
    network: nn.Module, x: Tensor, layers: Iterable[nn.Module]
) -> tuple[dict[nn.Module, Tensor], dict[nn.Module, Tensor]]:
    """Run the network on `x`, and return the input and the output of each of these layers."""
    inputs, outputs = {}, {}

    def keep(layer: nn.Module, arguments: tuple[Tensor, ...], output: Tensor) -> None:
        inputs[layer], outputs[layer] = arguments[0], output

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(keep))
        network(x)
    return inputs, outputs
