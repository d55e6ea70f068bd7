"""The committed reference report agrees with its studies, its raw scores and the docs."""

import re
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
    assert list(scores.index) == study["datasets"][0].get("subjects", list(range(1, 10)))
    assert f"({path.stem}/results.csv)" in (REPORTS / "README.md").read_text(encoding="utf-8")
    assert scores.notna().all(axis=None)


@pytest.mark.parametrize(("name", "n_rows"), [("headline", 24), ("2b", 39)])
def test_a_joined_table_holds_the_means_and_t_intervals_of_the_scores(name, n_rows):
    table = pd.read_csv(REPORTS / "tables" / f"{name}.csv")
    assert len(table) == n_rows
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


def test_the_docs_quote_the_pages_tables_whole():
    tables = re.findall(r"\n\n([^#]+)\n\n\[As CSV", (REPORTS / "README.md").read_text("utf-8"))
    assert len(tables) == 3
    assert all(table in (ROOT / "docs" / "results.md").read_text("utf-8") for table in tables)


def test_the_readme_opens_with_scores_of_the_report():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (\w+) \| ([\d.]+) \| ([\d.]+) \| ([\d.]+) \|$", readme, re.MULTILINE)
    assert len(rows) == 6
    for name, *quoted in rows:
        studies = "aligned", "2b-from-physionet", "2b-pooled"
        measured = [100 * accuracies(study)[name].mean() for study in studies]
        assert list(map(float, quoted)) == pytest.approx(measured, abs=0.051)
