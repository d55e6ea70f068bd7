"""The methods paragraph."""

from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

from mieeg_bench.evaluations import evaluation_named
from mieeg_bench.report.cautions import (
    access_findings,
    chance_sentences,
    chosen_on_tested,
    fairness_method,
    start_sentences,
    undertraining_caution,
)
from mieeg_bench.report.controls import control_method
from mieeg_bench.report.numbers import listed
from mieeg_bench.report.protocol import filter_method
from mieeg_bench.report.scores import Comparison, arguments_of
from mieeg_bench.report.training import model_of, shipped_model, training_method
from mieeg_bench.stats.ranks import Ranking
from mieeg_bench.stats.subjects import MAX_EXACT, RESAMPLES
from mieeg_bench.stats.verdicts import PERMUTATIONS
from mieeg_bench.store import PipelineRecord

_DESCRIBED_ELSEWHERE = ("model", "weights", "freeze", "trunk_lr")
_CHANCE_TEST = (
    f"Each pipeline was tested against chance with {PERMUTATIONS:,} permutations of the tested "
    "labels within sessions and folds (one-sided, at a level of 0.05, with Westfall and Young's "
    "correction over the pipelines, and twice the variance where folds trained on each other)."
)


def methods(
    comparison: Comparison, ranking: Ranking | None, of_sections: Iterable[str] = ()
) -> str:
    """Draft a paper's methods. The sections' sentences stand before those on the statistics."""
    parts = []
    for scores in comparison.datasets:
        parts.append(f"{scores.name}: {scores.protocol.rstrip('.')}.")
        parts += chance_sentences(scores) + control_method(scores) + access_findings(scores)
        parts += undertraining_caution(scores)
    parts.append(f"The pipelines were {listed(comparison.pipelines)}.")
    parts += _variants(comparison)
    if comparison.runs:
        parts += filter_method(comparison.datasets[0].study)
        chosen_on = [text for scores in comparison.datasets for text in chosen_on_tested(scores)]
        parts += fairness_method(comparison, bool(chosen_on)) + list(dict.fromkeys(chosen_on))
        parts += start_sentences(comparison.datasets[0])
        parts += training_method(comparison) + _augmentation_and_search(comparison)
    parts += of_sections
    chosen = "named in the study" if comparison.planned_reference else "chosen for this report"
    parts.append(
        "The subject was the unit of analysis: folds, sessions and seeds were averaged first, and "
        "intervals are 95 % t intervals over subjects, given for three or more whose values differ."
    )
    if comparison.runs:
        parts.append(_CHANCE_TEST)
    tests = (
        "Pipelines were compared in "
        f"{comparison.metric.label} with {comparison.reference}, the reference {chosen}, by "
        f"two-sided paired permutation tests (exact up to {MAX_EXACT} subjects, otherwise "
        f"{RESAMPLES:,} random sign changes) on the subjects that both had finished, with Holm's "
        "correction within each dataset at a level of 0.05."
    )
    if len(comparison.pipelines) > 1:
        parts.append(tests)
    if comparison.bases:
        parts.append("Variants were compared with their base pipelines as a separate family.")
    if len(comparison.pipelines) > 2:
        parts.append("All other pairs were exploratory.")
    caveats = (evaluation_named(scores.evaluation).caveat for scores in comparison.datasets)
    parts += dict.fromkeys(filter(None, caveats))
    if ranking:
        parts.append("Datasets' means were ranked, with Friedman's and Nemenyi's tests.")
        if ranking.n_groups < ranking.n_datasets:
            parts.append("Datasets that share people counted as one, by their mean ranks.")
    used = [f"{name} {v}" for run in comparison.runs for name, v in run.manifest.versions.items()]
    if used:
        parts.append(f"The fits used {listed(dict.fromkeys(used))}.")
    tools = ("mieeg-bench", "scipy", "scikit-posthocs")
    parts.append(f"The analysis used {listed([f'{name} {version(name)}' for name in tools])}.")
    return " ".join(parts)


def _variants(comparison: Comparison) -> list[str]:
    """Say what each variant changes in its base, or in the network as it ships."""

    def settings(record: PipelineRecord) -> dict[str, Any]:
        given = {k: v for k, v in arguments_of(record).items() if k not in _DESCRIBED_ELSEWHERE}
        return (
            given
            | model_of(arguments_of(record))
            | {"augmentation": listed(record.augment) or "none"}
        )

    choices = (choice for run in comparison.runs for choice in run.manifest.study.pipelines)
    origins = {choice.name: choice.base for choice in choices}
    records, sentences = {record.name: record for record in comparison.records}, []
    for name, record in records.items():
        if base := records.get(comparison.bases.get(name, "")):
            stated, usual = settings(record), settings(base)
        else:  # the sentences on training and augmentation tell the rest
            stated, usual = model_of(arguments_of(record)), shipped_model(origins.get(name, ""))
        changes = [
            f"{key} {stated.get(key, 'as by default')}"
            for key in stated | usual
            if stated.get(key, ...) != usual.get(key, ...)
        ]
        if changes:
            origin = f"was {record.base} with" if record.base else "had"
            sentences.append(f"{name} {origin} {listed(changes)}.")
    return sentences


def _augmentation_and_search(comparison: Comparison) -> list[str]:
    groups: dict[str, list[str]] = {}
    for record in comparison.records:
        if record.augment:
            groups.setdefault(listed(record.augment), []).append(record.name)
    parts = [
        f"The training trials of {listed(names)} were augmented ({kinds})."
        for kinds, names in groups.items()
    ]
    if search := comparison.runs[0].manifest.study.search:
        spaces = [f"{p.name}: {', '.join(p.space) or 'none'}" for p in comparison.records]
        parts.append(
            f"In each fold, Optuna tried {search.candidates} candidates for each pipeline on up "
            f"to {search.folds} inner folds of the training trials, and the best one's values "
            f"replaced those above ({'; '.join(spaces)})."
        )
    return parts
