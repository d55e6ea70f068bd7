"""Time the report of a made-up run, from reading its store to the page.

python -m benchmarks.report [FOLDER]    A folder that is named is kept, and used again.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from mieeg_bench.report import write_report
from mieeg_bench.store import FoldRecord, RunFolder
from mieeg_bench.store.damage import write_checksums
from tests.fake_runs import fake_run

PIPELINES, SUBJECTS, SEEDS, EPOCHS = 20, 109, 5, 100


def build(path: Path) -> None:
    """Write 10,900 folds. A subject's hundred are copies of five, which is quicker."""
    study = {"sessions": (1,) * SUBJECTS, "seeds": tuple(range(SEEDS))}
    names = tuple(f"Network {number}" for number in range(PIPELINES))
    run = fake_run(path, pipelines=names, skip=lambda e: e.pipeline != names[0], **study)
    rng, epochs = np.random.default_rng(0), np.arange(EPOCHS)
    for entry in run.finished:
        loss = np.exp(-epochs / 30) + rng.uniform(0, 0.1, EPOCHS)
        curves = {"train_loss": loss, "valid_loss": loss + 0.2, "valid_accuracy": 1 - loss / 2}
        fields = run.records[entry.key].model_dump() | {"latency_seconds": 0.002, "flops": 10**7}
        record = FoldRecord(**fields | {"curves": {k: v.tolist() for k, v in curves.items()}})
        fold = run.folder.fold_path(entry.key)
        (fold / "record.json").write_text(record.model_dump_json())
        write_checksums(fold)
    written = {(entry.fold, entry.seed): entry.key for entry in run.finished}
    for entry in run.missing:
        source = written[entry.fold, rng.integers(SEEDS)]
        shutil.copytree(run.folder.fold_path(source), run.folder.fold_path(entry.key))


def main(path: Path) -> None:
    if not RunFolder(path).holds_run():
        build(path)
    wall, cpu = time.perf_counter(), time.process_time()
    write_report(RunFolder(path).read())
    print(
        f"{PIPELINES} pipelines, {SUBJECTS} subjects, {SEEDS} seeds, {EPOCHS} epochs (simulated): "
        f"{time.process_time() - cpu:.1f} s CPU, {time.perf_counter() - wall:.1f} s wall"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
