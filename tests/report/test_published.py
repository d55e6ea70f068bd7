"""Which published figures a run is shown beside, and what is said to differ."""

from math import nan
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from mieeg_bench.core.yaml_files import read_yaml
from mieeg_bench.jobs.manifest import _filled_pipeline
from mieeg_bench.report.sections.published import COLUMNS, published_entries, published_table
from mieeg_bench.store import DatasetRecord, SessionRecord
from mieeg_bench.study import Study
from mieeg_bench.study.files import shipped
from mieeg_bench.study.pipelines import resolve_pipelines

HANDS = ["left_hand", "right_hand"]
SHAPES = {
    "BNCI2014_001": (9, 22, [*HANDS, "feet", "tongue"]),
    "PhysionetLeftRight": (109, 64, HANDS),
    "LowerLimbMI": (16, 40, ["gait", "rest"]),
    "GrazII3": (1, 3, HANDS),
}
MEASURED = pd.DataFrame({"accuracy": [0.7, nan], "kappa": [0.6, nan]}, index=["RMFNet", "EEGNet"])
SESSIONS = "rmfnet-2a-cross-session"
NO_VALIDATION = "the paper names no validation set for early stopping"
HERE = Path()


def table_of(name, record=None, folder=HERE, **changes):
    """Return the table for a shipped study, as if it had run on its real data."""
    study = read_yaml(shipped("studies")[name], Study)
    study = Study.model_validate(study.model_dump() | changes)
    choice, trials = study.datasets[0], study.trials
    n_subjects, n_channels, classes = SHAPES[choice.name]
    subjects = choice.subjects or list(range(1, n_subjects + 1))
    facts = {
        "code": choice.name.replace("_", "-"),
        "name": choice.name,
        "simulated": False,
        "subjects": subjects,
        "classes": trials.classes or classes,
        "channels": trials.channels or list(map(str, range(n_channels))),
        "sfreq": trials.sfreq,
        "n_times": round((trials.tmax - trials.tmin) * trials.sfreq),
        "split": "leave one subject out",
        "tested": [SessionRecord(subject=s, session="1test", folds=[0]) for s in subjects],
    }
    dataset = DatasetRecord(n_sessions=2, n_trials=1, largest_class=0.5, **facts | (record or {}))
    pipelines = [_filled_pipeline(recipe) for recipe in resolve_pipelines(study, folder)]
    manifest = SimpleNamespace(study=Study(**study.model_dump() | {"pipelines": pipelines}))
    return published_table(SimpleNamespace(manifest=manifest), dataset, MEASURED)


@pytest.mark.parametrize(
    ("study", "n_rows", "accuracy"),
    [
        (SESSIONS, 10, 0.8006),
        ("rmfnet-2a-cross-subject", 10, 0.6305),
        ("rmfnet-physionet", 5, 0.9031),
        ("rmfnet-2a-modes-feet-tongue", 1, 0.9158),
        ("rmfnet-2a-modes-left-right", 1, 0.9132),
        ("mfmsrnet-lower-limb", 1, 0.9469),
        ("mbft-2a-ten-fold", 1, 0.8693),
        ("mbft-graz", 1, 0.9464),
        ("mbft-physionet-ten-fold", 1, 0.9352),
    ],
)
def test_a_papers_own_study_gets_its_figures_and_no_setting_differs(study, n_rows, accuracy):
    table = table_of(study)
    assert len(table) == n_rows
    assert table["published_accuracy"][0] == pytest.approx(accuracy)
    assert not table["differences"].str.contains(" here").any()


def test_measured_figures_stand_beside_published_ones_and_are_empty_if_unfinished():
    table = table_of(SESSIONS).set_index("pipeline")
    row = ["RMF-Net, Table 1", pytest.approx(0.8006), 0.7, 0.73, 0.6, NO_VALIDATION]
    assert table.loc["RMFNet"].tolist() == row
    assert table["measured_accuracy"].drop("RMFNet").isna().all()


def test_every_change_to_the_protocol_is_named():
    table = table_of(
        SESSIONS,
        datasets=[{"name": "BNCI2014_001", "subjects": [1, 2]}],
        trials={
            "classes": ["feet", "left_hand"],
            "band": [8, 30],
            "tmin": 0.5,
            "tmax": 2.5,
            "channels": ["C3", "C4"],
            "notch": 50,
        },
        pipelines=[{"base": "RMFNet", "model": {"n_modes": 6}}],
        training={"recipe": "paper", "max_epochs": 5},
        seeds=[1],
    )
    assert table["differences"][0].split("; ") == [
        "subjects: [1, 2] here, [1, 2, 3, 4, 5, 6, 7, 8, 9] as published",
        "classes: [feet, left_hand] here, [feet, left_hand, right_hand, tongue] as published",
        "channels: 2 here, 22 as published",
        "band in Hz: 8–30 here, none as published",
        "window in s: 2 here, 4 as published",
        "seeds: [1] here, [2021, 2023, 2024] as published",
        "window starts 0.5 s from the cue here",
        "notch: [50] here",
        "epochs: 5 here, 2000 as published",
        "model setting n_modes: 6 here, the default as published",
        NO_VALIDATION,
    ]


@pytest.mark.parametrize(
    "changes",
    [
        {"record": {"simulated": True}},
        {"record": {"name": "BNCI2014_004", "code": "BNCI2014-004"}},
        {"evaluation": "WithinSession"},
        {"pipelines": [{"name": "No MVMD", "base": "RMFNet", "model": {"mvmd": False}}]},
        {"pipelines": [{"name": "RMFNet", "base": "EEGNet"}, "CSP"]},
    ],
)
def test_other_data_protocols_and_variants_get_no_row(changes):
    table = table_of(SESSIONS, **changes)
    assert table.empty
    assert list(table) == COLUMNS


def test_a_users_file_with_a_shipped_name_gets_no_row(tmp_path):
    (tmp_path / "mine.yml").write_bytes(shipped("pipelines")["RMFNet"].read_bytes())
    assert table_of(SESSIONS, folder=tmp_path, pipelines=["mine.yml"]).empty


def test_another_stimulation_condition_gets_no_row():
    assert table_of("mfmsrnet-lower-limb", record={"code": "LowerLimbMI-pre"}).empty


def test_each_kappa_follows_from_its_accuracy_or_has_a_caveat():
    """With balanced classes, kappa is fixed by accuracy. This catches a slip in either."""
    figures = [
        (figure, 1 / len(entry["protocol"].get("classes", HANDS)))
        for entry in published_entries()
        for figure in entry["figures"].values()
        if "kappa" in figure
    ]
    assert len(figures) == 21
    for figure, chance in figures:
        implied = (figure["accuracy"] / 100 - chance) / (1 - chance)
        assert (abs(figure["kappa"] - implied) > 0.0051) == ("caveat" in figure)


@pytest.mark.parametrize(
    ("change", "note"),
    [
        ({"augment": "mirror"}, "augment: [mirror] here"),
        ({"search": {"candidates": 2}}, "training.lr, training.weight_decay searched here"),
    ],
)
def test_augmentation_and_search_are_named_as_differences(change, note):
    assert note in table_of(SESSIONS, pipelines=["RMFNet"], **change)["differences"][0]
