"""The markers of a recording from a file beside it.

The columns of onsets and of labels are those that the study names, that BIDS defines, or that alone
have a known name in full.
"""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from pymatreader import read_mat

from mieeg_bench.core.read_options import EventColumns, unsettled
from mieeg_bench.datasets.recordings.text_tables import (
    TextTable,
    plain,
    read_table,
    split_time_unit,
    words,
)
from mieeg_bench.datasets.recordings.timing import Clock
from mieeg_bench.errors import InputError

UNKNOWN_CUE = "783"  # in the test sessions of BCI Competition IV

# Whole headings, without letter case, spaces, punctuation and a unit of time.
_KNOWN = {
    "onset": (
        "onset", "onsets", "onsettime", "onsetfromstart", "time", "timestamp", "seconds",
        "sample", "samples", "sampleindex", "onsetsample", "onsetsamples", "latency",
    ),
    "label": (
        "label", "labels", "trialtype", "class", "condition", "marker", "event", "description",
        "annotation", "type", "trigger", "code", "value", "stim", "stimulus", "cue",
        "eventtype", "eventcode", "eventid", "identifier",
    ),
}  # fmt: skip
_BIDS = {"onset": "onset", "label": "trial_type"}
_SAMPLES = {"sample", "samples", "latency"}  # EEGLAB's latencies count samples
_TABLE_UNITS = (
    "If they are no seconds, head them `sample` or `onset (ms)`. Write them with no separator of "
    "thousands."
)
_SAME_START = 0.05  # seconds
_BEFORE_FIRST_CUE = 768


def read_events(
    path: Path,
    sfreq: float,
    n_times: int,
    clock: Clock | None,
    columns: EventColumns | None = None,
) -> pd.DataFrame:
    """Return each row's `onset` in seconds of samples from the first, its `duration` and `text`."""
    named = columns.model_dump(exclude_none=True) if columns else {}

    def is_known(heading: str) -> bool:
        name = split_time_unit(heading)[0]
        return heading in named.values() or name in _KNOWN["onset"] + _KNOWN["label"]

    table = read_table(path, is_known)
    onset, label = _columns(table, named)
    table.check_no_cell_beyond_header(but=label)
    heading, times = table.names[onset], table.times(onset)
    _check_one_recording(table, times)
    unit = 1.0 if table.has_dates(onset) else _seconds_in(heading)
    if unit is None:
        if (times % 1).max() > 0 and "sample" in plain(heading):
            raise InputError("its samples are no whole numbers. Write them with no separator.")
        if clock and n_times <= times.max() < np.ptp(clock.stamps) * sfreq:
            raise InputError(
                f"its samples reach {times.max():,.0f}, and the recording has {n_times:,} left, "
                "so they seem to count lost ones too. Give them in seconds, headed `onset`."
            )
        unit, clock = 1 / sfreq, None
    seconds = times.to_numpy() * unit
    if clock:
        is_on_clock = _is_on_clock(seconds, plain(heading), clock)
        seconds = clock.onsets(seconds if is_on_clock else clock.stamps[0] + seconds)
    check_within(seconds, n_times / sfreq, _TABLE_UNITS)

    events = pd.DataFrame({"onset": seconds, "duration": 0.0, "text": table.texts(label)})
    for column, name in enumerate(table.names):
        name, stated = split_time_unit(name)
        if name == "duration":
            events["duration"] = table.numbers(column).fillna(0) * (stated or unit)
    return events[events["text"] != ""].reset_index(drop=True)


def _columns(table: TextTable, named: dict[str, str]) -> tuple[int, int]:
    """Return the columns of the onsets and of the labels."""
    if table.names[:2] == ["onset", "duration"]:
        named = {role: name for role, name in _BIDS.items() if name in table.names} | named
    taken = {role: table.find("event_columns", name) for role, name in named.items()}
    free = [c for c in table.cells if c not in taken.values() and table.cells[c].notna().any()]
    doubts = {}
    for role, headings in _KNOWN.items():
        if role not in named:
            known = [c for c in free if split_time_unit(table.names[c])[0] in headings]
            if len(known) == 1:
                taken[role] = known[0]
            else:
                doubts[role] = known
    if doubts:
        free = [c for c in free if c not in taken.values() and table.names[c] != "duration"]
        raise _which_columns(table, named, doubts, free)
    return taken["onset"], taken["label"]


