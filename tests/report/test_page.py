import base64
import re
from xml.etree import ElementTree

import matplotlib
import matplotlib.pyplot as plt
import pandas as pd
import pytest

from mieeg_bench.report import figures, summarize, write_report
from mieeg_bench.report.tables import subject_scores
from tests.fake_runs import fake_run


def page_of(path, **study):
    return write_report(fake_run(path, **study)).read_text(encoding="utf-8")


def figure_text(page):
    svg = base64.b64decode(re.search(r'base64,([^"]+)', page)[1])
    return [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_the_page_shows_percent_and_the_csv_holds_fractions(tmp_path):
    page = page_of(tmp_path, hits=lambda entry, _: 14 + entry.fold)
    assert '75.0 <span class="spread">± 5.0<' in page
    assert '0.500 <span class="spread">± 0.100<' in page
    table = pd.read_csv(tmp_path / "report" / "tables" / "summary.csv")
    assert list(table["pipeline"]) == ["Net", "CSP"]
    assert list(table["accuracy"]) == pytest.approx([0.75, 0.75])


def test_the_page_states_the_protocol_and_needs_no_other_file(tmp_path):
    page = page_of(tmp_path, seeds=(7, 8))
    for fact in ("Toy", "Cross-subject", "4–40 Hz", "0 to 4 s", "C3, Cz, C4", "Seeds 7, 8"):
        assert fact in page
    assert set(re.findall(r'(?:src|href)="(.{5})', page)) == {"data:"}


@pytest.mark.parametrize("simulated", [True, False])
def test_page_and_figure_say_simulated_exactly_when_the_data_are(tmp_path, simulated):
    page = page_of(tmp_path, simulated=simulated)
    assert ("simulated" in page) == simulated
    assert any("simulated" in text for text in figure_text(page)) == simulated


@pytest.mark.parametrize(
    ("band", "simulated", "warned"),
    [((0.5, 40), False, True), (None, False, True), ((4, 40), False, False), (None, True, False)],
)
def test_real_data_under_4_hz_come_with_a_word_on_eye_movement(tmp_path, band, simulated, warned):
    assert ("eye movement" in page_of(tmp_path, band=band, simulated=simulated)) == warned


@pytest.mark.filterwarnings("error:Glyph")
def test_names_stay_text(tmp_path):
    names = ("<script>a & b</script>", r"$\nonsense^$", "=1+1", "_网络")
    page = page_of(tmp_path, name="<script>", pipelines=names)
    assert "<script>" not in page
    assert set(names) <= set(figure_text(page))
    assert "'=1+1" in (tmp_path / "report/tables/summary.csv").read_text(encoding="utf-8")


def test_a_missing_fold_is_shown_as_a_gap(tmp_path):
    page = page_of(tmp_path, skip=lambda entry: (entry.pipeline, entry.fold) == ("Net", 0))
    assert "1 of 3 folds missing" in page
    assert figure_text(page).count("(incomplete)") == 1


def test_a_run_without_a_finished_fold_gives_a_page(tmp_path):
    run = fake_run(tmp_path / "run", skip=lambda entry: True)
    page = write_report(run, tmp_path / "elsewhere")
    assert page == tmp_path / "elsewhere" / "index.html"
    assert "6 of 6 folds are missing" in page.read_text(encoding="utf-8")


def test_one_subject_has_no_spread(tmp_path):
    assert "±" not in page_of(tmp_path, sessions=(1,))


def test_the_report_neither_uses_nor_changes_matplotlibs_state(tmp_path):
    plain = page_of(tmp_path)
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        before = matplotlib.rcParams.copy(), plt.get_fignums()
        assert page_of(tmp_path) == plain
        assert (matplotlib.rcParams.copy(), plt.get_fignums()) == before


def test_each_dot_is_a_subjects_accuracy_in_its_pipelines_row_and_colour(tmp_path):
    run = fake_run(tmp_path, hits=lambda e, _: 11 + e.fold + 5 * (e.pipeline == "CSP"))
    colours = figures.pipeline_colours(["Net", "CSP"])
    (axes,) = figures.subjects_figure(
        run.manifest.datasets[0], subject_scores(run), summarize(run), colours
    ).axes
    dots = axes.collections[0]
    labels = [label.get_text() for label in axes.get_yticklabels()]
    rows = [labels[round(y)] for _, y in dots.get_offsets()]
    assert rows == ["Net"] * 3 + ["CSP"] * 3
    assert list(dots.get_offsets()[:, 0]) == pytest.approx([55, 60, 65, 80, 85, 90])
    assert [tuple(c[:3]) for c in dots.get_facecolors()] == [colours[row] for row in rows]


def test_twenty_pipelines_get_twenty_colours():
    assert len(set(figures.pipeline_colours(list(map(str, range(20)))).values())) == 20
