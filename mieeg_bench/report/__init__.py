"""Tables, figures and a page, made from a run folder."""

from mieeg_bench.report.page import write_report
from mieeg_bench.report.tables import summarize

__all__ = ["summarize", "write_report"]
