"""One comparison from runs and files of results."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mieeg_bench.errors import InputError
from mieeg_bench.report.numbers import naming
from mieeg_bench.report.results_file import from_file
from mieeg_bench.report.runs import from_runs
from mieeg_bench.report.scores import Comparison
from mieeg_bench.stats.metrics import UNNAMED
from mieeg_bench.store import Run


def from_sources(
    sources: Sequence[Run | Path], metric: str | None, reference: str | None
) -> Comparison:
    """Pool the runs, and set each file's scores beside theirs.

    A file does not tell its trials and folds, so its scores are paired with no other source's.
    """
    runs = [source for source in sources if isinstance(source, Run)]
    files = list(dict.fromkeys(source for source in sources if isinstance(source, Path)))
    if not files:
        return from_runs(runs, metric, reference)
    if len(files) == 1 and not runs:
        return from_file(files[0], metric, reference)
    parts, cautions = [from_runs(runs, metric)] if runs else [], []
    has_twins = len({file.name for file in files}) < len(files)
    for file in files:
        part, name = from_file(file, metric, None), str(file) if has_twins else file.name
        if part.metric == UNNAMED or part.metric != (parts or [part])[0].metric:
            raise InputError(
                f"{file}: its metric is unknown, or not that of the others. Name one for all with "
                "`--metric`. MOABB's score is by default roc_auc for two classes, else accuracy."
            )
        for scores in part.datasets:
            scores.source = name
        cautions += _cautions(name, part, parts)
        parts.append(part)
    first = parts[0]
    return replace(
        first,
        name=", ".join(dict.fromkeys(part.name for part in parts)),
        datasets=[scores for part in parts for scores in part.datasets],
        reference=reference or first.reference,
        planned_reference=first.planned_reference and reference in (None, first.reference),
        alphabetical_reference=first.alphabetical_reference and not reference,
        cautions=cautions,
    )


def _cautions(name: str, part: Comparison, earlier: list[Comparison]) -> list[str]:
    found = [
        f"The trials and folds of {name} are unknown, so its scores are tested only against each "
        f"other{', and enter no mean rank' if earlier and earlier[0].runs else ''}."
    ]
    if len(part.datasets[0].metrics) == 1:
        found.append(f"Its score is {part.metric.label} as stated for this report.")
    known = {pipeline for other in earlier for pipeline in other.pipelines}
    found += naming(
        (pipeline for pipeline in part.pipelines if pipeline in known),
        "Its {} need not be the pipeline that has this name elsewhere.",
        "Its {} need not be the pipelines that have these names elsewhere.",
    )
    return [" ".join(found)]
