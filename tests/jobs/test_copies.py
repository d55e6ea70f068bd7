"""A run folder that someone else can run again, with the author's own folder gone."""

import json
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest
import yaml
from braindecode.models import EEGNet
from packaging.requirements import Requirement
from safetensors.torch import save_file
from sklearn.dummy import DummyClassifier

from mieeg_bench import run_study
from mieeg_bench.core import digests
from mieeg_bench.core.imports import study_folders
from mieeg_bench.core.ledger import files_below
from mieeg_bench.errors import InputError
from mieeg_bench.explain.saved_models import explained_pipelines
from mieeg_bench.jobs import preparing
from mieeg_bench.jobs.copies import _requirements
from mieeg_bench.store import RunFolder
from mieeg_bench.study import load_study
from mieeg_bench.study.files import move_paths
from tests.lab_files import lab_study, noise, write_edf
from tests.quick_runs import TINY, command
from tests.studies import QUIET, fit_only, write_study

pytestmark = pytest.mark.slow

NETWORK = """# größe\r
import json, pathlib, yaml
from torch import nn
from .sizes import EXTRA

class Net(nn.Sequential):
    def __init__(self, n_chans, n_times, n_outputs, file, also=None):
        width = EXTRA + json.loads((pathlib.Path(__file__).parent / file).read_text())
        first = nn.Linear(n_chans * n_times, width)
        super().__init__(nn.Flatten(), first, nn.Linear(width, n_outputs))
"""
STEPS = [
    {"name": "LogVariance", "from": "moabb.pipelines.features"},
    {"name": "LinearDiscriminantAnalysis", "from": "sklearn.discriminant_analysis"},
]
OWN = {
    "our_nets/__init__.py": "",
    "our_nets/tiny.py": NETWORK,
    "our_nets/sizes.py": "EXTRA = 1",
    "our_nets/width.json": "2",
    "our_reader.py": "import mne\ndef read(path): return mne.io.read_raw_edf(path, preload=True)",
    "variance.yml": yaml.safe_dump({"name": "Variance", "pipeline": STEPS}),
}
NET = {"name": "Net", "base": "our_nets.tiny.Net", "model": {"file": "width.json"}}
SHORT = {"training": {"max_epochs": 1}}


def forget():
    """Leave what a new process would find."""
    for name in [name for name in sys.modules if name.startswith("our_")]:
        del sys.modules[name]
    sys.path[:] = [entry for entry in sys.path if Path(entry) not in study_folders]
    study_folders.clear()


def run(study, out, *options):
    forget()
    return command("run", study, "--out", out, "--jobs", 0, *options)


def predictions(folder):
    return pd.read_parquet(Path(folder, "predictions.parquet"))


