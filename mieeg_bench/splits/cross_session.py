"""Testing each subject on a session that it was not trained on."""

from collections.abc import Iterator
from string import digits

import numpy as np
import pandas as pd
from moabb.evaluations.splitters import CrossSessionSplitter

from mieeg_bench.errors import InputError, did_you_mean
from mieeg_bench.splits.within_session import Split
from mieeg_bench.study.schema import Evaluation


def name(table: pd.DataFrame, evaluation: Evaluation) -> str:
    named = evaluation.train_sessions or evaluation.test_sessions
    if evaluation.pooled:
        return "named sessions, pooled"
    return "named sessions" if named else "leave one session out"


def folds(table: pd.DataFrame, evaluation: Evaluation) -> Iterator[Split]:
    trains, tests = session_masks(table, evaluation)
    if evaluation.pooled:
        yield require_both(np.flatnonzero(trains), np.flatnonzero(tests), "the dataset")
        return
    n_sessions = table.groupby("subject", sort=False)["session"].nunique()
    if (n_sessions < 2).any():
        others = ", ".join(map(str, n_sessions.index[n_sessions > 1]))
        cure = f"Write `subjects: [{others}]`" if others else "Use WithinSession or CrossSubject"
        raise InputError(f"subject {n_sessions.idxmin()} has one session only. {cure}.")
    for subject, trials in table.groupby("subject", sort=False):
        if evaluation.train_sessions or evaluation.test_sessions:
            rows = trials.index.to_numpy()
            yield require_both(rows[trains[rows]], rows[tests[rows]], f"subject {subject}")
        else:
            yield from CrossSessionSplitter().split(trials["label"].to_numpy(), trials)


def session_masks(table: pd.DataFrame, evaluation: Evaluation) -> tuple[np.ndarray, np.ndarray]:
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


def require_both(train: np.ndarray, test: np.ndarray, who: str) -> Split:
    if len(train) == 0 or len(test) == 0:
        raise InputError(
            f"{who} has no session to {'test' if len(train) else 'train'} on. "
            "Change `train_sessions`, `test_sessions` or `subjects`."
        )
    return train, test
