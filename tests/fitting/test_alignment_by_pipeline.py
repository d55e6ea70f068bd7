"""Each pipeline is aligned by its own method, in the space that it reads."""

import numpy as np
import pandas as pd
import pytest
import torch

from mieeg_bench import get_pipeline, load_decoder, train_decoder
from mieeg_bench.controls import run_control
from mieeg_bench.core.trials import with_features
from mieeg_bench.datasets import Simulated
from mieeg_bench.errors import InputError
from mieeg_bench.explain.saved_models import explained_pipelines
from mieeg_bench.fitting.estimator import fit_pipeline
from mieeg_bench.jobs.manifest import manifest_of
from mieeg_bench.loading.features import prepared
from mieeg_bench.paradigms import ImageryTrials
from mieeg_bench.preprocessing.alignment import Alignment
from mieeg_bench.signal.phase_kernels import PhaseKernels
from mieeg_bench.store import Manifest
from mieeg_bench.training.augmented_batches import AugmentedSignals
from tests.studies import SMALL, benchmark_of, controls_of, fit_only, write_study

pytestmark = pytest.mark.slow

DATA = SMALL | {"n_subjects": 3, "n_sessions": 2, "n_runs": 1, "n_trials": 6, "sfreq": 100}
TRIALS = {"tmax": 1, "sfreq": 100}
KERNELS = PhaseKernels()
WHITENED = {"name": "whitened", "base": "CSP", "align": "euclidean"}


def study(*pipelines, align=None, data=DATA, **keys):
    return {
        "datasets": [{"name": "Simulated", "parameters": data}],
        "evaluation": {"name": "CrossSubject", "test_subjects": [3]},
        "pipelines": list(pipelines),
        "trials": TRIALS | {"align": align},
        "training": {"max_epochs": 2, "lr": 0.01},
    } | keys


def trials_of(benchmark):
    (dataset,) = benchmark.datasets.values()
    return dataset.trials


def centred_by_the_formula(trials):
    kernels = np.array(with_features(trials.load(), KERNELS), float)
    for rows in trials.table.groupby(["subject", "session"]).indices.values():
        kernels[rows] -= kernels[rows].mean(0)
    return kernels


def test_an_entry_wins_over_the_study_and_a_variant_inherits_it(tmp_path):
    entries = [
        *("CSP", WHITENED, {"name": "variant", "base": "whitened"}),
        {"name": "null", "base": "whitened", "align": None},
        {"name": "none", "base": "CSP", "align": "none"},
    ]
    run = fit_only(tmp_path, **study(*entries, align="riemannian"))
    assert dict(zip(run.results["pipeline"], run.results["align"], strict=True)) == {
        "CSP": "riemannian", "whitened": "euclidean", "variant": "euclidean",
        "null": "none", "none": "none",
    }  # fmt: skip
    keys = {entry.pipeline: entry.key for entry in run.manifest.entries}
    for name, method in ("whitened", "euclidean"), ("none", None):
        (alone,) = benchmark_of(tmp_path, **study("CSP", align=method)).entries
        assert alone.key == keys[name]
    stated = [choice.align for choice in run.manifest.study.pipelines]
    assert stated == [None, "euclidean", "euclidean", "none", "none"]


def test_an_earlier_record_was_whitened_by_its_studys_method(tmp_path):
    stored = manifest_of(benchmark_of(tmp_path, **study("MFMSRNet", align="euclidean")))
    content = stored.model_dump(exclude={"pipelines": {0: {"align", "centres_features"}}})
    (record,) = Manifest.model_validate(content).pipelines
    assert (record.align, record.centres_features) == ("euclidean", False)


def test_kernels_lose_their_whole_sessions_mean_and_covariances_stay_whitened(tmp_path):
    keys = study("MFMSRNet", "TensorCSPNet", align="riemannian")
    benchmark = benchmark_of(tmp_path, **keys | {"trials": {"tmax": 1, "align": "riemannian"}})
    assert not benchmark.alignment("TensorCSPNet").centres_features
    trials, alignment = trials_of(benchmark), benchmark.alignment("MFMSRNet")
    expected, rows = centred_by_the_formula(trials), np.array([20, 3, 1])
    np.testing.assert_allclose(prepared(trials, alignment, KERNELS).load(), expected, atol=1e-5)
    some = prepared(trials, alignment).take(rows)
    np.testing.assert_allclose(some.with_features(KERNELS).load(), expected[rows], atol=1e-5)
    with pytest.raises(InputError, match="centred on whole sessions"):
        with_features(some.load(), KERNELS)


