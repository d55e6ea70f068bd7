"""Statistics, tables, figures and a page, made from run folders and results files."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from mieeg_bench.core.ledger import Ledger, Say, to_stderr
from mieeg_bench.errors import InputError
from mieeg_bench.report.cautions import with_cautions
from mieeg_bench.report.formats import Table, joined
from mieeg_bench.report.results_file import from_frame
from mieeg_bench.report.runs import from_runs
from mieeg_bench.report.sources import from_sources
from mieeg_bench.report.summary import summary
from mieeg_bench.store import Run, RunFolder

__all__ = ["load_report", "summarize", "write_report"]

if TYPE_CHECKING:
    from mieeg_bench.report.page import Report


def load_report(
    *sources: str | Path, metric: str | None = None, reference: str | None = None
) -> "Report":
    """Return the tables, figures, findings and methods of run folders and CSV files of results.

    Nothing is written. `metric` and `reference` are those of `mieeg-bench report`.

    A CSV file needs the columns `score`, `subject`, `dataset` and `pipeline`. It may also have
    `session`, `seed`, `evaluation`, `paradigm`, `n_classes`, `align`, `test_access` and the trial
    counts. Semicolons, tabs, decimal commas and percentages are read too, and an empty score
    leaves that subject out for that pipeline.
    """
    from mieeg_bench.report.page import Report

    if not sources:
        raise InputError("load_report got no folder. Pass one that `run_study` wrote.")
    return Report(from_sources(list(map(_opened, sources)), metric, reference))


def write_report(
    source: Run | Path | str | Sequence[Run | Path | str] | pd.DataFrame,
    out: Path | None = None,
    metric: str | None = None,
    reference: str | None = None,
    say: Say = to_stderr,
) -> Path:
    """Write the report of runs and CSV files of results, or of MOABB's frame. Return its page.

    `out` is by default the folder `report` in the first run, or in the working folder. `say` is
    told of each file that stays because it is the user's.
    """
    # seaborn is slow to import, and `summarize` does not need it.
    from mieeg_bench.report.page import write_page

    if isinstance(source, pd.DataFrame):
        comparison = from_frame(source, metric, reference)
    else:
        sources = [source] if isinstance(source, Run | Path | str) else source
        comparison = from_sources(list(map(_opened, sources)), metric, reference)
    home = comparison.runs[0].folder.path if comparison.runs else Path()
    return write_page(comparison, Path(out or home / "report"), say)


def _opened(source: Run | Path | str) -> Run | Path:
    if isinstance(source, Run):
        return source
    path = Path(source).expanduser()
    return path if path.is_file() else RunFolder(path).read()


def stored_text(folder: Path, name: str) -> str:
    """Return a file of a run folder's report, such as findings.txt, or "" if there is none."""
    path = Ledger(folder / "report", "report").latest(name)
    return path.read_text("utf-8", "replace") if path.is_file() else ""


def summarize(run: Run) -> pd.DataFrame:
    """Return a run's `summary` table, with a row for each dataset, evaluation and pipeline."""
    return joined([with_cautions(Table(summary(s), []), s) for s in from_runs([run]).datasets])
