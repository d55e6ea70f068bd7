"""The comparison networks written here, against their formulas."""

import numpy as np
import pytest
import torch
from braindecode import EEGClassifier
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, signal, special
from sklearn.covariance import ShrunkCovariance
from spd_learn.models import TensorCSPNet as LibraryTensorCSPNet
from torch import nn

from mieeg_bench.core.trials import TrialInfo, Trials
from mieeg_bench.errors import InputError
from mieeg_bench.models import CorAtt, GraphCSPNet, MSCFormer, TensorCSPNet, TSSEFFNet
from mieeg_bench.models.baselines.graph_cspnet import graph_edges
from mieeg_bench.models.baselines.tsseffnet import WaveletLevel
from mieeg_bench.models.layers.spd import floored, floored_logm
from mieeg_bench.signal.band_covariances import (
    BANDS,
    GraphCovariances,
    TensorCovariances,
    band_filter,
)
from mieeg_bench.training import NetworkClassifier
from mieeg_bench.training.batches import split_validation
from tests.studies import benchmark_of, features_of, fit_only

NAMES = ("C3", "Cz", "C4")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def noise(*shape):
    return 10 * np.random.default_rng(0).normal(size=shape).astype(np.float32)


def of_eigenvalues(matrix, function):
    values, vectors = linalg.eigh(matrix)
    return vectors @ np.diag(function(values)) @ vectors.T


def log_with_floor(matrix):
    return of_eigenvalues(matrix, lambda values: np.log(np.maximum(values, 1e-4)))


@pytest.mark.parametrize(
    ("network", "n_chans", "n_times", "sfreq", "count"),
    [
        (TSSEFFNet, 22, 1125, 250, 334_824),
        (TSSEFFNet, 64, 640, 160, 358_674),
        (MSCFormer, 22, 1000, 250, 150_724),
        (MSCFormer, 64, 640, 160, 151_620),
        (GraphCSPNet, 22, 1000, 250, 193_640),
        (GraphCSPNet, 64, 640, 160, 242_024),
        (CorAtt, 22, 438, 125, 9_614),
        (CorAtt, 64, 640, 160, 11_858),
    ],
)
def test_parameter_counts_follow_from_the_authors_layers(network, n_chans, n_times, sfreq, count):
    model = network(n_chans, 4, n_times, sfreq)
    assert sum(parameter.numel() for parameter in model.parameters()) == count
    assert model.eval()(torch.randn(2, n_chans, n_times)).shape == (2, 4)


@pytest.mark.parametrize("network", [TSSEFFNet, MSCFormer, GraphCSPNet, TensorCSPNet, CorAtt])
def test_a_trials_output_does_not_depend_on_its_batch_and_a_flat_trial_trains(network):
    model, x = network(3, 2, 481, 250), torch.from_numpy(noise(3, 3, 481))
    x[2] = 0
    if network is GraphCSPNet:
        model.fit_constants([x])
    model(x).square().sum().backward()
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.requires_grad)
    torch.testing.assert_close(model.eval()(x)[:1], model(x[:1]), atol=1e-4, rtol=1e-3)


