"""The two kinds of trials: cut at each cue, or sliding over the whole recording.

A table of trials shows its kind by its columns. Code that serves both asks `kind_of(table)`.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

REST = "rest"  # the class of the windows between trials
RUN = ["subject", "session", "run"]  # the columns that name a run


class CuedTrials:
    """One trial for each cue. Trials share no signal, so each can go to any side of a fold."""

    noun = "trials"
    columns: Sequence[str] = (*RUN, "trial", "onset", "label")  # those that are stored
    dtype: type = np.float64  # in the cache
    aligned_by: Sequence[str] = ("session",)  # the columns that a subject's are aligned within
    added_classes: Sequence[str] = ()  # beside those of the cues
    fits_per_fold = 1  # for the estimate of a study's time

    def cues(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a row for each cue, with its class in `label`."""
        return table

    def tasks(self, session: pd.DataFrame) -> pd.Series:
        """Return the class of the cue that each row belongs to."""
        return session["label"]

    def spaced(self, table: pd.DataFrame, seconds: float) -> pd.DataFrame:
        """Return about one row for each stretch of signal, where a row lasts `seconds`."""
        return table

    def apart(self, table: pd.DataFrame, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        """Return the rows of `train` that may be trained on while those of `test` are tested."""
        return train

    def class_weights(self, counts: np.ndarray) -> np.ndarray:
        """Return each class's weight in a control, given how many rows it has."""
        return np.ones(len(counts))


class SlidingWindows(CuedTrials):
    """The overlapping windows of an `online` study.

    `time` is that of a window's last sample. `cue` and `cued` are the time and the class of the
    latest cue, and `cue` is NaN before a run's first.
    """

    noun = "windows"
    columns = (*CuedTrials.columns, "time", "cue", "cued")
    dtype = np.float32
    aligned_by = ("session", "run")  # each recording is a stream of its own
    added_classes = (REST,)
    fits_per_fold = 2  # the second chooses the command rule

    def cues(self, table: pd.DataFrame) -> pd.DataFrame:
        cues = table.dropna(subset="cue").drop_duplicates([*RUN, "cue"])
        return cues.assign(label=cues["cued"])

    def tasks(self, session: pd.DataFrame) -> pd.Series:
        """A window belongs to its latest cue, or else to its run's first."""
        cued = session["cued"].where(session["cue"].notna())
        return cued.groupby(session["run"]).bfill().ffill().bfill()

    def spaced(self, table: pd.DataFrame, seconds: float) -> pd.DataFrame:
        return table[~table[RUN].assign(stretch=table["onset"] // seconds).duplicated()]

    def apart(self, table: pd.DataFrame, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        """Leave out each window that shares a sample or a trial with a tested one."""
        runs = table.groupby(RUN, sort=False).ngroup().to_numpy()
        starts, ends, cues = table[["onset", "time", "cue"]].to_numpy(float).T
        is_cued = (table["label"] != REST).to_numpy()
        is_near = np.zeros(len(table), bool)
        for run in np.intersect1d(runs[train], runs[test]):
            rows, tested = train[runs[train] == run], np.sort(test[runs[test] == run])
            n_begun = np.searchsorted(starts[tested], ends[rows], "right")
            n_ended = np.searchsorted(ends[tested], starts[rows])
            same_trial = is_cued[rows] & np.isin(cues[rows], cues[tested[is_cued[tested]]])
            is_near[rows] = (n_begun > n_ended) | same_trial
        return train[~is_near[train]]

    def class_weights(self, counts: np.ndarray) -> np.ndarray:
        """Half of all windows are rest, and always answering that would hide what the eyes tell."""
        return counts.mean() / counts


CUED, WINDOWS = CuedTrials(), SlidingWindows()


def kind_of(table: pd.DataFrame) -> CuedTrials:
    """Return the kind of a table's rows."""
    return WINDOWS if "time" in table else CUED
