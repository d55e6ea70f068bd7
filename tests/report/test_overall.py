"""The main table, the pooled differences, and reports that join evaluations and results files."""

import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mieeg_bench import load_report
from mieeg_bench.errors import InputError
from mieeg_bench.report import summarize
from mieeg_bench.report.formats import as_latex, as_markdown
from mieeg_bench.report.page import Report
from mieeg_bench.report.results_file import from_frame
from mieeg_bench.report.runs import from_runs
from mieeg_bench.store import SkipRecord
from mieeg_bench.tracking.content import tracked_runs
from tests.fake_runs import fake_run, results_frame
from tests.quick_runs import command
from tests.reports import draw_only
from tests.studies import SMALL, fit_only

pytestmark = pytest.mark.slow

EVALUATIONS = ["WithinSession", "CrossSession", "CrossSubject"]


def cell(dataset, evaluation="CrossSubject", n=9, seed=0, **means):
    rng = np.random.default_rng(seed)
    scores = {name: mean + rng.uniform(-0.02, 0.02, n) for name, mean in means.items()}
    return results_frame(scores, dataset, evaluation=evaluation, n_classes=2)


def report_of(*cells):
    return Report(from_frame(pd.concat(cells), "accuracy", "A"))


def grid_of(report, name):
    return report._tables[name][0].grids[0]


def test_the_main_table_has_each_cells_mean_and_is_sorted_by_rank():
    cells = [
        cell("One", "WithinSession", A=0.7, B=0.8, C=0.4, D=0.9),
        cell("Two", "CrossSubject", A=0.7, B=0.9, C=0.8),
        cell("One", "CrossSubject", A=0.8, B=0.7, C=0.6),
    ]
    report = report_of(*cells)
    main = report.tables["main"].set_index("pipeline")
    assert list(main.columns[:4]) == [
        *("One WithinSession", "One CrossSubject", "Two CrossSubject", "mean_rank")
    ]
    for rows in cells:
        found = main[f"{rows['dataset'][0]} {rows['evaluation'][0]}"].dropna()
        assert found.to_dict() == pytest.approx(rows.groupby("pipeline")["score"].mean().to_dict())
    # One's two columns count as one.
    assert main["mean_rank"].dropna().to_dict() == {"B": 1.25, "A": 2.25, "C": 2.5}
    assert list(main.index) == ["B", "A", "C", "D"]
    text = re.sub(r"\d\d\.\d ± \d\.\d", "x", as_markdown(grid_of(report, "main")))
    assert "| B | ↑ x | ↓ x | **↑ x** | 1.25 |\n| A † | x | **x** | x | 2.25 |" in text
    assert "| C | ↓° x | ↓ x | ↑ x | 2.50 |\n| D | **↑ x** | – | – | – |" in text
    for table in ("summary", "subjects", "pairwise", "pooled"):
        assert set(report.tables[table]["evaluation"]) == {"WithinSession", "CrossSubject"}
    assert "On One (WithinSession): Not significantly above chance: C." in report.cautions


def gains(rows):
    scores = rows.pivot(index="subject", columns="pipeline", values="score")
    return scores["B"] - scores["A"]


def test_people_in_several_datasets_are_pooled_once():
    left = cell("PhysionetLeftRight", A=0.6, B=0.7)
    feet = cell("PhysionetFistsFeet", n=12, seed=1, A=0.6, B=0.62)
    other = cell("Other", seed=2, A=0.6, B=0.63)
    people = pd.concat([gains(left), gains(feet)], axis=1).mean(axis=1)
    (row,) = report_of(left, feet).tables["pooled"].itertuples()
    expected = stats.ttest_1samp(people, 0).confidence_interval()
    assert (row.low, row.high, row.n_people) == pytest.approx((*expected, 12))
    assert np.isnan(row.i_squared)
    (row,) = report_of(left, feet, other).tables["pooled"].itertuples()
    expected = stats.ttest_1samp([people.mean(), gains(other).mean()], 0).confidence_interval()
    assert (row.low, row.high) == pytest.approx(tuple(expected))
    welch = stats.ttest_ind(people / 2, -gains(other) / 2, equal_var=False).confidence_interval()
    assert (row.low_here, row.high_here) == pytest.approx(tuple(welch))
    assert (row.n_datasets, row.n_groups, row.n_people) == (3, 2, 21)


def test_each_evaluation_is_pooled_over_the_datasets_that_have_the_pair():
    report = report_of(
        cell("One", A=0.6, B=0.7, C=0.8),
        cell("Two", seed=1, A=0.6, B=0.7),
        cell("Three", B=0.9, C=0.6),
        cell("One", "WithinSession", A=0.8, B=0.6),
    )
    pooled = report.tables["pooled"]
    assert pooled[["evaluation", "pipeline", "n_datasets"]].to_numpy().tolist() == [
        ["CrossSubject", "C", 1],
        ["CrossSubject", "B", 2],
        ["WithinSession", "B", 1],
    ]
    assert list(pooled["difference"]) == pytest.approx([0.2, 0.1, -0.2], abs=0.015)
    alone = report.tables["pairwise"].query("evaluation == 'WithinSession'")
    columns = ["difference", "low", "high", "p", "p_holm"]
    assert list(pooled.iloc[2][columns]) == pytest.approx(list(alone.iloc[0][columns]))


