"""What the controls say about a dataset's scores."""

from statistics import fmean

from mieeg_bench.report.formats import Bold, Grid
from mieeg_bench.report.numbers import p_value, score
from mieeg_bench.report.scores import Scores
from mieeg_bench.store import ControlRecord

_ADVICE = {
    "eyes": "The scores may be eye movement and not motor imagery. Try a band from 4 or 8 Hz, such "
    "as `band: [8, 32]`, and channels over the motor cortex alone.",
    "before_cue": "Something other than the imagery gives the classes away, such as slow drift or "
    "a predictable order. Try `split: blocks` or `split: runs`, or evaluate across sessions.",
    "shuffled": "No score of this study can be trusted until that is explained. Look for trials "
    "that occur twice, and try another split.",
}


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
        f"{record.sees}, and scores {_accuracy(record)} %. {_ADVICE[record.control]}"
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
