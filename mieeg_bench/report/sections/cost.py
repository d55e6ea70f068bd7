"""What each pipeline costs to train and to use. docs/cost.md defines the figures."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from math import nan
from statistics import fmean, median

import pandas as pd

from mieeg_bench.report import figures
from mieeg_bench.report.analysis import Analysis, Picture, Section
from mieeg_bench.report.formats import Grid, Table
from mieeg_bench.report.numbers import (
    number,
)
from mieeg_bench.store import DatasetRecord, FoldRecord, Run

COST_COLUMNS = ["pipeline", "parameters", "flops", "train_seconds", "latency_ms", "device"]


def cost_section(analysis: Analysis) -> Section:
    """Give the `cost` table and its figure. For a table of results it is only a note."""
    scores = analysis.scores
    marks = {"dataset": scores.code} | scores.marks
    if not scores.runs:
        note = Grid(f"{analysis.where}: costs are known for run folders only.")
        return Section(
            tables={"cost": Table(pd.DataFrame(columns=[*COST_COLUMNS, *marks]), [note])}
        )
    data = pd.concat([cost_table(*part) for part in scores.runs])
    data = data.groupby("pipeline", sort=False, as_index=False).first()
    rows = [
        [
            row.pipeline,
            row.device if isinstance(row.device, str) else "–",
            "–" if pd.isna(row.parameters) else f"{row.parameters:,.0f}",
            number(row.flops / 1e6, 1),
            number(row.train_seconds, 1),
            number(row.latency_ms, 1),
        ]
        for row in data.itertuples()
    ]
    header = ["Pipeline", "Device", "Parameters", "MFLOPs", "Training (s)", "Latency (ms)"]
    caption = (
        f"{analysis.where}: measured cost. Training is a mean over fits. FLOPs and latency are "
        "for one trial. Times include a pipeline's own preprocessing, such as MVMD."
    )
    table = Table(data.assign(**marks), [Grid(caption, header, rows, n_labels=2)])
    section = Section("Cost", {"cost": table})
    means = analysis.complete[scores.metric.name]
    if len(drawn := data.set_index("pipeline").assign(score=means).dropna(subset="score")):
        section.figures["cost"] = Picture(
            "The mean score against the time to train, and to classify one trial.",
            partial(figures.cost_figure, drawn, analysis.colours, scores.title, scores.metric),
        )
    return section


def cost_table(run: Run, dataset: DatasetRecord) -> pd.DataFrame:
    """Return a row per pipeline, over its finished fits. What no fit recorded is NaN."""
    fits = defaultdict(list)
    for entry in run.finished:
        fits[entry.dataset, entry.pipeline].append(run.records[entry.key])
    rows = [[p.name, *_figures(fits[dataset.code, p.name])] for p in run.manifest.pipelines]
    return pd.DataFrame(rows, columns=COST_COLUMNS)


def _figures(fits: list[FoldRecord]) -> list[float | str]:
    return [
        _over(median, [fit.n_parameters for fit in fits]),
        _over(median, [fit.flops for fit in fits]),
        _over(fmean, [fit.fit_seconds + (fit.feature_seconds or 0) for fit in fits]),
        1000 * _over(median, [fit.latency_seconds for fit in fits]),
        ", ".join(sorted({fit.device.partition(":")[0] for fit in fits})) or nan,
    ]


def _over(average: Callable[[list[float]], float], values: list[float | None]) -> float:
    known = [value for value in values if value is not None]
    return float(average(known)) if known else nan
