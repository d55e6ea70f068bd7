"""The scores of an online study's windows and commands, for each pipeline, seed and subject."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd
from sklearn.metrics import matthews_corrcoef, recall_score

from mieeg_bench.evaluations import split_named
from mieeg_bench.signal.commands import NONE, runs_of, score_commands

COLUMNS = [
    "dataset", "pipeline", "seed", "subject", "balanced_accuracy", "mcc", "hit_rate", "wrong_rate",
    "false_per_minute", "delay_seconds", "bits_per_minute", "chance_hit_rate", "timer_hit_rate",
    "timer_false_per_minute",
]  # fmt: skip
_SHIFTS = 50


class Dataset(Protocol):
    """The part of a run's record of a dataset that scoring needs."""

    code: str
    classes: list[str]
    split: str
    command_seconds: float
    tested: list[Any]
    dropped: list[Any]


def each_subject(
    predictions: pd.DataFrame, dataset: Dataset
) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Yield the windows, in time order, of those whose folds are all finished."""
    planned: dict[str, set[int]] = {}
    for tested in dataset.tested:
        planned.setdefault(str(tested.subject), set()).update(tested.folds)
    rows = predictions[predictions["dataset"] == dataset.code]
    for key, windows in rows.groupby(COLUMNS[:4], sort=False):
        if set(windows["fold"]) == planned[str(key[-1])]:
            yield dict(zip(COLUMNS, key, strict=False)), windows.sort_values("trial")


def online_scores(
    predictions: pd.DataFrame, datasets: Sequence[Dataset], step: float
) -> pd.DataFrame:
    """Return the `COLUMNS` for each pipeline, seed and subject. Windows are `step` s apart."""
    rows = [
        names | _scores(windows, dataset, step)
        for dataset in datasets
        for names, windows in each_subject(predictions, dataset)
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def _scores(windows: pd.DataFrame, dataset: Dataset, step: float) -> dict[str, float]:
    classes = pd.Index(dataset.classes)
    truth, predicted = (classes.get_indexer(windows[name]) for name in ("label", "predicted"))
    n_trials = _count_trials(windows, dataset)
    return command_scores(windows, dataset.classes, dataset.command_seconds, step, n_trials) | {
        "balanced_accuracy": recall_score(
            truth, predicted, labels=np.unique(truth), average="macro"
        ),
        "mcc": matthews_corrcoef(truth, predicted),
    }


def command_scores(
    windows: pd.DataFrame, classes: Sequence[str], seconds: float, step: float, n_trials: int
) -> dict[str, float]:
    """Score the windows' `command`. Of the `n_trials`, one that has no window is a miss.

    Chance is measured twice: by moving the commands in time, and by a timer that sees no EEG.
    """
    names, rng = pd.Index(classes), np.random.default_rng(0)
    given = names.get_indexer(windows["command"])
    commands = np.column_stack([given, _timer(windows, names), *[given] * _SHIFTS])
    for rows in runs_of(windows):
        for column in range(2, commands.shape[1]):
            commands[rows, column] = np.roll(given[rows], rng.integers(len(rows)))
    found = score_commands(windows, commands, classes, seconds, step)
    found[["hit_rate", "wrong_rate"]] *= len(_trials_seen(windows, seconds)) / max(n_trials, 1)
    return found.iloc[0].to_dict() | {
        "chance_hit_rate": found["hit_rate"][2:].mean(),
        "timer_hit_rate": found["hit_rate"][1],
        "timer_false_per_minute": found["false_per_minute"][1],
    }


def _trials_seen(windows: pd.DataFrame, seconds: float) -> set[tuple[Any, ...]]:
    in_trial = windows[windows["time"] - windows["cue"] <= seconds]
    return set(in_trial[["session", "run", "cue"]].itertuples(index=False, name=None))


def _count_trials(windows: pd.DataFrame, dataset: Dataset) -> int:
    """Count those too that lie wholly in bad signal."""
    subject, sessions = str(windows["subject"].iloc[0]), set(windows["session"])
    lost = {
        (row["session"], row["run"], row["cue"])
        for row in dataset.dropped
        if str(row["subject"]) == subject and row["session"] in sessions and row["cue"] >= 0
    }
    if split_named(dataset.split).is_chronological:  # whose first stretch is never tested
        starts = windows.groupby(["session", "run"])["onset"].min()
        lost = {trial for trial in lost if trial[2] >= starts.get(trial[:2], np.inf)}
    return len(_trials_seen(windows, dataset.command_seconds) | lost)


def _timer(windows: pd.DataFrame, classes: pd.Index) -> np.ndarray:
    """It knows a run's first cue and its mean rhythm, and always gives the most frequent class."""
    commands, cued = np.full(len(windows), NONE), windows.dropna(subset="cue")
    for rows in runs_of(windows):
        times, cues = windows["time"].to_numpy()[rows], windows["cue"].iloc[rows].dropna().unique()
        if len(cues):
            beats = np.searchsorted(times, np.linspace(cues[0], cues[-1], len(cues)) + 2)
            commands[rows[beats[beats < len(rows)]]] = classes.get_loc(cued["cued"].mode()[0])
    return commands
