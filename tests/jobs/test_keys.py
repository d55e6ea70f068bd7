"""A change to a study redoes the fits that it affects, and no other."""

import os
import sys
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory

import mne
import numpy as np
import pandas as pd
import pytest

from mieeg_bench import run_study
from mieeg_bench.study import schema
from mieeg_bench.training.settings import TRAINING_SETTINGS
from tests.reports import draw_only
from tests.studies import CHANNELS, assert_same_predictions, benchmark_of, fit_only, write_study

pytestmark = pytest.mark.slow

DATA = {"n_subjects": 4, "n_sessions": 2, "n_runs": 1, "n_trials": 6, "channels": CHANNELS}
BASE = {
    "datasets": [{"name": "Simulated", "subjects": [1, 2, 3], "parameters": DATA}],
    "evaluation": {"name": "CrossSubject"},
    "pipelines": [{"base": "TangentSpace"}, {"base": "EEGNet"}],
    "seeds": [1, 2],
    "trials": {},
    "training": {},
}
WITHIN = {"evaluation": {"name": "WithinSession", "folds": 2}}
SESSIONS = {"evaluation": {"name": "CrossSession"}}
SEARCH = {"search": {"candidates": 2}}
OTHER = {"name": "Simulated", "parameters": DATA | {"seed": 5, "channels": CHANNELS[1:]}}
JOINED = {"datasets": [*BASE["datasets"], OTHER | {"train_only": True}]}
THREE = {
    "datasets.0.parameters": DATA | {"classes": ["left_hand", "right_hand", "feet"]},
    "trials.classes": ["left_hand", "right_hand"],
}
TRAINING = {
    "lr": 0.01, "betas": [0.5, 0.9], "weight_decay": 0.1, "batch_size": 7, "max_epochs": 3,
    "min_epochs": 2, "patience": 4, "validation": 0.4, "standardize": False, "threads": 2,
    "solver": "adam", "recipe": "paper", "schedule": "cosine", "loss": "MultiMarginLoss",
    "label_smoothing": 0.2, "class_weights": [1, 2], "weight_averaging": 0.5, "time_shift": 0.3,
    "sign_flip": False, "channel_mixing": 0.5, "mirror_mean": False,
}  # fmt: skip

