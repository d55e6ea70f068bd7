"""The markers of a recording from a file beside it."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from pymatreader import read_mat

from mieeg_bench.datasets.recordings.samples import marker_text
from mieeg_bench.datasets.recordings.text_tables import read_table
from mieeg_bench.datasets.recordings.timing import Clock
from mieeg_bench.errors import InputError

UNKNOWN_CUE = "783"  # in the test sessions of BCI Competition IV

# In the order of preference.
_ONSETS = ("onset", "start", "time", "second", "sample", "latency")
_LABELS = (
    *("trialtype", "label", "class", "condition", "marker", "event", "description", "annotation"),
    *("type", "trigger", "code", "value", "stim", "cue"),
)
_UNITS = {"ms|msec|milliseconds": 1e-3, "min|minutes": 60.0, "secs?|seconds|latencys": 1.0}
_SAME_START = 0.05  # seconds
_BEFORE_FIRST_CUE = 768


def read_events(path: Path, sfreq: float, n_times: int, clock: Clock | None) -> pd.DataFrame:
    """Return each row's `onset` in seconds from the first sample, its `duration` and its `text`."""
    table = read_table(path)
    filled = [column for column in table.cells if table.cells[column].notna().any()]
    names = {column: re.sub(r"[\W_]", "", table.names[column]).lower() for column in filled}
    if any(names.values()):
        onset = _column(names, _ONSETS)
        label = _column({key: name for key, name in names.items() if key != onset}, _LABELS)
    else:
        onset, label = filled if len(filled) == 2 else (None, None)
    if onset is None or label is None:
        raise InputError(
            "it needs a header with a column `onset` in seconds, or `sample`, and a column `label`."
        )
    times, scale = table.numbers(onset).to_numpy(), _seconds_in(names[onset])
    if scale is None:
        if np.nanmax(times % 1) > 0 and "sample" in names[onset]:
            raise InputError("its samples are no whole numbers. Write them with no separator.")
        scale, clock = 1 / sfreq, None
    times = times * scale
    if clock and _is_on_clock(times, names[onset], clock, n_times / sfreq):
        times = clock.onsets(times)
    if len(set(times)) > 3 and np.nanmax(times) < min(1, 0.02 * n_times / sfreq):
        raise InputError(
            f"all its onsets lie in the first {np.nanmax(times):.2g} s. Check their unit, and "
            "write them with no separator of thousands."
        )
    if np.mean(times > n_times / sfreq) > 0.5:
        raise InputError(
            f"its onsets reach {np.nanmax(times):,.0f} s, and the recording lasts "
            f"{n_times / sfreq:,.0f} s. If they are no seconds, head them `sample` or `onset (ms)`."
        )
    lasting = next((column for column, name in names.items() if name.startswith("duration")), None)
    durations = 0.0 if lasting is None else table.numbers(lasting).fillna(0).to_numpy() * scale
    texts = table.cells[label].map(marker_text, na_action="ignore").astype(object).to_numpy()
    return pd.DataFrame({"onset": times, "duration": durations, "text": texts}).dropna(
        subset="text"
    )


def _seconds_in(heading: str) -> float | None:
    """Return the unit of a column of onsets, or None for samples."""
    for ending, seconds in _UNITS.items():
        if re.search(f"({ending})$", heading):
            return seconds
    return None if re.search("sample|latency", heading) else 1.0


def _is_on_clock(times: np.ndarray, heading: str, clock: Clock, duration: float) -> bool:
    first, last = clock.stamps.min(), clock.stamps.max()
    fits_clock = np.mean((times >= first) & (times <= last)) > 0.5
    fits_zero = np.mean((times >= 0) & (times <= duration)) > 0.5 and abs(first) > _SAME_START
    if not (fits_clock and fits_zero):
        return bool(fits_clock)
    if not re.search("stamp|fromstart", heading):
        raise InputError(
            f"its onsets could count from the first sample, or on the recording's clock, which "
            f"starts at {first:,.2f} s. Head them `onset from start` or `timestamp`."
        )
    return "stamp" in heading


def _column(names: dict[int, str], words: tuple[str, ...]) -> int | None:
    for is_meant in (str.__eq__, str.__contains__):
        for word in words:
            if found := [column for column, name in names.items() if is_meant(name, word)]:
                if found[1:]:
                    raise InputError(
                        f"its columns {' and '.join(names[own] for own in found)} could each be "
                        f"the {words[0]}. Head the right one `{words[0]}`."
                    )
                return found[0]
    return None


def with_true_labels(annotations: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Give a competition's unknown cues the codes that its training sessions have, from 769."""
    unknown = annotations["text"] == UNKNOWN_CUE
    labels = np.ravel(read_mat(path).get("classlabel", []))
    if len(labels) != unknown.sum():
        raise InputError(
            f"it has {len(labels)} values in `classlabel`, for {unknown.sum()} cues "
            f"{UNKNOWN_CUE}. Name the true labels of that session."
        )
    annotations = annotations.copy()
    annotations.loc[unknown, "text"] = [str(_BEFORE_FIRST_CUE + int(label)) for label in labels]
    return annotations
