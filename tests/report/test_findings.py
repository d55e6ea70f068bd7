"""The first screen: the findings, the ranked plot, and the cautions that it names."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mieeg_bench.report import write_report
from mieeg_bench.report.citing import incomplete
from mieeg_bench.report.formats import Grid, as_latex
from mieeg_bench.report.page import Report
from mieeg_bench.report.results_file import from_frame
from mieeg_bench.report.runs import from_runs
from mieeg_bench.report.sections import online
from mieeg_bench.stats.subjects import lead_p
from tests.fake_runs import fake_run, results_frame
from tests.labelled_runs import controls
from tests.reports import draw_only
from tests.studies import SMALL, fit_only

pytestmark = pytest.mark.slow

SKILL = np.linspace(0.55, 0.7, 8)


def report_of(*frames):
    return Report(from_frame(pd.concat(frames), "accuracy", "A"))


@pytest.mark.parametrize(
    ("true_means", "spreads"),
    [
        ([0, 0], [1, 1]),
        ([0] * 5, [1] * 5),
        ([0] * 10, [1] * 10),
        ([0, 0, -3, -3, -3], [1] * 5),
        ([0] * 5, [0.1, 0.1, 1, 2, 3]),
    ],
)
def test_a_leader_that_is_no_better_than_a_rival_is_rarely_settled(true_means, spreads):
    rng, n_settled = np.random.default_rng(0), 0
    for _ in range(1000):
        values = rng.normal(0, 3, (10, 1)) + rng.normal(true_means, spreads, (10, len(spreads)))
        n_settled += lead_p(pd.DataFrame(values[:, np.argsort(-values.mean(0))])).max() < 0.05
    print(f"{n_settled} of 1000")
    assert n_settled <= stats.binom.ppf(0.99, 1000, 0.05)


def test_a_lead_is_settled_only_against_every_rival():
    pair = {"A": SKILL + 0.08, "B": SKILL + 0.1}
    lead = report_of(results_frame(pair)).findings.splitlines()[1]
    assert lead == "B's lead is settled: +2.0 points over the runner-up, A (p = 0.008)."  # 2 / 2⁸
    erratic = SKILL + 0.07 + np.tile([0.1, -0.1], 4)
    lead = report_of(results_frame(pair | {"C": erratic})).findings.splitlines()[1]
    assert lead.startswith("B's lead is not settled: +2.0 points")
    assert lead.endswith("against C, over which its lead is least certain).")


def test_the_same_people_settle_no_more_by_being_tested_again():
    frame = results_frame({"A": SKILL[:5], "B": SKILL[:5] + 0.1})
    again = [frame.assign(evaluation=name) for name in ("WithinSession", "CrossSubject")]
    assert "not settled: +10.0 points over the runner-up, A, over all 5 people (p = 0.062)" in (
        report_of(*again).findings
    )
    assert "is settled" in report_of(frame, frame.assign(dataset="Others")).findings


def test_the_best_rank_is_not_settled_if_another_has_the_higher_mean():
    small = [results_frame({"A": SKILL, "B": SKILL + 0.01}, name) for name in ("One", "Two")]
    findings = report_of(*small, results_frame({"A": SKILL + 0.2, "B": SKILL}, "Three")).findings
    assert "B leads: a mean rank of 1.33" in findings
    assert "not settled, and holds only by rank: its mean is −6.0 points against" in findings


def test_a_pipeline_that_one_dataset_lacks_is_named_beside_the_lead():
    pair = {"A": SKILL, "B": SKILL + 0.05}
    one = results_frame(pair | {"C": SKILL + 0.2}, "One")
    findings = report_of(one, results_frame(pair, "Two")).findings
    assert "B's lead is settled" in findings and "not ranked (C)" in findings
    findings = report_of(one, results_frame({"D": SKILL}, "Two")).findings
    assert "no pipeline has finished everywhere" in findings
    assert "not ranked" not in report_of(one, one.assign(dataset="Two")).findings


def test_a_pipeline_that_saw_more_in_one_evaluation_does_not_lead_those_that_never_did():
    frame = results_frame({"A": SKILL, "B": SKILL + 0.05, "C": SKILL + 0.1})
    frames = (
        frame.assign(evaluation=name, test_access=np.repeat(["none", "unlabelled", of_c], 8))
        for name, of_c in (("CrossSession", "none"), ("CrossSubject", "unlabelled"))
    )
    findings = report_of(*frames).findings
    assert "none, A stands alone" in findings and "none / unlabelled, C stands alone" in findings
    assert "settled" not in findings


def test_the_plot_and_the_tables_are_sorted_and_the_plot_has_the_t_intervals(monkeypatch):
    draw_only(monkeypatch, "ranking")
    scores = {"A": SKILL + 0.1, "B": SKILL, "C": SKILL[::-1] + 0.2}
    report = report_of(results_frame(scores))
    for name in ("main", "summary", "subjects"):
        assert list(report.tables[name]["pipeline"][:3]) == ["C", "A", "B"]
    (axes,) = report.figures["ranking"].axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["C", "A", "B"]
    for row, name in enumerate("CAB"):
        interval, mean = axes.lines[1 + 2 * row :][:2]
        expected = stats.ttest_1samp(100 * scores[name], 0).confidence_interval()
        assert list(interval.get_xdata()) == pytest.approx(list(expected))
        assert mean.get_xydata()[0] == pytest.approx([100 * scores[name].mean(), row])


def test_each_kind_of_caution_is_named_once_and_tells_where_it_holds(tmp_path):
    def hits(entry, _):
        return 10 if (entry.dataset, entry.pipeline) == ("Two", "Net") else 18

    run = fake_run(tmp_path, datasets=("One", "Two"), hits=hits)
    run.folder.save_controls(controls("Two", ["eyes"]))
    report = Report(from_runs([run.folder.read()]))
    assert report.findings.splitlines()[-1].startswith("Take care: failed control (eyes); simul")
    assert report.findings.count("simulated data") == report.cautions.count("are simulated") == 1
    assert "On Two: Not significantly above chance: Net." in report.cautions
    assert "\nThe data are simulated" in report.cautions


def test_a_sweep_and_a_calibration_of_several_evaluations_give_one_finding(tmp_path):
    dataset = {"name": "Simulated", "parameters": SMALL | {"n_subjects": 6, "n_trials": 10}}
    keys = {"sweep": {"test.noise": [30], "draws": 1}, "calibration": {"trials": [4]}}
    keys["evaluation"] = ["CrossSession", {"name": "CrossSubject", "folds": 2}]
    report = Report(from_runs([fit_only(tmp_path, datasets=[dataset], **keys)]))
    assert set(report.tables["calibration"]["evaluation"]) == {"CrossSubject"}
    sweeps = report.tables["sweeps"].query("not is_own").set_index("evaluation")
    (finding,) = (line for line in report.findings.splitlines() if "sweep" in line)
    loss = f"−{-100 * sweeps['difference']['CrossSession']:.1f} points, for TangentSpace at"
    assert loss in finding and finding.endswith("(CrossSession).")


def test_the_online_finding_does_not_reward_firing_often():
    data = pd.DataFrame(
        [["Eager", 0.31, 0.21, 4.4, 0.5], ["Careful", 0.27, 0.13, 1.8, 0.5]],
        ["Eager", "Careful"],
        ["pipeline", "hit_rate", "chance_hit_rate", "false_per_minute", "timer_hit_rate"],
    )
    (finding,) = online._findings(data, SimpleNamespace(alike={"": list(data.index)}))
    assert finding.startswith("Online, Careful hits most often, allowing for chance: 27 %")


def test_an_online_study_of_several_evaluations_keeps_them_apart(tmp_path, monkeypatch):
    draw_only(monkeypatch, "online")
    dataset = {"name": "Simulated", "parameters": SMALL | {"n_subjects": 2, "n_runs": 2}}
    keys = {"online": {"step": 0.5}, "evaluation": ["CrossSession", "CrossSubject"]}
    run = fit_only(tmp_path, datasets=[dataset], **keys)
    report = Report(from_runs([run]))
    hits = {
        r.manifest.study.evaluation.name: r.online["hit_rate"].mean() for r in run.by_evaluation
    }
    found = report.tables["online"].set_index("evaluation")["hit_rate"]
    assert found.to_dict() == pytest.approx(hits)
    assert set(report.figures) == {"online-1", "online-2"}
    assert report.findings.count("Online") == 1
    assert f"{100 * hits['CrossSession']:.0f} % of the trials" in report.findings


def test_incomplete_citations_are_named_with_what_they_lack(tmp_path, monkeypatch):
    draw_only(monkeypatch)
    page = write_report(fake_run(tmp_path, datasets=("One", "Two"), pipelines=("RMFNet", "CSP")))
    lacking = incomplete(page.with_name("citations.bib").read_text("utf-8"))
    assert lacking["rmfnet"] == ["author", "year", "pages or DOI"]
    assert not {"blankertz2008filters", "hartung2001tests"} & set(lacking)
    assert "hartung2001tests" in page.read_text("utf-8")
    assert "rmfnet (author, year, pages or DOI)" in page.read_text("utf-8")


def test_latex_is_cut_by_each_rows_own_lines_and_loses_none():
    def latex(n_short):
        rows = [["Tall", "word " * 60], *([f"Row{n}x", ""] for n in range(n_short))]
        return as_latex(Grid("Made up.", ["Name", "Notes"], rows, prose=True))

    assert "Continued" not in latex(30)
    assert latex(60).count("Continued") == 1
    assert all(latex(60).count(f"Row{n}x") == 1 for n in range(60))
