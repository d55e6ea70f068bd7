import re

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

from mieeg_bench.errors import InputError
from mieeg_bench.report import summarize, write_report
from mieeg_bench.report.formats import Bold
from mieeg_bench.report.methods import methods
from mieeg_bench.report.overall import rank_over_datasets
from mieeg_bench.report.page import Report
from mieeg_bench.report.results_file import from_file, from_frame
from mieeg_bench.report.runs import from_runs
from mieeg_bench.report.sections.subjects import subjects_section
from mieeg_bench.report.terminal import score_table
from tests.fake_runs import fake_run, results_frame
from tests.labelled_runs import (
    fitted_to_noise,
    guessing,
    judge,
    knowing,
    labelled_run,
    majority,
    session,
)
from tests.reports import NAMES, analysis_of, draw_only, findings_of, marks_of, table_of

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    draw_only(monkeypatch)


@pytest.fixture(scope="module")
def unequal(tmp_path_factory):
    """Noise, with classes of 40 to 10."""
    decoders = {"CSP": guessing, "Vote": majority}
    return labelled_run(tmp_path_factory.mktemp("unequal"), [session(40, 10)], decoders)


def assert_nothing_is_crowned(comparison):
    grids = table_of(comparison, "summary").grids
    cells = [cell for grid in grids for row in grid.rows for cell in row]
    assert not [cell for cell in cells if isinstance(cell, Bold) or re.search("[↑↓]", cell)]
    assert not re.search(r"(?<!Nobody) leads?:|is settled", findings_of(comparison))
    assert not analysis_of(comparison).pairs["significant"].any()


def test_unequal_classes_are_compared_by_balanced_accuracy_and_one_class_is_named(unequal):
    text = findings_of(comparison := from_runs([unequal]))
    assert "Chance is 50.0 %" in text
    assert "largest class has an accuracy of 80.0 %" in text
    assert "compared by balanced accuracy" in text
    assert "gives one class (Vote)" in text
    assert "not above chance (CSP)" in text
    columns = ["metric", "metric_chance", "chance", "beats_chance", "one_class"]
    assert list(summarize(unequal).set_index("pipeline").loc["Vote", columns]) == [
        "balanced_accuracy",
        0.5,
        0.8,
        False,
        True,
    ]
    figure = subjects_section(analysis_of(comparison)).figures["subjects"].draw()
    assert figure.axes[0].lines[-1].get_xdata()[0] == 50


@pytest.mark.parametrize("reference", ["CSP", "Vote"])
def test_a_chosen_accuracy_has_its_own_chance_and_crowns_no_majority_vote(unequal, reference):
    comparison = from_runs([unequal], "accuracy", reference)
    assert analysis_of(comparison).pairs["p_holm"][0] < 0.01
    assert "Chance is 80.0 %" in findings_of(comparison)
    assert "not settle" not in findings_of(comparison)
    assert_nothing_is_crowned(comparison)


def test_a_decoder_is_crowned_over_a_majority_vote_that_scores_higher(tmp_path):
    run = labelled_run(tmp_path, [session(40, 10)], {"Vote": majority, "Net": knowing(0.5)})
    assert "Net leads: a mean balanced accuracy of" in findings_of(from_runs([run]))
    assert marks_of(from_runs([run]))["Net"] == "higher"
    (_, net, *_), (_, vote, *_) = table_of(from_runs([run], "f1"), "summary").grids[0].rows
    assert (isinstance(vote, Bold), isinstance(net, Bold)) == (False, True)


def test_sessions_with_opposite_majorities_have_a_chance_of_80_percent(tmp_path):
    run = labelled_run(tmp_path, [session(32, 8), session(8, 32)], {"Vote": majority}, [1, 2])
    assert from_runs([run]).metric.name == "balanced_accuracy"
    table = table_of(from_runs([run], "accuracy"), "subjects").data
    assert table[["accuracy", "chance"]].values.tolist() == [[0.8, 0.8]] * 2
    assert table["chance_threshold"].between(0.875, 0.9).all()


def test_a_runs_results_file_gives_no_other_threshold_and_crowns_nothing(unequal):
    unequal.export()
    for metric in (None, "accuracy"):
        comparison = from_file(unequal.folder.path / "results.csv", metric, None)
        assert comparison.metric.name == (metric or "balanced_accuracy")
        assert table_of(comparison, "subjects").data["chance_threshold"].isna().all()
        assert ("Chance cannot be known" if metric else "Chance is 50.0 %") in findings_of(
            comparison
        )
        assert_nothing_is_crowned(comparison)


@pytest.mark.parametrize(
    ("metric", "words"),
    [(None, "cannot be known"), ("accuracy", "cannot be known"), ("roc_auc", "Chance is 50.0 %")],
)
def test_moabbs_table_gets_only_the_chance_that_it_can_tell(metric, words):
    facts = {"n_classes": 2, "samples": 50, "evaluation": "WithinSession"}
    frame = results_frame({"A": [0.8, 0.9], "B": [0.5, 0.56]}, **facts)
    comparison = from_frame(frame, metric, None)
    assert words in findings_of(comparison)
    assert "not above chance (B)" in findings_of(comparison)
    assert [row[-1] for row in table_of(comparison, "summary").grids[0].rows] == ["–", "no"]
    assert table_of(comparison, "subjects").data["chance_threshold"].isna().all()


