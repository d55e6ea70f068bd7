"""Statistics, tables, figures and a page, made from run folders or a results file."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from mieeg_bench.core.ledger import Say, to_stderr
from mieeg_bench.errors import InputError
from mieeg_bench.report.cautions import with_cautions
from mieeg_bench.report.formats import Table, joined
from mieeg_bench.report.runs import from_runs
from mieeg_bench.report.summary import summary
from mieeg_bench.store import Run, RunFolder

__all__ = ["load_report", "summarize", "write_report"]

if TYPE_CHECKING:
    from mieeg_bench.report.page import Report


def load_report(
    *folders: str | Path, metric: str | None = None, reference: str | None = None
) -> "Report":
    """Return the tables, figures, findings and methods of one or more run folders.

    Nothing is written. `metric` and `reference` are those of `mieeg-bench report`.
    """
    from mieeg_bench.report.page import Report

    if not folders:
        raise InputError("load_report got no folder. Pass one that `run_study` wrote.")
    return Report(from_runs([RunFolder(path).read() for path in folders], metric, reference))


def write_report(
    source: Run | Sequence[Run] | pd.DataFrame | Path | str,
    out: Path | None = None,
    metric: str | None = None,
    reference: str | None = None,
    say: Say = to_stderr,
) -> Path:
    """Write the report of runs, or of MOABB's results as a frame or a CSV file. Return its page.

    `out` is by default the folder `report` in the first run, or in the working folder. `say` is
    told of each file that stays because it is the user's.
    """
    # seaborn and scikit-posthocs are slow to import, and `summarize` needs neither.
    from mieeg_bench.report.page import write_page
    from mieeg_bench.report.results_file import from_file, from_frame

    if isinstance(source, pd.DataFrame):
        comparison = from_frame(source, metric, reference)
    elif isinstance(source, Path | str):
        comparison = from_file(Path(source), metric, reference)
    else:
        runs = [source] if isinstance(source, Run) else list(source)
        comparison, out = from_runs(runs, metric, reference), out or runs[0].folder.path / "report"
    return write_page(comparison, Path(out or "report"), say)


def summarize(run: Run) -> pd.DataFrame:
    """Return a run's `summary` table, with a row for each dataset and pipeline."""
    return joined([with_cautions(Table(summary(s), []), s) for s in from_runs([run]).datasets])
