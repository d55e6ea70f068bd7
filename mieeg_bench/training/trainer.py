"""The training loop that every network gets."""

import math
import warnings
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import replace
from itertools import chain, count, islice
from typing import Any, Protocol

import numpy as np
import torch
from braindecode.models import ATCNet
from spd_learn.modules import SPDBatchNormMean
from torch import Tensor, nn

from mieeg_bench.errors import InputError
from mieeg_bench.training.adaptation import has_term
from mieeg_bench.training.asking import asked_by, taken_from
from mieeg_bench.training.batches import Batches, Choices, n_batches
from mieeg_bench.training.checkpoint import Checkpoint
from mieeg_bench.training.devices import sent_ahead
from mieeg_bench.training.mirror import Mirror
from mieeg_bench.training.parts import (
    WARM_UP,
    Schedule,
    build_loss,
    build_solver,
    can_fuse,
    learned_state,
)
from mieeg_bench.training.settings import SETTLED, Training

# Its authors give Keras the L2 factors 0.009 and 0.5. The penalty l·w² has the gradient 2·l·w.
ATCNET_DECAY = {"conv": 0.018, "dense": 1.0}
_BATCH_NORMS = (nn.modules.batchnorm._BatchNorm, SPDBatchNormMean)
Weights = dict[str, Tensor]


class Watch(Protocol):
    """Looks on between the epochs, as the rule against memorising does."""

    def trains_on(self, epoch: int) -> np.ndarray | None:
        """Return the positions that this epoch may use, or None for all."""

    def sees_memorising(self, trainer: "Trainer", epoch: int) -> bool:
        """Tell whether the training is to be given up."""


