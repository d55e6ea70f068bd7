import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from matplotlib.text import Text
from sklearn.metrics import confusion_matrix

from mieeg_bench.report import figures
from mieeg_bench.stats.metrics import ACCURACY, KAPPA

pytestmark = pytest.mark.slow

NAMES = ["_first", "a_b & <c> 100%", r"$\x$", "RMF-Net without attention, with longer kernels v2"]
COLOURS = figures.pipeline_colours(NAMES)
A, B, C, D = NAMES
KINDS = ["subjects", "differences", "confusion", "curves", "cost", "ranks", "forest"]


@pytest.fixture(autouse=True)
def styled():
    with figures.house_style():
        yield


def simulated(kind, names, subjects=9, fits=5):
    """Draw one kind of figure from random numbers."""
    rng = np.random.default_rng(0)
    n, colours, title = len(names), figures.pipeline_colours(names), "$Set$ (simulated)"
    scores = pd.DataFrame(rng.uniform(0.4, 0.8, (subjects, n)) + rng.uniform(0, 0.2, n))
    scores.columns = names
    gaps = scores.sub(scores[names[0]], axis=0)
    mean, half = gaps.mean(), 2 * gaps.sem()
    pairs = pd.DataFrame({"difference": mean, "low": mean - half, "high": mean + half})
    pairs["significant"] = mean.abs() > half
    shared = colours, title, ACCURACY
    if kind == "subjects":
        return figures.subjects_figure(scores, *shared, 0.25)
    if kind == "differences":
        return figures.differences_figure(gaps, pairs, *shared, "CSP")
    if kind == "confusion":
        classes = ["left_hand", "right_hand", "feet", "tongue"]
        counts = rng.integers(0, 20, (n, 4, 4)) + 50 * np.eye(4)
        tables = [pd.DataFrame(table, classes, classes) for table in counts]
        return figures.confusion_figure(dict(zip(names, tables, strict=True)), title)
    if kind == "curves":

        def fit():
            loss = np.exp(-np.arange(rng.integers(60, 200)) / rng.uniform(20, 60))
            curves = {"train_loss": loss, "valid_loss": loss + 0.3, "valid_accuracy": 1 - loss}
            return {key: curve.tolist() for key, curve in curves.items()}

        curves = {name: [fit() for _ in range(fits)] for name in names}
        return figures.curves_figure(curves, colours, title)
    if kind == "cost":
        cost = pd.DataFrame({"score": scores.mean()})
        cost[["train_seconds", "latency_ms"]] = 10 ** rng.uniform(-1, 3, (n, 2))
        return figures.cost_figure(cost, *shared)
    if kind == "ranks":
        ranks = scores.rank(axis=1, ascending=False).mean()
        close = np.abs(np.subtract.outer(ranks.to_numpy(), ranks.to_numpy())) < n / 4
        p_values = pd.DataFrame(np.where(close, 0.5, 0.01), names, names)
        return figures.critical_difference_figure(ranks, p_values, colours, title)
    rows = [pairs.assign(dataset=name, pipeline=names) for name in ["BNCI2014_001", "PhysionetMI"]]
    return figures.forest_figure(pd.concat(rows), colours, ACCURACY, "CSP")


def words(figure):
    """Give all of a figure's text, with its line breaks undone."""
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


@pytest.mark.parametrize("kind", KINDS)
def test_any_name_is_shown_whole_and_on_the_page(kind, tmp_path):
    figure = simulated(kind, NAMES)
    figures.save(figure, tmp_path / kind)  # as mathtext, $\x$ would raise
    assert [name for name in NAMES if name not in words(figure)] == []
    pixels = pyplot.imread(tmp_path / f"{kind}.png")
    assert pixels[[0, -1]].min() == pixels[:, [0, -1]].min() == 1  # white all round
    assert figure.get_figwidth() <= 7.2


@pytest.mark.parametrize("kind", KINDS)
def test_one_pipeline_and_one_subject_are_enough(kind):
    assert "Net" in words(simulated(kind, ["Net"], subjects=1, fits=1))


def test_drawing_leaves_no_state_in_matplotlib():
    with matplotlib.rc_context({"font.size": 31, "text.parse_math": True}):
        before = dict(matplotlib.rcParams), pyplot.get_fignums()
        with figures.house_style():
            for kind in KINDS:
                simulated(kind, [A, B], fits=1)
        assert (dict(matplotlib.rcParams), pyplot.get_fignums()) == before


def test_saved_files_are_repeatable_undated_and_truetype(tmp_path):
    for folder in "ab":
        figures.save(simulated("subjects", NAMES), tmp_path / folder / "set.v1")
    first, second = ({p.name: p.read_bytes() for p in (tmp_path / f).iterdir()} for f in "ab")
    assert first == second
    assert set(first) == {"set.v1.png", "set.v1.pdf"}
    assert first["set.v1.png"].startswith(b"\x89PNG")
    assert b"/FontFile2" in first["set.v1.pdf"]
    assert b"Date" not in first["set.v1.pdf"]


