"""Paired tests between pipelines over subjects, and ranks over datasets."""

import warnings
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scikit_posthocs import posthoc_nemenyi_friedman
from scipy import stats

from mieeg_bench.report.cohorts import groups_of_people
from mieeg_bench.report.scores import Comparison, Scores
from mieeg_bench.report.summary import holm, permutation_p
from mieeg_bench.stats.chance import ALPHA
from mieeg_bench.stats.subjects import interval, standard_error

FAMILIES = ("reference", "ablation", "exploratory")


def pairwise(scores: Scores, comparison: Comparison) -> pd.DataFrame:
    """Test every pair on the subjects that both finished. `difference` is a minus b."""
    values = scores.by_subject(comparison.metric)
    pairs = pd.DataFrame(
        [_orient(*pair, comparison) for pair in combinations(scores.pipelines, 2)],
        columns=["pipeline_a", "pipeline_b", "family"],
    )
    pairs = pairs.sort_values("family", key=lambda c: c.map(FAMILIES.index), kind="stable")
    pairs = pairs.reset_index(drop=True)
    first, second = (values[pairs[side]].to_numpy() for side in ("pipeline_a", "pipeline_b"))
    differences = pd.DataFrame(first - second).round(12)
    n, mean = differences.count(), differences.mean()
    low, high = interval(differences)
    t = (mean / standard_error(differences)).mask((mean == 0) & (n > 1), 0)
    pairs = pairs.assign(
        n_subjects=n,
        difference=mean,
        low=low,
        high=high,
        effect_size=t / np.sqrt(n),
        p=permutation_p(differences),
        p_holm=np.nan,
        p_t=2 * stats.t.sf(t.abs(), n - 1),
        enough_subjects=False,
    )
    for _, family in pairs.groupby("family"):
        # A pair that cannot be tested still counts, so that a failed pipeline eases nothing.
        pairs.loc[family.index, "p_holm"] = holm(family["p"].fillna(1))
        lowest = np.minimum(1, 2.0 ** (1 - family["n_subjects"]))
        pairs.loc[family.index, "enough_subjects"] = holm(lowest) < ALPHA
    pairs["p_holm"] = pairs["p_holm"].mask(pairs["p"].isna())
    leader = pairs["pipeline_a"].where(pairs["difference"] > 0, pairs["pipeline_b"])
    claimed = (pairs["family"] != "exploratory") & ~leader.isin(scores.flawed)
    pairs["significant"] = (pairs["p_holm"] < ALPHA) & claimed
    pairs.insert(0, "dataset", scores.code)
    return pairs.assign(metric=comparison.metric, **scores.marks)


def _orient(one: str, other: str, comparison: Comparison) -> tuple[str, str, str]:
    """Return the pair with the reference or the base second, and its family."""
    bases, reference = comparison.bases, comparison.reference
    for a, b in ((one, other), (other, one)):
        if bases.get(a) == b:
            return a, b, "ablation"
    for a, b in ((one, other), (other, one)):
        if b == reference:
            return a, b, "exploratory" if a in bases else "reference"
    return one, other, "exploratory"


@dataclass(frozen=True)
class Ranking:
    """Mean ranks over datasets, with Friedman's p and Nemenyi's for each pair."""

    ranks: pd.Series
    n_datasets: int
    n_groups: int  # of datasets that share no people with the others
    p: float
    pair_p: pd.DataFrame
    flawed: list[str]  # on every dataset

    @property
    def over(self) -> str:
        """In words, what the test counts."""
        if self.n_groups == self.n_datasets:
            return f"{self.n_datasets} datasets"
        return f"{self.n_datasets} datasets of {self.n_groups} independent groups of people"


def rank_over_datasets(comparison: Comparison) -> Ranking | None:
    """Rank the pipelines that are complete everywhere. It takes three, and two groups of people.

    On each dataset, those that do not beat chance or give one class share the last rank. Datasets
    of the same people are no independent evidence, and count as one, by their mean ranks.
    """
    means = pd.DataFrame(
        [scores.by_subject(comparison.metric).mean(skipna=False) for scores in comparison.datasets]
    )
    means = means.dropna(axis=1).round(12)
    flawed = np.array([means.columns.isin(scores.flawed) for scores in comparison.datasets])
    ranks = means.mask(flawed, -np.inf).rank(axis=1, ascending=False)
    ranks = ranks.groupby(groups_of_people(comparison)).mean().rank(axis=1)
    if len(ranks) < 2 or ranks.shape[1] < 3:
        return None
    with warnings.catch_warnings(action="ignore"):  # all scores tied
        p = stats.friedmanchisquare(*ranks.to_numpy().T).pvalue
        pair_p = posthoc_nemenyi_friedman(ranks.to_numpy())
    return Ranking(
        ranks.mean(),
        len(means),
        len(ranks),
        1.0 if np.isnan(p) else float(p),
        pair_p.set_axis(means.columns).set_axis(means.columns, axis=1),
        list(means.columns[flawed.all(0)]),
    )