def test_the_mean_of_windows_forgets_beyond_its_memory():
    centred = Alignment("euclidean", centres_features=True, memory=2)(np.array([2.0, 4, 9]))
    assert centred.tolist() == [2 - 2, 4 - 3, 9 - 6]


@pytest.mark.parametrize("method", ["euclidean", "causal-riemannian"])
def test_a_decoder_and_explain_centre_as_the_study_did(tmp_path, method):
    keys = study("MFMSRNet", align=method)
    run = fit_only(tmp_path, **keys)
    expected = run.predictions.filter(regex="^p_")
    (fold,) = next(explained_pipelines(run)).fits()
    found = fold.model.predict_proba(fold._as_read(fold.trials, np.arange(len(expected))))
    np.testing.assert_allclose(found, expected, atol=1e-5)

    keys["datasets"][0]["subjects"] = [1, 2]
    keys["evaluation"] = "CrossSubject"
    folder = train_decoder(write_study(tmp_path, **keys), "MFMSRNet", tmp_path / "m", quiet=True)
    (raw,) = Simulated(**DATA)._get_single_subject_data(3)["0"].values()
    found = load_decoder(folder).predict(raw, tell=lambda _: None).filter(regex="^p_")
    np.testing.assert_allclose(found, expected[: len(found)], atol=1e-5)


@pytest.mark.parametrize("adapt", ["none", "batch_norm"])
def test_a_search_centres_as_a_fixed_pipeline_does(tmp_path, adapt):
    within = {"evaluation": {"name": "WithinSession", "folds": 2}}
    keys = within | {"align": "euclidean", "data": DATA | {"n_subjects": 1, "n_sessions": 1}}
    entry = {"base": "MFMSRNet", "model": {"sigma": 0.7}, "adapt": adapt}
    fixed = fit_only(tmp_path, **study(entry, **keys))
    search = {"candidates": 2, "folds": 2}
    entry["space"] = {"model.sigma": [0.7]}
    searched = fit_only(tmp_path, out="searched", **study(entry, search=search, **keys))
    pd.testing.assert_frame_equal(searched.predictions, fixed.predictions, atol=1e-6)


def test_a_changed_network_that_joins_trials_is_probed_on_centred_kernels(tmp_path):
    entry = {"base": "MFMSRNet", "model": {"sigma": 0.7}, "augment": "segments"}
    run = fit_only(tmp_path, **study(entry, align="euclidean"))
    assert run.predictions.filter(regex="^p_").sum(axis=1).to_numpy() == pytest.approx(1)


def test_joined_trials_come_from_one_session_and_lose_its_mean(tmp_path, monkeypatch):
    keys = study("MFMSRNet", align="euclidean", augment=["segments", "mirror"])
    benchmark, fed = benchmark_of(tmp_path, **keys), []
    # With one trial of each class and session, a trial can only be joined from itself.
    task = benchmark.task(benchmark.entries[0], None)
    rows = np.flatnonzero(~task.train.table.duplicated(["subject", "session", "label"]))
    expected, original = (
        centred_by_the_formula(trials_of(benchmark))[rows],
        AugmentedSignals.make,
    )

    def noted(self, choices):
        x = original(self, choices)
        as_cut = torch.from_numpy(self.y[choices["rows"]]) == choices["y"]
        fed.append(torch.where(as_cut[:, None, None, None], x, self.mirror(x)))
        np.testing.assert_allclose(fed[-1], expected[choices["rows"]], atol=1e-5)
        return x

    monkeypatch.setattr(AugmentedSignals, "make", noted)
    fit_pipeline(task.spec, task.train.take(rows), 0, "cpu")
    assert fed


