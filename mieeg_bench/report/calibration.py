"""Accuracy against the number of a new subject's own trials that a model was adapted to."""

import numpy as np
import pandas as pd

from mieeg_bench.report.formats import Grid, Table
from mieeg_bench.report.numbers import count, score, with_interval
from mieeg_bench.report.scores import Scores, heading, label
from mieeg_bench.stats.chance import default_metric, pooled_chance
from mieeg_bench.stats.subjects import interval

_METRICS = ("accuracy", "balanced_accuracy")


def calibration_table(scores: Scores) -> Table | None:
    """Return a row for each pipeline and n, with NaN while any of a pipeline's folds is missing."""
    if not scores.runs or not (settings := scores.runs[0][0].manifest.study.calibration):
        return None
    trials = _later_trials(scores)
    rows = pd.MultiIndex.from_product([scores.pipelines, settings.trials], names=["pipeline", "n"])
    metric = scores.metric if scores.metric in _METRICS else default_metric([scores.unequal])
    # Every seed predicts the same trials, so their mean is also the mean over the seeds.
    hits = (trials["label"] == trials["predicted"]).astype(float)
    curves, found = [trials[name] for name in ("subject", "pipeline", "n")], {}
    for name, weights in zip(_METRICS, (1, _class_weights(trials)), strict=True):
        means = (hits * weights).groupby(curves).mean()
        found[name] = means.unstack("subject").reindex(rows).astype(float)
    n_subjects = found[metric].count(axis=1)
    found["gain"] = found[metric] - found[metric].loc[[(name, 0) for name, _ in rows]].to_numpy()
    missing = np.array([scores.missing_folds.get(name, 0) for name, _ in rows])
    data = pd.DataFrame({"dataset": scores.code}, rows)
    for name, values in found.items():
        values.loc[missing > 0] = np.nan
        low, high = interval(values.T)
        data[name] = values.T.mean()
        data[f"{name}_low"] = low.clip(lower=-1 if name == "gain" else 0)
        data[f"{name}_high"] = high.clip(upper=1)
    data = data.assign(
        metric=metric,
        chance=_chance(trials.drop_duplicates(["subject", "trial"]), metric),
        n_subjects=n_subjects,
        missing_folds=missing,
        evaluation=scores.evaluation,
        **scores.marks,
    ).reset_index()
    data.insert(0, "dataset", data.pop("dataset"))
    if scores.test_access:
        data["test_access"] = (
            data["pipeline"].map(scores.test_access).mask(data["n"] > 0, "labelled")
        )
    return Table(data, [_grid(data, scores, metric)])


def calibration_method(scores: Scores) -> str:
    """Say how the models were adapted and tested."""
    settings = scores.runs[0][0].manifest.study.calibration
    assert settings is not None
    text = (
        "A model trained on other subjects is adapted to a subject's first n trials, and tested "
        f"for every n on that subject's trials after the first {max(settings.trials)}. "
        f"Networks are fine-tuned for {count(settings.epochs, 'epoch')}. Other pipelines are "
    )
    if any(record.own_weights for run, _ in scores.runs for record in run.records.values()):
        text += (
            "mixed with a model of the n trials alone, at a weight chosen on training subjects, "
            "unless they are transfer methods."
        )
    else:
        text += "fitted again, with the n trials among their training trials."
    if scores.align.startswith("causal"):
        return f"{text} Alignment has seen all earlier trials without their labels, at every n."
    if scores.align:
        return f"{text} Alignment has seen the tested trials too, without their labels, at every n."
    return text


def _later_trials(scores: Scores) -> pd.DataFrame:
    found = [run.calibrated[run.calibrated["dataset"] == scores.code] for run, _ in scores.runs]
    trials = pd.concat([part for part in found if len(part)] or found, ignore_index=True)
    trials = trials.astype({"subject": str})
    return trials.drop_duplicates(["pipeline", "seed", "subject", "n", "trial"])


def _class_weights(trials: pd.DataFrame) -> pd.Series:
    """Return weights that make a session's classes equal, and leave its total as it is."""
    session = ["pipeline", "seed", "n", "subject", "session"]
    labels = trials.groupby(session)["label"]
    own_class = trials.groupby([*session, "label"])["label"].transform("size")
    return labels.transform("size") / labels.transform("nunique") / own_class


def _chance(trials: pd.DataFrame, metric: str) -> float:
    if metric == "accuracy":
        return pooled_chance(trials).mean()
    n_classes = trials.groupby(["subject", "session"])["label"].transform("nunique")
    return (1 / n_classes).groupby(trials["subject"]).mean().mean()


def _grid(data: pd.DataFrame, scores: Scores, metric: str) -> Grid:
    rows = []
    for _, row in data.iterrows():
        if not row.missing_folds:
            accuracy = with_interval(
                row[metric], row[f"{metric}_low"], row[f"{metric}_high"], metric
            )
            gain = with_interval(row.gain, row.gain_low, row.gain_high, "accuracy", "+")
            rows.append([row.pipeline, str(row.n), accuracy, gain if row.n else "–"])
        elif row.n == 0:
            missing = f"{row.missing_folds} of {scores.n_folds[row.pipeline]} folds missing"
            rows.append([row.pipeline, "–", missing, "–"])
    caption = (
        f"{scores.title}, calibration: mean {label(metric)} over "
        f"{count(len(scores.subjects), 'subject')}, and the mean of each subject's gain over n = 0 "
        "in percentage points, with 95 % intervals that are not corrected for their number. "
        f"{calibration_method(scores)}"
    )
    if pd.notna(chance := data["chance"].iloc[0]):
        caption += f" Chance on the tested trials is {score(chance, 'accuracy')} %."
    return Grid(caption, ["Pipeline", "n", f"{heading(metric)} (%)", "Gain"], rows)
