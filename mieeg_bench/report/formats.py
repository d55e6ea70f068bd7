"""A table as CSV, Markdown, LaTeX and HTML. Users' text stays text in each."""

import html
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import pandas as pd

from mieeg_bench.core.files import for_spreadsheets, write_csv, write_text
from mieeg_bench.report.numbers import p_value
from mieeg_bench.stats.verdicts import concat_filled

_LINES_A_PAGE = 40
_COLUMN = 200  # points that surely fit one of a page's two columns
_NAME = 80  # points that the numbers must leave for the names
_LINE, _LETTER, _GAP = 345, 4.4, 6  # points: an article's line, a small letter, between columns
# The points of the signs that are far from a small letter's, but for other capitals.
_POINTS = dict.fromkeys(" .,:;[]()|ijl", 2.6) | dict.fromkeys("Ifrst", 3.4)
_POINTS |= dict.fromkeys("mw+−<>%&", 6.8) | dict.fromkeys("MW", 8.4)
_CAPITAL = 6.2
_TIGHT_LINE = 366  # what a line holds in the next smaller size
_ACCENTED = re.compile("[ -~]|[A-Za-z][\u0300-\u0303\u0306-\u0308\u030a-\u030c\u0327]")
_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}",
    "*": "{*}", "-": "-{}", "`": "{`}", '"': "''", "−": "$-$", "–": "--", "±": r"$\pm$",
    "×": r"$\times$", "²": "$^2$", "µ": r"$\mu$", "†": r"$\dagger$",
    "↑": r"$\uparrow$", "↓": r"$\downarrow$",
    "∞": r"$\infty$", "≥": r"$\geq$", "≤": r"$\leq$", "→": r"$\to$", "α": r"$\alpha$",
    "β": r"$\beta$", "γ": r"$\gamma$", "δ": r"$\delta$", "θ": r"$\theta$", "κ": r"$\kappa$",
    "λ": r"$\lambda$", "μ": r"$\mu$", "σ": r"$\sigma$",
}  # fmt: skip


class Bold(str):
    """A cell to be set in bold."""


@dataclass
class Grid:
    """A table for reading. Its first `n_labels` columns are names, and the rest numbers.

    Without rows it is only its caption.
    """

    caption: str
    header: Sequence[str] = ()
    rows: Sequence[list[str]] = ()
    n_labels: int = 1
    prose: bool = False  # the last column holds sentences
    fold: str = ""  # the line behind which the page folds it away
    starts_open: bool = False  # whether that fold is open at first
    shows_access: bool = False  # whether it states its rows' test access itself
    label: str = ""  # in LaTeX, which the report sets
    groups: Sequence[str] = ()  # a heading above each column of numbers, which neighbours may share
    footer: Sequence[list[str]] = ()  # rows below a rule

    def group(self, column: int) -> str:
        """Return the heading above a column's own, or ""."""
        return (
            self.groups[column - self.n_labels] if self.groups and column >= self.n_labels else ""
        )

    def spans(self, columns: Iterable[int]) -> list[tuple[str, list[int]]]:
        """Return each heading above these columns, with the neighbours that share it."""
        return [(text, list(span)) for text, span in groupby(columns, self.group)]

    def is_text(self, column: int) -> bool:
        """Tell whether a column holds words, which stand on the left."""
        return column < self.n_labels or (self.prose and column == len(self.header) - 1)


@dataclass
class Table:
    """The fractions for the CSV file, and one or more grids for the other formats."""

    data: pd.DataFrame
    grids: list[Grid]
    has_files: bool = True  # or else it is on the page alone


def p_cell(p: float, is_significant: bool) -> str:
    """Return a p-value for a grid, in bold if it is significant."""
    return Bold(p_value(p)) if is_significant else p_value(p)


def joined(tables: list[Table]) -> pd.DataFrame:
    """Return the data of the datasets' tables of one kind."""
    return concat_filled([table.data for table in tables])


def write_table(stem: Path, tables: list[Table]) -> None:
    """Write the datasets' tables of one kind, in all four formats."""
    write_csv(stem.with_suffix(".csv"), joined(tables))
    grids = [grid for table in tables for grid in table.grids]
    write_text(stem.with_suffix(".md"), "\n".join(map(as_markdown, grids)))
    write_text(stem.with_suffix(".tex"), "\n".join(as_latex(grid, grid.label) for grid in grids))
    head = f'<!doctype html>\n<meta charset="utf-8">\n<title>{stem.name}</title>\n'
    write_text(stem.with_suffix(".html"), head + "\n".join(map(as_html, grids)))


def as_csv(table: Table) -> str:
    """Return a table's data as the text of a CSV file."""
    return for_spreadsheets(table.data).to_csv(index=False, lineterminator="\n")


