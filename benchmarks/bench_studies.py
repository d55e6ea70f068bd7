"""Whole studies, each side as a new process with an empty cache, from its start to its end."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import yaml

from benchmarks.timing import DATA, Case
from mieeg_bench.datasets.simulated import CHANNELS_2A
from mieeg_bench.execution.processes import ONE_THREAD

REPEATS = 2
FIVE = ["RMFNet", "MFMSRNet", "MBFT", "EEGNet", "TangentSpace"]
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**30)}  # as a fold has it
_ROOT = Path(__file__).parents[1]


def cases() -> Iterator[Case]:
    with _one_core():
        eegnet = _study(["EEGNet"], n_subjects=8, epochs=30, folds=4)
        for against, merged in (
            ("a bare PyTorch loop", ""),
            ("that loop with our shortcuts in the network", "merged"),
        ):
            yield Case(
                "A study of EEGNet on one core: 8 subjects, 4 folds, 30 epochs", against, 1 / 1.05,
                partial(_ours, eegnet, 1), partial(_bare, eegnet, merged), REPEATS,
                compare=_same_probabilities,
            )  # fmt: skip
        five = _study(FIVE, n_subjects=4, epochs=10)
        for against, settings in (
            ("stock `moabb.benchmark`", {}),
            ("`moabb.benchmark` with our allocator settings", KEEP_MEMORY),
        ):
            yield Case(
                "A study of five pipelines on one core: 4 subjects, 4 folds, 10 epochs", against, 1,
                partial(_ours, five, 1), partial(_stock, five, settings), REPEATS,
                compare=_same_scores,
            )  # fmt: skip
    tangent = _study(["TangentSpace"], n_subjects=4, epochs=1) | {"trials": {}}
    for cores, where in ((_one_core, "one core"), (nullcontext, "two cores")):
        with cores():
            yield Case(
                f"A first run of tangent space on {where}: 4 subjects, 64 channels",
                "a MOABB evaluation that only prints the scores", 1 / 1.2,
                partial(_ours, tangent, -1), partial(_script, tangent), 2 * REPEATS,
                compare=_same_scores,
            )  # fmt: skip
    five = _study(FIVE, n_subjects=8, epochs=20)
    five["evaluation"]["folds"] = 4
    yield Case(
        "Two jobs on five pipelines: 8 subjects, 4 folds, 20 epochs", "one job with one thread",
        1.8, partial(_ours, five, 2), partial(_ours, five, 1), REPEATS, compare=_identical,
    )  # fmt: skip


def _study(pipelines: list[str], n_subjects: int, epochs: int, **evaluation: int) -> dict:
    return {
        "datasets": [{"name": "PhysionetLeftRight", "subjects": [*range(1, 1 + n_subjects)]}],
        "evaluation": {"name": "CrossSubject"} | evaluation,
        "trials": {"channels": list(CHANNELS_2A)},
        "pipelines": pipelines,
        "training": {"recipe": "paper", "max_epochs": epochs, "patience": None, "batch_size": 32},
    }


@contextmanager
def _one_core() -> Iterator[None]:
    """Let this process and its children use the first core alone."""
    cores = psutil.Process().cpu_affinity()
    psutil.Process().cpu_affinity(cores[:1])
    try:
        yield
    finally:
        psutil.Process().cpu_affinity(cores)


@contextmanager
def _ran(module: str, study: dict, settings: dict, *arguments: object) -> Iterator[Path]:
    """Yield the folder in which the module ran, with no allocator settings but those given."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "rival.yml").write_text(yaml.safe_dump(study))
        environment = (
            {k: v for k, v in os.environ.items() if "MALLOC_" not in k} | ONE_THREAD | settings
        )
        environment |= {"MIEEG_BENCH_CACHE": f"{scratch}/cache", "PYTHONPATH": str(_ROOT)}
        environment["MIEEG_BENCH_TEST_DATA"] = str(DATA)
        line = [sys.executable, "-m", module, *map(str, arguments)]
        done = subprocess.run(line, cwd=scratch, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        yield Path(scratch)


def _ours(study: dict, jobs: int) -> pd.DataFrame:
    options = "--out", "run", "--data-dir", DATA, "--jobs", jobs, "--device", "cpu"
    with _ran("mieeg_bench", study, {}, "run", "rival.yml", *options) as folder:
        predictions = pd.read_parquet(folder / "run" / "predictions.parquet")
    return predictions.sort_values(["pipeline", "subject", "trial"])


def _bare(study: dict, merged: str) -> np.ndarray:
    settings = KEEP_MEMORY
    with _ran("benchmarks.bare_loop", study, settings, "rival.yml", "p.npy", merged) as folder:
        return np.load(folder / "p.npy")


def _stock(study: dict, settings: dict) -> pd.Series:
    with _ran("benchmarks.stock_moabb", study, settings, "rival.yml", "results.csv") as folder:
        return pd.read_csv(folder / "results.csv").groupby(["pipeline", "subject"])["score"].mean()


def _script(study: dict) -> pd.Series:
    with _ran("benchmarks.moabb_script", study, {}, DATA, "results.csv") as folder:
        return pd.read_csv(folder / "results.csv").groupby(["pipeline", "subject"])["score"].mean()


def _same_probabilities(ours: pd.DataFrame, bare: np.ndarray) -> str:
    """Rounding errors grow over hundreds of steps. Another seed moves these by 0.1 and more."""
    gap = np.abs(ours.filter(like="p_").to_numpy() - bare).max()
    assert gap < 0.01, gap
    return f"probabilities within {gap:.0e} (limit 0.01)"


def _same_scores(ours: pd.DataFrame, stock: pd.Series) -> str:
    hits = ours["label"] == ours["predicted"]
    scores = hits.groupby([ours["pipeline"], ours["subject"]]).mean()
    pd.testing.assert_series_equal(scores, stock, check_names=False, atol=1e-6)
    return "equal scores"


def _identical(first: pd.DataFrame, second: pd.DataFrame) -> str:
    pd.testing.assert_frame_equal(first, second, check_exact=True)
    return "identical predictions"
