"""A study of several evaluations is the separate studies, in one folder."""

import pandas as pd
import pytest
import yaml

from mieeg_bench.errors import InputError
from mieeg_bench.explain.saved_models import explained_pipelines
from mieeg_bench.jobs import preparing
from mieeg_bench.jobs.changes import account
from mieeg_bench.jobs.dry_run import dry_run_text
from mieeg_bench.jobs.manifest import manifest_of
from mieeg_bench.store import RunFolder
from tests.studies import QUIET, assert_same_predictions, benchmark_of, fit_only, write_study

pytestmark = pytest.mark.slow

DATA = {"n_runs": 1, "n_trials": 6, "sfreq": 100, "channels": ["C3", "Cz", "C4"]}
TWICE = {"name": "Simulated", "parameters": DATA | {"n_subjects": 2, "n_sessions": 2}}
ONCE = {"name": "Simulated", "parameters": DATA | {"n_subjects": 3, "n_sessions": 1, "seed": 5}}
WITHIN, THREE = {"name": "WithinSession", "folds": 2}, {"name": "CrossSubject", "folds": 3}
STUDY = {
    "datasets": [TWICE, ONCE],
    "evaluation": [WITHIN, "CrossSession", THREE, "CrossDataset"],
    "trials": {"sfreq": 100, "tmax": 1},
    "pipelines": [{"base": "TangentSpace", "align": "causal-euclidean"}],
}
SEPARATE = [
    {"evaluation": WITHIN},
    {"evaluation": "CrossSession", "datasets": [TWICE]},
    {"evaluation": THREE, "datasets": [ONCE]},
    {"evaluation": "CrossDataset"},
]
NAMES = ["WithinSession", "CrossSession", "CrossSubject", "CrossDataset"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return fit_only(tmp_path_factory.mktemp("several"), **STUDY)


@pytest.mark.parametrize("number", range(4))
def test_each_evaluation_equals_a_separate_study(run, tmp_path, number):
    part, alone = run.by_evaluation[number], fit_only(tmp_path, **STUDY | SEPARATE[number])
    whole = part.manifest.model_copy(update={"requirements": run.manifest.requirements})
    assert whole == alone.manifest  # with the keys, and the pipeline's test access
    assert part.study.as_written() == alone.study.as_written()
    assert_same_predictions(part, alone)
    assert alone.by_evaluation == [alone]


def test_the_test_access_follows_the_evaluation(run):
    found = run.results.groupby("evaluation")["test_access"].unique()
    assert [*found["WithinSession"], *found["CrossSession"]] == ["unlabelled", "causal"]


def test_a_skip_is_told_with_its_reason(run, tmp_path, capsys):
    twice, once = (dataset.code for dataset in run.by_evaluation[0].manifest.datasets)
    lines = [
        f"CrossSession skips {once}: {once} has one session.",
        f"CrossSubject skips {twice}: these folds need at least 3 subjects, and the study takes 2 "
        f"from {twice}.",
    ]
    assert list(map(str, run.manifest.skipped)) == lines
    benchmark = preparing.prepare_benchmark(write_study(tmp_path, **STUDY), None, type(QUIET)())
    said, preview = capsys.readouterr().err, dry_run_text(benchmark, run.folder)
    assert all(said.count(line) == preview.count(line) == 1 for line in lines)
    assert "23 of 23 fits are done" in preview


def test_a_skip_can_rest_on_the_trials(tmp_path):
    two_runs = {"name": "Simulated", "parameters": TWICE["parameters"] | {"n_runs": 2}}
    evaluations = [{"name": "WithinSession", "split": "runs"}, "CrossSubject"]
    keys = {"datasets": [ONCE, two_runs], "evaluation": evaluations, "sweep": {"trials.tmax": [2]}}
    benchmark = benchmark_of(tmp_path, **STUDY | keys)
    assert [len(part.datasets) for part in benchmark.evaluations] == [1, 2]
    assert "has one run" in benchmark.skipped[0].reason


def test_the_exports_hold_all_evaluations_and_the_exported_study_has_the_same_fits(run, tmp_path):
    run.write_files(tmp_path)
    predictions = pd.read_parquet(tmp_path / "predictions.parquet")
    counts = predictions.groupby("evaluation", sort=False).size()
    assert counts.to_dict() == dict(zip(NAMES, [84, 48, 36, 84], strict=True))
    assert list(pd.read_csv(tmp_path / "results.csv")["evaluation"].unique()) == NAMES
    exported = yaml.safe_load((tmp_path / "study.yml").read_text("utf-8"))
    assert benchmark_of(tmp_path, **exported).keys == [entry.key for entry in run.finished]


def test_an_added_evaluation_leaves_the_fits_of_the_others(tmp_path):
    keys = STUDY | {"datasets": [TWICE]}
    fit_only(tmp_path, **keys | {"evaluation": "CrossSubject"})
    more = benchmark_of(tmp_path, **keys | {"evaluation": ["CrossSession", "CrossSubject"]})
    assert account(RunFolder(tmp_path / "run"), manifest_of(more)) == [
        "2 of 6 fits are done, 4 to do.",
        "  4: the evaluation CrossSession is new",
    ]


def test_calibration_and_other_people_go_to_the_evaluations_that_have_them(tmp_path):
    keys = {
        "datasets": [ONCE],
        "evaluation": [WITHIN, "CrossSubject"],
        "pipelines": [{"base": "TangentSpace", "test_access": "labelled"}],
        "calibration": {"trials": [4]},
        "sweep": {"training_subjects": [1], "draws": 1},
    }
    run = fit_only(tmp_path, **STUDY | keys)
    run.write_files(tmp_path)
    assert set(pd.read_parquet(tmp_path / "calibration.parquet")["evaluation"]) == {"CrossSubject"}
    assert set(pd.read_csv(tmp_path / "sweeps.csv")["evaluation"]) == {"CrossSubject"}
    assert list(run.results["test_access"].unique()) == ["unlabelled", "labelled"]
    assert run.manifest.study.pipelines[0].test_access == "labelled"


def test_each_evaluation_has_its_own_controls(tmp_path, monkeypatch):
    from mieeg_bench.jobs import running

    monkeypatch.setattr(running, "CONTROLS", ["shuffled"])
    keys = {
        "datasets": [ONCE],
        "evaluation": [{"name": "CrossSubject", "test_subjects": 1}, WITHIN],
    }
    folder = RunFolder(tmp_path / "run")
    with folder.locked():
        benchmark = benchmark_of(tmp_path, **STUDY | keys)
        running.run_benchmark(benchmark, folder, QUIET, running.Workers(), 0, "cpu")
    tested = [[len(c.subjects) for c in part.controls] for part in folder.read().by_evaluation]
    assert tested == [[1], [3]]


def test_the_models_of_each_evaluation_are_explained_on_its_own_datasets(run):
    found = list(explained_pipelines(run))
    assert [each.evaluation for each in found] == [NAMES[n] for n in (0, 0, 1, 2, 3, 3)]
    assert len({each.title for each in found}) == 6
    assert len(next(found[3].fits()).table) == 12


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"evaluation": []}, "evaluation: .*at least 1"),
        ({"evaluation": [WITHIN, "CrossSubjects"]}, r'evaluation\[1\].name: .*"CrossSubject"'),
        ({"evaluation": [WITHIN, "WithinSession"]}, "WithinSession is listed twice"),
        (
            {"datasets": [ONCE], "evaluation": [WITHIN, "CrossSession"]},
            "no dataset can take CrossS",
        ),
        ({"evaluation": ["CrossSession", THREE | {"folds": 4}]}, "can take none of the evaluat"),
        ({"evaluation": [WITHIN, "CrossSession"], "calibration": {"trials": [2]}}, "new subjects"),
        # A key that fits one dataset and not the other is a mistake, and no reason to skip.
        ({"evaluation": [WITHIN, {"name": "CrossSubject", "test_subjects": 3}]}, "3 is not among"),
        ({"evaluation": [WITHIN, {"name": "CrossSubject", "test_sessions": "1"}]}, "no session"),
        ({"evaluation": [WITHIN, THREE | {"name": "CrossDataset"}]}, "at least 3 subjects"),
        ({"evaluation": ["CrossSubject", WITHIN | {"folds": 7}]}, "WithinSession: .*too few for 7"),
        ({"evaluation": [WITHIN, "CrossSession"], "sweep": {"training_subjects": [1]}}, "other p"),
    ],
)
def test_bad_input_is_refused_and_not_skipped(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        benchmark_of(tmp_path, **STUDY | keys)


def test_the_limit_on_fits_counts_all_evaluations(tmp_path, monkeypatch):
    monkeypatch.setattr(preparing, "MAX_FITS", 22)
    with pytest.raises(InputError, match="make 23 fits"):
        benchmark_of(tmp_path, **STUDY)
