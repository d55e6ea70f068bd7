"""MOABB's leaderboard: its protocol, where a report shows it, and what is said to differ."""

from pathlib import Path

import moabb
import numpy as np
import pandas as pd
import pytest
import yaml
from moabb.paradigms import LeftRightImagery, MotorImagery

from mieeg_bench.datasets import data_folder
from mieeg_bench.datasets.catalogue import corrected, find_dataset
from mieeg_bench.errors import InputError
from mieeg_bench.report import write_report
from mieeg_bench.report.runs import from_runs
from mieeg_bench.report.sections.leaderboard import leaderboard, leaderboard_section
from mieeg_bench.stats.metrics import ROC_AUC
from mieeg_bench.study import Study, load_study
from mieeg_bench.study.datasets import resolve_datasets
from mieeg_bench.study.files import shipped
from tests.fake_runs import fake_run
from tests.quick_runs import command
from tests.reports import analysis_of, draw_only, table_of
from tests.studies import fit_only

PARADIGMS = {
    "leaderboard-left-right": LeftRightImagery,
    "leaderboard-right-hand-feet": lambda: MotorImagery(2, events=["right_hand", "feet"]),
    "leaderboard-all-classes": MotorImagery,
}
EXACT = {"band": [8, 32], "filter": "iir", "tmax": 3.00625, "sfreq": 160}
SHUFFLED = {"name": "WithinSession", "split": "shuffled"}
# Published by Alexandre Barachant in 2017 for subjects 1-16, in MOABB's repository at 25d2a8c6.
TANGENT_SPACE_2017 = [
    0.8631, 0.9405, 0.5298, 0.7560, 0.5714, 0.6190, 0.9821, 0.5119,
    0.6131, 0.7024, 0.7321, 0.7738, 0.7262, 0.6250, 0.8095, 0.7440,
]  # fmt: skip


def sources_of(name):
    study, path = load_study(name)
    return resolve_datasets(study, path.parent)


def fake_physionet(folder, record=None, code="PhysionetLeftRight", **keys):
    """Return a run of three made-up subjects under the leaderboard's protocol, but for `keys`."""
    run = fake_run(folder, datasets=[code], simulated=False, hits=lambda entry, _: 12 + entry.fold)
    study = {"datasets": [code], "evaluation": SHUFFLED, "trials": EXACT, "reference": "Net"}
    study["pipelines"] = [{"name": name, "base": name} for name in ("Net", "CSP")]
    run.manifest.study = Study.model_validate(study | keys)
    facts = {"channels": list(map(str, range(64))), "sfreq": 160, "n_times": 481}
    facts |= {"split": "shuffled"} | (record or {})
    run.manifest.datasets = [run.manifest.datasets[0].model_copy(update=facts)]
    return run


def section_of(*runs):
    return leaderboard_section(analysis_of(from_runs(list(runs))))


def test_the_three_studies_cover_exactly_the_published_tasks():
    studied = {(s.code, " ".join(s.classes)) for name in PARADIGMS for s in sources_of(name)}
    sizes = {
        (code, task): len(known[task]["figures"])
        for code, known in leaderboard()["datasets"].items()
        for task in known.keys() - {"protocol"}
        if code != "PhysionetLeftRight"
    }
    assert studied == set(sizes)
    assert len(sizes) == 10 + 9 + 6
    assert all(
        n == (19 if task == "left_hand right_hand" else 16) for (_, task), n in sizes.items()
    )


@pytest.mark.parametrize("name", PARADIGMS)
def test_a_study_has_the_classes_band_and_window_of_moabbs_paradigm(name):
    summary = pd.read_csv(Path(moabb.__file__).parent / "datasets" / "summary_imagery.csv")
    for source in sources_of(name):
        paradigm, dataset = PARADIGMS[name](), corrected(find_dataset(source.choice.name)())
        assert source.classes == sorted(paradigm.used_events(dataset))
        assert paradigm.scoring == ("roc_auc" if len(source.classes) == 2 else "accuracy")
        seconds, settings = dataset.interval[1] - dataset.interval[0], source.settings
        assert ([settings.band], settings.tmin) == (list(paradigm.filters), paradigm.tmin)
        assert (settings.tmax, settings.channels) == (seconds, None)
        assert settings.sfreq == leaderboard()["datasets"][source.code]["protocol"]["sfreq"]
        row = summary.set_index("Dataset").loc[source.choice.name]
        assert leaderboard()["datasets"][source.code]["protocol"] == {
            "n_subjects": len(source.subjects),
            "channels": int(row["#Chan"]),
            "sfreq": int(row["Freq (Hz)"]),
            "last_sample": seconds,
        }


