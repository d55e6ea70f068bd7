"""What the controls say about a dataset's scores."""

from statistics import fmean

from mieeg_bench.report.formats import Bold, Grid
from mieeg_bench.report.numbers import p_value, score
from mieeg_bench.report.scores import Scores
from mieeg_bench.store import ControlRecord


def _advice(control: str, scores: Scores) -> str:
    if control == "eyes":
        band = scores.runs[0][0].manifest.study["trials"]["band"]
        cure = "a band such as `band: [8, 32]`, and " * (((band or [0])[0] or 0) < 8)
        return (
            "The scores may be eye movement and not motor imagery. "
            f"Try {cure}channels over the motor cortex alone."
        )
    if control == "before_cue":
        cure = "Check the order of the cues, and that the markers are not late."
        if scores.split == "shuffled":
            cure = "Try `split: blocks` or `split: runs`, or evaluate across sessions."
        return (
            "Something other than the imagery gives the classes away, such as slow drift or a "
            f"predictable order. {cure}"
        )
    return "No score of this study can be trusted until that is explained. Try another split."


def _records(scores: Scores) -> list[ControlRecord]:
    """Pooled runs share a protocol, so the one with the most subjects speaks for all."""
    if not scores.runs:
        return []
    run, _ = max(scores.runs, key=lambda part: len(part[1].subjects))
    return [record for record in run.controls if record.dataset == scores.code]


def _accuracy(record: ControlRecord) -> str:
    return score(fmean(subject["accuracy"] for subject in record.subjects), "accuracy")


def alarms(scores: Scores) -> list[str]:
    return [
        f"On {scores.title} the control `{record.control}` beats chance. It sees only "
        f"{record.sees}, and scores {_accuracy(record)} %. {_advice(record.control, scores)}"
        for record in _records(scores)
        if record.beats_chance
    ]


def control_grids(scores: Scores) -> list[Grid]:
    rows = []
    for record in _records(scores):
        if record.p_corrected is None:
            rows.append([record.control, "–", "–", f"not run: {record.sees}"])
        else:
            style = Bold if record.beats_chance else str
            cells = record.control, _accuracy(record), p_value(record.p_corrected)
            rows.append([*map(style, cells), record.sees])
    caption = (
        f"{scores.title}: linear controls on the same folds, which should be at chance. p is "
        "one-sided and corrected over the three (Bonferroni). Bold beats chance."
    )
    header = ["Control", "Accuracy (%)", "p", "What it sees"]
    return [Grid(caption, header, rows, prose=True)] if rows else []
