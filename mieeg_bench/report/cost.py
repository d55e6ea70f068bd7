"""What each pipeline costs to train and to use. docs/cost.md defines the figures."""

from collections import defaultdict
from collections.abc import Callable
from math import nan
from statistics import fmean, median

import pandas as pd

from mieeg_bench.store import DatasetRecord, FoldRecord, Run

COST_COLUMNS = ["pipeline", "parameters", "flops", "train_seconds", "latency_ms", "device"]


def cost_table(run: Run, dataset: DatasetRecord) -> pd.DataFrame:
    """Return a row per pipeline, over its finished fits. What no fit recorded is NaN."""
    records: dict[str, list[FoldRecord]] = defaultdict(list)
    for entry in run.finished:
        if entry.dataset == dataset.code:
            records[entry.pipeline].append(run.records[entry.key])
    rows = [[p.name, *_figures(records[p.name])] for p in run.manifest.pipelines]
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
