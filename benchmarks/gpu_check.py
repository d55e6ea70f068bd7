"""Check every shipped network on a GPU, and time its training beside stock braindecode.

    python -m benchmarks.gpu_check                          # or make gpu-check
    python -m benchmarks.gpu_check EEGNet MBFT --device mps

The trials are noise. It needs a clone and the training code's libraries, and no installed package:

    pip install braindecode numba pydantic pyriemann pyyaml safetensors spd-learn

Where the whole package can be imported, models are also saved in a run folder's format.
"""

import argparse
import os
import pickle
import sys
import traceback
import warnings
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any
from unittest.mock import patch

import mne
import numpy as np
import torch
import yaml
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from torch import Tensor, nn

from mieeg_bench.core.inputs import with_channels
from mieeg_bench.core.resources import keeping_memory
from mieeg_bench.core.trials import Trials
from mieeg_bench.errors import InputError, check_known
from mieeg_bench.models.shortcuts import without_shortcuts
from mieeg_bench.training import NetworkClassifier
from mieeg_bench.training.augmented_batches import augmented_type
from mieeg_bench.training.batches import Batches, n_batches
from mieeg_bench.training.checkpoint import Checkpoint
from mieeg_bench.training.devices import choose_device, torch_threads, why_no_gpu
from mieeg_bench.training.parts import batch_norms

try:
    from mieeg_bench.store import models as store
except ModuleNotFoundError:  # it needs MOABB, skops and more
    store = None

PIPELINES = Path(__file__).parents[1] / "pipelines"
CHANNELS = "Fz FC3 FC1 FCz FC2 FC4 C5 C3 C1 Cz C2 C4 C6 CP3 CP1 CPz CP2 CP4 P1 Pz P2 POz".split()  # noqa: SIM905
CLASSES = np.array(["left_hand", "right_hand"])
N_TIMES, SFREQ = 1000, 250
N_CHECKED = 8  # trials, in two batches. The CPU must get through them too
JITTER = {"time_shift": 0.25, "sign_flip": True}  # which the common recipe gives to rhythms
# As shares of the norm. Rounding can move a gradient across a kink, such as a ReLU's.
LIMITS = {
    "batch": 1e-4,
    "logits": 1e-3,
    "gradients": 1e-2,
    "loss": 1e-3,
    "moments": 0.1,
    "probabilities": 1e-3,
}

Errors = dict[str, float]  # by the names in `LIMITS`


def shipped_networks() -> dict[str, dict[str, Any]]:
    """Return the arguments of each pipeline that is a network alone."""
    files = sorted(PIPELINES.glob("*.yml"))
    steps = {file.stem: yaml.safe_load(file.read_bytes())["pipeline"][0] for file in files}
    return {
        n: step["parameters"] for n, step in steps.items() if step["name"] == "NetworkClassifier"
    }


