import re
from itertools import combinations
from statistics import fmean, stdev

import numpy as np
import pandas as pd
import pytest

from mieeg_bench.report import figures, write_report
from mieeg_bench.report.runs import from_runs
from mieeg_bench.study.schema import Calibration
from tests import reports
from tests.fake_runs import fake_run
from tests.reports import draw_only

pytestmark = pytest.mark.slow

COUNTS = [0, 2, 5]
T_2 = 4.3026527  # Student's 97.5 % quantile with two degrees of freedom


def n_right(entry, n):
    """Of the 15 later trials."""
    extra = (entry.pipeline == "Net") + (entry.dataset == "Other")
    return 4 + entry.seed + extra + n + entry.fold * (n == 5)


def calibrated_run(path, align=None, counts=COUNTS, hits=n_right, **study):
    run = fake_run(path, **study)
    for entry in run.finished:
        fold = run.folder.fold_path(entry.key)
        later = run.folder.read_predictions(fold)[max(counts) :]
        wrong = later["label"].map({"left_hand": "right_hand", "right_hand": "left_hand"})
        right = [np.arange(len(later)) < hits(entry, n) for n in counts]
        frames = [
            later.assign(n=n, predicted=later["label"].where(is_right, wrong))
            for n, is_right in zip(counts, right, strict=True)
        ]
        pd.concat(frames).to_parquet(fold / "calibration.parquet", index=False)
    run.manifest.study.calibration = Calibration(trials=counts, epochs=7)
    for pipeline in run.manifest.pipelines:
        pipeline.align = align
    run.folder.save_manifest(run.manifest)
    return run.folder.read()


def table_of(*runs, metric=None):
    return reports.table_of(from_runs(list(runs), metric), "calibration")


@pytest.fixture(autouse=True)
def no_other_figures(monkeypatch):
    draw_only(monkeypatch, "calibration")


def test_means_and_paired_gains_have_t_intervals_over_subjects(tmp_path):
    def hits(entry, n):
        return {0: [5, 8, 6], 2: [1, 1, 1], 5: [7, 9, 10]}[n][entry.fold] + entry.seed

    table = table_of(calibrated_run(tmp_path, hits=hits, seeds=(0, 1)))
    row = table.data.set_index(["pipeline", "n"]).loc["CSP", 5]
    for name, counts in {"accuracy": [7.5, 9.5, 10.5], "gain": [2, 1, 4]}.items():
        mean, half = fmean(counts) / 15, T_2 * stdev(counts) / 15 / 3**0.5
        found = list(row[[name, f"{name}_low", f"{name}_high"]])
        assert found == pytest.approx([mean, mean - half, mean + half])
    assert (row["chance"], row["n_subjects"]) == (pytest.approx(8 / 15), 3)
    assert ["CSP", "5", "61.1 [35.8, 86.4]", "+15.6 [−9.7, 40.9]"] in table.grids[0].rows


def test_learning_each_sessions_largest_class_is_no_gain(tmp_path):
    run = calibrated_run(tmp_path, sessions=(2, 2))
    later = run.calibrated
    later["trial"] += 20 * later["session"].astype(int)
    left = (later["trial"] % 5 > 0) == (later["session"] == "0")  # 12 to 3, then 4 to 16
    later["label"] = np.where(left, "left_hand", "right_hand")
    voted = np.where(later["session"] == "0", "left_hand", "right_hand")
    later["predicted"] = np.where(later["n"] > 0, voted, "left_hand")
    for metric, chance, gain in (("accuracy", 0.8, 12 / 35), ("balanced_accuracy", 0.5, 0)):
        table = table_of(run, metric=metric)
        row = table.data.iloc[-1]
        assert [row[metric], row["chance"], row["gain"]] == pytest.approx([chance, chance, gain])
    assert table.grids[0].header[2] == "Balanced accuracy (%)"


def test_pooled_runs_count_each_seed_once(tmp_path):
    parts = [calibrated_run(tmp_path / str(s), seeds=s) for s in [(1,), (1, 3)]]
    empty = calibrated_run(tmp_path / "empty", skip=lambda entry: True)
    pd.testing.assert_frame_equal(table_of(empty, *parts).data, table_of(parts[1]).data)


