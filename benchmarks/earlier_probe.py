"""The parts of `bench_earlier` that run inside each commit, so they use only what both have."""

import json
import sys
from pathlib import Path

import numpy as np
import torch

from mieeg_bench import models
from mieeg_bench.core.progress import Reporter
from mieeg_bench.core.resources import keeping_memory
from mieeg_bench.jobs.preparing import prepare_benchmark
from mieeg_bench.loading import features
from mieeg_bench.models.shortcuts import speed_up


def steps(name: str, file: str) -> None:
    """Take a training step for each line that arrives, and answer with its logits."""
    batch = np.load(file)
    torch.manual_seed(0)
    channels = [{"ch_name": str(name)} for name in batch["ch_names"]]
    network = speed_up(getattr(models, name)(len(channels), 2, 1000, 250, channels))
    optimizer = torch.optim.Adam(network.parameters())
    x, labels = torch.from_numpy(batch["x"]), torch.arange(len(batch["x"])) % 2
    with keeping_memory():
        for _ in sys.stdin:
            optimizer.zero_grad()
            logits = network(x)
            torch.nn.functional.cross_entropy(logits, labels).backward()
            optimizer.step()
            print(json.dumps(logits.tolist()), flush=True)


def memory(study: str) -> None:
    """Print the peak in MB after the imports, and once a study's whitened windows are cached."""
    imports = _peak()
    benchmark = prepare_benchmark(study, None, Reporter(quiet=True))
    if hasattr(features, "prepared"):  # the earlier commit has whitened them already
        (dataset,) = benchmark.datasets.values()
        features.prepared(dataset.trials, benchmark.alignment("TangentSpace"))
    print(imports, _peak())


def _peak() -> float:
    """`getrusage` would give the peak of the process that started this one, if that is higher."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


if __name__ == "__main__":
    {"steps": steps, "memory": memory}[sys.argv[1]](*sys.argv[2:])
