"""MVMD settles by default, and a stored RMF-Net keeps the limit that it was trained with."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

from mieeg_bench.core.trials import TrialInfo
from mieeg_bench.datasets import Simulated
from mieeg_bench.paradigms import ImageryTrials
from mieeg_bench.signal.mvmd import MAX_ITER, mvmd
from mieeg_bench.signal.regions import assign_regions
from mieeg_bench.store.models import load_model, save_model
from mieeg_bench.study import load_study
from mieeg_bench.training import NetworkClassifier


@pytest.mark.slow
@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
def test_every_trial_of_a_simulated_study_settles():
    (choice,) = load_study("planted-source")[0].datasets
    trials, _, _ = ImageryTrials().get_data(Simulated(**choice.parameters))
    regions = assign_regions(trials.info.ch_names, None).values()
    rounds = [mvmd(np.asarray(trials)[:, members]).n_iter for members in regions]
    assert 500 < np.max(rounds) < MAX_ITER


def test_a_network_stored_without_its_limit_keeps_500_and_a_new_one_its_own(tmp_path):
    folds = (Path(__file__).parent / "format-1" / "store" / "folds").iterdir()
    networks = [load_model(fold)[-1] for fold in folds if (fold / "network.safetensors").exists()]
    (old,) = (each for each in networks if each.network == "RMFNet")
    assert old.info_.features.max_iter == 500
    info = TrialInfo(old.info_.ch_names, old.info_.sfreq, old.info_.n_times)
    save_model(tmp_path, make_pipeline(NetworkClassifier("RMFNet").assemble(info, np.arange(2))))
    assert load_model(tmp_path)[-1].info_.features.max_iter == MAX_ITER