# The setting, its new value, the fits that need doing, and optionally another starting study.
CHANGES = [
    ("name", "another", "False"),
    ("note", "A pilot", "False"),
    ("reference", "EEGNet", "False"),
    ("seeds", [2, 1], "False"),
    ("seeds", [2], "False"),
    ("seeds", [3, 1, 2], "seed == 3"),
    ("pipelines", ["EEGNet", "TangentSpace"], "False"),
    ("pipelines", ["CSP", "TangentSpace", "EEGNet"], "pipeline == 'CSP'"),
    ("pipelines.1.name", "renamed", "False"),
    ("pipelines.0.base", "CSP", "pipeline == 'CSP'"),
    ("pipelines.1.model", {"drop_prob": 0.1}, "pipeline == 'EEGNet'"),
    ("pipelines.1.model", {"drop_prob": 0.5}, "False"),
    ("pipelines.1.training", {"lr": 0.01}, "pipeline == 'EEGNet'"),
    ("pipelines.1.adapt", "mcc", "pipeline == 'EEGNet'"),
    ("pipelines.1.adapt", "none", "False"),
    ("pipelines.1.test_access", "causal", "False"),  # as shipped, it needs no other trial
    (
        "pipelines.1.test_access",
        "causal",
        "pipeline == 'EEGNet'",
        {"pipelines.1.model": {"drop_prob": 0.1}},
    ),
    *((f"training.{name}", value, "pipeline == 'EEGNet'") for name, value in TRAINING.items()),
    ("training.batch_size", 32, "False"),
    ("training.lr", 0.1, "False", {"pipelines.1.training": {"lr": 0.01}}),
    ("datasets.0.subjects", [3, 1, 2], "False"),
    ("datasets.0.subjects", [1, 2, 3, 4], "True"),
    ("datasets.0.subjects", [1, 2, 3, 4], "subject == 4", WITHIN),
    ("datasets.0.subjects", [1, 2, 3, 4], "subject == 4", SESSIONS),
    ("datasets.0.subjects", [1, 2, 3], "subject == 1", WITHIN | {"datasets.0.subjects": [2, 3]}),
    ("datasets.0.parameters.seed", 1, "True"),
    ("datasets.0.parameters.n_subjects", 5, "False"),
    ("evaluation.name", "CrossSession", "True"),
    ("evaluation.folds", 3, "False"),  # three groups of three subjects leave one out
    ("evaluation.folds", 3, "True", WITHIN),
    ("evaluation.split", "shuffled", "False", WITHIN),
    ("evaluation.split", "chronological", "True", WITHIN),
    ("evaluation.test_subjects", [2], "False"),
    ("evaluation.test_subjects", [1, 2], "True"),
    ("evaluation.train_sessions", ["0"], "True"),
    ("evaluation.test_sessions", ["1"], "True"),
    ("evaluation.test_sessions", ["1"], "False", SESSIONS),
    ("trials.classes", ["right_hand", "left_hand"], "False"),
    ("trials.classes", ["left_hand", "feet"], "True", THREE),
    ("trials.tmin", 0.5, "True"),
    ("trials.tmax", 3, "True"),
    ("trials.tmax", 4, "False"),
    ("trials.band", [8, 30], "True"),
    ("trials.filter", "fir", "True"),
    ("trials.sfreq", 125, "True"),
    ("trials.channels", CHANNELS[1:], "True"),
    ("trials.channels", CHANNELS[::-1], "False"),
    ("trials.reference", "average", "True"),
    ("trials.notch", 30, "True"),
    ("trials.bad_channels", {2: ["Cz"]}, "True"),
    ("trials.bad_channels", {2: ["Cz"]}, "subject == 2", WITHIN),
    ("trials.max_amplitude", 1e6, "False"),
    ("trials.align", "euclidean", "True"),
    ("trials.align", "causal-euclidean", "True", {"trials.align": "euclidean"}),
    ("trials.align", "none", "False"),
    ("pipelines.1.align", "euclidean", "pipeline == 'EEGNet'"),
    ("pipelines.1.align", "euclidean", "False", {"trials.align": "euclidean"}),
    ("pipelines.1.align", None, "pipeline == 'EEGNet'", {"trials.align": "euclidean"}),
    ("augment", "segments", "True"),
    ("pipelines.1.augment", "segments", "pipeline == 'EEGNet'"),
    ("pipelines.1.augment", "none", "pipeline == 'EEGNet'", {"augment": "segments"}),
    ("search", {"candidates": 2}, "True"),
    ("search.folds", 2, "True", SEARCH),
    ("pipelines.1.space", {"training.lr": [0.1, 0.01]}, "pipeline == 'EEGNet'", SEARCH),
    ("calibration", {"trials": [4]}, "True"),
    ("online", {}, "True"),
    ("online.false_per_minute", 9, "True", {"online": {}}),
    ("sweep", {"trials.tmax": [2]}, "False"),
    ("evaluation.pooled", True, "True", SESSIONS | {"evaluation.test_sessions": ["1"]}),
    ("datasets.0.classes", {"left_hand": "right_hand", "right_hand": "left_hand"}, "True"),
    ("datasets.0.people", "Ours", "False"),
    ("datasets.0.rename", {"C3": "C4", "C4": "C3"}, "True"),
    ("datasets.0.exclude", ["Cz"], "True"),
    ("datasets.0.include", ["Cz"], "False"),
    ("datasets.0.facts", {"order": "by_class"}, "False", WITHIN),
    ("datasets.0.facts", {"epochs_per_trial": 2}, "True", WITHIN),
    ("root", ".", "False"),
    ("datasets.1.people", "Ours", "True", JOINED | {"datasets.0.people": "Ours"}),
    ("datasets.0.train_only", False, "False"),
    ("match_channels", "interpolate", "True", JOINED),
    (
        "evaluation.test_datasets",
        ["Simulated"],
        "False",
        JOINED | {"evaluation.name": "CrossDataset"},
    ),
]


