"""From each window's probabilities to commands, and what those achieve in cued trials."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

NONE = -1


@dataclass(frozen=True)
class Rule:
    """Times are in seconds. Arrays in place of numbers stand for many rules at once."""

    smoothing: Any  # the time constant of a moving average of the probabilities
    threshold: Any  # which a class other than rest must reach
    dwell: Any  # and keep for so long
    refractory: Any  # the silence after a command


class Commander:
    """Applies a rule to one run's windows, which come every `step` seconds. `rest` is a class."""

    def __init__(self, rule: Rule, step: float, rest: int) -> None:
        parts = np.broadcast_arrays(*map(np.atleast_1d, vars(rule).values()))
        smoothing, self._threshold, self._dwell, self._refractory = parts
        self._step, self._rest, self._last = step, rest, -np.inf
        constants, self._average = np.unique(smoothing, return_inverse=True)  # rules share them
        self._kept = np.exp(-step / np.maximum(constants, 1e-9))[:, None]
        self._silent_until = np.full(len(smoothing), -np.inf)

    def update(self, time: float, probabilities: np.ndarray) -> np.ndarray:
        """Return each rule's command, as a class's position or NONE. Bad windows are left out."""
        if not 0 < time - self._last < 1.5 * self._step:  # evidence does not outlast a gap
            self._smoothed = np.eye(len(probabilities))[self._rest]
            self._held, self._since = np.full(len(self._dwell), NONE), np.zeros(len(self._dwell))
        self._last = time
        self._smoothed = self._kept * self._smoothed + (1 - self._kept) * probabilities
        evidence = self._smoothed.copy()
        evidence[:, self._rest] = -1
        is_open = evidence.max(1)[self._average] >= self._threshold
        is_open &= time >= self._silent_until - 1e-6
        leader = np.where(is_open, evidence.argmax(1)[self._average], NONE)
        self._since = np.where(leader == self._held, self._since, time)
        fires = is_open & (time - self._since >= self._dwell - self._step / 2)
        self._held = np.where(fires, NONE, leader)
        self._silent_until = np.where(fires, time + self._refractory, self._silent_until)
        return np.where(fires, leader, NONE)


def runs_of(windows: pd.DataFrame, *more: str) -> list[np.ndarray]:
    """Return the positions of each run's windows, or of its parts by `more` columns."""
    return list(windows.groupby(["subject", "session", "run", *more], sort=False).indices.values())


def commands_for(
    windows: pd.DataFrame, probabilities: np.ndarray, rule: Rule, step: float, rest: int
) -> np.ndarray:
    """Return (windows, rules). Each run starts afresh."""
    times = windows["time"].to_numpy()
    commands = np.empty((len(times), np.broadcast(*vars(rule).values()).size), np.int8)
    for rows in runs_of(windows):
        commander = Commander(rule, step, rest)
        commands[rows] = [commander.update(times[row], probabilities[row]) for row in rows]
    return commands


def rest_seconds(windows: pd.DataFrame, seconds: float, step: float) -> float:
    """Return the time in which a command would be false."""
    return step * (~(windows["time"] - windows["cue"] <= seconds)).sum()


def score_commands(
    windows: pd.DataFrame, commands: np.ndarray, classes: Sequence[str], seconds: float, step: float
) -> pd.DataFrame:
    """Return a row for each column of `commands`.

    The first command within `seconds` of a `cue` is a hit or wrong. One outside those is false.
    """
    lag = (windows["time"] - windows["cue"]).to_numpy()
    in_trial = np.flatnonzero(lag <= seconds)
    cued, columns = pd.Index(classes).get_indexer(windows["cued"]), np.arange(commands.shape[1])
    hits, wrong, delays = np.zeros((3, commands.shape[1]))
    trials = runs_of(windows.iloc[in_trial], "cue")
    for positions in trials:
        rows = in_trial[positions]
        first = rows[(commands[rows] != NONE).argmax(0)]
        given = commands[first, columns]
        hits += (is_hit := given == cued[first])
        wrong += ~is_hit & (given != NONE)
        delays += is_hit * lag[first]
    at_rest = np.delete(commands, in_trial, 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        bits = _bits(hits / (hits + wrong), len(classes) - 1) * (hits + wrong)
        return pd.DataFrame(
            {
                "hit_rate": hits / len(trials),
                "wrong_rate": wrong / len(trials),
                "false_per_minute": (at_rest != NONE).sum(0) / (len(at_rest) * step / 60),
                "delay_seconds": delays / hits,
                "bits_per_minute": bits / (len(windows) * step / 60),
            }
        )


def _bits(right: np.ndarray, n_classes: int) -> np.ndarray:
    """Wolpaw's bits of one command that is right with this probability."""
    right = np.clip(np.nan_to_num(right), 1 / n_classes, 1 - 1e-12)
    wrong = (1 - right) * np.log2((1 - right) / max(n_classes - 1, 1))
    return np.maximum(np.log2(n_classes) + right * np.log2(right) + wrong, 0)


def votes(table: pd.DataFrame, classes: Sequence[str]) -> np.ndarray:
    """Return the probabilities, or 1 for the predicted class if the pipeline gives none."""
    probabilities = table[[f"p_{name}" for name in classes]].to_numpy()
    chosen = table["predicted"].to_numpy()[:, None] == np.array(classes, object)
    return np.where(np.isnan(probabilities), chosen, probabilities)
