"""The worked examples run as they are written, and the manual's links lead somewhere."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient
from typer.testing import CliRunner

from docs import write_api
from mieeg_bench.cli import app
from mieeg_bench.decoder.folder import read_card
from tests.lsl_session import in_namespace
from tests.reports import draw_only

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "docs" / "examples"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
PUBLIC_SUBJECTS = [1, 2, 3, 4, 5, 6, 7, 8]  # where no score is checked, fewer do


@pytest.fixture
def follow(real_data, tmp_path, monkeypatch):
    """The lab's files are those of two PhysioNet subjects whom no example trains on."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MNE_DATA", str(real_data))
    Path("data").mkdir()
    for subject, source in enumerate(("S015", "S010"), start=1):
        for run, number in enumerate(("04", "08", "12"), start=1):
            (file,) = real_data.glob(f"**/{source}R{number}.edf")
            shutil.copy(file, f"data/sub-0{subject}_run-{run}.edf")

    def follow(name, subjects=PUBLIC_SUBJECTS):
        page, live = (EXAMPLES / f"{name}.md").read_text(encoding="utf-8"), []
        for kind, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
            if kind != "sh":
                shorter = "training: {max_epochs: 4}\n" * (kind == "yaml")
                block = block.replace(str(PUBLIC_SUBJECTS), str(subjects))
                Path(block.split()[1]).write_text(block + shorter, encoding="utf-8")
                continue
            for _, *arguments in map(shlex.split, block.splitlines()):
                if arguments[0] == "live":
                    live = arguments
                    continue
                arguments += ["--jobs", "1"] * (arguments[0] == "run")
                CliRunner().invoke(app, arguments, catch_exceptions=False)
        for path in re.findall(r"`((?:runs|seen)/\S+|\w+\.csv)`", page):
            assert Path(path).is_file()
        return live

    return follow


def table(run, name):
    return pd.read_csv(f"runs/{run}/report/tables/{name}.csv")


@pytest.mark.slow
def test_a_first_comparison(follow):
    follow("first-comparison")
    summary = table("first", "summary").set_index("pipeline")
    assert sorted(summary.index) == ["CSP", "EEGNet", "TangentSpace"]
    assert summary.loc["TangentSpace", "beats_chance"]


@pytest.mark.slow
def test_my_own_network(follow):
    follow("own-network", subjects=[1, 2, 3, 4])
    ablations = table("mine", "ablations")[["pipeline_a", "pipeline_b"]]
    assert ["Mine without logarithm", "Mine"] in ablations.to_numpy().tolist()
    assert set(table("mine", "sweeps")["value"].astype(str)) == {"4", "12"}


@pytest.mark.slow
def test_a_domain_adversarial_network(follow, monkeypatch):
    draw_only(monkeypatch)
    follow("adversarial", subjects=[1, 2])
    assert len(Path("adversarial.py").read_text(encoding="utf-8").splitlines()) < 40
    assert table("adversarial", "summary")["test_access"].tolist() == ["unlabelled"] * 3
    assert table("adversarial", "cost")["adapt_seconds"].notna().tolist() == [False, False, True]


@pytest.mark.slow
def test_my_labs_files(follow):
    follow("own-files")
    assert table("lab", "people")["n_trials"].tolist() == [45] * 4


@pytest.mark.slow
def test_from_public_data_to_my_lab(follow):
    follow("public-to-lab", subjects=[1, 2])
    assert table("transfer", "summary")["trained_on"].str.contains("PhysionetLeftRight").all()
    assert set(table("transfer", "calibration")["n"]) == {0, 20}
    assert len(pd.read_csv("predictions.csv")) == 30


@pytest.mark.slow
def test_decoding_live(follow):
    command = follow("live")
    assert table("online", "online")["balanced_accuracy"].item() > 1 / 3
    expected = pd.read_csv("decisions.csv").filter(like="p_")
    found = in_namespace(ROOT / "tests" / "lsl_command.py", "data/sub-01_run-3.edf", 40, *command)
    if found is None:
        pytest.skip("this system gives no network namespace")
    assert found["exit_code"] == 0
    assert found["probabilities"] == pytest.approx(expected.to_numpy()[:40], abs=1e-5)


@pytest.mark.slow
def test_from_public_data_to_a_game(follow):
    follow("person-to-onnx", subjects=[1, 2])
    assert read_card("mine").personal.n_trials == 30
    game = runpy.run_path("game.py")
    assert game["about"]["classes"] == ["left_hand", "rest", "right_hand"]
    assert game["probabilities"].sum() == pytest.approx(1, abs=1e-5)


@pytest.mark.slow
def test_the_notebook_runs_from_top_to_bottom(tmp_path):
    notebook = nbformat.read(EXAMPLES / "notebook.ipynb", 4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    results = pd.read_csv(tmp_path / "runs" / "notebook" / "results.csv")
    accuracy = results.groupby("pipeline")["accuracy"].mean()
    assert sorted(accuracy.index) == ["BandPower", "MDM", "TangentSpace"]
    assert accuracy.min() > 0.65
    outputs = [own for cell in notebook.cells for own in cell.get("outputs", ())]
    assert sum("image/png" in own.get("data", ()) for own in outputs) == 1


def test_the_api_reference_is_that_of_the_docstrings():
    assert write_api.PAGE.read_text(encoding="utf-8") == write_api.page()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_file_and_a_heading(page):
    for link in re.findall(r'(?:\]\(|src=")(?!http)([^)"]+)', page.read_text(encoding="utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
