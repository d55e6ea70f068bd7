import numpy as np
import pytest

from mieeg_bench.report import summarize
from mieeg_bench.report.runs import from_runs
from tests.fake_runs import fake_run


def test_a_subject_with_more_sessions_weighs_no_more(tmp_path):
    def hits(entry, session):
        return (10, 16 + session)[entry.fold] + (1 if entry.seed == 1 else -1)

    row = summarize(fake_run(tmp_path, sessions=(1, 3), seeds=(1, 2), hits=hits)).iloc[0]
    subjects = np.array([10, 17]) / 20
    assert row["accuracy"] == pytest.approx(subjects.mean())
    assert row["accuracy_sd"] == pytest.approx(subjects.std(ddof=1))
    assert row["kappa"] == pytest.approx(2 * subjects.mean() - 1)  # two balanced classes
    assert (row["n_subjects"], row["chance"]) == (2, 0.5)


def test_rows_follow_the_study_and_keep_datasets_apart(tmp_path):
    right = {("B", "Net"): 11, ("B", "CSP"): 12, ("A", "Net"): 13, ("A", "CSP"): 14}
    run = fake_run(tmp_path, datasets=("B", "A"), hits=lambda e, _: right[e.dataset, e.pipeline])
    summary = summarize(run)
    assert list(zip(summary["dataset"], summary["pipeline"], strict=True)) == list(right)
    assert list(summary["accuracy"]) == pytest.approx([0.55, 0.6, 0.65, 0.7])


def test_one_missing_seed_removes_the_subjects_score_and_the_pipelines_mean(tmp_path):
    run = fake_run(
        tmp_path, seeds=(1, 2), skip=lambda e: (e.pipeline, e.seed, e.fold) == ("Net", 2, 1)
    )
    summary = summarize(run)
    assert list(summary["accuracy"].isna()) == [True, False]
    assert list(summary["missing_folds"]) == [1, 0]
    values = from_runs([run]).datasets[0].by_subject("accuracy")
    assert list(values["Net"].dropna().index) == ["1", "3"]
