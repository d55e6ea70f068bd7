import random
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mieeg_bench.explain import mfmsrnet
from mieeg_bench.explain.graphs import (
    connected_graph,
    degree_matched,
    small_world_measures,
)
from mieeg_bench.explain.mfmsrnet import (
    Sample,
    fusion,
    region_connectivity,
    sample_of,
    small_world,
    strongest_links,
)
from mieeg_bench.explain.saved_models import explained_pipelines
from mieeg_bench.signal.kplv import kplv
from tests.studies import fit_only

MODELS = {"plain": {}, "equal": {"band_attention": "equal", "bisre_before_fusion": True}}
NAMES = ["C4", "C3", "C2", "C1", "Cz", "P3", "P4", "F3", "F4", "Fz"]


@pytest.fixture(scope="module")
def explained(tmp_path_factory):
    run = fit_only(
        tmp_path_factory.mktemp("mfmsrnet"),
        pipelines=[{"name": n, "base": "MFMSRNet", "model": m} for n, m in MODELS.items()],
        training={"max_epochs": 1},
    )
    return {each.pipeline.name: each for each in explained_pipelines(run)}


@pytest.fixture
def planted():
    matrix = np.full((10, 10), 0.6) + 0.4 * np.eye(10)
    matrix[1, 5] = matrix[5, 1] = 0.9  # C3 and P3
    return Sample("title", NAMES, ["mu"], pd.DataFrame(), {("1", "left"): np.stack([matrix] * 2)})


def test_a_watts_strogatz_graph_has_the_index_that_theory_gives():
    n, k, p = 100, 10, 0.1
    graph = nx.connected_watts_strogatz_graph(n, k, p, seed=0)
    clustering = 3 * (k - 2) / (4 * (k - 1)) * (1 - p) ** 3
    random_clustering = (k - 1) ** 2 / (k * n)
    random_path = nx.average_shortest_path_length(nx.random_regular_graph(k, n, seed=0))
    index = clustering / random_clustering * random_path / nx.average_shortest_path_length(graph)
    measures = small_world_measures(graph)
    assert measures["clustering"] == pytest.approx((clustering, random_clustering), rel=0.15)
    assert measures["small-world index"][0] == pytest.approx(index, rel=0.15)


def test_a_random_graph_has_an_index_of_one():
    measures = small_world_measures(nx.gnm_random_graph(64, 400, seed=0))
    assert measures["small-world index"][0] == pytest.approx(1, abs=0.1)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(10, 30), st.integers(0, 1000))
def test_graphs_are_connected_and_rewiring_keeps_every_degree(n, seed):
    matrix = np.corrcoef(np.random.default_rng(seed).normal(size=(n, 20)))
    graph = connected_graph(matrix)
    rewired = degree_matched(graph, random.Random(seed))
    assert len(graph) == n and len(graph.edges) == max(2 * n, round(n * (n - 1) / 10))
    assert nx.is_connected(graph) and nx.is_connected(rewired)
    assert dict(rewired.degree) == dict(graph.degree) and rewired.adj != graph.adj


@pytest.mark.slow
def test_band_matrices_are_the_kernels_of_the_channels_that_they_name(explained):
    sample, fit = sample_of(explained["plain"]), next(explained["plain"].fits())
    subject, label = fit.table[["subject", "label"]].astype(str).iloc[0]
    trials = np.asarray(fit.trials)[(fit.table["label"] == label).to_numpy()]
    order = [fit.trials.info.ch_names.index(name) for name in sample.ch_names]
    assert order != sorted(order)
    kernels = kplv(trials[:, order], fit.trials.info.sfreq, reference="average").mean(0)
    np.testing.assert_allclose(sample.matrices[subject, label][:-1], 7 * kernels, atol=1e-4)


def test_the_weights_and_the_fused_matrix_are_the_networks_own(explained):
    fit = next(explained["plain"].fits())
    network, seen = fit.model[-1].module_.eval(), []
    network.fused_bisre.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    x = torch.from_numpy(fit.trials.gather(np.arange(4)))
    with torch.no_grad():
        network.attention.score[-1].weight.copy_(torch.linspace(-5, 5, 16))
        network(x)
        expected = network.band_weights(x).numpy()
    weights, matrices = fusion(fit, np.arange(4))
    scale = np.sqrt(np.einsum("tii,tjj->tij", seen[0].numpy(), seen[0].numpy()))
    assert np.ptp(expected) > 0.01
    np.testing.assert_allclose(weights, expected, atol=1e-5)
    np.testing.assert_allclose(matrices[:, -1], seen[0].numpy() / scale, atol=1e-5)


def test_a_planted_link_is_the_strongest_and_is_drawn_on_the_left(planted):
    (analysis,) = strongest_links(planted)
    assert len(analysis.table) == 3  # 5 % of 45, rounded up
    assert set(analysis.table.loc[0, ["channel_a", "channel_b"]]) == {"C3", "P3"}
    assert (analysis.figure.axes[0].collections[-1].get_segments()[0][:, 0] < -0.02).all()


def test_region_means_keep_the_sides_apart_and_leave_out_the_diagonal(planted):
    values = next(region_connectivity(planted)).table.set_index(["region_a", "region_b"])["value"]
    assert values["left motor", "left parietal"] == pytest.approx(0.75)
    assert values["right motor", "right parietal"] == pytest.approx(0.6)
    assert values["left motor", "left motor"] == pytest.approx(0.6)
    assert ("left parietal", "left parietal") not in values.index


def test_one_subject_gets_graph_measures_and_no_test(planted):
    matrices = planted.matrices | {("1", "right"): planted.matrices["1", "left"]}
    (analysis,) = small_world(replace(planted, matrices=matrices))
    assert analysis.table.query("row == 'subject'")["n_links"].tolist() == [20] * 6
    assert "too few subjects" in analysis.caption


def test_channels_without_positions_get_no_regions_and_no_scalp(planted):
    unnamed = replace(planted, ch_names=[f"E{number}" for number in range(10)])
    assert [*region_connectivity(unnamed), *strongest_links(unnamed)] == []


@pytest.mark.parametrize(("name", "first"), [("plain", ["band-attention"]), ("equal", [])])
def test_a_variant_gets_the_analyses_that_it_allows(explained, name, first):
    names = [analysis.name for analysis in mfmsrnet.analyses(explained[name])]
    assert names == [*first, "region-connectivity", "strongest-links", "bands-and-fused"]
