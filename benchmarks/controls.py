"""Measure the controls on real recordings, and their false alarms on clean simulated data."""

import os
import tempfile
from pathlib import Path
from statistics import fmean

import yaml

from mieeg_bench.controls import CONTROLS, run_control
from mieeg_bench.core.progress import Reporter
from mieeg_bench.jobs.preparing import prepare_benchmark
from mieeg_bench.store import ControlRecord

SEEDS = 200


def controls_of(folder: Path, data_dir: str | None = None, **study: object) -> list[ControlRecord]:
    (path := folder / "study.yml").write_text(yaml.safe_dump(study | {"pipelines": ["CSP"]}))
    (dataset,) = prepare_benchmark(path, data_dir, Reporter(quiet=True)).datasets.values()
    return [run_control(name, dataset, data_dir) for name in CONTROLS]


def main(folder: Path) -> None:
    os.environ["MIEEG_BENCH_CACHE"] = str(folder)
    for band in ([0.5, 40], [4, 40], [8, 32]):
        for control in controls_of(
            folder,
            os.environ.get("MIEEG_BENCH_TEST_DATA", "../shared/data"),
            datasets=[{"name": "PhysionetLeftRight", "subjects": list(range(1, 17))}],
            evaluation={"name": "CrossSubject", "folds": 4},
            trials={"band": band},
        ):
            accuracy = fmean(subject["accuracy"] for subject in control.subjects)
            print(f"{band} Hz, {control.control}: {accuracy:.1%}, p = {control.p_corrected:.3f}")
    small = {"n_subjects": 2, "n_sessions": 1, "n_runs": 1, "sfreq": 100}
    small |= {"channels": ["Fz", "FC3", "FC4", "C3", "C4", "P1", "P2"]}
    alarms = [
        any(
            control.beats_chance
            for control in controls_of(
                folder,
                datasets=[{"name": "Simulated", "parameters": small | {"seed": seed}}],
                evaluation=("WithinSession", "CrossSubject")[seed % 2],
                trials={"band": [0.5, 40], "sfreq": 100},
            )
        )
        for seed in range(SEEDS)
    ]
    print(f"clean simulated data: an alarm in {sum(alarms)} of {SEEDS} seeds")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
