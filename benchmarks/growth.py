"""How time and peak memory grow with trials, samples and channels, on one thread.

The trials are simulated noise, and MVMD runs a fixed number of rounds, so that size alone varies.
Memory is the most that NumPy, Numba and torch hold at once for the work, beyond its input.
"""

import tracemalloc
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import log
from time import process_time

import mne
import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from benchmarks.training_step import N_CLASSES, SFREQ, TrainingStep
from mieeg_bench.core.electrodes import parse_electrode
from mieeg_bench.datasets.simulated import CHANNELS_2A
from mieeg_bench.models.mbft.network import MBFT
from mieeg_bench.models.mfmsrnet import MFMSRNet
from mieeg_bench.models.rmfnet.network import RMFNet
from mieeg_bench.models.shortcuts import speed_up
from mieeg_bench.signal.kplv import kplv
from mieeg_bench.signal.region_modes import RegionModes

Work = Callable[[], object]

SLACK = 1.5  # larger arrays leave the processor's caches, which costs a constant factor
_ROUNDS = 100
_CHANNELS = 128 / 22
_FFT = 10 * log(10_000) / log(1000)


@dataclass(frozen=True)
class Method:
    """`time` and `memory` are the growth that it needs with trials, samples and channels."""

    name: str
    prepare: Callable[[np.ndarray, list[str]], Work]
    n_trials: int
    time: tuple[float, float, float]
    memory: tuple[float, float, float]
    reasons: tuple[str, str, str]


def _mvmd(x: np.ndarray, names: list[str]) -> Work:
    return partial(RegionModes(tol=1e-30, max_iter=_ROUNDS), x, names, SFREQ)


def _kplv(x: np.ndarray, _: list[str]) -> Work:
    return partial(kplv, x, SFREQ)


def _step(kind: type[torch.nn.Module], x: np.ndarray, names: list[str], **settings: int) -> Work:
    torch.manual_seed(0)
    chs_info = [{"ch_name": name} for name in names]
    network = kind(len(names), N_CLASSES, x.shape[-1], SFREQ, chs_info, **settings)
    if features := getattr(network, "features", None):
        x = features(x, names, SFREQ)
    return TrainingStep(speed_up(network), torch.from_numpy(x))


METHODS = (
    Method(
        "Region MVMD",
        _mvmd,
        32,
        (10, _FFT, _CHANNELS),
        (10, 10, _CHANNELS),
        ("linear", "n log n, for the DCT", "linear"),
    ),
    Method(
        "Kernel PLV",
        _kplv,
        32,
        (10, _FFT, _CHANNELS**2),
        (10, 10, _CHANNELS**2),
        ("linear", "n log n, for the phases", "quadratic, for the pairs"),
    ),
    Method(
        "RMF-Net training step",
        partial(_step, RMFNet, max_iter=1),  # MVMD is done in advance, and not measured here
        16,
        (10, _FFT, _CHANNELS),
        (10, 10, _CHANNELS),
        ("linear", "n log n, for the modes", "linear"),
    ),
    Method(
        "MI-MBFT training step",
        partial(_step, MBFT),
        8,
        (10, 100, _CHANNELS),
        (10, 10, _CHANNELS),
        ("linear", "quadratic, for attention", "linear"),
    ),
    Method(
        "MFMSRNet training step",
        partial(_step, MFMSRNet),
        32,
        (10, 1, _CHANNELS**3),
        (10, 1, _CHANNELS**2),
        ("linear", "none: it reads kernels", "cubic, for eigenvectors"),
    ),
)


def table() -> str:
    """Return the measured and the needed growth as a Markdown table."""
    rows = [
        "| Work | Size | Time | Needed | Peak memory | Needed | Growth of time that it needs |",
        "|---" * 7 + "|",
    ]
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        torch.set_num_threads(1)
        for method in METHODS:
            rows += _rows(method)
    return "\n".join(rows)


def _rows(method: Method) -> list[str]:
    n, names = method.n_trials, list(CHANNELS_2A)
    seconds, peak = _measure(method, n, names, 1000)
    rows = [
        f"| {method.name} | {n} trials of 22 × 1000 | {1000 * seconds:.0f} ms | "
        f"| {peak / 1e6:.0f} MB | | |"
    ]
    sizes = {
        "10 × the trials": (10 * n, names, 1000),
        "10 × the samples": (n, names, 10_000),
        "128 channels": (n, _dense_cap(), 1000),
    }
    for index, (label, size) in enumerate(sizes.items()):
        more_seconds, higher_peak = _measure(method, *size)
        rows.append(
            f"| | {label} | {_cells(more_seconds / seconds, method.time[index])} "
            f"| {_cells(higher_peak / peak, method.memory[index])} | {method.reasons[index]} |"
        )
    return rows


def _cells(ratio: float, needed: float) -> str:
    return f"{ratio:.1f}×{', grows faster' if ratio > SLACK * needed else ''} | {needed:.3g}×"


def _measure(method: Method, n_trials: int, names: list[str], n_times: int) -> tuple[float, int]:
    """Return the least processor time of several runs, and the peak in bytes."""
    x = np.random.default_rng(0).standard_normal((n_trials, len(names), n_times), np.float32)
    work = method.prepare(x, names)
    seconds: list[float] = []
    while len(seconds) < 2 or (len(seconds) < 7 and sum(seconds) < 2):
        start = process_time()
        work()
        seconds.append(process_time() - start)
    return min(seconds), _peak_bytes(work)


def _peak_bytes(work: Work) -> int:
    """Add torch's peak to that of NumPy and Numba, whose memory tracemalloc sees."""
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        tracemalloc.start()
        work()
        _, arrays = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    changes = [event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())]
    return arrays + int(np.cumsum([0, *changes]).max())


def _dense_cap() -> list[str]:
    """Return 128 positions of the 10-05 system, spread over the head."""
    names = mne.channels.make_standard_montage("colin27_1005").ch_names
    distinct = list({site: name for name in names if (site := parse_electrode(name))}.values())
    return [distinct[index] for index in np.linspace(0, len(distinct) - 1, 128).astype(int)]


if __name__ == "__main__":
    print(table())
