"""A table with a row for each sample: which columns are EEG, and which one holds the markers.

A column holds the markers if the study names it, the format defines it, or it has a known name in
full. Other columns that look like markers are left out, and offered if they alone hold the events.
"""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mieeg_bench.core.electrodes import parse_electrode
from mieeg_bench.core.read_options import ReadOptions
from mieeg_bench.datasets.recordings.markers import matches
from mieeg_bench.datasets.recordings.samples import Samples, distinct, source_line
from mieeg_bench.datasets.recordings.signatures import Signature, matching, recognise_table
from mieeg_bench.datasets.recordings.table_clocks import (
    count_samples,
    find_time_column,
    is_time_heading,
    rate_in,
    read_table_clock,
    rises,
)
from mieeg_bench.datasets.recordings.text_tables import (
    TRANSPOSED,
    TextTable,
    plain,
    read_table,
    words,
)
from mieeg_bench.datasets.recordings.timing import Clock
from mieeg_bench.errors import InputError, UnsettledError

# Patterns for whole headings, without letter case, spaces and punctuation.
_MARKERS = (
    r"(marker|trigger|event|label|annotation|cue|stim|sti)s?(\d+|code|id|value|channel)?"
    r"|class|condition|direction|stimulus|target|task|trialtype|status|trig|trg|ttl"
)
_TRIAL = r"(trial|epoch)(n|no|nr|num|number|id|index)?"
_NUMBERED_CHANNEL = r"(eeg|exg)?([a-h]|ch|chan|channel|el|electrode)?\d+"

_WITH_UNIT = re.compile(r"(.+?)(?: *[(\[](.{1,10})[)\]]|[ _/]+([uµμmn]V))", re.IGNORECASE)
_MOST_CODES, _HIGHEST_CODE = 256, 2**16


def read_signal_table(path: Path, options: ReadOptions, keys: Collection[str] = ()) -> Samples:
    """Read a table of signal. `keys` are the markers that will be looked for in it."""
    table, signature = _open(path, options)
    time_column = find_time_column(table, signature, options)
    if options.marker_column is not None:
        marking = [table.find("marker_column", options.marker_column)]
    else:
        marking = matching(signature.markers if signature else _MARKERS, table.names)
    trials = [] if signature else matching(_TRIAL, table.names)
    unknown = [
        c for c in _like_markers(table, signature) if c not in (*marking, *trials, time_column)
    ]
    eeg = _eeg_columns(table, signature, {*marking, *trials, *unknown, time_column})
    _check_header(table, eeg, marking)

    samples = replace(table, cells=table.cells[_is_sample(table, eeg, marking + unknown)])
    # As in any other format, a line of codes is a trigger channel, whose glitches give no marker.
    triggers = [c for c in marking if not signature and not trials and _is_line(table, samples, c)]
    columns = {
        column: samples.numbers(column).to_numpy() if column in eeg else _filled(samples, column)
        for column in table.cells
        if column in (*eeg, *triggers)
        or (column not in (*marking, *trials) and table.cells[column].notna().any())
    }
    others = {c: values for c, values in columns.items() if c not in (*eeg, *marking, *unknown)}
    sfreq, clock = read_table_clock(samples, signature, time_column, others, options.sfreq)
    lines = samples.cells.index
    breaks = sorted(
        {*(clock.breaks if clock else ()), *lines.searchsorted(table.restarts).tolist()}
    )

    starts = pd.Series(np.isin(np.arange(len(lines)), breaks), lines)
    for column in trials:
        numbers = samples.cells[column].ffill()
        starts |= (numbers != numbers.shift()) & numbers.notna()
    starts = starts.reindex(table.cells.index, fill_value=False)
    runs = {c: _runs(table.texts(c), starts, bool(trials)) for c in marking + unknown}
    if options.events_file is None:
        _check_cues(table, runs, marking, keys, bool(trials))
    markers = {
        source_line("marker_column", table.selector(column)): _timed(
            table, signature, runs[column], lines, sfreq, clock
        )
        for column in marking
        if column not in triggers
    }

    labels, units = _labels(table, signature, list(columns), eeg)
    kinds = ["eeg" if c in eeg else "stim" if c in triggers else "misc" for c in columns]
    return Samples(
        np.array(list(columns.values())),
        sfreq,
        labels,
        markers,
        dict(zip(labels, units, strict=True)),
        {label: kind for label, kind in zip(labels, kinds, strict=True) if kind != "eeg"},
        breaks,
        clock.warnings if clock else [],
        clock=clock,
        own={"sfreq": clock.own_rate if clock else rate_in(table.title)},
    )


