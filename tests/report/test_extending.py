"""A new metric or section is one definition and one line, as docs/development.md says."""

import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import matthews_corrcoef

from mieeg_bench.errors import InputError
from mieeg_bench.report import page, write_report
from mieeg_bench.report.analysis import Picture, Section
from mieeg_bench.report.formats import Grid, Table
from mieeg_bench.report.numbers import score
from mieeg_bench.stats.chance import Chance
from mieeg_bench.stats.metrics import METRICS, Metric
from mieeg_bench.tracking.content import tracked_runs
from tests.fake_runs import fake_run, results_frame
from tests.labelled_runs import session, trials_of
from tests.quick_runs import command
from tests.reports import draw_only

MATTHEWS = Metric(
    "matthews",
    "Matthews' correlation",
    percent=False,
    decimals=2,
    bounds=(-1, 1),
    score=lambda session: matthews_corrcoef(session.truth, session.predicted),
    chance=0,
)


def worst_subject_section(analysis):
    metric, worst = analysis.scores.metric, analysis.scores.values.min()
    data = worst.rename_axis("pipeline").reset_index(name="worst")
    rows = [[name, score(value, metric)] for name, value in worst.items()]
    grid = Grid(f"{analysis.where}: the lowest scores.", ["Pipeline", metric.heading], rows)
    return Section(
        "Worst subject",
        tables={"worst": Table(data, [grid])},
        figures={"worst": Picture("An empty figure.", Figure)},
        findings=[f"{worst.idxmax()} has the best worst subject."],
        methods=["The lowest score was taken over subjects."],
    )


def test_a_new_metric_reaches_the_results_the_tables_and_mlflow(tmp_path, monkeypatch):
    draw_only(monkeypatch)
    monkeypatch.setitem(METRICS, MATTHEWS.name, MATTHEWS)
    run = fake_run(tmp_path, hits=lambda *_: 16)
    run.export()
    assert list(pd.read_csv(tmp_path / "results.csv")["matthews"]) == pytest.approx([0.6] * 6)
    assert tracked_runs(run)[0][0].metrics["matthews"] == pytest.approx([0.6])
    for number, source in enumerate((tmp_path, tmp_path / "results.csv")):
        out = tmp_path / str(number)
        command("report", source, "--metric", "matthews", "--out", out)
        text = (out / "tables/summary.md").read_text("utf-8")
        assert "| Pipeline | Matthews' correlation |" in text and "| CSP | **0.60" in text
        assert "Chance is 0.00." in text
        assert set(pd.read_csv(out / "tables/pairwise.csv")["metric"]) == {"matthews"}


def test_results_from_before_a_new_metric_keep_their_metrics(tmp_path, monkeypatch):
    draw_only(monkeypatch)
    results = fake_run(tmp_path).results
    monkeypatch.setitem(METRICS, MATTHEWS.name, MATTHEWS)
    summary = pd.read_csv(write_report(results, tmp_path).parent / "tables/summary.csv")
    assert "kappa" in summary and "matthews" not in summary


def test_an_unknown_metric_is_refused_and_gets_no_chance_level(tmp_path):
    for source in (fake_run(tmp_path), results_frame({"A": [0.6, 0.7]})):
        with pytest.raises(InputError, match='no metric "kapa". Did you mean "kappa"'):
            write_report(source, tmp_path, metric="kapa")
    with pytest.raises(InputError, match='no metric "matthews"'):
        Chance(trials_of([session(5, 5)])).levels("matthews")


def test_a_new_section_reaches_the_page_and_its_files(tmp_path, monkeypatch):
    draw_only(monkeypatch, "worst")
    monkeypatch.setattr(page, "SECTIONS", [*page.SECTIONS, worst_subject_section])
    run = fake_run(tmp_path, hits=lambda entry, _: 12 + entry.fold + (entry.pipeline == "CSP"))
    text = write_report(run).read_text("utf-8")
    findings, _, rest = text.partition('id="contents"')
    assert "CSP has the best worst subject." in findings
    assert '<a href="#worst-subject">Worst subject</a>' in rest
    shown, _, methods = rest.partition('<h3 id="worst-subject">')[2].partition('id="methods"')
    assert ">65.0</td>" in shown and "<figcaption>An empty figure." in shown
    assert "The lowest score was taken over subjects." in methods
    files = {path.suffix for path in tmp_path.glob("report/*/worst.*")}
    assert files == {".csv", ".md", ".tex", ".html", ".png", ".pdf"}
    assert list(pd.read_csv(tmp_path / "report/tables/worst.csv")["worst"]) == [0.65, 0.6]
