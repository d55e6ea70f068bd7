"""A fitted network as a step that ONNX can hold."""

from copy import deepcopy
from typing import Any

import torch
from braindecode.models import EEGNet
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval, parametrize

from mieeg_bench.export.linear import Step
from mieeg_bench.models.baselines.tsmnet import TSMNet
from mieeg_bench.models.shortcuts import without_shortcuts
from mieeg_bench.training.classifier import NetworkClassifier


def network_step(network: NetworkClassifier) -> Step:
    """Return what `decode` does to trials in the network's own channel order."""
    network = deepcopy(network)
    module = _frozen(network.module_)
    for_images = _frozen(network.twin_.module_) if network.twin_ else module
    mean, deviation = map(torch.tensor, vars(network.scaling_).values())
    mirror = network.mirror()

    def step(trials: Tensor) -> Tensor:
        x = (trials - mean) / deviation
        logits = module(x)
        if mirror is not None:
            logits = mirror.mean(logits, for_images(mirror(x)))
        return logits.double().softmax(1)

    return step


def _frozen(module: Any) -> Step:
    """Compute now, in place, whatever depends on the weights alone."""
    module.cpu().eval().requires_grad_(False)
    for layer in list(filter(parametrize.is_parametrized, module.modules())):
        for name in list(layer.parametrizations):
            parametrize.remove_parametrizations(layer, name)
    if type(module) is EEGNet:
        _mix_channels_first(module)
    if type(module) is TSMNet:  # which branches on whether it knows the tested person
        tested = module.spdbnorm._statistics(torch.tensor([-1]))
        module.spdbnorm._statistics = lambda people: tested  # type: ignore[method-assign]

    def plainly(x: Tensor) -> Tensor:
        with without_shortcuts(module):
            return module(x)

    return plainly


def _mix_channels_first(network: Any) -> None:
    """Swap EEGNet's first two layers, so that it filters 16 maps and not 8 of each channel."""
    temporal = fuse_conv_bn_eval(network.conv_temporal, network.bnorm_temporal)
    spatial = network.conv_spatial
    weight, bias = (values.repeat_interleave(network.D, 0) for values in temporal.parameters())
    temporal.weight = nn.Parameter(weight, False)
    temporal.bias = nn.Parameter(bias * spatial.weight.sum((1, 2, 3)), False)
    spatial.groups, temporal.groups = 1, len(weight)
    network.conv_temporal, network.conv_spatial = spatial, temporal
    network.bnorm_temporal = nn.Identity()