def changed(study, changes):
    study = deepcopy(study)
    for setting, value in changes.items():
        *parents, last = (int(part) if part.isdigit() else part for part in setting.split("."))
        section = study
        for parent in parents:
            section = section[parent]
        section[last] = deepcopy(value)
    return study


def fits(folder, study):
    benchmark = benchmark_of(folder, **study)
    (dataset,) = benchmark.datasets.values()
    tested = [dataset.table["subject"][test[0]] for _, test in dataset.folds]
    return pd.DataFrame([e.model_dump() | {"subject": tested[e.fold]} for e in benchmark.entries])


def test_every_setting_of_a_study_has_a_change():
    sections = {
        "datasets": schema.DatasetChoice.model_fields,
        "evaluation": schema.Evaluation.model_fields,
        "trials": schema.TrialSettings.model_fields,
        "pipelines": schema.PipelineChoice.model_fields,
        "training": TRAINING_SETTINGS,
    }
    names = [field.alias or name for name, field in schema.Study.model_fields.items()]
    settings = {(name, *[key] * bool(key)) for name in names
                for key in sections.get(name, [""])}  # fmt: skip
    tried = {tuple(p for p in row[0].split(".") if not p.isdigit())[:2] for row in CHANGES}
    # The tests of recordings and of pretrained weights change these.
    elsewhere = {("pipelines", key) for key in ("weights", "freeze", "trunk_lr")}
    assert settings - tried == {("datasets", "name"), *elsewhere}


@pytest.fixture(scope="module")
def planned():
    """The fits of each starting study, which many changes share."""
    return {}


@pytest.mark.parametrize("row", CHANGES, ids=[f"{row[0]}-{n}" for n, row in enumerate(CHANGES)])
def test_a_change_redoes_exactly_the_fits_that_it_affects(tmp_path, planned, row):
    setting, value, affected, *start = row
    study = changed(BASE, dict(*start))
    if str(study) not in planned:
        planned[str(study)] = fits(tmp_path, study)
    before, after = planned[str(study)], fits(tmp_path, changed(study, {setting: value}))
    assert after["key"].is_unique
    expected = np.broadcast_to(after.eval(affected), len(after))
    assert (~after["key"].isin(before["key"])).tolist() == expected.tolist()


def stamps(out):
    return {p: p.stat().st_mtime_ns for p in (out / "store" / "folds").glob("*/record.json")}


def test_results_that_no_longer_match_leave_the_tables_and_come_back_without_a_fit(tmp_path):
    first = fit_only(tmp_path, pipelines=["TangentSpace", "CSP"])
    assert set(first.results["pipeline"]) == {"TangentSpace", "CSP"}
    stored = stamps(first.folder.path)
    second = fit_only(tmp_path, trials={"band": [8, 30]})
    assert set(second.results["pipeline"]) == {"TangentSpace"}
    assert not second.records.keys() & first.records.keys()
    both = stamps(first.folder.path)
    assert stored.items() < both.items()
    assert_same_predictions(fit_only(tmp_path, pipelines=["TangentSpace", "CSP"]), first)
    assert stamps(first.folder.path) == both


def record(path, seed, spike=0):
    signal = np.random.default_rng(seed).normal(0, 1e-5, (3, 6000))
    signal[0, 300] += spike
    raw = mne.io.RawArray(signal, mne.create_info(["C3", "Cz", "C4"], 100, "eeg"), verbose=False)
    raw.set_annotations(mne.Annotations(2 + 5 * np.arange(10), 0, ["1", "2"] * 5))
    raw.save(path, overwrite=True, verbose="error")


