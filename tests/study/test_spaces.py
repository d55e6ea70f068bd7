"""What a search may change, and the spaces that planning refuses."""

from pathlib import Path

import pytest

from mieeg_bench.errors import InputError
from mieeg_bench.fitting.checks import budget_warnings
from mieeg_bench.jobs.manifest import manifest_of
from mieeg_bench.study import Study, spaces
from mieeg_bench.study.files import shipped
from mieeg_bench.study.pipelines import resolve_pipelines
from mieeg_bench.study.spaces import count_candidates
from tests.studies import benchmark_of

NETWORK = {"training.lr", "training.weight_decay"}
DROPOUT = NETWORK | {"model.drop_prob"}
MDM = """name: MDM
pipeline:
  - {name: Covariances, from: pyriemann.estimation, parameters: {estimator: corr}}
  - {name: MDM, from: pyriemann.classification}
"""
HERE = Path()


def recipes_of(pipelines, folder=HERE):
    keys = {"datasets": "Simulated", "evaluation": "CrossSubject", "search": {}}
    return resolve_pipelines(Study.model_validate(keys | {"pipelines": pipelines}), folder)


@pytest.mark.parametrize(
    ("entry", "keys"),
    [
        ("EEGNet", DROPOUT),
        ("FBCNet", NETWORK),
        ("EEGTCNet", NETWORK | {"model.drop_prob_eeg", "model.drop_prob_tcn"}),
        ("RMFNet", DROPOUT | {"model.n_modes", "model.alpha"}),
        ("MFMSRNet", DROPOUT | {"model.sigma"}),
        ("TangentSpace", {"covariances__estimator", "logisticregression__C"}),
        ("CSP", {"covariances__estimator", "csp__nfilter"}),
        ({"base": "RMFNet", "model": {"mvmd": False}}, DROPOUT),
        ({"base": "RMFNet", "model": {"n_modes": 3}}, DROPOUT | {"model.alpha"}),
        ({"base": "EEGNet", "training": {"lr": 0.1}}, DROPOUT - {"training.lr"}),
        ({"base": "EEGNet", "space": {"model.F1": [4, 8]}}, {"model.F1"}),
    ],
)
def test_a_pipeline_searches_the_settings_that_it_has_and_leaves_free(entry, keys):
    assert set(recipes_of(entry)[0].space) == keys


def test_every_shipped_pipeline_can_spend_the_default_budget():
    assert {count_candidates(recipe) for recipe in recipes_of(list(shipped("pipelines")))} == {20}


def test_whole_ends_give_whole_numbers_unless_the_setting_is_fractional():
    space = {"model.n_modes": {"low": 2, "high": 5}, "model.alpha": {"low": 2, "high": 5}}
    found = recipes_of({"base": "RMFNet", "space": space})[0].space
    assert [type(found[key]["high"]) for key in space] == [int, float]


def test_the_filled_study_plans_the_same_fits(tmp_path):
    pipelines = [
        "CSP",
        "MFMSRNet",
        {"base": "RMFNet", "model": {"alpha": 500}, "training": {"lr": 0.01}},
        {
            "base": "EEGNet",
            "space": {"training.lr": [0.1, 0.01], "model.F1": {"low": 2, "high": 4}},
        },
    ]
    benchmark = benchmark_of(tmp_path, pipelines=pipelines, search={"candidates": 4})
    assert (
        benchmark_of(
            tmp_path, **manifest_of(benchmark).study.model_dump(exclude_unset=True)
        ).entries
        == benchmark.entries
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("base", "space", "message"),
    [
        ("EEGNet", {"training.Lr": [0.1]}, 'Did you mean "training.lr"'),
        ("EEGNet", {"lr": [0.1]}, 'Did you mean "training.lr"'),
        ("EEGNet", {"networkclassifier__lr": [0.1]}, "no setting"),
        ("EEGNet", {"training": {"lr": [0.1]}}, 'Did you mean "training.lr"'),
        ("EEGNet", {"model.n_chans": [3]}, "follows from the trials"),
        ("EEGNet", {"training.lr": 0.1}, "nothing to choose from"),
        ("EEGNet", {"training.lr": []}, "nothing to choose from"),
        ("EEGNet", {"training.lr": [0.1, 0.1]}, "listed twice"),
        ("EEGNet", {"training.lr": [float("nan")]}, "finite"),
        ("EEGNet", {"training.lr": [0.1, -1]}, "lr must be a number above 0"),
        ("EEGNet", {"training.lr": {"low": 0.1}}, "below `high`"),
        ("EEGNet", {"training.lr": {"low": 0.1, "high": 0.01}}, "below `high`"),
        ("EEGNet", {"training.lr": {"low": 0.1, "hihg": 1}}, 'Did you mean "high"'),
        ("EEGNet", {"training.lr": {"low": 0, "high": 1, "log": True}}, "`low` above 0"),
        ("EEGNet", {"training.lr": {"low": 0.1, "high": 1, "log": 10}}, "true or false"),
        ("EEGNet", {"training.batch_size": {"low": 8, "high": 16.5}}, "whole number"),
        ("EEGNet", {"model.drop_prob": {"low": 0, "high": 1.5}}, "drop_prob cannot be 1.5"),
        ("EEGTCNet", {"model.drop_prob": [0.1]}, "no effect"),
        ("RMFNet", {"model.n_modes": {"low": 0, "high": 3}}, "n_modes cannot be 0"),
        ("MFMSRNet", {"model.sigma": [1, -1]}, "sigma cannot be -1"),
        ("TangentSpace", {"training.lr": [0.1]}, "no setting"),
        ("TangentSpace", {"logisticregression__C": [1, -1]}, "C cannot be -1"),
        ("TangentSpace", {"covariances__estimator": ["oas", "osa"]}, "cannot be 'osa'"),
        ("CSP", {"csp__nfilter": [2.5]}, "nfilter cannot be 2.5"),
    ],
)
def test_planning_refuses_a_bad_space(tmp_path, base, space, message):
    with pytest.raises(InputError, match=message):
        benchmark_of(tmp_path, pipelines=[{"base": base, "space": space}], search={})


def test_no_pipeline_gets_another_budget_in_silence(tmp_path):
    (tmp_path / "mdm.yml").write_text(MDM)
    with pytest.raises(InputError, match="MDM has no setting to search.*Give it a `space`"):
        recipes_of("mdm.yml", tmp_path)
    entry = {"base": "mdm.yml", "space": {"mdm__metric": ["riemann", "logeuclid"]}}
    benchmark = benchmark_of(tmp_path, pipelines=[entry, "CSP"], search={})
    assert budget_warnings(list(benchmark.pipelines.values())) == [
        "MDM tries 2 of the 20 candidates, as its `space` holds no more."
    ]

    (tmp_path / "mdm.yml").write_text(MDM + "param_grid: {mdm__metric: [riemann]}")
    with pytest.raises(InputError, match="Move the grid"):
        recipes_of(entry, tmp_path)


def test_a_missing_optuna_is_named_with_its_extra(monkeypatch):
    monkeypatch.setattr(spaces, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r'pip install "mieeg-bench\[search\]"'):
        recipes_of("CSP")
