"""What a reader must know beside a score, for the tables, the findings and the methods.

That is chance, undertraining, memorising, and choices made on the tested people.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import compress, starmap
from typing import NamedTuple

import pandas as pd

from mieeg_bench.report.access import access_method, with_access
from mieeg_bench.report.formats import Table
from mieeg_bench.report.numbers import grouped, listed, naming, with_unit
from mieeg_bench.report.scores import Comparison, Scores, arguments_of
from mieeg_bench.report.training_signs import SIGNS
from mieeg_bench.stats.metrics import ACCURACY
from mieeg_bench.stats.verdicts import AT_CHANCE, ONE_CLASS
from mieeg_bench.store import PipelineRecord
from mieeg_bench.study.schema import RANDOM_START

_UNDERTRAINED = "Undertrained, so that the score may show the training and not the network: {}."
_MEMORISED = "Memorised, with nearly all training trials right and far fewer test trials: {}."
_CHOSEN = "chosen on the tested people"
_SUBJECTS = {str(number) for number in range(1, 17)}  # of PhysioNet
_ON_IMAGERY = {
    "SymmetricTangentClassifier": "its method",
    "TangentAndNetwork": "its linear half and the pairing",
    "MFMSRNet": "its defaults",
    "MBFT": "its initial positions",
}
_OF_DATA = {
    "simulated data": "The data are simulated, so the scores do not rank the pipelines on real "
    "EEG.",
    "possible eye movement": "The trials keep frequencies under 4 Hz, so the scores can include "
    "eye movement as well as motor imagery.",
    "no trials or controls": "A table holds no trials and no controls, so it cannot show that a "
    "pipeline beats chance or gives more than one class.",
}
_OF_PIPELINES = {
    ONE_CLASS: "Giving one class to nearly all trials, in nearly every fold: {}.",
    AT_CHANCE: "Not significantly above chance: {}.",
    "unfinished": "Subjects are missing for {}. Each comparison uses only the subjects that both "
    "pipelines finished, and only finished ones can lead.",
    "undertrained": _UNDERTRAINED,
    "memorised": f"{_MEMORISED} Set or raise `channel_mixing`, or `weight_decay` for a network "
    "that reads matrices.",
    RANDOM_START: "{} started from random weights, which says nothing of a pretrained foundation "
    "model.",
}


class Caution(NamedTuple):
    """The first screen has the few `words` and the `names`, and links to the `text`."""

    words: str
    text: str
    names: Collection[str] = ()


def cautions_of(scores: Scores) -> Iterator[Caution]:
    """Give those on a dataset's trials and on its pipelines."""
    holds = scores.simulated, scores.eye_movement, not scores.runs
    yield from starmap(Caution, compress(_OF_DATA.items(), holds))
    flaws = scores.verdicts["flaw"]
    found = {
        ONE_CLASS: flaws.index[flaws == ONE_CLASS],
        AT_CHANCE: flaws.index[flaws == AT_CHANCE],
        "unfinished": scores.values.columns[scores.values.isna().any()],
        "undertrained": scores.undertrained,
        "memorised": scores.memorised,
        RANDOM_START: [name for name, start in scores.starts.items() if start == RANDOM_START],
    }
    for words, names in found.items():
        yield from (Caution(words, text, names) for text in naming(names, _OF_PIPELINES[words]))
    yield from chosen_on_tested(scores)
    sentences = {
        "undertrained": _cures(scores),
        "test access differs": access_method(scores) if scores.differ_in_access else (),
        "unequal classes": chance_sentences(scores) if scores.unequal else (),
        "notes on the recordings": scores.warnings,
    }
    for words, texts in sentences.items():
        yield from (Caution(words, text) for text in texts)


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
        yield f"The classes are unequal, and pipelines are compared by {metric.label}."
        if "accuracy" in chance:
            yield (
                "Giving each session's largest class has an accuracy of "
                f"{with_unit(chance['accuracy'], ACCURACY)}."
            )


def start_sentences(scores: Scores) -> list[str]:
    """Name the weights that pretrained networks started from."""
    return [f"{name} started from {start}." for name, start in scores.starts.items()]


def training_cautions(scores: Scores) -> list[str]:
    """Name the networks that were not trained enough, and those that memorised."""
    return naming(scores.undertrained, _UNDERTRAINED) + naming(scores.memorised, _MEMORISED)


def _cures(scores: Scores) -> Iterator[str]:
    """Give the cure for the first sign of each undertrained network."""
    for sign, names in grouped((s[0], name) for name, s in scores.undertrained.items()).items():
        yield from naming(names, SIGNS[sign])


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
    found = []
    for scores in datasets:
        failed = ", ".join(scores.failed_controls)
        remarks = scores.traits | {
            f"caution, failed control: {failed}": failed,
            "caution, test access differs": scores.differ_in_access,
            **{scores.qualified(name): scores.qualified(name) != name for name in scores.pipelines},
        }
        found += [(remark, scores.label) for remark in filter(remarks.get, remarks)]
    by_place = grouped(
        ("On every dataset" if len(labels) == len(datasets) > 1 else f"On {listed(labels)}", remark)
        for remark, labels in grouped(found).items()
    )
    return [f"{place}: {'; '.join(remarks)}." for place, remarks in by_place.items()]


def fairness_method(comparison: Comparison) -> Iterator[str]:
    """Say what the test data were used for, and what was once chosen on the tested people."""
    datasets = comparison.ranked
    chosen = dict.fromkeys(each.text for scores in datasets for each in chosen_on_tested(scores))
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


def chosen_on_tested(scores: Scores) -> Iterator[Caution]:
    """Give a caution if PhysioNet's subjects 1 to 16 are among those tested."""
    shared = _SUBJECTS.intersection(scores.subjects.index)
    if not (scores.runs and scores.dataset.name.startswith("Physionet") and shared):
        return
    parts = {record.name: _part_chosen(record) for record in scores.records if _part_chosen(record)}
    if parts:
        yield Caution(
            _CHOSEN,
            f"Chosen on PhysioNet's subjects 1–16, of whom {len(shared)} are tested here, which "
            "can flatter their scores: "
            f"{listed(f'{name} ({part})' for name, part in parts.items())}.",
            parts,
        )
    if any(arguments_of(record).get("recipe") == "common" for record in scores.records):
        yield Caution(
            _CHOSEN,
            "The networks' common recipe was chosen on PhysioNet's subjects 1–16, mostly on the "
            "runs in which they really moved.",
            ["the networks' recipe"],
        )


def _part_chosen(record: PipelineRecord) -> str | None:
    kind, network = record.steps[-1]["name"], arguments_of(record).get("network", "")
    return _ON_IMAGERY.get(kind) or _ON_IMAGERY.get(network)
