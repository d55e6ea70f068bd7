"""What an online study's windows and commands achieve."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mieeg_bench.core.trial_kinds import REST
from mieeg_bench.preprocessing.settings import Online
from mieeg_bench.report import figures
from mieeg_bench.report.analysis import Analysis, Picture, Section
from mieeg_bench.report.formats import Grid, Table
from mieeg_bench.report.numbers import count, mean_cell, score
from mieeg_bench.report.scores import Scores
from mieeg_bench.signal.commands import Rule, commands_for, score_commands, votes
from mieeg_bench.stats.metrics import BALANCED_ACCURACY, Measure
from mieeg_bench.stats.online import each_subject
from mieeg_bench.stats.subjects import mean_over_subjects

_THRESHOLDS = np.r_[np.arange(0.3, 0.96, 0.05), 0.98, 0.995]
_HITS = Measure("hit_rate", "hits")
_FALSE = Measure("false_per_minute", "false a minute", percent=False)
_OF_WINDOWS = [BALANCED_ACCURACY, Measure("mcc", "MCC", percent=False, decimals=2)]
_OF_COMMANDS = [
    _HITS,
    Measure("chance_hit_rate", "hits by chance"),
    Measure("wrong_rate", "wrong"),
    _FALSE,
    Measure("delay_seconds", "delay (s)", percent=False),
    Measure("bits_per_minute", "bits a minute", percent=False, decimals=2),
]
_WITH_INTERVAL = [*_OF_WINDOWS, _HITS, _FALSE]


def online_section(analysis: Analysis) -> Section:
    """Give the `online` table and figure, for the pipelines whose folds are all finished."""
    scores = analysis.scores
    names = [name for name in scores.pipelines if not scores.missing_folds.get(name)]
    online = scores.study.online if scores.runs else None
    if not online or not names:
        return Section()
    data = pd.DataFrame({"pipeline": names}, names)
    for name, means in scores.online_means.items():
        values = means.unstack().reindex(columns=names).astype(float)
        data = data.join(mean_over_subjects(values, name, (-1 if name == "mcc" else 0, np.inf)))
    where = f"{scores.title}, online: means over {count(len(scores.subjects), 'subject')}"
    windows = _grid(data, _OF_WINDOWS, f"{where} for single windows, with 95 % intervals.")
    commands = _grid(
        data,
        _OF_COMMANDS,
        f"{where}, with 95 % intervals. A trial's first command, "
        f"up to {scores.dataset.command_seconds:g} s after its cue, "
        "is a hit or wrong. Commands at rest are false, and the rule was chosen for at most "
        f"{online.false_per_minute:g} a minute. Chance is measured by moving the same commands in "
        "time. The timer sees no EEG: it knows the cues' rhythm and always gives one class.",
    )
    timer = [score(data.iloc[0].get(f"timer_{m.name}", np.nan), m) for m in _OF_COMMANDS]
    commands.rows = [*commands.rows, ["Timer", *timer]]
    picture = Picture(
        "Left: how often a window gives the cued class, and neither another nor rest. Right: "
        "hits against false commands as the threshold varies. A marker is the rule that was "
        "chosen in training. The lines use test data, so choose no threshold from them.",
        lambda: figures.online_figure(
            data, *_curves(scores, online), analysis.colours, scores.title
        ),
    )
    table = Table(data, [windows, commands])
    return Section("Online", {"online": table}, {"online": picture}, [*_findings(data, scores)])


def _grid(data: pd.DataFrame, measures: list[Measure], caption: str) -> Grid:
    def cell(row: pd.Series, measure: Measure) -> str:
        if measure in _WITH_INTERVAL:
            return mean_cell(row, measure.name, measure)
        return score(row[measure.name], measure)

    rows = [[name, *(cell(row, measure) for measure in measures)] for name, row in data.iterrows()]
    return Grid(caption, ["Pipeline", *(measure.heading for measure in measures)], rows)


def _findings(data: pd.DataFrame, scores: Scores) -> Iterator[str]:
    """Name who hits most above chance, within each test access if that differs.

    Hits alone would reward a decoder for firing often.
    """
    for access, names in scores.alike.items():
        rates = (data["hit_rate"] - data["chance_hit_rate"]).filter(names).dropna()
        if len(rates):
            best, among = data.loc[rates.idxmax()], f" with test access {access}" if access else ""
            yield (
                f"Online{among}, {best['pipeline']} hits most often, allowing for chance: "
                f"{100 * best['hit_rate']:.0f} % of the trials, with "
                f"{best['false_per_minute']:.1f} false commands a minute. Chance is "
                f"{100 * best['chance_hit_rate']:.0f} %, and a timer without EEG hits "
                f"{100 * best['timer_hit_rate']:.0f} %."
            )


def _curves(scores: Scores, online: Online) -> tuple[pd.Series, pd.DataFrame]:
    """Return accuracy by `lag` from the cue, and hits and false commands by `threshold`."""
    by_lag, by_threshold = [], []
    for run, dataset in scores.runs:
        rules = {
            (e.dataset, e.pipeline, e.seed, e.fold): run.records[e.key].rule for e in run.finished
        }
        classes, seconds = dataset.classes, dataset.command_seconds
        for names, windows in each_subject(run.predictions, dataset):
            lags = ((windows["time"] - windows["cue"]) / online.step).round() * online.step
            right = (windows["predicted"] == windows["cued"])[lags <= seconds + online.window / 2]
            by_lag.append(
                right.groupby(lags.rename("lag")).mean().reset_index(name="right").assign(**names)
            )
            commands = np.empty((len(windows), len(_THRESHOLDS)), np.int8)
            for fold, rows in windows.groupby("fold").indices.items():
                chosen = rules[dataset.code, names["pipeline"], names["seed"], fold] or {}
                tested, rule = windows.iloc[rows], Rule(**chosen | {"threshold": _THRESHOLDS})
                commands[rows] = commands_for(
                    tested, votes(tested, classes), rule, online.step, classes.index(REST)
                )
            found = score_commands(windows, commands, classes, seconds, online.step)
            by_threshold.append(found.assign(threshold=_THRESHOLDS, **names))
    return (
        pd.concat(by_lag).groupby(["pipeline", "lag"])["right"].mean(),
        pd.concat(by_threshold).groupby(["pipeline", "threshold"]).mean(numeric_only=True),
    )
