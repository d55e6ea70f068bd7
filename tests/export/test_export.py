"""An exported file gives the probabilities of `predict` and `replay`, from unfiltered signals."""

import json
import os
from dataclasses import replace
from functools import cache

import mne
import numpy as np
import pytest
import scipy.linalg
import torch
from pyriemann.estimation import Covariances
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from mieeg_bench import adapt_decoder, export_decoder, load_decoder, train_decoder
from mieeg_bench.core.trials import TrialInfo
from mieeg_bench.errors import InputError
from mieeg_bench.export import destination, exporting, graph
from mieeg_bench.export.matrices import logm
from mieeg_bench.export.steps import check_steps
from mieeg_bench.pipelines import NetworkClassifier
from tests.conftest import ROOT
from tests.quick_runs import command
from tests.studies import CHANNELS, write_study

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:Aligned on", "ignore:.*covariance lies far"),
]

RULE = {"smoothing": 0.5, "threshold": 0.6, "dwell": 0.5, "refractory": 1}
MBFT = {"base": "MBFT", "model": {"depth": 1, "branches": ["low"]}}
# Each model's pipeline, its trial settings, and other keys of its study.
MODELS = {
    "EEGNet": ("EEGNet", {}, {"augment": ["mirror"]}),
    "MBFT": (MBFT, {"align": "euclidean"}, {}),
    "TSMNet": ("TSMNet", {}, {}),
    "both": ("BestWithEEGNet", {"align": "euclidean"}, {}),
    "tangent": ("TangentSpace", {}, {}),
    "average": (
        "TangentSpace",
        {"channels": None, "reference": "average", "align": "riemannian", "tmin": -0.5},
        {},
    ),
    "CSP": ("CSP", {"filter": "iir", "band": [None, 30], "bad_channels": ["Cz"]}, {}),
    "online": ("TangentSpace", {"tmax": None}, {"online": RULE}),
    "running": ("TangentSpace", {"tmax": None, "align": "riemannian"}, {"online": RULE}),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory, real_data):
    @cache
    def trained(name):
        folder, (pipeline, trials, keys) = tmp_path_factory.mktemp(name), MODELS[name]
        trials = {"channels": CHANNELS, "band": [8, 32], "sfreq": 100, "tmax": 2} | trials
        study = write_study(
            folder,
            datasets=[{"name": "PhysionetLeftRight", "subjects": [11]}],
            pipelines=[pipeline if isinstance(pipeline, str) else pipeline | {"name": name}],
            trials={key: value for key, value in trials.items() if value is not None},
            training={"max_epochs": 1},
            **keys,
        )
        chosen = pipeline if isinstance(pipeline, str) else name
        return train_decoder(study, chosen, folder / "model", real_data, "cpu", quiet=True)

    return trained


@pytest.fixture(scope="module")
def runs(real_data):
    return [next(real_data.rglob(f"S013R{run:02}.edf")) for run in (4, 8)]


def decode(file, recording, seconds, level=0):
    """Do as a user of the file would, for cues or windows that start at these times."""
    session = graph.onnxruntime.InferenceSession(file)
    about = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    raw = mne.io.read_raw(recording, verbose="error")
    names = [name.strip(".").lower() for name in raw.ch_names]
    signals = 1e6 * raw.get_data([names.index(name.lower()) for name in about["channels"]]) + level
    starts = np.rint(np.array(seconds) * about["sfreq"]).astype(int) - about["samples_before_cue"]
    samples = starts[:, None] + np.arange(session.get_inputs()[0].shape[2])
    eeg = signals.take(samples, 1, mode="clip").swapaxes(0, 1).astype(np.float32)
    return session.run(["probabilities"], {"eeg": eeg})[0], about


def assert_as_predict(folder, file, recording, level=0):
    table = load_decoder(folder).predict(recording)
    found, about = decode(file, recording, table["onset"], level)
    expected = table[[f"p_{name}" for name in about["classes"]]].to_numpy()
    assert np.ptp(expected[:, 0]) > 1e-3
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("name", ["MBFT", "TSMNet", "both", "average", "CSP"])
def test_it_equals_predict_on_the_recording_that_it_is_for(model, runs, tmp_path, name):
    file = export_decoder(model(name), tmp_path / "a.onnx", runs[0])
    assert_as_predict(model(name), file, runs[0])


