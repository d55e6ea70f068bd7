"""Refusing folds whose test signal is also in their training trials."""

import numpy as np
import pandas as pd

from mieeg_bench.errors import InputError
from mieeg_bench.evaluation.within import Split

_SHARED = 0.05  # the part of a window that two trials may have in common


def check_no_leak(
    table: pd.DataFrame,
    checksums: np.ndarray,
    seconds: float,
    folds: list[Split],
    other_split: str = "use `split: runs`",
) -> None:
    """`checksums` has one number for each trial's signal, and `seconds` is a trial's length."""
    rows = pd.Series(np.arange(len(table)))
    first_alike = rows.groupby(checksums).transform("first").to_numpy()
    runs = table.groupby(["subject", "session", "run"], sort=False)
    overlaps = (runs["onset"].diff().abs() < seconds * (1 - _SHARED)).to_numpy()
    previous = rows.to_numpy() - overlaps
    causes = (
        (first_alike, "are the same signal. Remove the copy of the file."),
        (
            previous,
            f"overlap, as a trial lasts {seconds:g} s. If a marker is repeated, mend it. "
            f"Otherwise shorten the window or {other_split}.",
        ),
    )
    for partner, cause in causes:
        later = np.flatnonzero(partner != rows)
        for train, test in folds if len(later) else ():
            side = np.zeros(len(table))
            side[train], side[test] = -1, 1
            if len(across := later[side[later] * side[partner[later]] < 0]):
                first, second = (_name(table, row) for row in (partner[across[0]], across[0]))
                raise InputError(
                    f"a fold would train on one and test the other of two trials, {first} and "
                    f"{second}, which {cause}"
                )


def _name(table: pd.DataFrame, row: int) -> str:
    return "subject {subject}, session {session}, run {run} at {onset:.2f} s".format(
        **table.iloc[row]
    )
