"""The folds of a sweep's points, which all follow from those of the study."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mieeg_bench.core.trial_set import are_windows
from mieeg_bench.errors import InputError
from mieeg_bench.evaluations import SPLIT_SEED
from mieeg_bench.splits.dataset import SplitDataset
from mieeg_bench.splits.leaks import SharedSignal
from mieeg_bench.store.records import TRIAL_IDENTITY


def with_folds_of(
    study: SplitDataset, point: SplitDataset, is_within_session: bool
) -> SplitDataset:
    """Another window or amplitude limit may drop other trials, which would change all folds."""
    if not is_within_session:  # where folds follow from subjects and sessions alone
        return point
    own, known = (
        pd.MultiIndex.from_frame(each.table[TRIAL_IDENTITY].astype(str)) for each in (point, study)
    )
    if own.equals(known) or point.trials.are_windows:  # which are cut by time
        return point
    places = own.get_indexer(known)
    folds = [(a[a >= 0], b[b >= 0]) for a, b in ((places[a], places[b]) for a, b in study.folds)]
    if not all(len(side) for fold in folds for side in fold):
        raise InputError("it drops all trials of a fold. Leave that value out.")
    SharedSignal(point.table, point.trials.seconds, False).check(folds)
    return replace(point, folds=folds, split=study.split)


def with_less_training(dataset: SplitDataset, amount: str, n: int, draw: int) -> SplitDataset:
    """Within one draw, a larger amount holds all of a smaller one."""
    choose, folds = _subjects if amount == "training_subjects" else _trials, []
    for number, (train, test) in enumerate(dataset.folds):
        rng = np.random.default_rng([SPLIT_SEED, draw, number])
        folds.append(
            (train[choose(dataset.table.iloc[train], dataset.table.iloc[test], n, rng)], test)
        )
    return replace(dataset, folds=folds)


def _subjects(
    train: pd.DataFrame, test: pd.DataFrame, n: int, rng: np.random.Generator
) -> np.ndarray:
    """A tested person's own training sessions always stay."""
    is_own = train["person"].isin(test["person"])
    if len(others := train["person"][~is_own].unique()) < n:
        cure = "Use fewer." if len(others) else "Sweep `training_trials` instead."
        raise InputError(f"a fold has only {len(others)} other people to train on. {cure}")
    return (is_own | train["person"].isin(rng.permutation(np.array(others))[:n])).to_numpy()


def _trials(train: pd.DataFrame, _: pd.DataFrame, n: int, rng: np.random.Generator) -> np.ndarray:
    """The classes keep their shares."""
    if are_windows(train):
        raise InputError("`online` trains on windows. Sweep `training_subjects` instead.")
    if not 2 * train["label"].nunique() <= n <= len(train):
        raise InputError(
            f"a fold takes {2 * train['label'].nunique()} to {len(train)} training trials."
        )
    ranks = pd.Series(rng.random(len(train)), train.index).groupby(train["label"]).rank()
    shares = (ranks - 1) / train.groupby("label")["label"].transform("size")
    return np.sort(shares.to_numpy().argsort(kind="stable")[:n])
