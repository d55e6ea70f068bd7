import json
import shutil
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

from mieeg_bench import explain
from mieeg_bench.cli import app
from mieeg_bench.datasets import Simulated
from mieeg_bench.errors import InputError, RunError
from mieeg_bench.execution.local import attempt_pickled
from mieeg_bench.explain import explain_run, removal
from mieeg_bench.explain.saved_models import explained_pipelines
from mieeg_bench.explain.tables import between_classes
from mieeg_bench.store import RunFolder
from mieeg_bench.store.records import CandidateRecord
from mieeg_bench.training import NetworkClassifier
from tests.studies import fit_only

pytestmark = pytest.mark.slow

STORED = Path(__file__).parents[1] / "store" / "format-1"


def test_a_stored_run_is_explained_into_its_report_and_mlflow_without_training(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(NetworkClassifier, "fit", lambda *_: pytest.fail("trained"))
    out = shutil.copytree(STORED, tmp_path / "run")
    done = CliRunner().invoke(app, ["explain", str(out)], catch_exceptions=False)
    assert done.exit_code == 0
    index = json.loads((out / "report" / "explain" / "index.json").read_bytes())
    assert len({entry["title"] for entry in index}) == 6
    assert len(index) > 6 + 3 * 3
    for entry in index:
        assert "(simulated)" in entry["title"]
        assert len(pd.read_csv(out / "report" / "explain" / f"{entry['stem']}.csv"))
        assert list(out.glob(f"mlflow-artifacts/**/explain/{entry['stem']}.png"))
    page = (out / "report" / "index.html").read_text("utf-8").partition('id="explanations"')[2]
    assert page.count("<figcaption>") == len(index)


def test_other_data_than_the_run_tested_are_refused(monkeypatch):
    record = Simulated._record
    monkeypatch.setattr(Simulated, "_record", lambda s, brain, key: record(s, brain, (9, 9, 9)))
    with pytest.raises(InputError, match="subject 2 are not those that the run tested"):
        next(next(explained_pipelines(RunFolder(STORED).read())).fits())


def test_classes_are_compared_over_subjects_and_not_trials():
    means = np.random.default_rng(0).normal(size=(2, 8, 2)) * 1e-12
    means[0, :, 0] += 3e-12
    rows = [
        {"measure": "xy"[m], "subject": subject, "label": "ab"[k], "value": value}
        for (m, subject, k), value in np.ndenumerate(means)
    ]
    table = between_classes(pd.DataFrame(rows * 30), ["measure"])
    expected = [
        stats.permutation_test(
            pairs.T * 1e12, lambda a, b: np.mean(a - b), permutation_type="samples"
        ).pvalue
        for pairs in means
    ]
    assert table["p"].tolist() == pytest.approx(expected)
    assert table["p_holm"][0] == pytest.approx(2 * expected[0])
    assert table["n_subjects"].tolist() == [8, 8]


def test_a_pipeline_without_its_folds_says_so(tmp_path):
    folder = RunFolder(shutil.copytree(STORED, tmp_path / "run"))
    shutil.rmtree(folder.fold_path(folder.read().finished[0].key))
    first, second, *_ = explained_pipelines(folder.read())
    assert (first.saved_folds(), first.title[-14:]) == ([], "(0 of 1 folds)")
    assert "folds" not in second.title


def test_folds_whose_search_chose_another_structure_are_left_out():
    explained = next(explained_pipelines(RunFolder(STORED).read()))
    run, (first,) = explained.run, explained._keys(explained.run.finished)
    entry = next(entry for entry in run.finished if entry.key == first)
    for key, n_modes, alpha in (("a", 3, 10.0), ("b", 5, 10.0), ("c", 3, 99.0)):
        candidates = [
            CandidateRecord(settings=settings, score=1, seconds=1, chosen=chosen)
            for settings, chosen in (
                ({"model.n_modes": 4}, False),
                ({"model.n_modes": n_modes, "model.alpha": alpha}, True),
            )
        ]
        run.records[key] = run.records[first].model_copy(update={"candidates": candidates})
        for entries in (run.finished, run.manifest.entries):
            entries.append(entry.model_copy(update={"key": key}))
    assert explained.of_one_structure().saved_folds() == ["a", "c"]
    assert explained.of_one_structure().title.endswith("(2 of 4 folds)")


def test_every_analysis_of_an_aligned_run_says_so(tmp_path):
    held_out = {"name": "CrossSubject", "test_subjects": [3]}
    trials = {"tmax": 1, "align": "euclidean"}
    page = explain_run(fit_only(tmp_path, evaluation=held_out, trials=trials, pipelines=["Best"]))
    tables = pd.concat(map(pd.read_csv, page.parent.glob("explain/*.csv")))
    assert set(tables["align"]) == {"euclidean"}


class EndingInReverse(list):
    """Stands in for the workers, which get their jobs pickled and end them in any order."""

    def start(self, count, *modules):
        self[:] = range(count)

    def run(self, jobs, devices):
        for job in reversed(jobs):
            yield attempt_pickled(job.key, cloudpickle.dumps(job.task()), "cpu")

    close = list.clear


def test_workers_write_the_same_files_and_a_failure_keeps_them(tmp_path, monkeypatch):
    held_out = {"name": "CrossSubject", "test_subjects": [3]}
    run = fit_only(
        tmp_path, evaluation=held_out, trials={"tmax": 1}, pipelines=["CSP", "TangentSpace"]
    )
    monkeypatch.setattr(explain, "write_report", lambda *_, **__: None)

    def written():
        return {file.name: file.read_bytes() for file in tmp_path.glob("run/report/explain/[!.]*")}

    explain_run(run, jobs=1)
    alone = written()
    assert len(alone) == 2 * 3 + 1
    shutil.rmtree(tmp_path / "run" / "report")
    monkeypatch.setattr(explain, "Workers", EndingInReverse)
    monkeypatch.setattr(explain, "run_here", None)
    explain_run(run, jobs=2)
    assert written() == alone

    monkeypatch.setattr(removal, "analyses", lambda _: 1 / 0)
    with pytest.raises(RunError, match="(?s)TangentSpace.* failed.*ZeroDivisionError"):
        explain_run(run, jobs=2)
    assert written() == alone
