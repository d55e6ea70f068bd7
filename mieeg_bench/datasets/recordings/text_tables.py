"""A text table as programs and spreadsheets save it: any separator, decimal mark and title."""

import csv
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from statistics import fmean, mode
from unicodedata import normalize

import numpy as np
import pandas as pd

from mieeg_bench.core.read_options import unsettled
from mieeg_bench.datasets.recordings.reading import marker_texts
from mieeg_bench.errors import InputError, UnsettledError

MAX_BYTES = 10**9
# The units of time that may end a heading, in seconds.
SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
    **dict.fromkeys(("h", "hours"), 3600.0),
}
TRANSPOSED = (
    "it has more columns than rows, as if each row were a channel. Save it transposed, with a row "
    "for each sample and a column for each channel."
)

_SEPARATORS = "\t;|, "  # of those that fit equally well, the first wins
_TOP = 300  # lines that show the layout
_MOST_COLUMNS, _LONGEST_LINE = 2_000, 40_000
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d+)*[.,]?|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_LAST_MARK = re.compile(r"([.,])(\d*)(e.*)?$", re.IGNORECASE)  # and the digits after it
# A spreadsheet leaves out the hour, as in 59:50.1.
_TIME_OF_DAY = r"(?:(\d\d?):|^)(\d\d):(\d\d(?:[.,]\d+)?)(?:$|[ AP+Z-])"
_VALUE = re.compile(rf"{_NUMBER.pattern}|([\d./-]+[ T])?{_TIME_OF_DAY}[\d:]*", re.IGNORECASE)
_BLANK = ["", "n/a", "N/A", "NA", "nan", "NaN", "NAN", "#N/A"]
_UNIT = re.compile(r"[(\[]?(.?V|m?s|sec|min|-+)[)\]]?", re.IGNORECASE)
_ERROR = r"#[A-Z/0]+[!?]|#{3,}(?![# ]* \w)"  # as a spreadsheet writes #DIV/0! in place of a value
_COMMENT = re.compile(rf"%|(?!{_ERROR}|#N/A)#")