@pytest.mark.parametrize(("metric", "scale"), [(ACCURACY, 100), (KAPPA, 1)])
def test_scores_keep_their_order_and_an_unfinished_pipeline_has_no_mean(metric, scale):
    scores = pd.DataFrame({A: [-0.2, np.nan], B: [0.6, 0.9]})
    (axes,) = figures.subjects_figure(scores, COLOURS, "", metric, 0.5).axes
    assert [t.get_text() for t in axes.get_yticklabels()] == [f"{A}\n(1 of 2 subjects)", B]
    _, dots, chance = axes.lines
    assert dots.get_xdata() == pytest.approx([0.6 * scale, 0.9 * scale])
    assert dots.get_color() == COLOURS[B]
    (mean,) = axes.collections[0].get_segments()
    assert mean.mean(axis=0) == pytest.approx([0.75 * scale, 1])
    assert chance.get_xdata()[0] == 0.5 * scale
    assert axes.get_xlim()[0] < -0.2 * scale
    assert ("%" in axes.get_xlabel()) == (scale == 100)


@pytest.mark.parametrize("forest", [False, True])
def test_only_a_significant_difference_is_filled_and_zero_is_in_view(forest):
    pairs = pd.DataFrame(
        {"difference": [0.3, 0.2], "low": [np.nan, 0.15], "high": [np.nan, 0.25]}, index=[C, B]
    ).assign(significant=[False, True], dataset="Set", pipeline=[C, B])
    gaps = pd.DataFrame({C: [0.3, np.nan], B: [0.19, 0.21]})
    (axes,) = (
        figures.forest_figure(pairs, COLOURS, ACCURACY, A)
        if forest
        else figures.differences_figure(gaps, pairs, COLOURS, "", ACCURACY, A)
    ).axes
    missing, hollow, interval, filled, _ = axes.lines[-5:]
    assert interval.get_xdata() == pytest.approx([15, 25])
    assert np.isnan(missing.get_xdata()).all()
    assert [*filled.get_xdata(), *hollow.get_xdata()] == pytest.approx([20, 30])
    assert filled.get_markerfacecolor() != "white" == hollow.get_markerfacecolor()
    assert axes.get_xlim()[0] < 0
    assert axes.get_xlabel() == "Difference from _first: accuracy in percentage points"


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abc")), min_size=2))
def test_confusions_equal_scikit_learns_and_an_absent_class_is_blank(trials):
    true, predicted = zip(*trials, strict=True)
    classes = list("abc")
    counts = pd.DataFrame(confusion_matrix(true, predicted, labels=classes), classes, classes)
    axes = figures.confusion_figure({A: counts[classes[::-1]]}, "").axes[0]
    expected = 100 * confusion_matrix(true, predicted, labels=classes, normalize="true")
    expected[[name not in true for name in classes]] = np.nan
    np.testing.assert_allclose(axes.collections[0].get_array().filled(np.nan), expected)
    assert [text.get_text() == "–" for text in axes.texts] == list(np.isnan(expected).flat)


def test_curves_count_only_running_fits_and_show_how_many_stopped():
    fits = [{"train_loss": loss} for loss in ([9.0], [2.0, None, 1.0], [1.0, 4.0, 2.0])]
    figure = figures.curves_figure({A: fits}, COLOURS, "")
    (axes,) = figure.axes
    assert axes.lines[0].get_xydata().tolist() == [[1, 2], [2, 4], [3, 1.5]]
    shade = axes.collections[-1].get_paths()[0].vertices
    assert shade[shade[:, 1] > 0].min(axis=0) == pytest.approx([1.5, 1 / 3])
    assert "stopped" in words(figure)
    assert "Validation" not in words(figure)
    assert "stopped" not in words(figures.curves_figure({A: fits[1:]}, COLOURS, ""))


def test_a_cost_that_was_not_measured_has_no_panel_and_a_zero_stays_in_view():
    cost = pd.DataFrame({"score": 0.7, "train_seconds": [0, 500]}, index=[A, B])
    cost["latency_ms"] = np.nan
    figure = figures.cost_figure(cost, COLOURS, "", ACCURACY)
    (axes,) = figure.axes
    assert [line.get_xydata().tolist() for line in axes.lines] == [[[0, 70]], [[500, 70]]]
    assert axes.get_xscale() == "linear"


def test_twenty_pipelines_have_their_own_colours():
    names = [f"Net {n}" for n in range(20)]
    cost = pd.DataFrame({"score": np.linspace(0.5, 0.9, 20), "latency_ms": np.nan}, index=names)
    cost["train_seconds"] = np.arange(20.0)
    figure = figures.cost_figure(cost, figures.pipeline_colours(names), "", ACCURACY)
    (axes,) = figure.axes
    assert len({line.get_color() for line in axes.lines}) == 20
    assert len({line.get_marker() for line in axes.lines[:10]}) == 10


def test_a_bar_joins_only_ranks_that_do_not_differ():
    ranks = pd.Series({C: 1.2, B: 1.8, A: 3.0})
    p_values = pd.DataFrame([[1, 0.6, 0.001], [0.6, 1, 0.04], [0.001, 0.04, 1]], *[ranks.index] * 2)
    (axes,) = figures.critical_difference_figure(ranks, p_values, COLOURS, "").axes
    bars = [list(line.get_xdata()) for line in axes.lines if len(set(line.get_ydata())) == 1]
    assert bars == [[1.2, 1.8]]
