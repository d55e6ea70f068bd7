"""Our pipelines and paradigms inside stock MOABB, and our runner against it."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import yaml
from moabb import evaluations
from moabb.analysis.results import get_pipeline_digest
from moabb.pipelines.utils import parse_pipelines_from_directory
from typer.testing import CliRunner

from mieeg_bench import paradigms
from mieeg_bench.cli import app
from mieeg_bench.datasets import Simulated
from mieeg_bench.study.files import shipped
from tests.studies import NETWORKS, SMALL, benchmark_of, fit_only

pytestmark = pytest.mark.slow

EVALUATIONS = ["WithinSession", "CrossSession", "CrossSubject"]


def stock(evaluation, name, folder, dataset, jobs=1, **training):
    (config,) = parse_pipelines_from_directory(str(shipped("pipelines")[name]))
    config["pipeline"][-1].set_params(**training)
    paradigm = getattr(paradigms, config["paradigms"][0])(tmax=1)
    host = getattr(evaluations, f"{evaluation}Evaluation")(
        paradigm, [dataset], random_state=42, hdf5_path=str(folder), n_jobs=jobs
    )
    return host, host.process({name: config["pipeline"]})


def assert_same_rows(ours, theirs):
    both = ours.astype({"subject": str}).merge(theirs, on=["subject", "session"], how="outer")
    assert len(both) == len(ours) == len(theirs)
    for column in ("score", "samples", "samples_test", "channels", "n_sessions", "n_classes"):
        np.testing.assert_allclose(both[f"{column}_x"], both[f"{column}_y"], rtol=1e-6)


@pytest.mark.parametrize("evaluation", EVALUATIONS)
def test_a_study_gives_moabbs_folds_and_scores(evaluation, tmp_path):
    dataset, keys = Simulated(**SMALL), {"evaluation": evaluation, "trials": {"tmax": 1}}
    host, theirs = stock(evaluation, "TangentSpace", tmp_path, dataset)
    assert theirs["score"].nunique() > 1
    assert_same_rows(fit_only(tmp_path, **keys).results, theirs)

    _, y, table = host.paradigm.get_data(dataset)
    ours = benchmark_of(tmp_path, **keys).datasets[dataset.code].folds
    assert sorted([a.tolist(), b.tolist()] for a, b in ours) == sorted(
        [a.tolist(), b.tolist()] for a, b in host.cv.split(y, table)
    )


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("evaluation", EVALUATIONS)
def test_the_networks_score_the_same_in_moabb_and_in_a_study(evaluation, network, tmp_path):
    parameters = SMALL | {"n_subjects": 2 if evaluation == "CrossSubject" else 1}
    _, theirs = stock(evaluation, network, tmp_path, Simulated(**parameters), max_epochs=1)
    run = fit_only(
        tmp_path,
        datasets=[{"name": "Simulated", "parameters": parameters}],
        evaluation=evaluation,
        pipelines=[network],
        trials={"tmax": 1},
        training={"max_epochs": 1},
    )
    assert_same_rows(run.results, theirs)


@pytest.mark.parametrize("change", [{"n_modes": 3}, {"filter": "fir"}, {"tmax": 3}, {"fmin": 8}])
def test_a_changed_setting_is_not_served_from_moabbs_results(change):
    (config,) = parse_pipelines_from_directory(str(shipped("pipelines")["RMFNet"]))
    first, again, changed = (
        get_pipeline_digest(paradigm.make_process_pipelines(Simulated())[0], config["pipeline"])
        for paradigm in (paradigms.RegionMVMD(**settings) for settings in ({}, {}, change))
    )
    assert first == again != changed


def test_a_plain_script_runs_the_networks_with_moabb_benchmark(tmp_path):
    (tmp_path / "pipelines").mkdir()
    for name in NETWORKS:
        config = yaml.safe_load(shipped("pipelines")[name].read_bytes())
        config["pipeline"][-1]["parameters"]["max_epochs"] = 1
        (tmp_path / "pipelines" / f"{name}.yml").write_text(yaml.safe_dump(config))
    contexts = shipped("paradigms")["default"].read_text(encoding="utf-8")
    (tmp_path / "contexts.yml").write_text(
        contexts.replace("  resample", "  tmax: 1\n  channels: [C3, Cz, C4]\n  resample"),
        encoding="utf-8",
    )
    script = """
import moabb
from mieeg_bench.datasets import Simulated
results = moabb.benchmark(pipelines="pipelines", contexts="contexts.yml", n_jobs=2,
                          evaluations=["CrossSubject"], include_datasets=[Simulated()])
results.to_csv("results.csv")
print("rows", sorted(results.groupby("pipeline").size().items()))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert "rows [('MBFT', 8), ('MFMSRNet', 8), ('RMFNet', 8)]" in done.stdout, done.stderr

    arguments = [
        "report",
        tmp_path / "results.csv",
        "--out",
        tmp_path / "paper",
        "--metric",
        "accuracy",
    ]
    assert CliRunner().invoke(app, list(map(str, arguments))).exit_code == 0
    ours = pd.read_csv(tmp_path / "paper" / "tables" / "summary.csv", index_col="pipeline")
    theirs = pd.read_csv(tmp_path / "results.csv").groupby("pipeline")["score"].mean()
    assert ours["accuracy"].to_dict() == pytest.approx(theirs.to_dict())
