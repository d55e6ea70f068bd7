"""Runs of formats 1 and 2, which every later release must open. Never write them again."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import shuffle

from mieeg_bench.core.trials import TrialInfo, Trials
from mieeg_bench.errors import InputError
from mieeg_bench.report import write_report
from mieeg_bench.store import RunFolder
from mieeg_bench.store.models import load_model, save_model
from mieeg_bench.training import NetworkClassifier
from tests.reports import draw_only
from tests.studies import fit_only

STORED = Path(__file__).parent / "format-1"


@pytest.fixture
def copy(tmp_path):
    return RunFolder(shutil.copytree(STORED, tmp_path / "run"))


@pytest.mark.slow
def test_it_gives_its_results_and_a_report(copy):
    run = copy.read()
    stored = pd.read_csv(STORED / "results.csv", dtype={"session": str})
    pd.testing.assert_frame_equal(run.results[stored.columns], stored, check_dtype=False)
    assert "MFMSRNet" in write_report(run).read_text(encoding="utf-8")


def test_a_run_of_format_2_gives_its_tables_its_copies_and_a_report(tmp_path, monkeypatch):
    stored = STORED.with_name("format-2")
    shutil.copytree(stored / "store", tmp_path / "store")
    run = RunFolder(tmp_path).read()
    run.export()
    assert [len(part.finished) for part in run.by_evaluation] == [8, 4]
    for name in ("results.csv", "sweeps.csv"):
        expected = pd.read_csv(stored / name)
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / name)[expected.columns], expected)
    for name in ("study.yml", "requirements.txt", "code/variance.yml"):
        assert (tmp_path / name).read_text("utf-8") == (stored / name).read_text("utf-8")
    draw_only(monkeypatch)
    page = write_report(run).read_text(encoding="utf-8")
    assert all(word in page for word in ("Cross-session", "Cross-subject", "test.noise"))


def test_its_models_predict_as_they_did():
    run = RunFolder(STORED).read()
    trials = Trials(np.load(STORED / "test-trials.npy"), TrialInfo(("C3", "Cz", "C4"), 250.0, 250))
    assert len(run.finished) == 6
    for entry in run.finished:
        found = load_model(run.folder.fold_path(entry.key)).predict_proba(trials)[:, 0]
        stored = run.predictions.query("pipeline == @entry.pipeline")["p_left_hand"]
        np.testing.assert_allclose(found, stored, atol=1e-4, err_msg=entry.pipeline)


def test_an_mfmsrnet_from_before_the_head_gain_has_a_gain_of_one():
    run = RunFolder(STORED).read()
    (key,) = (entry.key for entry in run.finished if entry.pipeline == "MFMSRNet")
    assert load_model(run.folder.fold_path(key))[-1].module_.head_gain == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest.update(format=99), "Upgrade mieeg-bench"),
        (lambda manifest: manifest["entries"][0].update(key="../../other"), "is damaged"),
    ],
)
def test_a_newer_format_and_a_key_that_is_a_path_are_refused(copy, change, message):
    path = copy.path / "store" / "manifest.json"
    change(manifest := json.loads(path.read_bytes()))
    path.write_text(json.dumps(manifest))
    with pytest.raises(InputError, match=message):
        copy.read()


def test_a_stored_network_of_the_users_is_imported_only_when_trusted(tmp_path, monkeypatch):
    (tmp_path / "their_net.py").write_text(
        "from torch import nn\nclass Net(nn.Sequential):\n"
        "    def __init__(self): super().__init__(nn.Flatten(), nn.Linear(4, 2))"
    )
    monkeypatch.syspath_prepend(tmp_path)
    x, y = np.random.default_rng(0).normal(size=(10, 2, 2)), [0, 1] * 5
    fitted = make_pipeline(NetworkClassifier("their_net.Net", max_epochs=1)).fit(x, y)
    save_model(tmp_path, fitted)
    del sys.modules["their_net"]
    with pytest.raises(InputError, match="trusted=.'their_net.Net'."):
        load_model(tmp_path)
    assert "their_net" not in sys.modules
    loaded = load_model(tmp_path, trusted=["their_net.Net"])
    np.testing.assert_array_equal(loaded.predict_proba(x), fitted.predict_proba(x))


def test_a_stored_function_needs_trust_even_if_a_known_library_has_it(tmp_path):
    save_model(tmp_path, make_pipeline(FunctionTransformer(shuffle)))
    with pytest.raises(InputError, match="shuffle"):
        load_model(tmp_path)


@pytest.mark.slow
def test_names_that_look_like_paths_write_nothing_outside_the_run(tmp_path):
    pipelines = [{"name": "../../up", "base": "CSP"}, {"name": "/root", "base": "TangentSpace"}]
    (home := tmp_path / "a" / "b").mkdir(parents=True)
    write_report(fit_only(home, name="../study", pipelines=pipelines))
    outside = [path for path in tmp_path.rglob("*.*") if home / "run" not in path.parents]
    assert outside == [home / "small.yml"]
    assert not list(tmp_path.rglob("up*"))
