"""The folds of a sweep's points, which all follow from those of the study."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mieeg_bench.errors import InputError
from mieeg_bench.evaluations import SPLIT_SEED
from mieeg_bench.splits.dataset import SplitDataset
from mieeg_bench.splits.leaks import SharedSignal
from mieeg_bench.store.records import TRIAL_IDENTITY


def with_folds_of(study: SplitDataset, point: SplitDataset, splits_sessions: bool) -> SplitDataset:
    """Another window or amplitude limit may drop other trials, which would change all folds."""
    if not splits_sessions:  # where folds follow from subjects and sessions alone
        return point
    kept, known = (
        pd.MultiIndex.from_frame(each.table[TRIAL_IDENTITY].astype(str)) for each in (point, study)
    )
    if kept.equals(known) or point.trials.are_windows:  # which are cut by time
        return point
    places = kept.get_indexer(known)  # of the study's trials among the point's, or -1
    folds = [
        (places[train][places[train] >= 0], places[test][places[test] >= 0])
        for train, test in study.folds
    ]
    if not all(len(side) for fold in folds for side in fold):
        raise InputError("it drops all trials of a fold. Leave that value out.")
    SharedSignal(point.table, point.trials.seconds, False).check(folds)
    return replace(point, folds=folds, split=study.split)


def with_less_training(dataset: SplitDataset, amount: str, n: int, draw: int) -> SplitDataset:
    """Within one draw, a larger amount holds all of a smaller one."""
    folds = []
    for number, (train, test) in enumerate(dataset.folds):
        rng = np.random.default_rng([SPLIT_SEED, draw, number])
        if amount == "training_trials":
            chosen = _trials(dataset.table["label"].iloc[train], n, rng)
        else:
            people = dataset.table["person"]
            chosen = _subjects(people.iloc[train], people.iloc[test], n, rng)
        folds.append((train[chosen], test))
    return replace(dataset, folds=folds)


def _subjects(train: pd.Series, test: pd.Series, n: int, rng: np.random.Generator) -> np.ndarray:
    """Return which training trials are of `n` random people, or of a tested person."""
    is_tested = train.isin(test)
    others = np.array(train[~is_tested].unique())
    if len(others) < n:
        cure = "Use fewer." if len(others) else "Sweep `training_trials` instead."
        raise InputError(f"a fold has only {len(others)} other people to train on. {cure}")
    return (is_tested | train.isin(rng.permutation(others)[:n])).to_numpy()


def _trials(labels: pd.Series, n: int, rng: np.random.Generator) -> np.ndarray:
    """Return the positions of `n` random trials, in which the classes keep their shares."""
    fewest = 2 * labels.nunique()
    if not fewest <= n <= len(labels):
        raise InputError(f"a fold takes {fewest} to {len(labels)} training trials.")
    draws = pd.Series(rng.random(len(labels)), labels.index).groupby(labels)
    shares = (draws.rank() - 1) / draws.transform("size")
    return np.sort(shares.to_numpy().argsort(kind="stable")[:n])