def markdown_text(cell: str) -> str:
    """Escape a text for one line of Markdown."""
    plain = re.sub(r"[\\`*_\[\]|$~#]", r"\\\g<0>", html.escape(" ".join(cell.split()), False))
    return f"**{plain}**" if isinstance(cell, Bold) else plain


def as_markdown(grid: Grid) -> str:
    """Return the caption, and the grid as a pipe table."""
    rule = "|".join(":--" if grid.is_text(i) else "--:" for i in range(len(grid.header)))
    headings = [f"{grid.group(column)} {cell}" for column, cell in enumerate(grid.header)]
    lines = (headings, *grid.rows, *grid.footer)
    header, *rows = (f"| {' | '.join(map(markdown_text, row))} |" for row in lines)
    return "\n".join(
        [markdown_text(grid.caption), "", *([header, f"|{rule}|", *rows] if rows else []), ""]
    )


def as_html(grid: Grid) -> str:
    """Return the grid as a table that can scroll sideways, and its caption."""

    def line(row: Sequence[str], tag: str) -> str:
        cells = []
        for column, cell in enumerate(row):
            text = f"<b>{html.escape(cell)}</b>" if isinstance(cell, Bold) else html.escape(cell)
            side = "left" if grid.is_text(column) else "right"
            prose = ' class="prose"' if grid.prose and column == len(row) - 1 else ""
            cells.append(f'<{tag} style="text-align:{side}"{prose}>{text}</{tag}>')
        return f"<tr>{''.join(cells)}</tr>\n"

    caption = f'<p class="note">{html.escape(grid.caption)}</p>\n'
    if not grid.rows:
        return caption
    head = line(grid.header, "th")
    if grid.groups:
        above = (
            f'<th colspan="{len(span)}" style="text-align:center">{html.escape(text)}</th>'
            for text, span in grid.spans(range(len(grid.header)))
        )
        head = f"<tr>{''.join(above)}</tr>\n{head}"
    body, foot = ("".join(line(row, "td") for row in rows) for rows in (grid.rows, grid.footer))
    foot = foot and f"<tfoot>{foot}</tfoot>"
    table = f"<table><thead>{head}</thead><tbody>\n{body}</tbody>{foot}</table>"
    return f'<div class="scroll" tabindex="0">{table}</div>\n{caption}'


def as_latex(grid: Grid, label: str = "table") -> str:
    """Return a float that needs only booktabs, and spans a page's two columns if it must.

    A grid that is wider than a line is cut into parts, one below the other. Only what is then too
    tall for a page goes on in further floats.
    """
    if not grid.rows:
        return f"% {' '.join(grid.caption.split())}\n"
    widths = [_width(grid, column) for column in range(len(grid.header))]
    floats: list[list[str]] = []
    room = 0.0
    for columns in _parts(grid, widths):
        shown = {column: widths[column] for column in columns}
        is_tight = sum(shown.values()) > _LINE and not grid.prose  # rather than break a name
        if not is_tight or sum(shown.values()) > _TIGHT_LINE:
            shown = _narrowed(grid, shown)
        for rows, n_lines in _pieces(grid, shown):
            height = n_lines + len(grid.footer) + 4  # with the headings and rules
            if height > room:
                floats.append([])
                room = _LINES_A_PAGE + 4
            floats[-1].append(_tabular(grid, rows, shown, is_tight))
            room -= height
    kind = "table*" if sum(widths) > _COLUMN else "table"
    first = rf"\caption{{{_latex_text(grid.caption)}}}\smallskip" + f"\n\\label{{tab:{label}}}"
    return "\n".join(
        "\n".join(
            [
                rf"\begin{{{kind}}}[htbp]",
                rf"\centering\footnotesize\setlength{{\tabcolsep}}{{{_GAP // 2}pt}}",
                r"\caption{Continued.}\smallskip" if number else first,
                "\n\\par\\medskip\n".join(tabulars),
                f"\\end{{{kind}}}\n",
            ]
        )
        for number, tabulars in enumerate(floats)
    )