def test_a_table_of_five_guessers_rarely_crowns_the_luckiest():
    facts = {"n_classes": 2, "samples": 50, "evaluation": "WithinSession"}
    tables = np.random.default_rng(0).binomial(50, 0.5, (400, 5, 8)) / 50
    luckiest = tables[np.argsort(tables.mean(2).max(1))[-20]]  # one table in twenty is luckier
    frame = results_frame(dict(zip("ABCDE", luckiest, strict=True)), **facts)
    assert_nothing_is_crowned(from_frame(frame, None, None))
    frame.loc[frame["pipeline"] == "E", "score"] = 0.62
    assert "E leads" in findings_of(from_frame(frame, None, None))


def test_no_pipeline_at_chance_has_the_best_rank_over_datasets(tmp_path):
    def comparison(folder, **third):
        decoders = {"Vote": majority, "CSP": guessing} | third
        runs = [labelled_run(folder / c, [session(30, 20)], decoders, [1, 2], c) for c in "AB"]
        return from_runs(runs, "accuracy")

    assert "Nobody leads" in Report(comparison(tmp_path / "noise", Net=guessing)).findings
    ranks = rank_over_datasets(comparison(tmp_path / "signal", Net=knowing(0.8))).ranks
    assert ranks.to_dict() == {"Vote": 2.5, "CSP": 2.5, "Net": 1}


def test_a_control_that_fails_in_any_pooled_run_reaches_the_page_and_every_table(tmp_path):
    decoders = {"CSP": knowing(0.5), "Net": knowing(0.9)}
    clean = labelled_run(tmp_path / "a", [session(10, 10)], decoders, [1, 2, 3], failed=[])
    faulty = labelled_run(tmp_path / "b", [session(10, 10)], decoders, [4, 5], failed=["eyes"])
    assert "eyes, before_cue and shuffled stayed at chance" in methods(from_runs([clean]))
    assert set(table_of(from_runs([clean]), "summary").data["failed_controls"]) == {""}
    for number, runs in enumerate(([clean, faulty], [faulty, clean])):
        page = write_report(runs, out := tmp_path / str(number)).read_text("utf-8")
        assert "failed control (eyes)" in page.partition('id="contents"')[0]
        assert "beats chance in the run b" in page.partition('id="cautions"')[2]
        assert "The control eyes failed" in page.partition('id="methods"')[2]
        for name in NAMES:
            assert (pd.read_csv(out / f"tables/{name}.csv")["failed_controls"] == "eyes").all()
            for kind in ("md", "tex", "html"):
                assert "failed control: eyes" in (out / f"tables/{name}.{kind}").read_text("utf-8")


@pytest.mark.filterwarnings("ignore:The 'future.infer_string' option")
def test_the_page_is_written_where_text_columns_are_objects_as_in_pandas_2(tmp_path):
    with pd.option_context("future.infer_string", False):
        run = fake_run(tmp_path, pipelines=("A", "B", "C"))
        assert "Exploratory pairs" in write_report(run).read_text("utf-8")


def test_the_page_shows_warnings_about_the_data_as_text(tmp_path):
    run = fake_run(tmp_path)
    run.manifest.datasets[0].warnings = ["<FDI> is left out."]
    assert "&lt;FDI&gt; is left out." in write_report(run).read_text("utf-8")


@pytest.mark.parametrize(
    ("kind", "optimizer", "words"),
    [
        ("causal", "adamw", "saw no sample after the trial's end.* with AdamW "),
        ("iir", "adam", "Recordings were filtered with a zero-phase Butterworth.* with Adam "),
        ("fir", "Adam", "Hamming-window FIR.* with Adam "),
    ],
)
def test_the_methods_name_the_filter_and_the_optimizer(tmp_path, kind, optimizer, words):
    run = fake_run(tmp_path)
    run.manifest.study.trials.filter = kind
    settings = {"max_epochs": 3, "validation": 0, "batch_size": 8}
    run.manifest.pipelines[0].steps[-1]["parameters"] |= settings | {"solver": optimizer}
    assert re.search(words, methods(from_runs([run])))


def test_the_terminal_states_chance_and_names_who_gives_one_class(unequal):
    with (console := Console(width=200, markup=False)).capture() as printed:
        console.print(score_table(from_runs([unequal]).datasets[0]))
    text = " ".join(printed.get().split())
    assert "Pipeline ┃ Balanced accuracy (%) ┃ Accuracy (%) ┃" in text
    assert "Vote (gives one class) │ 50.0 │ 80.0 │ 0.000 │" in text
    assert "CSP (not above chance)" in text
    assert re.search(r"Chance is 50.0\s%", text)


def test_drift_does_not_beat_chance_across_sessions_of_blocks():
    labels = np.tile(np.repeat(["c0", "c1", "c0", "c1"], 15), 2)
    trials = pd.DataFrame({"label": labels, "fold": np.repeat([0, 1], 60), "trial": range(120)})
    trials = trials.assign(subject="1", session=trials["fold"].astype(str))
    guesses = fitted_to_noise(trials, np.logical_not, 60, 6, np.random.default_rng(0), drift=1)
    verdicts = pd.concat(judge(trials, {"a": own}, "leave one session out") for own in guesses)
    assert verdicts["beats_chance"].mean() <= 0.05


def test_a_run_that_states_no_solver_is_pooled_with_one_that_states_adam(tmp_path):
    old, new = fake_run(tmp_path / "old"), fake_run(tmp_path / "new")
    settings = new.manifest.pipelines[0].steps[-1]["parameters"]
    settings["solver"] = "adam"
    assert from_runs([old, new]).pipelines == from_runs([old]).pipelines
    settings["solver"] = "adamw"
    with pytest.raises(InputError, match="other settings"):
        from_runs([old, new])
