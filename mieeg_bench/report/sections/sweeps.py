"""A score against a setting: each point's mean, and its difference from the study's own value."""

from functools import partial

import numpy as np
import pandas as pd

from mieeg_bench.core.access import most_access
from mieeg_bench.report import figures
from mieeg_bench.report.access import with_access_columns
from mieeg_bench.report.analysis import Analysis, Picture, Section
from mieeg_bench.report.cautions import Caution
from mieeg_bench.report.figures.lines import place_of
from mieeg_bench.report.formats import Grid, Table, p_cell
from mieeg_bench.report.numbers import count, gain, listed, mean_cell, with_interval
from mieeg_bench.report.scores import Scores, of_dataset
from mieeg_bench.stats.chance import ALPHA
from mieeg_bench.stats.subjects import holm, mean_over_subjects, permutation_p
from mieeg_bench.store import Run, SweepPoint
from mieeg_bench.study.sweep import TRAINS_AGAIN

_MEANINGS = {
    "test.lost_channels": "the number of each person's electrodes, chosen at random, that are flat",
    "test.interpolated_channels": "the number of each person's electrodes, chosen at random, that "
    "are interpolated from the others",
    "test.noise": "the RMS of Gaussian noise within the band, independent on each electrode, as a "
    "multiple of the person's median RMS",
    "test.cap_shift": "the centimetres by which each person's cap is shifted in a random "
    "direction, simulated with spherical splines",
}


def sweep_section(analysis: Analysis) -> Section:
    """Give the `sweeps` table, with a grid for each setting, and the `sweep` figure."""
    scores, frames = analysis.scores, {}
    for position, (run, _) in enumerate(scores.runs, start=1):
        for setting in dict.fromkeys(point.setting for point in run.manifest.points):
            name = f"{setting} (run {position})" if setting in frames else setting
            frames[name] = _of_setting(run, scores, setting)
            frames[name].insert(2, "setting", name)
    if not frames:
        return Section()
    data = pd.concat(frames.values(), ignore_index=True)
    table = Table(data, [_grid(frame, scores) for frame in frames.values()])
    section = Section("Sweep", {"sweeps": table})
    failing = _failing_controls(data, scores)
    section.cautions = [Caution("failed control in the sweep", text) for text in failing]
    section.methods = [
        f"On {scores.label}, {listed(frames)} varied one at a time on the same folds.",
        *_disturbed(data, scores),
        *_unshared(data),
        *_other_access(data, scores),
        *failing,
    ]
    if data["mean"].notna().any():
        section.findings = [_finding(data, scores)]
        caption = "The mean over subjects against each swept setting, with its 95 % interval."
        title, failed = scores.title, sorted(set(" ".join(data["failed_controls"]).split()))
        if failed:
            caption += " At a value with *, a control beats chance."
            title = scores.cautioned({"failed control at *": failed})
        draw = partial(figures.sweep_figure, data, analysis.colours, title, scores.mean_chance)
        section.figures["sweep"] = Picture(caption, draw)
    return section


def _finding(data: pd.DataFrame, scores: Scores) -> str:
    changes = data[data["p_holm"] < ALPHA]
    if changes.empty:
        return "The sweep settles nothing: no value changes a score significantly."
    most = changes.loc[changes["difference"].abs().idxmax()]
    return (
        f"The sweep shows an effect of {listed(changes['setting'].unique())}: the largest is "
        f"{gain(most.difference, scores.metric)}, for {most.pipeline} at {most.setting} "
        f"{most.value}."
    )


def _failing_controls(data: pd.DataFrame, scores: Scores) -> list[str]:
    """Name the points at which a control fails, unless it fails in the study itself."""
    return [
        f"At {setting} {listed(points['value'].unique())} in the sweep on {scores.name}, "
        f"a control beats chance ({', '.join(failed.split())}), so the scores there need not "
        "come from motor imagery."
        for (setting, failed), points in data.groupby(["setting", "failed_controls"], sort=False)
        if set(failed.split()) - set(scores.failed_controls)
    ]


def _other_access(data: pd.DataFrame, scores: Scores) -> list[str]:
    """Name the points at which a pipeline's test access is not the one that it has in the study."""
    if "test_access" not in data:
        return []
    other = data[data["test_access"] != data["pipeline"].map(scores.test_access)]
    points = other.groupby(["setting", "value", "test_access"], sort=False)["pipeline"]
    return [
        f"At {setting} {value} on {scores.label}, {listed(names)} had the test access {access}."
        for (setting, value, access), names in points
    ]