def marker_candidates(path: Path) -> list[str | int]:
    """Return what `marker_column` could name in a table: every column that looks like markers."""
    table, signature = _open(path, ReadOptions())
    excluded = matching(_TRIAL, table.names)
    return [table.selector(c) for c in _like_markers(table, signature) if c not in excluded]


def _open(path: Path, options: ReadOptions) -> tuple[TextTable, Signature | None]:
    def is_known(heading: str) -> bool:
        is_named = heading in (options.marker_column, options.time_column)
        is_marker = re.fullmatch(_MARKERS, plain(heading)) is not None
        return is_named or is_marker or is_time_heading(heading) or _names_channel(heading)

    table, signature = recognise_table(read_table(path, is_known))
    if len(table.names) > len(table.cells) and not any(map(is_known, table.names[1:])):
        raise InputError(TRANSPOSED)
    return table, signature


def _names_channel(heading: str) -> bool:
    """Accept `C3`, `EEG.C3 (uV)` and `Channel 4`, but not a bare number."""
    name = plain(_name_and_unit(heading)[0])
    is_numbered = re.fullmatch(_NUMBERED_CHANNEL, name) and not name.isdecimal()
    return bool(is_numbered or any(map(parse_electrode, words(heading))))


def _name_and_unit(heading: str) -> tuple[str, str]:
    found = _WITH_UNIT.fullmatch(heading)
    return (found[1], found[2] or found[3]) if found else (heading, "")


def _like_markers(table: TextTable, signature: Signature | None) -> list[int]:
    """Return the columns of text, those that are mostly empty, and those of a few held codes."""
    signal, found = matching(signature and signature.signal, table.names), []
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


def _eeg_columns(
    table: TextTable, signature: Signature | None, taken: Collection[int | None]
) -> list[int]:
    """Return the columns that may be EEG. Their labels decide later, as in any other format."""
    found = []
    for column in matching(signature.signal if signature else ".*", table.names):
        if column in taken or table.has_dates(column):
            continue
        values = table.as_numbers(column).dropna().to_numpy()
        is_clock = rises(values) or count_samples(values) is not None
        if not is_clock and (len(values) or _names_channel(table.names[column])):
            found.append(column)
    if not found:
        raise InputError("it has no column of signal. Give one row for each sample.")
    return found


def _check_header(table: TextTable, eeg: list[int], marking: list[int]) -> None:
    """Only markers may lack a heading. Otherwise any heading could belong to the next column."""
    if table.n_headed == len(table.names):
        return
    is_shifted = 0 not in eeg and _names_channel(table.names[0])
    is_shifted |= is_time_heading(table.names[0]) and rises(table.as_numbers(1).to_numpy())
    if is_shifted or eeg[-1] >= table.n_headed or any(c < table.n_headed for c in marking):
        table.check_no_cell_beyond_header()


def _is_sample(table: TextTable, eeg: list[int], marking: list[int]) -> np.ndarray:
    """Tell samples from the rows that only hold a marker, and from a last line that is cut off."""
    lacking = table.cells[eeg].isna().sum(axis=1)
    is_empty = lacking == len(eeg)
    is_sample = np.ones(len(table.cells), bool)
    for column in marking if is_empty.any() else ():
        cells = table.cells[column]
        around = cells.astype(object).fillna("").mask(is_empty)
        # A label that is held through lost samples leaves them as a break.
        is_sample &= ~(
            is_empty & cells.notna() & (cells != around.ffill()) & (cells != around.bfill())
        ).to_numpy()
    is_sample[-1] &= lacking.iloc[-1] <= lacking.min()
    return is_sample


def _is_line(table: TextTable, samples: TextTable, column: int) -> bool:
    """Tell whether most samples have a code in this column, and no other row has one."""
    codes = samples.as_numbers(column)
    return bool(
        codes.count() >= table.cells[column][:-1].count() and 2 * codes.count() > len(codes)
    )