def _pieces(grid: Grid, widths: dict[int, float]) -> Iterator[tuple[list[list[str]], float]]:
    """Cut the rows into pieces that fit a page, and give each with its number of lines."""
    rows: list[list[str]] = []
    total = 0.0
    for row in grid.rows:
        n_lines = 1 + max(_points(row[column]) // width for column, width in widths.items())
        if rows and total + n_lines > _LINES_A_PAGE:
            yield rows, total
            rows, total = [], 0
        rows.append(row)
        total += n_lines
    yield rows, total


def _parts(grid: Grid, widths: list[float]) -> list[list[int]]:
    """Deal the columns into parts that fit a line, if the numbers need it. Each has the names."""
    labels = list(range(grid.n_labels))
    numbers = sum(width for column, width in enumerate(widths) if not grid.is_text(column))
    parts = [labels.copy()]
    together = {span[0]: span for text, span in grid.spans(range(len(widths))) if text}
    for column in range(grid.n_labels, len(widths)):
        is_full = sum(widths[c] for c in parts[-1] + together.get(column, [column])) > _LINE
        if is_full and parts[-1] != labels and numbers > _LINE - _NAME:
            parts.append(labels.copy())
        parts[-1].append(column)
    return parts


def _width(grid: Grid, column: int) -> float:
    """Estimate a column's points. Its heading may break at spaces, and that above it anywhere."""
    cells = [*grid.header[column].split(), *(row[column] for row in (*grid.rows, *grid.footer))]
    above = grid.group(column)
    share = min(_points(above), 2 * _NAME) / grid.groups.count(above) if above else 0
    return _GAP + max(share, *map(_points, cells))


def _points(text: str) -> float:
    signs = _printable(text)
    plain = sum(_POINTS.get(sign, _CAPITAL if sign.isupper() else _LETTER) for sign in signs)
    return 1.15 * plain if isinstance(text, Bold) else plain


def _narrowed(grid: Grid, widths: dict[int, float]) -> dict[int, float]:
    """Narrow the columns of text until the line holds all, or they are too narrow to read."""
    text = [column for column in widths if grid.is_text(column)]
    for most in range(_LINE, 45, -5):
        narrowed = widths | {column: min(widths[column], most) for column in text}
        if sum(narrowed.values()) <= _LINE:
            break
    return narrowed


def _printable(cell: str) -> str:
    """Write each letter that pdflatex lacks, and would stop at, as its code point."""

    def sign(letter: str) -> str:
        known = ord(letter) < 0x180 and _ACCENTED.fullmatch(unicodedata.normalize("NFD", letter))
        plain = known or letter in _LATEX or letter in "ßøØæÆœŒłŁ°§·—‘’“”…"
        return letter if plain else f"[U+{ord(letter):04X}]"

    return "".join(map(sign, unicodedata.normalize("NFC", " ".join(cell.split()))))


def _latex_text(cell: str) -> str:
    plain = "".join(_LATEX.get(sign, sign) for sign in _printable(cell))
    plain = re.sub(r"-\{\}(?!-)", "-", plain)  # the braces only keep hyphens from joining
    return rf"\textbf{{{plain}}}" if isinstance(cell, Bold) else plain


def _tabular(
    grid: Grid, rows: Sequence[list[str]], widths: dict[int, float], is_tight: bool
) -> str:
    """Return these rows in the columns that `widths` has."""

    def heading(column: int) -> str:
        letters = round((widths[column] - _GAP) / _LETTER)
        words = textwrap.wrap(
            grid.header[column], letters, break_long_words=False, break_on_hyphens=False
        )
        if len(words) < 2:
            return _latex_text(grid.header[column])
        side = "l" if grid.is_text(column) else "r"
        stack = r"\\".join(map(_latex_text, words))
        return rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{stack}\end{{tabular}}"

    def cell(text: str, *columns: int) -> str:
        room = sum(widths[column] for column in columns) - _GAP
        if _points(text) <= room + 1e-6:
            return _latex_text(text)
        # A word that is wider than its column must be able to break, or it runs into the next.
        words = [
            r"\allowbreak{}".join(map(_latex_text, word))
            if _points(word) > room
            else _latex_text(word)
            for word in unicodedata.normalize("NFC", text).split()
        ]
        font = r"\bfseries " if isinstance(text, Bold) else ""
        return rf"\parbox[t]{{{room:.0f}pt}}{{\raggedright {font}{' '.join(words)}\strut}}"

    def line(row: list[str]) -> str:
        return " & ".join(cell(row[column], column) for column in widths) + r" \\"

    above, rules, end = [], "", 0
    for text, span in grid.spans(widths):
        above.append(rf"\multicolumn{{{len(span)}}}{{c}}{{{cell(text, *span)}}}")
        end += len(span)
        rules += rf"\cmidrule(lr){{{end - len(span) + 1}-{end}}}" if text else ""
    layout = "".join("l" if grid.is_text(column) else "r" for column in widths)
    size = r"\scriptsize" if is_tight else r"\footnotesize"
    return "\n".join(
        [
            rf"{size}\begin{{tabular}}{{{layout}}}",
            r"\toprule",
            *([" & ".join(above) + r" \\", rules] if rules else []),
            " & ".join(map(heading, widths)) + r" \\",
            r"\midrule",
            *map(line, rows),
            *([r"\midrule", *map(line, grid.footer)] if grid.footer else []),
            r"\bottomrule",
            r"\end{tabular}",
        ]
    )
