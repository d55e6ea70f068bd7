"""The markers in a table's column, each of which stands in one row or in every row of its trial."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from mieeg_bench.datasets.recordings.markers import matches
from mieeg_bench.datasets.recordings.reading import Cues
from mieeg_bench.datasets.recordings.signatures import SignalTable
from mieeg_bench.datasets.recordings.timing import Clock
from mieeg_bench.datasets.recordings.triggers import check_trials_apart, runs_of
from mieeg_bench.errors import InputError

_SAME_TIME = 0.05  # seconds


def place_marker_rows(
    table: SignalTable, times: pd.Series, lines: pd.Index, sfreq: float
) -> SignalTable:
    """Move each row that holds only a marker to its own time, if it was written far from there.

    `lines` are those of the samples. A row that is moved gets a fraction of a line as its number.
    """
    stamps, marked = times[lines].ffill().bfill(), times.drop(lines).dropna()
    rising = stamps.cummax()
    if (stamps < rising).rolling(round(sfreq)).min().eq(1).any():
        return table  # the times fall back for a second or more, so they name no single place
    marked = marked[marked.between(rising.min(), rising.max())]
    written = lines.searchsorted(marked.index)
    due = written.clip(rising.searchsorted(marked), rising.searchsorted(marked, "right"))
    is_far = np.abs(due - written) > _SAME_TIME * sfreq
    moved, following = marked.index[is_far], lines[due[is_far].clip(max=len(lines) - 1)]
    numbers = dict(zip(moved, following - 1 + moved / (table.cells.index[-1] + 1), strict=True))
    return replace(table, cells=table.cells.rename(numbers).sort_index())


def find_runs(texts: pd.Series, starts: pd.Index) -> pd.DataFrame:
    """Return the `text` and the number of `rows` of each marker and each pause, by its first line.

    `starts` are the lines at which a trial may begin. If a column's markers mostly do begin there,
    it is read `by_trial`, and a text that goes on past a start is a new marker.
    """
    is_start = texts.index.isin(starts)
    changes = (texts != texts.shift()) & ~texts.isin(["", "0"])
    at_starts = is_start[1:][changes.to_numpy()[1:]]
    by_trial = len(starts) > 1 and 2 * at_starts.sum() >= len(at_starts)
    if (texts != "").all() and not by_trial:  # then 0 is what stands between markers
        texts = texts.replace("0", "")
    return runs_of(texts, is_start & by_trial).assign(by_trial=by_trial)


def check_cues(
    table: SignalTable, runs: dict[int, pd.DataFrame], marking: list[int], keys: Collection[str]
) -> None:
    """Refuse cues that stand in no column of `marking`, and trials that cannot be told apart."""

    def is_wanted(text: str) -> bool:
        return any(matches(key, text) or matches(key.casefold(), text.casefold()) for key in keys)

    wanted = {}
    for column, found in runs.items():
        texts = list(filter(is_wanted, found["text"].unique()))
        if texts:
            wanted[column] = found["text"].isin(texts)
    if wanted and not any(column in wanted for column in marking):
        raise table.which(
            "the markers of the events stand only in a column that is not known to hold cues, and "
            "could be responses. If it does hold the cues, add",
            "marker_column",
            wanted,
        )
    for column in marking:
        if column in wanted and not runs[column]["by_trial"].any():
            cure = "Add a column `trial` that numbers them, or list"
            check_trials_apart(runs[column], wanted[column], "rows from line", cure)


def timed_markers(
    table: SignalTable,
    runs: pd.DataFrame,
    lines: pd.Index,
    sfreq: float,
    clock: Clock | None,
) -> Cues:
    """Return each marker's onset and text. One in a row of its own goes to the next sample."""
    texts = runs["text"][runs["text"] != ""]
    dates = table.matching(table.signature.marker_times)
    if not dates or clock is None or not table.cells.loc[texts.index, dates[0]].notna().all():
        return list(zip((lines.searchsorted(texts.index) / sfreq).tolist(), texts, strict=True))
    codes, times = list[str](), list[float]()
    for line, text in texts.items():
        joined = str(table.cells.at[line, dates[0]]).replace(",", ".").split(":")
        if len(joined) != len(text.split(":")):
            raise InputError(f"line {line} has not one date for each of its events. Correct it.")
        codes += text.split(":")
        times += map(float, joined)
    return list(zip(clock.onsets(np.array(times)).tolist(), codes, strict=True))