def recordings(files="{subject}_raw.fif"):
    parameters = {"files": files, "events": {"1": "left_hand", "2": "right_hand"}}
    return WITHIN | {"datasets": [{"name": "Recordings", "parameters": parameters}]}


def test_dropping_a_trial_redoes_its_subject(tmp_path):
    record(tmp_path / "1_raw.fif", 1)
    record(tmp_path / "2_raw.fif", 2, spike=0.01)
    before = fits(tmp_path, recordings())
    after = fits(tmp_path, recordings() | {"trials": {"max_amplitude": 500}})
    assert after["key"].isin(before["key"]).tolist() == (after["subject"] == 1).tolist()


def test_a_finished_run_notices_changed_and_new_files(tmp_path, monkeypatch):
    draw_only(monkeypatch)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'tracking.db'}")
    monkeypatch.chdir(tmp_path)  # MLflow keeps such a database's artifacts in ./mlruns
    study = write_study(tmp_path, **recordings("{subject}_{session}_raw.fif"))
    out = tmp_path / "run"

    def fitted_by_a_run():
        before = stamps(out)
        results = run_study(study, out, jobs=0, quiet=True)
        new = [
            pd.read_parquet(p.with_name("predictions.parquet")) for p in stamps(out) - before.keys()
        ]
        return {int(subject) for table in new for subject in table["subject"]}, len(results)

    for subject in (1, 2):
        record(tmp_path / f"{subject}_1_raw.fif", subject)
    assert fitted_by_a_run() == ({1, 2}, 2)
    assert fitted_by_a_run() == (set(), 2)

    old = (file := tmp_path / "2_1_raw.fif").stat()
    record(file, 20)
    os.utime(file, ns=(old.st_atime_ns, old.st_mtime_ns))
    assert file.stat().st_size == old.st_size
    assert fitted_by_a_run() == ({2}, 2)

    record(tmp_path / "3_1_raw.fif", 3)
    assert fitted_by_a_run() == ({3}, 3)
    record(tmp_path / "1_2_raw.fif", 10)
    assert fitted_by_a_run() == ({1}, 4)
    file.touch()
    assert fitted_by_a_run() == (set(), 4)
    file.unlink()
    assert fitted_by_a_run() == (set(), 3)


@pytest.mark.skipif(not os.access("/dev/shm", os.W_OK), reason="no RAM disk")
def test_a_changed_file_on_a_ram_disk_is_noticed():
    with TemporaryDirectory(dir="/dev/shm") as folder:
        record(Path(folder, "1_raw.fif"), 1)
        before = fits(folder, recordings())
        record(Path(folder, "1_raw.fif"), 2)
        assert not fits(folder, recordings())["key"].isin(before["key"]).any()


def test_a_module_that_a_step_imports_while_fitting_counts_as_its_code(tmp_path, monkeypatch):
    (tmp_path / "late_width.py").write_text("WIDTH = 1")
    (tmp_path / "late_step.py").write_text(
        "from sklearn.dummy import DummyClassifier\n"
        "class Late(DummyClassifier):\n"
        "    def fit(self, X, y):\n"
        "        import late_width\n"
        "        return super().fit(X, y)\n"
    )
    (tmp_path / "late.yml").write_text("name: Late\npipeline: [{name: Late, from: late_step}]")
    monkeypatch.syspath_prepend(tmp_path)
    before = fit_only(tmp_path, pipelines=["late.yml"]).records.keys()
    del sys.modules["late_width"]  # as in a new process
    (tmp_path / "late_width.py").write_text("WIDTH = 2")
    assert not before & {
        entry.key for entry in benchmark_of(tmp_path, pipelines=["late.yml"]).entries
    }
