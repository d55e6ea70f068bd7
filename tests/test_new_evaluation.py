"""A new evaluation is one definition and one line that names it, as docs/development.md says."""

import pandas as pd
import pytest

from mieeg_bench import load_report
from mieeg_bench.errors import InputError
from mieeg_bench.evaluations import EVALUATIONS, Evaluation, Split
from mieeg_bench.study import load_study
from tests.studies import SMALL, fit_only, write_study


class LastRuns(Evaluation):
    """Train on each session's first runs, and test on its last ones."""

    title = "Last-runs"
    splits = (Split("earlier to later runs", is_one_way=True),)
    caveat = "Only the last runs of each session were tested."
    splits_sessions = True

    test_runs: int = 1

    def make_folds(self, table):
        for _, session in table.groupby(["subject", "session"]):
            is_late = session["run"].isin(session["run"].unique()[-self.test_runs :])
            yield session.index[~is_late].to_numpy(), session.index[is_late].to_numpy()


@pytest.fixture(autouse=True)
def named(monkeypatch):
    monkeypatch.setitem(EVALUATIONS, "LastRuns", LastRuns)


def test_a_new_evaluation_reaches_the_reports_tables_and_methods(tmp_path):
    datasets = [{"name": "Simulated", "parameters": SMALL | {"n_sessions": 1, "n_runs": 3}}]
    run = fit_only(tmp_path, datasets=datasets, evaluation={"name": "lastruns", "test_runs": 2})
    assert run.manifest.study.evaluation == LastRuns(name="LastRuns", test_runs=2)
    assert run.predictions.groupby("subject")["run"].nunique().tolist() == [2, 2, 2]

    report = load_report(tmp_path / "run")
    summary = pd.DataFrame(report.tables["summary"])
    assert set(summary["evaluation"]) == {"LastRuns"}
    assert set(summary["split"]) == {"earlier to later runs"}
    assert "Last-runs evaluation (split: earlier to later runs; test runs: 2)" in report.methods
    assert LastRuns.caveat in report.methods


@pytest.mark.parametrize(
    ("evaluation", "message"),
    [
        ({"name": "LastRuns", "folds": 3}, "evaluation: LastRuns does not use `folds`"),
        ({"name": "LastRuns", "test_runs": "x"}, "evaluation.test_runs: should be a valid integer"),
        ({"name": "CrossSubject", "test_runs": 1}, 'unknown key "test_runs"'),
        ("LastRun", 'evaluation.name: unknown choice "LastRun". Did you mean "LastRuns"'),
        ({"folds": 3}, "evaluation.name: is missing"),
    ],
)
def test_its_name_and_keys_are_checked_like_any_other(tmp_path, evaluation, message):
    with pytest.raises(InputError, match=message):
        load_study(write_study(tmp_path, evaluation=evaluation))


def test_stored_names_are_unambiguous():
    assert all(kind.__name__ == name for name, kind in EVALUATIONS.items())
    splits = {split for kind in EVALUATIONS.values() for split in kind.splits}
    assert len({split.name for split in splits}) == len(splits)
