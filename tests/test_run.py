import subprocess
import sys

import pandas as pd
import pytest

from mieeg_bench import run_study
from mieeg_bench.errors import InputError
from mieeg_bench.store import RunFolder
from tests.reports import draw_only
from tests.studies import benchmark_of, fit_only, write_study

pytestmark = pytest.mark.slow


def command(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "mieeg_bench", *map(str, arguments)], capture_output=True, text=True
    )


def test_the_command_fills_a_run_folder_whose_study_runs_again(tmp_path, monkeypatch):
    study = write_study(tmp_path, pipelines=["CSP", "EEGNet"], training={"max_epochs": 1})
    out = tmp_path / "my run"
    done = command("run", study, "--out", out, "--jobs", 1)
    assert done.returncode == 0, done.stderr
    assert "[6/6]" in done.stderr
    assert "simulated" in (out / "report" / "index.html").read_text(encoding="utf-8")
    assert (out / "mlflow.db").exists()

    results = pd.read_csv(out / "results.csv")
    trials = pd.read_parquet(out / "predictions.parquet")
    hits = (trials["label"] == trials["predicted"]).groupby(trials["pipeline"]).mean()
    assert results.groupby("pipeline")["score"].mean().to_dict() == pytest.approx(hits.to_dict())
    assert len(results) == 2 * 3 * 2

    draw_only(monkeypatch)
    again = run_study(out / "study.yml", out, jobs=0, quiet=True)
    assert again["time"].tolist() == pytest.approx(results["time"].tolist())  # no fit was redone


def test_a_mistake_is_one_line_without_heavy_imports(tmp_path):
    script = "import sys, atexit; atexit.register(lambda: print('torch' in sys.modules)); "
    script += "from mieeg_bench.cli import main; main()"
    arguments = ["run", write_study(tmp_path, seed=1), "--out", tmp_path / "out"]
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (2, "False\n")
    assert done.stderr.endswith('small.yml: unknown key "seed". Did you mean "seeds"?\n')
    assert not (tmp_path / "out").exists()


def test_a_users_own_files_are_not_replaced(tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(InputError, match="would replace its results.csv"):
        run_study(write_study(tmp_path), tmp_path)


def test_a_second_run_in_the_same_folder_is_refused(tmp_path):
    with RunFolder(tmp_path / "out").locked(), pytest.raises(InputError, match="in use"):
        run_study(write_study(tmp_path), tmp_path / "out", jobs=0, quiet=True)


def test_a_network_that_does_not_fit_refuses_before_any_training(tmp_path):
    with pytest.raises(InputError, match=r"pipeline RMFNet: .*125"):
        benchmark_of(tmp_path, pipelines=["CSP", "RMFNet"], trials={"tmax": 0.4})


def test_editing_a_module_that_a_users_step_imports_changes_its_fits(tmp_path, monkeypatch):
    (tmp_path / "own_width.py").write_text("WIDTH = 1")
    (tmp_path / "own_step.py").write_text(
        "from own_width import WIDTH\nfrom sklearn.dummy import DummyClassifier\n"
        "class Mine(DummyClassifier): pass"
    )
    (tmp_path / "mine.yml").write_text("name: Mine\npipeline: [{name: Mine, from: own_step}]")
    monkeypatch.syspath_prepend(tmp_path)
    before = benchmark_of(tmp_path, pipelines=["mine.yml", "CSP"]).entries
    (tmp_path / "own_width.py").write_text("WIDTH = 2")
    after = benchmark_of(tmp_path, pipelines=["mine.yml", "CSP"]).entries
    assert {new.pipeline for new in after if new not in before} == {"Mine"}


def test_a_moabb_pipeline_with_tuples_a_grid_and_no_probabilities_runs(tmp_path):
    (tmp_path / "svm.yml").write_text("""
name: SVM
paradigms: [LeftRightImagery]
citations: [https://doi.org/10.1000/1]
pipeline:
  - {name: LogVariance, from: moabb.pipelines.features}
  - name: MinMaxScaler
    from: sklearn.preprocessing
    parameters: {feature_range: !!python/tuple [-1, 1]}
  - {name: SVC, from: sklearn.svm}
param_grid: [{svc__C: [0.5, 1]}]
""")
    results = fit_only(tmp_path, pipelines=["svm.yml"]).results
    assert results["accuracy"].mean() > 0.6
    assert results["roc_auc"].isna().all()


def test_what_a_killed_run_left_half_written_is_removed(tmp_path):
    folder = fit_only(tmp_path).folder
    for place in ("", "store/folds", "store/checkpoints", "report", "report/tables"):
        (folder.path / place).mkdir(exist_ok=True)
        (folder.path / place / ".partial-1-file").touch()
    with folder.locked():
        assert not list(folder.path.rglob(".partial-*"))
