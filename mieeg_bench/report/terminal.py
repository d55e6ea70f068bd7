"""Tables for the terminal, such as the scores that a run prints when it ends."""

from rich.table import Column, Table

from mieeg_bench.report.access import HEADINGS, facts_over, with_access_columns
from mieeg_bench.report.cautions import chance_sentences
from mieeg_bench.report.formats import Grid
from mieeg_bench.report.numbers import score
from mieeg_bench.report.scores import Scores
from mieeg_bench.report.summary import summary
from mieeg_bench.stats.metrics import ACCURACY, F1, KAPPA


def score_table(scores: Scores) -> Table:
    """Return each pipeline's mean in the compared metric, accuracy, kappa and F1."""
    metrics = dict.fromkeys([scores.metric, ACCURACY, KAPPA, F1])
    means, rows = summary(scores.best_first()), []
    for name, row in means.iterrows():
        if row["missing_folds"]:
            rows.append([name, f"{row['missing_folds']} folds missing"])
        else:
            flaw = f" ({row['flaw']})" if row["flaw"] else ""
            rows.append([scores.qualified(name) + flaw, *(score(row[m.name], m) for m in metrics)])
    header = ["Pipeline", *(metric.heading for metric in metrics)]
    grid = Grid(" ".join(chance_sentences(scores)), header, rows)
    return as_rich(with_access_columns(grid, facts_over([scores], means.index)), scores.title)


def as_rich(grid: Grid, title: str | None = None) -> Table:
    """Return a grid as a table that a console prints. Long names fold, and are never cut."""
    columns = (
        Column(text, overflow="fold", no_wrap=text in HEADINGS.values()) for text in grid.header
    )
    table = Table(*columns, title=title, caption=grid.caption)
    for row in grid.rows:
        table.add_row(*row)
    return table
