"""Whether each pipeline beats chance, and whether it gives more than one class."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from mieeg_bench.evaluations import split_named
from mieeg_bench.stats.chance import ALPHA, MUTUAL_VARIANCE, Chance
from mieeg_bench.stats.metrics import metric_named
from mieeg_bench.stats.permutations import keeps_blocks, mixed_groups, permuted_labels
from mieeg_bench.stats.subjects import holm

PERMUTATIONS = 1999
ONE_CLASS, AT_CHANCE = "gives one class", "not above chance"

_TRIAL = ["subject", "session", "trial"]
_FEW_OTHERS = 0.1  # of a fold's trials outside its largest class
_NEARLY_EVERY_FOLD = 0.8


class Predictions:
    """What one or more runs of one protocol predicted for a dataset. Each seed counts once.

    `tables` has each run's predictions. `split` and `order` are those of the dataset's record.

    `rows` has a row for each pipeline, seed and trial, and `trials` one for each trial.
    """

    def __init__(self, tables: Sequence[pd.DataFrame], split: str, order: str = "unknown") -> None:
        rows = concat_filled([*map(_with_comparable_folds, tables)])
        self.rows = rows.drop_duplicates(["pipeline", "seed", *_TRIAL], ignore_index=True)
        self.trials = self.rows.drop_duplicates(_TRIAL).sort_values(_TRIAL, ignore_index=True)
        self._places = self.rows.groupby(_TRIAL).ngroup().to_numpy()  # of each row in `trials`
        self.split = split_named(split)
        self.whole_blocks = keeps_blocks(self.trials, split, order)
        self.chance = Chance(self.trials, self.whole_blocks)

    def thresholds(self, metric: str) -> pd.Series:
        """Return the score that noise exceeds with a probability of 5 % at most, by subject."""
        return self.chance.thresholds(metric, self.split.is_mutual)

    def verdicts(self, scores: pd.DataFrame, metric: str) -> pd.DataFrame:
        """Judge the pipelines of `scores` (subjects × pipelines). See `verdict_table`."""
        lead = scores.sub(self.chance.levels(metric), axis=0).mean()
        if lead.isna().all():
            return verdict_table(scores.columns)
        p = self._p_values(metric).reindex(lead.index).where(lead.notna())
        beats = ((p < ALPHA) & (lead > 1e-9)).where(lead.notna())
        return verdict_table(scores.columns, p, beats, self._one_class().where(lead.notna()))

    def _one_class(self) -> pd.Series:
        """Find who gives one class to nearly all trials of nearly every fold. It may differ."""
        rows = self.rows.assign(group=mixed_groups(self.trials)[self._places])
        folds = ["pipeline", "seed", "group"]

        def others(column: str) -> pd.Series:
            counts = rows.groupby([*folds, column]).size().groupby(folds)
            return counts.sum() - counts.max()

        due = others("label")
        stuck = (others("predicted") <= _FEW_OTHERS * due)[due > 0]
        return stuck.groupby("pipeline").mean() >= _NEARLY_EVERY_FOLD

    def _p_values(self, metric: str) -> pd.Series:
        """Test whether the predictions follow the labels, by permuting those within the folds."""
        pipelines, names = pd.factorize(self.rows["pipeline"])
        classes = sorted(self.trials["label"].unique())
        credit = np.zeros((len(names), len(self.trials), len(classes)))
        np.add.at(credit, (pipelines, self._places), self._votes(classes, metric))
        credit *= self._weights(classes)

        folds = self.trials.groupby(["subject", "session", "fold"])["label"].nunique()
        whole_blocks = self.whole_blocks or folds.max() < 2
        totals = np.zeros((len(names), 1 + PERMUTATIONS))
        for rows, labels in permuted_labels(self.trials, PERMUTATIONS, whole_blocks, seed=0):
            totals += sum(credit[:, rows, k] @ (labels == k) for k in range(len(classes)))
        spread = totals.std(1, keepdims=True)
        z = (totals - totals.mean(1, keepdims=True)) / np.where(spread > 1e-9, spread, np.inf)
        if len(folds) > 1 and not self.split.is_one_way:
            z[:, 1:] *= np.sqrt(MUTUAL_VARIANCE)  # which permuting only tested labels misses
        return pd.Series(_step_down(z), names)

    def _votes(self, classes: list[str], metric: str) -> np.ndarray:
        """Return how much each row speaks for each class: by its choice, or by rank for ROC AUC."""
        if not metric_named(metric).ranks:
            return self.rows["predicted"].to_numpy()[:, None] == np.array(classes, object)
        folds = self.rows.groupby(["pipeline", "seed", "subject", "session", "fold"])
        return folds[[f"p_{name}" for name in classes]].rank(pct=True).fillna(0).to_numpy()

    def _weights(self, classes: list[str]) -> np.ndarray:
        """Return (trials, classes) weights that make classes, sessions and subjects equal."""
        sessions = [self.trials["subject"], self.trials["session"]]
        counts = pd.get_dummies(self.trials["label"])[classes].groupby(sessions).transform("sum")
        n_sessions = self.trials.groupby("subject")["session"].transform("nunique")
        return 1 / counts.clip(lower=1).mul(n_sessions, axis=0).to_numpy()


def verdict_table(
    pipelines: Sequence[str],
    p_chance: pd.Series | None = None,
    beats_chance: pd.Series | None = None,
    one_class: pd.Series | None = None,
) -> pd.DataFrame:
    """Return a row for each pipeline, with NA where unknown. `flaw` words what is wrong with it."""
    table = pd.DataFrame(
        {"p_chance": p_chance, "beats_chance": beats_chance, "one_class": one_class}, pipelines
    ).astype({"p_chance": float, "beats_chance": "boolean", "one_class": "boolean"})
    flaws = [table["one_class"].fillna(False), ~table["beats_chance"].fillna(True)]
    return table.assign(flaw=np.select(np.array(flaws, bool), [ONE_CLASS, AT_CHANCE], ""))


def verdicts_of_scores(
    scores: pd.DataFrame, chance: pd.Series, n_trials: pd.Series
) -> pd.DataFrame:
    """Judge `scores` (subjects × pipelines) without their trials. See `verdict_table`.

    `chance` is the lowest that each subject's can be. So this finds who fails against it, and
    whether the others beat chance stays unknown.
    """
    leads = scores.sub(chance, axis=0).dropna(axis=1, how="all")
    lead, n = leads.mean(), leads.count()
    variances = MUTUAL_VARIANCE * chance * (1 - chance) / n_trials
    if (variances > 0).all():
        z = lead * n / np.sqrt(variances @ leads.notna().astype(float))
        fails = holm(stats.norm.sf(z)) >= ALPHA
    else:  # few subjects make this test weak enough without a correction
        fails = lead <= (stats.t.isf(ALPHA, n - 1) * leads.sem()).fillna(0) + 1e-9
    return verdict_table(scores.columns, beats_chance=pd.Series(False, lead.index[fails]))


def concat_filled(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Join tables. Empty ones are left out if any is filled, since they would change its types."""
    return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)


def _with_comparable_folds(rows: pd.DataFrame) -> pd.DataFrame:
    """Name each fold by its first trial, since runs of other subjects number them otherwise."""
    return rows.assign(fold=rows.groupby(["subject", "session", "fold"])["trial"].transform("min"))


def _step_down(z: np.ndarray) -> np.ndarray:
    """Correct over the pipelines, as Westfall and Young do. Column 0 is what was observed."""
    order = np.argsort(z[:, 0])
    rivals = np.maximum.accumulate(z[order])  # the best of each pipeline and all weaker ones
    p = np.mean(rivals >= z[order, :1] - 1e-9, axis=1)
    return np.maximum.accumulate(p[::-1])[::-1][np.argsort(order)]
