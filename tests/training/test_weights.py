"""Starting from pretrained weights. Those in the hub's layout are random, and saved here."""

import json
import sys
from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from braindecode.models import BIOT, CodeBrain, EEGNet
from safetensors.torch import load_file, save_file

from mieeg_bench import train_decoder
from mieeg_bench.core.trials import TrialInfo, Trials
from mieeg_bench.errors import InputError
from mieeg_bench.store.models import load_model
from mieeg_bench.training import NetworkClassifier
from mieeg_bench.training.networks import NetworkSpec
from mieeg_bench.training.weights import Weights
from tests.lab_files import lab_study, noise, write_edf
from tests.studies import SMALL, benchmark_of, fit_only, write_study

pytestmark = pytest.mark.slow

DATA = {"name": "Simulated", "parameters": SMALL | {"n_subjects": 4, "n_sessions": 1, "sfreq": 100}}
KEYS = {"trials": {"sfreq": 100, "tmax": 2}, "training": {"max_epochs": 2, "lr": 0.01}}
NEW = KEYS | {"datasets": [DATA | {"subjects": [3, 4]}]}
INFO = TrialInfo(("C3", "Cz", "C4"), 100.0, 200)
X, Y = Trials(np.random.default_rng(0).normal(0, 10, (8, 3, 200)), INFO), np.arange(8) % 2


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weights")
    study = write_study(
        folder, **KEYS, datasets=[DATA | {"subjects": [1, 2]}], pipelines=["EEGNet"]
    )
    train_decoder(study, "EEGNet", folder / "model", quiet=True)
    return folder


def tuned(**keys):
    return {"name": "tuned", "base": "EEGNet", "weights": "model"} | keys


def change_of(folder, **keys):
    """Return how far the trunk and the head end from the stored weights."""
    run = fit_only(folder, **NEW, pipelines=[tuned(**keys)])
    assert "model (SHA-256" in run.manifest.pipelines[0].start
    after = load_model(run.folder.fold_path(run.finished[0].key))[-1].module_.state_dict()
    before = load_file(folder / "model" / "network.safetensors")
    moved = {name: (value - before[f"module.{name}"]).abs().max() for name, value in after.items()}
    return moved["conv_temporal.weight"], max(moved.values()), moved


def test_a_frozen_trunk_stays_as_it_was_and_another_moves_by_its_rate(folder):
    *_, moved = change_of(folder, freeze="all_but_head")
    assert {name.partition(".")[0] for name, change in moved.items() if change} == {"final_layer"}
    slow, fast = (change_of(folder, trunk_lr=share)[0] for share in (0.01, 1))
    assert 0 < 30 * slow < fast


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"datasets": [DATA]}, "trained on subject 1 of Simulated"),
        ({"trials": {"sfreq": 100, "channels": ["C3", "C4"]}}, "trained at 100 Hz on FC3"),
        ({"pipelines": [tuned(base="ShallowNet")]}, "those of EEGNet"),
        ({"pipelines": [tuned(model={"F1": 4})]}, "needs conv_temporal.weight of shape"),
        ({"pipelines": [tuned(weights="nothing")]}, "does not exist"),
        ({"pipelines": [tuned(base="CSP")]}, "not a network"),
    ],
)
def test_weights_that_saw_a_tested_person_or_do_not_fit_are_refused(folder, keys, message):
    with pytest.raises(InputError, match=message):
        benchmark_of(folder, **NEW | {"pipelines": [tuned()]} | keys)


def saved(folder, network):
    save_file(
        {k: v.contiguous().clone() for k, v in network.state_dict().items()},
        folder / "model.safetensors",
    )
    (folder / "config.json").write_text(json.dumps(network.get_config(), default=str))


def test_other_weights_give_another_key_and_the_hubs_bring_their_arguments(tmp_path, monkeypatch):
    hub = SimpleNamespace(snapshot_download=lambda *_, **__: tmp_path)
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    keys = set()
    for _ in range(2):
        saved(tmp_path, EEGNet(n_chans=7, n_outputs=5, n_times=200, F1=4, F2=8))
        benchmark = benchmark_of(tmp_path, **NEW, pipelines=[tuned(weights="hf://lab/net")])
        keys.add(benchmark.entries[0].key)
    for change in ({"freeze": "all_but_head"}, {"trunk_lr": 1}):
        keys.add(
            benchmark_of(tmp_path, **NEW, pipelines=[tuned(weights="hf://lab/net", **change)]).keys[
                0
            ]
        )
    assert len(keys) == 4
    assert benchmark.pipelines["tuned"].network.arguments["F1"] == 4


