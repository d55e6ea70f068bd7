import os
import re
import shutil
import subprocess

import matplotlib
import matplotlib.pyplot as plt
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from mieeg_bench.report import figures, write_report
from mieeg_bench.report import page as page_module
from mieeg_bench.report.formats import Grid, as_latex
from mieeg_bench.report.tables import NAMES
from tests import browser
from tests.fake_runs import fake_run, results_frame

pytestmark = pytest.mark.slow

ODD = ("a_b & <c> 100%", "=1+1", "[x]", "a|b", "*", r"\relax", "Übung", r"$\no^$", "<script>网")


@pytest.fixture
def page_of(tmp_path, monkeypatch):
    """Give a run's page without figures, which take most of the time."""
    monkeypatch.setattr(page_module, "dataset_figures", lambda *_: iter(()))
    return lambda **study: write_report(fake_run(tmp_path, **study)).read_text("utf-8")


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    path = tmp_path_factory.mktemp("odd")
    return write_report(fake_run(path, name="<script>", pipelines=ODD, sessions=(1,) * 10)).parent


def test_the_page_shows_percent_and_the_csv_holds_fractions(tmp_path, page_of):
    page = page_of(hits=lambda entry, _: 14 + entry.fold)
    assert "75.0 [62.6, 87.4]" in page  # 5 / √3 × 4.303
    assert "0.500 [0.252, 0.748]" in page
    table = pd.read_csv(tmp_path / "report" / "tables" / "summary.csv")
    assert list(table["pipeline"]) == ["Net", "CSP"]
    assert list(table["accuracy"]) == pytest.approx([0.75, 0.75])


def test_the_page_states_the_protocol(page_of):
    page = page_of(seeds=(7, 8))
    for fact in ("Toy", "Cross-subject", "4–40 Hz", "0 to 4 s", "C3, Cz, C4", "Seeds 7, 8"):
        assert fact in page


@pytest.mark.parametrize(
    ("band", "simulated", "warned"),
    [((0.5, 40), False, True), (None, False, True), ((4, 40), False, False), (None, True, False)],
)
def test_simulated_data_and_eye_movement_are_named(page_of, band, simulated, warned):
    page = page_of(band=band, simulated=simulated)
    assert ("eye movement" in page, "simulated" in page) == (warned, simulated)


def test_a_metric_that_no_fold_has_is_a_dash(tmp_path, page_of):
    run = fake_run(tmp_path)
    run.results["roc_auc"] = float("nan")
    write_report(run)
    assert "| – |\n" in (tmp_path / "report/tables/summary.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("study", "words"),
    [
        ({"skip": lambda e: (e.pipeline, e.fold) == ("Net", 0)}, "1 of 3 folds missing"),
        ({"skip": lambda e: True}, "no pipeline has finished"),
        ({"sessions": (1,), "pipelines": ("CSP",)}, "with 1 tested subject, CSP has a mean"),
    ],
)
def test_an_unfinished_or_tiny_run_gives_a_page(tmp_path, study, words):
    page = write_report(fake_run(tmp_path / "run", **study), tmp_path / "elsewhere")
    assert page == tmp_path / "elsewhere" / "index.html"
    assert words in page.read_text("utf-8")
    assert not re.search(r"\bnan\b", re.sub(r'base64,[^"]+', "", page.read_text("utf-8")))


def test_one_subject_has_no_interval_and_no_test(page_of):
    page = page_of(sessions=(1,), hits=lambda entry, _: 15)
    assert "75.0 [" not in page
    assert "too few subjects" in page


def test_several_datasets_get_ranks_and_a_forest_plot(tmp_path, page_of):
    scores = {"A": [0.5, 0.6, 0.7], "B": [0.6, 0.8, 0.7], "C": [0.9, 0.8, 0.9]}
    frame = pd.concat([results_frame(scores, name) for name in ("One", "Two")])
    text = write_report(frame, tmp_path).read_text("utf-8")
    assert "best mean rank is that of C" in text
    assert "Score (%)" in text
    assert {p.stem for p in tmp_path.glob("figures/*.pdf")} == {"critical-difference", "forest"}


def test_the_report_neither_uses_nor_changes_matplotlibs_state(tmp_path):
    frame = results_frame({"A": [0.5, 0.7]})
    plain = write_report(frame, tmp_path).read_bytes()
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        before = matplotlib.rcParams.copy(), plt.get_fignums()
        assert write_report(frame, tmp_path).read_bytes() == plain
        assert (matplotlib.rcParams.copy(), plt.get_fignums()) == before


def test_twenty_pipelines_get_twenty_colours():
    assert len(set(figures.pipeline_colours(list(map(str, range(20)))).values())) == 20


def test_names_stay_text_in_a_browser_and_the_page_needs_no_other_file(odd):
    assert set(re.findall(r'(?:src|href)="(.{5})', (odd / "index.html").read_text("utf-8"))) == {
        "data:"
    }
    with browser.page() as page:
        for name in ("tables/summary.html", "index.html"):
            page.goto((odd / name).as_uri())
            cells = page.locator("table").first.locator("td:first-child")
            assert tuple(cells.all_inner_texts()) == ODD
            assert page.locator("script").count() == 0
        assert page.evaluate("[...document.images].filter(i => i.naturalWidth).length") == 5
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_names_stay_text_in_csv_and_markdown(odd):
    names = pd.read_csv(odd / "tables/summary.csv")["pipeline"]
    assert list(names) == [name.replace("=", "'=") for name in ODD]
    tokens = MarkdownIt().enable("table").parse((odd / "tables/summary.md").read_text("utf-8"))
    cells = [[(c.type, c.content) for c in token.children or ()] for token in tokens]
    assert all([("text", name)] in cells for name in ODD)


def test_every_table_compiles_with_booktabs_alone_and_fits_the_line(odd):
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("No pdflatex or pdftotext on PATH.")
    header = ["Pipeline", "Published (%)", "Measured (%)", "Published κ", "Measured κ", "Source"]
    rows = [["ShallowConvNet", "85.7", "80.0", "0.700", "0.600", "4–40 Hz here; " * 25]] * 6
    prose = as_latex(Grid("Made up.", header, rows, prose=True))
    inputs = "".join(rf"\input{{tables/{name}}}" for name in NAMES)
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (odd / "all.tex").write_text(f"{start}{inputs}\n{prose}\\end{{document}}", "utf-8")
    done = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "all"], cwd=odd, capture_output=True
    )
    log = done.stdout.decode(errors="replace")
    assert done.returncode == 0, log
    assert not re.findall(r"Overfull \\hbox.*|Float too large.*", log)
    text = subprocess.check_output(["pdftotext", "-layout", "all.pdf", "-"], cwd=odd).decode()
    for name in ("& <c> 100%", "=1+1", "[x]", "a|b", r"\relax", "[U+7F51]"):
        assert name in text
