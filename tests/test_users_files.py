"""No command loses a user's file, or finished results before there are new ones."""

import os
import shutil
import tarfile
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest
import yaml
from matplotlib.figure import Figure

from mieeg_bench import run_study, train_decoder
from mieeg_bench.core import digests
from mieeg_bench.errors import InputError, RunError
from mieeg_bench.explain import explain_run, removal
from mieeg_bench.explain.saved_models import Analysis
from mieeg_bench.fitting import fold
from mieeg_bench.store import ControlRecord, RunFolder
from tests.fake_runs import results_frame
from tests.quick_runs import TINY, command, contents
from tests.studies import write_study

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick")]
TESTS = Path(__file__).parent
RUN, BOTH = Path("run"), ["TangentSpace", "CSP"]


def put(folder, *names):
    """Add a line to each file, and return what they then hold."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("ab") as file:
            file.write(b"# mine\n")
    return {name: (folder / name).read_bytes() for name in names}


def pipelines_in(table):
    return set(pd.read_csv(table)["pipeline"])


def beside(folder):
    return {name for name in contents(folder) if ".new" in name}


def test_a_report_into_a_papers_folder_touches_none_of_the_paper():
    results_frame({"A": [0.5, 0.7], "B": [0.6, 0.9]}).to_csv("results.csv")
    paper = Path("paper")
    names = "citations.bib", "tables/summary.tex", "figures/forest.pdf", "tables/calibration.csv"
    mine = put(paper, *names, "index.html")
    for _ in range(2):
        said = command("report", "results.csv", "--out", paper)
        assert mine.items() <= contents(paper).items()
        assert beside(paper) == {"citations.new.bib", "tables/summary.new.tex", "index.new.html"}
    assert f"Report: {paper / 'index.new.html'}" in said
    assert r"\toprule" in (paper / "tables/summary.new.tex").read_text("utf-8")


def test_notes_and_edits_in_a_run_outlast_reruns_and_a_changed_study(quick):
    quick()
    mine = put(RUN, "report/notes.md", "report/explain/mine.png", "report/citations.bib")
    for pipelines in (BOTH[:1], BOTH):
        assert "citations.bib was edited" in quick(pipelines=pipelines)
        assert mine.items() <= contents(RUN).items()
    assert beside(RUN) == {"report/citations.new.bib"}
    assert pipelines_in("run/report/tables/summary.csv") == {*BOTH}
    assert "nothing has changed" in command("run", "small.yml", "--out", "run")


@pytest.mark.parametrize("has_run", [False, True])
def test_a_study_file_in_its_own_run_folder_stays(quick, has_run):
    quick() if has_run else RUN.mkdir()
    study = write_study(RUN, **TINY, pipelines=["CSP"]).replace(RUN / "study.yml")
    mine = put(RUN, "study.yml")
    run_study(study, RUN, jobs=0, quiet=True)
    assert mine.items() <= contents(RUN).items()
    assert pipelines_in("run/results.csv") == {"CSP"}
    assert yaml.safe_load((RUN / "study.new.yml").read_bytes())["seeds"] == [2024]


@pytest.fixture
def upgrade(monkeypatch):
    return lambda: monkeypatch.setitem(digests.library_versions(), "mne", "99")


def fail_after_one_fit(patch, error):
    done, run_fold = [], fold.run_fold

    def once(*arguments):
        if done:
            raise error
        done.append(run_fold(*arguments))

    patch.setattr(fold, "run_fold", once)


@pytest.mark.parametrize(
    ("error", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (TypeError, RunError)]
)
def test_finished_results_stand_until_the_run_after_an_upgrade_has_its_own(
    quick, upgrade, monkeypatch, error, raised
):
    quick()
    control = ControlRecord(control="eyes", dataset="x", sees="the first study's")
    RunFolder(RUN).save_controls([control])
    before = contents(RUN)
    upgrade()
    with monkeypatch.context() as patch, pytest.raises(raised):
        fail_after_one_fit(patch, error)
        run_study("small.yml", RUN, jobs=0, quiet=True)
    assert contents(RUN) == before
    assert "--study 2" in command("report", RUN)
    assert contents(RUN)["results.csv"] == before["results.csv"]
    command("report", RUN, "--study", 2)
    assert "1 of 2 folds missing" in (RUN / "study-2/report/index.html").read_text("utf-8")

    assert "1 of 2 fits are done" in quick()
    assert "mne: '99'" in (RUN / "versions.yml").read_text()
    first, second = command("report", RUN, "--study", 0).splitlines()
    assert "2 of 2 fits" in first and second.endswith("(shown)")
    command("report", RUN, "--study", 1, "--out", "earlier")
    for name in ("results.csv", "versions.yml"):
        assert contents(Path("earlier"))[name] == before[name] != contents(RUN)[name]
    assert RunFolder(RUN).read(1).controls == [control]


def test_a_study_that_is_stopped_in_its_controls_keeps_the_earlier_cautions(quick, monkeypatch):
    quick()
    RunFolder(RUN).save_controls([control := ControlRecord(control="eyes", dataset="x", sees="")])
    monkeypatch.setattr("mieeg_bench.jobs.running.CONTROLS", ["eyes"])
    monkeypatch.setattr("mieeg_bench.jobs.running.run_control", Mock(side_effect=KeyboardInterrupt))
    quick(pipelines=BOTH)
    assert RunFolder(RUN).read().controls == [control]


@pytest.mark.parametrize("damaged", [False, True])
def test_results_with_a_gap_stand_while_the_next_study_has_fewer(quick, monkeypatch, damaged):
    with monkeypatch.context() as patch, pytest.raises(RunError):
        fail_after_one_fit(patch, TypeError)
        quick()
    monkeypatch.setattr(fold, "run_fold", Mock(side_effect=KeyboardInterrupt))
    quick(seeds=[5])
    if damaged:
        (RUN / "store/exported").write_text("")
    assert "earlier results stand" in command("report", RUN)
    assert len(pd.read_csv("run/results.csv")) == 1


def test_a_table_that_excel_has_open_is_replaced_once_it_is_closed(quick, monkeypatch):
    quick()
    replace = Path.replace

    def as_on_windows(path, target):
        if target == RUN.resolve() / "results.csv":
            raise PermissionError(13, "Access is denied")
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", as_on_windows)
        assert "results.csv is open in another program" in quick(pipelines=BOTH)
    assert pipelines_in("run/results.new.csv") == {*BOTH} != pipelines_in("run/results.csv")
    run_study("small.yml", RUN, jobs=0, quiet=True)
    assert (pipelines_in("run/results.csv"), beside(RUN)) == ({*BOTH}, set())


def test_explaining_again_keeps_edits_and_another_study_drops_the_rest(quick, monkeypatch):
    def analyses(_):
        yield Analysis("removal", "A caption.", pd.DataFrame({"loss": [1]}), Figure((1, 1)))

    monkeypatch.setattr(removal, "analyses", analyses)
    quick()
    explain_run(RunFolder(RUN).read())
    mine = put(folder := RUN / "report/explain", "notes.txt", "1-removal.png")
    assert "A caption." in explain_run(RunFolder(RUN).read()).read_text("utf-8")
    assert beside(folder) == {"1-removal.new.png"}
    quick(name="renamed")
    assert "A caption." in (RUN / "report/index.html").read_text("utf-8")
    quick(pipelines=["CSP"])
    assert {name: c for name, c in contents(folder).items() if name[0] != "."} == mine
    assert "A caption." not in (RUN / "report/index.html").read_text("utf-8")


def test_predictions_replace_only_unedited_predictions(monkeypatch):
    stored = TESTS / "decoder" / "format-1"
    predict = "predict", stored / "steps", stored / "recording.edf", "--out"
    command(*predict, "p.csv")
    command(*predict, "p.csv", stored / "recording.edf")
    assert "recording" in pd.read_csv("p.csv")
    mine = put(Path(), "p.csv", "labels.csv")
    monkeypatch.delattr("mieeg_bench.decoder.predicting.load_decoder")  # it is refused before that
    for name in mine:
        with pytest.raises(InputError, match="Choose another name"):
            command(*predict, name)
    assert mine.items() <= contents(Path()).items()


@pytest.mark.parametrize("edited", ["MLmodel", "decoder.json"])
def test_a_model_with_or_without_a_ledger_is_replaced_only_while_unedited(edited):
    study = write_study(".", **TINY)
    model = shutil.copytree(TESTS / "decoder/format-1/steps", Path("model"))
    for _ in range(2):
        original = (model / edited).read_bytes()
        (model / edited).write_bytes(original.replace(b"offset", b"offset_", 1) + b"  ")
        with pytest.raises(InputError, match=f"would delete {edited}"):
            train_decoder(study, "TangentSpace", model, quiet=True)
        (model / edited).write_bytes(original)
        train_decoder(study, "TangentSpace", model, quiet=True)


@pytest.fixture
def without_ledger():
    """A run with a report and analyses, as release 074130a left it. Never write it again."""
    with tarfile.open(TESTS / "store" / "without-ledger.tar.gz") as archive:
        archive.extractall(filter="data")


@pytest.mark.parametrize("copied", [False, True])
def test_an_unedited_run_without_a_ledger_is_replaced_as_any_other(quick, without_ledger, copied):
    for path in RUN.rglob("*") if copied else ():
        os.utime(path)
    quick(pipelines=BOTH)
    assert beside(RUN) == set()
    assert pipelines_in("run/results.csv") == pipelines_in("run/report/tables/cost.csv") == {*BOTH}
    assert not [*RUN.glob("report/figures/*"), *RUN.glob("report/explain")]
    assert len(RunFolder(RUN).read(1).results) == 2


def test_a_run_without_a_ledger_keeps_its_analyses_and_every_edit(quick, without_ledger):
    edited = ["results.csv", "study.yml", "report/citations.bib", "report/tables/summary.tex"]
    others = "report/notes.md", "report/figures/forest.pdf", "report/figures/cost.pdf"
    mine = put(RUN, *edited, *others, "report/explain/1-removal.csv")
    command("report", RUN)
    assert 'id="explanations"' in (RUN / "report/index.html").read_text("utf-8")
    quick(pipelines=BOTH)
    assert mine.items() <= contents(RUN).items()
    assert {name.replace(".new", "") for name in beside(RUN)} == {*edited}


def test_an_edit_that_a_copy_has_hidden_is_in_the_archive(quick, without_ledger):
    mine = put(RUN / "report", "tables/summary.tex")
    for path in RUN.rglob("*"):
        os.utime(path, (2e9, 2e9))
    assert ".mieeg-bench-backup.zip" in quick()
    shutil.unpack_archive(RUN / "report/.mieeg-bench-backup.zip", "backup")
    assert mine.items() <= contents(Path("backup")).items()
