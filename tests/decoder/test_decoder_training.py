"""`train`: what it fits, and what it writes where."""

import subprocess
import sys

import mne
import numpy as np
import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

from mieeg_bench import load_decoder, train_decoder
from mieeg_bench.cli import app
from mieeg_bench.datasets import Simulated
from mieeg_bench.decoder.folder import read_card
from mieeg_bench.errors import InputError, RunError
from tests.studies import SMALL, fit_only, write_study

pytestmark = pytest.mark.slow

SETTINGS = SMALL | {"n_sessions": 1, "sfreq": 100}
TRIALS = {"sfreq": 100, "tmax": 2}
HELD_OUT = {"name": "CrossSubject", "test_subjects": [3]}


def simulated(*subjects):
    return [{"name": "Simulated", "parameters": SETTINGS, "subjects": list(subjects)}]


def recording(subject):
    return Simulated(**SETTINGS)._get_single_subject_data(subject)["0"]["0"]


def train(folder, pipeline="TangentSpace", out="model", **keys):
    study = write_study(folder, **{"datasets": simulated(1), "trials": TRIALS} | keys)
    return train_decoder(study, pipeline, folder / out, device="cpu", quiet=True)


def write_pipeline(folder, steps, **keys):
    (folder / "own.yml").write_text(yaml.safe_dump({"name": "Own", "pipeline": steps} | keys))
    return ["own.yml"]


def assert_as_benchmark(found, expected):
    assert len(found) == 12
    pd.testing.assert_frame_equal(
        found, expected[list(found)], check_dtype=False, atol=1e-12, rtol=0
    )


def test_a_study_of_one_subject_trains_and_other_pipelines_are_not_checked(tmp_path):
    pipelines = ["absent.yml", "NoSuchNet", {"name": "mine", "base": "CSP"}]
    study = write_study(tmp_path, datasets=simulated(1), pipelines=pipelines, seeds=[7, 8])
    arguments = ["train", str(study), "--pipeline", "mine", "--out", str(tmp_path / "model")]
    CliRunner().invoke(app, arguments, catch_exceptions=False)
    decoder, raw = load_decoder(tmp_path / "model"), recording(1)
    assert (decoder.card.training.seed, decoder.card.training.n_trials) == (7, 12)
    assert np.mean(decoder.predict(raw)["predicted"] == raw.annotations.description) > 0.8
    for file in (tmp_path / "model").iterdir():
        assert str(tmp_path).encode() not in file.read_bytes()


def test_the_command_ends_with_its_own_words(tmp_path):
    study = write_study(tmp_path, datasets=simulated(1), trials=TRIALS)
    command = ["-m", "mieeg_bench", "train", study, "--pipeline", "TangentSpace", "--out", "model"]
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stderr.splitlines()[-1].startswith("Training TangentSpace on 12 trials")


def test_augmentation_and_search_apply_as_in_a_fold(tmp_path):
    keys = {
        "pipelines": ["EEGNet"],
        "training": {"max_epochs": 1},
        "augment": ["segments"],
        "search": {"candidates": 2, "folds": 2},
        "trials": TRIALS,
    }
    run = fit_only(tmp_path, datasets=simulated(1, 2, 3), evaluation=HELD_OUT, **keys)
    decoder = load_decoder(train(tmp_path, "EEGNet", datasets=simulated(1, 2), **keys))
    assert (decoder.card.training.augment, decoder.card.training.n_candidates) == (["segments"], 2)
    assert_as_benchmark(decoder.predict(recording(3)), run.predictions)


def test_a_filter_bank_is_saved_with_its_pipeline(tmp_path, monkeypatch):
    steps = [
        {"name": "Vectorizer", "from": "mne.decoding"},
        {"name": "LogisticRegression", "from": "sklearn.linear_model", "parameters": {"C": 1e-4}},
    ]
    pipelines = write_pipeline(tmp_path, steps, paradigms=["FilterBankMotorImagery"])
    keys = {"pipelines": pipelines, "trials": TRIALS}
    run = fit_only(tmp_path, datasets=simulated(1, 2, 3), evaluation=HELD_OUT, **keys)
    model = train(tmp_path, "Own", datasets=simulated(1, 2), **keys)
    monkeypatch.delitem(sys.modules, "mne.decoding.transformer")  # as in a fresh process
    monkeypatch.delattr(mne.decoding, "transformer")
    decoder = load_decoder(model)
    assert_as_benchmark(decoder.predict(recording(3)), run.predictions)


