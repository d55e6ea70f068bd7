"""What every file in pipelines/ must do, on simulated trials."""

import pickle
from functools import cache
from pathlib import Path

import mne
import numpy as np
import pytest
from scipy.stats import binomtest

from mieeg_bench.datasets import Simulated
from mieeg_bench.datasets.simulated import CHANNELS_2A
from mieeg_bench.paradigms import ImageryTrials
from mieeg_bench.store.models import load_model, save_model
from mieeg_bench.study.files import shipped
from mieeg_bench.study.pipelines import resolve_pipelines
from mieeg_bench.study.schema import Study
from tests.studies import CHANNELS

pytestmark = pytest.mark.slow

PIPELINES = list(shipped("pipelines"))
BIOSEMI_64 = mne.channels.make_standard_montage("biosemi64").ch_names
MONTAGES = {3: ("C3", "Cz", "C4"), 22: CHANNELS_2A, 64: tuple(BIOSEMI_64)}

# Rate and seconds: trials as small as each network takes. The rest get `SMALL_TRIALS`.
SMALL_TRIALS = (100, 2)
TRIALS = {
    "ATCNet": (250, 2.5),
    "TSSEFFNet": (250, 2),
    "EEGInception": (64, 1),
    "GraphCSPNet": (100, 1),
    "RMFNet": (250, 2),
    "MBFT": (250, 2),
}
EPOCHS = {"EEGInception": 4, "EEGNet": 40, "GraphCSPNet": 3, "TensorCSPNet": 4}  # the rest get 6


def recipe_of(name, **training):
    study = {"datasets": ["Simulated"], "evaluation": "CrossSession", "pipelines": [name]}
    training |= {"batch_size": 16, "validation": 0}
    return resolve_pipelines(Study.model_validate(study | {"training": training}), Path())[0]


@cache
def simulated(channels, n_trials, sfreq, seconds):
    """Return the trials and labels of one subject's two runs, and which are of the first run."""
    dataset = Simulated(1, 1, 2, n_trials, channels=channels, sfreq=sfreq)
    paradigm = ImageryTrials(fmax=30, tmin=1, tmax=1 + seconds, resample=None)
    x, labels, table = paradigm.get_data(dataset, [1])
    return x, np.unique(labels, return_inverse=True)[1], (table.run == table.run[0]).to_numpy()


@pytest.mark.parametrize("name", PIPELINES)
def test_it_learns_and_its_stored_and_pickled_copies_predict_the_same(name, tmp_path):
    x, y, first = simulated(tuple(CHANNELS), 60, *TRIALS.get(name, SMALL_TRIALS))
    pipeline = recipe_of(name, max_epochs=EPOCHS.get(name, 6)).build(seed=0)
    pipeline.fit(x[first], y[first])
    correct = pipeline.predict(x[~first]) == y[~first]
    assert binomtest(correct.sum(), len(correct), alternative="greater").pvalue < 0.001

    few = x[~first][:4]
    expected = pipeline.predict_proba(few)
    save_model(tmp_path, pipeline)
    for copy in (load_model(tmp_path), pickle.loads(pickle.dumps(pipeline))):
        np.testing.assert_array_equal(copy.predict_proba(few), expected)


@pytest.mark.parametrize("n_chans", MONTAGES)
@pytest.mark.parametrize("name", PIPELINES)
def test_it_gives_each_trial_its_own_probabilities_on_few_and_on_many_channels(name, n_chans):
    x, y, first = simulated(MONTAGES[n_chans], 2, *TRIALS.get(name, SMALL_TRIALS))
    recipe = recipe_of(name, max_epochs=1)
    pipeline = recipe.build().fit(x[first], y[first])
    probabilities = pipeline.predict_proba(x[~first])
    assert probabilities.shape == (4, 2)
    assert probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(1), 1, rtol=1e-6)
    if recipe.test_access == "none":  # for which a study takes its word, and runs no probe
        last_alone = pipeline.predict_proba(x[~first][-1:])
        np.testing.assert_allclose(last_alone, probabilities[-1:], atol=1e-5)
