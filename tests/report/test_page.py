import os
import re
import shutil
import subprocess
from base64 import b64decode
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from mieeg_bench.datasets import DATASETS
from mieeg_bench.report import figures, write_report
from mieeg_bench.report.citing import entries
from mieeg_bench.report.formats import Grid, as_latex
from mieeg_bench.study.files import shipped
from tests import browser
from tests.fake_runs import fake_run, results_frame
from tests.reports import NAMES, draw_only
from tests.studies import fit_only

pytestmark = pytest.mark.slow

ODD = ("a_b & <c> 100%", "=1+1", "[x]", "a|b", "*", r"\relax", "Übung", r"$\no^$", "<script>网")


@pytest.fixture
def page_of(tmp_path, monkeypatch):
    """Give a run's page without the datasets' figures."""
    draw_only(monkeypatch, "critical-difference", "forest")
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


def test_the_page_of_one_dataset_offers_the_main_table(tmp_path, page_of):
    (encoded,) = re.findall(r'download="main-1.tex" href="[^,]*,([^"]*)"', page_of())
    assert b64decode(encoded) == (tmp_path / "report" / "tables" / "main.tex").read_bytes()


def test_a_studys_note_stands_under_the_title_as_text(tmp_path, monkeypatch):
    draw_only(monkeypatch)
    keys = {"note": "By <b>us</b>", "evaluation": {"name": "CrossSubject", "test_subjects": [1]}}
    page = write_report(fit_only(tmp_path, **keys)).read_text("utf-8")
    assert re.search(r"</h1>\s*<p>By &lt;b&gt;us&lt;/b&gt;</p>", page)
    assert "3 subjects and 72 trials" in page
    assert "The scores are of 24 trials." in page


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
        ({"sessions": (1,), "pipelines": ("CSP",), "hits": lambda *_: 18}, "CSP stands alone"),
    ],
)
def test_an_unfinished_or_tiny_run_gives_a_page(tmp_path, study, words):
    page = write_report(fake_run(tmp_path / "run", **study), tmp_path / "elsewhere")
    assert page == tmp_path / "elsewhere" / "index.html"
    assert words in page.read_text("utf-8")
    assert not re.search(r"\bnan\b", re.sub(r'base64,[^"]+', "", page.read_text("utf-8")))


def test_one_subject_has_no_interval_and_no_test(page_of):
    page = page_of(sessions=(1,), hits=lambda entry, _: 15)
    assert "75.0 [" not in page.partition('id="each-person"')[0]  # which is over trials
    assert "too few subjects" in page


def test_several_datasets_get_ranks_and_a_forest_plot(tmp_path, page_of):
    scores = {"A": [0.5, 0.6, 0.7], "B": [0.6, 0.8, 0.7], "C": [0.9, 0.8, 0.9]}
    frame = pd.concat([results_frame(scores, name) for name in ("One", "Two")])
    text = write_report(frame, tmp_path).read_text("utf-8")
    assert "<b>C leads:</b> a mean rank of 1.00" in text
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
    assert set(
        re.findall(r'(?:src|href)="(?!#)(.{5})', (odd / "index.html").read_text("utf-8"))
    ) == {"data:"}
    with browser.page() as page:
        for name in ("tables/summary.html", "index.html"):
            page.goto((odd / name).as_uri())
            cells = page.locator("table").first.locator("td:first-child")
            assert sorted(cells.all_inner_texts()) == sorted(ODD)
            assert not any("网" in code for code in page.locator("script").all_text_contents())
            assert page.locator("script").count() == (name == "index.html")  # the page's own
        assert page.evaluate("[...document.images].filter(i => i.naturalWidth).length") == 8
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_names_stay_text_in_csv_and_markdown(odd):
    names = pd.read_csv(odd / "tables/summary.csv")["pipeline"]
    assert sorted(names) == sorted(name.replace("=", "'=") for name in ODD)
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