@pytest.fixture
def author(quick, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("mieeg_bench.run.write_report", lambda *_, **__: None)
    monkeypatch.setattr("mieeg_bench.cli.studies._show_scores", lambda _: None)
    folder = tmp_path / "the author"
    (folder / "our_nets").mkdir(parents=True)
    for name, text in (OWN | {"unused.py": "", "token.json": "1"}).items():
        (folder / name).write_bytes(text.encode())
    yield folder
    forget()


@pytest.fixture
def study(author):
    (author / "data").mkdir()
    write_edf(author / "data" / "1.edf", noise())
    keys = lab_study("data/{subject}.edf", {"reader": "our_reader.read"}, **SHORT)
    keys |= {"evaluation": {"name": "WithinSession", "folds": 2}, "trials": TINY["trials"]}
    return write_study(author, **keys, pipelines=[NET, "variance.yml"])


def test_a_copied_folder_refits_nothing_and_gives_the_same_predictions(author, study):
    assert "our_nets/width.json; our_reader.py; variance.yml" in run(study, author / "run")
    copies = {name: file.read_bytes() for name, file in files_below(author / "run/code").items()}
    assert copies == {name: text.encode() for name, text in OWN.items()}
    expected = predictions(author / "run")
    shutil.copytree(author / "run", "got")
    shutil.copytree(author / "data", "disk/data")
    shutil.rmtree(author)

    with pytest.raises(InputError) as refusal:
        run("got/study.yml", "again")
    assert f"--moved '{author}=NEW'" in str(refusal.value).replace('"', "'")
    moved = "--moved", f"{author}=disk"
    assert "0 of 4 fits are done" in run("got/study.yml", "again", *moved)
    pd.testing.assert_frame_equal(predictions("again"), expected, check_exact=True)
    for options in (moved, (*moved, "--dry-run"), ("--dry-run",)):  # the run notes the new place
        assert "4 of 4 fits are done" in run("got/study.yml", "got", *options)
    assert not list(Path("got").rglob("*.new.*"))

    forget()
    with pytest.raises(InputError, match="our_reader.read.*--trust"):
        next(explained_pipelines(RunFolder("got").read()))
    assert "our_reader" not in sys.modules
    trusted = "our_reader.read", NET["base"]
    explained = next(explained_pipelines(RunFolder("got").read(), trusted=trusted))
    assert next(explained.fits()).network[1].out_features == 3


def test_the_authors_edits_reach_their_study_and_not_the_copy(author, study, monkeypatch):
    def load_and_edit(*arguments):
        (author / "variance.yml").write_text(OWN["variance.yml"] + "# later")
        return load(*arguments)

    load = preparing.load_trials
    with monkeypatch.context() as patch:
        patch.setattr(preparing, "load_trials", load_and_edit)
        run(study, "run")
    assert Path("run/code/variance.yml").read_text() == OWN["variance.yml"]
    (author / "our_nets/sizes.py").write_text("EXTRA = 2")
    (author / "our_nets/width.json").write_text("3")
    (author / "our_reader.py").write_text("raise SystemExit")  # it lies in the data's root
    assert "4 of 4 fits are done" in run("run/study.yml", "run", "--dry-run")
    (author / "our_reader.py").write_text(OWN["our_reader.py"])
    assert "2: the code of Net changed" in run(study, "run")
    assert Path("run/code/our_nets/sizes.py").read_text() == "EXTRA = 2"
    RunFolder("run").read(1).write_files(Path("first"))
    assert Path("first/code/our_nets/sizes.py").read_text() == "EXTRA = 1"


def test_recordings_large_hidden_and_merely_read_files_are_named_and_not_copied(author, quick):
    reading = f"EXTRA = int(open({str(author / 'token.json')!r}).read())"
    (author / "our_nets/sizes.py").write_text(reading)
    others = {"1.edf": "", ".key.json": "1", "large.json": " " * (10**6 + 1), "../up.json": "1"}
    for name, text in others.items():
        (author / "our_nets" / name).write_text(text)
    (author / "our_nets/swept.json").write_text("4")
    also = list(others)
    pipeline = NET | {"model": NET["model"] | {"also": also}}
    sweep = {"model.file": ["swept.json"]}
    said = run(write_study(author, **TINY, **SHORT, pipelines=[pipeline], sweep=sweep), "run")
    expected = {name for name in OWN if "our_nets" in name} | {"our_nets/swept.json"}
    assert files_below(Path("run/code")).keys() == expected
    for text in (said, Path("run/rerun.txt").read_text("utf-8")):
        lacking = text.split("Not copied")[1]
        assert all(Path(name).name in lacking for name in [*also, "token.json"])
        assert "width.json" not in lacking
    assert f"PyYAML=={version('PyYAML')}" in Path("run/requirements.txt").read_text().split()


def test_a_named_file_in_the_working_folder_and_its_copy_are_one(author, monkeypatch):
    network = NETWORK.replace("__file__", "'x'").replace(".sizes", "our_nets.sizes")
    (author / "our_net.py").write_bytes(network.encode())
    Path("width.json").write_text("2")
    run(write_study(author, **TINY, **SHORT, pipelines=[NET | {"base": "our_net.Net"}]), "run")
    assert "2 of 2 fits are done" in run("run/study.yml", "run", "--dry-run")
    monkeypatch.chdir("run")
    with pytest.raises(InputError, match=r"width.json.*Start the command in .*run.code\.$"):
        run("study.yml", ".")
    monkeypatch.chdir("code")
    assert "2 of 2 fits are done" in run("../study.yml", "..", "--dry-run")


def test_weights_that_have_moved_keep_their_fits(author):
    save_file(EEGNet(n_chans=3, n_outputs=2, n_times=100).state_dict(), author / "w.safetensors")
    pipelines = [{"base": "EEGNet", "weights": "w.safetensors"}]
    said = run(write_study(author, **TINY, **SHORT, pipelines=pipelines), "run")
    assert f"a rerun needs it: {author / 'w.safetensors'}" in said
    assert not Path("run/code").exists()
    author.rename("disk")
    with pytest.raises(InputError, match="--moved OLD=NEW"):
        run("run/study.yml", "run")
    assert "2 of 2 fits" in run("run/study.yml", "run", "--moved", f"{author}=disk", "--dry-run")


def test_an_object_from_python_is_said_to_be_missing(author, capsys):
    pipelines = {"Guess": DummyClassifier()}
    run_study(TINY | {"evaluation": "CrossSubject", "pipelines": pipelines}, "run", jobs=0)
    assert "Guess, which was an object in Python" in capsys.readouterr().err


def test_requirements_name_nothing_that_an_ordinary_index_lacks(tmp_path, monkeypatch):
    (info := tmp_path / "our_tools-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: our-tools\nVersion: 1.0")
    (info / "top_level.txt").write_text("our_tools")
    (info / "direct_url.json").write_text('{"url": "file:///home/someone/tools"}')
    monkeypatch.syspath_prepend(tmp_path)
    versions = digests.library_versions() | {"torch": "2.5.0+cpu"}
    text = _requirements(["our_tools.filters", "yaml.safe_load", "json", "absent"], versions)
    pins = [Requirement(line) for line in text.splitlines() if not line.startswith("#")]
    assert {pin.name for pin in pins} == versions.keys() - {"mieeg-bench"} | {"PyYAML"}
    assert "\ntorch==2.5.0\n" in text and "/" not in text
    assert "# our-tools==1.0" in text and "# mieeg-bench==" in text


@pytest.mark.parametrize(
    ("old", "root", "files"),
    [
        ("/lab", "/lab", "{subject}.edf"),
        (r"C:\lab", r"C:\lab", "{subject}.edf"),
        ("/lab/", "/laboratory", "/lab/{subject}.edf"),
    ],
)
def test_a_moved_folder_is_known_by_whole_names_on_any_system(tmp_path, old, root, files):
    study, _ = load_study(write_study(tmp_path, **lab_study(files, {"root": root})))
    for wrong in ({"/la": tmp_path}, {".": tmp_path}, {old: ""}):
        with pytest.raises(InputError, match="write OLD=NEW"):
            move_paths(study.model_copy(deep=True), wrong)
    move_paths(study, {old: tmp_path})
    found = study.datasets[0].parameters
    assert Path(found["root"], found["files"]) == tmp_path / "{subject}.edf"
    assert found["root"] in (str(tmp_path), "/laboratory")


def test_an_absolute_pattern_is_moved_by_its_own_folder(tmp_path):
    study = write_study(tmp_path, **lab_study("/gone/eeg/{subject}.edf", {"root": str(tmp_path)}))
    with pytest.raises(InputError, match="--moved .{0,3}.gone.eeg=NEW"):
        preparing.prepare_benchmark(study, None, QUIET)


def test_a_report_runs_no_copy_and_writes_none_outside_the_folder(author):
    stored = fit_only(Path(), **TINY).study.manifest_path

    def report(name):
        manifest = json.loads(stored.read_bytes()) | {"copies": {name: "raise SystemExit(3)"}}
        manifest["pipelines"][0]["steps"][0]["from"] = "our_trap"
        manifest["study"]["root"] = "code"
        stored.write_text(json.dumps(manifest))
        return command("report", "run")

    for name in ("../our_trap.py", str(author / "our_trap.py"), "our_trap.pth"):
        with pytest.raises(InputError, match="is damaged"):
            report(name)
    assert "Report:" in report("our_trap.py")
    assert Path("run/code/our_trap.py").exists()
    Path("run/code/linked").symlink_to(author)
    with pytest.raises(InputError, match="behind a link"):
        report("linked/our_trap.py")
    assert not (author / "our_trap.py").exists()
