"""Measure waiting times and memory through the real command, on simulated data."""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import yaml

from mieeg_bench.datasets.physionet import PHYSIONET_CHANNELS


def command(*arguments: object, code: int = 0) -> float:
    start = perf_counter()
    line = [sys.executable, "-m", "mieeg_bench", *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return perf_counter() - start


def write_study(path: Path, n_subjects: int, **keys: object) -> Path:
    """PhysioNet's size: 64 channels and 45 trials a subject."""
    parameters = {"n_subjects": n_subjects, "n_sessions": 1, "n_runs": 1, "n_trials": 15}
    parameters |= {"classes": ["left_hand", "right_hand", "feet"], "channels": PHYSIONET_CHANNELS}
    study = {
        "datasets": [{"name": "Simulated", "parameters": parameters}],
        "evaluation": {"name": "CrossSubject", "test_subjects": [1]},
        "pipelines": ["RMFNet"],
        "training": {"max_epochs": 1},
    }
    path.write_text(yaml.safe_dump(study | keys))
    return path


def main(folder: Path) -> None:
    print(f"--help: {command('--help'):.2f} s")
    mistyped = write_study(folder / "mistyped.yml", 2, seed=1)
    print(f"a mistyped key: {command('run', mistyped, code=2):.2f} s")

    os.environ["MIEEG_BENCH_CACHE"] = str(folder / "cache")
    study = write_study(folder / "many.yml", 109)
    seconds = command("run", study, "--out", folder / "run", "--jobs", 0)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024  # Linux counts in kB
    print(f"an RMF-Net fold on 109 subjects: {seconds:.0f} s, peak {peak / 1e9:.2f} GB")
    print(f"running it again: {command('run', study, '--out', folder / 'run'):.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
