"""The two tables that join the reference studies, which share their subjects and folds."""

import pandas as pd

from mieeg_bench.report.formats import Bold, Grid, Table
from mieeg_bench.report.numbers import with_interval
from mieeg_bench.report.scores import Scores
from mieeg_bench.report.statistics import holm, permutation_p
from mieeg_bench.report.summary import ALPHA, interval

NETWORKS = ["RMFNet", "MFMSRNet", "MBFT", "EEGNet"]
AUGMENTATIONS = ["segments", "mirror"]
COLUMNS = {
    "wide": "0.5–40 Hz, with eye movement",
    "rhythms": "8–32 Hz",
    "aligned": "8–32 Hz, Riemannian alignment",
}


def headline(scores: dict[str, Scores]) -> Table:
    data = pd.concat(
        _means(scores[name].by_subject("accuracy")).assign(study=name, **scores[name].marks)
        for name in COLUMNS
    )
    marked = data["mean"] == data.groupby("study")["mean"].transform("max")
    caption = "Measured accuracy in %, with its 95 % interval over subjects. Bold is the highest."
    return Table(data, [_grid(data, marked, "", caption, list(COLUMNS.values()))])


def gains(scores: dict[str, Scores]) -> Table:
    plain, aligned, augmented = (
        scores[name].by_subject("accuracy") for name in ("rhythms", "aligned", "augmented")
    )
    differences = {"alignment": aligned[NETWORKS] - plain[NETWORKS]}
    for kind in AUGMENTATIONS:
        variants = augmented[[f"{name} with {kind}" for name in NETWORKS]]
        differences[kind] = variants.set_axis(NETWORKS, axis=1) - aligned[NETWORKS]
    data = pd.concat(
        _means(values).assign(change=change, p=permutation_p(values.set_axis(range(4), axis=1)))
        for change, values in differences.items()
    )
    data = data.assign(p_holm=holm(data["p"]), **scores["aligned"].marks)
    caption = (
        "Measured change of accuracy at 8–32 Hz in points, with its 95 % interval over subjects. "
        "Riemannian alignment is set against none, and each augmentation is added to that "
        f"alignment. Bold: p < 0.05 in a paired permutation test, Holm-corrected over {len(data)}."
    )
    header = ["Alignment", *(f"Adding {kind}" for kind in AUGMENTATIONS)]
    return Table(data, [_grid(data, data["p_holm"] < ALPHA, "+", caption, header)])


def _means(values: pd.DataFrame) -> pd.DataFrame:
    low, high = interval(values)
    table = pd.DataFrame({"mean": values.mean(), "low": low, "high": high, "n": values.count()})
    return table.rename_axis("pipeline").reset_index()


def _grid(
    data: pd.DataFrame, marked: pd.Series, sign: str, caption: str, header: list[str]
) -> Grid:
    cells: dict[str, list[str]] = {}
    for row, is_marked in zip(data.itertuples(), marked, strict=True):
        text = with_interval(row.mean, row.low, row.high, "accuracy", sign)
        cells.setdefault(row.pipeline, []).append(Bold(text) if is_marked else text)
    return Grid(caption, ["Pipeline", *header], [[name, *row] for name, row in cells.items()])