def test_a_model_of_own_recordings_needs_no_option_for_the_next(tmp_path):
    for subject in (1, 2, 3):
        raw = recording(subject).rename_channels({"C3": "Ch1"})
        raw.annotations.rename({"left_hand": "Stimulus/S  1", "right_hand": "Stimulus/S  2"})
        raw.annotations.append(1, 0, "left")  # a class's name, but no training marker
        raw.save(tmp_path / f"{subject}_raw.fif")
    parameters = {
        "files": "{subject}_raw.fif",
        "events": {1: "left", "S2": "right"},
        "interval": [0.505, 3],
        "rename": {"Ch1": "C3"},
        "exclude": ["FC3"],
    }
    dataset = {"name": "Recordings", "parameters": parameters}
    trials = {"sfreq": 128, "reference": "Cz", "filter": "fir", "band": [8, None]}
    run = fit_only(tmp_path, datasets=[dataset], evaluation=HELD_OUT, trials=trials)
    decoder = load_decoder(
        train(tmp_path, datasets=[dataset | {"subjects": [1, 2]}], trials=trials)
    )
    assert_as_benchmark(decoder.predict(tmp_path / "3_raw.fif"), run.predictions)
    with pytest.warns(UserWarning, match="0.505 s after its marker"):
        decoder.predict(mne.io.read_raw(tmp_path / "3_raw.fif"), events="S1")


def test_one_of_several_datasets_must_be_chosen(tmp_path):
    study = write_study(tmp_path, datasets=["PhysionetLeftRight", *simulated(1)], trials=TRIALS)
    with pytest.raises(InputError, match="--dataset: PhysionetLeftRight, Simulated-"):
        train_decoder(study, "TangentSpace", tmp_path / "model")
    model = train_decoder(study, "TangentSpace", tmp_path / "model", dataset="Simulated")
    assert read_card(model).training.dataset.startswith("Simulated")


def test_a_misspelt_pipeline_gets_the_nearest_name(tmp_path):
    with pytest.raises(InputError, match='Did you mean "TangentSpace"'):
        train(tmp_path, "tangent")


@pytest.mark.parametrize("out", ["notes.txt", "notes.txt/model", ".", "theirs"])
def test_nothing_but_a_model_is_replaced_and_that_is_known_before_loading(tmp_path, out):
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs" / "MLmodel").write_text("another program's")
    with pytest.raises(InputError, match="Choose another"):
        train(tmp_path, out=out, datasets=["NoSuchDataset"])


def test_a_model_is_replaced_whole_or_not_at_all(tmp_path, monkeypatch):
    (tmp_path / "model").mkdir()
    train(tmp_path)
    model = train(tmp_path, "CSP", pipelines=["CSP"])
    with pytest.raises(RunError, match="Lower `lr`"):
        train(tmp_path, "EEGNet", pipelines=["EEGNet"], training={"lr": 1e30, "max_epochs": 3})

    def full_disk(descriptor):
        if not model.exists():  # the last moment: the earlier model has been moved aside
            raise OSError("No space left")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr("os.fsync", full_disk)
        train(tmp_path)
    assert read_card(model).training.pipeline == "CSP"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "small.yml"]
    (model / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="would delete notes.txt"):
        train(tmp_path)


def test_a_network_of_the_users_is_imported_only_when_trusted(tmp_path, monkeypatch):
    (tmp_path / "lab_net.py").write_text(
        "from torch import nn\nclass Net(nn.Sequential):\n"
        "    def __init__(self): super().__init__(nn.Flatten(), nn.Linear(1400, 2))"
    )
    monkeypatch.syspath_prepend(tmp_path)
    model = train(tmp_path, "lab_net.Net", pipelines=["lab_net.Net"], training={"max_epochs": 1})
    recording(2).save(new := tmp_path / "new_raw.fif")
    del sys.modules["lab_net"]
    arguments = ["predict", str(model), str(new), "--out", str(tmp_path / "p.csv")]
    assert "--trust" in str(CliRunner().invoke(app, arguments).exception)
    assert "lab_net" not in sys.modules
    CliRunner().invoke(app, [*arguments, "--trust", "lab_net.Net"], catch_exceptions=False)
    assert len(pd.read_csv(tmp_path / "p.csv")) == 12
