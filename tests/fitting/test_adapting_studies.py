"""Networks that adapt to the tested person, in studies and as saved decoders."""

import mne
import numpy as np
import pytest
from safetensors import safe_open

from mieeg_bench import load_decoder, train_decoder
from mieeg_bench.datasets import Simulated
from mieeg_bench.errors import InputError
from mieeg_bench.explain.removal import analyses
from mieeg_bench.explain.saved_models import explained_pipelines
from mieeg_bench.report.citing import citations
from mieeg_bench.report.runs import from_runs
from mieeg_bench.report.sections.cost import cost_table
from mieeg_bench.report.training import training_method
from tests.reports import table_of
from tests.studies import (
    assert_same_predictions,
    benchmark_of,
    edit_recordings,
    fit_only,
    swap_labels_of_subject_3,
    write_study,
)

pytestmark = pytest.mark.slow

MODULE = "tests.training.test_adaptation"
TRUSTED = f"{MODULE}.Power", f"{MODULE}.Critic"
DATA = {"n_subjects": 3, "n_sessions": 1, "n_runs": 1, "n_trials": 6, "sfreq": 100}
DATA["channels"] = ["C3", "Cz", "C4"]
METHODS = {
    "plain": "none",
    "norm": "batch_norm",
    "mcc": {"name": "mcc", "steps": 3},
    "t_time": {"name": "t_time", "trials": 4},
    "critic": TRUSTED[1],
}
STUDY = {
    "datasets": [{"name": "Simulated", "parameters": DATA}],
    "evaluation": {"name": "CrossSubject", "test_subjects": [3]},
    "trials": {"sfreq": 100, "tmax": 1},
    "training": {"max_epochs": 3, "lr": 0.03},
    "augment": "mirror",
    "pipelines": [
        {"name": name, "base": TRUSTED[0], "adapt": how} for name, how in METHODS.items()
    ],
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return fit_only(tmp_path_factory.mktemp("adapting"), **STUDY)


def probabilities(table, name):
    return table[table["pipeline"] == name].filter(regex="^p_").to_numpy()


def test_swapping_the_test_labels_changes_no_prediction(run, tmp_path, monkeypatch):
    monkeypatch.setenv("MIEEG_BENCH_CACHE", str(tmp_path / "cache"))
    edit_recordings(monkeypatch, swap_labels_of_subject_3)
    swapped = fit_only(tmp_path, **STUDY)
    assert (swapped.predictions["label"] != run.predictions["label"]).all()
    assert_same_predictions(run, swapped, ignore=["label"])


@pytest.mark.parametrize("name", list(METHODS)[1:])
def test_a_saved_decoder_gives_the_folds_probabilities(run, tmp_path, capsys, name):
    datasets = [STUDY["datasets"][0] | {"subjects": [1, 2]}]
    study = write_study(tmp_path, **STUDY | {"datasets": datasets, "evaluation": "CrossSubject"})
    out = train_decoder(study, name, tmp_path / "model", device="cpu")
    said = " ".join("".join(capsys.readouterr()).split())
    assert ("holds 24 training trials" in said) == (name in ("mcc", "critic"))
    with mne.use_log_level("error"):
        (session,) = Simulated(**DATA).get_data([3])[3].values()
    decoder = load_decoder(out, TRUSTED)
    decoder.pipeline[-1].set_params(device="cpu")
    found = decoder.predict(list(session.values())).filter(regex="^p_")
    np.testing.assert_allclose(found, probabilities(run.predictions, name), atol=1e-5)
    assert np.abs(found - probabilities(run.predictions, "plain")).max(axis=None) > 1e-4
    if name != "t_time":
        with pytest.raises(InputError, match="at least 10"):
            decoder.predict(next(iter(session.values())).crop(0, 40))


def test_a_folds_model_holds_no_trials_and_is_explained_before_adapting(run):
    for entry in run.finished:
        with safe_open(run.folder.fold_path(entry.key) / "network.safetensors", "pt") as file:
            assert not [name for name in file.keys() if name.startswith("source.")]  # noqa: SIM118
    *_, critic = explained_pipelines(run, trusted=TRUSTED)
    assert critic.title.endswith("before adapting") and len(next(analyses(critic)).table)


def test_the_report_gives_the_time_and_names_and_cites_each_method(run):
    cost = cost_table(run, run.manifest.datasets[0])
    assert (cost["adapt_seconds"] > 0).tolist() == [False, True, True, True, True]
    assert cost[["latency_ms", "flops"]].notna().all(axis=None)
    comparison = from_runs([run])
    assert table_of(comparison, "cost").grids[0].header[-1] == "Adapting (s)"
    text = " ".join(training_method(comparison))
    assert "(Jin et al., 2020) with steps 3." in text and TRUSTED[1] in text
    assert all(key in citations(comparison) for key in ("li2018adabn", "jin2020mcc", "li2024ttime"))


def test_a_search_tunes_an_adaptations_arguments(tmp_path):
    entry = STUDY["pipelines"][2] | {"space": {"adapt.weight": [1.0, 30.0]}}
    keys = {"pipelines": [entry], "search": {"candidates": 2, "folds": 2}}
    (record,) = fit_only(tmp_path, **STUDY | keys).records.values()
    assert [(c.settings["adapt.weight"], c.error) for c in record.candidates] == [
        (1, None),
        (30, None),
    ]


def test_calibration_keeps_both_the_adaptation_and_the_labels(tmp_path):
    keys = {"calibration": {"trials": [7], "epochs": 3}}
    keys["pipelines"] = [p for p in STUDY["pipelines"] if p["name"] not in ("norm", "mcc")]
    table = fit_only(tmp_path, **STUDY | keys).calibrated
    before, after = (table[table["n"] == n] for n in (0, 7))
    for name in ("t_time", "critic"):
        assert not np.array_equal(probabilities(before, name), probabilities(after, name))
        assert not np.array_equal(probabilities(after, "plain"), probabilities(after, name))


def test_editing_an_adaptations_module_changes_the_keys(tmp_path):
    keys, entry = [], {"base": "EEGNet", "adapt": "my_adaptation.Mine"}
    for comment in ("", "# edited"):
        code = f"from {MODULE} import Critic as Mine\n{comment}\n"
        (tmp_path / "my_adaptation.py").write_text(code, encoding="utf-8")
        keys.append(benchmark_of(tmp_path, **STUDY | {"pipelines": [entry]}).entries[0].key)
    assert keys[0] != keys[1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"pipelines": [{"base": "CSP", "adapt": "mcc"}]}, "not a network"),
        ({"pipelines": [STUDY["pipelines"][1] | {"model": {"norm": False}}]}, "Power has none"),
        ({"pipelines": [STUDY["pipelines"][3]], "online": {}}, "`adapt: none`"),
    ],
)
def test_what_cannot_adapt_is_refused_before_any_fit(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        benchmark_of(tmp_path, **STUDY | keys)
