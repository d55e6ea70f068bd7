"""The scores that a run prints when it ends."""

from rich.table import Table

from mieeg_bench.report.cautions import chance_sentences
from mieeg_bench.report.scores import Scores
from mieeg_bench.report.summary import summary
from mieeg_bench.stats.metrics import ACCURACY, F1, KAPPA


def score_table(scores: Scores) -> Table:
    """Return each pipeline's mean in the compared metric, accuracy, kappa and F1."""
    metrics = dict.fromkeys([scores.metric, ACCURACY, KAPPA, F1])
    headers = [f"{m.title}, %" if m.percent else m.title for m in metrics]
    table = Table(
        "Pipeline", *headers, title=scores.title, caption=" ".join(chance_sentences(scores))
    )
    for name, row in summary(scores).fillna({"flaw": ""}).iterrows():
        if row["missing_folds"]:
            table.add_row(name, f"{row['missing_folds']} folds missing")
        else:
            cells = (
                f"{100 * row[m.name]:.1f}" if m.percent else f"{row[m.name]:.2f}" for m in metrics
            )
            flaw = f" ({row['flaw']})" if row["flaw"] else ""
            table.add_row(scores.qualified(name) + flaw, *cells)
    return table
