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
    r"(?:sampl\w*[ _]?(?:rate|freq\w*)|sfreq|srate|\bfs\b)(?: *[(\[]Hz[)\]])?\W*(\d+(?:[.,]\d+)?)"
    r"( *kHz)?",
    re.IGNORECASE,
)
_WITH_UNIT = re.compile(r"(.+?)(?: *[(\[](.{1,10})[)\]]|[ _/]+([uµμmn]V))", re.IGNORECASE)
_TIME = re.compile(r"(t|times?|time[ _]?stamps?|seconds|secs?)([ _:].*)?", re.IGNORECASE)
_RATES = (32, 20_000)  # Hz. They span less than the factor between two units of time
_TRIAL = re.compile(r"(trial|epoch)[ _]?(n\w*|id|index)?", re.IGNORECASE)
_LABEL = re.compile("label|class|condition", re.IGNORECASE)
_MOST_CODES = 256
_SHORTEST_GAP = 0.05  # seconds


def read_signal_table(path: Path, options: ReadOptions) -> Samples:
    table, columns, units, marking = read_table(path), {}, {}, []
    trials = [
        table.cells[column] for column, name in enumerate(table.names) if _TRIAL.fullmatch(name)
    ]
    for column, heading in enumerate(table.names):
        cells, numbers = table.cells[column], table.as_numbers(column)
        found = _WITH_UNIT.fullmatch(heading)
        name, unit = (found[1], found[2] or found[3]) if found else (heading, "")
        is_marking = cells.isna().mean() > 0.5 or numbers.count() < cells.count()
        is_marking |= bool(trials and _LABEL.fullmatch(name))
        is_empty_channel = cells.isna().all() and re.search(r"[\dzZ]$", name)
        if _TRIAL.fullmatch(name):
            continue
        if _TIME.fullmatch(name) and not numbers.count() and (dates := _dates(cells)) is not None:
            columns[column], units[column] = dates, (name, "s")
        elif is_marking and numbers.nunique() <= _MOST_CODES and not is_empty_channel:
            marking += [cells] * (cells.nunique() <= max(_MOST_CODES, len(cells) / 50))
        else:
            columns[column], units[column] = table.numbers(column).to_numpy(), (name, unit)
    if not columns:
        raise InputError("it has no column of signal. Give one row for each sample.")
    values = np.array(list(columns.values()))
    if np.isnan(values[:, -1]).sum() > np.isnan(values[:, 0]).sum():  # a recorder stopped mid-line
        values = values[:, :-1]
    labels, kinds = _channels([name for name, _ in units.values()], values, table)
    stated = {label: unit for label, (_, unit) in zip(labels, units.values(), strict=True)}
    if re.search("OpenBCI|microvolt", table.title, re.IGNORECASE):
        stated = {label: unit or "uV" for label, unit in stated.items()}

    in_title = _rate_in(table.title)
    times = [row for row, label in enumerate(labels) if _TIME.fullmatch(label)]
    times += [row for row, own in enumerate(values) if _rises(own) and row not in times]
    clocks = (_clock(values[row], stated[labels[row]], in_title, options.sfreq) for row in times)
    clock = next(filter(None, clocks), None)
    if not (sfreq := clock.sfreq if clock else options.sfreq or in_title):
        raise InputError("it has no column of times and states no rate. Give it in Hz as `sfreq`.")
    breaks = clock.breaks if clock else _counted_gaps(values, sfreq)
    starts = np.isin(np.arange(len(table.cells)), breaks)
    for own in trials:
        starts |= (own != own.shift()).to_numpy() & own.notna().to_numpy()
    return Samples(
        values,
        sfreq,
        labels,
        {
            "": [
                (sample / sfreq, text)
                for own in marking
                for sample, text in _markers(own, starts, bool(trials))
            ]
        },
        stated,
        kinds | {labels[row]: "misc" for row in times},
        breaks,
        clock.warnings if clock else [],
        clock=clock,
        own={"sfreq": clock.own_rate if clock else in_title},
    )


def _markers(cells: pd.Series, starts: np.ndarray, has_trials: bool) -> list[tuple[int, str]]:
    """A marker stands in one row, or in every row of its trial. New trials begin at `starts`."""
    texts = cells.map(marker_text, na_action="ignore").fillna("").reset_index(drop=True)
    if (texts != "").all() and not has_trials:  # then 0 is what stands between markers
        texts = texts.replace("0", "")
    is_new = (texts != texts.shift()) | (starts & (has_trials or (texts != "").all()))
    return list(texts[is_new & (texts != "")].items())


def _dates(cells: pd.Series) -> np.ndarray | None:
    dates = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
    return (
        (dates - dates.min()).dt.total_seconds().to_numpy() if dates.notna().mean() > 0.9 else None
    )


def _rate_in(title: str) -> float | None:
    """Several rates, as of an accelerometer and the EEG, leave the choice to the user."""
    rates = set()
    for number, kilo in _RATE.findall(title):
        is_grouped = re.fullmatch(r"\d[.,]\d{3}", number)  # as 1,000
        rates.add(float(number.replace(",", ".")) * (1000 if kilo or is_grouped else 1))
    return rates.pop() if len(rates) == 1 else None


def _is_counter(column: np.ndarray) -> bool:
    return bool(np.mean(np.diff(column[:1000]) == 1) > 0.9)


def _rises(column: np.ndarray) -> bool:
    """No EEG does without a pause, and a clock does."""
    steps = np.diff(column[:1000])
    return bool((steps >= 0).all() and (steps > 0).mean() > 0.02 and not _is_counter(column))


def _counted_gaps(values: np.ndarray, sfreq: float) -> list[int]:
    jumps = (np.diff(own) > 1 + _SHORTEST_GAP * sfreq for own in values if _is_counter(own))
    return sorted({1 + int(sample) for own in jumps for sample in np.flatnonzero(own)})


def _channels(
    headings: list[str], values: np.ndarray, table: TextTable
) -> tuple[list[str], dict[str, str]]:
    """Return each column's label, and the type of those that are known not to be EEG."""
    is_counter = list(map(_is_counter, values))
    if any(headings):
        is_eeg = [name.lower().startswith("exg channel") for name in headings]  # as OpenBCI has it
        is_eeg = is_eeg if any(is_eeg) else [not counts for counts in is_counter]
        headings = ["" if name.lower().startswith("exg channel") else name for name in headings]
    elif "openbci" in table.title.lower():  # its boards have 4, 8 or 16, and 3 accelerometers
        n_eeg = max((n for n in (4, 8, 16) if n + 4 <= len(values)), default=4)
        is_eeg = [0 < column <= n_eeg for column in range(len(values))]
    else:
        is_time = list(map(_rises, values))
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
    """Read a column of seconds, or of a unit down to nanoseconds. Steps of 1 may count samples."""
    steps = np.diff(stamps := pd.Series(stamps).interpolate(limit_direction="both").to_numpy())
    if len(restarts := stamps[1:][steps < 0]) > 1 and (restarts < 0).all():
        raise InputError("it holds trials that start before their cue. Save them for `Epoched`.")
    if not len(steps) or not np.isfinite(steps).all():
        return None
    step = steps[np.abs(steps) <= np.quantile(np.abs(steps), 0.995)].mean()
    if step <= 0 or (step == 1 and unit.lower() != "ms"):
        return None
    for per_second in (1, 1e3, 1e6, 1e9):
        if _RATES[0] <= per_second / step <= _RATES[1]:
            return read_clock(stamps / per_second, in_file, stated)
    return None
