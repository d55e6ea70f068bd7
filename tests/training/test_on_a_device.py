"""What training costs a GPU, and that no tensor is on the wrong device. The GPU is a stand-in."""

from collections import Counter

import numpy as np
import pytest
import torch
from torch import nn

from benchmarks.gpu_check import shipped_networks
from mieeg_bench.core.inputs import with_channels
from mieeg_bench.training import NetworkClassifier, batches, devices
from mieeg_bench.training.adaptation_methods import METHODS
from mieeg_bench.training.fine_tuning import fine_tuned
from mieeg_bench.training.parts import build_loss
from mieeg_bench.training.settings import Training
from mieeg_bench.training.trainer import Trainer
from tests.stand_in_gpu import DEVICE, WrongDevice, stand_in_gpu

# The most that a network's own layers may take in a step. All others take none.
# Each eigendecomposition waits. spd-learn's layers also branch on values, and index from the CPU.
WAITS = {"MFMSRNet": 9, "CorAtt": 5, "TSMNet": 12, "GraphCSPNet": 23, "TensorCSPNet": 34}
COPIES = {"TSMNet": 5, "TensorCSPNet": 2}

SHIPPED = shipped_networks()
SIZES = {"ATCNet": (620, 250), "EEGInception": (40, 20), "TSSEFFNet": (1000, 250)}  # samples, Hz
NAMES = ["FC3", "FC4", "C3", "Cz", "C4", "CP3", "CP4"]
JITTER = {"time_shift": 0.25, "sign_flip": True}
BOTH = ["mirror", "segments"]


class Small(nn.Module):
    """It has no dropout, so that a fit on any device gives the same numbers."""

    def __init__(self, n_chans, n_times, n_outputs):
        super().__init__()
        self.norm = nn.BatchNorm1d(n_chans, affine=False)
        self.final_layer = nn.Linear(n_chans * n_times, n_outputs)

    def forward(self, x, person):
        return self.final_layer(self.norm(x).flatten(1)) * (1 + person[:, None])


def trials(n_trials, n_times=21, sfreq=100):
    x = np.random.default_rng(0).normal(3, np.arange(1, 8)[:, None], (n_trials, 7, n_times))
    y = np.resize(["left_hand", "right_hand"], n_trials)
    return with_channels(x.astype(np.float32), NAMES, sfreq), y


@pytest.fixture
def counts():
    with stand_in_gpu() as running:
        yield running


@pytest.fixture
def costs_of(counts, monkeypatch):
    """Name a method, and get a list that fills with the costs of its calls."""

    def watch(kind, name):
        calls, method = [], getattr(kind, name)

        def counted(*arguments):
            before, result, costs = counts.copy(), method(*arguments), Counter()
            for (cost, _), number in (counts - before).items():
                costs[cost] += number
            calls.append(costs)
            return result

        monkeypatch.setattr(kind, name, counted)
        return calls

    return watch


def test_the_stand_in_computes_counts_and_refuses_as_a_gpu_does(counts):
    x = torch.tensor([1.0, 2.0], device=DEVICE)
    x[1:].mul_(torch.tensor(2.0))
    assert x[x > 1].item() == 4
    waits = {("waits", "index"): 1, ("waits", "_local_scalar_dense"): 1}
    assert {key: n for key, n in counts.items() if key[0] != "operations"} == waits | {
        ("copies", "_to_copy"): 1
    }
    for wrong in (lambda: x + torch.ones(2), lambda: torch.ones(5)[x.long()]):
        with pytest.raises(WrongDevice):
            wrong()


@pytest.mark.slow
@pytest.mark.parametrize("name", SHIPPED)
def test_a_step_neither_waits_nor_copies_beyond_what_its_network_must(name, costs_of):
    steps = costs_of(Trainer, "_step")
    network = NetworkClassifier(
        **SHIPPED[name], **JITTER, max_epochs=1, batch_size=2, device=DEVICE
    )
    network.fit(*trials(4, *SIZES.get(name, (400, 100))))
    assert steps[-1]["operations"] > 50 and network.trainer_.optimizer.defaults["fused"]
    assert steps[-1]["waits"] <= WAITS.get(name, 0)
    assert steps[-1]["copies"] <= COPIES.get(name, 0)


