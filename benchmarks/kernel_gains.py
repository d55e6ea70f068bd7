"""What each compiled kernel gains: a network's whole step with that kernel alone switched off.

The plain forms are the fastest that we found in PyTorch, NumPy and SciPy, and draw the same dropout
masks. Times are CPU time on one thread, with the sides taking turns, so other work disturbs less.
"""

from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from time import process_time
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
import yaml
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.timing import real_trials
from benchmarks.training_step import BATCH, N_CLASSES, SFREQ, TrainingStep
from mieeg_bench import kernels
from mieeg_bench.core.trials import TrialInfo
from mieeg_bench.datasets.simulated import CHANNELS_2A
from mieeg_bench.models.layers.fast import long_conv1d
from mieeg_bench.training.networks import NetworkSpec

BOUND = 1.25  # a kernel stays only if some network gains this much
EPOCHS = 10  # the common recipe's fewest, where features are the largest share of a fit
FEWEST_ROUNDS, FEWEST_SECONDS = 3, 2.5  # for each cell of the table
PIPELINES = Path(__file__).parents[1] / "pipelines"

_CHUNK = 2**15  # of a mask, which then stays in the cache


def _attention(qkv: Tensor, drop_prob: float) -> Tensor:
    queries, keys, values = qkv.permute(2, 0, 3, 1, 4)
    if not drop_prob:
        return F.scaled_dot_product_attention(queries, keys, values).transpose(1, 2)
    weights = (queries * queries.shape[-1] ** -0.5 @ keys.mT).softmax(-1)
    n_tokens = weights.shape[-1]
    ones = qkv.new_ones(*weights.shape[:3], kernels.attention._padded(n_tokens))
    mask = kernels.dropout.dropout(ones, drop_prob)[..., :n_tokens].mT
    return (weights * mask @ values).transpose(1, 2)


def _dropout(x: Tensor, key: tuple[int, int, int], scale: float) -> Tensor:
    mask = np.empty(x.numel(), np.float32)
    for start in range(0, len(mask), _CHUNK):
        part = mask[start : start + _CHUNK]
        words = np.arange(start, start + len(part), dtype=np.uint32)
        words += key[0]
        _mix(words)
        words ^= key[1]
        _mix(words)
        np.multiply(words >= key[2], np.float32(scale), out=part)
    return x * torch.from_numpy(mask).view(x.shape)


def _mix(words: np.ndarray) -> None:
    for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35):
        words ^= words >> shift
        words *= factor
    words ^= words >> 16


def _unmerged(x: Tensor, temporal: nn.Conv2d, spatial: nn.Conv2d, padded: bool = False) -> Tensor:
    filters = temporal.weight.flatten(1)[:, None, None]
    taps = filters.shape[-1]
    if padded:
        x = F.pad(x, ((taps - 1) // 2, taps // 2))
    filtered = F.conv2d(x[:, None], filters, temporal.bias)
    return F.conv2d(filtered, spatial.weight.flatten(2)[..., None], spatial.bias)[:, :, 0]


def _unmerged_with_norm(x: Tensor, spatial: nn.Module, norm: nn.Module, temporal: Any) -> Tensor:
    return long_conv1d(norm(spatial(x)), temporal.weight)


# For each kernel, the networks that use it, and what stands in for which name when it is off.
KERNELS: dict[str, tuple[list[str], dict[str, Callable]]] = {
    "Attention": (["MBFT", "Conformer"], {"kernels.attention.self_attention": _attention}),
    "Dropout": (["MBFT", "Conformer"], {"kernels.dropout._Dropout.apply": _dropout}),
    "Eigensolver": (["MFMSRNet"], {"kernels.small_matrices.eigh": torch.linalg.eigh}),
    "MVMD": (["RMFNet"], {"kernels.mvmd.settle": import_module("mieeg_bench.signal.mvmd")._settle}),
    "Merged convolutions": (
        ["RMFNet", "MBFT", "ShallowNet", "Conformer"],
        {
            "models.shortcuts.routes.merged": _unmerged,
            "models.shortcuts.layer_routes.merged": _unmerged,
            "models.shortcuts.layer_routes.merged_with_norm": _unmerged_with_norm,
        },
    ),
}


def table() -> str:
    """Return each kernel's gain on 22 and on 64 channels."""
    caps = real_trials(BATCH, CHANNELS_2A), real_trials(BATCH, None)
    lines = ["| Kernel | Network | 22 channels | 64 channels |", "|---|---|---|---|"]
    for kernel, (networks, _) in KERNELS.items():
        for network in networks:
            cells = [_gain(kernel, network, *cap) for cap in caps]
            lines.append(f"| {kernel} | {network} | {' | '.join(cells)} |")
    return "\n".join(lines)


def _gain(kernel: str, pipeline: str, microvolts: np.ndarray, ch_names: list[str]) -> str:
    x = (microvolts / microvolts.std()).astype(np.float32)
    file = yaml.safe_load((PIPELINES / f"{pipeline}.yml").read_text())
    settings = file["pipeline"][0]["parameters"]
    torch.manual_seed(0)
    spec = NetworkSpec(settings["network"], settings.get("model", {}))
    network = spec.build(TrialInfo(tuple(ch_names), SFREQ, x.shape[-1]), N_CLASSES)
    features = getattr(network, "features", None)
    inputs = torch.from_numpy(x if features is None else features(x, ch_names, SFREQ))
    if hasattr(network, "fit_constants"):
        network.fit_constants([inputs])
    step = TrainingStep(network, inputs)
    stand_ins = KERNELS[kernel][1]
    if kernel == "MVMD":
        # One batch's share of a fit: its features once, and a step in each epoch.
        seconds = _seconds(lambda: features(x, ch_names, SFREQ), stand_ins)
        seconds += EPOCHS * _seconds(step, {}).mean()
    else:
        _check_agreement(step, stand_ins)
        seconds = _seconds(step, stand_ins)
    ours, plain = 1000 * seconds
    gain = f"**{plain / ours:.2f}×**" if plain / ours >= BOUND else f"{plain / ours:.2f}×"
    return f"{gain} ({ours:.0f} ms for {plain:.0f})"


def _switched(stand_ins: dict[str, Callable]) -> ExitStack:
    patches = ExitStack()
    for name, plain in stand_ins.items():
        patches.enter_context(patch(f"mieeg_bench.{name}", plain))
    return patches


def _check_agreement(step: TrainingStep, stand_ins: dict[str, Callable]) -> None:
    """Compare the logits, with dropout on. This also warms both sides."""
    logits = []
    for side in {}, stand_ins:
        torch.manual_seed(0)
        with _switched(side):
            logits.append(step.backward())
    torch.testing.assert_close(*logits, rtol=1e-3, atol=1e-3)


def _seconds(work: Callable[[], object], stand_ins: dict[str, Callable]) -> np.ndarray:
    """Return the median CPU time with the kernel, and without it."""
    seconds: list[float] = []
    while len(seconds) < 2 * FEWEST_ROUNDS or sum(seconds) < FEWEST_SECONDS:
        for side in {}, stand_ins:
            with _switched(side):
                start = process_time()
                work()
                seconds.append(process_time() - start)
    return np.median(np.reshape(seconds, (-1, 2)), axis=0)
