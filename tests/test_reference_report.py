"""The committed reference report agrees with its studies, its raw scores and the docs."""

from pathlib import Path

import pandas as pd
import pytest
import yaml
from scipy import stats

ROOT = Path(__file__).parents[1]
REPORTS = ROOT / "reports"


def accuracies(study):
    results = pd.read_csv(REPORTS / study / "results.csv")
    return results.pivot_table(index="subject", columns="pipeline", values="accuracy")


@pytest.mark.parametrize("path", sorted(REPORTS.glob("studies/*.yml")), ids=lambda path: path.stem)
def test_each_study_has_a_score_for_every_pipeline_and_subject(path):
    study, scores = yaml.safe_load(path.read_bytes()), accuracies(path.stem)
    names = [entry if isinstance(entry, str) else entry["name"] for entry in study["pipelines"]]
    assert sorted(scores.columns) == sorted(names)
    assert list(scores.index) == study["datasets"][0]["subjects"]
    assert scores.notna().all(axis=None)


def test_the_headline_holds_the_means_and_t_intervals_of_the_scores():
    table = pd.read_csv(REPORTS / "tables" / "headline.csv")
    assert len(table) == 24
    for row in table.itertuples():
        scores = accuracies(row.study)[row.pipeline]
        interval = stats.ttest_1samp(scores, 0.5).confidence_interval()
        assert (row.mean, row.low, row.high) == pytest.approx((scores.mean(), *interval))


def test_the_gains_are_paired_by_subject():
    plain, aligned = map(accuracies, ("rhythms", "aligned"))
    table = pd.read_csv(REPORTS / "tables" / "gains.csv")
    assert len(table) == 5
    for row in table.itertuples():
        after, before = aligned[row.pipeline], plain[row.pipeline]
        expected = (
            after.mean() - before.mean(),
            *stats.ttest_rel(after, before).confidence_interval(),
        )
        assert (row.mean, row.low, row.high) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("table", "page"),
    [("headline", "README.md"), ("headline", "docs/results.md"), ("gains", "docs/results.md")],
)
def test_the_docs_quote_the_tables_whole(table, page):
    text = (REPORTS / "tables" / f"{table}.md").read_text(encoding="utf-8")
    assert text.strip() in (ROOT / page).read_text(encoding="utf-8")
