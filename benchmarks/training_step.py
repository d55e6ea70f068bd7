"""What the benchmarks of training steps share: the step, and the check that both sides agree."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from benchmarks.timing import Case

BATCH, N_CLASSES, SFREQ = 32, 4, 250
TOLERANCE = 1e-3  # float32 rounding, beside the largest logit or gradient


class TrainingStep:
    """Forward pass, cross-entropy summed over the heads, backward pass and Adam, on one batch."""

    def __init__(self, network: nn.Module, x: Tensor, *others: object) -> None:
        self.network, self.inputs = network.train(), (x, *others)
        self.labels = torch.arange(len(x)) % N_CLASSES
        self.optimizer = torch.optim.Adam(network.parameters())

    def __call__(self) -> None:
        self.backward()
        self.optimizer.step()

    def backward(self) -> Tensor:
        """Compute the gradients, and return the logits (heads, batch, classes)."""
        self.optimizer.zero_grad()
        logits = getattr(self.network, "training_logits", self.network)(*self.inputs)
        heads = logits.reshape(-1, len(self.labels), N_CLASSES)
        torch.stack([nn.functional.cross_entropy(h, self.labels) for h in heads]).sum().backward()
        return heads.detach()


def training_case(
    name: str,
    target: float,
    fast: TrainingStep,
    reference: TrainingStep,
    reference_name: Callable[[str], str],
) -> Case:
    """Check that logits and gradients agree. `reference_name` translates parameters' names."""
    ours, theirs = _logits_without_dropout(fast), _logits_without_dropout(reference)
    pairs = [
        (parameter.grad, reference.network.get_parameter(reference_name(path)).grad)
        for path, parameter in fast.network.named_parameters()
    ]
    gradients = [torch.cat([part.flatten() for part in side]) for side in zip(*pairs, strict=True)]
    errors = _relative_error(ours, theirs), _relative_error(*gradients)
    agreement = "logits {:.0e}, gradients {:.0e} of the largest".format(*errors)
    assert all(error < TOLERANCE for error in errors), f"{name} differs: {agreement}"
    return Case(
        f"{name} training step, {BATCH} trials of 22 × 1000",
        "the layer-by-layer network",
        target,
        fast,
        reference,
        agreement=f"{agreement} (limit {TOLERANCE:.0e})",
    )


def _logits_without_dropout(step: TrainingStep) -> Tensor:
    """The sides draw different masks. Batch norms stay in training mode."""
    for layer in step.network.modules():
        if isinstance(layer, nn.Dropout):
            layer.eval()
    logits = step.backward()
    step.network.train()
    return logits


def _relative_error(ours: Tensor, theirs: Tensor) -> float:
    return float((ours - theirs).abs().max() / theirs.abs().max())
