"""A score against a setting: each point's mean, and its difference from the study's own value."""

from contextlib import suppress

import numpy as np
import pandas as pd

from mieeg_bench.report.formats import Bold, Grid, Table
from mieeg_bench.report.numbers import count, listed, p_value, with_interval
from mieeg_bench.report.scores import Scores, heading, in_percent, label
from mieeg_bench.stats.chance import ALPHA
from mieeg_bench.stats.subjects import holm, interval, permutation_p
from mieeg_bench.store import Run, SweepPoint
from mieeg_bench.store.access import ADAPTED, beyond_alignment
from mieeg_bench.study.sweep import ALL


def sweep_table(scores: Scores) -> Table | None:
    """A pipeline has a point once all its fits there are finished."""
    frames: dict[str, pd.DataFrame] = {}
    for number, (run, _) in enumerate(scores.runs, start=1):
        for setting in dict.fromkeys(point.setting for point in run.manifest.points):
            name = f"{setting} (run {number})" if setting in frames else setting
            frames[name] = _of_setting(run, scores, setting).assign(setting=name)
    if not frames:
        return None
    grids = [_grid(own, scores) for own in frames.values()]
    return Table(pd.concat(frames.values(), ignore_index=True), grids)


def sweep_cautions(scores: Scores, table: Table | None) -> list[str]:
    """Name the points at which a control fails, unless it fails in the study itself."""
    if table is None:
        return []
    points = table.data[table.data["failed_controls"].map(lambda own: _is_new(own, scores))]
    return [
        f"At {setting} {listed(list(dict.fromkeys(own['value'])))} in the sweep on {scores.name}, "
        f"a control beats chance ({', '.join(failed.split())}), so the scores there need not "
        "come from motor imagery."
        for (setting, failed), own in points.groupby(["setting", "failed_controls"], sort=False)
    ] + _adapting(table.data, scores)


def _adapting(data: pd.DataFrame, scores: Scores) -> list[str]:
    """Name the points at which a pipeline uses the test trials, unless it does in the study."""
    return [
        f"At {row['setting']} {row['value']} on {scores.name}, {row['pipeline']} {ADAPTED}."
        for row in data.to_dict("records")
        if beyond_alignment(row.get("test_access", ""), row["align"])
        and row["pipeline"] not in scores.adapted
    ]


def sweep_method(scores: Scores, table: Table | None) -> list[str]:
    if table is None:
        return []
    settings = dict(list(table.data.groupby("setting", sort=False)))
    return [
        f"On {scores.code}, {listed(list(settings))} varied one at a time on the same folds.",
        *filter(None, map(_unshared, settings.values())),
        *sweep_cautions(scores, table),
    ]


def _is_new(failed: str, scores: Scores) -> bool:
    return bool(set(failed.split()) - set(scores.failed_controls))


def _unshared(data: pd.DataFrame) -> str:
    if not (most := data["n_unshared"].max()):
        return ""
    return (
        f"All values of {data['setting'].iloc[0]} are scored on the test trials that each of them "
        f"keeps, which leaves out up to {most:,}."
    )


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
    if "test_access" in rows:  # which a swept setting can change
        data["test_access"] = (
            rows.dropna(subset="test_access").groupby(index.names)["test_access"].max()
        )
    aligns = {point.value: point.manifest.study.trials.align or "none" for point in points}
    failed = {point.value: _failed(point, scores) for point in points}
    return (
        data.reset_index()
        .assign(
            p_holm=lambda table: table["p_holm"].mask(table["p"].isna()),
            low=lambda table: table["low"].clip(lower=0 if in_percent(scores.metric) else -1),
            high=lambda table: table["high"].clip(upper=1),
            n_subjects=values.count().to_numpy(),
            n_draws=1 + max(point.draw for point in points),
            n_unshared=max(rows["n_unshared"], default=0),
            metric=scores.metric,
            **scores.marks,
        )
        .assign(
            failed_controls=lambda table: table["value"].map(failed),
            align=lambda table: table["value"].map(aligns),
        )
    )


def _failed(point: SweepPoint, scores: Scores) -> str:
    if not point.controls:
        return " ".join(scores.failed_controls)
    return " ".join(
        own.control for own in point.controls if own.dataset == scores.code and own.beats_chance
    )


def place_of(name: str) -> float | None:
    """Return the number that a value's name stands for, if there is one."""
    with suppress(ValueError):
        return np.inf if name == ALL else float(name)
    return None


def _in_order(names: list[str]) -> list[str]:
    """The last may be the study's own value, which need be no number where the others are."""
    *given, last = names
    if None in map(place_of, given):
        return names
    if place_of(last) is None:
        return [*_in_order(given), last] if given else names
    return sorted(names, key=lambda name: place_of(name) or 0)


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
    caption = " ".join(filter(None, [caption, _unshared(data), *_adapting(data, scores)]))
    failed = data[data["failed_controls"] != ""].drop_duplicates("value")
    if at := [f"{row.value} ({row.failed_controls})" for row in failed.itertuples()]:
        caption += f" Caution: a control beats chance at {listed(at)}."
    header = ["Pipeline", setting, heading(metric) + " (%)" * in_percent(metric), "Difference"]
    return Grid(caption, [*header, "p (Holm)"], rows, 2)
