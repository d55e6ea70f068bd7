"""One training step of RMF-Net, against the same layers run one after the other."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from benchmarks.timing import Case, real_trials
from mieeg_bench.models.rmfnet import RMFNet
from mieeg_bench.signal.region_modes import RegionModes
from tests.literal.rmfnet import LiteralRMFNet, region_modes

BATCH = 32


def cases() -> list[Case]:
    microvolts, ch_names = real_trials(BATCH)
    x = torch.from_numpy(microvolts / microvolts.std()).float()
    torch.manual_seed(0)
    network = RMFNet(22, 4, 1000, 250, [{"ch_name": name} for name in ch_names])
    plain = LiteralRMFNet(network)
    # Both sides get their MVMD in advance.
    fast = _training_step(network, torch.from_numpy(RegionModes()(x.numpy(), ch_names, 250)))
    reference = _training_step(plain, x, region_modes(network, x))
    torch.testing.assert_close(fast(), reference(), rtol=0, atol=1e-4)
    work = f"RMF-Net training step, {BATCH} trials of 22 × 1000"
    return [Case(work, "layer by layer", 3, fast, reference)]


def _training_step(network: nn.Module, *inputs: object) -> Callable[[], list[Tensor | None]]:
    optimizer = torch.optim.Adam(network.parameters(), lr=2e-4)
    labels = torch.arange(BATCH) % 4

    def step() -> list[Tensor | None]:
        torch.manual_seed(0)  # the same dropout on both sides
        optimizer.zero_grad()
        logits = network(*inputs)
        nn.functional.cross_entropy(logits, labels).backward()
        optimizer.step()
        return [logits, *(parameter.grad for parameter in network.parameters())]

    return step
