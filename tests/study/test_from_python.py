"""Studies as dicts, our classifiers in scikit-learn, and one's own code beside a study."""

import functools
import types

import mne
import numpy as np
import pytest
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from mieeg_bench import get_pipeline, load_report, run_study, with_channels
from mieeg_bench.core.objects import fingerprint
from mieeg_bench.datasets import Epoched, Simulated
from mieeg_bench.errors import InputError
from mieeg_bench.jobs.preparing import prepare_benchmark
from mieeg_bench.training import NetworkClassifier
from tests.quick_runs import TINY
from tests.studies import QUIET, benchmark_of

NAMES = ["C3", "Cz", "C4"]
Y = np.tile(["left", "right"], 12)
X = np.random.default_rng(0).normal(0, 10, (24, 3, 200))
X[Y == "left", 2] /= 3
NETWORK = """
from torch import nn

class Net(nn.Sequential):
    def __init__(self, n_chans, n_times, n_outputs, width=SIZE):
        first = nn.Linear(n_chans * n_times, width)
        super().__init__(nn.Flatten(), first, nn.Linear(width, n_outputs))
"""


def cell(size):
    exec(NETWORK.replace("SIZE", str(size)), names := {"__name__": "__main__"})
    return names["Net"]


@pytest.mark.slow
def test_objects_give_the_scores_of_their_names_and_the_report_comes_back(quick):
    dataset = Simulated(**TINY["datasets"][0]["parameters"])
    own = make_pipeline(Covariances("oas"), TangentSpace(), LogisticRegression(max_iter=1000))
    variance = make_pipeline(
        FunctionTransformer(lambda x: np.log(np.var(x, -1))), LogisticRegression()
    )
    pipelines = {"named": "TangentSpace", "own": own, "got": get_pipeline("TangentSpace")}
    study = TINY | {
        "datasets": [dataset],
        "evaluation": "CrossSubject",
        "training": {"max_epochs": 1},
    }
    results = run_study(
        study | {"pipelines": pipelines | {"lambda": variance, "net": cell(4)}}, "run", jobs=1
    )
    scores = results.pivot(index="subject", columns="pipeline", values="roc_auc")
    assert scores["own"].equals(scores["named"]) and scores["got"].equals(scores["named"])
    assert scores.notna().all(axis=None)
    assert load_report("run").tables["summary"]["pipeline"].tolist() == [
        *pipelines,
        "lambda",
        "net",
    ]


def test_a_cells_class_is_known_by_its_code():
    assert fingerprint(cell(4)) == fingerprint(cell(4)) != fingerprint(cell(5))


def test_trials_in_memory_are_a_dataset():
    def keys(x):
        dataset = Epoched(
            {1: (x, Y)}, {"left": "left", "right": "right"}, sfreq=100, channel_names=NAMES
        )
        study = {"datasets": dataset, "evaluation": "WithinSession", "pipelines": "CSP"}
        return prepare_benchmark(study | {"trials": {"sfreq": 100}}, None, QUIET).keys

    assert keys(X) == keys(X.copy()) != keys(X[::-1])


@pytest.mark.parametrize("name", ["TangentSpace", "Best", "MFMSRNet"])
def test_shipped_pipelines_score_alike_on_epochs_and_on_arrays_with_names(name):
    changes = {"training": {"max_epochs": 20, "lr": 0.01}} if name == "MFMSRNet" else {}
    epochs = mne.EpochsArray(X * 1e-6, mne.create_info(NAMES, 100, "eeg"), verbose="error")
    pipeline = get_pipeline(name, **changes)
    scores = [
        cross_val_score(pipeline, x, Y, cv=2, scoring="neg_log_loss")
        for x in (epochs, with_channels(X, NAMES, 100))
    ]
    np.testing.assert_allclose(*scores, rtol=1e-3)
    assert name == "MFMSRNet" or scores[0].min() > -0.4


def test_a_network_is_tuned_by_grid_search_on_epochs():
    epochs = mne.EpochsArray(X * 1e-6, mne.create_info(NAMES, 100, "eeg"), verbose="error")
    search = GridSearchCV(
        NetworkClassifier(max_epochs=1), {"lr": [1e-3, 1e-2]}, cv=2, error_score="raise"
    )
    assert search.fit(epochs, Y).best_estimator_.info_.ch_names == tuple(NAMES)


