"""The cost table, and the measurements behind it."""

from itertools import count

import numpy as np
import pytest
import torch
from braindecode.modules import CombinedConv
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from mieeg_bench.fitting import cost
from mieeg_bench.fitting.flops import count_flops
from mieeg_bench.loading import features as cache
from mieeg_bench.models import MBFT, RMFNet
from mieeg_bench.models.baselines.mscformer import TemporalSpatial
from mieeg_bench.report.sections.cost import COST_COLUMNS, cost_table
from mieeg_bench.store.models import load_model
from tests.fake_runs import fake_run
from tests.reference.mbft import ReferenceMBFT
from tests.reference.rmfnet import ReferenceRMFNet, region_modes
from tests.studies import CHANNELS, assert_same_predictions, benchmark_of, fit_only

STUDY = {
    "evaluation": {"name": "CrossSubject", "test_subjects": [1]},
    "pipelines": ["RMFNet", "MFMSRNet", "EEGNet", "TangentSpace"],
    "trials": {"tmax": 1.0},
    "training": {"max_epochs": 1},
}


def stock_count(network, *inputs):
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network(*inputs)
    return counter.get_total_flops()


class Small(nn.Module):
    def __init__(self):
        super().__init__()
        self.convolution = nn.Conv1d(3, 8, 5)
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)
        self.recurrent = nn.LSTM(8, 6, batch_first=True)
        self.head = nn.Linear(6, 2)

    def forward(self, x):
        tokens = self.convolution(x).mT
        tokens = self.recurrent(self.attention(tokens, tokens, tokens, need_weights=False)[0])[0]
        matrix = tokens.mT @ tokens + torch.eye(6)
        return self.head(torch.linalg.solve(matrix, torch.linalg.eigh(matrix).eigenvectors)[:, 0])


def test_flops_equal_a_hand_count():
    convolution = 10 * 8 * 3 * 5
    attention = 4 * 10 * 8 * 8 + 2 * 10 * 10 * 8
    recurrent = 10 * 4 * 6 * (8 + 6)
    products = convolution + attention + recurrent + 6 * 6 * 10 + 6 * 2
    eigh, solve = 9 * 6**3, 2 * 6**3 // 3 + 2 * 6**3
    assert count_flops(Small().eval(), torch.randn(1, 3, 14)) == 2 * products + eigh + solve


@pytest.mark.parametrize("switches", [{}, {"residual": False}, {"cross_region": False}])
def test_rmfnet_counts_as_its_layer_by_layer_form(switches):
    names = [{"ch_name": name} for name in CHANNELS]
    network, x = RMFNet(7, 2, 250, 250, names, **switches).eval(), torch.randn(1, 7, 250)
    plain = stock_count(ReferenceRMFNet(network), x, region_modes(network, x))
    assert count_flops(network, x) == plain


def test_mbft_counts_as_its_form_in_stock_layers():
    x, plain = torch.randn(1, 3, 200), ReferenceMBFT(3, 4, 200).eval()
    plain.branch_classifiers.clear()  # they serve training alone
    assert count_flops(MBFT(3, 4, 200).eval(), x) == stock_count(plain, x)


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.integers(2, 6), st.integers(2, 9), st.integers(10, 40))
def test_merged_convolutions_count_as_two(n_chans, taps, n_times):
    x = torch.randn(1, n_chans, n_times)
    shallow, maps = CombinedConv(n_chans, 4, 4, taps), x.mT[:, None]
    pair = nn.Sequential(shallow.conv_time, shallow.conv_spat)
    assert count_flops(shallow, maps) == stock_count(pair, maps)
    branch = TemporalSpatial(n_chans, 2 * taps + 1)
    pair = nn.Sequential(branch.temporal, branch.spatial)
    assert count_flops(branch, x) == stock_count(pair, x[:, None])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cost")


@pytest.fixture(scope="module")
def run(folder):
    """A run on clocks by which a subject's features take 6 s, and a trial 2 ms."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MIEEG_BENCH_CACHE", str(folder / "cache"))
        patch.setattr(cache, "perf_counter", count(0, 6).__next__)
        patch.setattr(cost, "perf_counter", count(0, 0.002).__next__)
        yield fit_only(folder, **STUDY)


def test_a_run_records_every_figure_and_no_flops_for_a_classical_pipeline(run):
    table = cost_table(run, run.manifest.datasets[0]).set_index("pipeline")
    assert [record.cost_not_measured for record in run.records.values()] == [None] * 4
    assert (table.iloc[:3][["parameters", "flops"]] > 0).all(axis=None)
    assert table.loc["TangentSpace", ["parameters", "flops"]].isna().all()
    assert table["latency_ms"].tolist() == pytest.approx([2] * 4)
    assert set(table["device"]) == {"cpu"}


def test_training_time_includes_the_features_of_the_two_training_subjects(run):
    table = cost_table(run, run.manifest.datasets[0])
    fitting = [run.records[entry.key].fit_seconds for entry in run.finished]
    assert (table["train_seconds"] - fitting).tolist() == pytest.approx([12, 12, 0, 0])


def test_what_is_timed_takes_a_plain_trial_to_the_stored_probabilities(run, folder):
    benchmark = benchmark_of(folder, **STUDY)
    for entry in run.finished:
        task, model = benchmark.task(entry, run.folder), load_model(run.folder.fold_path(entry.key))
        trial = task.plain_test.load()[:1]
        stored = run.predictions.query("pipeline == @entry.pipeline").filter(regex="^p_")[:1]
        assert trial.shape == (1, 7, 250)
        timed = cost.decode(model, trial, task.train.info.features)
        np.testing.assert_allclose(timed, stored, atol=1e-5)


def test_a_failure_to_measure_is_noted_and_changes_no_prediction(run, folder, monkeypatch):
    def refuse(*_):
        raise RuntimeError("no single trials")

    for name in ("decode", "_flops", "feature_seconds"):
        monkeypatch.setattr(cost, name, refuse)
    other = fit_only(folder, out="other", **STUDY)
    assert_same_predictions(run, other)
    assert other.manifest == run.manifest
    notes = {record.cost_not_measured for record in other.records.values()}
    assert notes == {"RuntimeError: no single trials"}
    table = cost_table(other, other.manifest.datasets[0])
    assert table[["flops", "latency_ms"]].isna().all(axis=None)


def test_the_table_averages_one_datasets_fits_and_leaves_the_unknown_empty(tmp_path):
    run = fake_run(tmp_path, datasets=("A", "B"), skip=lambda entry: entry.pipeline == "CSP")
    for entry in run.finished:
        record = run.records[entry.key]
        record.fit_seconds = [1, 2, 6][entry.fold] * (100 if entry.dataset == "B" else 1)
        record.latency_seconds = [0.001, 0.002, 0.9][entry.fold]
    table = cost_table(run, run.manifest.datasets[0])
    assert list(table) == COST_COLUMNS
    assert table.iloc[0].dropna().tolist() == ["Net", 1234, 3, 2, "cpu"]
    assert table.iloc[1].dropna().tolist() == ["CSP"]
