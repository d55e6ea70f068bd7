"""Training steps of the main baselines, with their shortcuts against braindecode's own route."""

from collections.abc import Callable
from copy import deepcopy
from pathlib import Path

import torch
import yaml
from braindecode.models import EEGConformer
from torch import Tensor, nn

from benchmarks.timing import Case
from mieeg_bench.models.shortcuts import speed_up
from mieeg_bench.training.networks import NetworkSpec

BATCH, N_CHANS, N_TIMES, N_CLASSES = 32, 64, 750, 2  # as PhysioNet's trials are by default
TARGETS = {"Conformer": 2.5}
PIPELINES = Path(__file__).parents[1] / "pipelines"


def cases() -> list[Case]:
    return [_case(name) for name in ("EEGNet", "ATCNet", "ShallowNet", "Conformer")]


def _case(name: str) -> Case:
    settings = yaml.safe_load((PIPELINES / f"{name}.yml").read_text())["pipeline"][0]["parameters"]
    torch.manual_seed(0)
    x, y = torch.randn(BATCH, N_CHANS, N_TIMES), torch.randint(N_CLASSES, (BATCH,))
    sizes = {"n_chans": N_CHANS, "n_outputs": N_CLASSES, "n_times": N_TIMES}
    stock = NetworkSpec(settings["network"]).kind(**sizes, **settings.get("model", {})).train()
    fast = speed_up(deepcopy(stock))
    ours, theirs = _logits_and_gradients(fast, x, y), _logits_and_gradients(stock, x, y)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-4)
    return Case(
        work=f"{name} training step, {BATCH} trials of {N_CHANS} × {N_TIMES}",
        against="braindecode's network",
        target=TARGETS.get(name),
        fast=_training_step(fast, x, y),
        reference=_training_step(stock, x, y),
        repeats=3,
        agreement=f"logits and gradients within {(ours - theirs).abs().max():.0e}",
    )


def _logits_and_gradients(network: nn.Module, x: Tensor, y: Tensor) -> Tensor:
    torch.manual_seed(0)  # for the same dropout masks
    if isinstance(network, EEGConformer):
        network.transformer.eval()  # its masks differ, and it has no batch norm
    logits = network(x)
    network.train()
    gradients = torch.autograd.grad(nn.functional.cross_entropy(logits, y), [*network.parameters()])
    return torch.cat([part.flatten() for part in (logits.detach(), *gradients)])


def _training_step(network: nn.Module, x: Tensor, y: Tensor) -> Callable[[], None]:
    optimizer = torch.optim.Adam(network.parameters())

    def step() -> None:
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(x), y).backward()
        optimizer.step()

    return step
