"""The tables that join reference studies of the same tested trials."""

import pandas as pd

from mieeg_bench.report.formats import Bold, Grid, Table
from mieeg_bench.report.numbers import with_interval
from mieeg_bench.report.scores import Scores
from mieeg_bench.stats.chance import ALPHA
from mieeg_bench.stats.metrics import ACCURACY
from mieeg_bench.stats.subjects import holm, interval, permutation_p

PHYSIONET = {
    "aligned": "8–32 Hz, aligned",
    "all-channels": "The same, 64 channels",
    "rhythms": "8–32 Hz, not aligned",
    "wide": "0.5–40 Hz, with eye movement",
}
BCI_2B = {
    "2b-from-physionet": "PhysioNet alone",
    "2b-subjects": "Other people",
    "2b-sessions": "Own sessions 1–3",
    "2b-pooled": "PhysioNet and everybody's sessions 1–3",
}


def accuracies(scores: dict[str, Scores], columns: dict[str, str]) -> Table:
    data = pd.concat(
        _means(scores[name].by_subject("accuracy")).assign(study=name, **scores[name].marks)
        for name in columns
    )
    marked = data["mean"] == data.groupby("study")["mean"].transform("max")
    caption = (
        "Measured accuracy in %, with its 95 % interval over subjects. Bold is the highest, and a "
        "dash was not run."
    )
    return Table(data, [_grid(data, marked, "", caption, columns)])


def gains(scores: dict[str, Scores]) -> Table:
    plain, aligned = (scores[name].by_subject("accuracy") for name in ("rhythms", "aligned"))
    differences = aligned[plain.columns] - plain
    p = permutation_p(differences)
    data = _means(differences).assign(
        study="aligned", p=p, p_holm=holm(p), **scores["aligned"].marks
    )
    caption = (
        "Measured gain of accuracy from Riemannian alignment in points, with its 95 % interval "
        f"over subjects. Bold: p < 0.05 in a paired permutation test, Holm-corrected over "
        f"{len(data)}."
    )
    return Table(
        data, [_grid(data, data["p_holm"] < ALPHA, "+", caption, {"aligned": "Alignment"})]
    )


def _means(values: pd.DataFrame) -> pd.DataFrame:
    low, high = interval(values)
    table = pd.DataFrame({"mean": values.mean(), "low": low, "high": high, "n": values.count()})
    return table.rename_axis("pipeline").reset_index()


def _grid(
    data: pd.DataFrame, marked: pd.Series, sign: str, caption: str, columns: dict[str, str]
) -> Grid:
    cells: dict[str, dict[str, str]] = {}
    for row, is_marked in zip(data.itertuples(), marked, strict=True):
        text = with_interval(row.mean, row.low, row.high, ACCURACY, sign)
        cells.setdefault(row.pipeline, {})[row.study] = Bold(text) if is_marked else text
    rows = [[name, *(own.get(study, "–") for study in columns)] for name, own in cells.items()]
    return Grid(caption, ["Pipeline", *columns.values()], rows)
