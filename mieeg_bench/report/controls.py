"""What the controls say about a dataset's scores."""

from collections.abc import Iterator
from statistics import fmean

import pandas as pd

from mieeg_bench.evaluations import split_named
from mieeg_bench.report.cautions import Caution
from mieeg_bench.report.formats import Bold, Grid, Table
from mieeg_bench.report.numbers import grouped, listed, naming, p_value, score
from mieeg_bench.report.scores import Scores
from mieeg_bench.stats.chance import pooled_chance
from mieeg_bench.stats.metrics import ACCURACY
from mieeg_bench.store import ControlRecord


def _advice(control: str, scores: Scores) -> str:
    if control == "eyes":
        low = scores.study.trials.edges[0] or 0
        cure = "a band such as `band: [8, 32]`, and " if low < 8 else ""
        return (
            "The scores may be eye movement and not motor imagery. "
            f"Try {cure}channels over the motor cortex alone."
        )
    if control == "cue_response":
        return (
            "A part of each score may be the response to the cue, and not motor imagery. "
            "Start the trials later, as with `tmin: 1` under `trials`."
        )
    if control == "before_cue":
        cure = "Check the order of the cues, and that the markers are not late."
        if split_named(scores.split).shuffles and scores.dataset.order != "by_class":
            cure = "Try `split: blocks` or `split: runs`, or evaluate across sessions."
        return (
            "Something other than the imagery gives the classes away, such as slow drift or a "
            f"predictable order. {cure}"
        )
    return "No score of this study can be trusted until that is explained. Try another split."


def _records(scores: Scores) -> list[ControlRecord]:
    """Return each control's worst result in any of the pooled runs, whatever their order."""
    found = grouped((record.control, record) for _, record in scores.controls)
    return [
        min(records, key=lambda r: (r.p is None, r.p, -len(r.subjects), r.model_dump_json()))
        for records in found.values()
    ]


def _failed_in(control: str, scores: Scores) -> str:
    """Name the runs in which it failed, if there are several."""
    folders = {
        run.folder.path.name
        for run, record in scores.controls
        if record.control == control and record.beats_chance
    }
    runs = "run" if len(folders) == 1 else "runs"
    return f" in the {runs} {listed(sorted(folders))}" if len(scores.runs) > 1 else ""


def _accuracy(record: ControlRecord) -> str:
    return score(fmean(subject["accuracy"] for subject in record.subjects), ACCURACY)


def alarms(scores: Scores) -> list[Caution]:
    """Warn of each control that beats chance, with advice."""
    return [
        Caution(
            "failed control",
            f"The control `{record.control}` beats chance{_failed_in(record.control, scores)}. It "
            f"sees only {record.sees}, and scores {_accuracy(record)} %. So the scores need not "
            f"come from motor imagery. {_advice(record.control, scores)}",
            [record.control],
        )
        for record in _records(scores)
        if record.beats_chance
    ]


def control_method(scores: Scores) -> Iterator[str]:
    """Say how each control did, for the methods paragraph."""
    passed = []
    for record in _records(scores):
        if record.p_corrected is None:
            yield f"The control {record.control} was not run: {record.sees}."
        elif record.beats_chance:
            yield (
                f"The control {record.control} failed: a linear classifier that saw only "
                f"{record.sees} beat chance{_failed_in(record.control, scores)} "
                f"({_accuracy(record)} %, corrected p: {p_value(record.p_corrected)}), so the "
                "scores need not come from motor imagery."
            )
        else:
            passed.append(record.control)
    yield from naming(
        passed,
        "The linear control {} stayed at chance.",
        "The linear controls {} stayed at chance.",
    )


def control_table(scores: Scores) -> Table:
    """Return a row for each control, for the page alone."""
    rows = []
    for record in _records(scores):
        if record.p_corrected is None:
            rows.append([record.control, "–", "–", f"not run: {record.sees}"])
        else:
            style = Bold if record.beats_chance else str
            cells = record.control, _accuracy(record), p_value(record.p_corrected)
            rows.append([*map(style, cells), record.sees])
    caption = (
        f"{scores.name}: linear controls on the same folds, which should be at chance. p is "
        "one-sided and corrected over the controls (Bonferroni). Bold beats chance."
    )
    if scores.unequal and scores.predictions:
        chance = score(pooled_chance(scores.predictions.trials).mean(), ACCURACY)
        caption += f" Chance for their accuracy is {chance} %."
        if scores.study.online:
            equal = score(1 / len(scores.dataset.classes), ACCURACY)
            caption += f" The eye control weighs the classes equally, so its chance is {equal} %."
    if len(scores.runs) > 1:
        caption += " Each row is from the run with the lowest p."
    header = ["Control", "Accuracy (%)", "p", "What it sees"]
    grids = [Grid(caption, header, rows, prose=True)] if rows else []
    return Table(pd.DataFrame(rows, columns=header), grids, has_files=False)
