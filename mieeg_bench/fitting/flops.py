"""A network's floating-point operations. A multiplication with its addition counts as two.

Convolutions, linear and recurrent layers and matrix products count, and so do the decompositions
of `_OPERATORS`. Attention over n tokens of width d is 8 n d² + 4 n² d, whichever kernel runs it.
Left out are elementwise work, any other decomposition, whatever runs outside torch, and Fourier
transforms, and with those the fixed filter banks of FBCNet and IFNet.
"""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from math import prod
from typing import Any

import torch
from braindecode.modules import CombinedConv
from torch import Size, Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from mieeg_bench.models.baselines.mscformer import TemporalSpatial
from mieeg_bench.models.shortcuts import without_shortcuts


def count_flops(network: nn.Module, batch: Tensor) -> int:
    """Count one forward pass, taking each layer as it is defined and not as a shortcut runs it."""
    counter = FlopCounterMode(display=False, custom_mapping=_OPERATORS)
    corrections: list[int] = []

    def before(*_: Any) -> None:  # the two hooks swap what torch counted for the formula
        corrections.append(counter.get_total_flops())

    def after(formula: Callable[..., int], layer: nn.Module, inputs: Any, _: Any) -> None:
        corrections.append(formula(layer, inputs[0]) - counter.get_total_flops())

    with without_shortcuts(network), ExitStack() as hooks:
        for layer in network.modules():
            for kind, formula in _LAYERS.items():
                if isinstance(layer, kind):
                    hooks.enter_context(layer.register_forward_pre_hook(before))
                    hooks.enter_context(layer.register_forward_hook(partial(after, formula)))
        # Gradients and the plain backend keep torch from fused attention, which it cannot count.
        with torch.enable_grad(), sdpa_kernel(SDPBackend.MATH), counter:
            network(batch)
    return counter.get_total_flops() + sum(corrections)


def _temporal_spatial(layer: TemporalSpatial, x: Tensor) -> int:
    n_trials, n_chans, n_times = x.shape
    weights = n_chans * layer.temporal.weight.numel() + layer.spatial.weight.numel()
    return 2 * n_trials * n_times * weights


def _combined(layer: CombinedConv, x: Tensor) -> int:
    n_trials, _, n_times, n_chans = x.shape
    temporal, spatial = layer.conv_time.weight, layer.conv_spat.weight
    n_outputs = n_times - temporal.shape[2] + 1
    return 2 * n_trials * n_outputs * (n_chans * temporal.numel() + spatial.numel())


def _recurrent(layer: nn.RNNBase, x: Tensor) -> int:
    weights = sum(value.numel() for name, value in layer.named_parameters() if "weight" in name)
    return 2 * prod(x.shape[:-1]) * weights


def _cubic(factor: float, matrices: Size, *_: Any, **__: Any) -> int:
    return round(factor * prod(matrices) * matrices[-1])


def _solve(matrices: Size, *_: Any, out_shape: Any, **__: Any) -> int:
    return _cubic(2 / 3, matrices) + 2 * matrices[-1] * prod(out_shape[0])


# Layers that merge their convolutions, or run in a kernel that torch cannot count.
_LAYERS: dict[type[nn.Module], Callable[..., int]] = {
    TemporalSpatial: _temporal_spatial,
    CombinedConv: _combined,
    nn.RNNBase: _recurrent,
}
# The textbook counts for dense matrices.
_OPERATORS = {
    torch.ops.aten._linalg_eigh: partial(_cubic, 9),
    torch.ops.aten.linalg_cholesky_ex: partial(_cubic, 1 / 3),
    torch.ops.aten.linalg_inv_ex: partial(_cubic, 2),
    torch.ops.aten._linalg_solve_ex: _solve,
}
