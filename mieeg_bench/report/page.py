"""The report: its tables and figures, and one HTML page that needs no other file."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from mieeg_bench.core.files import write_text
from mieeg_bench.core.ledger import Ledger, Say
from mieeg_bench.report.analysis import Analysis, Picture
from mieeg_bench.report.cautions import with_cautions
from mieeg_bench.report.citing import citations
from mieeg_bench.report.explanations import stored_explanations
from mieeg_bench.report.figures import house_style, save
from mieeg_bench.report.formats import joined, write_table
from mieeg_bench.report.methods import methods
from mieeg_bench.report.ranking import (
    groups_of_people,
    overall_figures,
    rank_findings_by_access,
    rank_over_datasets,
    ranking_findings,
)
from mieeg_bench.report.rendering import render
from mieeg_bench.report.scores import Comparison
from mieeg_bench.report.sections import SECTIONS
from mieeg_bench.store.migrations import adopt_report


class Chapter:
    """One dataset's sections. With several datasets, its figures' names end in `suffix`."""

    def __init__(self, analysis: Analysis, suffix: str) -> None:
        self.scores, self.suffix = analysis.scores, suffix
        self.sections = [build(analysis) for build in SECTIONS]
        self.cautions = [text for section in self.sections for text in section.cautions]
        self.findings = [text for section in self.sections for text in section.findings]
        for section in self.sections:
            for name, table in section.tables.items():
                section.tables[name] = with_cautions(table, self.scores)


class Report:
    """What the page shows, under the names of its files."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison, self._ranking = comparison, rank_over_datasets(comparison)
        self._is_of_several = len(comparison.datasets) > 1
        analyses = [Analysis(scores, comparison) for scores in comparison.datasets]
        self._chapters = [
            Chapter(analysis, f"-{number}" if self._is_of_several else "")
            for number, analysis in enumerate(analyses, start=1)
        ]
        self._overall = overall_figures(analyses, self._ranking) if self._is_of_several else {}
        tables = defaultdict(list)
        for chapter in self._chapters:
            for section in chapter.sections:
                for name, table in section.tables.items():
                    tables[name].append(table)
        for name, each in tables.items():
            # A grid has the same label on the page as in the file that joins the datasets.
            for number, grid in enumerate((grid for t in each for grid in t.grids), start=1):
                grid.label = f"{name}-{number}"
        self._tables = {name: each for name, each in tables.items() if each[0].has_files}

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Each table as a frame of fractions, such as `summary`, `subjects` and `pairwise`."""
        return {name: joined(each) for name, each in self._tables.items()}

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """Each figure as matplotlib's, such as `subjects` and `differences`."""
        with house_style():
            return {name: picture.draw() for name, picture in self._pictures().items()}

    @property
    def findings(self) -> str:
        """The sentences with which the page opens."""
        return "\n".join(
            " ".join(chapter.cautions + chapter.findings) for chapter in self._chapters
        )

    @property
    def methods(self) -> str:
        """A draft of a paper's methods paragraph."""
        by_kind = zip(*(chapter.sections for chapter in self._chapters), strict=True)
        sentences = (text for kind in by_kind for section in kind for text in section.methods)
        return methods(self._comparison, self._ranking, dict.fromkeys(sentences))

    def _pictures(self) -> dict[str, Picture]:
        return {
            name + chapter.suffix: picture
            for chapter in self._chapters
            for section in chapter.sections
            for name, picture in section.figures.items()
        } | self._overall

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
        bibtex = citations(comparison)
        write_text(out / "citations.bib", bibtex)
        is_one_group = groups_of_people(comparison).max() == 0
        ranking = rank_findings_by_access(comparison, self._ranking)
        ranking.append(ranking_findings(self._ranking, is_one_group))
        render(
            "index.html",
            out / "index.html",
            name=comparison.name,
            notes=sorted({run.manifest.study.note or "" for run in comparison.runs} - {""}),
            chapters=self._chapters,
            overall=self._overall,
            pictures=drawn,
            ranking=" ".join(ranking) if self._is_of_several else None,
            methods=self.methods,
            citations=bibtex,
            explanations=explanations,
        )


def write_page(comparison: Comparison, out: Path, say: Say) -> Path:
    """Draft the whole report before any file of an earlier one is replaced."""
    adopt_report(out, say)
    ledger = Ledger(out, "report", say)
    with ledger.writing() as draft:
        Report(comparison)._draft(draft, stored_explanations(out))
    return ledger.latest("index.html")
