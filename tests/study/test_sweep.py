import shutil

import pandas as pd
import pytest

from mieeg_bench import load_report, run_study
from mieeg_bench.errors import InputError
from tests.reports import draw_only
from tests.studies import SMALL, benchmark_of, edit_recordings, fit_only

pytestmark = pytest.mark.slow

DATA = [
    {"name": "Simulated", "parameters": SMALL | {"n_subjects": 4, "n_sessions": 1, "sfreq": 100}}
]
KEYS = {
    "datasets": DATA,
    "trials": {"sfreq": 100},
    "evaluation": {"name": "CrossSubject", "folds": 2},
}


@pytest.fixture(autouse=True)
def only_the_curves(monkeypatch):
    draw_only(monkeypatch, "sweep")


def test_each_point_equals_a_study_with_that_setting(tmp_path):
    keys = KEYS | {"pipelines": ["CSP", "EEGNet"], "training": {"max_epochs": 1}}
    sweep = {"trials.tmax": [2, 4], "trials.channels": {"two": ["C3", "C4"]}, "model.F1": [4]}
    swept = fit_only(tmp_path, **keys, sweep=sweep).sweeps
    assert swept.groupby("setting")["value"].unique().map(list).to_dict() == {
        "trials.tmax": ["2", "4"],
        "trials.channels": ["two", "all"],
        "model.F1": ["4", "8"],
    }
    for value, changed in {
        "2": {"trials": {"sfreq": 100, "tmax": 2}},
        "two": {"trials": {"sfreq": 100, "channels": ["C3", "C4"]}},
        "4": {"pipelines": [{"base": "EEGNet", "model": {"F1": 4}}]},
    }.items():
        alone = fit_only(tmp_path, out=value, **keys | changed).results.drop(columns="time")
        point = swept[
            (swept["value"] == value) & ((value != "4") | (swept["setting"] == "model.F1"))
        ]
        pd.testing.assert_frame_equal(point[alone.columns].reset_index(drop=True), alone)


def test_a_draw_of_training_subjects_equals_a_study_of_those_subjects(tmp_path):
    keys = KEYS | {"evaluation": {"name": "CrossSubject", "test_subjects": [1]}}
    keys |= {"pipelines": ["CSP", "EEGNet"], "training": {"max_epochs": 1}}
    sweep = {"training_subjects": [2], "draws": 1}
    (dataset,) = benchmark_of(tmp_path, **keys, sweep=sweep).points[0].benchmark.datasets.values()
    drawn = dataset.table["subject"][dataset.folds[0][0]].unique().tolist()
    swept = fit_only(tmp_path, **keys, sweep=sweep).sweeps.query("value == '2'")
    keys["datasets"] = [DATA[0] | {"subjects": [1, *drawn]}]
    alone = fit_only(tmp_path, out="alone", **keys).results.drop(columns="time")
    pd.testing.assert_frame_equal(swept[alone.columns].reset_index(drop=True), alone)


def test_draws_are_nested_repeat_and_leave_the_test_trials_alone(tmp_path):
    keys = KEYS | {"evaluation": "CrossSubject"}
    sweep = {"training_subjects": [1, 2], "training_trials": [8], "draws": 4}
    benchmark = benchmark_of(tmp_path, **keys, sweep=sweep)
    assert benchmark.keys == benchmark_of(tmp_path, **keys, sweep=sweep).keys
    ((code, own),), sides = benchmark.datasets.items(), {}
    for point in benchmark.points:
        train, test = point.benchmark.datasets[code].folds[0]
        assert test.tolist() == own.folds[0][1].tolist() and set(train) <= set(own.folds[0][0])
        sides[point.value, point.draw] = own.table.iloc[train]
    for draw in range(4):
        one, two = (set(sides[value, draw]["subject"]) for value in "12")
        assert (len(one), len(two)) == (1, 2) and one < two
        assert sides["8", draw]["label"].value_counts().tolist() == [4, 4]
    assert len({tuple(sides["8", draw].index) for draw in range(4)}) == 4


def test_a_point_that_drops_a_trial_keeps_the_folds_and_all_are_scored_without_it(
    tmp_path, monkeypatch
):
    edit_recordings(
        monkeypatch,
        lambda raw, *_: raw.annotations.append(raw.annotations.onset[3] + 3, 0.5, "bad"),
    )
    keys = KEYS | {
        "trials": {"sfreq": 100, "tmax": 2},
        "evaluation": {"name": "WithinSession", "folds": 2},
    }
    run = fit_only(tmp_path, **keys, sweep={"trials.tmax": [4]})
    assert set(run.results["samples_test"]) == {6}
    assert set(run.sweeps["samples_test"]) == {5}
    assert "which leaves out up to 4." in load_report(run.folder.path).methods