class Trainer:
    """Trains a network on `Batches`, stops early and keeps the best weights.

    The loop is not skorch's, which ends on KeyboardInterrupt without passing it on: Ctrl-C would
    leave a half-trained network that looks finished.
    """

    def __init__(self, module: Any, device: str, batch_size: int, n_people: int = 1) -> None:
        self.module, self.device, self.batch_size = module.to(device), device, batch_size
        self.n_people = n_people  # in training, which is also the tested person's index
        self.adaptation: Any = None  # each run trains a copy of it, `trained_adaptation`
        self.target: Tensor | None = None  # the tested person's trials, on the device
        self.lr_shares: dict[Tensor, float] = {}  # of the parameters that learn more slowly
        self._momenta = {
            layer: layer.momentum
            for layer in module.modules()
            if isinstance(layer, _BATCH_NORMS) and layer.momentum is not None
        }

    @torch.no_grad()
    def logits(
        self, batches: Batches, mirror: Mirror | None = None, twin: nn.Module | None = None
    ) -> Tensor:
        """Return the network's output (trials, classes) on its device, in evaluation mode.

        With a `mirror`, that is the mean over each trial and its mirror image, which goes
        through the `twin` if there is one.
        """
        self.module.eval()
        for_images = self.module if twin is None else twin.eval()
        outputs = []
        asked = {"person"} & set(asked_by(type(self.module), "network"))
        for choices in self._choices(batches, batches.positions(self.batch_size), asked):
            x, named = batches.make(choices), {name: choices[name] for name in asked}
            logits = self.module(x, **named)
            if mirror is not None:
                logits = mirror.mean(logits, for_images(mirror(x), **named))
            outputs.append(logits)
        return torch.cat(outputs)

    def run(
        self,
        train: Batches,
        valid: Batches,
        training: Training,
        class_weights: np.ndarray | None = None,
        checkpoint: Checkpoint | None = None,
        watch: Watch | None = None,
    ) -> int | None:
        """Train, and return the number of the last epoch whose weights are kept.

        Stop and return None as soon as the `watch` sees the network memorise.
        """
        settled = {name: getattr(training, name) for name in SETTLED}
        n_steps = training.max_epochs * n_batches(len(train), training.batch_size)
        self._start(training, class_weights, n_steps)
        last_plain = round((1 - training.weight_averaging) * training.max_epochs)
        warm_up = int(WARM_UP * training.max_epochs) if training.schedule == "one_cycle" else 0
        best_epoch, best_loss, kept = 0, math.inf, None
        if checkpoint and (state := checkpoint.read()) and state["settled"] == settled:
            best_epoch, best_loss, kept = self._restore(state)
        for epoch in range(len(self.history) + 1, training.max_epochs + 1):
            if checkpoint and epoch > 1 and checkpoint.is_due():
                best = best_epoch, best_loss, kept
                checkpoint.write(self._state() | {"best": best, "settled": settled})
            among = watch.trains_on(epoch) if watch else None
            loss = self._train_epoch(train, training, epoch, among)
            self.history.append({"train_loss": loss})
            if watch and watch.sees_memorising(self, epoch):
                return None
            if len(valid):
                loss = self._validate(valid)
            self._schedule.after_epoch(loss)
            if len(valid) == 0:
                best_epoch = epoch
                if epoch > last_plain:
                    kept = _averaged(kept, self.module.state_dict(), epoch - last_plain)
                continue
            if loss < best_loss:
                best_epoch, best_loss, kept = epoch, loss, deepcopy(self.module.state_dict())
            waited = epoch - max(best_epoch, training.min_epochs, warm_up)
            if training.patience and waited >= training.patience:
                break
        if best_epoch == 0:
            raise FloatingPointError("The validation loss was never finite. Lower `lr`.")
        if kept is not None:
            self.module.load_state_dict(kept)
        return best_epoch

    def probe(
        self, train: Batches, training: Training, class_weights: np.ndarray | None, n_steps: int
    ) -> float:
        """Take a few steps, undo them, and return the mean loss of their second half."""
        start = deepcopy(self.module.state_dict())
        self._start(replace(training, schedule="constant"), class_weights, n_steps)
        epochs = (train.positions(training.batch_size, shuffle=True) for _ in count())
        batches = self._choices(train, islice(chain.from_iterable(epochs), n_steps), self._asked)
        try:
            losses = torch.stack([self._step(train, choices) for choices in batches])
        except torch.linalg.LinAlgError:  # as a rate that is too high ends in matrix layers
            return math.inf
        finally:
            self.module.load_state_dict(start)
        return losses[n_steps // 2 :].mean().nan_to_num(math.inf).item()

    def _start(self, training: Training, class_weights: np.ndarray | None, n_steps: int) -> None:
        self.history: list[dict[str, Any]] = []  # each epoch's measures
        self.steps, self._n_steps = 0, n_steps
        self.criterion = build_loss(training, class_weights)
        self.trained_adaptation, self._term = deepcopy(self.adaptation), None
        parts = {"network": self.module, "loss": self.criterion}
        if self._adds_a_term():
            parts["adapt"] = self._term = self.trained_adaptation
        self._asked = {name for role, part in parts.items() for name in asked_by(type(part), role)}
        # What the loss and the adaptation hold, such as a discriminator, learns with the network.
        self._beside = nn.ModuleList([self.criterion, self.trained_adaptation]).to(self.device)
        groups, decay = self._with_decay(training.weight_decay)
        groups, beside = self._with_rates(groups, training.lr), list(self._beside.parameters())
        fused = can_fuse([*self.module.parameters(), *beside])
        self.optimizer = build_solver(training, groups, decay, fused)
        if beside:
            self.optimizer.add_param_group({"params": beside})
        self._schedule = Schedule(training, self.optimizer, n_steps)

    def _adds_a_term(self) -> bool:
        """A term that takes the tested person's trials waits until there are some."""
        kind = type(self.adaptation)
        if self.adaptation is None or not has_term(kind):
            return False
        return self.target is not None or "target" not in asked_by(kind, "adapt")

    def _with_decay(self, decay: Any) -> tuple[Any, float]:
        """Return the parameters or their groups, and the decay of those that have none."""
        if decay is not None and not isinstance(decay, dict):
            return self.module.parameters(), decay
        if isinstance(self.module, ATCNet):
            decay = decay or ATCNET_DECAY
            return self.module.source_optimizer_param_groups(decay["conv"], decay["dense"]), 0.0
        if decay:
            raise InputError("Only ATCNet takes a weight_decay by layer. Give one number, or null.")
        return self.module.parameters(), 0.0

    def _with_rates(self, groups: Any, lr: float) -> Any:
        """Part each group of parameters by their share of the learning rate."""
        if not self.lr_shares:
            return groups
        groups = list(groups)
        if not isinstance(groups[0], dict):
            groups = [{"params": groups}]
        return [
            group | {"params": members, "lr": share * lr}
            for group in groups
            for share in sorted({1.0, *self.lr_shares.values()})
            if (members := [p for p in group["params"] if self.lr_shares.get(p, 1.0) == share])
        ]

    def _state(self) -> dict[str, Any]:
        kind = torch.device(self.device).type
        gpu = None if kind == "cpu" else torch.get_device_module(kind)
        return {
            "weights": self.module.state_dict(),
            "beside": learned_state(self._beside),
            "optimizer": self.optimizer.state_dict(),
            "history": self.history,
            "steps": self.steps,
            "random": torch.get_rng_state(),
            f"{kind}_random": gpu and gpu.get_rng_state(self.device),
        }

    def _restore(self, state: dict[str, Any]) -> tuple[int, float, Any]:
        with warnings.catch_warnings(action="ignore"):  # that the optimiser has taken no step
            for epoch in state["history"]:
                self._schedule.after_epoch(epoch.get("valid_loss", epoch["train_loss"]))
        self.module.load_state_dict(state["weights"])
        self._beside.load_state_dict(state.get("beside", {}), strict=False)
        self.optimizer.load_state_dict(state["optimizer"])
        self.history.extend(state["history"])
        self.steps = state["steps"]
        torch.set_rng_state(state["random"])
        kind = torch.device(self.device).type
        if (gpu_random := state.get(f"{kind}_random")) is not None:  # unless it moved since
            torch.get_device_module(kind).set_rng_state(gpu_random, self.device)
        return state["best"]

    def _train_epoch(
        self, train: Batches, training: Training, epoch: int, among: np.ndarray | None
    ) -> float:
        total = torch.zeros((), device=self.device)
        batches = train.positions(training.batch_size, shuffle=True, among=among)
        for choices in self._choices(train, batches, self._asked):
            total.add_(self._step(train, choices), alpha=len(choices["y"]))
        if not math.isfinite(loss := total.item()):
            raise FloatingPointError(f"The loss became {loss} in epoch {epoch}. Lower `lr`.")
        return loss / len(train)

    def _choices(
        self, batches: Batches, all_positions: Iterable[np.ndarray], asked: set[str]
    ) -> Iterator[Choices]:
        """Yield each batch's choices on the device, with its people and target trials if asked."""

        def choose(positions: np.ndarray) -> Choices:
            choices = batches.choose(positions)
            if "person" in asked:
                people = batches.people
                choices["person"] = (
                    torch.full((len(positions),), self.n_people)
                    if people is None
                    else torch.from_numpy(people[choices["rows"]])
                )
            if "target" in asked and self.target is not None:
                choices["target"] = torch.randperm(len(self.target))[: len(positions)]
            return choices

        return sent_ahead(map(choose, all_positions), self.device)

    def _step(self, train: Batches, choices: Choices) -> Tensor:
        x, offered = train.make(choices), self._offered(choices)
        self._schedule.before_step(self.steps)
        self.steps += 1
        # Running statistics start as plain means. Otherwise a short training is validated and
        # tested with statistics that still hold their arbitrary starting values.
        for layer, momentum in self._momenta.items():
            layer.momentum = max(momentum, 1 / self.steps)
        losses = []  # some optimisers evaluate a batch several times

        def closure() -> Any:
            self.optimizer.zero_grad()
            losses.append(self._backward(x, choices["y"], offered))
            return losses[-1]

        self.optimizer.step(closure)
        return losses[0].detach()

    def _offered(self, choices: Choices) -> dict[str, Any]:
        """Return what a `forward` may ask for, beside the trials themselves."""
        drawn = choices.get("target")
        return {
            "network": self.module,
            "progress": self.steps / self._n_steps,
            "person": choices.get("person"),
            "target": None if drawn is None or self.target is None else self.target[drawn],
        }

    def _backward(self, x: Any, y: Tensor, offered: dict[str, Any]) -> Tensor:
        """Descend on the summed losses of all heads, and return that of the head which predicts."""
        network, named = self.module.train(), taken_from(offered, self.module, "network")
        if isinstance(x, dict):  # which augmentation has made on the device
            heads, x = [network(x["x"], x["modes"], **named)], x["unjoined"]
        else:
            has_heads = hasattr(network, "training_logits")
            heads = network.training_logits(x, **named) if has_heads else [network(x, **named)]
        offered = offered | {"x": x, "y": y, "logits": heads[-1]}
        named = taken_from(offered, self.criterion, "loss")
        losses = torch.stack([self.criterion(logits, y, **named) for logits in heads])
        total = losses.sum()
        if self._term is not None:
            total = total + self._term(**taken_from(offered, self._term, "adapt"))
        total.backward()
        return losses[-1]

    @torch.no_grad()
    def _validate(self, valid: Batches) -> float:
        (everything,) = self._choices(valid, [np.arange(len(valid))], self._asked - {"target"})
        logits, y, offered = self.logits(valid), everything["y"], self._offered(everything)
        if "x" in asked_by(type(self.criterion), "loss"):
            offered["x"] = valid.make(everything)
        loss = self.criterion(logits, y, **taken_from(offered, self.criterion, "loss")).item()
        accuracy = (logits.argmax(1) == y).float().mean().item()
        self.history[-1] |= {"valid_loss": loss, "valid_accuracy": accuracy}
        return loss


def _averaged(mean: Weights | None, weights: Weights, n: int) -> Weights:
    """Return the mean of `n` epochs' weights and running statistics."""
    if mean is None:
        return deepcopy(weights)
    return {
        name: mean[name].to(value).lerp(value, 1 / n) if value.is_floating_point() else value
        for name, value in weights.items()
    }
