"""The slope of an advantage on skill, on simulated people and against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from mieeg_bench.stats.skill import half_scores, trend
from mieeg_bench.stats.subjects import jackknife
from tests.simulated_people import cross_validated, erring_together, slopes

N, DRAWS = 16, 200


@pytest.mark.parametrize("decoders", [erring_together, cross_validated])
def test_no_dependence_is_found_where_the_naive_plot_shows_one(decoders):
    found = slopes(decoders(N * DRAWS, np.random.default_rng(0)), N)
    assert ((found["low"] < 0) & (found["high"] > 0)).mean() == pytest.approx(0.95, abs=0.035)
    assert found["estimate"].mean() == pytest.approx(0, abs=0.035)
    assert (found["naive_p"] > 0.05).mean() < 0.85


@pytest.mark.parametrize("slope", [0.5, -0.5])
def test_a_true_dependence_is_found(slope):
    found = slopes(erring_together(200 * 10, np.random.default_rng(0), slope), 200)
    assert (found["p"] < 0.05).all() and (found["estimate"] * slope > 0).all()


def test_the_line_is_that_of_least_squares_with_a_level_for_each_half():
    points = np.random.default_rng(0).normal(size=(9, 2, 2)) + np.array([[0], [3]])
    x, y = points.reshape(-1, 2).T
    expected = sm.OLS(y, np.c_[x, np.tile(np.eye(2), (9, 1))]).fit()
    at_2 = expected.predict([2, 0.5, 0.5]).item()
    assert trend(points, np.array([2]))["estimate"].tolist() == pytest.approx(
        [expected.params[0], at_2]
    )


def test_the_jackknife_of_a_mean_is_the_t_test():
    values = np.random.default_rng(0).normal(0.5, size=(9, 1))
    found, expected = (
        jackknife(lambda kept: kept.mean(0), values),
        stats.ttest_1samp(values[:, 0], 0),
    )
    assert found.iloc[0].tolist() == pytest.approx(
        [values.mean(), *expected.confidence_interval(), expected.pvalue]
    )


@pytest.mark.parametrize(("is_balanced", "early"), [(False, 0.75), (True, 0.5)])
def test_halves_are_stretches_of_time_with_every_class_and_seed(is_balanced, early):
    """Overlapping windows, which err together, thus stay on one side."""
    trials = {"label": [*"aaaaaabb"], "predicted": [*"aaabbbab"], "trial": range(8)}
    rows = pd.DataFrame(trials).assign(pipeline="P", subject="1", session="0")
    seeds = pd.concat([rows, rows]).sample(frac=1, random_state=0)
    assert half_scores(seeds, is_balanced)["P"].to_numpy().tolist() == [[early, 1 - early]]
