"""The tables of the manual's results page, cut from the reports' own tables."""

from pathlib import Path

import pandas as pd

from mieeg_bench.report.formats import Bold, Grid
from mieeg_bench.report.numbers import number, score, with_interval
from mieeg_bench.report.sections.summary import MARKS
from mieeg_bench.stats.chance import ALPHA
from mieeg_bench.stats.metrics import ACCURACY

TABLES = Path(__file__).parent / "tables"

_DISTURBANCES = {
    "test.lost_channels": "Three flat electrodes",
    "test.interpolated_channels": "Those interpolated",
    "test.noise": "Noise at half the signal's size",
    "test.cap_shift": "Cap shifted by 2 cm",
}


def main() -> Grid:
    summary = _read("main/summary")
    is_physionet = summary["dataset"] == "PhysionetLeftRight"
    across_people = summary["evaluation"] == "CrossSubject"
    ranks = _read("main/main")["mean_rank"]
    return _grid(
        ranks.index,
        {
            "PhysioNet, new people": _accuracies(summary[is_physionet]),
            "2b, new people": _accuracies(summary[~is_physionet & across_people]),
            "2b, new days": _accuracies(summary[~across_people]),
            "Mean rank": ranks.map(lambda rank: number(rank, 2)),
        },
    )


def adaptation() -> Grid:
    summary, calibration = _read("adaptation/summary"), _read("adaptation/calibration")
    ablations = _read("adaptation/ablations", "pipeline_b")
    unaligned = ablations[ablations["pipeline_a"].str.endswith("unaligned")]
    calibrated = calibration[calibration["n"] > 0]
    return _grid(
        summary.index.difference(ablations["pipeline_a"], sort=False),
        {
            "Accuracy": _accuracies(summary),
            "Without alignment": _differences(unaligned),
            "With 60 labelled trials": _intervals(calibrated, "gain", "gain_", "+"),
        },
    )


def unlabelled() -> Grid:
    ablations = _read("adaptation/ablations", "pipeline_a")
    adapted = ablations[~ablations.index.str.endswith("unaligned")]
    return _grid(adapted.index, {"Gain": _differences(adapted)})


def robustness() -> Grid:
    sweeps = _read("main/sweeps").query("not is_own")
    columns = {
        _DISTURBANCES[str(setting)]: _bold(_percent(rows["difference"], "+"), rows)
        for setting, rows in sweeps.groupby("setting", sort=False)
    }
    return _grid(sweeps.index.unique(), columns)


def online() -> Grid:
    table = _read("online/online")
    columns = {
        "Balanced accuracy": _percent(table["balanced_accuracy"]),
        "Hits": _intervals(table, "hit_rate", "hit_rate_"),
        "Hits by chance": _percent(table["chance_hit_rate"]),
        "False commands a minute": table["false_per_minute"].map(lambda rate: number(rate, 1)),
    }
    return _grid(table.index, columns)


def leaderboard() -> Grid:
    table, later = _read("leaderboard/leaderboard"), _read("leaderboard/after_cue")
    best_published = table[table["is_published"]]["mean"].idxmax()
    shown = table[~table["is_published"] | (table.index == best_published)]
    columns = {"ROC AUC": _intervals(shown, "mean"), "From 1 s on": _intervals(later, "mean")}
    return _grid(shown.index, columns)


GRIDS = {
    build.__name__: build
    for build in (main, adaptation, unlabelled, robustness, online, leaderboard)
}


def _read(name: str, index: str = "pipeline") -> pd.DataFrame:
    return pd.read_csv(TABLES / f"{name}.csv", index_col=index)


def _grid(names: pd.Index | list[str], columns: dict[str, pd.Series]) -> Grid:
    rows = [[name, *(cells.get(name, "–") for cells in columns.values())] for name in names]
    return Grid("", ["Pipeline", *columns], rows)


def _percent(fractions: pd.Series, sign: str = "") -> pd.Series:
    return fractions.map(lambda fraction: score(fraction, ACCURACY, sign))


def _intervals(table: pd.DataFrame, mean: str, prefix: str = "", sign: str = "") -> pd.Series:
    values = table[[mean, f"{prefix}low", f"{prefix}high"]]
    return values.apply(lambda row: with_interval(*row, ACCURACY, sign), axis=1)


def _accuracies(summary: pd.DataFrame) -> pd.Series:
    marks = summary["against_reference"].map({side: MARKS[side] for side in ("higher", "lower")})
    return marks.fillna("") + _intervals(summary, "accuracy", "accuracy_")


def _differences(pairs: pd.DataFrame) -> pd.Series:
    return _bold(_intervals(pairs, "difference", sign="+"), pairs)


def _bold(cells: pd.Series, tests: pd.DataFrame) -> pd.Series:
    pairs = zip(cells, tests["p_holm"], strict=True)
    return pd.Series([Bold(cell) if p < ALPHA else cell for cell, p in pairs], cells.index, object)