def _disturbed(data: pd.DataFrame, scores: Scores) -> list[str]:
    """Say what the settings of the test trials mean, and which pipelines they leave out."""
    settings = data["setting"].str.split().str[0]  # without the run's number
    lines = [f"{name} is {_MEANINGS[name]}." for name in settings.unique() if name in _MEANINGS]
    if not lines:
        return []
    lines.append("Training trials stayed intact, and any alignment saw the changed session.")
    for run, _ in scores.runs:
        for point in run.manifest.points:
            if point.setting in _MEANINGS:
                left_out = (p.name for p in run.manifest.pipelines if p.name not in point.pipelines)
                lines += [f"{name} is left out, as it {TRAINS_AGAIN}" for name in left_out]
        lines += [
            f"A model of {entry.pipeline} could not be saved, and so could not predict again."
            for entry in run.finished
            if entry.dataset == scores.code and run.records[entry.key].model_not_saved
        ]
    return list(dict.fromkeys(lines))


def _unshared(data: pd.DataFrame) -> list[str]:
    return [
        f"All values of {setting} are scored on the test trials that each of them keeps, which "
        f"leaves out up to {most:,}."
        for setting, most in data.groupby("setting", sort=False)["n_unshared"].max().items()
        if most
    ]


def _of_setting(run: Run, scores: Scores, setting: str) -> pd.DataFrame:
    """Return a row for each pipeline and value. It has a mean once all its fits are finished."""
    points = [point for point in run.manifest.points if point.setting == setting]
    by_value = {point.value: point for point in points}
    base, metric = next(point for point in points if point.is_own), scores.metric
    rows = of_dataset(run.sweeps[run.sweeps["setting"] == setting], scores.code)
    index = pd.MultiIndex.from_product(
        [sorted(base.pipelines, key=scores.pipelines.index), _in_order(list(by_value))],
        names=["pipeline", "value"],
    )
    values = (
        rows.astype({metric.name: float})
        .pivot_table(metric.name, "subject", index.names)
        .reindex(columns=index)
    )
    for point in points:
        for entry in point.manifest.entries:
            if entry.dataset == scores.code and not run.folder.has_fold(entry.key):
                values[entry.pipeline, point.value] = np.nan
    differences = values - values[[(name, base.value) for name, _ in index]].to_numpy()
    data = mean_over_subjects(values, "mean", metric.bounds)
    data.columns = ["mean", "low", "high"]
    data = data.join(mean_over_subjects(differences, "difference"))
    is_unchanged = data["is_own"] = index.get_level_values("value") == base.value
    data["p"] = np.where(is_unchanged, np.nan, permutation_p(differences.round(12)))
    data.loc[~is_unchanged, "p_holm"] = holm(data["p"][~is_unchanged])
    if "test_access" in rows:  # which a swept setting can change
        known = rows.dropna(subset="test_access")
        data["test_access"] = known.groupby(index.names)["test_access"].agg(
            lambda found: most_access(*found)
        )
    alignments = {
        (p.name, point.value): p.align for point in points for p in point.manifest.pipelines
    }
    return data.assign(
        n_subjects=values.count(),
        n_draws=1 + max(point.draw for point in points),
        n_unshared=max(rows["n_unshared"], default=0),
        metric=metric.name,
        failed_controls=[_failed(by_value[value], scores) for _, value in index],
        align=[alignments.get(key) or "none" for key in index],
    ).reset_index()


def _failed(point: SweepPoint, scores: Scores) -> str:
    if not point.controls:
        return " ".join(scores.failed_controls)
    return " ".join(
        c.control for c in point.controls if c.dataset == scores.code and c.beats_chance
    )


def _in_order(names: list[str]) -> list[str]:
    """The last may be the study's own value, which need be no number where the others are."""
    places = list(map(place_of, names))
    if np.isnan(places[:-1]).any():
        return names
    return [names[position] for position in np.argsort(places, kind="stable")]  # with NaN last


def _grid(data: pd.DataFrame, scores: Scores) -> Grid:
    metric, setting = scores.metric, data["setting"].iloc[0]
    rows = [
        [
            row.pipeline,
            f"{row.value} †" if row.is_own else row.value,
            with_interval(row["mean"], row.low, row.high, metric),
            "–" if row.is_own else mean_cell(row, "difference", metric, "+"),
            p_cell(row.p_holm, row.p_holm < ALPHA),
        ]
        for _, row in data.iterrows()
    ]
    caption = (
        f"{scores.title}: mean {metric.label} against {setting}, with its 95 % interval over "
        "subjects. The difference is from the study's own value (†), on the same folds and test "
        "trials. p is from a paired permutation test, with Holm's correction over "
        f"{count((~data['is_own']).sum(), 'point')}."
    )
    n_draws = data["n_draws"].iloc[0]
    if n_draws > 1:
        caption += f" A subject's score is its mean over {n_draws} random draws."
    notes = _disturbed(data, scores) + _unshared(data) + _failing_controls(data, scores)
    caption = " ".join([caption, *notes])
    header = ["Pipeline", setting, metric.heading, "Difference", "p (Holm)"]
    grid = Grid(caption, header, rows, n_labels=2, fold="Each point's score and difference")
    return with_access_columns(
        grid, data.drop(columns="align") if setting == "trials.align" else data
    )