def test_each_study_finds_the_module_beside_itself(tmp_path):
    for size in (4, 5):
        (folder := tmp_path / str(size)).mkdir()
        (folder / "beside_nets.py").write_text(NETWORK.replace("SIZE", str(size)))
        (spec,) = benchmark_of(folder, **TINY, pipelines=["beside_nets.Net"]).pipelines.values()
        assert spec.network.kind(1, 1, 2)[1].out_features == size


def test_a_variant_of_an_entry_inherits_from_it_and_is_its_ablation(quick, tmp_path):
    pipelines = [
        {"name": "mine", "base": "EEGNet", "model": {"F1": 4}, "training": {"max_epochs": 1}},
        {"name": "less", "base": "mine", "model": {"drop_prob": 0.1}},
    ]
    quick(pipelines=pipelines, trials={"sfreq": 100, "tmax": 2})
    assert load_report("run").tables["ablations"].iloc[0][
        ["pipeline_a", "pipeline_b"]
    ].tolist() == ["less", "mine"]
    page = (tmp_path / "run" / "report" / "index.html").read_text("utf-8")
    assert "less was mine with drop_prob 0.1." in page
    with pytest.raises(InputError, match="not its own base"):
        benchmark_of(tmp_path, pipelines=[{"name": "a", "base": "b"}, {"name": "b", "base": "a"}])


@pytest.mark.parametrize(
    "text",
    [
        "@functools.cache\ndef helper(): return SIZE\nown = lambda: helper()",
        "class own:\n    @functools.cached_property\n    def size(self): return SIZE",
        "own = np.vectorize(lambda x: x + SIZE)",
        "class B:\n def __init__(self, n): self.n = n\n def f(self): pass\nown = B(SIZE).f",
        "inner = types.ModuleType('inner')\ninner.K = SIZE\nown = lambda: inner.K",
        "scaler = StandardScaler().fit([[0], [SIZE]])\nown = lambda x: scaler.transform(x)",
        "own = types.SimpleNamespace(f=lambda: SIZE)",
    ],
)
def test_an_edit_to_anything_that_a_cell_uses_changes_its_digest(text):
    def run(size):
        names = {"functools": functools, "np": np, "types": types, "StandardScaler": StandardScaler}
        exec(text.replace("SIZE", str(size)), names := names | {"__name__": "__main__"})
        return fingerprint(names["own"])

    assert run(4) == run(4) != run(5)


@pytest.mark.parametrize("name", ["TangentSpace", "CSP", "Best"])
def test_a_fitted_pipeline_finds_its_channels_by_name(name):
    pipeline = get_pipeline(name).fit(trials := with_channels(X, NAMES, 100), Y)
    reordered = with_channels(X[:, ::-1], NAMES[::-1], 100)
    np.testing.assert_allclose(pipeline.predict_proba(reordered), pipeline.predict_proba(trials))
    for unlike in (X, with_channels(X, NAMES, 200), with_channels(X, ["C3", "Cz", "Pz"], 100)):
        with pytest.raises(InputError):
            pipeline.predict(unlike)


@pytest.mark.parametrize("name", ["EEGNet", "ATCNet", "RMFNet"])
def test_a_recipe_that_is_set_later_is_the_whole_recipe(name, tmp_path):
    later = get_pipeline(name).set_params(networkclassifier__recipe="paper")[-1]
    study = benchmark_of(tmp_path, pipelines=[name], training={"recipe": "paper"})
    expected = study.pipelines[name].training
    assert vars(later.settings) == vars(expected)


@pytest.mark.slow
def test_the_methods_state_what_each_entry_changes_and_no_more(tmp_path, quick):
    Net = cell(4)
    pipelines = [
        {"base": "EEGNet", "model": {"F1": 4}},
        Net,
        {"name": "wide", "base": Net, "model": {"width": 8}},
        {"name": "mirrored", "base": "ShallowNet", "augment": "mirror"},
    ]
    study = TINY | {"evaluation": "CrossSubject", "training": {"max_epochs": 1}}
    run_study(study | {"trials": {"sfreq": 100}, "pipelines": pipelines}, "run", jobs=0, quiet=True)
    report = load_report("run")
    assert "EEGNet had F1 4. wide was Net with width 8." in report.methods
    assert "mirrored was ShallowNet" not in report.methods
    assert report.tables["ablations"]["pipeline_a"].tolist() == ["wide"]