def test_the_report_has_a_row_for_each_point_with_a_paired_test(quick, tmp_path):
    quick(**KEYS, sweep={"trials.tmax": [1, 2], "training_subjects": [1]})
    table = pd.read_csv(tmp_path / "run" / "report" / "tables" / "sweeps.csv", dtype={"value": str})
    table = table.sort_values("setting", ascending=False, kind="stable")
    assert table["value"].tolist() == ["1", "2", "4", "1", "all"]
    rows = pd.read_csv(tmp_path / "run" / "sweeps.csv", dtype={"value": str}).query(
        "setting == 'trials.tmax'"
    )
    means = rows.groupby("value")["accuracy"].mean()
    assert table["difference"][:2].tolist() == pytest.approx((means[:2] - means["4"]).tolist())


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"trials.tmx": [1]}, 'Did you mean "trials.tmax"'),
        ({"trials.tmax": 1}, "give 1 to 100 values"),
        ({"trials.tmax": [9]}, "sweep: trials.tmax 9: trials: the window"),
        ({"training_subjects": [3]}, "only 2 other people"),
        ({"model.n_modes": [2]}, "no network of this study"),
    ],
)
def test_mistakes_are_named_before_any_fit(tmp_path, sweep, message):
    with pytest.raises(InputError, match=message):
        benchmark_of(tmp_path, **KEYS, sweep=sweep)


def values_of(tmp_path, sweep, **keys):
    points = benchmark_of(tmp_path, **KEYS | keys, sweep=sweep).points
    return [point.value + "†" * point.is_own for point in points]


@pytest.mark.parametrize(
    ("sweep", "values"),
    [
        ({"training.lr": [0.001, 0.1]}, ["0.001", "0.1", "0.01†"]),
        ({"model.D": [1, 2]}, ["1", "2†"]),
        ({"trials.max_amplitude": [10_000]}, ["10000", "none†"]),
        ({"trials.band": [None, [0.5, 30], [8, None]]}, ["none", "0.5–30", "over 8", "4–40†"]),
        ({"trials.channels": [["C3", "C4"]]}, ["C3 C4", "all†"]),
    ],
)
def test_the_studys_own_value_is_named_and_comes_once(tmp_path, sweep, values):
    assert values_of(tmp_path, sweep, pipelines=["EEGNet"], training={"lr": 0.01}) == values


@pytest.mark.parametrize("stated", [{"solver": "sgd"}, {"patience": 3}, {"loss": "NLLLoss"}])
def test_defaults_follow_a_swept_setting_as_in_a_separate_study(tmp_path, stated):
    keys = KEYS | {"pipelines": ["EEGNet"]}
    sweep = {f"training.{key}": [value] for key, value in stated.items()}
    point = benchmark_of(tmp_path, **keys, sweep=sweep).points[0]
    assert point.benchmark.keys == benchmark_of(tmp_path, **keys, training=stated).keys


def test_a_fit_that_is_missing_at_one_point_takes_no_subject_from_the_others(tmp_path):
    run = fit_only(tmp_path, **KEYS, sweep={"trials.tmax": [1, 2]})
    whole = run.sweeps.query("value != '1'").reset_index(drop=True)
    shutil.rmtree(run.folder.fold_path(run.manifest.points[0].manifest.entries[0].key))
    left = run.folder.read().sweeps.query("value != '1'").reset_index(drop=True)
    pd.testing.assert_frame_equal(left, whole)
    assert load_report(run.folder.path).tables["sweeps"]["mean"].isna().tolist() == [1, 0, 0]


def test_pooled_runs_keep_all_their_sweeps(tmp_path):
    first = fit_only(tmp_path, out="a", **KEYS, sweep={"trials.tmax": [1]})
    sweep = {"trials.tmax": [2], "training_trials": [8], "draws": 1}
    second = fit_only(tmp_path, out="b", **KEYS, pipelines=["CSP"], sweep=sweep)
    table = (
        load_report(first.folder.path, second.folder.path).tables["sweeps"].dropna(subset="mean")
    )
    assert table.groupby("setting")["pipeline"].first().to_dict() == {
        "trials.tmax": "TangentSpace",
        "trials.tmax (run 2)": "CSP",
        "training_trials": "CSP",
    }


def test_a_control_that_fails_at_one_point_is_told_wherever_that_point_is(tmp_path):
    parameters = DATA[0]["parameters"] | {"eye_movement": 100, "n_trials": 10}
    parameters["channels"] = ["C3", "Cz", "C4", "F7", "F8", "Fp1", "Fp2"]
    study = KEYS | {"datasets": [DATA[0] | {"parameters": parameters}], "pipelines": "CSP"}
    study |= {"trials": {"sfreq": 100, "band": [8, 30]}, "sweep": {"trials.band": [[0.5, 30]]}}
    run_study(study, tmp_path, jobs=1, quiet=True)
    report, caution = load_report(tmp_path), "At trials.band 0.5–30 in the sweep"
    assert "Take care: failed control in the sweep" in report.findings
    assert report.cautions.startswith(caution) and caution in report.methods
    figure = report.figures["sweep"]
    assert "eyes" in figure.get_suptitle()
    assert [own.get_text() for own in figure.axes[0].get_xticklabels()] == ["0.5–30*", "8–30"]


@pytest.mark.parametrize(
    ("own", "order", "lines"),
    [(0.01, ["0.001", "0.01", "0.1"], [3]), ("auto", ["0.001", "0.1", "auto"], [2, 1])],
)
def test_the_curve_runs_through_the_own_value_only_if_that_is_a_number(tmp_path, own, order, lines):
    keys = KEYS | {"pipelines": ["EEGNet"], "training": {"max_epochs": 1, "lr": own}}
    run = fit_only(tmp_path, **keys, sweep={"training.lr": [0.1, 0.001]})
    report = load_report(run.folder.path)
    assert report.tables["sweeps"]["value"].tolist() == order
    curves = report.figures["sweep"].axes[0].lines[1:]  # after that of chance
    assert [len(line.get_xdata()) for line in curves] == lines
