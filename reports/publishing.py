"""Keeping the reference studies' results here, and showing them on the manual's results page."""

import re
import shutil
from pathlib import Path

from mieeg_bench.report.formats import as_markdown
from reports.page_tables import GRIDS, TABLES

HERE = Path(__file__).parent
STUDIES = sorted(HERE.glob("studies/*.yml"))
PAGE = HERE.parent / "docs" / "results.md"

_SCORES = ("results.csv", "controls.csv", "sweeps.csv", "online.csv")
_KEPT_TABLES = {
    "main": ["main", "summary", "pairwise", "sweeps"],
    "leaderboard": ["leaderboard", "after_cue"],
    "adaptation/report": ["summary", "ablations", "calibration"],
    "online/report": ["online"],
}


def publish(runs: Path) -> None:
    """Copy what is kept of the run folders in `runs`, and renew the page's tables and picture."""
    for study in STUDIES:
        kept = HERE / "scores" / study.stem
        kept.mkdir(parents=True, exist_ok=True)
        for file in (runs / study.stem).iterdir():
            if file.name in _SCORES:
                shutil.copy(file, kept)
    shutil.copy(runs / STUDIES[0].stem / "versions.yml", HERE)
    for report, names in _KEPT_TABLES.items():
        kept = TABLES / Path(report).parts[0]
        kept.mkdir(parents=True, exist_ok=True)
        for name in names:
            shutil.copy(runs / report / "tables" / f"{name}.csv", kept)
    shutil.copy(runs / "main" / "figures" / "ranking.png", PAGE.parent / "images")
    PAGE.write_text(with_tables(PAGE.read_text(encoding="utf-8")), encoding="utf-8")


def with_tables(page: str) -> str:
    """Renew each table that follows a comment with its name."""

    def renewed(found: re.Match[str]) -> str:
        return f"<!--{found[1]}-->\n\n{as_markdown(GRIDS[found[1]]()).lstrip()}"

    return re.sub(r"<!--(\w+)-->\n\n(?:\|.*\n)+", renewed, page)
