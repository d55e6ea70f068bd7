"""The detectable effect, against the report's own test and statsmodels."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.power import TTestPower

from mieeg_bench.stats.power import detectable_effect, subjects_for
from mieeg_bench.stats.subjects import subjects_needed
from tests.simulated_people import share_significant


@pytest.mark.parametrize(("n", "n_comparisons"), [(6, 1), (9, 1), (9, 4), (9, 7), (12, 1), (14, 3)])
def test_the_detectable_effect_is_significant_in_four_of_five_draws(n, n_comparisons):
    share = share_significant(n, n_comparisons, 2000, np.random.default_rng(n))
    assert share == pytest.approx(0.8, abs=0.03)


def test_with_the_fewest_subjects_all_must_agree_which_a_t_test_would_not_need():
    effect = detectable_effect(9, 7)
    assert stats.norm.cdf(effect) ** 9 == pytest.approx(0.8, abs=0.015)
    assert TTestPower().power(effect, 9, 0.05 / 7) > 0.9


def test_with_many_subjects_the_power_is_that_of_a_t_test():
    assert TTestPower().power(detectable_effect(40, 3), 40, 0.05 / 3) == pytest.approx(0.8)
    assert subjects_for(0.2, 3) == np.ceil(TTestPower().solve_power(0.2, None, 0.05 / 3, 0.8))


@pytest.mark.parametrize("n_comparisons", [1, 4])
def test_each_further_subject_lowers_the_effect(n_comparisons):
    fewest = subjects_needed(n_comparisons)
    assert detectable_effect(fewest - 1, n_comparisons) == np.inf
    assert subjects_for(1000, n_comparisons) == fewest
    for n in range(fewest, 25):
        assert subjects_for(detectable_effect(n, n_comparisons), n_comparisons) == n
