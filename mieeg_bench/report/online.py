"""What an online study's windows and commands achieve."""

import numpy as np
import pandas as pd

from mieeg_bench.core.trial_kinds import REST
from mieeg_bench.preprocessing.settings import Online
from mieeg_bench.report.formats import Grid, Table
from mieeg_bench.report.numbers import bounds, count, number
from mieeg_bench.report.scores import Scores
from mieeg_bench.signal.commands import Rule, commands_for, score_commands, votes
from mieeg_bench.stats.subjects import interval
from mieeg_bench.store.online import COLUMNS, each_subject

_THRESHOLDS = np.r_[np.arange(0.3, 0.96, 0.05), 0.98, 0.995]
# Each measure's heading, factor and decimals.
_WINDOWS = {"balanced_accuracy": ("Balanced accuracy (%)", 100, 1), "mcc": ("MCC", 1, 2)}
_COMMANDS = {
    "hit_rate": ("Hits (%)", 100, 1),
    "chance_hit_rate": ("Hits by chance (%)", 100, 1),
    "wrong_rate": ("Wrong (%)", 100, 1),
    "false_per_minute": ("False a minute", 1, 1),
    "delay_seconds": ("Delay (s)", 1, 1),
    "bits_per_minute": ("Bits a minute", 1, 2),
}
_WITH_INTERVAL = ("balanced_accuracy", "mcc", "hit_rate", "false_per_minute")


def online_settings(scores: Scores) -> Online | None:
    return scores.runs[0][0].manifest.study.online if scores.runs else None


def _finished(scores: Scores) -> list[str]:
    return [name for name in scores.pipelines if not scores.missing_folds.get(name)]


def online_table(scores: Scores) -> Table | None:
    if (online := online_settings(scores)) is None or not (names := _finished(scores)):
        return None
    rows = pd.concat([run.online[run.online["dataset"] == scores.code] for run, _ in scores.runs])
    rows = rows.astype({"subject": str}).drop_duplicates(COLUMNS[:4])
    means = rows.groupby(["subject", "pipeline"])[COLUMNS[4:]].mean()
    data = pd.DataFrame({"dataset": scores.code, "pipeline": names}, names)
    for measure in COLUMNS[4:]:
        values = means[measure].unstack().reindex(columns=names).astype(float)
        low, high = interval(values)
        data[measure] = values.mean()
        data[f"{measure}_low"], data[f"{measure}_high"] = low.clip(lower=-(measure == "mcc")), high
    where = f"{scores.title}, online: means over {count(len(scores.subjects), 'subject')}"
    windows = _grid(data, _WINDOWS, f"{where} for single windows, with 95 % intervals.")
    commands = _grid(
        data,
        _COMMANDS,
        f"{where}, with 95 % intervals. A trial's first command, "
        f"up to {scores.runs[0][1].command_seconds:g} s after its cue, "
        "is a hit or wrong. Commands at rest are false, and the rule was chosen for at most "
        f"{online.false_per_minute:g} a minute. Chance is measured by moving the same commands in "
        "time. The timer sees no EEG: it knows the cues' rhythm and always gives one class.",
    )
    timer = data.iloc[0]
    hits = number(100 * timer["timer_hit_rate"], 1)
    false = number(timer["timer_false_per_minute"], 1)
    commands.rows.append(["Timer", hits, "–", "–", false, "–", "–"])
    return Table(data.assign(**scores.marks), [windows, commands])


def _grid(data: pd.DataFrame, measures: dict[str, tuple[str, int, int]], caption: str) -> Grid:
    def cell(row: pd.Series, measure: str) -> str:
        _, factor, decimals = measures[measure]
        mean, low, high = (
            number(factor * row[measure + end], decimals) for end in ("", "_low", "_high")
        )
        return mean + bounds(low, high) if measure in _WITH_INTERVAL else mean

    rows = [[str(name), *(cell(row, own) for own in measures)] for name, row in data.iterrows()]
    return Grid(caption, ["Pipeline", *(own[0] for own in measures.values())], rows)


def online_findings(table: Table | None) -> list[str]:
    if table is None or table.data["hit_rate"].isna().all():
        return []
    best = table.data.loc[table.data["hit_rate"].idxmax()]
    return [
        f"As commands, {best['pipeline']} hits most often: {100 * best['hit_rate']:.0f} % of the "
        f"trials, with {best['false_per_minute']:.1f} false commands a minute of rest. The same "
        f"commands at random times would hit {100 * best['chance_hit_rate']:.0f} %, and a timer "
        f"that knows the cues' rhythm {100 * best['timer_hit_rate']:.0f} %."
    ]


def online_curves(scores: Scores) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return accuracy by `lag` from the cue, and hits and false commands by `threshold`."""
    online, by_lag, by_threshold = online_settings(scores), [], []
    assert online is not None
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
                own, rule = windows.iloc[rows], Rule(**chosen | {"threshold": _THRESHOLDS})
                commands[rows] = commands_for(
                    own, votes(own, classes), rule, online.step, classes.index(REST)
                )
            found = score_commands(windows, commands, classes, seconds, online.step)
            by_threshold.append(found.assign(threshold=_THRESHOLDS, **names))

    def mean(frames: list[pd.DataFrame], by: str) -> pd.DataFrame:
        table = pd.concat(frames)
        table = table[table["pipeline"].isin(_finished(scores))].drop(
            columns=["dataset", "seed", "subject"]
        )
        return table.groupby(["pipeline", by]).mean().reset_index()

    return mean(by_lag, "lag"), mean(by_threshold, "threshold")


def online_method(online: Online) -> str:
    return (
        f"Windows of {online.window:g} s were decoded every {online.step:g} s, after a causal "
        "Butterworth filter, and labelled by their middle, with the time between trials as rest. "
        "Training used thinned windows with balanced classes, none of which overlapped a tested "
        "one. A command needed smoothed probabilities above a threshold for a dwell time, and was "
        "followed by a silence. Unless stated, these were chosen on held-out training windows for "
        f"the most hits at up to {online.false_per_minute:g} false commands a minute."
    )