@pytest.mark.parametrize(
    ("settings", "operations", "copies"),
    [
        ({}, 1, 1),
        (JITTER, 4, 1),
        (JITTER | {"augment": ["mirror"]}, 4, 1),
        (JITTER | {"augment": BOTH}, 7, 1),
        (JITTER | {"augment": BOTH, "channel_mixing": 0.8}, 16, 2),
    ],
)
def test_a_batch_takes_few_operations_and_an_epoch_waits_once(
    settings, operations, copies, costs_of
):
    epochs, passes = costs_of(Trainer, "_train_epoch"), costs_of(Trainer, "_backward")
    plain = {"time_shift": 0, "sign_flip": False, "max_epochs": 2, "device": DEVICE}
    NetworkClassifier(Small, **plain | settings).fit(*trials(96))
    assert epochs[-1]["waits"] == 1 and epochs[-1]["copies"] == copies
    # Each step also takes two for Adam and one to sum the losses, which the epoch starts and reads.
    beside = epochs[-1]["operations"] - sum(costs["operations"] for costs in passes[-3:])
    assert beside == 3 * (operations + 3) + 2


@pytest.mark.parametrize("room", [0, 1, 2])  # to hold the trials, and their mirror images
def test_a_device_gets_the_batches_of_the_cpu(room, counts, monkeypatch):
    (x, y), fed, backward = trials(24), [], Trainer._backward
    monkeypatch.setattr(batches, "_MOST_HELD_BYTES", room * x.nbytes)
    monkeypatch.setattr(devices, "_MOST_SENT_BYTES", 2000)  # two of an epoch's three batches
    monkeypatch.setattr(Trainer, "_backward", lambda *a: fed.append(a[1:3]) or backward(*a))
    settings = JITTER | {"augment": BOTH, "channel_mixing": 0.8, "batch_size": 8, "max_epochs": 2}
    for device in "cpu", DEVICE:
        NetworkClassifier(Small, **settings, device=device).fit(x, y)
    assert all(part.is_meta for batch in fed[6:] for part in batch)
    torch.testing.assert_close([[part.cpu() for part in batch] for batch in fed[6:]], fed[:6])


@pytest.mark.parametrize(
    "settings",
    [
        {"adapt": "batch_norm", "validation": 0.2},
        {"adapt": {"name": "mcc", "steps": 2}, "weight_averaging": 0.9},
        {"adapt": {"name": "t_time", "trials": 2}},
    ],
)
def test_adapting_and_fine_tuning_give_the_numbers_of_the_cpu(settings, costs_of):
    assert METHODS.keys() == {"batch_norm", "mcc", "t_time"}, "Add the new method above."
    (x, y), found = trials(12), []
    steps, updates = costs_of(Trainer, "_step"), costs_of(METHODS["t_time"], "after_trial")
    for device in "cpu", DEVICE:
        network = NetworkClassifier(Small, augment=["mirror"], max_epochs=2, device=device)
        network.set_params(**settings).fit(x, y)
        tuned = fine_tuned(network, x[:4], y[:4], 1)
        found.append([network.predict_proba(x[:4]), tuned.decode(x[:4])])
    np.testing.assert_allclose(*found, atol=1e-5)
    assert steps[-1]["operations"] and not any(c["waits"] + c["copies"] for c in steps + updates)


def test_the_common_loss_is_torchs_without_its_wait():
    """torch avoids `masked_select` under a dispatch mode, so the stand-in would not see it."""
    logits, y = torch.randn(9, 3, generator=torch.manual_seed(0)), torch.arange(9) // 4
    ours = build_loss(Training().completed(), np.array([1.0, 2.0, 5.0]))
    with torch.autograd.profiler.profile(use_kineto=True) as profile:
        found = ours(logits, y)
    names = {event.name for event in profile.function_events}
    assert "aten::log_softmax" in names and "aten::masked_select" not in names
    stock = nn.CrossEntropyLoss(torch.tensor([1.0, 2.0, 5.0]), label_smoothing=0.1)
    torch.testing.assert_close(found, stock(logits, y))


class Complex(Small):
    def __init__(self, n_chans, n_times, n_outputs):
        super().__init__(n_chans, n_times, n_outputs)
        self.gain = nn.Parameter(torch.ones((), dtype=torch.complex64))

    def forward(self, x, person):
        return super().forward(x, person) * self.gain.abs()


@pytest.mark.parametrize(
    ("network", "solver"),
    [
        (Complex, "adamw"),
        (Small, {"name": "Adam", "foreach": True}),
        (Small, {"name": "Adam", "fused": False}),
    ],
)
def test_adam_is_not_fused_where_it_cannot_be_or_is_told_not_to(network, solver):
    fitted = NetworkClassifier(network, solver=solver, max_epochs=1, device="cpu").fit(*trials(4))
    assert not fitted.trainer_.optimizer.defaults["fused"]
