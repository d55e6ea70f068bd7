"""A table with a row for each sample: which columns are EEG, and which one holds the markers.

A column holds the markers if the study names it, the format defines it, or it has a known name in
full. Other columns that look like markers are left out, and offered if they alone hold the events.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from mieeg_bench.core.electrodes import parse_electrode
from mieeg_bench.core.read_options import ReadOptions, study_line
from mieeg_bench.datasets.recordings.reading import Recording, distinct
from mieeg_bench.datasets.recordings.signatures import PLAIN, SignalTable, recognise
from mieeg_bench.datasets.recordings.table_clocks import (
    count_by_packet,
    find_time_column,
    is_time_heading,
    rate_in,
    read_table_clock,
    rises,
)
from mieeg_bench.datasets.recordings.table_markers import (
    check_cues,
    find_runs,
    place_marker_rows,
    timed_markers,
)
from mieeg_bench.datasets.recordings.text_tables import (
    TRANSPOSED,
    plain,
    read_table,
    words,
)
from mieeg_bench.errors import InputError

# Patterns for whole headings, without letter case, spaces and punctuation.
_TRIAL = r"(trial|epoch)(n|no|nr|num|number|id|index)?"
_NUMBERED_CHANNEL = r"(eeg|exg)?([a-h]|ch|chan|channel|el|electrode)?\d+"

_WITH_UNIT = re.compile(r"(.+?)(?: *[(\[](.{1,10})[)\]]|[ _/]+([uµμmn]V))", re.IGNORECASE)
_MOST_CODES, _HIGHEST_CODE = 256, 2**16


@dataclass(frozen=True)
class _Columns:
    """A table's columns by their use."""

    eeg: list[int]
    time: int | None
    trials: list[int]  # the trials' numbers
    marking: list[int]  # those that may give cues
    like_markers: list[int]  # those that give none unless they are named
    others: list[int]  # such as times, counters and accelerometers


def read_signal_table(path: Path, options: ReadOptions, keys: Collection[str] = ()) -> Recording:
    """Read a table of signal. `keys` are the markers that will be looked for in it."""
    table = _open(path, options)
    columns = _sort_columns(table, options)
    _check_header(table, columns)
    samples = replace(table, cells=table.cells[_is_sample(table, columns)])
    values = {column: samples.numbers(column).to_numpy() for column in columns.eeg}
    others = {column: _other_values(samples, column) for column in columns.others}

    sfreq, clock = read_table_clock(samples, columns.time, others, options.sfreq)
    lines = samples.cells.index
    restarts = lines.searchsorted(table.restarts).tolist()
    gaps = clock.breaks if clock else []
    breaks = sorted({*gaps, *restarts} - {0, len(lines)})

    starts = _trial_starts(samples, columns.trials) if columns.trials else lines[[0, *breaks]]
    offered = columns.like_markers if options.marker_column is None else []
    if clock and columns.time is not None and len(lines) < len(table.cells):
        table = place_marker_rows(table, table.times(columns.time), lines, sfreq)
    runs = {column: find_runs(table.texts(column), starts) for column in columns.marking + offered}
    if options.events_file is None:
        check_cues(table, runs, columns.marking, keys)
    markers, kinds = {}, dict.fromkeys(columns.others + columns.like_markers, "misc")
    for column in columns.marking:
        # As in any other format, a line of codes is a trigger channel, with its rules for glitches.
        by_trial = runs[column]["by_trial"].any()
        if table.is_plain and not by_trial and _is_trigger(table, samples, column):
            kinds[column] = "stim"
        else:
            source = study_line("marker_column", table.selector(column))
            markers[source] = timed_markers(table, runs[column], lines, sfreq, clock)

    for column in kinds:  # empty cells beside the EEG must not count as lost signal
        cells = others[column] if column in others else _other_values(samples, column)
        values[column] = np.nan_to_num(cells)
    kept = sorted(values)
    labels, units = _labels(table, kept, columns.eeg)
    return Recording.of_array(
        np.array([values[column] for column in kept]),
        sfreq,
        labels,
        markers,
        units,
        [kinds.get(column, "eeg") for column in kept],
        breaks,
        warnings=clock.warnings if clock else [],
        clock=clock,
        in_file={"sfreq": clock.file_rate if clock else rate_in(table.title)},
    )


def marker_candidates(path: Path) -> list[str | int]:
    """Return what `marker_column` could name in a table: every column that looks like markers."""
    table = _open(path, ReadOptions())
    excluded = table.matching(_TRIAL)
    return [table.selector(c) for c in _like_markers(table) if c not in excluded]


def _open(path: Path, options: ReadOptions) -> SignalTable:
    def is_known(heading: str) -> bool:
        is_named = heading in (options.marker_column, options.time_column)
        is_marker = re.fullmatch(PLAIN.markers, plain(heading)) is not None
        return is_named or is_marker or is_time_heading(heading) or _names_channel(heading)

    table = recognise(read_table(path, is_known))
    if len(table.names) > len(table.cells) and not any(map(is_known, table.names[1:])):
        raise InputError(TRANSPOSED)
    return table


