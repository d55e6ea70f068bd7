"""The scores that a run prints when it ends."""

from rich.table import Table

from mieeg_bench.report.chance import chance_sentences
from mieeg_bench.report.scores import Scores, heading, in_percent
from mieeg_bench.report.summary import summary


def score_table(scores: Scores) -> Table:
    metrics = list(dict.fromkeys([scores.metric, "accuracy", "kappa", "f1"]))
    headers = [heading(m) + ", %" * in_percent(m) for m in metrics]
    table = Table(
        "Pipeline", *headers, title=scores.title, caption=" ".join(chance_sentences(scores))
    )
    for row in summary(scores).fillna({"flaw": ""}).to_dict("records"):
        if row["missing_folds"]:
            table.add_row(row["pipeline"], f"{row['missing_folds']} folds missing")
        else:
            cells = (f"{100 * row[m]:.1f}" if in_percent(m) else f"{row[m]:.2f}" for m in metrics)
            name = scores.qualified(row["pipeline"])
            table.add_row(name + f" ({row['flaw']})" * bool(row["flaw"]), *cells)
    return table
