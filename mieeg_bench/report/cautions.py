"""What a reader must know beside a score, for the tables, the findings and the methods.

That is chance, undertraining, memorising, and choices made on the tested people.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from mieeg_bench.report.access import with_access
from mieeg_bench.report.formats import Table
from mieeg_bench.report.numbers import listed, naming, with_unit
from mieeg_bench.report.scores import Comparison, Scores, arguments_of
from mieeg_bench.report.training_signs import SIGNS
from mieeg_bench.stats.metrics import ACCURACY
from mieeg_bench.store import PipelineRecord

_UNDERTRAINED = "Undertrained, so that the score may show the training and not the network: {}."
_MEMORISED = "Memorised, with nearly all training trials right and far fewer test trials: {}."
_SUBJECTS = {str(number) for number in range(1, 17)}  # of PhysioNet
_ON_IMAGERY = {
    "SymmetricTangentClassifier": "its method",
    "TangentAndNetwork": "its linear half and the pairing",
    "MFMSRNet": "its defaults",
    "MBFT": "its initial positions",
}


def chance_sentences(scores: Scores) -> Iterator[str]:
    """State chance in the compared metric, and what unequal classes do to accuracy."""
    metric, chance = scores.metric, scores.chance.mean().dropna()
    if metric.name in chance:
        yield f"Chance is {with_unit(chance[metric.name], metric)}."
    elif scores.runs:
        yield "Chance is not known before a fold is finished."
    else:
        yield "Chance cannot be known from this table, which does not count each class."
        lowest = scores.subjects["even_share"].mean()
        if pd.notna(lowest):
            yield f"It is {with_unit(lowest, metric)} if the classes are equal."
    if scores.unequal:
        if "accuracy" in chance:
            yield (
                "The classes are unequal: giving each session's largest class has an accuracy of "
                f"{with_unit(chance['accuracy'], ACCURACY)}."
            )
        else:
            yield "The classes are unequal."
        yield f"Pipelines are compared by {metric.label}."


def start_sentences(scores: Scores) -> list[str]:
    """Name the weights that pretrained networks started from."""
    return [f"{name} started from {start}." for name, start in scores.starts.items()]


def training_cautions(scores: Scores) -> list[str]:
    """Name the networks that were not trained enough, and those that memorised."""
    return naming(scores.undertrained, _UNDERTRAINED) + naming(scores.memorised, _MEMORISED)


def training_findings(scores: Scores) -> Iterator[str]:
    """Name them with their cures. That of a network's first sign comes before the others'."""
    yield from naming(scores.undertrained, _UNDERTRAINED)
    for sign, sentence in SIGNS.items():
        names = [name for name, signs in scores.undertrained.items() if signs[0] == sign]
        yield from naming(names, sentence)
    yield from naming(
        scores.memorised,
        f"{_MEMORISED} Set or raise `channel_mixing`, or `weight_decay` for a network that reads "
        "matrices.",
    )


def with_cautions(table: Table, scores: Scores) -> Table:
    """Complete a section's table with what no copy of it may lack.

    The data get `dataset` and the scores' `marks`, unless they have these columns. Data and grids
    show each pipeline's alignment and test access.
    """
    data = table.data.copy()
    if "dataset" not in data:
        data.insert(0, "dataset", scores.code)
    data = data.assign(**{name: value for name, value in scores.marks.items() if name not in data})
    return with_access(replace(table, data=data), scores)


def marks_over(datasets: Sequence[Scores]) -> dict[str, object]:
    """Return the cautions' columns for a table that spans the datasets."""
    failed = {control for scores in datasets for control in scores.failed_controls}
    return {
        "simulated": any(scores.simulated for scores in datasets),
        "failed_controls": " ".join(sorted(failed)),
    }


def remarks_over(datasets: Sequence[Scores]) -> list[str]:
    """Return, for the caption of such a table, what the datasets' own titles and captions say."""
    found = defaultdict(list)
    for scores in datasets:
        failed = ", ".join(scores.failed_controls)
        remarks = scores.traits | {
            f"caution, failed control: {failed}": failed,
            "caution, test access differs": scores.differ_in_access,
            **{scores.qualified(name): scores.qualified(name) != name for name in scores.pipelines},
        }
        for remark in filter(remarks.get, remarks):
            found[remark].append(scores.label)
    by_place = defaultdict(list)
    for remark, labels in found.items():
        is_everywhere = len(labels) == len(datasets) > 1
        by_place["On every dataset" if is_everywhere else f"On {listed(labels)}"].append(remark)
    return [f"{place}: {'; '.join(remarks)}." for place, remarks in by_place.items()]


def fairness_method(comparison: Comparison) -> Iterator[str]:
    """Say what the test data were used for, and what was once chosen on the tested people."""
    datasets = comparison.ranked
    chosen = dict.fromkeys(text for scores in datasets for text in chosen_on_tested(scores))
    if not chosen and all(list(scores.by_access) == ["none"] for scores in datasets):
        yield "All pipelines had the same trials and folds, and test data chose nothing."
        return
    yield (
        "All pipelines had the same trials and folds, and no fold was fitted or tuned on the "
        "labels of its test trials."
    )
    if chosen:
        yield "Some choices, however, were made beforehand on people who are tested here."
        yield from chosen


def chosen_on_tested(scores: Scores) -> Iterator[str]:
    """Give a caution if PhysioNet's subjects 1 to 16 are among those tested."""
    shared = _SUBJECTS.intersection(scores.subjects.index)
    if not (scores.runs and scores.dataset.name.startswith("Physionet") and shared):
        return
    parts = {record.name: _part_chosen(record) for record in scores.records}
    yield from naming(
        (f"{name} ({part})" for name, part in parts.items() if part),
        f"Chosen on PhysioNet's subjects 1–16, of whom {len(shared)} are tested here, which "
        "can flatter their scores: {}.",
    )
    if any(arguments_of(record).get("recipe") == "common" for record in scores.records):
        yield (
            "The networks' common recipe was chosen on PhysioNet's subjects 1–16, mostly on the "
            "runs in which they really moved."
        )


def _part_chosen(record: PipelineRecord) -> str | None:
    kind, network = record.steps[-1]["name"], arguments_of(record).get("network", "")
    return _ON_IMAGERY.get(kind) or _ON_IMAGERY.get(network)
