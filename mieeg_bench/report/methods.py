"""The methods paragraph."""

from collections.abc import Iterable, Iterator
from importlib.metadata import version
from typing import Any

from mieeg_bench.evaluations import evaluation_named
from mieeg_bench.report.access import access_method
from mieeg_bench.report.cautions import (
    chance_sentences,
    fairness_method,
    start_sentences,
    training_cautions,
)
from mieeg_bench.report.controls import control_method
from mieeg_bench.report.numbers import grouped, listed, naming
from mieeg_bench.report.protocol import filter_method
from mieeg_bench.report.scores import Comparison, arguments_of
from mieeg_bench.report.training import model_of, shipped_model, training_method
from mieeg_bench.stats.subjects import MAX_EXACT, RESAMPLES
from mieeg_bench.stats.verdicts import PERMUTATIONS
from mieeg_bench.store import PipelineRecord
from mieeg_bench.study.schema import Search

_DESCRIBED_ELSEWHERE = ("model", "weights", "freeze", "trunk_lr")


def methods(
    comparison: Comparison, of_sections: Iterable[str] = (), overall: Iterable[str] = ()
) -> str:
    """Draft a paper's methods.

    The sections' sentences stand before those on the statistics, and the `overall` ones after.
    """
    return " ".join(_sentences(comparison, of_sections, overall))


def _sentences(
    comparison: Comparison, of_sections: Iterable[str], overall: Iterable[str]
) -> Iterator[str]:
    for scores in comparison.datasets:
        yield f"{scores.name}: {scores.protocol.rstrip('.')}."
        yield from chance_sentences(scores)
        yield from control_method(scores)
        yield from training_cautions(scores)
    yield f"The pipelines were {listed(comparison.pipelines)}."
    yield from dict.fromkeys(text for each in comparison.datasets for text in access_method(each))
    if comparison.runs:
        first = comparison.datasets[0]
        yield from _variants(comparison)
        yield from filter_method(first.study)
        yield from fairness_method(comparison)
        yield from dict.fromkeys(text for s in comparison.datasets for text in start_sentences(s))
        yield from training_method(comparison)
        yield from _augmentation_and_search(comparison.records, first.study.search)
    yield from of_sections
    yield from _statistics(comparison)
    yield from overall
    used = [f"{name} {v}" for run in comparison.runs for name, v in run.manifest.versions.items()]
    yield from naming(dict.fromkeys(used), "The fits used {}.")
    tools = (f"{name} {version(name)}" for name in ("mieeg-bench", "scipy", "statsmodels"))
    yield f"The analysis used {listed(tools)}."


def _statistics(comparison: Comparison) -> Iterator[str]:
    yield (
        "The subject was the unit of analysis: folds, sessions and seeds were averaged first, and "
        "intervals are 95 % t intervals over subjects, given for three or more whose values differ."
    )
    if comparison.runs:
        yield (
            f"Each pipeline was tested against chance with {PERMUTATIONS:,} permutations of the "
            "tested labels within sessions and folds (one-sided, at a level of 0.05, with Westfall "
            "and Young's correction over the pipelines, and twice the variance where folds trained "
            "on each other)."
        )
    if len(comparison.pipelines) > 1:
        chosen = "named in the study" if comparison.planned_reference else "chosen for this report"
        yield (
            "Pipelines were compared in "
            f"{comparison.metric.label} with {comparison.reference}, the reference {chosen}, by "
            f"two-sided paired permutation tests (exact up to {MAX_EXACT} subjects, otherwise "
            f"{RESAMPLES:,} random sign changes) on the subjects that both had finished, with "
            "Holm's correction within each dataset and evaluation at a level of 0.05."
        )
    if comparison.bases:
        yield "Variants were compared with their base pipelines as a separate family."
    if len(comparison.pipelines) > 2:
        yield "All other pairs were exploratory."
    caveats = (evaluation_named(scores.evaluation).caveat for scores in comparison.datasets)
    yield from filter(None, dict.fromkeys(caveats))


def _variants(comparison: Comparison) -> Iterator[str]:
    """Say what each variant changes in its base, or in the network as it ships."""

    def settings(record: PipelineRecord) -> dict[str, Any]:
        given = {k: v for k, v in arguments_of(record).items() if k not in _DESCRIBED_ELSEWHERE}
        return (
            given
            | model_of(arguments_of(record))
            | {
                "augmentation": listed(record.augment) or "none",
                "alignment": record.align or "none",
            }
        )

    origins = {p.name: p.base for run in comparison.runs for p in run.manifest.study.pipelines}
    records = {record.name: record for record in comparison.records}
    for name, record in records.items():
        if name in comparison.bases:
            stated, usual = settings(record), settings(records[comparison.bases[name]])
        else:  # the sentences on training and augmentation tell the rest
            stated, usual = model_of(arguments_of(record)), shipped_model(origins.get(name, ""))
        changes = [
            f"{key} {stated.get(key, 'as by default')}"
            for key in stated | usual
            if stated.get(key, ...) != usual.get(key, ...)
        ]
        if changes:
            origin = f"was {record.base} with" if record.base else "had"
            yield f"{name} {origin} {listed(changes)}."


def _augmentation_and_search(records: list[PipelineRecord], search: Search | None) -> Iterator[str]:
    groups = grouped((listed(record.augment), record.name) for record in records if record.augment)
    for kinds, names in groups.items():
        yield f"The training trials of {listed(names)} were augmented ({kinds})."
    if search:
        spaces = [f"{p.name}: {', '.join(p.space) or 'none'}" for p in records]
        yield (
            f"In each fold, Optuna tried {search.candidates} candidates for each pipeline on up "
            f"to {search.folds} inner folds of the training trials, and the best one's values "
            f"replaced those above ({'; '.join(spaces)})."
        )
