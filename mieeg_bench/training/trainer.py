"""braindecode's EEGClassifier with the training loop that every network gets."""

import math
import warnings
from copy import deepcopy
from dataclasses import replace
from itertools import chain, islice, repeat
from typing import Any

import numpy as np
import torch
from braindecode import EEGClassifier
from braindecode.models import ATCNet
from skorch.utils import to_device
from spd_learn.modules import SPDBatchNormMean
from torch import Tensor, nn

from mieeg_bench.errors import InputError
from mieeg_bench.training.batches import Batches, EvenLoader
from mieeg_bench.training.checkpoint import Checkpoint
from mieeg_bench.training.parts import WARM_UP, Schedule, build_loss, build_solver
from mieeg_bench.training.recipes import Training, n_batches
from mieeg_bench.training.settings import ATCNET_DECAY

_BATCH_NORMS = (nn.modules.batchnorm._BatchNorm, SPDBatchNormMean)
Weights = dict[str, Tensor]


class Trainer(EEGClassifier):
    """Trains on `Batches`, stops early and keeps the best weights.

    The loop is ours because skorch's ends on KeyboardInterrupt without passing it on: Ctrl-C would
    leave a half-trained network that looks finished.
    """

    def run(
        self,
        train: Batches,
        valid: Batches,
        training: Training,
        class_weights: np.ndarray | None = None,
        checkpoint: Checkpoint | None = None,
    ) -> int:
        """Train, and return the number of the last epoch whose weights are kept."""
        n_steps = training.max_epochs * n_batches(len(train), training.batch_size)
        self._start(training, class_weights, n_steps)
        last_plain = round((1 - training.weight_averaging) * training.max_epochs)
        warm_up = int(WARM_UP * training.max_epochs) * (training.schedule == "one_cycle")
        best_epoch, best_loss, kept = 0, math.inf, None
        if checkpoint and (state := checkpoint.read()):
            best_epoch, best_loss, kept = self._restore(state)
        for epoch in range(len(self.history) + 1, training.max_epochs + 1):
            if checkpoint and epoch > 1 and checkpoint.is_due():
                checkpoint.write(self._state() | {"best": (best_epoch, best_loss, kept)})
            self.history.new_epoch()
            self.history.record("train_loss", self._train_epoch(train, training, epoch))
            loss = self._validate(valid) if len(valid) else self.history[-1, "train_loss"]
            self._schedule.after_epoch(loss)
            if len(valid) == 0:
                best_epoch = epoch
                if epoch > last_plain:
                    kept = _averaged(kept, self.module_.state_dict(), epoch - last_plain)
                continue
            if loss < best_loss:
                best_epoch, best_loss, kept = epoch, loss, deepcopy(self.module_.state_dict())
            if epoch - max(best_epoch, training.min_epochs, warm_up) >= (
                training.patience or math.inf
            ):
                break
        if best_epoch == 0:
            raise FloatingPointError("The validation loss was never finite. Lower `lr`.")
        if kept is not None:
            self.module_.load_state_dict(kept)
        return best_epoch

    def probe(
        self, train: Batches, training: Training, class_weights: np.ndarray | None, n_steps: int
    ) -> float:
        """Take a few steps, undo them, and return the mean loss of their second half."""
        start = deepcopy(self.module_.state_dict())
        self._start(replace(training, schedule="constant"), class_weights, n_steps)
        batches = chain.from_iterable(repeat(EvenLoader(train, training.batch_size, shuffle=True)))
        try:
            losses = torch.stack([self._step(batch) for batch in islice(batches, n_steps)])
        except torch.linalg.LinAlgError:  # as a rate that is too high ends in matrix layers
            return math.inf
        finally:
            self.module_.load_state_dict(start)
        return losses[n_steps // 2 :].mean().nan_to_num(math.inf).item()

    def _start(self, training: Training, class_weights: np.ndarray | None, n_steps: int) -> None:
        self.initialize_history()
        self.steps_ = 0
        groups, decay = self._with_decay(training.weight_decay)
        self.optimizer_ = build_solver(training, self._with_rates(groups, training.lr), decay)
        self.criterion_ = build_loss(training, class_weights).to(self.device)
        self._schedule = Schedule(training, self.optimizer_, n_steps)
        if not hasattr(self, "_momenta"):  # as they were before any step
            self._momenta = {
                layer: layer.momentum
                for layer in self.module_.modules()
                if isinstance(layer, _BATCH_NORMS) and layer.momentum is not None
            }

    def _with_decay(self, decay: float | dict[str, float] | None) -> tuple[Any, float]:
        """Return the parameters or their groups, and the decay of those that have none."""
        if decay is not None and not isinstance(decay, dict):
            return self.module_.parameters(), decay
        if isinstance(self.module_, ATCNet):
            decay = decay or ATCNET_DECAY
            return self.module_.source_optimizer_param_groups(decay["conv"], decay["dense"]), 0.0
        if decay:
            raise InputError("Only ATCNet takes a weight_decay by layer. Give one number, or null.")
        return self.module_.parameters(), 0.0

    def _with_rates(self, groups: Any, lr: float) -> Any:
        """Part each group of parameters by their share of the learning rate."""
        if not (shares := getattr(self, "shares_of_lr_", None)):
            return groups
        groups = list(groups)
        if not isinstance(groups[0], dict):
            groups = [{"params": groups}]
        return [
            group | {"params": own, "lr": share * lr}
            for group in groups
            for share in sorted({1.0, *shares.values()})
            if (own := [value for value in group["params"] if shares.get(value, 1.0) == share])
        ]

    def _state(self) -> dict[str, Any]:
        kind = torch.device(self.device).type
        gpu = None if kind == "cpu" else torch.get_device_module(kind)
        return {
            "weights": self.module_.state_dict(),
            "optimizer": self.optimizer_.state_dict(),
            "history": self.history.to_list(),
            "steps": self.steps_,
            "random": torch.get_rng_state(),
            f"{kind}_random": gpu and gpu.get_rng_state(self.device),
        }

    def _restore(self, state: dict[str, Any]) -> tuple[int, float, Any]:
        with warnings.catch_warnings(action="ignore"):  # that the optimiser has taken no step
            for epoch in state["history"]:
                self._schedule.after_epoch(epoch.get("valid_loss", epoch["train_loss"]))
        self.module_.load_state_dict(state["weights"])
        self.optimizer_.load_state_dict(state["optimizer"])
        self.history.extend(state["history"])
        self.steps_ = state["steps"]
        torch.set_rng_state(state["random"])
        kind = torch.device(self.device).type
        if (gpu_random := state.get(f"{kind}_random")) is not None:  # unless it moved since
            torch.get_device_module(kind).set_rng_state(gpu_random, self.device)
        return state["best"]

    def _train_epoch(self, train: Batches, training: Training, epoch: int) -> float:
        total = torch.zeros((), device=self.device)
        for batch in EvenLoader(train, training.batch_size, shuffle=True):
            total += self._step(batch) * len(batch[1])
        if not total.isfinite():
            raise FloatingPointError(f"The loss became {total} in epoch {epoch}. Lower `lr`.")
        return total.item() / len(train)

    def _step(self, batch: tuple[Any, Tensor]) -> Tensor:
        self._schedule.before_step(self.steps_)
        self.steps_ += 1
        # Running statistics start as plain means. Otherwise a short training is validated and
        # tested with statistics that still hold their arbitrary starting values.
        for layer, momentum in self._momenta.items():
            layer.momentum = max(momentum, 1 / self.steps_)
        return self.train_step(batch)["loss"].detach()

    def train_step_single(self, batch: tuple[Any, Tensor], **_: Any) -> dict[str, Tensor]:
        """Sum the losses of all heads, and report that of the head which predicts."""
        x, y = to_device(batch, self.device)
        network = self.module_.train()
        if hasattr(network, "training_logits"):
            heads = network.training_logits(x)
        else:
            heads = [network(**x) if isinstance(x, dict) else network(x)]
        losses = torch.stack([self.criterion_(logits, y) for logits in heads])
        losses.sum().backward()
        return {"loss": losses[-1], "y_pred": heads[-1]}

    def _validate(self, valid: Batches) -> float:
        logits = self.forward(valid, device=self.device)
        y = torch.from_numpy(valid.y[valid.rows]).to(self.device)
        loss = self.criterion_(logits, y).item()
        self.history.record("valid_loss", loss)
        self.history.record("valid_accuracy", (logits.argmax(1) == y).float().mean().item())
        return loss


def _averaged(mean: Weights | None, weights: Weights, count: int) -> Weights:
    """Return the mean of `count` epochs' weights and running statistics."""
    if mean is None:
        return deepcopy(weights)
    return {
        name: mean[name].to(value).lerp(value, 1 / count) if value.is_floating_point() else value
        for name, value in weights.items()
    }