@pytest.mark.parametrize("names", [["base"], ["base", "large"]])
def test_a_hub_file_of_another_name_is_fetched_alone(tmp_path, monkeypatch, names):
    files = [f"LUNA_{name}.safetensors" for name in names]

    def snapshot_download(repository, revision, allow_patterns):
        assert (repository, revision) == ("lab/LUNA", "v1")
        for file in set(files) & set(allow_patterns):
            save_file({"weight": torch.zeros(1)}, tmp_path / file)
        return tmp_path

    hub = SimpleNamespace(
        snapshot_download=snapshot_download, list_repo_files=lambda *_, **__: files
    )
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    name = "hf://lab/LUNA"
    if files[1:]:
        with pytest.raises(InputError, match=f"Name one: {name}/{files[0]}, {name}/{files[1]}"):
            Weights.find(f"{name}@v1")
        name += f"/{files[0]}"
    assert [Weights.find(f"{name}@v1").file] == list(tmp_path.iterdir()) == [tmp_path / files[0]]
    assert Weights.find(str(tmp_path)).file == tmp_path / files[0]
    with pytest.raises(InputError, match="safetensors files are: LUNA_base"):
        Weights.find("hf://lab/LUNA/huge.safetensors@v1")


def test_a_model_renames_the_weights_of_its_authors_code_itself(tmp_path):
    first, second = (CodeBrain(n_chans=3, n_outputs=2, n_times=400, num_res_layers=1) for _ in "12")
    stored = {
        f"module.{name}".replace(".sgconv.", ".S41.").replace(".rms_norm.", ".sn."): value.clone()
        for name, value in first.state_dict().items()
    }
    assert any(".S41." in name for name in stored)
    save_file({k: v.contiguous() for k, v in stored.items()}, tmp_path / "model.safetensors")
    head = {k: v.clone() for k, v in second.state_dict().items() if k.startswith("final_layer")}
    assert head
    Weights.find(str(tmp_path)).load_trunk(second, set(head))
    torch.testing.assert_close(second.state_dict(), first.state_dict() | head, rtol=0, atol=0)


def test_a_foundation_model_gets_its_rate_and_unit():
    module, seen = NetworkSpec("CBraMod", {"n_layer": 1}).build(INFO, 2), []
    module.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    module(50 * torch.sin(2 * torch.pi * 10 * torch.arange(200) / 100).expand(2, 3, 200))
    expected = 0.5 * torch.sin(2 * torch.pi * 10 * torch.arange(400) / 200)
    torch.testing.assert_close(seen[0][0, 0, 30:-30], expected[30:-30], atol=0.005, rtol=0)


def test_a_foundation_model_gets_its_cap_and_is_labelled_if_random(tmp_path):
    small = {"num_layers": 1, "embed_dim": 32}
    saved(tmp_path, original := BIOT(n_chans=18, n_outputs=4, n_times=400, sfreq=200, **small))
    pipelines = [{"name": "tuned", "base": "BIOT", "weights": "."}, "BIOT"]
    specs = benchmark_of(tmp_path, **NEW, pipelines=pipelines).pipelines
    assert (specs["BIOT"].start, "unknown" in specs["tuned"].start) == ("random weights", True)
    trials = TrialInfo(tuple(SMALL["channels"]), 100.0, 200)
    x = Trials(np.random.default_rng(0).normal(0, 10, (8, 7, 200)), trials)
    fitted = specs["tuned"].build()[-1].set_params(freeze="all_but_head").fit(x, Y)
    assert fitted.module_.encoder.channel_tokens.weight.equal(
        original.encoder.channel_tokens.weight
    )


def test_all_heads_of_a_network_are_new():
    spec = NetworkClassifier("MBFT").spec
    info = TrialInfo(INFO.ch_names, 250.0, 500)
    weights = (module := spec.build(info, 7)).state_dict()
    assert spec.head(module, info, 7) >= {
        name for name, own in weights.items() if own.shape[:1] == (7,)
    }


def test_a_folds_weights_are_refused_for_its_recordings_under_any_name_and_band(tmp_path):
    (tmp_path / "copy").mkdir()
    for file, seed in (("1.edf", 1), ("2.edf", 2), ("copy/ann.edf", 2)):
        write_edf(tmp_path / file, noise(seed))
    run = fit_only(tmp_path, **KEYS | lab_study(evaluation="CrossSubject"), pipelines=["EEGNet"])
    weights = str(run.folder.fold_path(run.finished[0].key))
    keys = lab_study("copy/{subject}.edf", trials=KEYS["trials"] | {"band": [8, 30]})
    with pytest.raises(InputError, match="trained on subject ann"):
        benchmark_of(tmp_path, **keys, pipelines=[tuned(weights=weights)])


def test_a_copy_of_a_classifier_keeps_the_name_of_its_weights():
    assert deepcopy(NetworkClassifier(weights="model")).weights == "model"