@pytest.mark.parametrize(
    ("study", "words", "drawn"),
    [
        ({"skip": lambda e: (e.pipeline, e.fold) == ("Net", 0)}, "| – | 1 of 3 folds missing", 1),
        ({"skip": lambda e: True}, "| CSP | – | 3 of 3 folds missing", 0),
        ({"sessions": (1,)}, "| CSP | 5 | 66.7 | +33.3 |", 1),
    ],
)
def test_an_unfinished_or_tiny_run_gets_a_table(tmp_path, study, words, drawn):
    page = write_report(calibrated_run(tmp_path, **study))
    assert words in (page.parent / "tables/calibration.md").read_text("utf-8")
    assert page.read_text("utf-8").count("<figure>") == drawn
    assert not re.search(r"\bnan\b", re.sub(r'base64,[^"]+', "", page.read_text("utf-8")))
    table = pd.read_csv(page.parent / "tables/calibration.csv")
    assert table["accuracy"].isna().equals(table["missing_folds"] > 0)


@pytest.mark.parametrize("align", [None, "euclidean", "causal-riemannian"])
def test_the_table_names_the_alignment_and_says_if_it_saw_the_tested_trials(tmp_path, align):
    table = table_of(calibrated_run(tmp_path, align))
    caption = table.grids[0].caption
    assert set(table.data["align"]) == {align or "none"}
    assert (f"{align} alignment" in caption) == bool(align)
    assert ("seen the tested trials" in caption) == (align == "euclidean")


@pytest.mark.parametrize(
    ("revisions", "words"),
    [
        ({}, "Networks are fine-tuned for 10 epochs."),
        ({"calibration": 2}, "a copy of a network, fine-tuned for 25 epochs,"),
    ],
)
def test_a_run_is_described_by_the_method_and_the_default_of_its_release(
    tmp_path, revisions, words
):
    run = calibrated_run(tmp_path)
    run.manifest.revisions = revisions
    run.manifest.study.calibration = Calibration(trials=COUNTS)
    run.folder.save_manifest(run.manifest)
    assert words in table_of(run.folder.read()).grids[0].caption


def test_each_dataset_has_its_curves_until_the_study_drops_calibration(tmp_path):
    def files():
        found = [*tmp_path.glob("calibration*"), *tmp_path.glob("report/*/calibration*")]
        return {file.name.removeprefix("calibration") for file in found}

    run = calibrated_run(tmp_path, datasets=("Toy", "Other"))
    run.export()
    page = write_report(run).read_text("utf-8")
    assert page.count(">Calibration</h3>") == page.count("<figure>") == 2
    assert "fine-tuned for 7 epochs" in page
    drawn = {f"-{number}.{kind}" for number in (1, 2) for kind in ("png", "pdf")}
    assert files() == {".parquet", ".csv", ".md", ".tex", ".html"} | drawn
    assert len(pd.read_parquet(tmp_path / "calibration.parquet")) == 2 * 2 * 3 * 3 * 15
    assert tmp_path / "calibration.parquet" in run.folder.outputs()
    table = pd.read_csv(tmp_path / "report/tables/calibration.csv").query("n == 0")
    assert list(15 * table["accuracy"]) == pytest.approx([6, 5, 7, 6])

    plain = fake_run(tmp_path / "plain")
    assert "Calibration" not in write_report(plain, tmp_path / "report").read_text("utf-8")
    assert files() == {".parquet"}
    fake_run(tmp_path).export()
    assert files() == set()


def test_ten_pipelines_get_a_panel_each_with_their_own_curve(tmp_path):
    names = ["Net", *(f"RMF-Net without attention, with longer kernels {k}" for k in range(9))]
    table = table_of(calibrated_run(tmp_path, pipelines=names, sessions=(1, 1))).data
    with figures.house_style():
        figure = figures.calibration_figure(table, figures.pipeline_colours(names), "Toy")
        figure.draw_without_rendering()
        boxes = [axes.get_tightbbox() for axes in figure.axes]
    panels = {axes.get_title().replace("\n", " "): axes for axes in figure.axes}
    assert list(panels) == list(table["pipeline"].unique()) and set(panels) == set(names)
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    *_, curve, chance = panels["Net"].lines
    np.testing.assert_allclose(curve.get_xydata(), [[0, 40], [2, 800 / 15], [5, 1150 / 15]])
    assert chance.get_ydata()[0] == pytest.approx(800 / 15)
