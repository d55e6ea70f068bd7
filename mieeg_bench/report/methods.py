"""The methods paragraph and its citations."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import yaml

from mieeg_bench.report.access import access_findings, fairness_method
from mieeg_bench.report.calibration import calibration_method
from mieeg_bench.report.chance import TEST_METHOD, chance_sentences
from mieeg_bench.report.chosen_on import chosen_on_tested
from mieeg_bench.report.controls import control_method
from mieeg_bench.report.numbers import listed
from mieeg_bench.report.online import online_method
from mieeg_bench.report.scores import Comparison, label
from mieeg_bench.report.statistics import Ranking
from mieeg_bench.report.training import start_sentences, training_method
from mieeg_bench.report.undertraining import undertraining_findings
from mieeg_bench.stats.subjects import MAX_EXACT, RESAMPLES
from mieeg_bench.store import PipelineRecord
from mieeg_bench.study.files import shipped

_FILTERS = {
    "causal": "Each trial was filtered with a zero-phase Butterworth filter that saw no sample "
    "after the trial's end and none across a break in the recording.",
    "iir": "Recordings were filtered with a zero-phase Butterworth filter.",
    "fir": "Recordings were filtered with a zero-phase Hamming-window FIR filter.",
}
_TOLD_ELSEWHERE = ("model", "weights", "freeze", "trunk_lr")


def methods(comparison: Comparison, ranking: Ranking | None, on_sweeps: Sequence[str] = ()) -> str:
    parts = []
    for scores in comparison.datasets:
        parts.append(f"{scores.name}: {scores.protocol.rstrip('.')}.")
        parts += chance_sentences(scores) + control_method(scores) + access_findings(scores)
        parts += undertraining_findings(scores.undertrained)[:1]
    parts.append(f"The pipelines were {listed(comparison.pipelines)}.")
    parts += _variants(comparison)
    if comparison.runs:
        trials = comparison.runs[0].manifest.study.trials  # pooled runs share their filter
        if online := comparison.runs[0].manifest.study.online:
            parts.append(online_method(online))
        elif any(trials.band or ()):
            parts.append(_FILTERS[trials.filter])
        chosen_on = [text for scores in comparison.datasets for text in chosen_on_tested(scores)]
        parts += fairness_method(comparison, bool(chosen_on)) + list(dict.fromkeys(chosen_on))
        parts += start_sentences(comparison.datasets[0])
        parts += training_method(comparison) + _augmentation_and_search(comparison)
        parts += on_sweeps
        if comparison.runs[0].manifest.study.calibration:
            parts.append(f"Calibration curves: {calibration_method(comparison.datasets[0])}")
    chosen = "named in the study" if comparison.planned_reference else "chosen for this report"
    parts.append(
        "The subject was the unit of analysis: folds, sessions and seeds were averaged first, and "
        "intervals are 95 % t intervals over subjects, given for three or more whose values differ."
    )
    if comparison.runs:
        parts.append(TEST_METHOD)
    tests = (
        "Pipelines were compared in "
        f"{label(comparison.metric)} with {comparison.reference}, the reference {chosen}, by "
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
    if any(scores.evaluation in ("CrossSubject", "CrossDataset") for scores in comparison.datasets):
        parts.append(
            "Cross-subject folds share training data, so subjects' scores are not fully "
            "independent, and the tests can be optimistic."
        )
    if ranking:
        parts.append("Datasets' means were ranked, with Friedman's and Nemenyi's tests.")
        if ranking.n_groups < ranking.n_datasets:
            parts.append("Datasets that share people counted as one, by their mean ranks.")
    used = [f"{name} {v}" for run in comparison.runs for name, v in run.manifest.versions.items()]
    if used:
        parts.append(f"The fits used {listed(list(dict.fromkeys(used)))}.")
    tools = ("mieeg-bench", "scipy", "scikit-posthocs")
    parts.append(f"The analysis used {listed([f'{name} {version(name)}' for name in tools])}.")
    return " ".join(parts)


def _variants(comparison: Comparison) -> list[str]:
    """Say what each variant changes in its base, or in the network as it ships."""

    def settings(record: PipelineRecord) -> dict[str, Any]:
        given = record.steps[-1].get("parameters", {})
        own = {key: value for key, value in given.items() if key not in _TOLD_ELSEWHERE}
        return own | _model(record.steps) | {"augmentation": listed(record.augment) or "none"}

    choices = (choice for run in comparison.runs for choice in run.manifest.study.pipelines)
    origins = {choice.name: choice.base for choice in choices}
    records, sentences = {record.name: record for record in comparison.records}, []
    for name, record in records.items():
        if base := records.get(comparison.bases.get(name, "")):
            own, usual = settings(record), settings(base)
        else:  # the sentences on training and augmentation tell the rest
            own, usual = _model(record.steps), _shipped_model(origins.get(name, ""))
        changes = [
            f"{key} {own.get(key, 'as by default')}"
            for key in own | usual
            if own.get(key, ...) != usual.get(key, ...)
        ]
        if changes:
            origin = f"was {record.base} with" if record.base else "had"
            sentences.append(f"{name} {origin} {listed(changes)}.")
    return sentences


def _model(steps: list[dict[str, Any]]) -> dict[str, Any]:
    return steps[-1].get("parameters", {}).get("model") or {}


def _shipped_model(name: str) -> dict[str, Any]:
    path = shipped("pipelines").get(name)
    return _model(yaml.safe_load(path.read_bytes())["pipeline"]) if path else {}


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
