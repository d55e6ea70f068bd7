"""A table as CSV, Markdown, LaTeX and HTML. Users' text stays text in each."""

import html
import re
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from mieeg_bench.files import write_csv, write_text

_ROWS_A_PAGE, _COLUMNS_A_PAGE = 40, 7
_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}",
    "*": "{*}", "-": "-{}", "`": "{`}", '"': "''", "−": "$-$", "–": "--", "±": r"$\pm$",
    "×": r"$\times$", "µ": r"$\mu$", "†": r"$\dagger$", "↑": r"$\uparrow$", "↓": r"$\downarrow$",
    "∞": r"$\infty$", "≥": r"$\geq$", "≤": r"$\leq$", "→": r"$\to$", "α": r"$\alpha$",
    "β": r"$\beta$", "γ": r"$\gamma$", "δ": r"$\delta$", "θ": r"$\theta$", "κ": r"$\kappa$",
    "λ": r"$\lambda$", "μ": r"$\mu$", "σ": r"$\sigma$",
}  # fmt: skip


class Bold(str):
    """A cell to be set in bold."""


@dataclass
class Grid:
    """A table for reading. Its first `n_labels` columns are names, and the rest numbers."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    n_labels: int = 1
    prose: bool = False  # the last column holds sentences


@dataclass
class Table:
    """The fractions for the CSV file, and one or more grids for the other formats."""

    data: pd.DataFrame
    grids: list[Grid] = field(default_factory=list)


def write_table(stem: Path, tables: list[Table]) -> None:
    """Write the datasets' tables of one kind, in all four formats."""
    filled = [table.data for table in tables if len(table.data)] or [tables[0].data]
    write_csv(stem.with_suffix(".csv"), pd.concat(filled, ignore_index=True))
    grids = [grid for table in tables for grid in table.grids]
    write_text(stem.with_suffix(".md"), "\n".join(map(as_markdown, grids)))
    write_text(stem.with_suffix(".tex"), "\n".join(map(as_latex, grids)))
    head = f'<!doctype html>\n<meta charset="utf-8">\n<title>{stem.name}</title>\n'
    write_text(stem.with_suffix(".html"), head + "\n".join(map(as_html, grids)))


def _is_text(grid: Grid, column: int) -> bool:
    return column < grid.n_labels or (grid.prose and column == len(grid.header) - 1)


def as_markdown(grid: Grid) -> str:
    def text(cell: str) -> str:
        plain = re.sub(r"[\\`*_\[\]|$~#]", r"\\\g<0>", html.escape(" ".join(cell.split()), False))
        return f"**{plain}**" if isinstance(cell, Bold) else plain

    rule = "|".join(":--" if _is_text(grid, i) else "--:" for i in range(len(grid.header)))
    header, *rows = (f"| {' | '.join(map(text, row))} |" for row in (grid.header, *grid.rows))
    return "\n".join([text(grid.caption), "", *([header, f"|{rule}|", *rows] if rows else []), ""])


def as_html(grid: Grid) -> str:
    def line(row: list[str], tag: str) -> str:
        cells = []
        for column, cell in enumerate(row):
            text = f"<b>{html.escape(cell)}</b>" if isinstance(cell, Bold) else html.escape(cell)
            side = "left" if _is_text(grid, column) else "right"
            prose = ' class="prose"' * (grid.prose and column == len(row) - 1)
            cells.append(f'<{tag} style="text-align:{side}"{prose}>{text}</{tag}>')
        return f"<tr>{''.join(cells)}</tr>\n"

    caption = f'<p class="note">{html.escape(grid.caption)}</p>\n'
    if not grid.rows:
        return caption
    body = "".join(line(row, "td") for row in grid.rows)
    table = f"<table><thead>{line(grid.header, 'th')}</thead><tbody>\n{body}</tbody></table>"
    return f'<div class="scroll">{table}</div>\n{caption}'


def as_latex(grid: Grid) -> str:
    """Return floats that need only booktabs. A large grid is cut into several that fit a page."""
    if not grid.rows:
        return f"% {' '.join(grid.caption.split())}\n"
    labels, others = list(range(grid.n_labels)), list(range(grid.n_labels, len(grid.header)))
    height = _ROWS_A_PAGE // 8 if grid.prose else _ROWS_A_PAGE
    floats = [
        _latex_float(
            grid,
            grid.rows[top : top + height],
            labels + others[left:][:_COLUMNS_A_PAGE],
            bool(top or left),
        )
        for left in range(0, len(others), _COLUMNS_A_PAGE)
        for top in range(0, len(grid.rows), height)
    ]
    return "\n".join(floats)


def _latex_float(grid: Grid, rows: list[list[str]], columns: list[int], continued: bool) -> str:
    def text(cell: str) -> str:
        plain = "".join(_LATEX.get(sign, sign) for sign in " ".join(cell.split()))
        plain = re.sub(r"-\{\}(?!-)", "-", plain)  # the braces only keep hyphens from joining
        return rf"\textbf{{{plain}}}" if isinstance(cell, Bold) else plain

    def line(row: list[str]) -> str:
        return " & ".join(text(row[column]) for column in columns) + r" \\"

    layout = ["l" if _is_text(grid, column) else "r" for column in columns]
    if grid.prose and columns[-1] == len(grid.header) - 1:
        layout[-1] = r"p{0.35\linewidth}"
    return "\n".join(
        [
            r"\begin{table}[htbp]",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{'Continued.' if continued else text(grid.caption)}}}",
            rf"\begin{{tabular}}{{{''.join(layout)}}}",
            *(r"\toprule", line(grid.header), r"\midrule", *map(line, rows), r"\bottomrule"),
            r"\end{tabular}",
            "\\end{table}\n",
        ]
    )
