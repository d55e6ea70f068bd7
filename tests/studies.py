"""Small studies on simulated data."""

from pathlib import Path

import pandas as pd
import yaml

from mieeg_bench.datasets import Simulated
from mieeg_bench.evaluation.describe import describe
from mieeg_bench.evaluation.planning import plan_study
from mieeg_bench.evaluation.progress import Reporter
from mieeg_bench.evaluation.schedule import run_missing
from mieeg_bench.store import RunFolder

CHANNELS = ["FC3", "FC4", "C3", "Cz", "C4", "CP3", "CP4"]
SMALL = {"n_subjects": 3, "n_sessions": 2, "n_runs": 1, "n_trials": 6, "channels": CHANNELS}
NETWORKS = ["RMFNet", "MFMSRNet", "MBFT"]


def write_study(folder, **keys):
    study = {
        "datasets": [{"name": "Simulated", "parameters": SMALL}],
        "evaluation": "CrossSubject",
        "pipelines": ["TangentSpace"],
    }
    path = Path(folder) / "small.yml"
    path.write_text(yaml.safe_dump(study | keys, allow_unicode=True), encoding="utf-8")
    return path


def plan_of(folder, **keys):
    return plan_study(write_study(folder, **keys), None, Reporter(quiet=True))


def fit_only(folder, jobs=0, out="run", scheduler=None, **keys):
    """Run a study without the report and MLflow, and return the stored run."""
    plan, store = plan_of(folder, **keys), RunFolder(Path(folder) / out)
    with store.locked():
        store.save_manifest(describe(plan))
        assert run_missing(plan, store, jobs, "cpu", Reporter(quiet=True), scheduler) == []
    return store.read()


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
