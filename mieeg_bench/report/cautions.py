"""What a reader must know beside a score, for the tables, the findings and the methods.

That is chance, undertraining, the use of test trials, and choices made on the tested people.
"""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from mieeg_bench.report.formats import Grid, Table
from mieeg_bench.report.numbers import listed, with_unit
from mieeg_bench.report.scores import Comparison, Scores, arguments_of
from mieeg_bench.report.undertraining import SIGNS
from mieeg_bench.stats.metrics import ACCURACY
from mieeg_bench.store import PipelineRecord

_MARK = "‡"
_COLUMNS = {"pipeline": "test_access", "pipeline_a": "test_access_a", "pipeline_b": "test_access_b"}
_SUBJECTS = {str(number) for number in range(1, 17)}  # of PhysioNet
_ON_IMAGERY = {
    "SymmetricTangentClassifier": "its method",
    "TangentAndNetwork": "its linear half and the pairing",
    "MFMSRNet": "its defaults",
    "MBFT": "its initial positions",
}


def chance_sentences(scores: Scores) -> list[str]:
    """State chance in the compared metric, and what unequal classes do to accuracy."""
    metric, chance = scores.metric, scores.chance.mean().dropna()
    if metric.name in chance:
        sentences = [f"Chance is {with_unit(chance[metric.name], metric)}."]
    elif scores.runs:
        return ["Chance is not known before a fold is finished."]
    else:
        sentences = ["Chance cannot be known from this table, which does not count each class."]
        if pd.notna(lowest := scores.subjects["even_share"].mean()):
            sentences.append(f"It is {with_unit(lowest, metric)} if the classes are equal.")
    if scores.unequal:
        text = "The classes are unequal"
        if "accuracy" in chance:
            text += (
                ": giving each session's largest class has an accuracy of "
                f"{with_unit(chance['accuracy'], ACCURACY)}"
            )
        sentences.append(f"{text}. Pipelines are compared by {metric.label}.")
    return sentences


def start_sentences(scores: Scores) -> list[str]:
    """Name the weights that pretrained networks started from."""
    return [f"{name} started from {start}." for name, start in scores.starts.items()]


def undertraining_caution(scores: Scores) -> list[str]:
    """Name the networks that were not trained enough."""
    if not scores.undertrained:
        return []
    return [
        "Undertrained, so that the score may show the training and not the network: "
        f"{listed(scores.undertrained)}."
    ]


def undertraining_cures(scores: Scores) -> list[str]:
    """Name each network under its first sign, whose cure comes before the others'."""
    return [
        f"{listed(names)} {meaning}. {cure}"
        for sign, (meaning, cure) in SIGNS.items()
        if (names := [name for name, signs in scores.undertrained.items() if signs[0] == sign])
    ]


def with_access(table: Table, scores: Scores) -> Table:
    """Add each pipeline's `test_access` to the data, and mark those that adapt in the grids."""
    columns = {
        column: table.data[names].map(scores.test_access)
        for names, column in _COLUMNS.items()
        if scores.test_access and names in table.data and column not in table.data
    }
    grids = [_marked(grid, scores.adapted) for grid in table.grids]
    return replace(table, data=table.data.assign(**columns), grids=grids)


def _marked(grid: Grid, adapted: list[str]) -> Grid:
    def marked(cells: Sequence[str]) -> list[str]:
        return [cell + _MARK if cell in adapted else cell for cell in cells]

    n = grid.n_labels
    header = [*grid.header[:n], *marked(grid.header[n:])]
    rows = [marked(row[:n]) + row[n:] for row in grid.rows]
    if [header, *rows] == [list(grid.header), *grid.rows]:
        return grid
    caption = f"{grid.caption} {_MARK} predicts a trial from other test trials too, without labels."
    return replace(grid, caption=caption, header=header, rows=rows)


def access_findings(scores: Scores) -> list[str]:
    """Name the pipelines that predict a trial from other test trials too."""
    if not scores.adapted:
        return []
    return [
        f"{listed(scores.adapted)} adapted to the test trials, without their labels: the "
        "prediction for a trial changed with the other trials that were tested. That is an "
        "advantage over pipelines that see one trial at a time."
    ]


def fairness_method(comparison: Comparison, is_flattered: bool) -> list[str]:
    """Say what the test data were used for. `is_flattered` if a choice was once made on them."""
    found = [pair for scores in comparison.datasets for pair in scores.probed.items()]
    is_aligned = any(scores.align for scores in comparison.datasets)
    if not is_flattered and not is_aligned and all(access == "none" for _, access in found):
        return ["All pipelines had the same trials and folds, and test data chose nothing."]
    sentences = [
        "All pipelines had the same trials and folds, and no fold was fitted or tuned on the "
        "labels of its test trials."
    ]
    if unknown := dict.fromkeys(name for name, access in found if access is None):
        sentences.append(f"It is not known whether {listed(unknown)} adapted to the test trials.")
    if is_flattered:
        sentences.append(
            "Some choices, however, were made beforehand on people who are tested here."
        )
    return sentences


def chosen_on_tested(scores: Scores) -> list[str]:
    """Return a caution if PhysioNet's subjects 1 to 16 are among those tested."""
    runs = [run for run, dataset in scores.runs if dataset.name.startswith("Physionet")]
    if not runs or not (shared := _SUBJECTS & set(scores.subjects.index)):
        return []
    records = {record.name: record for run in runs for record in run.manifest.pipelines}
    chosen = [f"{name} ({part})" for name, record in records.items() if (part := _part_of(record))]
    sentences = []
    if chosen:
        sentences.append(
            f"Chosen on PhysioNet's subjects 1–16, of whom {len(shared)} are tested here, which "
            f"can flatter their scores: {listed(chosen)}."
        )
    if any(arguments_of(record).get("recipe") == "common" for record in records.values()):
        sentences.append(
            "The networks' common recipe was chosen on PhysioNet's subjects 1–16, mostly on the "
            "runs in which they really moved."
        )
    return sentences


def _part_of(record: PipelineRecord) -> str | None:
    kind, network = record.steps[-1]["name"], arguments_of(record).get("network", "")
    return _ON_IMAGERY.get(kind) or _ON_IMAGERY.get(network)