@pytest.mark.slow
@pytest.mark.parametrize("name", PARADIGMS)
def test_a_studys_real_trials_are_moabbs_with_one_sample_more(name, real_data):
    study, path = load_study(name)
    study.datasets = [choice for choice in study.datasets if choice.name == "PhysionetMI"]
    study.trials = study.trials.changed(tmax=3.00625)
    (source,) = resolve_datasets(study, path.parent)
    with data_folder(real_data):
        expected, labels, _ = PARADIGMS[name]().get_data(source.dataset, [1], return_epochs=True)
        trials = source.preprocessor.load(source.dataset, 1)
    assert trials.table["label"].tolist() == list(labels)
    assert len(trials.info.ch_names) == len(expected.ch_names)
    microvolts = expected.get_data(list(trials.info.ch_names), units="uV")
    np.testing.assert_allclose(trials.load(), microvolts, atol=1e-3)


@pytest.mark.slow
def test_tangent_space_agrees_with_moabbs_published_scores_of_each_subject(
    real_data, tmp_path, monkeypatch
):
    monkeypatch.setenv("MNE_DATA", str(real_data))
    run = fit_only(
        tmp_path,
        datasets=[{"name": "PhysionetLeftRight", "subjects": list(range(1, 17))}],
        evaluation={"name": "WithinSession", "split": "runs"},
        trials=EXACT | {"band": [7, 35], "tmin": 1},
    )
    gaps = np.abs(run.results.sort_values("subject")["roc_auc"] - TANGENT_SPACE_2017)
    # One pair of trials in the other order is 1 / 168 of a subject's score.
    assert gaps.max() < 0.0061
    assert (gaps < 0.0001).sum() >= 14


def test_a_dataset_that_states_no_rate_needs_one():
    study = {"datasets": ["Simulated"], "evaluation": SHUFFLED, "pipelines": ["CSP"]}
    with pytest.raises(InputError, match="states no rate"):
        resolve_datasets(Study.model_validate(study | {"trials": {"sfreq": None}}), Path())


def test_measured_scores_stand_in_order_among_the_published_ones(tmp_path):
    table = table_of(from_runs([fake_physionet(tmp_path)]), "leaderboard")
    data, (grid,) = table.data.set_index("pipeline"), table.grids
    assert data["is_published"].value_counts().to_dict() == {True: 19, False: 2}
    assert data["mean"].is_monotonic_decreasing
    assert data.loc["TS+LR (published)", ["mean", "sd"]].tolist() == pytest.approx([0.6728, 0.1919])
    # 12, 13 and 14 of 20 trials are right, and nine published pipelines score over 65.
    assert data.loc["Net", "mean"] == pytest.approx(0.65)
    assert set(data.index[9:11]) == {"Net", "CSP"}
    assert set(data["metric"]) == {"roc_auc"}
    assert data.loc["Net", "differences"] == "subjects: 3 here, 109 as published"
    assert "Chevallier" in grid.caption
    assert [row[0] for row in grid.rows] == list(data.index)


def test_the_leaderboard_is_cited_only_where_it_is_shown(tmp_path, monkeypatch):
    draw_only(monkeypatch)
    for run, is_cited in (fake_physionet(tmp_path / "a"), True), (fake_run(tmp_path / "b"), False):
        bibtex = write_report(run).with_name("citations.bib").read_text("utf-8")
        assert ("chevallier2024" in bibtex) == is_cited


