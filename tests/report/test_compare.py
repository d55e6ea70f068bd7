import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mieeg_bench import compare_runs
from mieeg_bench.errors import InputError
from tests.fake_runs import fake_run
from tests.quick_runs import command

BEFORE = np.array([14, 15, 13, 16, 17, 14, 15, 16])
AFTER = np.array([15, 17, 15, 19, 18, 16, 19, 17])


def run_of(path, net, **study):
    def hits(entry, _):
        return (BEFORE if entry.pipeline == "CSP" else net)[entry.fold]

    return fake_run(path, hits=hits, **{"sessions": (1,) * 8} | study).folder.path


def test_the_command_gives_b_minus_a_for_the_people_that_both_finished(tmp_path):
    a = run_of(tmp_path / "a", BEFORE, pipelines=("Net", "CSP", "Extra"))
    b = run_of(tmp_path / "b", AFTER, band=(8, 30), lr=0.01, skip=lambda entry: entry.fold == 0)
    command("compare", a, b, "--out", tmp_path / "out")
    net, csp = pd.read_csv(tmp_path / "out/differences.csv").itertuples()
    interval = stats.ttest_rel(AFTER[1:] / 20, BEFORE[1:] / 20).confidence_interval()
    assert (net.difference, net.low, net.high) == pytest.approx((15 / 7 / 20, *interval))
    assert (net.n_subjects, net.p_holm, net.significant) == (7, 2 * 2 / 2**7, True)
    assert (csp.pipeline, csp.difference, csp.p_holm) == ("CSP", 0, 1)
    assert pd.read_csv(tmp_path / "out/settings.csv").to_numpy().tolist() == [
        ["trials.band", "[4.0, 40.0]", "[8.0, 30.0]"],
        ["pipelines.Net.Classifier.lr", "0.001", "0.01"],
    ]
    assert "no partner: Extra on Toy" in (tmp_path / "out/differences.md").read_text("utf-8")


def test_the_only_dataset_evaluation_and_pipeline_are_paired_whatever_their_names(tmp_path):
    a = run_of(tmp_path / "a", BEFORE, datasets=["PhysionetLeftRight"], pipelines=["Net"])
    study = {"pipelines": ["Wide"], "evaluation": "WithinSession"}
    b = run_of(tmp_path / "b", AFTER, datasets=["PhysionetFistsFeet"], **study)
    tables = compare_runs(a, b)
    (row,) = tables["differences"].itertuples()
    assert (row.pipeline, row.evaluation) == ("Net → Wide", "CrossSubject → WithinSession")
    assert row.difference == pytest.approx(0.1)
    assert "evaluation.name" in set(tables["settings"]["setting"])
    with pytest.raises(InputError, match="for the same person"):
        compare_runs(a, run_of(tmp_path / "c", AFTER, datasets=["Strangers"], **study))


def test_other_recordings_under_the_same_settings_are_told(tmp_path):
    for name in "ab":
        path = fake_run(tmp_path / name).study.manifest_path
        manifest = json.loads(path.read_text())
        manifest["datasets"][0]["trial_keys"] = {"1": name}
        path.write_text(json.dumps(manifest))
    assert compare_runs(tmp_path / "a", tmp_path / "a")["settings"].empty
    settings = compare_runs(tmp_path / "a", tmp_path / "b")["settings"]
    assert list(settings["setting"]) == ["datasets.Toy.signal"]
