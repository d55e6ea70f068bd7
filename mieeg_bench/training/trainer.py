"""braindecode's EEGClassifier with the training loop that every network gets."""

import math
from copy import deepcopy
from typing import Any

import torch
from braindecode import EEGClassifier
from braindecode.models import ATCNet
from skorch.utils import to_device
from spd_learn.modules import SPDBatchNormMean
from torch import Tensor, nn

from mieeg_bench.errors import InputError
from mieeg_bench.training.batches import Batches
from mieeg_bench.training.checkpoint import Checkpoint
from mieeg_bench.training.settings import ATCNET_DECAY

_BATCH_NORMS = (nn.modules.batchnorm._BatchNorm, SPDBatchNormMean)


class Trainer(EEGClassifier):
    """Trains on `Batches`, stops early and keeps the best weights.

    The loop is ours because skorch's ends on KeyboardInterrupt without passing it on: Ctrl-C would
    leave a half-trained network that looks finished.
    """

    def run(
        self,
        train: Batches,
        valid: Batches,
        patience: int | None,
        min_epochs: int,
        checkpoint: Checkpoint | None = None,
    ) -> int:
        """Train, and return the number of the epoch whose weights are kept."""
        self.initialize()
        self._steps = 0
        self._momenta = {
            layer: layer.momentum
            for layer in self.module_.modules()
            if isinstance(layer, _BATCH_NORMS) and layer.momentum is not None
        }
        best_epoch, best_loss, best_weights = 0, math.inf, None
        if checkpoint and (state := checkpoint.read()):
            best_epoch, best_loss, best_weights = self._restore(state)
        for epoch in range(len(self.history) + 1, self.max_epochs + 1):
            if checkpoint and epoch > 1 and checkpoint.is_due():
                checkpoint.write(self._state() | {"best": (best_epoch, best_loss, best_weights)})
            self.history.new_epoch()
            self.history.record("train_loss", self._train_epoch(train, epoch))
            if len(valid) == 0:
                best_epoch = epoch
                continue
            loss = self._validate(valid)
            if loss < best_loss:
                best_epoch, best_loss = epoch, loss
                best_weights = deepcopy(self.module_.state_dict())
            if patience is not None and epoch - max(best_epoch, min_epochs) >= patience:
                break
        if best_epoch == 0:
            raise FloatingPointError("The validation loss was never finite. Lower `lr`.")
        if best_weights is not None:
            self.module_.load_state_dict(best_weights)
        return best_epoch

    def _state(self) -> dict[str, Any]:
        kind = torch.device(self.device).type
        gpu = None if kind == "cpu" else torch.get_device_module(kind)
        return {
            "weights": self.module_.state_dict(),
            "optimizer": self.optimizer_.state_dict(),
            "history": self.history.to_list(),
            "steps": self._steps,
            "random": torch.get_rng_state(),
            f"{kind}_random": gpu and gpu.get_rng_state(self.device),
        }

    def _restore(self, state: dict[str, Any]) -> tuple[int, float, Any]:
        self.module_.load_state_dict(state["weights"])
        self.optimizer_.load_state_dict(state["optimizer"])
        self.history.extend(state["history"])
        self._steps = state["steps"]
        torch.set_rng_state(state["random"])
        kind = torch.device(self.device).type
        if (gpu_random := state.get(f"{kind}_random")) is not None:  # unless it moved since
            torch.get_device_module(kind).set_rng_state(gpu_random, self.device)
        return state["best"]

    def get_params_for_optimizer(self, prefix: str, named_parameters: Any) -> tuple[Any, Any]:
        groups, settings = super().get_params_for_optimizer(prefix, named_parameters)
        decay = settings["weight_decay"]
        if decay is not None and not isinstance(decay, dict):
            return groups, settings
        if isinstance(self.module_, ATCNet):
            decay = decay or ATCNET_DECAY
            groups = (self.module_.source_optimizer_param_groups(decay["conv"], decay["dense"]),)
        elif decay:
            raise InputError("Only ATCNet takes a weight_decay by layer. Give one number, or null.")
        return groups, settings | {"weight_decay": 0.0}  # AdamW's own default is not 0

    def _train_epoch(self, train: Batches, epoch: int) -> float:
        total = torch.zeros((), device=self.device)
        for batch in self.get_iterator(train, training=True):
            self._steps += 1
            # Running statistics start as plain means. Otherwise a short training is validated and
            # tested with statistics that still hold their arbitrary starting values.
            for layer, momentum in self._momenta.items():
                layer.momentum = max(momentum, 1 / self._steps)
            total += self.train_step(batch)["loss"].detach() * len(batch[1])
        if not total.isfinite():
            raise FloatingPointError(f"The loss became {total} in epoch {epoch}. Lower `lr`.")
        return total.item() / len(train)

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
        logits = self.forward(valid)
        y = torch.from_numpy(valid.y[valid.rows])
        loss = self.criterion_(logits, y).item()
        self.history.record("valid_loss", loss)
        self.history.record("valid_accuracy", (logits.argmax(1) == y).float().mean().item())
        return loss
