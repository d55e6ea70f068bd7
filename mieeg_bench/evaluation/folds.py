"""Which trials train and which test. Nothing but the table of trials decides it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from moabb.evaluations.splitters import (
    CrossSessionSplitter,
    CrossSubjectSplitter,
    WithinSessionSplitter,
)
from sklearn.model_selection import GroupKFold

from mieeg_bench.errors import InputError, did_you_mean
from mieeg_bench.study.pipelines import SPLIT_SEED
from mieeg_bench.study.schema import Evaluation

Split = tuple[np.ndarray, np.ndarray]


def plan_folds(table: pd.DataFrame, evaluation: Evaluation) -> list[Split]:
    """Return the training and test rows of each fold, for a table with a row for each trial."""
    plan = {
        "WithinSession": _within_session,
        "CrossSession": _cross_session,
        "CrossSubject": _cross_subject,
    }
    splits = list(plan[evaluation.name](table, evaluation))
    labels = table["label"].to_numpy()
    for train, test in splits:
        if len(set(labels[train])) < 2:
            raise InputError(
                f"the fold that tests subject {table['subject'][test[0]]} would train on fewer "
                "than two classes. Check the classes and the sessions."
            )
    return splits


def _within_session(table: pd.DataFrame, evaluation: Evaluation) -> Iterator[Split]:
    splitter = WithinSessionSplitter(evaluation.folds, random_state=SPLIT_SEED)
    for (subject, session), trials in table.groupby(["subject", "session"], sort=False):
        counts = trials["label"].value_counts()
        if counts.min() < evaluation.folds:
            raise InputError(
                f"folds: subject {subject}, session {session} has {counts.min()} trials of "
                f"{counts.idxmin()}, too few for {evaluation.folds} folds. Use fewer folds."
            )
        yield from splitter.split(trials["label"].to_numpy(), trials)


def _cross_session(table: pd.DataFrame, evaluation: Evaluation) -> Iterator[Split]:
    trains, tests = _session_masks(table, evaluation)
    for subject, trials in table.groupby("subject", sort=False):
        if trials["session"].nunique() < 2:
            raise InputError(f"subject {subject} has one session only. Leave it out of `subjects`.")
        if evaluation.train_sessions or evaluation.test_sessions:
            rows = trials.index.to_numpy()
            yield _require_both(rows[trains[rows]], rows[tests[rows]], f"subject {subject}")
        else:
            yield from CrossSessionSplitter().split(trials["label"].to_numpy(), trials)


def _cross_subject(table: pd.DataFrame, evaluation: Evaluation) -> Iterator[Split]:
    if evaluation.test_subjects:
        tested = table["subject"].isin(evaluation.test_subjects).to_numpy()
        splits = [(np.flatnonzero(~tested), np.flatnonzero(tested))]
    else:
        grouped = {"cv_class": GroupKFold, "n_splits": evaluation.folds} if evaluation.folds else {}
        splits = list(CrossSubjectSplitter(**grouped).split(table["label"].to_numpy(), table))
    trains, tests = _session_masks(table, evaluation)
    for train, test in sorted(splits, key=lambda split: split[1][0]):
        fold = f"the fold of subject {table['subject'][test[0]]}"
        yield _require_both(train[trains[train]], test[tests[test]], fold)


def _session_masks(table: pd.DataFrame, evaluation: Evaluation) -> tuple[np.ndarray, np.ndarray]:
    """Return which trials may train and which may test. An unnamed side takes the others."""
    present = list(table["session"].unique())
    masks = {}
    for key in ("train_sessions", "test_sessions"):
        if (names := getattr(evaluation, key)) is not None:
            for name in names:
                if name not in present:
                    raise InputError(f'{key}: no session "{name}". {did_you_mean(name, present)}')
            masks[key] = table["session"].isin(names).to_numpy()
    if not masks:
        return np.ones(len(table), bool), np.ones(len(table), bool)
    others = ~next(iter(masks.values()))
    return masks.get("train_sessions", others), masks.get("test_sessions", others)


def _require_both(train: np.ndarray, test: np.ndarray, who: str) -> Split:
    if len(train) == 0 or len(test) == 0:
        raise InputError(
            f"{who} has no session to {'test' if len(train) else 'train'} on. "
            "Change `train_sessions`, `test_sessions` or `subjects`."
        )
    return train, test