@pytest.fixture(scope="module")
def pages(odd, tmp_path_factory):
    """One with many long names, one with two datasets, and one with a missing fold."""
    two, gap = (tmp_path_factory.mktemp(name) for name in ("two", "gap"))
    scores = {"A": [0.5, 0.6] * 6, "B": [0.6, 0.8] * 6, "C": [0.9, 0.8] * 6}
    frame = pd.concat([results_frame(scores, name) for name in ("One", "Two")]).iloc[::-1]
    unfinished = fake_run(gap, skip=lambda entry: (entry.pipeline, entry.fold) == ("Net", 0))
    return [odd / "index.html", write_report(frame, two), write_report(unfinished)]


ON_TOP = """cell => {
    const box = cell.getBoundingClientRect();
    return document.elementFromPoint(box.left + box.width / 2, box.top + box.height / 2) === cell;
}"""
FITS = "document.documentElement.scrollWidth <= innerWidth"


@pytest.mark.parametrize("width", [390, 1300])
def test_a_reader_downloads_and_enlarges_and_sees_a_score_beside_its_subject(
    pages, width, tmp_path
):
    with browser.page(width) as page:
        for path in pages:
            page.goto(Path(shutil.copy(path, tmp_path / "alone.html")).as_uri())
            page.locator("#contents").get_by_role("link", name="Subjects").last.click()
            section = page.locator("section[id^=dataset]").last
            section.get_by_text("Each subject's scores").click()
            block = section.locator("details[open] .table").first
            with page.expect_download() as download:
                block.get_by_role("link", name="CSV").click()
            saved = pd.read_csv(download.value.path())
            stored = pd.read_csv(path.parent / "tables" / "subjects.csv")
            pd.testing.assert_frame_equal(saved, stored.tail(len(saved)).reset_index(drop=True))
            assert saved["subject"].is_monotonic_increasing
            with page.expect_download() as download:
                block.get_by_role("link", name="LaTeX").click()
            latex = download.value.path().read_text("utf-8")
            assert latex in (path.parent / "tables" / "subjects.tex").read_text("utf-8")
            assert f"{{tab:{download.value.suggested_filename.removesuffix('.tex')}}}" in latex

            name, score = (block.locator("tbody tr").last.locator("td").nth(n) for n in (0, -1))
            score.evaluate("cell => cell.scrollIntoView({block: 'center', inline: 'end'})")
            assert name.evaluate(ON_TOP) and score.evaluate(ON_TOP)
            last = saved.iloc[-1]
            assert (name.inner_text(), score.inner_text()) == (
                str(last["subject"]),
                f"{100 * last.iloc[3]:.1f}",
            )

            figure = section.locator("figure").first
            with page.expect_download() as download:
                figure.get_by_role("link", name="PDF").click()
            name = download.value.suggested_filename
            assert (
                download.value.path().read_bytes() == (path.parent / "figures" / name).read_bytes()
            )
            assert page.evaluate(FITS)
            before = figure.locator("img").bounding_box()["width"]
            figure.locator("img").click()
            assert figure.locator("img").bounding_box()["width"] > 1.5 * before
            page.keyboard.press("Escape")
            assert figure.locator("img").bounding_box()["width"] == before


def test_nothing_is_cut_off_on_a4(pages):
    with browser.page(718) as page:  # less margins of 1 cm
        page.emulate_media(media="print")
        page.goto(pages[0].as_uri())
        assert page.get_by_role("cell", name="10", exact=True).first.is_visible()
        assert page.evaluate(FITS)


def test_every_latex_table_has_a_label_of_its_own(odd):
    text = "".join(file.read_text("utf-8") for file in odd.glob("tables/*.tex"))
    labels = re.findall(r"\\label\{(.*)\}", text)
    assert len(set(labels)) == len(labels) == text.count(r"\caption") - text.count("{Continued.}")


def test_every_shipped_pipeline_and_real_dataset_has_a_citation():
    cited = set().union(*(names for names, _ in entries()))
    assert {*shipped("pipelines"), *DATASETS} - cited == {"Simulated"}