def _filled(samples: TextTable, column: int) -> np.ndarray:
    """Return a column that is not EEG. Its empty cells must not count as lost signal."""
    values = samples.times(column) if samples.has_dates(column) else samples.as_numbers(column)
    return values.fillna(0).to_numpy()


def _runs(texts: pd.Series, starts: pd.Series, has_trials: bool) -> pd.DataFrame:
    """Return the `text` and the number of `rows` of each marker and each pause, by its line.

    A marker stands in one row, or in every row of its trial. New trials begin at `starts`.
    """
    if (texts != "").all() and not has_trials:  # then 0 is what stands between markers
        texts = texts.replace("0", "")
    is_new = texts != texts.shift()
    if has_trials or (texts != "").all():
        is_new |= starts
    rows = np.diff(np.flatnonzero(is_new), append=len(texts))
    return pd.DataFrame({"text": texts[is_new], "rows": rows})


def _check_cues(
    table: TextTable,
    runs: dict[int, pd.DataFrame],
    marking: list[int],
    keys: Collection[str],
    has_trials: bool,
) -> None:
    """Refuse cues that only an unknown column holds, and trials that cannot be told apart."""
    wanted = {}
    for column, found in runs.items():
        texts = [
            t
            for t in found["text"].unique()
            if any(matches(k.casefold(), t.casefold()) for k in keys)
        ]
        if texts:
            wanted[column] = found["text"].isin(texts)
    if wanted and not any(column in wanted for column in marking):
        names = [table.selector(column) for column in wanted]
        lines = " or ".join(f"`{source_line('marker_column', name)}`" for name in names)
        raise UnsettledError(
            "the markers of the events stand only in a column that is not known to hold cues, and "
            f"could be responses. If it does hold the cues, add {lines}.",
            "marker_column",
            names,
        )
    for column in marking:
        if column in wanted and not has_trials:
            _check_trials_apart(runs[column], wanted[column])


def _check_trials_apart(runs: pd.DataFrame, is_cue: pd.Series) -> None:
    """Where classes follow each other with no pause, two trials of one class look like one."""
    if not (is_cue & is_cue.shift(fill_value=False) & (runs["rows"] > 1)).any():
        return
    # The file's ends may cut a trial short.
    shortest = runs[1:-1][is_cue[1:-1]].groupby("text")["rows"].min()
    cues = runs[is_cue]
    long = cues[cues["rows"] >= 1.8 * cues["text"].map(shortest)]
    # A class of rest may vary by itself. Joined trials show in several classes, or as multiples.
    multiples = cues["rows"][1:-1] / shortest.min()
    if long["text"].nunique() > 1 or (
        len(long) and (multiples - multiples.round()).abs().max() < 0.1
    ):
        text, rows = long.iloc[0]
        raise InputError(
            f'"{text}" stands in {rows:,} rows from line {long.index[0]}, and elsewhere in '
            f"{shortest[text]:,}. Its trials have no pause between them, so two of one class look "
            "like one. Add a column `trial` that numbers them, or list their onsets in a table "
            "and name it as `events_file`."
        )


def _timed(
    table: TextTable,
    signature: Signature | None,
    runs: pd.DataFrame,
    lines: pd.Index,
    sfreq: float,
    clock: Clock | None,
) -> list[tuple[float, str]]:
    """Return each marker's onset and text. One in a row of its own goes to the next sample."""
    texts = runs["text"][runs["text"] != ""]
    dates = matching(signature and signature.marker_times, table.names)
    if not dates or clock is None or not table.cells.loc[texts.index, dates[0]].notna().all():
        return list(zip((lines.searchsorted(texts.index) / sfreq).tolist(), texts, strict=True))
    codes, times = [], []
    for line, text in texts.items():
        joined = str(table.cells.at[line, dates[0]]).replace(",", ".").split(":")
        if len(joined) != len(text.split(":")):
            raise InputError(f"line {line} has not one date for each of its events. Correct it.")
        codes += text.split(":")
        times += map(float, joined)
    return list(zip(clock.onsets(np.array(times)).tolist(), codes, strict=True))


def _labels(
    table: TextTable, signature: Signature | None, columns: list[int], eeg: list[int]
) -> tuple[list[str], list[str]]:
    """Return each column's label and unit. EEG without a name is numbered from Ch1."""
    usual = signature.unit if signature else ""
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