def _sort_columns(table: SignalTable, options: ReadOptions) -> _Columns:
    time = find_time_column(table, options.time_column)
    if options.marker_column is not None:
        marking = [table.find("marker_column", options.marker_column)]
    else:
        marking = table.matching(table.signature.markers)
    trials = [c for c in table.matching(_TRIAL) if table.is_plain and c not in marking]
    unknown = [c for c in _like_markers(table) if c not in (*marking, *trials, time)]
    taken = {*marking, *trials, *unknown}
    eeg = _eeg_columns(table, {*taken, time})
    others = [c for c in table.cells if c not in (*taken, *eeg) and table.cells[c].notna().any()]
    return _Columns(eeg, time, trials, marking, unknown, others)


def _names_channel(heading: str) -> bool:
    """Accept `C3`, `EEG.C3 (uV)` and `Channel 4`, but not a bare number."""
    name = plain(_name_and_unit(heading)[0])
    is_numbered = re.fullmatch(_NUMBERED_CHANNEL, name) and not name.isdecimal()
    return bool(is_numbered or any(map(parse_electrode, [name, *words(heading)])))


def _name_and_unit(heading: str) -> tuple[str, str]:
    found = _WITH_UNIT.fullmatch(heading)
    return (found[1], found[2] or found[3]) if found else (heading, "")


def _like_markers(table: SignalTable) -> list[int]:
    """Return the columns of text, those that are mostly empty, and those of a few held codes."""
    signal = [] if table.is_plain else table.matching(table.signature.signal)
    found = []
    for column, heading in enumerate(table.names):
        cells = table.cells[column]
        if column in signal or _names_channel(heading) or table.has_dates(column):
            continue
        numbers = table.as_numbers(column)
        if not cells.count() or numbers.nunique() > _MOST_CODES:
            continue
        is_codes = (numbers.dropna() % 1 == 0).all() and numbers.abs().max() < _HIGHEST_CODE
        is_held = 0 < np.mean(np.diff(numbers.fillna(0)) != 0) < 0.05
        is_text = 2 * numbers.count() < cells.count()
        if is_text or cells.isna().mean() > 0.5 or (is_codes and is_held):
            found.append(column)
    return found


def _eeg_columns(table: SignalTable, taken: Collection[int | None]) -> list[int]:
    """Return the columns that may be EEG. Their labels decide later, as in any other format."""
    found = []
    for column in table.matching(table.signature.signal):
        if column in taken or table.has_dates(column):
            continue
        values = table.as_numbers(column).to_numpy()
        is_clock = table.is_plain and (rises(values) or count_by_packet(values) is not None)
        if not is_clock and (np.isfinite(values).any() or _names_channel(table.names[column])):
            found.append(column)
    if not found:
        raise InputError("it has no column of signal. Give one row for each sample.")
    return found


def _check_header(table: SignalTable, columns: _Columns) -> None:
    """Only markers may lack a heading. Otherwise any heading could belong to the next column."""
    if table.n_headed == len(table.names):
        return
    first = table.names[0]
    is_shifted = 0 not in columns.eeg and _names_channel(first)
    is_shifted |= is_time_heading(first) and rises(table.as_numbers(1).to_numpy())
    has_headed_markers = any(column < table.n_headed for column in columns.marking)
    if is_shifted or has_headed_markers or columns.eeg[-1] >= table.n_headed:
        table.check_no_cell_beyond_header()


def _is_sample(table: SignalTable, columns: _Columns) -> np.ndarray:
    """Tell samples from the rows that only hold a marker, and from a last line that is cut off."""
    lacking = table.cells[columns.eeg].isna().sum(axis=1)
    is_empty = lacking == len(columns.eeg)
    is_sample = np.ones(len(table.cells), bool)
    if is_empty.any():
        for texts in map(table.texts, columns.marking + columns.like_markers):
            # A label that is held through lost samples leaves them as a break.
            around = texts.mask(is_empty)
            is_alone = (texts != "") & (texts != around.ffill()) & (texts != around.bfill())
            is_sample &= ~(is_empty & is_alone).to_numpy()
    is_sample[-1] &= lacking.iloc[-1] <= lacking[~is_empty].min()
    return is_sample


def _trial_starts(samples: SignalTable, trials: list[int]) -> pd.Index:
    """Return the lines at which a trial's number changes."""
    numbers = samples.cells[trials].ffill().astype(object).fillna("")
    return numbers.index[(numbers != numbers.shift()).any(axis=1)]


def _is_trigger(table: SignalTable, samples: SignalTable, column: int) -> bool:
    """Tell whether most samples have a code in this column, and no other row has one."""
    codes = samples.as_numbers(column)
    return bool(
        codes.count() >= table.cells[column][:-1].count() and 2 * codes.count() > len(codes)
    )


def _other_values(samples: SignalTable, column: int) -> np.ndarray:
    """Return a column that is not EEG, with NaN for whatever is no number or time."""
    values = samples.times(column) if samples.has_dates(column) else samples.as_numbers(column)
    return values.to_numpy()


def _labels(table: SignalTable, columns: list[int], eeg: list[int]) -> tuple[list[str], list[str]]:
    """Return each column's label and unit. EEG without a name is numbered from Ch1."""
    usual = table.signature.unit
    if re.search("OpenBCI|microvolt", table.title, re.IGNORECASE):
        usual = "uV"
    labels, units = [], []
    for column in columns:
        name, unit = _name_and_unit(table.names[column])
        if column in eeg and re.fullmatch(r"(exgchannel\d+)?", plain(name)):
            name = f"Ch{eeg.index(column) + 1}"
        labels.append(name or f"Aux{column + 1}")
        units.append(unit or (usual if column in eeg else ""))
    return distinct(labels), units
