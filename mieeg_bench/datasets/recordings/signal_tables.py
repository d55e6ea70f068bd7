"""A table with a row for each sample, as OpenBCI, Unicorn and spreadsheets write it."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from mieeg_bench.core.read_options import ReadOptions
from mieeg_bench.datasets.recordings.samples import Samples, distinct, marker_text
from mieeg_bench.datasets.recordings.text_tables import TextTable, read_table
from mieeg_bench.datasets.recordings.timing import Clock, read_clock
from mieeg_bench.errors import InputError

_RATE = re.compile(
    r"(?:sampl\w*[ _]?(?:rate|freq\w*)|sfreq|srate|\bfs\b)(?: *[(\[]Hz[)\]])?\W*(\d+(?:[.,]\d+)?)",
    re.IGNORECASE,
)
_WITH_UNIT = re.compile(r"(.+?)(?: *[(\[](.{1,10})[)\]]|[ _/]+([uµμmn]V))", re.IGNORECASE)
_TIME = re.compile(r"(t|times?|time[ _]?stamps?|seconds|secs?)([ _:].*)?", re.IGNORECASE)
_RATES = (32, 20_000)  # Hz. They span less than the factor between two units of time
_MOST_CODES = 256


def read_signal_table(path: Path, options: ReadOptions) -> Samples:
    table, columns, units = read_table(path), {}, {}
    markers: list[tuple[int, str]] = []
    for column, heading in enumerate(table.names):
        cells, numbers = table.cells[column], table.as_numbers(column)
        is_marking = cells.isna().mean() > 0.5 or numbers.count() < cells.count()
        if is_marking and numbers.nunique() <= _MOST_CODES:
            markers += (
                _markers(cells) if cells.nunique() <= max(_MOST_CODES, len(cells) / 50) else []
            )
        else:
            columns[column] = table.numbers(column).to_numpy()
            found = _WITH_UNIT.fullmatch(heading)
            units[column] = (found[1], found[2] or found[3]) if found else (heading, "")
    if not columns:
        raise InputError("it has no column of signal. Give one row for each sample.")
    values = np.array(list(columns.values()))
    if np.isnan(values[:, -1]).sum() > np.isnan(values[:, 0]).sum():  # a recorder stopped mid-line
        values = values[:, :-1]
    labels, kinds = _channels([name for name, _ in units.values()], values, table)
    stated = {label: unit for label, (_, unit) in zip(labels, units.values(), strict=True)}
    if re.search("OpenBCI|microvolt", table.title, re.IGNORECASE):
        stated = {label: unit or "uV" for label, unit in stated.items()}

    in_title = float(found[1].replace(",", ".")) if (found := _RATE.search(table.title)) else None
    times = [row for row, label in enumerate(labels) if _TIME.fullmatch(label)]
    clocks = (_clock(values[row], stated[labels[row]], in_title, options.sfreq) for row in times)
    clock = next(filter(None, clocks), None)
    if not (sfreq := clock.sfreq if clock else options.sfreq or in_title):
        raise InputError("it has no column of times and states no rate. Give it in Hz as `sfreq`.")
    return Samples(
        values,
        sfreq,
        labels,
        [(sample / sfreq, text) for sample, text in markers],
        stated,
        kinds | {labels[row]: "misc" for row in times},
        clock.breaks if clock else (),
        clock.warnings if clock else [],
        clock=clock,
    )


def _markers(cells: pd.Series) -> list[tuple[int, str]]:
    """A marker stands in one row, or in every row of its trial."""
    texts = cells.map(marker_text, na_action="ignore").fillna("").reset_index(drop=True)
    if (texts != "").all():  # then 0 is what stands between markers
        texts = texts.replace("0", "")
    return list(texts[(texts != texts.shift()) & (texts != "")].items())


def _channels(
    headings: list[str], values: np.ndarray, table: TextTable
) -> tuple[list[str], dict[str, str]]:
    """Return each column's label, and the type of those that are known not to be EEG."""
    is_counter = [np.mean(np.diff(row[:1000]) == 1) > 0.9 for row in values]
    if any(headings):
        is_eeg = [name.lower().startswith("exg channel") for name in headings]  # as OpenBCI has it
        is_eeg = is_eeg if any(is_eeg) else [not counts for counts in is_counter]
        headings = ["" if name.lower().startswith("exg channel") else name for name in headings]
    elif "openbci" in table.title.lower():  # its boards have 4, 8 or 16, and 3 accelerometers
        n_eeg = max((n for n in (4, 8, 16) if n + 4 <= len(values)), default=4)
        is_eeg = [0 < column <= n_eeg for column in range(len(values))]
    else:
        is_time = [bool(np.all(np.diff(row[:1000]) >= 0) and np.ptp(row[:1000])) for row in values]
        headings = ["Time" if rises else "" for rises in is_time]
        is_eeg = [not (counts or rises) for counts, rises in zip(is_counter, is_time, strict=True)]
    labels = distinct(
        heading or (f"Ch{sum(is_eeg[: column + 1])}" if is_eeg[column] else f"Aux{column + 1}")
        for column, heading in enumerate(headings)
    )
    return labels, {label: "misc" for label, eeg in zip(labels, is_eeg, strict=True) if not eeg}


def _clock(
    stamps: np.ndarray, unit: str, in_file: float | None, stated: float | None
) -> Clock | None:
    """Read a column of seconds, milliseconds or microseconds. Steps of 1 may count samples."""
    steps = np.diff(stamps)
    if not len(steps) or not np.isfinite(steps).all():
        return None
    step = steps[np.abs(steps) <= np.quantile(np.abs(steps), 0.995)].mean()
    if step <= 0 or (step == 1 and unit.lower() != "ms"):
        return None
    for per_second in (1, 1e3, 1e6):
        if _RATES[0] <= per_second / step <= _RATES[1]:
            return read_clock(stamps / per_second, in_file, stated)
    return None
