"""Pipelines' ranks over datasets, with Friedman's and Nemenyi's tests."""

import warnings

import numpy as np
import pandas as pd
from scipy import stats


class Ranking:
    """The mean `ranks` of the pipelines, where 1 is best.

    `means` has a row for each dataset and evaluation, a column for each pipeline, and -inf where a
    pipeline is flawed, so that it shares the last rank. Rows with one number in `groups` hold the
    same people. They are no independent evidence, and count as one, by their mean ranks.
    """

    def __init__(self, means: pd.DataFrame, groups: np.ndarray) -> None:
        self._by_group = means.rank(axis=1, ascending=False).groupby(groups).mean()
        self.ranks, self.n_groups = self._by_group.mean(), len(self._by_group)
        self.can_be_tested = self.n_groups > 1 and len(self.ranks) > 2

    @property
    def p(self) -> float:
        """That of Friedman's test."""
        with warnings.catch_warnings(action="ignore"):  # all scores tied
            test = stats.friedmanchisquare(*self._by_group.to_numpy().T)
        return np.nan_to_num(test.pvalue, nan=1)

    @property
    def pair_p(self) -> pd.DataFrame:
        """Nemenyi's for each pair. scikit-posthocs would rank the groups' mean ranks again."""
        ranks, n = self.ranks.to_numpy(), len(self.ranks)
        q = abs(ranks - ranks[:, None]) / np.sqrt(n * (n + 1) / (12 * self.n_groups))
        p = stats.studentized_range.sf(q, n, np.inf)
        return pd.DataFrame(p, self.ranks.index, self.ranks.index)
