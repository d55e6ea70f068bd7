"""Entering a report that has no ledger into one.

The page holds the figures and citations, which shows whether those were edited. For the others
only their times tell, and a copy can lose these, so all that is adopted is also kept in an archive.
"""

import base64
import html
import json
import re
from contextlib import suppress
from pathlib import Path
from statistics import median_low
from zipfile import ZIP_DEFLATED, ZipFile

from mieeg_bench.core.files import atomic
from mieeg_bench.core.ledger import LEDGER, Ledger, Say

BACKUP = f"{LEDGER}-backup.zip"
_MARK = '<meta name="generator" content="mieeg-bench">'
_TABLES = ("summary", "subjects", "pairwise", "ablations", "cost", "published", "calibration")
_FIGURES = (
    *("subjects", "differences", "confusion", "curves", "cost", "calibration"),
    *("critical-difference", "forest"),
)
_ANALYSIS_FILES = (".png", ".pdf", ".csv")
_SLACK = 10  # seconds, within which the tables and the page were written or copied


def adopt_report(folder: Path, say: Say) -> None:
    ledger, page = Ledger(folder, "report"), folder / "index.html"
    if ledger.written or not page.is_file():
        return
    text = page.read_text("utf-8", errors="replace")
    tables = [
        path
        for name in _TABLES
        if _starts_as_ours(folder / "tables" / f"{name}.html")
        for kind in ("csv", "md", "tex", "html")
        if (path := folder / "tables" / f"{name}.{kind}").is_file()
    ]
    if _MARK not in text[:1000] or not tables:
        return
    written = median_low(map(_time, tables))
    latest = written + _SLACK
    # The page was written last, unless the times are those of a copy.
    before_page = min(latest, _time(page)) if written < _time(page) else latest
    report = _up_to(before_page, tables) + _up_to(latest, [page, *_shown(folder / "figures", text)])
    bibtex = folder / "citations.bib"
    if bibtex.is_file() and _is_quoted(bibtex.read_text("utf-8", errors="replace"), text):
        report.append(bibtex)
    analyses = _analyses(folder / "explain")

    if not (folder / BACKUP).exists():
        with (
            atomic(folder / BACKUP) as partial,
            ZipFile(partial, "w", ZIP_DEFLATED, strict_timestamps=False) as archive,
        ):
            for path in (*report, *analyses):
                archive.write(path, path.relative_to(folder))
        say(f"The earlier report in {folder} has no ledger, so a copy is kept in {BACKUP} there.")
    Ledger(folder / "explain", "explain").record({path.name: path for path in analyses})
    ledger.record({path.relative_to(folder).as_posix(): path for path in report})


def _time(path: Path) -> float:
    return path.stat().st_mtime


def _up_to(moment: float, paths: list[Path]) -> list[Path]:
    return [path for path in paths if path.is_file() and _time(path) <= moment]


def _starts_as_ours(table: Path) -> bool:
    return table.is_file() and f"<title>{table.stem}</title>".encode() in table.read_bytes()[:200]


def _is_quoted(content: str, page: str) -> bool:
    blocks = re.findall(r"<pre[^>]*>(.*?)</pre>", page, re.DOTALL)
    return content.strip() in (html.unescape(block).strip() for block in blocks)


def _shown(folder: Path, page: str) -> list[Path]:
    """Return the pictures that the page holds, and their PDF files."""
    return [
        path.with_suffix(suffix)
        for path in folder.glob("*.png")
        if path.stem.rstrip("0123456789-") in _FIGURES
        and base64.b64encode(path.read_bytes()).decode() in page
        for suffix in (".png", ".pdf")
    ]


def _analyses(folder: Path) -> list[Path]:
    index = folder / "index.json"
    with suppress(OSError, ValueError, KeyError, TypeError):
        stems = {entry["stem"] for entry in json.loads(index.read_bytes())}
        files = [p for p in folder.iterdir() if p.stem in stems and p.suffix in _ANALYSIS_FILES]
        return _up_to(_time(index) + _SLACK, [index, *files])
    return []
