import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mieeg_bench.stats.pooling import pool, random_effects

EFFECT = 0.02
SIZES = [9, 9, 10, 14, 16, 29, 52, 109]  # as in public datasets


@pytest.mark.slow
@pytest.mark.parametrize("tau", [0, 0.03])
@pytest.mark.parametrize("n_datasets", [2, 3, 8])
def test_the_interval_covers_a_known_effect_in_about_95_of_100_draws(n_datasets, tau):
    rng, covered, here = np.random.default_rng(0), 0, 0
    for _ in range(1000):
        sizes, true = rng.choice(SIZES, n_datasets), rng.normal(EFFECT, tau, n_datasets)
        people = list(map(rng.normal, true, rng.uniform(0.04, 0.1, n_datasets), sizes))
        effects, errors = np.array([(x.mean(), x.std(ddof=1) / len(x) ** 0.5) for x in people]).T
        found = random_effects(effects, errors, sizes)
        covered += found["low"] < EFFECT < found["high"]
        here += found["low_here"] < true.mean() < found["high_here"]
    print(f"{n_datasets} datasets, tau {tau}: {covered} of 1000, and {here} for these datasets")
    assert 925 <= covered <= 975
    if tau == 0 or n_datasets < 5:  # else it is for a weighted mean of the true effects
        assert 925 <= here <= 975


def test_many_datasets_follow_sidik_and_jonkmans_and_hartung_and_knapps_formulas():
    y, v = np.array([0.01, 0.06, -0.02, 0.04, 0.03]), np.array([1, 9, 4, 2, 16]) * 1e-4

    def fit(tau_squared):
        w = 1 / (v + tau_squared)
        mean = w @ y / w.sum()
        return mean, w @ (y - mean) ** 2, w.sum()

    mean, q, total = fit(y.var() * fit(y.var())[1] / 4)
    low, high = stats.t.interval(0.95, 4, mean, np.sqrt(q / 4 / total))
    found = random_effects(y, np.sqrt(v), np.full(5, 9))
    assert [found[key] for key in ("difference", "low", "high")] == pytest.approx([mean, low, high])
    assert found["i_squared"] == pytest.approx(1 - 4 / fit(0)[1])
    assert fit(found["tau"] ** 2)[1] == pytest.approx(4, abs=1e-4)


@pytest.mark.parametrize("errors", [[0.001, 0.002, 0.004], [0.001, np.nan, 0.004]])
def test_few_datasets_count_alike_even_without_a_variance(errors):
    effects = np.array([0.02, 0.05, 0.03])
    found, test = (
        random_effects(effects, np.array(errors), np.full(3, 9)),
        stats.ttest_1samp(effects, 0),
    )
    assert (found["low"], found["high"]) == pytest.approx(tuple(test.confidence_interval()))
    assert found["p"] == pytest.approx(test.pvalue)
    assert np.isnan(found["i_squared"]) == np.isnan(errors).any()


def test_noisy_datasets_that_agree_by_luck_are_not_significant():
    found = random_effects(np.array([0.02, 0.0201]), np.array([0.03, 0.03]), np.full(2, 9))
    assert found["p"] == pytest.approx(2 * stats.norm.sf(0.02005 / (0.03 / 2**0.5)))
    assert found["i_squared"] == 0


@pytest.mark.parametrize("n_datasets", [2, 6])
def test_datasets_that_agree_exactly_keep_all_that_their_own_errors_give(n_datasets):
    effect = 21 / 720
    errors, sizes = np.linspace(0.01, 0.025, n_datasets), np.full(n_datasets, 9)
    tied = random_effects(np.full(n_datasets, effect), errors, sizes)
    near = random_effects(effect + np.linspace(-1e-9, 1e-9, n_datasets), errors, sizes)
    assert np.isnan([tied.pop("low"), tied.pop("high")]).all()
    assert tied == pytest.approx({key: near[key] for key in tied}, abs=1e-6)


def test_differences_that_never_vary_give_no_interval():
    found = pool(pd.DataFrame({0: [0.1] * 5, 1: [0.1, 0.1, 0.1, np.nan, np.nan]}))
    assert found.pop("difference") == pytest.approx(0.1)
    assert np.isnan(list(found.values())).all()
