"""The results page agrees with the reference studies and with each person's scores."""

import re

import pandas as pd
import pytest
import yaml
from scipy import stats

from reports.publishing import HERE, PAGE, STUDIES, with_tables

TEXT = PAGE.read_text(encoding="utf-8")
COLUMNS = {
    "PhysioNet, new people": ("physionet", "CrossSubject"),
    "2b, new people": ("2b", "CrossSubject"),
    "2b, new days": ("2b", "CrossSession"),
}


def scores(study, file="results"):
    return pd.read_csv(HERE / "scores" / study / f"{file}.csv")


def by_person(rows, metric="accuracy"):
    return 100 * rows.pivot_table(index="subject", columns="pipeline", values=metric)


def accuracies(column):
    study, evaluation = COLUMNS[column]
    return by_person(scores(study).query("evaluation == @evaluation", local_dict=locals()))


def shown(table, column):
    """Return the numbers in each cell of one of the page's columns."""
    lines = re.search(rf"<!--{table}-->\n\n((?:\|.*\n)+)", TEXT)[1].splitlines()
    header, _, *rows = (line.replace("\\", "").strip("| ").split(" | ") for line in lines)
    cells = {row[0]: row[header.index(column)].replace("−", "-") for row in rows}
    return {name: list(map(float, re.findall(r"-?[\d.]+", cell))) for name, cell in cells.items()}


def with_interval(values, least=-100):
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    return pytest.approx([values.mean(), max(low, least), high], abs=0.051)


@pytest.mark.parametrize("path", STUDIES, ids=lambda path: path.stem)
def test_each_study_has_a_score_for_every_pipeline_and_subject(path):
    study, table = yaml.safe_load(path.read_bytes()), by_person(scores(path.stem))
    names = [entry if isinstance(entry, str) else entry["name"] for entry in study["pipelines"]]
    assert sorted(table.columns) == sorted(names)
    assert list(table.index) == study["datasets"][0].get("subjects", list(range(1, 10)))
    assert table.notna().all(axis=None)


def test_the_pages_tables_are_those_that_a_rebuild_writes():
    assert with_tables(TEXT) == TEXT
    assert with_tables(TEXT.replace("| TangentSpace |", "| Other |")) == TEXT


@pytest.mark.parametrize("column", COLUMNS)
def test_the_main_table_holds_the_means_and_t_intervals_of_the_scores(column):
    table = accuracies(column)
    assert shown("main", column) == {name: with_interval(table[name]) for name in table}


def test_the_changes_by_adaptation_are_paired_by_person():
    table = by_person(scores("adaptation"))
    for name, cell in shown("adaptation", "Without alignment").items():
        is_run = name != "TSMNet"
        assert cell == (with_interval(table[f"{name} unaligned"] - table[name]) if is_run else [])
    for name, cell in shown("unlabelled", "Gain").items():
        assert cell == with_interval(table[name] - table["EEGNet"])


def test_the_other_tables_hold_the_means_of_the_scores():
    intact, rows = accuracies("PhysioNet, new people"), scores("physionet", "sweeps")
    lost = by_person(rows.query("setting == 'test.lost_channels' and value == 3"))
    for name, (change,) in shown("robustness", "Three flat electrodes").items():
        assert change == pytest.approx((lost - intact)[name].mean(), abs=0.051)
    hits = by_person(scores("online", "online"), "hit_rate")
    assert shown("online", "Hits") == {name: with_interval(hits[name], least=0) for name in hits}
    ours = by_person(
        pd.concat(scores(s.stem) for s in STUDIES if "leaderboard" in s.stem), "roc_auc"
    )
    for name in ours:
        assert shown("leaderboard", "ROC AUC")[name] == with_interval(ours[name])


@pytest.mark.parametrize("column", COLUMNS)
def test_the_verdicts_on_the_papers_follow_from_the_scores(column):
    table = accuracies(column)

    def difference(one, other):
        low, high = stats.ttest_rel(table[one], table[other]).confidence_interval()
        return low, (low + high) / 2, high

    for rival in "EEGNet", "ShallowNet":
        low, mean, high = difference("MBFT", rival)
        assert column.startswith("2b") or round(mean) == -4
        assert (
            high < 0 if (column, rival) == ("PhysioNet, new people", "EEGNet") else low < 0 < high
        )
    for rival in "EEGNet", "ShallowNet", "ATCNet", "Conformer":
        low, mean, high = difference("RMFNet", rival)
        if (column, rival) == ("2b, new people", "ShallowNet"):
            assert low > 0 and mean < 1
        elif column == "2b, new days" and rival != "ShallowNet":
            assert high < 0 and round(mean) == -2
        else:
            assert low < 0 < high
    for rival in "EEGNet", "Conformer":
        low, mean, _ = difference(rival, "MFMSRNet")
        assert low > 0 and 8 <= round(mean) <= 13
