"""Cutting a test subject's trials into the first ones, which calibrate, and the later ones."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mieeg_bench.errors import InputError
from mieeg_bench.evaluations import FoldRows
from mieeg_bench.evaluations.order import classes_in_blocks
from mieeg_bench.splits.leaks import SharedSignal
from mieeg_bench.study.schema import Calibration


def first_and_later(table: pd.DataFrame, most: int) -> Iterator[FoldRows]:
    """Yield the positions of each subject's first and later trials, in the order of recording."""
    for rows in table.groupby("subject", sort=False).indices.values():
        in_order = rows[table["trial"].to_numpy()[rows].argsort()]
        yield in_order[:most], in_order[most:]


def check_calibration(settings: Calibration, shared: SharedSignal, folds: list[FoldRows]) -> None:
    """Refuse before any training."""
    table = shared.trials
    most = max(settings.trials)
    if most == 0:
        raise InputError("`trials` needs a number above 0, such as [5, 10, 20].")
    splits = [
        (test[first], test[later])
        for _, test in folds
        for first, later in first_and_later(table.iloc[test], most)
    ]
    first, later = min(splits, key=lambda split: len(split[0]) + len(split[1]))
    if len(later) == 0:
        raise InputError(
            f"subject {table['subject'].iloc[first[0]]} has {len(first)} test trials, so none "
            f"would be left after the first {most}. Keep `trials` below {len(first)}, or leave "
            "the subject out."
        )
    shared.check(splits, "let the largest of `trials` end a run")
    for first, later in splits:
        _check_blocks(table.iloc[np.concatenate([first, later])], most)


def _check_blocks(trials: pd.DataFrame, n_first: int) -> None:
    """Where classes come in blocks, the first trials must be whole blocks of every class."""
    if not classes_in_blocks(trials):
        return
    labels = trials["label"].to_numpy()
    ends = 1 + np.flatnonzero(labels[1:] != labels[:-1])
    fair = [end for end in ends.tolist() if set(labels[:end]) == set(labels[end:])]
    if n_first not in fair:
        cure = f"Let the largest of `trials` be {fair[0]}" if fair else "Remove `calibration`"
        raise InputError(
            f"the classes of subject {trials['subject'].iloc[0]} come in blocks, so its first "
            f"{n_first} trials lack a class, or share a block and its slow drift with the tested "
            f"ones. {cure}."
        )


def check_outputs(settings: Calibration, table: pd.DataFrame, folds: list[FoldRows]) -> None:
    """A network can be fine-tuned only on the classes that it was trained on."""
    most = max(settings.trials)
    for train, test in folds:
        for first, _ in first_and_later(table.iloc[test], most):
            calibrating = table.iloc[test[first]]
            new = calibrating[~calibrating["label"].isin(table["label"].iloc[train])]
            for subject, label in zip(new["subject"], new["label"], strict=True):
                raise InputError(
                    f'subject {subject} has "{label}" among its first {most} trials, but its fold '
                    "trains on no such trial, so a network has no output for it. Leave the class "
                    "out of `trials.classes`, or train on subjects who have it."
                )
