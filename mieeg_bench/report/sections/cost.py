"""What each pipeline costs to train and to use. See "Cost" in docs/report.md."""

from functools import partial

import pandas as pd

from mieeg_bench.report import figures
from mieeg_bench.report.analysis import Analysis, Picture, Section
from mieeg_bench.report.formats import Grid, Table
from mieeg_bench.report.numbers import number
from mieeg_bench.store import DatasetRecord, FoldRecord, Run

_AVERAGES = {
    "parameters": "median",
    "flops": "median",
    "train_seconds": "mean",
    "latency_ms": "median",
    "adapt_seconds": "mean",
}
COST_COLUMNS = ["pipeline", *_AVERAGES, "device"]


def cost_section(analysis: Analysis) -> Section:
    """Give the `cost` table and its figure. For a table of results it is only a note."""
    scores = analysis.scores
    if not scores.runs:
        note = Grid(f"{analysis.where}: costs are known for run folders only.")
        return Section(tables={"cost": Table(pd.DataFrame(columns=COST_COLUMNS), [note])})
    data = pd.concat([cost_table(*part) for part in scores.runs])
    data = data.groupby("pipeline").first().loc[scores.pipelines].reset_index()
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
    if data["adapt_seconds"].notna().any():
        header.append("Adapting (s)")
        for row, seconds in zip(rows, data["adapt_seconds"], strict=True):
            row.append(number(seconds, 1))
        caption += " Adapting is for each tested person, and is in neither training nor latency."
    table = Table(data, [Grid(caption, header, rows, n_labels=2)])
    section = Section("Cost", {"cost": table})
    means = analysis.complete[scores.metric.name]
    drawn = data.set_index("pipeline").assign(score=means).dropna(subset="score")
    if len(drawn):
        section.figures["cost"] = Picture(
            "The mean score against the time to train, and to classify one trial.",
            partial(figures.cost_figure, drawn, analysis.colours, scores.title, scores.metric),
        )
    return section


def cost_table(run: Run, dataset: DatasetRecord) -> pd.DataFrame:
    """Return a row per pipeline, over its finished fits. What no fit recorded is NaN."""
    rows = [
        [entry.pipeline, *_costs(run.records[entry.key])]
        for entry in run.finished
        if entry.dataset == dataset.code
    ]
    fits = pd.DataFrame(rows, columns=COST_COLUMNS).astype(dict.fromkeys(_AVERAGES, float))
    table = fits.groupby("pipeline").agg(_AVERAGES | {"device": lambda d: ", ".join(sorted({*d}))})
    table["latency_ms"] *= 1000
    return table.reindex([record.name for record in run.manifest.pipelines]).reset_index()


def _costs(fit: FoldRecord) -> list[object]:
    seconds = fit.fit_seconds + (fit.feature_seconds or 0)
    times = [seconds, fit.latency_seconds, fit.adapt_seconds]
    return [fit.n_parameters, fit.flops, *times, fit.device.split(":")[0]]