@dataclass(frozen=True)
class TextTable:
    """`cells` has the file's line numbers as its index. A column without a heading is named ""."""

    cells: pd.DataFrame
    names: list[str]
    title: str  # all that stands above the values
    decimal: str
    restarts: list[int]  # the lines that repeat the header
    n_headed: int  # the columns that the header spans, which are all if there is none

    def as_numbers(self, column: int) -> pd.Series:
        """Return a column with NaN for whatever is no number."""
        cells = self.cells[column]
        if cells.dtype.kind in "iuf":
            return cells.astype(float)
        grouping = "[. ']" if self.decimal == "," else "[, ']"
        text = cells.astype(str).str.strip()
        is_grouped = text.str.fullmatch(
            rf"[-+]?[1-9]\d{{0,2}}({grouping}\d{{3}})+(\{self.decimal}\d*)?"
        )
        text = text.mask(is_grouped, text.str.replace(grouping, "", regex=True))
        return pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float)

    def numbers(self, column: int) -> pd.Series:
        """Return a column of numbers, or name the first line that holds something else."""
        numbers = self.as_numbers(column)
        self._refuse(self.cells[column][~np.isfinite(numbers)].dropna(), column, "number")
        return numbers

    def times(self, column: int) -> pd.Series:
        """Return a column of numbers as they are, and one of dates or times of day in seconds."""
        if not self.has_dates(column):
            return self.numbers(column)
        text = self.cells[column].str.strip()
        dates = pd.to_datetime(
            text.str.replace(",", "."), format="ISO8601", errors="coerce", utc=True
        )
        seconds = (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
        if 2 * seconds.count() < text.count():  # 01/02/2024 could be either day, so leave it out
            parts = text.str.replace(",", ".").str.extract(_TIME_OF_DAY).astype(float)
            seconds = (parts.fillna({0: 0}) @ [3600, 60, 1]).dropna()
            seconds[:] = np.unwrap(seconds, period=12 * 3600 if parts[0].count() else 3600)
        seconds = seconds.reindex(text.index)
        # A recorder that was stopped may have written half of the last one.
        self._refuse(text[:-1][seconds[:-1].isna()].dropna(), column, "time")
        return seconds

    def texts(self, column: int) -> pd.Series:
        """Return a column of markers, in which 1.0 is "1" and an empty cell is ""."""
        texts = marker_texts(self.cells[column].dropna()).astype(object)
        firsts = texts.drop_duplicates()
        self._refuse(firsts[firsts.str.fullmatch(_ERROR).astype(bool)], column, "marker")
        return texts.reindex(self.cells.index, fill_value="")

    def matching(self, pattern: str) -> list[int]:
        """Return the columns whose `plain` heading fits a pattern in full. "" fits none."""
        return [c for c in self.cells if pattern and re.fullmatch(pattern, plain(self.names[c]))]

    def has_times(self, column: int) -> bool:
        """Tell whether a column holds any numbers, dates or times of day."""
        return self.has_dates(column) or self.as_numbers(column).count() > 0

    def has_dates(self, column: int) -> bool:
        """Tell whether a column holds dates or times of day."""
        if self.cells[column].dtype.kind in "iuf":
            return False
        cells = self.cells[column].dropna()[:_TOP].astype(str)
        return bool(cells.str.strip().str.count(_TIME_OF_DAY).mean() > 0.5)

    def find(self, setting: str, name: str) -> int:
        """Return the column that a study names, by its heading or its number from 1."""
        columns = self.cells.columns
        found = [column for column in columns if self.names[column] == name]
        if not found and name.isdecimal() and int(name) - 1 in columns:
            return int(name) - 1
        found = found or [column for column in columns if plain(self.names[column]) == plain(name)]
        if len(found) != 1:
            listed = ", ".join(f"{column + 1} {self.names[column]}".strip() for column in columns)
            raise InputError(
                f'{setting}: it has {"several columns" if found else "no column"} "{name}". '
                f"Give the heading or the number of one of these: {listed}."
            )
        return found[0]

    def selector(self, column: int) -> str | int:
        """Return what a study writes to name a column: its heading, or else its number."""
        name = self.names[column]
        return name if name and self.names.count(name) == 1 else int(column) + 1

    def which(self, text: str, key: str, columns: Iterable[int]) -> UnsettledError:
        """Return a refusal that offers these columns as values of `key`."""
        return unsettled(text, key, list(map(self.selector, columns)))

    def check_no_cell_beyond_header(self, but: int | None = None) -> None:
        """A stray separator moves the rest of its line into the wrong columns."""
        beyond = self.cells.iloc[:, self.n_headed :].drop(columns=[but], errors="ignore")
        lines = beyond.dropna(how="all").index
        if len(lines):
            raise InputError(
                f"line {lines[0]} has more cells than the header's {self.n_headed}. Give every "
                "column a heading, or correct that line."
            )

    @staticmethod
    def _refuse(wrong: pd.Series, column: int, kind: str) -> None:
        if len(wrong):
            raise InputError(
                f'line {wrong.index[0]}, column {column + 1}: "{wrong.iloc[0]!s:.40}" is no '
                f"{kind}. Correct it, or delete that line."
            )


def words(heading: str) -> list[str]:
    """Split `cueTime (ms)` into cue, time and ms."""
    return re.findall(
        r"[^\W_]+",
        re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|(?<=[a-z]{2})(?=[A-Z])", " ", heading).casefold(),
    )


def plain(heading: str) -> str:
    """Return a heading without letter case, spaces and punctuation."""
    return "".join(words(heading))


def split_time_unit(heading: str) -> tuple[str, float | None]:
    """Return `time` and 0.001 for `Time (ms)` or `time_in_ms`, and None if no unit ends it."""
    *name, last = words(heading) or [""]
    if last not in SECONDS:
        return plain(heading), None
    return "".join(word for word in name if word != "in") or last, SECONDS[last]


def read_table(path: Path, is_known: Callable[[str], bool]) -> TextTable:
    """Read a table whose header is the row in which `is_known` accepts the most cells."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"a table may have {MAX_BYTES // 10**9} GB at most. Split it into runs.")
    text = normalize("NFKC", path.read_text("utf-8", errors="replace")).replace("\u2212", "-")
    if "\0" in text[:1000]:
        raise InputError("it is no UTF-8 text. Save it as CSV in UTF-8.")
    lines = text.replace("\ufeff", "").split("\n")  # files that were joined each bring their mark
    top = lines[:_TOP]
    if sum(len(line) > _LONGEST_LINE for line in top) > sum(map(bool, top)) / 4:
        raise InputError(TRANSPOSED)
    top = [line[:_LONGEST_LINE] for line in top]
    separator = max(_SEPARATORS, key=lambda separator: _fit(_split(top, separator)))
    rows = _split(top, separator)
    names, first = _layout(rows, is_known)
    decimal = _decimal_mark([cell for row in rows[first:] for cell in row])

    # Lines are emptied, not removed, so that each row keeps the number of its line.
    above, body = set(filter(str.strip, lines[:first])), lines[first:]
    repeats = [number for number, line in enumerate(body, first + 1) if line in above]
    body = ["" if line in above or _COMMENT.match(line) else line for line in body]
    counts = (len(line.split()) if separator == " " else line.count(separator) + 1 for line in body)
    width = max(len(names), max(counts))
    if width > _MOST_COLUMNS:
        raise InputError(TRANSPOSED)
    cells = pd.read_csv(
        BytesIO("\n".join(body).encode()),
        sep=r"\s+" if separator == " " else separator,
        names=range(width),
        decimal=decimal,
        skipinitialspace=True,
        skip_blank_lines=False,
        na_values=_BLANK,
        keep_default_na=False,
        low_memory=False,
    )
    cells.index += first + 1
    cells = cells.dropna(how="all")
    width = max(len(names), 1 + cells.columns[cells.notna().any()].max())
    headings = names + [""] * (width - len(names))
    title = "\n".join(lines[:first])
    return TextTable(cells.iloc[:, :width], headings, title, decimal, repeats, len(names) or width)


def _split(lines: list[str], separator: str) -> list[list[str]]:
    """Each line by itself, so that a title's lone quotation mark swallows no others."""
    readers = (
        csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True) for line in lines
    )
    return [list(map(str.strip, next(reader))) for reader in readers]


