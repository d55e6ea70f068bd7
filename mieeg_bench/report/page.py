"""The report: its tables and figures, and one HTML page that needs no other file."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from mieeg_bench.core.files import write_text
from mieeg_bench.core.ledger import Ledger, Say
from mieeg_bench.report.access import with_access
from mieeg_bench.report.calibration import calibration_table
from mieeg_bench.report.captions import (
    Captioned,
    calibration_figures,
    dataset_figures,
    online_figures,
    overall_figures,
    sweep_figures,
)
from mieeg_bench.report.citing import citations
from mieeg_bench.report.cohorts import groups_of_people
from mieeg_bench.report.controls import alarms, control_grids
from mieeg_bench.report.explanations import stored_explanations
from mieeg_bench.report.figures import house_style, pipeline_colours, save
from mieeg_bench.report.findings import findings, ranking_findings
from mieeg_bench.report.formats import Table, joined, write_table
from mieeg_bench.report.methods import methods
from mieeg_bench.report.online import online_findings, online_table
from mieeg_bench.report.people import people_table
from mieeg_bench.report.rendering import render
from mieeg_bench.report.scores import Comparison
from mieeg_bench.report.statistics import rank_over_datasets
from mieeg_bench.report.sweeps import sweep_cautions, sweep_method, sweep_table
from mieeg_bench.report.tables import NAMES, Tables
from mieeg_bench.store.adoption import adopt_report


class Section:
    """One dataset's part. With several datasets, its figures' names end in `suffix`."""

    def __init__(self, tables: Tables, suffix: str) -> None:
        self.tables, self.scores, self.suffix = tables, tables.scores, suffix
        optional = {
            "people": people_table(tables),
            "calibration": calibration_table(self.scores),
            "online": online_table(self.scores),
            "sweeps": sweep_table(self.scores),
        }
        self.by_name = {
            name: with_access(table, self.scores)
            for name, table in ({name: getattr(tables, name) for name in NAMES} | optional).items()
            if table is not None
        }
        self.findings = findings(tables) + online_findings(optional["online"])
        self.alarms = alarms(self.scores) + sweep_cautions(self.scores, optional["sweeps"])

    def figures(self, colours: dict[str, Any]) -> Iterator[Captioned]:
        yield from dataset_figures(self.tables, colours)
        yield from calibration_figures(self.scores, self.by_name.get("calibration"), colours)
        yield from online_figures(self.scores, self.by_name.get("online"), colours)
        yield from sweep_figures(self.scores, self.by_name.get("sweeps"), colours)


class Report:
    """What the page shows, under the names of its files."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison, self._is_of_several = comparison, len(comparison.datasets) > 1
        self._ranking = rank_over_datasets(comparison)
        self._sections = [
            Section(Tables(scores, comparison), f"-{number}" * self._is_of_several)
            for number, scores in enumerate(comparison.datasets, start=1)
        ]

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Each table as a frame of fractions, such as `summary`, `subjects` and `pairwise`."""
        return {name: joined(each) for name, each in self._by_name().items()}

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """Each figure as matplotlib's, such as `subjects` and `differences`."""
        with house_style():
            return {name: figure for name, _, figure in self._drawn()}

    @property
    def findings(self) -> str:
        """The sentences with which the page opens."""
        return "\n".join(" ".join([*own.alarms, *own.findings]) for own in self._sections)

    @property
    def methods(self) -> str:
        """A draft of a paper's methods paragraph."""
        each = (sweep_method(own.scores, own.by_name.get("sweeps")) for own in self._sections)
        return methods(self._comparison, self._ranking, list(chain(*each)))

    def _by_name(self) -> dict[str, list[Table]]:
        found: dict[str, list[Table]] = {}
        for section in self._sections:
            for name, table in section.by_name.items():
                found.setdefault(name, []).append(table)
        return found

    def _n_grids_before(self, section: Section, name: str) -> int:
        """A table has the same LaTeX label on the page as in the file that joins the datasets."""
        earlier = self._sections[: self._sections.index(section)]
        return sum(len(own.by_name[name].grids) for own in earlier if name in own.by_name)

    def _drawn(self) -> Iterator[Captioned]:
        colours = pipeline_colours(self._comparison.pipelines)
        for section in self._sections:
            for name, caption, figure in section.figures(colours):
                yield name + section.suffix, caption, figure
        if self._is_of_several:
            tables = [section.tables for section in self._sections]
            yield from overall_figures(self._comparison, tables, self._ranking, colours)

    def _draft(self, out: Path, explanations: dict[str, list[dict[str, Any]]]) -> None:
        pictures = {}
        with house_style():
            for name, caption, figure in self._drawn():
                save(figure, stem := out / "figures" / name)
                files = {kind: stem.with_suffix(f".{kind}") for kind in ("png", "pdf")}
                pictures[name] = {"stem": name, "caption": caption} | files
        for name, each in self._by_name().items():
            write_table(out / "tables" / name, each)
        write_text(out / "citations.bib", bibtex := citations(self._comparison))
        is_one_group = len(set(groups_of_people(self._comparison))) == 1
        render(
            "index.html",
            out / "index.html",
            name=self._comparison.name,
            notes=sorted({run.manifest.study.note or "" for run in self._comparison.runs} - {""}),
            sections=self._sections,
            pictures=pictures,
            ranking=ranking_findings(self._ranking, is_one_group) if self._is_of_several else None,
            methods=self.methods,
            citations=bibtex,
            n_before=self._n_grids_before,
            explanations=explanations,
            control_grids=control_grids,
        )


def write_page(comparison: Comparison, out: Path, say: Say) -> Path:
    """Draft the whole report before any file of an earlier one is replaced."""
    adopt_report(out, say)
    with (ledger := Ledger(out, "report", say)).writing() as draft:
        Report(comparison)._draft(draft, stored_explanations(out))
    return ledger.latest("index.html")