def test_what_differs_comes_from_the_run(tmp_path):
    run = fake_physionet(
        tmp_path,
        {"channels": ["C3", "C4"], "sfreq": 250, "n_times": 500, "split": "runs"},
        evaluation={"name": "WithinSession", "split": "runs"},
        trials={"tmin": 0.5, "tmax": 2.5, "reference": "average"},
        pipelines=[
            {"name": "Net", "base": "Net", "training": {"recipe": "common"}, "weights": "w"},
            {"name": "CSP", "base": "CSP", "align": "euclidean", "augment": "mirror"},
        ],
    )
    data = section_of(run).tables["leaderboard"].data.set_index("pipeline")
    shared = [
        "subjects: 3 here, 109 as published",
        "channels: 2 here, 64 as published",
        "rate in Hz: 250 here, 160 as published",
        "last sample in s: 2.496 here, 3 as published",
        "split: runs here, shuffled as published",
        "folds: none here, 5 as published",
        "band in Hz: 4–40 here, 8–32 as published",
        "filter: causal here, iir as published",
        "window starts 0.5 s from the cue here",
        "reference: [average] here",
    ]
    notes = data["differences"].str.split("; ")
    assert notes["Net"] == [*shared, "the common recipe here", "pretrained here"]
    assert notes["CSP"] == [*shared, "align: euclidean here", "augment: [mirror] here"]


def test_a_datasets_other_parameters_are_named(tmp_path):
    choice = {"name": "Lee2019-MI", "parameters": {"train_run": True, "test_run": True}}
    section = section_of(fake_physionet(tmp_path, code="Lee2019-MI", datasets=[choice]))
    notes = section.tables["leaderboard"].data.set_index("pipeline").loc["Net", "differences"]
    assert notes.endswith("; test_run: true here, none as published")
    assert "train_run" not in notes


@pytest.mark.parametrize(
    "changes",
    [
        {"evaluation": "CrossSubject"},
        {"code": "GrazII3"},
        {"record": {"others": {"GrazII3": 1}}},
        {"datasets": [{"name": "PhysionetLeftRight", "parameters": {"executed": True}}]},
        {"datasets": [{"name": "PhysionetLeftRight", "classes": {"hands": "left_hand"}}]},
        {"code": "BNCI2014-002"},  # which is published for the right hand against the feet
    ],
)
def test_no_leaderboard_is_shown_where_it_means_nothing(tmp_path, changes):
    assert not section_of(fake_physionet(tmp_path, **changes)).tables


def test_an_unfinished_pipeline_comes_last_without_a_score(tmp_path):
    run = fake_physionet(tmp_path)
    run.finished = [entry for entry in run.finished if (entry.pipeline, entry.fold) != ("Net", 0)]
    grid = section_of(run).tables["leaderboard"].grids[0]
    assert grid.rows[-1][:3] == ["Net", "–", "–"]


@pytest.mark.slow
def test_joined_runs_say_how_much_of_the_score_above_chance_remains(
    real_data, tmp_path, monkeypatch
):
    monkeypatch.setenv("MNE_DATA", str(real_data))
    study = {
        "datasets": [{"name": "PhysionetLeftRight", "subjects": [1, 2, 7, 15]}],
        "evaluation": SHUFFLED,
        "trials": EXACT | {"channels": ["FC3", "FC4", "C3", "Cz", "C4", "CP3", "CP4"]},
    }
    one = {"datasets": [{"name": "PhysionetLeftRight", "subjects": [2]}]}
    plain = fit_only(tmp_path, out="plain", **study | one)
    swept = fit_only(tmp_path, out="swept", sweep={"trials.tmin": [1, 2]}, **study)
    analysis = analysis_of(from_runs([plain, swept]))
    tables = leaderboard_section(analysis).tables
    (notes,) = tables["leaderboard"].data.query("not is_published")["differences"]
    assert notes == "subjects: 4 here, 109 as published; channels: 7 here, 64 as published"
    above = swept.sweeps.groupby("value")["roc_auc"].mean() - ROC_AUC.chance
    data = tables["after_cue"].data
    assert data[["pipeline", "value"]].to_numpy().tolist() == [
        ["TangentSpace", "1"],
        ["TangentSpace", "2"],
    ]
    assert data["remains"].tolist() == pytest.approx(list(above[["1", "2"]] / above["0"]))
    analysis.means["roc_auc_low"] = 0.49  # a share of what may be nothing
    assert leaderboard_section(analysis).tables["after_cue"].data["remains"].isna().all()


def test_a_shipped_study_is_printed_for_a_copy():
    text = command("list", "leaderboard-left-right")
    assert text == shipped("studies")["leaderboard-left-right"].read_text(encoding="utf-8")
    assert yaml.safe_load(command("list", "EEGNet"))["name"] == "EEGNet"
    with pytest.raises(InputError, match='Did you mean "leaderboard-left-right"'):
        command("list", "leaderboard-left-rigth")