@pytest.mark.parametrize("name", ["TangentSpace", "MFMSRNet"])
def test_a_stream_and_a_study_agree_where_a_class_is_not_decoded(tmp_path, name):
    data = DATA | {"classes": ["left_hand", "right_hand", "feet"], "n_sessions": 1, "n_trials": 2}
    rule = {"window": 1, "step": 1, "smoothing": 0, "threshold": 0.6, "dwell": 0, "refractory": 2}
    keys = study({"base": name, "align": "riemannian"}, data=data, online=rule)
    keys["trials"] = {"sfreq": 100, "classes": ["left_hand", "feet"], "reference": "average"}
    studied = fit_only(tmp_path, **keys).predictions.set_index("time").filter(regex="^p_")
    keys["datasets"][0]["subjects"] = [1, 2]
    keys["evaluation"] = "CrossSubject"
    folder = train_decoder(write_study(tmp_path, **keys), name, tmp_path / "model", quiet=True)
    (raw,) = Simulated(**data)._get_single_subject_data(3)["0"].values()
    replayed = load_decoder(folder).replay(raw.pick("eeg")).set_index("time")
    assert len(replayed) > len(studied)
    np.testing.assert_allclose(replayed.loc[studied.index, studied.columns], studied, atol=1e-6)


def test_a_sweep_changes_only_the_pipelines_that_follow_the_study(tmp_path):
    sweep = {"trials.align": ["riemannian"]}
    points = benchmark_of(tmp_path, **study("CSP", WHITENED, sweep=sweep)).points
    assert [
        (point.value, [(spec.name, spec.align) for spec in point.benchmark.pipelines.values()])
        for point in points
    ] == [("riemannian", [("CSP", "riemannian")]), ("none", [("CSP", None)])]
    with pytest.raises(InputError, match="every pipeline states its own `align`"):
        benchmark_of(tmp_path, **study(WHITENED, sweep=sweep))


def test_a_control_reports_the_alignment_under_which_it_finds_most(tmp_path):
    mixed = benchmark_of(tmp_path, **study("CSP", WHITENED))
    found = controls_of(mixed)[0]
    (dataset,), alignments = mixed.datasets.values(), (None, Alignment("euclidean"))
    alone = [run_control(found.control, dataset, None, [alignment]) for alignment in alignments]
    assert alone[0].p != alone[1].p
    assert found.p == min(1, 2 * min(control.p for control in alone))
    assert found.sees.endswith(" alignment)")
    shared = benchmark_of(tmp_path, **study("CSP", "MFMSRNet", align="euclidean"))
    assert shared.controlled_alignments == [Alignment("euclidean")]


def test_only_a_method_that_a_pipeline_uses_needs_the_order_in_time(tmp_path):
    keys = study(WHITENED, {"name": "variant", "base": "whitened"}, align="causal-euclidean")
    keys["datasets"][0]["facts"] = {"order": "unknown"}
    assert benchmark_of(tmp_path, **keys).entries
    keys["pipelines"].append({"base": "CSP", "align": "causal-riemannian"})
    with pytest.raises(InputError, match=r"pipelines\[2\].align: .* time order"):
        benchmark_of(tmp_path, **keys)


def test_kernels_are_never_whitened_in_silence(tmp_path):
    step = "{name: NetworkClassifier, from: mieeg_bench.pipelines, parameters: {network: MFMSRNet}}"
    grid = "param_grid: {networkclassifier__lr: [0.1, 0.01]}"
    (tmp_path / "grid.yml").write_text(f"name: Grid\npipeline: [{step}]\n{grid}")
    with pytest.raises(InputError, match="must get the trials directly.*`align: none`"):
        benchmark_of(tmp_path, **study("grid.yml", align="euclidean"))
    adapting = {"base": "MFMSRNet", "adapt": "mcc", "augment": "segments"}
    with pytest.raises(InputError, match="Leave `segments` out"):
        benchmark_of(tmp_path, **study(adapting, align="euclidean"))
    with pytest.raises(InputError, match="the paradigm aligns"):
        get_pipeline("MFMSRNet", align="euclidean")
    paradigm = ImageryTrials(tmax=1, resample=100, align="euclidean")
    whitened, y, _ = paradigm.get_data(Simulated(**DATA), [1])
    with pytest.warns(UserWarning, match="PhaseKernels of whitened trials"):
        get_pipeline("MFMSRNet", training={"max_epochs": 1, "lr": 0.01}).fit(whitened, y)
