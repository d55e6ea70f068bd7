"""Means, intervals and paired tests with the subject as the unit.

`values` and `differences` have a row for each subject, and NaN where a subject has no value. Each
column is treated by itself.
"""

from collections.abc import Callable
from functools import lru_cache
from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

from mieeg_bench.stats.chance import ALPHA

MAX_EXACT = 16  # subjects up to which all sign changes are counted
RESAMPLES = 99_999
_FEWEST = 3  # two values agree by chance too often
_NO_SPREAD = 1e-11


def standard_error(values: pd.DataFrame) -> pd.Series:
    """Return that of each column's mean. Too few values, or equal ones, do not tell it: NaN."""
    return values.sem().where((values.count() >= _FEWEST) & (values.std() > _NO_SPREAD))


def interval(values: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Return the 95 % t interval of each column's mean, or NaN if it has no standard error."""
    half = standard_error(values) * stats.t.ppf(1 - ALPHA / 2, values.count() - 1)
    return values.mean() - half, values.mean() + half


def mean_over_subjects(
    values: pd.DataFrame, name: str, bounds: tuple[float, ...] = ()
) -> pd.DataFrame:
    """Return a row for each column: its mean as `name`, and `name_low` and `name_high`.

    These are the ends of the mean's `interval`, cut to the `bounds` that a score can have.
    """
    low, high = (end.clip(*bounds) for end in interval(values))
    return pd.DataFrame({name: values.mean(), f"{name}_low": low, f"{name}_high": high})


@np.errstate(divide="ignore", invalid="ignore")
def jackknife(statistic: Callable[[np.ndarray], np.ndarray], subjects: np.ndarray) -> pd.DataFrame:
    """Return a row for each of a statistic's numbers: its `estimate`, `low`, `high`, and `p` of 0.

    The t interval and test come from leaving each subject out in turn, along the first axis. They
    are NaN for a number that is undefined without some subject.
    """
    n, estimate = len(subjects), pd.Series(statistic(subjects))
    without = pd.DataFrame([statistic(np.delete(subjects, row, 0)) for row in range(n)])
    error = (n - 1) * standard_error(without).where(without.count() == n)
    half = error * stats.t.isf(ALPHA / 2, n - 1)
    p = 2 * stats.t.sf(abs(estimate / error), n - 1)
    return pd.DataFrame(
        {"estimate": estimate, "low": estimate - half, "high": estimate + half, "p": p}
    )


def paired_tests(differences: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each column: its mean with the interval, Cohen's d, and two p-values.

    `p` is that of `permutation_p`, and `p_t` that of the paired t-test.
    """
    n, mean = differences.count(), differences.mean()
    low, high = interval(differences)
    t = (mean / standard_error(differences)).mask((mean == 0) & (n > 1), 0)
    return pd.DataFrame(
        {
            "n_subjects": n,
            "difference": mean,
            "low": low,
            "high": high,
            "effect_size": t / np.sqrt(n),
            "p": permutation_p(differences),
            "p_t": 2 * stats.t.sf(t.abs(), n - 1),
        }
    )


def holm(p: pd.Series) -> np.ndarray:
    """Correct p-values for their number, as Holm does.

    A test that could not be made stays NaN but counts, so that a failed pipeline eases nothing.
    statsmodels' own collects garbage on each call, which is slow beside torch.
    """
    values = np.asarray(p, float)
    order = np.argsort(values)  # with NaN last
    steps = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1))
    return np.minimum(steps, 1)[np.argsort(order)]


def permutation_p(differences: pd.DataFrame) -> np.ndarray:
    """Return each column's two-sided p-value, from changing the signs of its differences."""
    sizes = differences.count().to_numpy()
    p = np.full(len(sizes), np.nan)
    for size in set(sizes[sizes > 1]):  # columns of one size are tested at once
        signs, table = _signs(size), differences.to_numpy(float)[:, sizes == size]
        # Sorted, so that no order of subjects or pipelines can change a sampled p.
        magnitudes = np.sort(np.abs(table), axis=0)[:size]
        observed = np.abs(np.nansum(table, axis=0)) - 1e-9
        blocks = np.array_split(signs, 1 + len(signs) // 4096)  # to bound the memory
        as_large = sum((np.abs(block @ magnitudes) >= observed).sum(0) for block in blocks)
        sampled = size > MAX_EXACT  # then the observed signs count as one more draw
        p[sizes == size] = (as_large + sampled) / (len(signs) + sampled)
    return p


def lead_p(values: pd.DataFrame) -> pd.Series:
    """Return the first column's p-value against each other one, or 1 where it is not ahead.

    The largest of them tests a leader that was chosen by these very values. To beat every rival
    two-sidedly is rare enough under the null hypothesis that it needs no further correction.
    """
    gaps = values.iloc[:, 1:].rsub(values.iloc[:, 0], axis=0).round(12)
    return pd.Series(permutation_p(gaps), gaps.columns).where(gaps.mean() > 0).fillna(1)


@lru_cache(maxsize=1)  # 87 MB for 109 subjects
def _signs(size: int) -> np.ndarray:
    """One matrix serves every pair. SciPy's test would draw its own for each of 190."""
    if size <= MAX_EXACT:
        return np.array(list(product((1.0, -1.0), repeat=size)))
    return np.random.default_rng(0).choice((1.0, -1.0), (RESAMPLES, size))


def subjects_needed(n_comparisons: int) -> int:
    """Return the fewest subjects with whom one of so many comparisons can be significant."""
    return int(np.log2(2 * n_comparisons / ALPHA)) + 1
