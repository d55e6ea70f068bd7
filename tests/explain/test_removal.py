import numpy as np
import pandas as pd
import pytest
import torch
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from mieeg_bench.core.trials import TrialInfo, Trials, pick_channels, with_features
from mieeg_bench.explain import removal
from mieeg_bench.explain.saved_models import SavedFold, explained_pipelines
from mieeg_bench.signal.filter_bank import FilterBank
from mieeg_bench.training import NetworkClassifier
from tests.studies import fit_only

pytestmark = pytest.mark.slow

INFO = TrialInfo(("F3", "F4", "C3", "C4", "P3", "P4", "O1", "O2"), 100.0, 200)
PLANTED = {("region", "parietal"), ("band", "13-30 Hz"), ("time", "1 to 1.5 s")}


def planted(seed, n=120):
    """A 21 Hz burst from 1 to 1.5 s, at P3 or P4 by class, in noise that all channels share."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    x = rng.normal(size=(n, 8, 200)) + rng.normal(size=(n, 1, 200))
    phases = 2 * np.pi * (21 * np.arange(50) / 100 + rng.random((n, 1)))
    x[np.arange(n), 4 + y, 100:150] += 6 * np.hanning(50) * np.sin(phases)
    return Trials(x, INFO), y


def band_powers(x):
    return np.log(np.asarray(x).var(2)).reshape(len(x), -1)


MODELS = {
    "tangent space": lambda: [Covariances(), TangentSpace(), LogisticRegression()],
    "filter bank": lambda: [FunctionTransformer(band_powers), LogisticRegression()],
    "network": lambda: [
        NetworkClassifier("ShallowFBCSPNet", max_epochs=6, batch_size=16, lr=0.003, validation=0)
    ],
    "RMF-Net": lambda: [NetworkClassifier("RMFNet", max_epochs=6)],
    "MFMSRNet": lambda: [NetworkClassifier("MFMSRNet")],
    "MI-MBFT": lambda: [NetworkClassifier("MBFT", lr=0.01, max_epochs=40)],
}


@pytest.mark.parametrize("name", MODELS)
def test_removal_finds_the_planted_region_band_and_time_and_nothing_else(name):
    (train, labels), (test, y), banded = planted(0), planted(1), name == "filter bank"
    model = make_pipeline(*MODELS[name]())
    model.fit(with_features(train, FilterBank() if banded else None), labels)
    fit = SavedFold(
        model, test, pd.DataFrame({"subject": 1, "session": "0", "label": y}), y, banded
    )
    parts = removal.parts(INFO, 0, None)
    losses = removal.trial_losses(fit, parts, np.random.default_rng(0))
    lost = losses.groupby(["kind", "part"])["lost"].mean()
    assert lost[list(PLANTED)].min() > 0.3
    others = lost.drop(list(PLANTED)).abs()
    if name == "MFMSRNet":  # phase locking needs the other end of each link too
        assert others["region"].max() < lost["region", "parietal"]
        others = others.drop("region")
    assert others.max() < 0.1


def test_rmfnet_attends_to_the_planted_region_once_it_has_learned():
    classifier = NetworkClassifier("RMFNet", lr=0.01, max_epochs=15).fit(*planted(0))
    network, (test, y) = classifier.module_.eval(), planted(1)
    assert classifier.score(test, y) > 0.95
    x = np.asarray(pick_channels(test, classifier.info_.ch_names)) / classifier.scaling_.deviation
    weights = network.attention_weights(torch.tensor(x).float())["excitation"].mean((0, 2))
    by_region = dict(zip(network.region_channels, weights.tolist(), strict=True))
    assert by_region.pop("parietal") > 0.1 + max(by_region.values())


def test_every_removal_keeps_each_channels_power():
    x = np.asarray(planted(2)[0])
    donors = np.random.default_rng(0).permutation(len(x))
    for remove in removal.parts(INFO, 0, None).values():
        changed = remove(x, donors)
        assert np.abs(changed - x).max() > 1
        np.testing.assert_allclose(changed.var((0, 2)), x.var((0, 2)), rtol=0.02)
        np.testing.assert_allclose(remove(x, np.arange(len(x))), x, atol=1e-9)


@pytest.mark.parametrize("names", [("a", "b"), ("C3", "Cz", "C4")])
def test_parts_that_the_trials_lack_are_left_out(names):
    found = removal.parts(TrialInfo(names, 50.0, 100), -1, [8, None])
    assert [part for _, part in found] == [
        *("8-13 Hz", "13-25 Hz"),
        *("-1 to -0.5 s", "-0.5 to 0 s", "0 to 0.5 s", "0.5 to 1 s"),
    ]


def test_the_table_has_the_runs_accuracies_and_a_t_interval_over_subjects(tmp_path):
    run = fit_only(tmp_path)
    (analysis,) = removal.analyses(next(explained_pipelines(run)))
    rows, stored = analysis.table.query("part == '8-13 Hz'"), run.predictions
    right = (stored["label"].astype(str) == stored["predicted"].astype(str)).to_numpy()
    expected = pd.Series(right).groupby(stored["subject"].to_numpy()).mean()
    np.testing.assert_allclose(rows.sort_values("subject")["intact"], expected)
    bounds = stats.ttest_1samp(rows["lost"], 0).confidence_interval()
    np.testing.assert_allclose(rows[["low", "high"]].iloc[0], bounds)
