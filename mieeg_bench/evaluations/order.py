"""What the order of a table's trials says, given the facts that their source states."""

import numpy as np
import pandas as pd

from mieeg_bench.core.trial_kinds import RUN, kind_of

_LEAST_BLOCK = 3  # trials


def classes_in_blocks(table: pd.DataFrame) -> bool:
    """Tell whether the classes were recorded in blocks, so that slow drift can tell them apart."""
    if "order" in table:
        table = table[table["order"] != "by_class"]
    if "whole_trial" in table:
        table = table.drop_duplicates([*RUN, "label", "whole_trial"])
    table = kind_of(table).cues(table)
    return len(table) > 0 and (in_blocks(table) or _has_a_run_for_each_class(table))


def in_blocks(table: pd.DataFrame) -> bool:
    """Tell whether the classes come in blocks.

    The sign is far fewer changes of class than a random order gives (Wald and Wolfowitz's runs
    test), over the whole dataset or in any one session.
    """
    sessions = table.groupby(["subject", "session"])["label"]
    moments = np.array([_changes(labels.to_numpy()) for _, labels in sessions])
    return _too_few(moments.sum(0), 3) or _too_few(moments.T, 4)


def _too_few(moments: np.ndarray, deviations: float) -> bool:
    seen, expected, variance = moments
    is_significant = expected - seen > deviations * np.sqrt(variance)
    return bool(np.any(is_significant & (seen < 0.75 * expected)))


def _changes(labels: np.ndarray) -> tuple[float, float, float]:
    """Return how often the class changes, and that count's mean and variance in a random order."""
    n, counts = len(labels), np.unique(labels, return_counts=True)[1].astype(float)
    squares, cubes = (counts**2).sum(), (counts**3).sum()
    variance = (squares * (squares + n * (n + 1)) - 2 * n * cubes - n**3) / (n**2 * max(n - 1, 1))
    return (labels[1:] != labels[:-1]).sum(), n - squares / n, max(variance, 0)


def _has_a_run_for_each_class(table: pd.DataFrame) -> bool:
    """Such runs are blocks by design, even if they are too short for a statistical test."""
    runs = table.groupby(RUN)["label"].agg(["nunique", "size", "first"])
    sessions = runs.groupby(["subject", "session"])
    found = sessions.agg({"nunique": "max", "size": "mean", "first": "nunique"})
    is_blocked = (found["nunique"] == 1) & (found["size"] >= _LEAST_BLOCK) & (found["first"] > 1)
    return bool(is_blocked.any())


def whole_trials(session: pd.DataFrame) -> np.ndarray:
    """Number the rows from 0. Epochs that were cut from one trial share a number."""
    if "whole_trial" not in session:
        return np.arange(len(session))
    return session.groupby(["run", "label", "whole_trial"], sort=False).ngroup().to_numpy()
