"""A fitted network as a step that ONNX can hold."""

from copy import deepcopy
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from mieeg_bench.export.linear import Step
from mieeg_bench.models.shortcuts import without_shortcuts
from mieeg_bench.training.classifier import NetworkClassifier


def network_step(network: NetworkClassifier) -> Step:
    """Return what `decode` does to trials in the network's own channel order."""
    network = deepcopy(network)
    module, for_images = _frozen(network.module_), _frozen((network.twin_ or network).module_)
    mean, deviation = map(torch.tensor, vars(network.scaling_).values())
    mirror = network.mirror()

    def step(trials: Tensor) -> Tensor:
        x = (trials - mean) / deviation
        logits = module(x)
        if mirror is not None:
            logits = mirror.mean(logits, for_images(mirror(x)))
        return logits.double().softmax(1)

    return step


def _frozen(module: nn.Module) -> Step:
    """Compute now, in place, whatever depends on the weights alone."""
    module.cpu().eval().requires_grad_(False)
    for layer in list(filter(parametrize.is_parametrized, module.modules())):
        for name in list(layer.parametrizations):  # type: ignore[arg-type]
            parametrize.remove_parametrizations(layer, name)
    return partial(_plainly, module)


def _plainly(module: nn.Module, x: Tensor) -> Tensor:
    with without_shortcuts(module):
        return module(x)
