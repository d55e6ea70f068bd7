"""What the report says of adaptation, of shared people, and of intervals that mean nothing."""

import json
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from rich.console import Console
from scipy import stats

from mieeg_bench.errors import InputError
from mieeg_bench.report import write_report
from mieeg_bench.report.formats import Bold, Grid, as_latex
from mieeg_bench.report.overall import rank_over_datasets
from mieeg_bench.report.page import Report
from mieeg_bench.report.results_file import from_frame
from mieeg_bench.report.runs import from_runs
from mieeg_bench.report.terminal import score_table
from mieeg_bench.tracking.content import tracked_runs
from tests.fake_runs import fake_run, results_frame
from tests.fitting.test_access import Counting, pipeline_file
from tests.reports import draw_only
from tests.studies import SMALL, fit_only

pytestmark = pytest.mark.slow

CAUTION = "adapted to the test trials"


@pytest.fixture(scope="module")
def adapted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapted")
    pipelines = [
        "TangentSpace",
        {"base": pipeline_file(folder, "Mine", (Counting, {})), "test_access": "unlabelled"},
        {"name": "Aligned", "base": "TangentSpace", "align": "euclidean"},
    ]
    sweep = {"training_subjects": [1], "draws": 1}
    return fit_only(folder, pipelines=pipelines, calibration={"trials": [4]}, sweep=sweep)


ACCESS = {"TangentSpace": "none", "Mine": "unlabelled", "Aligned": "unlabelled"}
ALIGN = {"TangentSpace": "none", "Mine": "none", "Aligned": "euclidean"}


def test_every_table_shows_each_pipelines_access_and_alignment(adapted, tmp_path, monkeypatch):
    draw_only(monkeypatch)
    tables = write_report(adapted, tmp_path).parent / "tables"
    overall = "main", "pooled"
    for name in (
        *overall,
        "summary",
        "subjects",
        "pairwise",
        "people",
        "cost",
        "calibration",
        "sweeps",
    ):
        for kind in ("html", "md", "tex"):
            text = (tables / f"{name}.{kind}").read_text("utf-8")
            assert "test access differs" in text and "unlabelled" in text and "euclidean" in text
        data = pd.read_csv(tables / f"{name}.csv").rename(columns=lambda c: c.removesuffix("_a"))
        data = data[data["n"] == 0] if name == "calibration" else data
        assert list(data["test_access"]) == list(data["pipeline"].map(ACCESS))
        assert list(data["align"]) == list(data["pipeline"].map(ALIGN))
    for name in ("summary", "main"):
        assert "| Aligned | euclidean | unlabelled |" in (tables / f"{name}.md").read_text("utf-8")
    pooled = (tables / "pooled.md").read_text("utf-8")
    assert "TangentSpace (test access: none)" in pooled and "Test access: unlabelled." in pooled
    assert "| Mine | none | labelled | 4 |" in (tables / "calibration.md").read_text("utf-8")


def test_the_findings_the_methods_the_terminal_and_mlflow_show_them(adapted):
    report = Report(comparison := from_runs([adapted]))
    assert "test access differs" in report.findings
    assert "Mine and Aligned could see all of the tested person's trials" in report.methods
    assert "For Aligned, each subject's and session's trials were re-centred" in report.methods
    assert "chose nothing" not in report.methods
    with (console := Console(width=200)).capture() as shown:
        console.print(score_table(comparison.datasets[0]))
    assert re.search("Aligned.* euclidean .* unlabelled", shown.get())
    runs = {run.params["pipeline"]: run for run in tracked_runs(adapted)[0]}
    assert {name: run.tags["test_access"] for name, run in runs.items()} == ACCESS
    assert {name: run.tags["align"] for name, run in runs.items()} == ALIGN
    assert "test access: unlabelled" in runs["Mine"].name


def test_a_report_of_the_results_file_shows_them_too(adapted):
    (scores,) = from_frame(adapted.results, None, None).datasets
    assert scores.test_access == ACCESS
    assert {name: method or "none" for name, method in scores.alignments.items()} == ALIGN
    with pytest.raises(InputError, match='has the test_access "all"'):
        from_frame(adapted.results.assign(test_access="all"), None, None)


