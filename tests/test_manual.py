"""The worked examples run as they are written, and the manual is short and its YAML valid.

`make docs` checks the links within the manual.
"""

import re
import runpy
import shlex
import shutil
from inspect import signature
from pathlib import Path
from textwrap import dedent

import nbformat
import pandas as pd
import pytest
import yaml
from nbclient import NotebookClient
from typer.testing import CliRunner

from mieeg_bench import get_pipeline, paradigms
from mieeg_bench.cli import app
from mieeg_bench.core.yaml_files import read_yaml
from mieeg_bench.datasets import find_dataset
from mieeg_bench.decoder.folder import read_card
from mieeg_bench.errors import InputError
from mieeg_bench.execution.slurm import SlurmSettings
from mieeg_bench.study import Study
from mieeg_bench.study.pipelines import resolve_pipelines
from mieeg_bench.study.sweep import sweep_changes
from mieeg_bench.study.variants import with_inherited
from tests.lsl_session import in_namespace
from tests.reports import draw_only

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "docs" / "examples"
MANUAL = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [ROOT / "README.md", *MANUAL]
FENCE = re.compile(r"```(?P<language>.*)\n(?P<code>(?s:.*?))^ *```", re.MULTILINE)
BLOCKS = {
    f"{page.relative_to(ROOT)}-{number}": block
    for page in PAGES
    for number, block in enumerate(FENCE.finditer(page.read_text(encoding="utf-8")), start=1)
}
LEAST_STUDY = {
    "datasets": "[Simulated, PhysionetLeftRight]",
    "evaluation": "CrossSubject",
    "pipelines": "[TangentSpace]",
}
OWN = re.compile(r"[a-z]\.[A-Za-z]")  # a reader's file or class, as svm.yml or my_losses.Focal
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


def test_the_manual_is_short_enough_to_be_finished():
    pages = [page for page in MANUAL if page.name != "api.md"]
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in pages) <= 24_000


@pytest.mark.parametrize("name", ["README.md", "CHANGELOG.md"])
def test_links_outside_the_site_lead_to_a_file_and_a_heading(name):
    page = ROOT / name
    for link in re.findall(r'(?:\]\(|src=")(?!http)([^)"]+)', page.read_text(encoding="utf-8")):
        file, _, anchor = link.partition("#")
        target = ROOT / file if file else page
        assert target.exists(), link
        if anchor:
            prose = FENCE.sub("", target.read_text(encoding="utf-8"))
            headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_no_yaml_escapes_the_check_in_another_kind_of_block():
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert 2 * len(BLOCKS) == text.count("```") + text.count("~~~")
    for name, block in BLOCKS.items():
        if block["language"] not in ("python", "yaml"):
            assert not re.search(r"^[ -]*[a-z_.]+:\s", block["code"], re.MULTILINE), name


def check_yaml(block, folder):
    """Check a block as the kind of file that it is. One of no other kind must be a study's keys."""
    path, content = folder / "block.yml", yaml.safe_load(block)
    path.write_text(block, encoding="utf-8")
    if block.startswith("# slurm"):
        read_yaml(path, SlurmSettings)
    elif "pipeline" in content:
        get_pipeline(str(path))
    elif set(content) <= set(paradigms.__all__):
        for name, settings in content.items():
            getattr(paradigms, name)(**settings)
    else:
        lacking = [f"{key}: {value}\n" for key, value in LEAST_STUDY.items() if key not in content]
        path.write_text("".join([block, *lacking]), encoding="utf-8")
        check_open_settings(read_yaml(path, Study), folder)


def check_open_settings(study, folder):
    """Check what the schema leaves to datasets and pipelines, short of opening a reader's files."""
    for choice in study.datasets:
        signature(find_dataset(choice.name)).bind(**choice.parameters)
    for change in sweep_changes(study):
        if change.section == "trials":
            change.of_trials(study)
    entries = [with_inherited(choice, study.pipelines) for choice in study.pipelines]
    study.pipelines = [e for e in entries if not (e.weights or OWN.search(e.model_dump_json()))]
    study.reference = study.reference if study.pipelines == entries else None
    study.training = {k: v for k, v in study.training.items() if not OWN.search(str(v))}
    for part in study.by_evaluation():
        resolve_pipelines(part, folder)


@pytest.mark.parametrize("name", [name for name in BLOCKS if BLOCKS[name]["language"] == "yaml"])
def test_a_yaml_block_is_valid(name, tmp_path):
    check_yaml(dedent(BLOCKS[name]["code"]), tmp_path)


@pytest.mark.parametrize(
    ("block", "mistake"),
    [
        ("trails: {tmax: 2}", "trails"),
        ("training: {max_epoch: 2}", "max_epoch"),
        ("datasets: [{name: Simulated, parameters: {people: 2}}]", "people"),
        ("pipelines: [{base: EEGNet, model: {wings: 2}}]", "wings"),
        ("sweep: {trials.tmix: [1]}", "tmix"),
        ("name: Mine\npipeline: [{name: SVD, from: sklearn.svm}]", "SVD"),
        ("ImageryTrials: {fmix: 4}", "fmix"),
        ("# slurm.yml\nmemory: 1GB\nwalltime: 4h", "4h"),
    ],
)
def test_a_mistake_in_a_yaml_block_is_noticed(block, mistake, tmp_path):
    with pytest.raises((InputError, TypeError), match=mistake):
        check_yaml(f"{block}\n", tmp_path)
