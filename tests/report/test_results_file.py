import pandas as pd
import pytest

from mieeg_bench.errors import InputError
from mieeg_bench.report import summarize
from mieeg_bench.report.results_file import from_file, from_frame
from mieeg_bench.report.summary import summary
from tests.fake_runs import fake_run, results_frame

STOCK = results_frame(
    {"CSP": [0.5, 0.75], "=TS": [0.625, 1.0]},
    samples=1440.0,
    n_classes=2,
    paradigm="LeftRightImagery",
    evaluation="WithinSession",
)


@pytest.mark.parametrize(
    "text",
    [
        pd.concat([STOCK, STOCK]).to_csv(),
        "\ufeffResults\r\n" + STOCK.to_csv(sep=";", decimal=",", lineterminator="\r\n"),
        STOCK.assign(score=["50%", "75%", "62.5%", "100%"], samples="1,440").to_csv(),
        STOCK.assign(score=100 * STOCK["score"], samples="1.440,0").to_csv(sep="\t"),
    ],
)
def test_a_resaved_file_gives_the_same_scores(tmp_path, text):
    (tmp_path / "r.csv").write_bytes(text.encode())
    (scores,) = from_file(tmp_path / "r.csv", None, None).datasets
    assert scores.by_subject("score").mean().to_dict() == {"CSP": 0.625, "=TS": 0.8125}
    assert list(scores.subjects["n_trials"]) == [1440, 1440]


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"evaluation": None}, "has no evaluation"),
        ({"paradigm": "MotorImagery"}, "differ in paradigm"),
        ({"dataset": "Four", "n_classes": 4}, "ROC AUC"),
        ({"score": 0.1}, "a second score"),
        ({"score": 75, "pipeline": "X"}, "percentages throughout"),
    ],
)
def test_rows_that_do_not_belong_together_are_refused(other, cause):
    with pytest.raises(InputError, match=cause):
        from_frame(pd.concat([STOCK, STOCK.assign(**other)]), None, None)


def test_a_runs_results_file_gives_the_runs_means(tmp_path):
    (run := fake_run(tmp_path, sessions=(1, 2, 3), seeds=(1, 2))).export()
    found = summary(from_file(tmp_path / "results.csv", None, None).datasets[0]).reset_index(
        drop=True
    )
    columns = ["accuracy", "kappa_sd", "roc_auc_sd_seeds"]
    pd.testing.assert_frame_equal(found[columns], summarize(run)[columns])


def test_each_pipeline_has_one_alignment_and_rows_without_any_are_unaligned():
    later = STOCK.assign(pipeline=STOCK["pipeline"] + " again")
    (scores,) = from_frame(pd.concat([STOCK, later.assign(align="none")]), None, None).datasets
    assert (len(scores.pipelines), scores.align) == (4, "")
    (scores,) = from_frame(pd.concat([STOCK, later.assign(align="euclidean")]), None, None).datasets
    assert (scores.alignments["CSP"], scores.alignments["CSP again"]) == (None, "euclidean")
    with pytest.raises(InputError, match=r"differ in align \(euclidean, none\)"):
        from_frame(pd.concat([STOCK, STOCK.assign(align="euclidean", session=9)]), None, None)


def test_moabbs_score_counts_although_the_user_added_other_metrics():
    (scores,) = from_frame(
        STOCK.assign(accuracy=0.5, balanced_accuracy=0.5), "roc_auc", None
    ).datasets
    assert scores.by_subject("roc_auc").mean().to_dict() == {"CSP": 0.625, "=TS": 0.8125}
