import numpy as np
import pytest
import torch

from mieeg_bench.explain import mbft
from mieeg_bench.explain.mbft import branch_values, filter_analyses, stage_features
from mieeg_bench.explain.saved_models import explained_pipelines
from tests.studies import fit_only

SWITCHES = ["temporal_spatial", "excitation", "fusion_attention", "branch_losses"]
MODELS = {
    "small": {"branches": ["mid2", "low"], "depth": 1},
    "bare": {"branches": ["low"], "depth": 1} | dict.fromkeys(SWITCHES, False),
}


@pytest.fixture(scope="module")
def explained(tmp_path_factory):
    run = fit_only(
        tmp_path_factory.mktemp("mbft"),
        pipelines=[
            {"name": name, "base": "MBFT", "model": model} for name, model in MODELS.items()
        ],
        trials={"sfreq": 100, "tmin": 0.5, "tmax": 2.5},
        training={"max_epochs": 1},
    )
    return {each.pipeline.name: each for each in explained_pipelines(run)}


@pytest.fixture(scope="module")
def tables(explained):
    return {analysis.name: analysis.table for analysis in mbft.analyses(explained["small"])}


@pytest.fixture
def fit(explained):
    return next(explained["small"].fits())


@pytest.mark.slow
def test_the_fused_accuracy_is_that_of_the_stored_predictions(explained, tables):
    stored = explained["small"].run.predictions.query("pipeline == 'small'")
    right = stored["label"].astype(str) == stored["predicted"].astype(str)
    fused = tables["mbft-branch-accuracy"].query("branch == 'fused'").sort_values("subject")
    np.testing.assert_allclose(fused["accuracy"], right.groupby(stored["subject"]).mean())


def test_a_branch_that_always_names_one_class_is_right_on_that_class_alone(fit):
    with torch.no_grad():
        fit.model[-1].module_.branch_classifiers["low"][1].bias[1] = 1000
    rows = branch_values(fit).query("measure == 'accuracy' and branch == 'low'")
    np.testing.assert_array_equal(rows["value"], fit.y == 1)


def test_fusion_weights_sum_to_one(tables):
    sums = tables["mbft-fusion-weights"].groupby("subject")["weight"].sum()
    np.testing.assert_allclose(sums, 1, rtol=1e-5)


def test_each_query_spreads_its_attention_over_the_trials_times(tables):
    table = tables["mbft-attention-low"]
    means = table.groupby(["layer", "head", "query_seconds"])["attention"].mean()
    np.testing.assert_allclose(means, 1, rtol=1e-5)
    np.testing.assert_allclose(table["key_seconds"].unique(), [0.7, 1.1, 1.5, 1.9, 2.3])


def test_the_last_stage_holds_the_features_that_the_network_classifies(fit):
    fused = torch.from_numpy(stage_features(fit, np.arange(len(fit.y)))["fusion"])
    probabilities = fit.model[-1].module_.final_layer(fused).softmax(1).detach()
    np.testing.assert_allclose(probabilities, fit.table[["p_left_hand", "p_right_hand"]], atol=1e-4)


def test_a_cosine_filter_peaks_at_its_frequency(fit):
    weights = fit.model[-1].module_.initial_features.convolution.temporal.weight
    with torch.no_grad():
        weights[2, 0, 0] = torch.cos(2 * torch.pi * 20 * torch.arange(50) / 100) / 25
    rows = next(filter_analyses("title", fit)).table.query("filter == 3")
    peak = rows.loc[rows["gain"].idxmax()]
    assert (peak["hertz"], peak["gain"]) == pytest.approx((20, 1), rel=0.02)


def test_what_a_variant_lacks_is_left_out(explained):
    found = {analysis.name: analysis.table for analysis in mbft.analyses(explained["bare"])}
    assert list(found) == ["mbft-stages", "mbft-attention-low"]
    assert list(found["mbft-stages"]["stage"].unique()) == ["input", "branch low", "fusion"]