@given(st.integers(8, 50))
def test_the_wavelet_level_is_the_circular_convolution_with_daubechies_4(length):
    # Daubechies' construction: four zeros at -1, and the minimum-phase half of the remainder.
    roots = np.roots([20, 10, 4, 1])
    zeros = [min(np.roots([1, 4 * root - 2, 1]), key=abs) for root in roots]
    low = np.poly([-1] * 4 + zeros).real[::-1]
    low = low * np.sqrt(2) / low.sum()
    high = np.array([(-1) ** (j + 1) * low[7 - j] for j in range(8)])
    x = noise(1, 2, length)
    windows = x[..., (2 * np.arange(length // 2)[:, None] + 4 - np.arange(8)) % length]
    for found, taps in zip(WaveletLevel(2)(torch.from_numpy(x)), (low, high), strict=True):
        np.testing.assert_allclose(found, windows @ taps, atol=1e-4)


def test_tsseffnet_keeps_its_160_wavelet_taps_frozen_and_out_of_the_initialisation():
    (frozen,) = (p for p in TSSEFFNet(3, 2, 500).parameters() if not p.requires_grad)
    assert frozen.numel() == 160
    assert torch.equal(frozen, WaveletLevel(10).filters)


def test_mscformer_branches_equal_the_temporal_then_the_spatial_convolution():
    x = torch.randn(2, 5, 200)
    layers = [branch[0] for branch in MSCFormer(5, 2, 200, 160).branches]
    assert [layer.temporal.kernel_size[1] for layer in layers] == [55, 41, 29]
    for layer in layers:
        torch.testing.assert_close(layer(x), layer.spatial(layer.temporal(x[:, None]))[:, :, 0])


def test_mscformer_blocks_are_torchs_with_queries_scaled_to_the_whole_width():
    block = MSCFormer(3, 2, 200, 250).encoder[1].eval()
    stock = nn.TransformerEncoderLayer(48, 8, 192, activation="gelu", batch_first=True).eval()
    scale = torch.tensor([(6 / 48) ** 0.5, 1, 1]).repeat_interleave(48)
    stock.self_attn.in_proj_weight.data = block.qkv.weight * scale[:, None]
    stock.self_attn.in_proj_bias.data = block.qkv.bias * scale
    stock.self_attn.out_proj = block.output
    stock.linear1, stock.linear2 = block.feed_forward[0], block.feed_forward[3]
    tokens = 3 * torch.randn(2, 7, 48)
    torch.testing.assert_close(block(tokens), stock(tokens))


def reference_coratt(maps, generators, form):
    identity = np.eye(20)

    def off(matrix):
        return matrix - np.diag(np.diag(matrix))

    def divided(matrix, by):
        return matrix / np.sqrt(np.outer(np.diag(by), np.diag(by)))

    logarithms = []
    for segment in np.array_split(maps, 3, axis=1):
        ridged = np.cov(segment) / np.trace(np.cov(segment)) + 1e-5 * identity
        r = divided(ridged, ridged)
        f = r.sum(1) - 1
        s = linalg.inv(r + identity) @ f
        x = np.diag(1 - s / (1 + np.sqrt(f @ s)))
        logarithms.append(log_with_floor(x @ r @ x))
    rotations = [(identity - a + a.T) @ linalg.inv(identity + a - a.T) for a in generators]
    q, k, v = ([off(o @ each @ o.T) for each in logarithms] for o in rotations)
    a = special.softmax([[1 / (1 + np.log(1 + linalg.norm(i - j))) for j in k] for i in q], axis=1)
    features = []
    for i in range(3):
        y = sum((a[j, i] if form == "released" else a[i, j]) * v[j] for j in range(3))
        scaled = divided(y if form == "released" else linalg.expm(y), linalg.expm(y))
        features += list(off(log_with_floor(scaled))[np.tril_indices(20)])
    return features


@pytest.mark.parametrize("form", ["released", "intended"])
def test_coratt_follows_the_formulas_of_its_form(form):
    model, x = CorAtt(22, 2, 438, 125, form=form).double().eval(), torch.randn(1, 22, 438).double()
    model.final_layer = nn.Identity()
    with torch.no_grad():
        expected = reference_coratt(
            model.convolutions(x)[0].numpy(), model.generators.numpy(), form
        )
        np.testing.assert_allclose(model(x)[0], expected, atol=1e-7)


@pytest.mark.parametrize("function", [floored, floored_logm])
def test_gradients_are_right_at_repeated_and_at_raised_eigenvalues(function):
    rotation = torch.linalg.qr(torch.randn(6, 6).double()).Q
    matrix = rotation @ torch.tensor([1, 1, 1, 3, -1, -1]).double().diag() @ rotation.T
    assert torch.autograd.gradcheck(lambda m: function((m + m.T) / 2), matrix.requires_grad_())


@pytest.mark.parametrize("sfreq", [128, 160, 250])
def test_each_band_filter_has_eight_poles_and_meets_its_losses(sfreq):
    for low, high in BANDS:
        sections = band_filter((low, high), sfreq)
        _, response = signal.sosfreqz(sections, [low - 2, low, high, high + 2], fs=sfreq)
        losses = -20 * np.log10(abs(response))
        assert len(sections) == 4
        assert max(losses[1:3]) < (5.5 if low == 4 else 3)  # the lowest band is lopsided
        np.testing.assert_allclose(losses[[0, 3]], 30)


@pytest.mark.parametrize(
    ("kind", "count", "node", "band", "window"),
    [
        (GraphCovariances, 48, 6, (8, 12), slice(500, 750)),
        (GraphCovariances, 48, 47, (36, 40), slice(875, 1000)),
        (TensorCovariances, 18, 2, (8, 12), slice(0, 625)),
        (TensorCovariances, 18, 17, (36, 40), slice(375, 1000)),
    ],
)
def test_band_covariances_are_scikit_learns_of_the_authors_windows(kind, count, node, band, window):
    x = noise(70, 3, 1000)
    features = kind()(x, NAMES, 250)
    filtered = signal.sosfilt(band_filter(band, 250), x[-1])[:, window]
    expected = ShrunkCovariance(shrinkage=0.01).fit(filtered.T).covariance_
    assert features.shape == (70, 3, count, 3)
    np.testing.assert_allclose(features[-1, :, node], expected, rtol=1e-5)
    reordered = kind()(x[:1, [2, 0, 1]], NAMES, 250)
    np.testing.assert_allclose(kind().reorder(features[:1], [2, 0, 1]), reordered, rtol=1e-5)


@given(st.integers(100, 900))
def test_graph_windows_hold_every_sample_once(n_times):
    for cuts in GraphCovariances().windows(n_times, 100):
        assert [t for cut in cuts for t in range(n_times)[cut]] == list(range(n_times))


def test_tensor_cspnet_equals_spd_learns_on_windows_laid_end_to_end():
    x = noise(2, 3, 400)
    model = TensorCSPNet(3, 2, 400, 100, shrinkage=1e-12).eval()
    stock = LibraryTensorCSPNet(3, 2, n_patches=2, dims=(3, 36, 36, 3)).double().eval()
    head = {f"final_layers.{key}": value for key, value in model.final_layer.state_dict().items()}
    stock.load_state_dict(model.network.state_dict() | head)
    bands = np.stack([signal.sosfilt(band_filter(band, 100), x) for band in BANDS], axis=1)
    windows = np.concatenate([bands[..., :250], bands[..., 150:]], axis=3)
    expected = stock(torch.from_numpy(windows)).float()
    torch.testing.assert_close(model(torch.from_numpy(x)), expected, atol=1e-4, rtol=1e-4)


def test_the_graph_of_four_seconds_has_240_edges_within_its_four_rhythms():
    edges = np.array(graph_edges([4] * 6 + [8] * 3))
    rhythms = np.digitize(edges, [4, 8, 24])
    assert (rhythms[:, 0] == rhythms[:, 1]).all()
    assert np.bincount(rhythms[:, 0]).tolist() == [5, 5, 74, 156]
    assert [8, 13] in edges.tolist()
    assert [9, 12] not in edges.tolist()  # a higher band at an earlier time


def test_the_graph_comes_from_the_training_rows_alone():
    x, y = noise(20, 3, 200), np.arange(20) % 2
    train, valid = split_validation(y, None, 0.2, 2024)
    x[valid, 0, :100] *= 30
    classifier = NetworkClassifier("GraphCSPNet", validation=0.2, max_epochs=1, batch_size=5)
    trials = Trials(x, TrialInfo(NAMES, 100, 200))
    classifier.fit(trials, y).predict(trials[valid])
    means = GraphCovariances()(x[train], NAMES, 100).mean(0, dtype=float).swapaxes(0, 1)
    adjacency = np.eye(24)
    for i, j in graph_edges([2] * 6 + [4] * 3):
        squared = np.sum(np.log(linalg.eigvalsh(means[i], means[j])) ** 2)
        adjacency[i, j] = adjacency[j, i] = np.exp(-squared / 50)
    expected = adjacency / np.sqrt(adjacency.sum(1))[:, None]
    np.testing.assert_allclose(classifier.module_.mixing.cpu(), expected, rtol=1e-6)


def test_graph_cspnet_follows_its_formulas():
    model, x = GraphCSPNet(3, 2, 100, 100), torch.from_numpy(noise(2, 3, 100))
    model.fit_constants([x])
    model(x)  # moves the running mean away from the identity
    model.final_layer = nn.Identity()
    with torch.no_grad():
        found = model.eval()(x)[0].reshape(12, 3, 3)
        mixed = np.tensordot(model.mixing, model.covariances(x)[0], 1)
        whitening = of_eigenvalues(model.norm.running_mean[0], lambda values: values**-0.5)
        for node in range(12):
            first, second = (
                m.weight[node].numpy() for m in (model.first_bimap, model.second_bimap)
            )
            np.testing.assert_allclose(second.T @ second, np.eye(3), atol=1e-6)
            hidden = first.T @ linalg.block_diag(mixed[node], np.eye(33)) @ first
            hidden = of_eigenvalues(hidden, lambda values: np.maximum(values, 1e-4))
            expected = log_with_floor(whitening @ second.T @ hidden @ second @ whitening)
            np.testing.assert_allclose(found[node], expected, atol=1e-5)


@pytest.mark.parametrize("network", ["GraphCSPNet", "TensorCSPNet"])
def test_the_running_mean_is_the_batchs_after_a_single_step(network):
    trials, y = Trials(noise(8, 3, 100), TrialInfo(NAMES, 100, 100)), np.arange(8) % 2
    fitted = NetworkClassifier(network, max_epochs=1, validation=0, lr=1e-12, device="cpu")
    predicted = fitted.fit(trials, y).predict_proba(trials)
    in_training = fitted.module_.train()(torch.from_numpy(np.asarray(trials))).softmax(1)
    np.testing.assert_allclose(predicted, in_training.detach(), atol=1e-4)


@pytest.mark.slow
def test_a_study_computes_the_covariances_before_its_fits(tmp_path):
    keys = {"pipelines": ["GraphCSPNet", "TensorCSPNet"], "training": {"max_epochs": 1}}
    keys["trials"] = {"tmax": 1}
    (dataset,) = (benchmark := benchmark_of(tmp_path, **keys)).datasets.values()
    assert list(features_of(benchmark).values()) == [GraphCovariances(), TensorCovariances()]
    assert len(fit_only(tmp_path, **keys).predictions) == 2 * len(dataset.table)


def test_under_a_stock_classifier_graph_cspnet_says_where_its_graph_comes_from():
    stock = EEGClassifier("GraphCSPNet", module__sfreq=100, batch_size=4, train_split=None)
    with pytest.warns(UserWarning, match="first batch"):
        stock.set_params(max_epochs=1, verbose=0).fit(noise(4, 3, 100), np.arange(4) % 2)
    assert stock.module_.mixing.count_nonzero() > 12


def test_trials_of_another_length_are_refused():
    with pytest.raises(InputError, match=r"\(batch, 3, 100\)"):
        TensorCSPNet(3, 2, 100, 100)(torch.randn(2, 3, 200))
