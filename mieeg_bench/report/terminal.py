"""Tables for the terminal, such as the scores that a run prints when it ends."""

from rich.table import Column, Table

from mieeg_bench.report.access import HEADINGS, with_access_columns
from mieeg_bench.report.cautions import chance_sentences
from mieeg_bench.report.formats import Grid
from mieeg_bench.report.scores import Scores
from mieeg_bench.report.summary import summary
from mieeg_bench.stats.metrics import ACCURACY, F1, KAPPA


def score_table(scores: Scores) -> Table:
    """Return each pipeline's mean in the compared metric, accuracy, kappa and F1."""
    metrics = dict.fromkeys([scores.metric, ACCURACY, KAPPA, F1])
    headers = [f"{m.title}, %" if m.percent else m.title for m in metrics]
    means, rows = summary(scores).fillna({"flaw": ""}), []
    for name, row in means.iterrows():
        if row["missing_folds"]:
            rows.append([name, f"{row['missing_folds']} folds missing"])
        else:
            cells = (
                f"{100 * row[m.name]:.1f}" if m.percent else f"{row[m.name]:.2f}" for m in metrics
            )
            flaw = f" ({row['flaw']})" if row["flaw"] else ""
            rows.append([scores.qualified(name) + flaw, *cells])
    if any(scores.test_access.values()):
        means["test_access"] = means.index.map(scores.test_access)
    grid = Grid(" ".join(chance_sentences(scores)), ["Pipeline", *headers], rows)
    return as_rich(with_access_columns(grid, means), scores.title)


def as_rich(grid: Grid, title: str | None = None) -> Table:
    """Return a grid as a table that a console prints. Long names fold, and are never cut."""
    columns = (
        Column(text, overflow="fold", no_wrap=text in HEADINGS.values()) for text in grid.header
    )
    table = Table(*columns, title=title, caption=grid.caption)
    for row in grid.rows:
        table.add_row(*row)
    return table