def test_findings_compare_like_with_like_first():
    noise = np.linspace(0, 0.01, 8)
    means = {"A": 0.6, "B": 0.65, "C": 0.8, "D": 0.7}
    frame = results_frame({name: mean + noise for name, mean in means.items()})
    frame["test_access"] = np.where(frame["pipeline"] < "C", "none", "unlabelled")
    report = Report(from_frame(frame, None, None))
    leaders, leads, cautions = report.findings.splitlines()
    assert re.match("With test access none, B leads.* access unlabelled, C leads", leaders)
    assert re.match("B's lead is settled.* runner-up, A .* C's lead .* runner-up, D ", leads)
    assert "test access differs" in cautions
    rows = report._tables["summary"][0].grids[0].rows
    assert [row[0] for row in rows if isinstance(row[2], Bold)] == ["C", "B"]

    alike = Report(from_frame(frame.assign(test_access="none"), None, None))
    grid = alike._tables["summary"][0].grids[0]
    assert "Test access" not in grid.header and grid.caption.endswith("Test access: none.")
    assert "access" not in alike.findings


def test_a_swept_alignment_gives_each_point_its_access(tmp_path):
    evaluation = {"name": "CrossSubject", "test_subjects": [1]}
    run = fit_only(tmp_path, evaluation=evaluation, sweep={"trials.align": [None, "euclidean"]})
    report = Report(from_runs([run]))
    assert list(report.tables["sweeps"]["test_access"]) == ["none", "unlabelled"]
    assert re.search("At trials.align euclidean .* had the test access unlabelled", report.methods)


@pytest.mark.parametrize("resumed_as", [None, "none"])
def test_an_older_run_keeps_what_its_probe_found(tmp_path, resumed_as):
    run = fake_run(tmp_path)
    run.manifest.pipelines[0].test_access = resumed_as
    for entry in run.finished:
        is_found = (entry.pipeline, entry.fold) == ("Net", 1)
        run.records[entry.key].test_access = "unlabelled" if is_found else "none"
    assert from_runs([run]).datasets[0].test_access == {"Net": "unlabelled", "CSP": "none"}


def test_an_older_run_claims_nothing(tmp_path):
    report = Report(from_runs([run := fake_run(tmp_path)]))
    assert "test_access" not in run.results and "test_access" not in report.tables["summary"]
    assert "chose nothing" not in report.methods
    assert f"It is not known whether Net and CSP {CAUTION}" in report.methods


def test_test_data_chose_nothing_only_where_that_is_so(tmp_path):
    dataset = {"name": "Simulated", "parameters": SMALL | {"n_subjects": 2}}
    run = fit_only(tmp_path, datasets=[dataset], pipelines=["Best"])
    assert "test data chose nothing" in Report(from_runs([run])).methods
    run.manifest.datasets[0].name = "PhysionetLeftRight"
    methods = Report(from_runs([run])).methods
    assert "chose nothing" not in methods
    assert "on people who are tested here. Chosen on PhysioNet" in methods


TASKS = ["PhysionetLeftRight", "PhysionetLeftRight-executed", "PhysionetFistsFeet"]
ORDERED = {"A": [0.6, 0.62, 0.61], "B": [0.7, 0.73, 0.71], "C": [0.8, 0.84, 0.81]}


def test_the_tasks_of_the_same_people_count_once_in_friedmans_test():
    frames = [results_frame(ORDERED, code) for code in [*TASKS, "Other", "Third"]]
    ranking = rank_over_datasets(from_frame(pd.concat(frames), None, None))
    assert ranking.p == pytest.approx(stats.friedmanchisquare([1] * 3, [2] * 3, [3] * 3).pvalue)
    (finding,) = Report(from_frame(pd.concat(frames), None, None))._overall[0].findings
    assert "5 datasets of 3 independent groups of people" in finding
    assert not rank_over_datasets(from_frame(pd.concat(frames[:3]), None, None)).can_be_tested
    pair = [results_frame(ORDERED, code) for code in ("Shin2017A", "Shin2017B")]
    assert not rank_over_datasets(from_frame(pd.concat(pair), None, None)).can_be_tested
    strangers = frames[1].assign(subject=frames[1]["subject"] + 10)
    assert rank_over_datasets(
        from_frame(pd.concat([frames[0], strangers]), None, None)
    ).can_be_tested