class Candidate:
    """A network that has had a short training on the device. Each check returns its errors."""

    def __init__(self, arguments: dict[str, Any], device: str, x: Trials, folder: Path) -> None:
        self.all_trials, self.folder = x, folder
        self.x, self.y = x[:N_CHECKED], np.resize(CLASSES, len(x[:N_CHECKED]))
        short = {"max_epochs": 2, "batch_size": len(self.x) // 2, "schedule": "constant"}
        self.unfitted = NetworkClassifier(
            **arguments, **short, **JITTER, augment=["mirror", "segments"], device=device
        )
        self.fitted = self._fit()  # which leaves the checkpoint of the first epoch

    def agrees(self) -> Errors:
        """Compare a training step with the same weights and draws on the CPU, layer by layer."""
        reference = self._on_cpu()
        with without_shortcuts(reference.module_):
            expected = self._step(reference)
        found = self._step(deepcopy(self.fitted))
        return {name: _error(found[name], expected[name]) for name in found}

    def resumes(self) -> Errors:
        """Compare the second epoch's loss and Adam's moments with those of the unbroken fit."""
        checkpoint = Checkpoint(self.folder / "checkpoint")
        state = checkpoint.read()
        assert state, "No checkpoint was written."
        state["history"][0]["train_loss"] = -1.0  # which a fit that starts again would not report
        checkpoint.write(state)
        both = self._fit(), self.fitted
        assert both[0].curves_["train_loss"][0] == -1, "The fit started again."
        losses = (network.curves_["train_loss"][1] for network in both)
        return {"loss": _error(*losses), "moments": _error(*map(_moments, both))}

    def reloads(self) -> Errors:
        """Compare the predictions of a pickle, and of a saved model on the device and the CPU."""
        loaded = [pickle.loads(pickle.dumps(self.fitted))]
        if store is not None:
            store.save_model(self.folder, make_pipeline(self.fitted))
            loaded += [store.load_model(self.folder, device=d) for d in {self.fitted.device, "cpu"}]
        expected = self.fitted.predict_proba(self.x)
        found = [model.predict_proba(self.x) for model in loaded]
        return {"probabilities": _error(np.array(found), np.array([expected] * len(found)))}

    def our_speed(self, seconds: float) -> float:
        """Return the steps a second of the common recipe, with the mirror."""
        network = deepcopy(self.fitted).set_params(augment=["mirror"])
        training = replace(network.training_, batch_size=32, schedule="one_cycle")
        train = _augmented(network, self._timed_trials, training)
        no_validation = replace(network.batches(self._timed_trials), rows=np.arange(0))

        def train_for(epochs: int) -> None:
            settings = replace(training, max_epochs=epochs)
            network.trainer_.run(train, no_validation, settings, np.ones(len(CLASSES)))

        with network.reproducibly(), keeping_memory():
            return n_batches(len(train), 32) * _epochs_a_second(train_for, seconds)

    def stock_speed(self, seconds: float) -> float:
        """Return those of braindecode's classifier with the plain network, without augmentation."""
        from braindecode import EEGClassifier  # after our package, which silences a notice of it

        network, batches = deepcopy(self.fitted), self.fitted.batches(self._timed_trials)
        x, y = batches[np.arange(len(batches))][0], torch.arange(len(batches)) % len(CLASSES)
        stock = EEGClassifier(
            network.module_,
            optimizer=torch.optim.AdamW,
            lr=network.training_.lr,
            batch_size=32,
            iterator_train__drop_last=False,
            train_split=None,
            classes=list(range(len(CLASSES))),
            device=network.trainer_.device,
            verbose=0,
        ).initialize()
        trials = torch.utils.data.TensorDataset(x, y)
        with without_shortcuts(stock.module_), torch_threads(network.threads):
            rate = _epochs_a_second(lambda n: stock.fit_loop(trials, epochs=n), seconds)
        return len(stock.history[-1, "batches"]) * rate

    @cached_property
    def _timed_trials(self) -> Trials:
        """Both sides get the features in advance."""
        return self.fitted.batches(self.all_trials).trials

    def _fit(self) -> NetworkClassifier:
        with patch.dict(os.environ, MIEEG_BENCH_CHECKPOINT_SECONDS="0"):
            return clone(self.unfitted).fit(self.x, self.y, Checkpoint(self.folder / "checkpoint"))

    def _on_cpu(self) -> NetworkClassifier:
        with patch.object(self.fitted, "device", "cpu"):
            return deepcopy(self.fitted)  # which builds the network again

    def _step(self, network: NetworkClassifier) -> dict[str, Tensor]:
        """Dropout is off, since each device draws its own masks."""
        module = network.module_.eval()
        for norm in batch_norms(module):
            norm.training = True
        mixing = 0.8 if network.training_.sign_flip else 0  # matrices take neither
        with network.reproducibly():
            train = _augmented(network, self.x, replace(network.training_, channel_mixing=mixing))
            x, y = train[np.arange(len(train))]
            inputs = (x["x"], x["modes"]) if isinstance(x, dict) else (x,)
            logits = module(*inputs)
            nn.functional.cross_entropy(logits, y).backward()
        gradients = [p.grad.flatten() for p in module.parameters() if p.grad is not None]
        return {"batch": inputs[0], "logits": logits, "gradients": torch.cat(gradients)}


def _augmented(network: NetworkClassifier, x: Trials, training: Any) -> Batches:
    batches = replace(network.batches(x), y=np.arange(len(x)) % len(CLASSES))
    return augmented_type(network.info_.features)(
        **vars(batches),
        augmentation=network.augmentation(),
        training=training,
        network=network.module_,
        plain=network._plain_to_join(x, x.info),
    ).hold_on(network.trainer_.device)


def _moments(network: NetworkClassifier) -> Tensor:
    states = network.trainer_.optimizer.state
    in_order = [states[p]["exp_avg"] for p in network.module_.parameters() if p in states]
    return torch.cat([moment.flatten() for moment in in_order])


def _error(found: Any, expected: Any) -> float:
    """Return the distance as a share of the expected values' norm."""
    found, expected = (torch.as_tensor(v).detach().cpu().double() for v in (found, expected))
    return float((found - expected).norm() / expected.norm())


def _epochs_a_second(train_for: Callable[[int], object], seconds: float) -> float:
    """Each epoch ends by reading its loss, so the device has then finished."""

    def rate(epochs: int) -> float:
        start = perf_counter()
        train_for(epochs)
        return epochs / (perf_counter() - start)

    rate(1)  # warms up
    first = rate(1)
    return rate(epochs) if (epochs := round(seconds * first)) > 1 else first


def check(arguments: dict[str, Any], device: str, x: Trials, seconds: float) -> list[str]:
    """Return the cells of a network's row. Each that fails starts with FAILED."""
    with TemporaryDirectory() as folder:
        try:
            candidate = Candidate(arguments, device, x, Path(folder))
        except Exception as error:
            return [_failure(error), "", "", ""]

        def speeds() -> str:
            ours, stock = candidate.our_speed(seconds), candidate.stock_speed(seconds)
            return f"{ours:.1f} against {stock:.1f}: {ours / stock:.2f}×"

        cells = []
        for work in candidate.agrees, candidate.resumes, candidate.reloads, speeds:
            try:
                result = work()
                cells.append(result if isinstance(result, str) else _verdict(result))
            except Exception as error:  # the other checks and networks are still of use
                cells.append(_failure(error))
        return cells


def _verdict(errors: Errors) -> str:
    if beyond := [name for name, error in errors.items() if not error <= LIMITS[name]]:
        return "FAILED: " + ", ".join(f"{n} {errors[n]:.0e} > {LIMITS[n]:.0e}" for n in beyond)
    return f"yes, within {max(errors.values()):.0e}"


def _failure(error: Exception) -> str:
    traceback.print_exception(error)
    return f"FAILED: {type(error).__name__}: {' '.join(str(error).split()):.80}"


def main(command: list[str] | None = None) -> int:
    """Return 0 if all checks pass, 1 if any fails, and 2 if none could start."""
    parser = argparse.ArgumentParser(
        "python -m benchmarks.gpu_check",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("networks", nargs="*", help="names of shipped pipelines (default: all)")
    parser.add_argument("--device", default="cuda", help="cuda (default), cuda:N, mps or cpu")
    parser.add_argument("--trials", type=int, default=256, help="in a timed epoch (default: 256)")
    parser.add_argument("--seconds", type=float, default=1, help="of each timing (default: 1)")
    options, shipped = parser.parse_args(command), shipped_networks()
    try:
        if options.device in ("cuda", "auto") and not torch.cuda.is_available():
            raise InputError(
                f"There is no CUDA GPU, so nothing was checked. {why_no_gpu()} "
                "--device cpu runs the same checks without one."
            )
        device = choose_device(options.device)
        for name in options.networks:
            check_known(name, list(shipped), "There is no shipped network")
        if options.trials < 4 or not 0 <= options.seconds < np.inf:
            raise InputError("Give at least 4 --trials, and --seconds from 0.")
    except InputError as error:
        print(error, file=sys.stderr)
        return 2

    noise = np.random.default_rng(0).normal(0, 10, (options.trials, len(CHANNELS), N_TIMES))
    x, start = with_channels(noise.astype(np.float32), CHANNELS, SFREQ), perf_counter()
    where = torch.cuda.get_device_name(device) if device.startswith("cuda") else device
    print(f"{where}, PyTorch {torch.__version__}. A timed step takes {min(32, len(x))} trials.")
    if store is None:
        print("Models are only pickled. Install the package to check a run folder's format too.")
    print("\n| Network | Agrees with the CPU | Resumes | Saves and loads", end=" | ")
    print("Steps a second, against stock braindecode |\n" + "|---" * 5 + "|")
    failed = []
    for name in options.networks or shipped:
        with warnings.catch_warnings(action="ignore"), mne.use_log_level("error"):
            cells = check(shipped[name], device, x, options.seconds)
            used = NetworkClassifier(**shipped[name]).spec.device(device)
        label = name if used == device else f"{name} (on the CPU, for float64)"
        print(f"| {' | '.join([label, *cells])} |", flush=True)
        if any(cell.startswith("FAILED") for cell in cells):
            failed.append(name)
    outcome = f"FAILED: {', '.join(failed)}" if failed else "All checks passed"
    print(f"\n{outcome}, in {perf_counter() - start:.0f} s.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
