"""The ways to split one session."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from moabb.evaluations.splitters import WithinSessionSplitter
from sklearn.model_selection import KFold, LeaveOneGroupOut, StratifiedKFold, TimeSeriesSplit

from mieeg_bench.core.trial_kinds import WINDOWS, kind_of
from mieeg_bench.errors import InputError
from mieeg_bench.evaluations.base import (
    BLOCKS,
    CHRONOLOGICAL,
    RUNS,
    SHUFFLED,
    SPLIT_SEED,
    STRETCHES,
    FoldRows,
    Split,
    UnsuitedError,
)
from mieeg_bench.evaluations.order import classes_in_blocks, whole_trials


def default_split(table: pd.DataFrame) -> Split:
    """Where the classes come in blocks, shuffled folds would score the drift."""
    if classes_in_blocks(table):
        return BLOCKS
    return STRETCHES if kind_of(table) is WINDOWS else SHUFFLED


def split_session(trials: pd.DataFrame, split: Split, folds: int) -> Iterator[FoldRows]:
    """Yield the training and test rows for one session's trials, which are in time order.

    Epochs that were cut from one trial stay together.
    """
    splitters = {
        SHUFFLED: _shuffled,
        RUNS: _runs,
        CHRONOLOGICAL: _chronological,
        BLOCKS: _blocks,
        STRETCHES: _stretches,
    }
    rows, whole = trials.index.to_numpy(), whole_trials(trials)
    firsts = trials.iloc[np.unique(whole, return_index=True)[1]].reset_index(drop=True)
    for train, test in splitters[split](firsts, folds):
        yield rows[np.isin(whole, train)], rows[np.isin(whole, test)]


def _shuffled(trials: pd.DataFrame, folds: int) -> Iterator[FoldRows]:
    counts = trials["label"].value_counts()
    if counts.min() < folds:
        raise InputError(
            f"has {counts.min()} trials of {counts.idxmin()}, too few for {folds} folds. "
            "Use fewer `folds`."
        )
    splitter = WithinSessionSplitter(folds, random_state=SPLIT_SEED)
    return splitter.split(trials["label"].to_numpy(), trials)


def _stretches(trials: pd.DataFrame, folds: int) -> Iterator[FoldRows]:
    """Windows are cut by time alone, and cued trials by time within each class."""
    if kind_of(trials) is WINDOWS:
        return KFold(folds).split(trials)
    counts = trials["label"].value_counts()
    if counts.min() < 2:
        raise InputError(f"has one trial of {counts.idxmin()}.")
    return StratifiedKFold(min(folds, counts.min())).split(trials, trials["label"])


def _runs(trials: pd.DataFrame, folds: int) -> Iterator[FoldRows]:
    if trials["run"].nunique() < 2:
        raise UnsuitedError(
            "has one run, and `split: runs` needs two.", "Use `split: chronological`."
        )
    return LeaveOneGroupOut().split(trials, groups=pd.factorize(trials["run"])[0])


def _chronological(trials: pd.DataFrame, folds: int) -> Iterator[FoldRows]:
    if len(trials) <= folds:
        raise InputError(f"has {len(trials)} trials, too few for {folds} folds. Use fewer `folds`.")
    return TimeSeriesSplit(folds).split(trials)


def _blocks(trials: pd.DataFrame, folds: int) -> Iterator[FoldRows]:
    """Share each class's blocks out among the folds, in time order."""
    labels = kind_of(trials).tasks(trials)
    block = (labels != labels.shift()).cumsum().groupby(labels).rank(method="dense") - 1
    n_blocks = block.groupby(labels).transform("max") + 1
    if n_blocks.min() < 2:
        raise UnsuitedError(
            f"has all its trials of {labels[n_blocks.idxmin()]} in one block, so no split of it "
            "can tell the class from slow drift.",
            "If its runs alternate in time, list them in that order. If the classes were recorded "
            "mixed and then sorted, write `facts: {order: by_class}` in the dataset's entry. "
            "Otherwise use CrossSession or CrossSubject.",
        )
    return LeaveOneGroupOut().split(trials, groups=block * min(folds, n_blocks.min()) // n_blocks)
