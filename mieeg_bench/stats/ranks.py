"""Pipelines' ranks over datasets, with Friedman's and Nemenyi's tests."""

import warnings

import numpy as np
import pandas as pd
from scikit_posthocs import posthoc_nemenyi_friedman
from scipy import stats


class Ranking:
    """The mean `ranks` of the pipelines, with Friedman's `p` and Nemenyi's `pair_p` for each pair.

    `means` is datasets × pipelines, and -inf where a pipeline is flawed, so that it shares the last
    rank. Datasets with one number in `groups` hold the same people. They are no independent
    evidence, and count as one, by their mean ranks.
    """

    def __init__(self, means: pd.DataFrame, groups: np.ndarray) -> None:
        ranks = means.rank(axis=1, ascending=False).groupby(groups).mean().rank(axis=1)
        self.ranks, self.n_datasets, self.n_groups = ranks.mean(), len(means), len(ranks)
        self.all_flawed = np.isneginf(means).all(axis=None)
        with warnings.catch_warnings(action="ignore"):  # all scores tied
            self.p = np.nan_to_num(stats.friedmanchisquare(*ranks.to_numpy().T).pvalue, nan=1)
            pair_p = posthoc_nemenyi_friedman(ranks.to_numpy()).to_numpy()
        self.pair_p = pd.DataFrame(pair_p, means.columns, means.columns)

    @property
    def over(self) -> str:
        """In words, what the test counts."""
        if self.n_groups == self.n_datasets:
            return f"{self.n_datasets} datasets"
        return f"{self.n_datasets} datasets of {self.n_groups} independent groups of people"
