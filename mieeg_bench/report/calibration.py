"""Accuracy against the number of a new subject's own trials that a model was adapted to."""

import numpy as np
import pandas as pd

from mieeg_bench.report.formats import Grid, Table
from mieeg_bench.report.numbers import count, score, with_interval
from mieeg_bench.report.scores import Scores
from mieeg_bench.report.summary import interval
from mieeg_bench.store.chance import pooled_chance


def calibration_table(scores: Scores) -> Table | None:
    """Return a row for each pipeline and n, with NaN while any of a pipeline's folds is missing."""
    if not scores.runs or not (settings := scores.runs[0][0].manifest.study.get("calibration")):
        return None
    trials = _later_trials(scores)
    rows = pd.MultiIndex.from_product(
        [scores.pipelines, settings["trials"]], names=["pipeline", "n"]
    )
    # Every seed predicts the same trials, so their mean is also the mean over the seeds.
    hits = (trials["label"] == trials["predicted"]).astype(float)
    means = hits.groupby([trials[name] for name in ("subject", "pipeline", "n")]).mean()
    missing = np.array([scores.missing_folds.get(name, 0) for name, _ in rows])
    accuracy = means.unstack("subject").reindex(rows).astype(float)
    n_subjects = accuracy.count(axis=1)
    accuracy.loc[missing > 0] = np.nan
    gain = accuracy - accuracy.loc[[(name, 0) for name, _ in rows]].to_numpy()
    data = pd.DataFrame({"dataset": scores.code}, rows)
    for name, values, lowest in (("accuracy", accuracy.T, 0), ("gain", gain.T, -1)):
        low, high = interval(values)
        data[name] = values.mean()
        data[f"{name}_low"], data[f"{name}_high"] = low.clip(lower=lowest), high.clip(upper=1)
    data = data.assign(
        chance=pooled_chance(trials.drop_duplicates(["subject", "trial"])).mean(),
        n_subjects=n_subjects,
        missing_folds=missing,
        evaluation=scores.evaluation,
        **scores.marks,
    ).reset_index()
    data.insert(0, "dataset", data.pop("dataset"))
    return Table(data, [_grid(data, scores)])


def calibration_method(scores: Scores) -> str:
    """Say how the models were adapted and tested."""
    settings = scores.runs[0][0].manifest.study["calibration"]
    text = (
        "A model trained on other subjects is adapted to a subject's first n trials, and tested "
        f"for every n on that subject's trials after the first {max(settings['trials'])}. "
        f"Networks are fine-tuned for {count(settings['epochs'], 'epoch')}. Other pipelines are "
        "fitted again, with the n trials among their training trials."
    )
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


def _grid(data: pd.DataFrame, scores: Scores) -> Grid:
    rows = []
    for row in data.itertuples():
        if not row.missing_folds:
            accuracy = with_interval(row.accuracy, row.accuracy_low, row.accuracy_high, "accuracy")
            gain = with_interval(row.gain, row.gain_low, row.gain_high, "accuracy", "+")
            rows.append([row.pipeline, str(row.n), accuracy, gain if row.n else "–"])
        elif row.n == 0:
            missing = f"{row.missing_folds} of {scores.n_folds[row.pipeline]} folds missing"
            rows.append([row.pipeline, "–", missing, "–"])
    caption = (
        f"{scores.title}, calibration: mean accuracy over {count(len(scores.subjects), 'subject')}"
        ", and the mean of each subject's gain over n = 0 in percentage points, with 95 % "
        f"intervals that are not corrected for their number. {calibration_method(scores)}"
    )
    if pd.notna(chance := data["chance"].iloc[0]):
        caption += f" Chance on the tested trials is {score(chance, 'accuracy')} %."
    if scores.unequal:
        caption += " The classes are unequal, so a gain below chance may only follow their sizes."
    return Grid(caption, ["Pipeline", "n", "Accuracy (%)", "Gain"], rows)
