"""A text table as programs and spreadsheets save it: any separator, decimal mark and title."""

import csv
import re
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from statistics import fmean, mode

import pandas as pd

from mieeg_bench.errors import InputError

MAX_BYTES = 10**9

_SEPARATORS = "\t;|, "  # of those that fit equally well, the first wins
_TOP = 300  # lines that show the layout
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d+)*[.,]?|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_BLANK = ["", "n/a", "N/A", "NA", "nan", "NaN", "NAN", "#N/A"]
_UNIT = re.compile(r"[(\[]?(.?V|m?s|sec|-+)[)\]]?", re.IGNORECASE)


@dataclass(frozen=True)
class TextTable:
    """`cells` has the file's line numbers as its index. Without a header, `names` are empty."""

    cells: pd.DataFrame
    names: list[str]
    title: str  # all that stands above the header
    decimal: str

    def as_numbers(self, column: int) -> pd.Series:
        """Return a column with NaN for whatever is no number."""
        if pd.api.types.is_numeric_dtype(cells := self.cells[column]):
            return cells.astype(float)
        grouping = "." if self.decimal == "," else ","
        text = cells.astype(str).str.strip()
        is_grouped = text.str.fullmatch(
            rf"[-+]?\d{{1,3}}(\{grouping}\d{{3}})+(\{self.decimal}\d*)?"
        )
        text = text.mask(is_grouped, text.str.replace(grouping, ""))
        return pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float)

    def numbers(self, column: int) -> pd.Series:
        numbers = self.as_numbers(column)
        if len(wrong := self.cells[column][numbers.isna()].dropna()):
            raise InputError(
                f'line {wrong.index[0]}, column {column + 1}: "{wrong.iloc[0]:.40}" is no number. '
                "Correct it, or delete that line."
            )
        return numbers


def read_table(path: Path) -> TextTable:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"a table may have {MAX_BYTES // 10**9} GB at most. Split it into runs.")
    text = path.read_text("utf-8-sig", errors="replace").replace("\u2212", "-").replace("\xa0", " ")
    if "\0" in text[:1000]:
        raise InputError("it is no UTF-8 text. Save it as CSV in UTF-8.")
    lines = text.split("\n", _TOP)[:_TOP]
    separator = max(_SEPARATORS, key=lambda separator: _fit(_split(lines, separator)))
    rows = _split(lines, separator)
    names, header, first = _layout(rows)
    cells = [cell for row in rows[first:] for cell in row if _NUMBER.fullmatch(cell)]
    table = pd.read_csv(
        StringIO(text),
        sep=r"\s+" if separator == " " else separator,
        names=range(max(map(len, rows[header:]))),
        skiprows=first,
        decimal=(decimal := _decimal_mark(cells)),
        skipinitialspace=True,
        skip_blank_lines=False,
        na_values=_BLANK,
        keep_default_na=False,
        low_memory=False,
    )
    table.index += first + 1
    names = [*names, *[""] * table.shape[1]][: table.shape[1]]
    is_comment = (
        table[0].astype(str).str.match(r"%|#(?![A-Z/0]+[!?])")
        if table[0].dtype.kind == "O"
        else False
    )
    table = table[table.notna().any(axis=1) & ~pd.Series(is_comment, table.index, bool)]
    return TextTable(table, names, "\n".join(lines[:header]), decimal)


def _split(lines: list[str], separator: str) -> list[list[str]]:
    """Each line by itself, so that a title's lone quotation mark swallows no others."""
    lines = [line.strip() if separator == " " else line for line in lines]
    rows = (next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines)
    return [[cell.strip() for cell in row] for row in rows]


def _fit(rows: list[list[str]]) -> float:
    """Return how much of the lower half is numbers in several columns."""
    rows = [row for row in rows if any(row)]
    shares = [
        fmean(bool(_NUMBER.fullmatch(cell)) for cell in row if cell) * (len(row) > 1)
        for row in rows[len(rows) // 2 :]
    ]
    return round(fmean(shares), 1) if shares else 0


def _layout(rows: list[list[str]]) -> tuple[list[str], int, int]:
    """Return the columns' names, the header's line and the first line of values."""
    numeric = [
        frozenset(i for i, cell in enumerate(row) if _NUMBER.fullmatch(cell)) for row in rows
    ]
    if not any(numeric):
        raise InputError("it holds no table of numbers. Give one row for each sample or event.")
    usual = mode(filter(None, reversed(numeric)))
    values = [line for line, own in enumerate(numeric) if 2 * len(own & usual) > len(usual)]

    def is_heading(row: list[str]) -> bool:
        words = [
            row[i] not in _BLANK and not _NUMBER.fullmatch(row[i]) for i in usual if i < len(row)
        ]
        return len(row) > max(1, *usual) and sum(words) >= max(1, len(usual) - 1)

    headings = [line for line in range(values[len(values) // 2]) if is_heading(rows[line])]
    if not headings:
        return [], values[0], values[0]
    names = rows[last := headings[-1]]
    if len(headings) > 1 and all(_UNIT.fullmatch(cell) for cell in names if cell):
        pairs = zip(rows[headings[-2]], [*names, *[""] * len(rows[headings[-2]])], strict=False)
        names = [f"{name} ({unit.strip('()[]')})" if unit else name for name, unit in pairs]
    return [names[0].lstrip("#% "), *names[1:]], last, last + 1


def _decimal_mark(numbers: list[str]) -> str:
    """A mark before exactly three digits could group thousands, so the others decide first."""
    marks = [found for text in numbers if (found := re.search(r"([.,])(\d*)(e.*)?$", text, re.I))]
    clear = [m for m in marks if len(m[2]) != 3 or {".", ","} <= set(m.string)]
    return mode(found[1] for found in clear or marks) if marks else "."
