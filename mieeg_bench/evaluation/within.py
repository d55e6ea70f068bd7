"""The ways to split one session."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from moabb.evaluations.splitters import WithinSessionSplitter
from sklearn.model_selection import LeaveOneGroupOut, TimeSeriesSplit

from mieeg_bench.errors import InputError
from mieeg_bench.study.pipelines import SPLIT_SEED

Split = tuple[np.ndarray, np.ndarray]


def default_split(table: pd.DataFrame) -> str:
    """Return "blocks" if the classes come in blocks, where shuffled folds would score the drift.

    The sign is far fewer changes of class than a random order gives (Wald and Wolfowitz's runs
    test), over the whole dataset or in any one session.
    """
    sessions = np.array(
        [
            _changes(labels.to_numpy())
            for _, labels in table.groupby(["subject", "session"])["label"]
        ]
    )

    def too_few(seen: float, expected: float, variance: float, deviations: float) -> bool:
        return seen < 0.75 * expected and expected - seen > deviations * np.sqrt(variance)

    blocked = too_few(*sessions.sum(0), 3) or any(too_few(*row, 4) for row in sessions)  # type: ignore[call-arg]
    return "blocks" if blocked else "shuffled"


def _changes(labels: np.ndarray) -> tuple[float, float, float]:
    """Return how often the class changes, and that count's mean and variance in a random order."""
    n, counts = len(labels), np.unique(labels, return_counts=True)[1].astype(float)
    squares, cubes = (counts**2).sum(), (counts**3).sum()
    variance = (squares * (squares + n * (n + 1)) - 2 * n * cubes - n**3) / (n**2 * max(n - 1, 1))
    return (labels[1:] != labels[:-1]).sum(), n - squares / n, max(variance, 0)


def split_session(trials: pd.DataFrame, split: str, folds: int) -> Iterator[Split]:
    """Yield the training and test rows for one session's trials, which are in time order."""
    splitters = {
        "shuffled": _shuffled,
        "runs": _runs,
        "chronological": _chronological,
        "blocks": _blocks,
    }
    rows = trials.index.to_numpy()
    for train, test in splitters[split](trials.reset_index(drop=True), folds):
        yield rows[train], rows[test]


def _shuffled(trials: pd.DataFrame, folds: int) -> Iterator[Split]:
    counts = trials["label"].value_counts()
    if counts.min() < folds:
        raise InputError(
            f"has {counts.min()} trials of {counts.idxmin()}, too few for {folds} folds. "
            "Use fewer `folds`."
        )
    splitter = WithinSessionSplitter(folds, random_state=SPLIT_SEED)
    return splitter.split(trials["label"].to_numpy(), trials)


def _runs(trials: pd.DataFrame, folds: int) -> Iterator[Split]:
    if trials["run"].nunique() < 2:
        raise InputError("has one run, and `split: runs` needs two. Use `split: chronological`.")
    return LeaveOneGroupOut().split(trials, groups=pd.factorize(trials["run"])[0])


def _chronological(trials: pd.DataFrame, folds: int) -> Iterator[Split]:
    if len(trials) <= folds:
        raise InputError(f"has {len(trials)} trials, too few for {folds} folds. Use fewer `folds`.")
    return TimeSeriesSplit(folds).split(trials)


def _blocks(trials: pd.DataFrame, folds: int) -> Iterator[Split]:
    """Share each class's blocks out among the folds, in time order."""
    labels = trials["label"]
    block = (labels != labels.shift()).cumsum().groupby(labels).rank(method="dense") - 1
    n_blocks = block.groupby(labels).transform("max") + 1
    if n_blocks.min() < 2:
        raise InputError(
            f"has all its trials of {labels[n_blocks.idxmin()]} in one block, so no split of it "
            "can tell the class from slow drift. If its runs alternate in time, list "
            "them in that order. Otherwise use CrossSession or CrossSubject."
        )
    return LeaveOneGroupOut().split(trials, groups=block * min(folds, n_blocks.min()) // n_blocks)
