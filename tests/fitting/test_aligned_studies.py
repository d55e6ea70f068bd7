"""Alignment from the study file to the tables."""

import numpy as np
import pandas as pd
import pytest

from mieeg_bench.core.trials import pick_channels
from mieeg_bench.datasets import Simulated
from mieeg_bench.errors import InputError
from mieeg_bench.loading.features import prepared
from mieeg_bench.paradigms import ImageryTrials, PhaseLocking
from mieeg_bench.preprocessing.alignment import align
from mieeg_bench.report import write_report
from tests.reports import NAMES, draw_only
from tests.studies import (
    NETWORKS,
    SMALL,
    assert_same_predictions,
    benchmark_of,
    edit_recordings,
    fit_only,
    swap_labels_of_subject_3,
)

pytestmark = pytest.mark.slow


def study(method, pipelines=(*NETWORKS, "EEGNet", "TangentSpace", "Best"), **trials):
    return {
        "evaluation": {"name": "CrossSubject", "test_subjects": [3]},
        "pipelines": list(pipelines),
        "trials": {"tmax": 1, "align": method} | trials,
        "training": {"max_epochs": 1},
    }


def edit_subject_3(monkeypatch, edit):
    edit_recordings(monkeypatch, lambda raw, subject, _: edit(raw) if subject == 3 else None)


def test_swapping_the_test_labels_changes_no_prediction(tmp_path, monkeypatch):
    run = fit_only(tmp_path, **study("riemannian"))
    edit_recordings(monkeypatch, swap_labels_of_subject_3)
    other = fit_only(tmp_path, out="other", **study("riemannian"))
    assert (other.predictions["label"] != run.predictions["label"]).all()
    assert_same_predictions(run, other, ignore=["label"])


@pytest.mark.parametrize(
    ("method", "band", "tolerance"),
    [
        ("causal-riemannian", None, 0),
        ("causal-euclidean", [8, 32], 1e-12),
        ("euclidean", None, 1e-3),
    ],
)
def test_only_a_causal_alignment_keeps_a_later_trial_from_earlier_predictions(
    method, band, tolerance, tmp_path, monkeypatch
):
    def amplify_the_last_trial(raw):
        raw.load_data()._data[:3, round(raw.annotations.onset[-1] * raw.info["sfreq"]) :] *= 5

    keys = study(method, band=band) if tolerance == 0 else study(method, ["Best"], band=band)
    before = fit_only(tmp_path, **keys).predictions
    edit_subject_3(monkeypatch, amplify_the_last_trial)
    after = fit_only(tmp_path, out="other", **keys).predictions
    change = (after["p_left_hand"] - before["p_left_hand"]).abs()
    last = before["onset"] == before.groupby("session")["onset"].transform("max")
    assert change[last].min() > 0
    assert (change[~last].max() <= tolerance) == method.startswith("causal")


def test_a_study_and_a_paradigm_align_each_session(tmp_path):
    dataset = Simulated(**SMALL | {"n_runs": 2})
    plain, _, table = ImageryTrials(tmax=1).get_data(dataset, [1, 2])
    expected = np.empty(plain.shape)
    for rows in table.groupby(["subject", "session"]).indices.values():
        expected[rows] = align(plain[rows], "causal-euclidean")
    aligned = ImageryTrials(tmax=1, align="causal-euclidean").get_data(dataset, [1, 2])[0]
    np.testing.assert_allclose(aligned, expected, atol=1e-10)

    paradigm = PhaseLocking(tmax=1, align="causal-euclidean")
    kernels = paradigm.features(np.float32(plain), plain.info.ch_names, 250).astype(float)
    for rows in table.groupby(["subject", "session"]).indices.values():
        kernels[rows] -= [kernels[rows[: n + 1]].mean(0) for n in range(len(rows))]
    np.testing.assert_allclose(paradigm.get_data(dataset, [1, 2])[0], kernels, atol=1e-5)

    datasets = [{"name": "Simulated", "parameters": SMALL | {"n_runs": 2}}]
    benchmark = benchmark_of(tmp_path, datasets=datasets, **study("causal-euclidean", ["CSP"]))
    cached = prepared(benchmark.datasets[dataset.code].trials, benchmark.alignment("CSP"))
    cached = cached.take(np.arange(len(table))).load()
    np.testing.assert_allclose(pick_channels(cached, plain.info.ch_names), expected, atol=1e-8)


def test_epochs_are_refused_and_not_returned_unaligned():
    with pytest.raises(InputError, match="arrays only"):
        ImageryTrials(align="euclidean").get_data(Simulated(**SMALL), [1], return_epochs=True)


def test_every_table_says_so_and_unaligned_runs_are_not_pooled_with_it(tmp_path, monkeypatch):
    draw_only(monkeypatch)
    pipelines = ["CSP", "Best", {"name": "again", "base": "CSP"}]
    (run := fit_only(tmp_path, **study("euclidean", pipelines))).export()
    from_file = write_report(run.folder.path / "results.csv", tmp_path / "from-file")
    for tables in (write_report(run).parent / "tables", from_file.parent / "tables"):
        for name in NAMES:
            assert set(pd.read_csv(tables / f"{name}.csv")["align"]) <= {"euclidean"}
            for suffix in ("md", "tex", "html"):
                assert "euclidean alignment" in (tables / f"{name}.{suffix}").read_text("utf-8")
    plain = fit_only(tmp_path, out="plain", **study(None, ["CSP"]))
    assert set(plain.results["align"]) == {"none"}
    with pytest.raises(InputError, match="CSP has other settings"):
        write_report([run, plain], tmp_path / "pooled")
