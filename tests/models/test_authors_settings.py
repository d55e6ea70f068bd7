"""The shipped networks against their authors' sizes and settings. See docs/pipelines.md."""

from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
import torch

from mieeg_bench.core.trials import TrialInfo, Trials
from mieeg_bench.datasets.simulated import CHANNELS_2A
from mieeg_bench.errors import InputError
from mieeg_bench.study.files import shipped
from mieeg_bench.training import NetworkClassifier
from tests.studies import benchmark_of
from tests.test_pipeline_contract import recipe_of

DOCUMENTED = pd.read_csv(files("braindecode.models") / "summary.csv", index_col=0)["#Parameters"]
# What braindecode's table was counted with, where that is not 1000 samples and our arguments.
AS_IN_BRAINDECODE = {
    "ATCNet": {},
    "BaseNet": {},
    "Conformer": {},
    "CTNet": {"kernel_size": 16},
    "EEGInception": {"n_filters": 12},
    "EEGNet": {"n_times": 512},
    "FBCNet": {},
    "IFNet": {"stride_factor": 2},
    "ShallowNet": {},
    "TCFormer": {},
}
# The paper's figure for RMF-Net, and the sums of the layers in the authors' code for the others.
AS_ITS_AUTHORS = {
    "RMFNet": (1_151_763, {}),
    "TSSEFFNet": (334_664, {"n_times": 1125}),
    "MSCFormer": (150_724, {}),
    "GraphCSPNet": (193_640, {}),
    "CorAtt": (9_614, {"n_times": 438, "sfreq": 125}),
}


def assembled(name, n_times=1000, sfreq=250, **model):
    classifier = recipe_of(name).build()[-1]
    classifier.set_params(model=classifier.model | model)
    return classifier.assemble(TrialInfo(tuple(CHANNELS_2A), sfreq, n_times), np.arange(4))


def as_its_authors_train(name):
    classifier = recipe_of(name, recipe="paper", max_epochs=1).build()[-1]
    x = np.random.default_rng(0).normal(size=(4, 3, 1000))
    return classifier.fit(Trials(x, TrialInfo(("C3", "Cz", "C4"), 250, 1000)), [0, 1] * 2)


def trained_weights(classifier):
    return sum(w.numel() for w in classifier.module_.parameters() if w.requires_grad)


@pytest.mark.parametrize("name", AS_IN_BRAINDECODE)
def test_the_size_is_the_one_that_braindecode_documents(name):
    classifier = assembled(name, **AS_IN_BRAINDECODE[name])
    assert trained_weights(classifier) == DOCUMENTED[classifier.network]


@pytest.mark.parametrize("name", AS_ITS_AUTHORS)
def test_the_size_is_its_authors(name):
    size, trials = AS_ITS_AUTHORS[name]
    assert trained_weights(assembled(name, **trials)) == size


def test_eeg_tcnet_has_the_layers_that_braindecode_describes():
    """braindecode's table says 4,516, which the call that it lists does not give."""
    eegnet = 8 * 32 + 16 * 22 + 16 * 16 + 16 * 16 + 2 * (8 + 16 + 16)
    tcn = 12 * 16 * 4 + 3 * 12 * 12 * 4 + 4 * 2 * 12 + (16 + 1) * 12
    assert trained_weights(assembled("EEGTCNet")) == eegnet + tcn + (12 + 1) * 4 == 4_048


def test_every_shipped_network_has_its_size_checked_or_has_none_published():
    networks = {name for name in shipped("pipelines") if recipe_of(name).network}
    checked = {*AS_IN_BRAINDECODE, *AS_ITS_AUTHORS, "EEGTCNet"}
    assert networks - checked == {"MBFT", "MFMSRNet", "TensorCSPNet", "TSMNet", "BestWithEEGNet"}


def test_ctnet_has_its_authors_size_beside_its_table_of_positions():
    classifier = assembled("CTNet")
    assert classifier.module_.position.encoding.shape == (1, 100, 16)
    assert trained_weights(classifier) - 100 * 16 == 25_684
    assert (classifier.model["num_heads"], classifier.model["cnn_drop_prob"]) == (2, 0.5)


def test_atcnets_decay_is_the_gradient_of_its_authors_keras_penalty():
    classifier = as_its_authors_train("ATCNet")
    groups = classifier.trainer_.optimizer.param_groups
    in_keras = classifier.module_.source_optimizer_param_groups()  # holds their L2 factors
    assert [group["weight_decay"] for group in in_keras] == [0.009, 0.5, 0]
    for ours, theirs in zip(groups, in_keras, strict=True):
        weights = theirs["params"][0]
        (gradient,) = torch.autograd.grad(theirs["weight_decay"] * weights.square().sum(), weights)
        torch.testing.assert_close(ours["weight_decay"] * ours["params"][0], gradient)
        assert ours["lr"] == 0.001


def test_tcformer_has_its_authors_betas():
    assert as_its_authors_train("TCFormer").trainer_.optimizer.defaults["betas"] == (0.5, 0.999)


def test_ifnet_decays_its_weights_as_adamw_does():
    optimizer = as_its_authors_train("IFNet").trainer_.optimizer
    optimizer.state.clear()
    weights = optimizer.param_groups[0]["params"][-1]
    before, weights.grad = weights.detach().clone(), torch.zeros_like(weights)
    optimizer.step()
    assert not weights.equal(before)
    assert weights.equal(before * (1 - 2**-12 * 0.01))


def test_adamw_does_not_decay_unasked_and_wrong_settings_are_refused():
    x, y = np.random.default_rng(0).normal(size=(6, 3, 64)), [0, 1] * 3
    adam, adamw = (
        NetworkClassifier(recipe="paper", solver=s, max_epochs=2).fit(x, y)
        for s in ("adam", "adamw")
    )
    np.testing.assert_array_equal(adam.predict_proba(x), adamw.predict_proba(x))
    with pytest.raises(InputError, match="Only ATCNet"):
        NetworkClassifier(weight_decay={"conv": 0.1, "dense": 0.1}).fit(x, y)


def test_a_study_can_state_a_decay_by_layer(tmp_path):
    decay = {"conv": 0.009, "dense": 0.5}
    choice = {
        "base": "ATCNet",
        "training": {"weight_decay": decay},
        "space": {"training.lr": [0.01]},
    }
    search = {"candidates": 2, "folds": 2}
    benchmark = benchmark_of(tmp_path, pipelines=[choice], search=search)
    classifier = benchmark.pipelines["ATCNet"].build()[-1]
    classifier.set_params(max_epochs=1).fit(np.ones((4, 3, 1000)).cumsum(0), [0, 1] * 2)
    groups = classifier.trainer_.optimizer.param_groups
    assert [group["weight_decay"] for group in groups] == [0.009, 0.5, 0]
