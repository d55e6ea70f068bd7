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
    times, scale = table.numbers(onset).to_numpy(), 1.0
    if re.search("sample|latency", names[onset]) and not re.search("(ms|sec|cys)$", names[onset]):
        if np.nanmax(times % 1) > 0 and "sample" in names[onset]:
            raise InputError("its samples are no whole numbers. Write them with no separator.")
        scale, clock = 1 / sfreq, None
    elif re.search("(ms|msec|milliseconds)$", names[onset]):
        scale = 1e-3
    times = times * scale
    if clock and np.mean((times >= clock.stamps.min()) & (times <= clock.stamps.max())) > 0.9:
        times = clock.onsets(times)
    if np.mean(times > n_times / sfreq) > 0.5:
        raise InputError(
            f"its onsets reach {np.nanmax(times):,.0f} s, and the recording lasts "
            f"{n_times / sfreq:,.0f} s. If they are no seconds, head them `sample` or `onset (ms)`."
        )
    lasting = _column(names, ("duration",))
    durations = 0.0 if lasting is None else table.numbers(lasting).fillna(0).to_numpy() * scale
    texts = table.cells[label].map(marker_text, na_action="ignore").astype(object).to_numpy()
    return pd.DataFrame({"onset": times, "duration": durations, "text": texts}).dropna(
        subset="text"
    )


def _column(names: dict[int, str], words: tuple[str, ...]) -> int | None:
    exact = (column for word in words for column, name in names.items() if name == word)
    partly = (column for word in words for column, name in names.items() if word in name)
    return next(exact, next(partly, None))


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
