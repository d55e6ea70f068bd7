"""Which trials train and which test. Nothing but the table of trials decides it."""

from collections.abc import Iterator
from string import digits

import numpy as np
import pandas as pd
from moabb.evaluations.splitters import CrossSessionSplitter, CrossSubjectSplitter
from sklearn.model_selection import GroupKFold

from mieeg_bench.errors import InputError, did_you_mean
from mieeg_bench.evaluation.within import Split, default_split, split_session
from mieeg_bench.study.schema import Evaluation, as_listed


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
                "than two classes. Check the classes and the sessions, or use fewer `folds`."
            )
    return splits


def name_split(table: pd.DataFrame, evaluation: Evaluation) -> str:
    """Return the name by which tables give the split."""
    if evaluation.name == "WithinSession":
        return default_split(table) if evaluation.split == "auto" else evaluation.split
    if evaluation.name == "CrossSession":
        named = evaluation.train_sessions or evaluation.test_sessions
        return "named sessions" if named else "leave one session out"
    if evaluation.test_subjects:
        return "named subjects"
    return "groups of subjects" if evaluation.folds else "leave one subject out"


def _within_session(table: pd.DataFrame, evaluation: Evaluation) -> Iterator[Split]:
    split = name_split(table, evaluation)
    for (subject, session), trials in table.groupby(["subject", "session"], sort=False):
        try:
            yield from split_session(trials, split, evaluation.folds or 0)
        except InputError as error:
            raise InputError(f"subject {subject}, session {session} {error}") from None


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
        tested = table["subject"].map(as_listed).isin(evaluation.test_subjects).to_numpy()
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
            sessions = [found for name in names for found in _find_sessions(name, present, key)]
            masks[key] = table["session"].isin(sessions).to_numpy()
    if evaluation.name == "CrossSession" and len(masks) == 2 and np.all([*masks.values()], 0).any():
        raise InputError("a session would be trained on and tested. Name it on one side only.")
    if not masks:
        return np.ones(len(table), bool), np.ones(len(table), bool)
    others = ~next(iter(masks.values()))
    return masks.get("train_sessions", others), masks.get("test_sessions", others)


def _find_sessions(name: str, present: list[str], key: str) -> list[str]:
    """Accept a session without the number that MOABB puts in front, or with leading zeros lost."""
    if name in present:
        return [name]
    alike = [
        session
        for session in present
        if session.lstrip(digits) == name or session.lstrip("0") == name.lstrip("0") != ""
    ]
    if not alike:
        raise InputError(f'{key}: no session "{name}". {did_you_mean(name, present)}')
    return alike


def _require_both(train: np.ndarray, test: np.ndarray, who: str) -> Split:
    if len(train) == 0 or len(test) == 0:
        raise InputError(
            f"{who} has no session to {'test' if len(train) else 'train'} on. "
            "Change `train_sessions`, `test_sessions` or `subjects`."
        )
    return train, test
