"""The shipped ways to adapt a network without labels. They use only what a user's class can."""

from math import ceil

import torch
from torch import Tensor, nn
from torch.special import entr

from mieeg_bench.core.schema import checked, whole
from mieeg_bench.errors import InputError
from mieeg_bench.training.parts import batch_norms, can_fuse
from mieeg_bench.training.settings import Positive

_MOST_AT_ONCE = 256  # trials


class BatchNorm(nn.Module):
    """Give every batch norm the statistics of the tested person's trials (Li et al., 2018)."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        if not batch_norms(network):
            raise InputError(
                f"batch_norm needs a network with batch norms, and {type(network).__name__} has "
                "none. Use mcc or t_time."
            )

    @torch.no_grad()
    def before_predicting(self, network: nn.Module, target: Tensor) -> None:
        """Pass the trials through with no dropout, in parts that each span the whole recording."""
        network.eval()
        n_parts = ceil(len(target) / _MOST_AT_ONCE)
        for part in range(n_parts):
            for norm in batch_norms(network):
                norm.train().momentum = 1 / (part + 1)  # the plain mean over the parts
            network(target[part::n_parts].contiguous())


class MCC(nn.Module):
    """Minimum class confusion (Jin et al., 2020), as further steps of the training.

    With the probabilities P (trials, classes) at the `temperature`, and each trial's weight
    1 + exp(−entropy) in the diagonal W, the confusion is PᵀWP with rows that sum to 1. The term is
    the sum outside its diagonal, over the number of classes, times `weight`.
    """

    def __init__(
        self, temperature: float = 2.0, weight: float = 1.0, steps: int | None = 100
    ) -> None:
        super().__init__()
        self.temperature = _positive("temperature", temperature)
        self.weight = _positive("weight", weight)
        self.steps = steps

    def forward(self, network: nn.Module, target: Tensor) -> Tensor:
        """Return the term for a batch of the tested person's trials."""
        probabilities = _softened(network(target), self.temperature)
        certainty = 1 + torch.exp(-entr(probabilities.detach()).sum(1, keepdim=True))
        confusion = probabilities.T @ (certainty * probabilities)  # W's scale cancels below
        confusion = confusion / confusion.sum(1, keepdim=True)
        return self.weight * (confusion.sum() - confusion.trace()) / len(confusion)


class TTime(nn.Module):
    """T-TIME's update (Li et al., 2024): one Adam step on the last `trials`, after each trial.

    The loss is their mean entropy less the entropy of their mean prediction, at the `temperature`.
    All weights that are not frozen share the one `lr`, whatever `trunk_lr`.
    """

    def __init__(self, temperature: float = 2.0, lr: float = 1e-3, trials: int = 8) -> None:
        super().__init__()
        self.temperature, self.lr = _positive("temperature", temperature), _positive("lr", lr)
        self.trials = checked("trials", trials, *whole(2))
        self.solver: torch.optim.Optimizer | None = None

    def after_trial(self, network: nn.Module, target: Tensor) -> None:
        """Learn from the trials that have been predicted so far."""
        if len(target) < self.trials:
            return
        if self.solver is None:
            fused = can_fuse(network.parameters())
            self.solver = torch.optim.Adam(network.parameters(), self.lr, fused=fused)
        probabilities = _softened(network.train()(target[-self.trials :]), self.temperature)
        loss = entr(probabilities).sum(1).mean() - entr(probabilities.mean(0)).sum()
        self.solver.zero_grad()
        loss.backward()
        self.solver.step()


METHODS = {"batch_norm": BatchNorm, "mcc": MCC, "t_time": TTime}


def _softened(logits: Tensor, temperature: float) -> Tensor:
    """Return probabilities above 0, where the entropy's slope is infinite."""
    return (logits / temperature).softmax(1).clamp(min=1e-12)


def _positive(name: str, value: float) -> float:
    return checked(name, value, Positive, "a number above 0")