@pytest.mark.parametrize("source", ["names", "study", "record", "nothing"])
def test_a_run_folder_tells_who_is_who(tmp_path, monkeypatch, source):
    codes = TASKS if source == "names" else ["One", "Two", "Three"]
    run = fake_run(tmp_path, datasets=codes, pipelines=("A", "B", "C"))
    manifest = json.loads(run.study.manifest_path.read_text())
    for choice, record in zip(manifest["study"]["datasets"], manifest["datasets"], strict=True):
        choice["people"] = "ours" if source == "study" else None
        record["cohorts"] = ["ours"] if source == "record" else []
    run.study.manifest_path.write_text(json.dumps(manifest))
    draw_only(monkeypatch)
    text = write_report(run.folder.read()).read_text("utf-8")
    assert ("Friedman" in text) == (source == "nothing")
    assert ("The datasets share their people" in text) == (source != "nothing")


@pytest.mark.parametrize("gains", [[0.2, 0.2], [0.2, 0.201], [0.2] * 7])
def test_two_people_or_equal_gains_give_no_interval(gains):
    base = np.linspace(0.5, 0.7, len(gains))
    report = Report(from_frame(results_frame({"A": base, "B": base + gains}), None, None))
    (pair,) = report.tables["pairwise"].itertuples()
    assert pair.difference == pytest.approx(np.mean(gains))
    assert np.isnan([pair.low, pair.high, pair.effect_size, pair.p_t]).all()
    assert "[" not in report._tables["pairwise"][0].grids[0].rows[0][3]


def test_trials_sorted_by_class_are_tested_against_chance_one_by_one(tmp_path):
    run = fake_run(tmp_path, hits=lambda *_: 18)
    by_class = run.predictions["trial"] // 2 + 10 * (run.predictions["trial"] % 2)
    run.predictions = run.predictions.assign(trial=by_class)
    (dataset,) = run.manifest.datasets
    assert from_runs([run]).datasets[0].predictions.whole_blocks
    dataset.order = "by_class"
    (scores,) = from_runs([run]).datasets
    assert scores.verdicts["beats_chance"].all()
    assert set(scores.predictions.thresholds("accuracy")) == {stats.binom.ppf(0.95, 20, 0.5) / 20}
    assert "sorted by class" in scores.protocol


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="no LaTeX")
def test_a_long_name_starts_on_the_row_of_its_result(tmp_path):
    names = [
        "Best",
        "BestWithEEGNet",
        "EEGConformerXL",
        "WWWMMMWWWMMM",
        "ShallowConvNetWithMixupAndAVeryLongName",
    ]
    numbers = ["16", "−13.6 [−21.6, −5.7]", "−0.91", "0.003", "0.030"]
    header = ["A", "B", "n", "A − B", "d", "p", "p (Holm)", "p (t)"]
    grids = [Grid("Pairs.", header, [[n, "TangentSpace", *numbers, "0.777"]], 2) for n in names]
    body = "".join(as_latex(grid, name) for grid, name in zip(grids, names, strict=True))
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "all.tex").write_text(start + body + r"\end{document}", "utf-8")
    log = subprocess.check_output(["pdflatex", "-interaction=nonstopmode", "all"], cwd=tmp_path)
    assert b"Overfull" not in log
    text = subprocess.check_output(["pdftotext", "-layout", "all.pdf", "-"], cwd=tmp_path).decode()
    first = [line.split()[0] for line in text.splitlines() if "0.777" in line]
    assert first[:3] == names[:3]
    assert all(name.startswith(word) for name, word in zip(names, first, strict=True))
