"""A saved model gives a new subject's EDF files the predictions that the benchmark gives."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from mieeg_bench import load_decoder, train_decoder
from mieeg_bench.datasets import data_folder
from tests.conftest import ROOT
from tests.studies import fit_only, write_study

pytestmark = pytest.mark.slow

CHANNELS = ["C4", "FC5", "Cz", "FC6", "C3"]
COLUMNS = ["onset", "predicted", "p_left_hand", "p_right_hand"]


@pytest.fixture
def runs(real_data, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with data_folder(real_data):
        yield [next(real_data.rglob(f"S013R{run:02}.edf")) for run in (4, 8, 12)]


def benchmark_and_model(folder, pipeline, subjects, trials):
    """Return the benchmark's predictions for subject 13, and a model that never saw it."""
    keys = {
        "pipelines": [pipeline],
        "trials": {"channels": CHANNELS, "band": [8, 32]} | trials,
        "training": {"max_epochs": 1},
    }
    expected = fit_only(
        folder,
        datasets=[{"name": "PhysionetLeftRight", "subjects": [*subjects, 13]}],
        evaluation={"name": "CrossSubject", "test_subjects": [13]},
        **keys,
    ).predictions[COLUMNS]
    datasets = [{"name": "PhysionetLeftRight", "subjects": list(subjects)}]
    study = write_study(folder, datasets=datasets, **keys)
    return expected, train_decoder(study, pipeline, folder / "model", device="cpu", quiet=True)


def assert_equal(found, expected, atol=0):
    """Fewer trials than the benchmark had at once may round otherwise, depending on the CPU."""
    assert np.ptp(expected["p_left_hand"]) > 1e-3
    pd.testing.assert_frame_equal(found[COLUMNS], expected, atol=atol, rtol=0, check_dtype=False)


def test_a_fresh_process_predicts_subject_13_as_the_benchmark_does(tmp_path, runs):
    expected, model = benchmark_and_model(tmp_path, "EEGNet", [10, 11, 12], {"tmax": 2})
    command = ["-m", "mieeg_bench", "predict", model, *runs, "--out", tmp_path / "p.csv"]
    subprocess.run([sys.executable, *command], check=True, cwd=ROOT)
    assert_equal(pd.read_csv(tmp_path / "p.csv"), expected)
    alone = load_decoder(model).predict(runs[0])
    assert list(alone) == COLUMNS
    assert_equal(alone, expected[:15], atol=1e-7)


def test_three_runs_are_aligned_together_as_in_the_benchmark(tmp_path, runs):
    trials = {"align": "riemannian", "reference": "average"}
    expected, model = benchmark_and_model(tmp_path, "Best", [10, 11, 12], trials)
    found = load_decoder(model).predict(runs)
    assert_equal(found, expected)
    assert list(found["recording"]) == [str(run) for run in runs for _ in range(15)]
    with pytest.warns(UserWarning, match="Aligned on 15 trials, where a training session had 45"):
        alone = load_decoder(model).predict(runs[0])
    assert not np.allclose(alone["p_left_hand"], expected["p_left_hand"][:15])


def test_causal_alignment_needs_only_the_first_run_to_equal_the_benchmark(tmp_path, runs):
    trials = {"align": "causal-euclidean", "bad_channels": ["Cz"], "notch": 60, "tmin": -0.5}
    expected, model = benchmark_and_model(tmp_path, "TangentSpace", [11, 12], trials)
    with pytest.warns(UserWarning, match="first prediction means little"):
        assert_equal(load_decoder(model).predict(runs[0]), expected[:15], atol=1e-12)
