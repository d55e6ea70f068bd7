"""Parts of a report, without writing its page."""

from mieeg_bench.report.analysis import Analysis
from mieeg_bench.report.page import Chapter, Report

NAMES = ("summary", "subjects", "pairwise", "ablations", "cost", "published")  # in every report


def analysis_of(comparison):
    return Analysis(comparison.datasets[0], comparison)


def table_of(comparison, name):
    """Return a table of the first dataset, with its data and its grids."""
    sections = Chapter(analysis_of(comparison), "").sections
    return next(section.tables[name] for section in sections if name in section.tables)


def findings_of(comparison):
    """Return the findings, and the cautions that they name."""
    report = Report(comparison)
    return f"{report.findings} {report.cautions}".replace("\n", " ")


def marks_of(comparison):
    """Tell for each pipeline whether the summary marks it as higher or lower than the reference."""
    return table_of(comparison, "summary").data.set_index("pipeline")["against_reference"].to_dict()


def draw_only(monkeypatch, *names):
    """Leave out the figures whose names start otherwise, since figures take most of the time."""
    every = Report._pictures
    monkeypatch.setattr(
        Report,
        "_pictures",
        lambda self: {n: p for n, p in every(self).items() if n.startswith(names)},
    )
