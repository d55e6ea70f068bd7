"""A score against a setting: each point's mean, and its difference from the study's own value."""

from contextlib import suppress

import numpy as np
import pandas as pd

from mieeg_bench.report.formats import Bold, Grid, Table
from mieeg_bench.report.numbers import count, listed, p_value, with_interval
from mieeg_bench.report.scores import Scores, heading, in_percent, label
from mieeg_bench.report.statistics import holm, permutation_p
from mieeg_bench.report.summary import interval
from mieeg_bench.store import Run, SweepPoint
from mieeg_bench.store.chance import ALPHA
from mieeg_bench.study.sweep import ALL


def sweep_table(scores: Scores) -> Table | None:
    """A pipeline has a point once all its fits there are finished."""
    if (run := next((run for run, _ in scores.runs if run.manifest.points), None)) is None:
        return None
    settings = dict.fromkeys(point.setting for point in run.manifest.points)
    frames = [_of_setting(run, scores, setting) for setting in settings]
    data = pd.concat(frames, ignore_index=True)
    return Table(data, [_grid(own, scores) for own in frames])


def _of_setting(run: Run, scores: Scores, setting: str) -> pd.DataFrame:
    points = [point for point in run.manifest.points if point.setting == setting]
    names = _in_order(list(dict.fromkeys(point.value for point in points)))
    own = next(point for point in points if point.is_own)
    rows = run.sweeps[(run.sweeps["dataset"] == scores.code) & (run.sweeps["setting"] == setting)]
    index = pd.MultiIndex.from_product([own.pipelines, names], names=["pipeline", "value"])
    values = (
        rows.astype({"subject": str, scores.metric: float})
        .pivot_table(scores.metric, "subject", ["pipeline", "value"])
        .reindex(columns=index)
    )
    for point in points:
        for entry in point.manifest.entries:
            if entry.dataset == scores.code and not run.folder.has_fold(entry.key):
                values[entry.pipeline, point.value] = np.nan
    differences = values - values[[(name, own.value) for name, _ in index]].to_numpy()
    data = pd.DataFrame({"dataset": scores.code, "setting": setting, "mean": values.mean()}, index)
    data["low"], data["high"] = interval(values)
    data["difference"] = differences.mean()
    data["difference_low"], data["difference_high"] = interval(differences)
    data["is_own"] = index.get_level_values("value") == own.value
    p = permutation_p(differences.round(12).set_axis(range(len(index)), axis=1))
    data["p"] = np.where(data["is_own"], np.nan, p)
    data["p_holm"] = np.nan
    data.loc[~data["is_own"], "p_holm"] = holm(data["p"][~data["is_own"]].fillna(1))
    failed = {point.value: _failed(point, scores) for point in points}
    return data.reset_index().assign(
        p_holm=lambda table: table["p_holm"].mask(table["p"].isna()),
        low=lambda table: table["low"].clip(lower=0 if in_percent(scores.metric) else -1),
        high=lambda table: table["high"].clip(upper=1),
        n_subjects=values.count().to_numpy(),
        n_draws=1 + max(point.draw for point in points),
        metric=scores.metric,
        **scores.marks | {"failed_controls": lambda table: table["value"].map(failed)},
    )


def _failed(point: SweepPoint, scores: Scores) -> str:
    if not point.controls:
        return " ".join(scores.failed_controls)
    return " ".join(
        own.control for own in point.controls if own.dataset == scores.code and own.beats_chance
    )


def _in_order(names: list[str]) -> list[str]:
    with suppress(ValueError):
        return sorted(names, key=lambda name: np.inf if name == ALL else float(name))
    return names


def _grid(data: pd.DataFrame, scores: Scores) -> Grid:
    metric, setting, rows = scores.metric, data["setting"].iloc[0], []
    for row in data.itertuples():
        change = with_interval(row.difference, row.difference_low, row.difference_high, metric, "+")
        p = Bold(p_value(row.p_holm)) if row.p_holm < ALPHA else p_value(row.p_holm)
        mean = with_interval(row.mean, row.low, row.high, metric)
        rows.append(
            [row.pipeline, row.value + " †" * row.is_own, mean, "–" if row.is_own else change, p]
        )
    caption = (
        f"{scores.title}: mean {label(metric)} against {setting}, with its 95 % interval over "
        "subjects. The difference is from the study's own value (†), on the same folds and test "
        "trials. p is from a paired permutation test, with Holm's correction over "
        f"{count((~data['is_own']).sum(), 'point')}."
    )
    if (n_draws := data["n_draws"].iloc[0]) > 1:
        caption += f" A subject's score is its mean over {n_draws} random draws."
    failed = data[data["failed_controls"] != ""].drop_duplicates("value")
    if at := [f"{row.value} ({row.failed_controls})" for row in failed.itertuples()]:
        caption += f" Caution: a control beats chance at {listed(at)}."
    header = ["Pipeline", setting, heading(metric) + " (%)" * in_percent(metric), "Difference"]
    return Grid(caption, [*header, "p (Holm)"], rows, 2)
