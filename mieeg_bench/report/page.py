"""The report's folder: tables, figures, and one HTML page that needs no other file."""

import base64
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from mieeg_bench.core.files import write_text
from mieeg_bench.core.ledger import Ledger, Say
from mieeg_bench.report import figures
from mieeg_bench.report.calibration import calibration_table
from mieeg_bench.report.captions import (
    Captioned,
    calibration_figures,
    dataset_figures,
    overall_figures,
)
from mieeg_bench.report.controls import alarms, control_grids
from mieeg_bench.report.explanations import stored_explanations
from mieeg_bench.report.findings import findings, ranking_findings
from mieeg_bench.report.formats import write_table
from mieeg_bench.report.methods import citations, methods
from mieeg_bench.report.people import people_table
from mieeg_bench.report.rendering import render
from mieeg_bench.report.scores import Comparison
from mieeg_bench.report.statistics import rank_over_datasets
from mieeg_bench.report.tables import NAMES, Tables
from mieeg_bench.store.adoption import adopt_report


def write_page(comparison: Comparison, out: Path, say: Say) -> Path:
    """Draft the whole report before any file of an earlier one is replaced."""
    adopt_report(out, say)
    with (ledger := Ledger(out, "report", say)).writing() as draft:
        _draft(comparison, draft, stored_explanations(out))
    return ledger.latest("index.html")


def _draft(
    comparison: Comparison, out: Path, explanations: dict[str, list[dict[str, str]]]
) -> None:
    tables = [Tables(scores, comparison) for scores in comparison.datasets]
    calibrations = [calibration_table(scores) for scores in comparison.datasets]
    ranking, several = rank_over_datasets(comparison), len(tables) > 1
    colours = figures.pipeline_colours(comparison.pipelines)

    def save(drawn: Iterator[Captioned], suffix: str = "") -> dict[str, dict[str, str]]:
        saved = {}
        for name, caption, figure in drawn:
            figures.save(figure, stem := out / "figures" / f"{name}{suffix}")
            png = base64.b64encode(stem.with_suffix(".png").read_bytes()).decode()
            saved[name] = {"caption": caption, "png": png}
        return saved

    with figures.house_style():
        each = (
            chain(dataset_figures(own, colours), calibration_figures(own.scores, table, colours))
            for own, table in zip(tables, calibrations, strict=True)
        )
        drawn = [save(own, f"-{number}" * several) for number, own in enumerate(each, start=1)]
        overall = save(overall_figures(comparison, tables, ranking, colours)) if several else {}
    for name in NAMES:
        write_table(out / "tables" / name, [getattr(own, name) for own in tables])
    people = list(map(people_table, tables))
    for name, each_dataset in (("calibration", calibrations), ("people", people)):
        if present := list(filter(None, each_dataset)):
            write_table(out / "tables" / name, present)
    write_text(out / "citations.bib", bibtex := citations(comparison))

    render(
        "index.html",
        out / "index.html",
        name=comparison.name,
        sections=list(zip(tables, map(findings, tables), drawn, strict=True)),
        calibrations=calibrations,
        people=people,
        ranking=ranking_findings(ranking) if several else None,
        overall=overall,
        methods=methods(comparison, ranking is not None),
        citations=bibtex,
        alarms=alarms,
        explanations=explanations,
        control_grids=control_grids,
    )
