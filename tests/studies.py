"""Small studies on simulated data."""

from contextlib import closing
from itertools import product
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import yaml

from mieeg_bench.controls import CONTROLS, run_control
from mieeg_bench.core.progress import Reporter
from mieeg_bench.datasets import Simulated
from mieeg_bench.execution.local import Workers
from mieeg_bench.jobs import running
from mieeg_bench.jobs.preparing import prepare_benchmark
from mieeg_bench.loading.features import prepared
from mieeg_bench.store import RunFolder

CHANNELS = ["FC3", "FC4", "C3", "Cz", "C4", "CP3", "CP4"]
SMALL = {"n_subjects": 3, "n_sessions": 2, "n_runs": 1, "n_trials": 6, "channels": CHANNELS}
QUIET = Reporter(quiet=True)
NETWORKS = ["RMFNet", "MFMSRNet", "MBFT"]
TINY_MODELS = {
    "RMFNet": {"n_modes": 2, "max_iter": 3},
    "MFMSRNet": {"bands": [[8, 13], [13, 30]], "window_step": 3},
    "MBFT": {"depth": 1},
}
TINY_NETWORKS = [{"base": name, "model": model} for name, model in TINY_MODELS.items()]


def write_study(folder, **keys):
    study = {
        "datasets": [{"name": "Simulated", "parameters": SMALL}],
        "evaluation": "CrossSubject",
        "pipelines": ["TangentSpace"],
    }
    path = Path(folder) / "small.yml"
    path.write_text(yaml.safe_dump(study | keys, allow_unicode=True), encoding="utf-8")
    return path


def benchmark_of(folder, **keys):
    return prepare_benchmark(write_study(folder, **keys), None, QUIET)


def fit_only(folder, jobs=0, out="run", scheduler=None, **keys):
    """Run a study without the report and MLflow, and return the stored run."""
    return fitted(benchmark_of(folder, **keys), RunFolder(Path(folder) / out), jobs, scheduler)


def fitted(benchmark, store, jobs=0, scheduler=None):
    with store.locked(), closing(Workers()) as workers, patch.object(running, "CONTROLS", ()):
        assert running.run_benchmark(benchmark, store, QUIET, workers, jobs, "cpu", scheduler) == []
    return store.read()


def controls_of(benchmark):
    datasets, alignments = benchmark.datasets.values(), benchmark.controlled_alignments
    for dataset, alignment in product(datasets, alignments):
        prepared(dataset.trials, alignment)
    return [
        run_control(name, dataset, benchmark.data_dir, alignments)
        for dataset, name in product(datasets, CONTROLS)
    ]


def features_of(benchmark):
    (code,) = benchmark.datasets
    return {name: benchmark.features(code, name) for name in benchmark.pipelines}


def edit_recordings(monkeypatch, edit):
    """Call `edit(raw, subject, session)` on each simulated run as it is made."""
    original = Simulated._get_single_subject_data

    def edited(self, subject):
        sessions = original(self, subject)
        for session, runs in sessions.items():
            for raw in runs.values():
                edit(raw, subject, session)
        return sessions

    monkeypatch.setattr(Simulated, "_get_single_subject_data", edited)


def swap_labels_of_subject_3(raw, subject, session):
    if subject == 3:
        raw.annotations.rename({"left_hand": "right_hand", "right_hand": "left_hand"})


def assert_same_predictions(first, second, ignore=()):
    pd.testing.assert_frame_equal(
        first.predictions.drop(columns=list(ignore)),
        second.predictions.drop(columns=list(ignore)),
        check_exact=True,
    )