def _which_columns(
    table: TextTable, named: dict[str, str], doubts: dict[str, list[int]], free: list[int]
) -> InputError:
    """`doubts` has the columns with a known name, for each role that has none or several."""
    timed = list(filter(table.has_times, free))
    possible = {"onset": timed, "label": sorted(free, key=timed.__contains__)}  # text first
    names = {
        role: list(map(table.selector, known or possible[role])) for role, known in doubts.items()
    }
    choices = [
        named | dict(zip(names, choice, strict=True))
        for choice in product(*names.values())
        if len(set(choice)) == len(choice)
    ]
    if not choices:
        return InputError(
            "it needs a column `onset` in seconds, or `sample`, and a column `label`."
        )
    causes = (
        f"The {role}s could be in column {' or '.join(map(str, names[role]))}." for role in names
    )
    text = f"its headings do not settle which column is which. {' '.join(causes)}"
    return unsettled(f"{text} Name the right one, as in", "event_columns", choices)


def _check_one_recording(table: TextTable, times: pd.Series) -> None:
    """A header may be repeated, unless the onsets below it count from another start."""
    for line in table.restarts:
        if times.loc[line:].min() < times.loc[:line].max():
            raise InputError(
                f"line {line} repeats the header, and the onsets start again below it. Give each "
                "recording a table of its own, or delete that line if all count from one start."
            )


def _seconds_in(heading: str) -> float | None:
    """Return the unit of a column of onsets, or None for samples."""
    stated = split_time_unit(heading)[1]
    parts = set(words(heading))
    if stated is None and parts & _SAMPLES and not parts & {"time", "timestamp"}:
        return None
    return stated or 1.0


def _is_on_clock(times: np.ndarray, heading: str, clock: Clock) -> bool:
    """Tell times on the recording's clock from seconds that elapsed since its first sample."""
    if "fromstart" in heading:
        return False
    first, last = clock.stamps[[0, -1]]
    fits_clock = np.mean((times >= first) & (times <= last)) > 0.5
    fits_zero = np.mean((times >= 0) & (times <= last - first)) > 0.5 and abs(first) > _SAME_START
    if fits_clock and fits_zero and "stamp" not in heading:
        raise InputError(
            f"its onsets could count from the first sample, or on the recording's clock, which "
            f"starts at {first:,.2f} s. Head them `onset from start` or `timestamp`."
        )
    return bool(fits_clock)


def check_within(onsets: np.ndarray, duration: float, cure: str) -> None:
    """Onsets in another unit than their name says crowd at the start, or lie past the end."""
    last = np.nanmax(onsets, initial=0)
    if len(set(onsets[~np.isnan(onsets)])) > 3 and last < min(1, 0.02 * duration):
        raise InputError(f"all its onsets lie in the first {last:.2g} s. {cure}")
    if np.mean(onsets > duration) > 0.5:
        raise InputError(
            f"its onsets reach {last:,.0f} s, and the recording lasts {duration:,.0f} s. {cure}"
        )


def label_unknown_cues(annotations: pd.DataFrame, path: Path) -> None:
    """Give a competition's unknown cues the codes that its training sessions have, from 769."""
    unknown = annotations["text"] == UNKNOWN_CUE
    labels = np.ravel(read_mat(path).get("classlabel", []))
    if len(labels) != unknown.sum():
        raise InputError(
            f"it has {len(labels)} values in `classlabel`, for {unknown.sum()} cues "
            f"{UNKNOWN_CUE}. Name the true labels of that session."
        )
    annotations.loc[unknown, "text"] = [str(_BEFORE_FIRST_CUE + int(label)) for label in labels]
