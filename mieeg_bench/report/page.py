"""The report: its tables and figures, and one HTML page that needs no other file."""

from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from mieeg_bench.core.files import write_text
from mieeg_bench.core.ledger import Ledger, Say
from mieeg_bench.report.analysis import Analysis, Picture
from mieeg_bench.report.cautions import with_cautions
from mieeg_bench.report.citing import citations, incomplete
from mieeg_bench.report.explanations import stored_explanations
from mieeg_bench.report.figures import house_style, save
from mieeg_bench.report.findings import gathered, opening_section
from mieeg_bench.report.formats import joined, write_table
from mieeg_bench.report.methods import methods
from mieeg_bench.report.numbers import grouped
from mieeg_bench.report.overall import OVERALL
from mieeg_bench.report.rendering import render
from mieeg_bench.report.scores import Comparison
from mieeg_bench.report.sections import SECTIONS
from mieeg_bench.store.migrations import adopt_report

_MOST_OF_SECTIONS = 2  # findings. With the leader, its lead and the cautions, that makes five


class Chapter:
    """The sections of one dataset and evaluation, whose figures' names end in `suffix`."""

    def __init__(self, analysis: Analysis, suffix: str) -> None:
        self.scores, self.suffix = analysis.scores, suffix
        self.sections = [build(analysis) for build in SECTIONS]
        for section in self.sections:
            for name, table in section.tables.items():
                section.tables[name] = with_cautions(table, self.scores)


class Report:
    """What the page shows, under the names of its files."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        analyses = [Analysis(scores, comparison) for scores in comparison.datasets]
        self._chapters = [
            Chapter(analysis, f"-{number}" if len(analyses) > 1 else "")
            for number, analysis in enumerate(analyses, start=1)
        ]
        self._overall = [build(analyses) for build in OVERALL]
        self._opening = opening_section(analyses, self._overall[0].tables["main"].data)
        self._overall.append(self._opening)
        self._cautions = gathered(
            {
                chapter.scores.label: [
                    caution for s in chapter.sections + self._overall for caution in s.cautions
                ]
                for chapter in self._chapters
            }
        )
        self._sections = [(section, "") for section in self._overall] + [
            (section, chapter.suffix) for chapter in self._chapters for section in chapter.sections
        ]
        tables = grouped(item for section, _ in self._sections for item in section.tables.items())
        for name, each in tables.items():
            # A grid has the same label on the page as in the file that joins the datasets.
            for number, grid in enumerate((grid for t in each for grid in t.grids), start=1):
                grid.label = f"{name}-{number}"
        self._tables = {name: each for name, each in tables.items() if each[0].has_files}

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Each table as a frame of fractions, such as `main`, `summary` and `pairwise`."""
        return {name: joined(each) for name, each in self._tables.items()}

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """Each figure as matplotlib's, such as `subjects` and `differences`."""
        with house_style():
            return {name: picture.draw() for name, picture in self._pictures().items()}

    @property
    def findings(self) -> str:
        """The at most five findings with which the page opens, one a line."""
        cautions = [f"Take care: {'; '.join(self._cautions)}."] if self._cautions else []
        return "\n".join(" ".join(text.split()) for text in self._results() + cautions)

    @property
    def cautions(self) -> str:
        """In full, what the last of the findings names. One a line."""
        return "\n".join(text for texts in self._cautions.values() for text in texts)

    @property
    def methods(self) -> str:
        """A draft of a paper's methods paragraph."""
        by_kind = zip(*(chapter.sections for chapter in self._chapters), strict=True)
        sentences = (text for kind in by_kind for section in kind for text in section.methods)
        overall = (text for section in self._overall for text in section.methods)
        return methods(self._comparison, dict.fromkeys(sentences), overall)

    def _results(self) -> list[str]:
        """Return the findings but for the cautions. The first dataset speaks for a section."""
        found: dict[str, str] = {}
        for chapter in self._chapters:
            where = [f"That is on {chapter.scores.label}."] if chapter.suffix else []
            for section in chapter.sections:
                if section.findings:
                    found.setdefault(section.title, "\n".join([*section.findings, *where]))
        return [*self._opening.findings, *list(found.values())[:_MOST_OF_SECTIONS]]

    def _pictures(self) -> dict[str, Picture]:
        return {
            name + suffix: picture
            for section, suffix in self._sections
            for name, picture in section.figures.items()
        }

    def _draft(self, out: Path, explanations: dict[str, Any]) -> None:
        comparison, drawn = self._comparison, {}
        with house_style():
            for name, picture in self._pictures().items():
                stem = out / "figures" / name
                save(picture.draw(), stem)
                files = {kind: stem.with_suffix(f".{kind}") for kind in ("png", "pdf")}
                drawn[name] = {"stem": name, "caption": picture.caption} | files
        for name, each in self._tables.items():
            write_table(out / "tables" / name, each)
        bibtex = citations(comparison, (name for s, _ in self._sections for name in s.cites))
        write_text(out / "findings.txt", f"{self.findings}\n")
        write_text(out / "citations.bib", bibtex)
        render(
            "index.html",
            out / "index.html",
            name=comparison.name,
            notes=sorted({run.manifest.study.note or "" for run in comparison.runs} - {""}),
            findings=self._results(),
            cautions=self._cautions,
            chapters=self._chapters,
            overall=self._overall,
            pictures=drawn,
            methods=self.methods,
            citations=bibtex,
            incomplete=incomplete(bibtex),
            explanations=explanations,
        )


def write_page(comparison: Comparison, out: Path, say: Say) -> Path:
    """Draft the whole report before any file of an earlier one is replaced."""
    adopt_report(out, say)
    ledger = Ledger(out, "report", say)
    with ledger.writing() as draft:
        Report(comparison)._draft(draft, stored_explanations(out))
    return ledger.latest("index.html")