def test_runs_of_different_evaluations_stand_side_by_side_with_what_was_skipped(tmp_path):
    one = fake_run(tmp_path / "a", hits=lambda *_: 16)
    other = fake_run(tmp_path / "b", evaluation="WithinSession", hits=lambda *_: 18)
    one.manifest.skipped = [
        SkipRecord(dataset="Toy", evaluation=name, reason="it has one session.")
        for name in ("CrossSession", "WithinSession")
    ]
    report = Report(from_runs([one, other]))
    means = report.tables["main"].iloc[0][["Toy CrossSubject", "Toy WithinSession"]]
    assert list(means) == pytest.approx([0.8, 0.9])
    for text in (grid_of(report, "main").caption, report.methods):
        assert "CrossSession skips Toy: it has one session." in text and text.count("skips") == 1
    assert "On every dataset: simulated." in grid_of(report, "main").caption
    other.manifest.datasets[0].channels = ["C3"]
    with pytest.raises(InputError, match="differ in channels"):
        from_runs([one, other])


def test_a_study_of_several_evaluations_reaches_the_summary_and_mlflow(tmp_path):
    dataset = {"name": "Simulated", "parameters": SMALL | {"n_sessions": 1, "n_subjects": 2}}
    evaluations = [{"name": "WithinSession", "folds": 2}, "CrossSubject"]
    pipelines = [{"base": "TangentSpace", "align": "causal-euclidean"}]
    run = fit_only(tmp_path, datasets=[dataset], evaluation=evaluations, pipelines=pipelines)
    means = run.results.groupby("evaluation")["accuracy"].mean().to_dict()
    assert summarize(run).set_index("evaluation")["accuracy"].to_dict() == pytest.approx(means)
    tracked = {each.params["evaluation"]: each for each in tracked_runs(run)[0]}
    for name, each in tracked.items():
        assert name in each.name and each.metrics["accuracy"] == pytest.approx([means[name]])
    for comparison in (from_runs([run]), from_frame(run.results, None, None)):
        (row,) = Report(comparison).tables["main"].to_numpy()
        assert list(row[1:3]) == pytest.approx([means[name] for name in tracked])
        assert "unlabelled / causal" in list(row)


@pytest.mark.parametrize(("change", "cause"), [({"band": (8, 30)}, "band"), ({"lr": 1}, "Net has")])
def test_other_evaluations_must_share_the_trials_and_the_pipelines(tmp_path, change, cause):
    other = fake_run(tmp_path / "b", evaluation="WithinSession", **change)
    with pytest.raises(InputError, match=cause):
        from_runs([fake_run(tmp_path / "a"), other])


def test_a_results_file_stands_beside_a_run_and_is_mixed_with_nothing(tmp_path, monkeypatch):
    draw_only(monkeypatch)
    run, file, out = (tmp_path / name for name in ("run", "moabb.csv", "out"))
    fake_run(run, hits=lambda entry, _: 18 if entry.pipeline == "Net" else 16)
    (rows := cell("Toy", CSP=0.95, Net=0.7, TS=0.6)).to_csv(file)
    with pytest.raises(InputError, match="Name one for all with `--metric`"):
        load_report(run, file)
    command("report", file, run, "--metric", "accuracy", "--out", out)
    main = pd.read_csv(out / "tables/main.csv", index_col="pipeline")
    assert main["Toy CrossSubject"].dropna().to_dict() == {"Net": 0.9, "CSP": 0.8}
    assert main["Toy CrossSubject moabb.csv"]["CSP"] == pytest.approx(0.95, abs=0.01)
    assert main["mean_rank"].dropna().to_dict() == {"Net": 1, "CSP": 2}
    pooled = pd.read_csv(out / "tables/pooled.csv").fillna({"source": ""})
    assert list(pooled["source"]) == ["", "moabb.csv", "moabb.csv"]
    assert pooled["difference"][0] == pytest.approx(-0.1)
    top, _, rest = (out / "index.html").read_text("utf-8").partition('id="contents"')
    assert "unlike sources" in top
    for text in (rest.partition('id="cautions"')[2], (out / "tables/main.tex").read_text("utf-8")):
        assert "trials and folds of moabb.csv are unknown" in text
        assert "CSP and Net need not be" in text
    rows.assign(metric="roc_auc").to_csv(file)
    with pytest.raises(InputError, match="says roc_auc"):
        load_report(run, file, metric="accuracy")


@pytest.mark.parametrize("columns", ["onecolumn", "twocolumn"])
def test_the_main_table_is_one_float_that_fits_the_page(tmp_path, columns):
    if not shutil.which("pdflatex"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("No pdflatex on PATH.")
    names = ["A", "ShallowConvNet", "BestWithEEGNet", "a_b & 100%", *"CDEFGH"]
    means = dict(zip(names, np.linspace(0.7, 0.9, len(names)), strict=True))
    datasets = ["PhysionetLeftRight-executed", "BNCI2014_001", "Mine & yours", "Cho2017"]
    floats = []
    for n_datasets, n_evaluations in (1, 1), (3, 1), (1, 3), (2, 3), (4, 3):
        report = report_of(
            *(
                cell(dataset, evaluation, 3, len(dataset), **means).assign(test_access="none")
                for dataset in datasets[:n_datasets]
                for evaluation in EVALUATIONS[:n_evaluations]
            )
        )
        main, pooled = (as_latex(grid_of(report, name)) for name in ("main", "pooled"))
        assert main.count(r"\caption") == 1
        floats += [main, pooled, r"\clearpage"]
    start = rf"\documentclass[{columns}]{{article}}\usepackage{{booktabs}}\begin{{document}}"
    (tmp_path / "all.tex").write_text("\n".join([start, *floats, r"\end{document}"]), "utf-8")
    done = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "all"], cwd=tmp_path, capture_output=True
    )
    log = done.stdout.decode(errors="replace")
    assert done.returncode == 0, log
    assert not re.findall(r"Overfull \\hbox.*|Float too large.*", log)
