import json

import mne
import numpy as np
import pytest
import torch
from braindecode import EEGClassifier
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from mieeg_bench.errors import InputError
from mieeg_bench.models.mfmsrnet import MFMSRNet
from mieeg_bench.signal.phase_kernels import PhaseKernels
from tests.reference.mfmsrnet import reference_logits

EIGHT = ["P4", "C3", "Fz", "C4", "F3", "Cz", "P3", "F4"]
BCI_2A = "Fz FC3 FC1 FCz FC2 FC4 C5 C3 C1 Cz C2 C4 C6 CP3 CP1 CPz CP2 CP4 P1 Pz P2 POz"
SWITCHES = [
    {},
    {"band_attention": "self"},
    {"band_attention": "equal"},
    {"bisre_before_fusion": True},
    {"bands": [[8, 13]]},
    {"reference": None},
    {"standardize": False},
    {"softplus_beta": 20.0},
    {"scales": ["whole"]},
    {"scales": ["hemispheres"]},
    {"scales": ["local"]},
    {"scales": ["local", "whole"]},
]


def build(names=EIGHT, **switches):
    """A network moved off its start, where the logits are all zero."""
    torch.manual_seed(0)
    chs_info = mne.create_info(names, 250, "eeg")["chs"]
    model = MFMSRNet(len(names), 3, 200, 250, chs_info, **switches)
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return model


def trials(n_chans=8):
    return torch.randn(4, n_chans, 200, generator=torch.Generator().manual_seed(1))


def precomputed(model, x):
    return torch.from_numpy(model.features(x.numpy(), model.ch_names, 250))


@pytest.mark.parametrize("switches", SWITCHES, ids=str)
def test_values_and_gradients_equal_the_plain_network(switches):
    model = build(**switches).double()
    features = precomputed(model, trials()).double()
    kernels = torch.linalg.matrix_exp(features.transpose(1, 2).contiguous())
    results = []
    for logits in model(features), reference_logits(model, kernels):
        loss = torch.nn.functional.cross_entropy(logits, torch.tensor([0, 1, 2, 0]))
        results.append((logits, *torch.autograd.grad(loss, list(model.parameters()))))
    assert_close(*results, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("switches", SWITCHES[1:], ids=str)
def test_each_switch_changes_the_logits(switches):
    assert not torch.allclose(build(**switches)(trials()), build()(trials()), atol=1e-3)


def test_plain_and_precomputed_trials_give_the_same_logits():
    model = build(sigma=0.5, reference=None)
    assert model.features == MFMSRNet.features_type(sigma=0.5, reference=None) != PhaseKernels()
    assert torch.equal(model(trials()), model(precomputed(model, trials())))


@given(st.permutations(range(8)))
def test_channel_order_changes_no_logit(order):
    permuted = build([EIGHT[index] for index in order])
    assert torch.equal(permuted(trials()[:, order]), build()(trials()))


def test_a_prediction_does_not_depend_on_its_batch():
    model = build().eval()
    assert_close(model(trials()[:1]), model(trials())[:1])


@pytest.mark.parametrize(
    "names",
    [
        ["C3", "Cz", "C4"],
        ["Fz", "Cz", "Pz"],
        ["F3", "C3", "C5", "P3", "T7", "CP4"],
        BCI_2A.split(),
        mne.channels.make_standard_montage("biosemi64").ch_names,
    ],
    ids=len,
)
def test_any_montage_reaches_every_parameter(names):
    model = build(names)
    logits = model(trials(len(names)))
    assert logits.shape == (4, 3)
    logits.square().sum().backward()
    assert all(p.grad.isfinite().all() and p.grad.any() for p in model.parameters())


@pytest.mark.parametrize("bisre_before_fusion", [False, True])
def test_flat_trials_with_their_repeated_eigenvalues_give_finite_gradients(bisre_before_fusion):
    model = build(bisre_before_fusion=bisre_before_fusion, standardize=False)
    for name, parameter in model.named_parameters():
        if name.endswith("offset"):
            parameter.data.zero_()
    model(torch.zeros(2, 8, 200)).square().sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_band_weights_sum_to_one_and_follow_the_trial():
    weights = build().band_weights(trials())
    assert_close(weights.sum(1), torch.ones(4).double())
    assert not torch.allclose(weights[0], weights[1])
    assert (build(band_attention="equal").band_weights(trials()) == 0.25).all()


@pytest.mark.filterwarnings("ignore:Modifying chs_info")
@pytest.mark.parametrize("switches", SWITCHES, ids=str)
def test_the_config_rebuilds_the_network(switches):
    model = build(**switches)
    copy = MFMSRNet.from_config(json.loads(json.dumps(model.get_config())))
    copy.load_state_dict(model.state_dict())
    assert torch.equal(copy(trials()), model(trials()))


@pytest.mark.parametrize("device", ["meta", "cuda"])
@pytest.mark.parametrize("switches", SWITCHES[:4], ids=str)
def test_a_step_stays_on_the_device_of_the_network(device, switches):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    model = build(**switches).to(device)
    model(precomputed(model, trials()).to(device)).sum().backward()
    assert {parameter.grad.device.type for parameter in model.parameters()} == {device}


def test_a_stock_classifier_learns_phase_locking_from_30_trials():
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((90, 8, 500)), np.arange(90) % 2
    for trial, label in zip(x, y, strict=True):
        trial[[[1, 6], [3, 0]][label]] += 1.5 * rng.standard_normal(500)
    epochs = mne.EpochsArray(x * 1e-6, mne.create_info(EIGHT, 250, "eeg"), verbose="error")
    torch.manual_seed(0)
    classifier = EEGClassifier(
        MFMSRNet,
        optimizer=torch.optim.Adam,
        lr=1e-3,
        batch_size=10,
        max_epochs=15,
        train_split=None,
        verbose=0,
    ).fit(epochs[:30], y[:30])
    assert (classifier.predict(epochs[30:]) == y[30:]).mean() > 0.9


@pytest.mark.parametrize(
    ("switches", "message"),
    [
        ({"scales": []}, "scales"),
        ({"scales": "whole"}, "list"),
        ({"scales": ["hemisphere"]}, 'Did you mean "hemispheres"'),
        ({"band_attention": "mpl"}, 'Did you mean "mlp"'),
        ({"bands": [[100, 130]]}, "Nyquist"),
        ({"window_size": 9}, "2 to 8"),
        ({"window_step": 6}, "1 to 5"),
        ({"softplus_beta": "1e4"}, "softplus_beta"),
        ({"drop_prob": 1}, "drop_prob"),
    ],
)
def test_bad_switches_are_refused(switches, message):
    with pytest.raises(InputError, match=message):
        build(**switches)


def test_a_network_without_channel_names_is_refused():
    with pytest.raises(InputError, match="chs_info"):
        MFMSRNet(8, 2, 200, 250)


def test_features_of_other_bands_are_refused():
    with pytest.raises(InputError, match="same channels and bands"):
        build(bands=[[8, 13]])(precomputed(build(), trials()))


def test_the_head_reads_features_of_unit_length():
    model = MFMSRNet(n_outputs=2, sfreq=250, chs_info=[{"ch_name": n} for n in ("C3", "Cz", "C4")])
    assert model.head_gain**2 * model.final_layer.in_features == pytest.approx(1)