def _fit(rows: list[list[str]]) -> float:
    """Return how much of the lower half is numbers in several columns."""
    rows = [row for row in rows if any(row)]
    shares = [
        fmean(bool(_VALUE.fullmatch(cell)) for cell in row if cell) if len(row) > 1 else 0
        for row in rows[len(rows) // 2 :]
    ]
    return round(fmean(shares), 1) if shares else 0


def _layout(rows: list[list[str]], is_known: Callable[[str], bool]) -> tuple[list[str], int]:
    """Return the headings, if there are any, and the index of the first row of values."""
    numeric = [frozenset(i for i, cell in enumerate(row) if _VALUE.fullmatch(cell)) for row in rows]
    if not any(numeric):
        raise InputError("it holds no table of numbers. Give one row for each sample or event.")
    usual = mode(filter(None, reversed(numeric)))
    values = [line for line, found in enumerate(numeric) if 2 * len(found & usual) > len(usual)]
    # Three rows of values in a row are no title, so only known headings are sought below them.
    start = next((a for a, c in zip(values, values[2:], strict=False) if c == a + 2), values[-1])

    candidates: dict[tuple[str, ...], int] = {}  # each possible header, with its first line
    for line, row in enumerate(rows[: values[-1]]):
        row = [row[0].lstrip("#% "), *row[1:]] if row else row
        texts = [row[i] for i in usual - numeric[line] if i < len(row) and row[i] not in _BLANK]
        is_full = line < start and len(texts) >= max(1, len(usual) - 1)
        if len(row) > max(1, max(usual) / 2) and (is_full or any(map(is_known, texts))):
            candidates.setdefault(tuple(row), line)
    if not candidates:
        first_row = [cell for cell in rows[values[0]] if cell]
        is_numbering = len(first_row) > 3 and first_row == list(map(str, range(len(first_row))))
        return [], values[0] + 1 if is_numbering else values[0]  # as pandas heads unnamed columns

    def rank(row: tuple[str, ...]) -> tuple[int, bool, int]:
        return sum(map(is_known, row)), not _is_units(row), candidates[row]

    names = max(candidates, key=rank)
    first = candidates[names] + 1
    below = {cell for row in rows[first:] for cell in row}
    for line, row in enumerate(rows[: first - 1]):
        labels = {cell for i, cell in enumerate(row) if i not in usual}
        if numeric[line] == usual and len(row) == len(names) and labels <= below:
            raise InputError(
                f"line {first} looks like the header, but line {line + 1} above it holds values. "
                "Give the table one header, above all of its values."
            )
    if not _is_units(rows[first]):
        return list(names), first
    headings = list(names)
    for column, unit in enumerate(rows[first][: len(names)]):
        if unit.strip("-"):
            headings[column] += f" ({unit.strip('()[]')})"
    return headings, first + 1


def _is_units(row: Sequence[str]) -> bool:
    return any(row) and all(_UNIT.fullmatch(cell) for cell in row if cell)


def _decimal_mark(cells: list[str]) -> str:
    """A mark before exactly three digits could group thousands, so the others decide first."""
    numbers = filter(_NUMBER.fullmatch, cells)
    marks = list(filter(None, map(_LAST_MARK.search, numbers)))
    clear = [m for m in marks if len(m[2]) != 3 or {".", ","} <= set(m.string)]
    return mode(found[1] for found in clear or marks) if marks else "."
