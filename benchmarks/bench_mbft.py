"""A training step of MI-MBFT against the same network built from torch's stock layers."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from benchmarks.timing import Case
from mieeg_bench.models.mbft import MBFT
from tests.literal.mbft import LiteralMBFT

BATCH, N_CHANS, N_TIMES, N_CLASSES = 32, 22, 1000, 4


def cases() -> list[Case]:
    torch.manual_seed(0)
    x, y = torch.randn(BATCH, N_CHANS, N_TIMES), torch.randint(N_CLASSES, (BATCH,))
    fast = MBFT(N_CHANS, N_CLASSES, N_TIMES)
    literal = LiteralMBFT(N_CHANS, N_CLASSES, N_TIMES).copy_weights(fast)
    # Without dropout, whose masks differ.
    torch.testing.assert_close(fast.eval().training_logits(x), literal.eval()(x), rtol=0, atol=1e-4)

    def training_step(model: nn.Module, logits: Callable[[Tensor], Tensor]) -> Callable[[], None]:
        optimizer = torch.optim.Adam(model.train().parameters())

        def step() -> None:
            optimizer.zero_grad()
            torch.stack([nn.functional.cross_entropy(h, y) for h in logits(x)]).sum().backward()
            optimizer.step()

        return step

    return [
        Case(
            work=f"MI-MBFT training step, {BATCH} trials of {N_CHANS} × {N_TIMES}",
            against="layer-by-layer network",
            target=2.5,
            fast=training_step(fast, fast.training_logits),
            reference=training_step(literal, literal),
        )
    ]