def test_the_command_writes_a_file_that_suits_other_recordings_and_offsets(model, runs, tmp_path):
    file = tmp_path / "a.onnx"
    assert "at 160 Hz" in command("export", model("EEGNet"), "--for", runs[0], "--out", file)
    assert_as_predict(model("EEGNet"), file, runs[1], np.linspace(-5e4, 5e4, 7)[:, None])
    for secret in (ROOT, tmp_path, "site-packages", "stack_trace", runs[0].name):
        assert str(secret).encode() not in file.read_bytes()
    assert {path.name for path in tmp_path.iterdir()} == {"a.onnx", ".mieeg-bench"}
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_an_adapted_model_mixes_both_pipelines(model, runs, tmp_path):
    mine = adapt_decoder(model("tangent"), runs[0], tmp_path / "mine", quiet=True)
    assert 0.05 < load_decoder(mine).card.personal.weight < 0.95
    assert_as_predict(mine, export_decoder(mine, tmp_path / "a.onnx", runs[0]), runs[1])


@pytest.mark.parametrize(("name", "n_equal"), [("online", 400), ("running", 1)])
def test_an_online_model_equals_replay_once_it_has_its_whitening(
    model, runs, tmp_path, name, n_equal
):
    file = export_decoder(model(name), tmp_path / "a.onnx", runs[0])
    table = load_decoder(model(name)).replay(runs[0]).dropna().tail(n_equal)
    found, about = decode(file, runs[0], table["time"] + 1 / 160 - 2)
    assert about["online"] == {"window": 2, "step": 0.25} | RULE
    np.testing.assert_allclose(found, table[[f"p_{n}" for n in about["classes"]]], atol=1e-4)


def test_without_a_recording_it_takes_the_decoders_rate_and_checks_on_noise(
    model, tmp_path, monkeypatch
):
    file, real = tmp_path / "a.onnx", graph.run
    assert "at 100 Hz" in command("export", model("tangent"), "--out", file)
    content = file.read_bytes()
    monkeypatch.setattr(graph, "to_onnx", lambda *_: content)
    monkeypatch.setattr(graph, "run", lambda *arguments: real(*arguments) + 2e-3)
    with pytest.raises(InputError, match="differ from the decoder's by 0.002"):
        export_decoder(model("tangent"), tmp_path / "b.onnx")
    assert not (tmp_path / "b.onnx").exists()


def test_it_replaces_only_its_own_unedited_file(model, tmp_path):
    file = destination.write_file(tmp_path / "a.onnx", b"ours")
    assert destination.check_can_export(model("tangent"), file) == file
    file.write_bytes(b"edited")
    with pytest.raises(InputError, match="`export` did not write it as it is"):
        export_decoder(model("tangent"), file)
    with pytest.raises(InputError, match="lies in the model's folder"):
        export_decoder(model("tangent"), model("tangent") / "a.onnx")
    assert file.read_bytes() == b"edited"


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("MBFT", {}, "It aligns each session .* with --for"),
        ("TSMNet", {}, "It adapts to each session .* with --for"),
        ("tangent", {"unit": "uV"}, "describe a recording"),
    ],
)
def test_it_asks_for_a_recording(model, tmp_path, name, options, message):
    with pytest.raises(InputError, match=message):
        export_decoder(model(name), tmp_path / "a.onnx", **options)


def test_without_the_extra_it_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setattr(destination, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"mieeg-bench\[onnx\]"):
        export_decoder("model", tmp_path / "a.onnx")


def test_a_network_that_learns_after_each_trial_is_refused(model, tmp_path, monkeypatch):
    decoder = load_decoder(model("EEGNet"))
    network = NetworkClassifier(adapt="t_time").assemble(decoder.pipeline[-1].info_, np.arange(2))
    learning = replace(decoder, pipeline=make_pipeline(network))
    monkeypatch.setattr(exporting, "load_decoder", lambda *_: learning)
    with pytest.raises(InputError, match="learns after each trial"):
        export_decoder("model", tmp_path / "a.onnx")


@pytest.mark.parametrize("name", ["RMFNet", "MFMSRNet", "TensorCSPNet"])
def test_a_first_stage_outside_pytorch_is_refused(name):
    network = NetworkClassifier(name).assemble(TrialInfo(tuple(CHANNELS), 250, 500), np.arange(2))
    with pytest.raises(InputError, match=f"{name} cannot be exported. Its first stage"):
        check_steps(make_pipeline(network))


@pytest.mark.parametrize(
    ("step", "message"),
    [(SVC(), "step SVC cannot be exported"), (Covariances("lwf"), "only with `estimator: oas`")],
)
def test_another_step_is_refused_by_its_name(step, message):
    with pytest.raises(InputError, match=message):
        check_steps(make_pipeline(step))


def test_the_logarithm_holds_over_eight_orders_of_magnitude():
    vectors = scipy.linalg.qr(np.random.default_rng(0).normal(size=(16, 16)))[0]
    values = np.logspace(-5, 3, 16)
    found = logm(torch.tensor(vectors * values @ vectors.T)[None])[0]
    np.testing.assert_allclose(found, vectors * np.log(values) @ vectors.T, atol=1e-5)
