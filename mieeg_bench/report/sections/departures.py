"""How a run departs from the protocol of a published figure, as a short note for each setting."""

from collections.abc import Iterator
from typing import Any

from mieeg_bench.store import DatasetRecord
from mieeg_bench.study import Study
from mieeg_bench.study.schema import PipelineChoice

_LABELS = {
    "n_subjects": "subjects",
    "tested_sessions": "tested sessions",
    "seconds": "window in s",
    "last_sample": "last sample in s",
    "band": "band in Hz",
    "sfreq": "rate in Hz",
    "max_epochs": "epochs",
}
_COMPARED_OR_OPEN = {"classes", "tmin", "tmax", "band", "filter", "sfreq", "channels"}
_LONGEST_LIST = 10


def protocol_departures(
    published: dict[str, Any], study: Study, dataset: DatasetRecord
) -> Iterator[str]:
    """Compare what a protocol states, and name any cleaning and any later or earlier start."""
    trials = study.trials
    here = {
        "subjects": sorted(dataset.subjects),
        "n_subjects": len(dataset.subjects),
        "classes": sorted(dataset.classes),
        "channels": len(dataset.channels),
        "split": dataset.split,
        "folds": study.evaluation.folds,
        "tested_sessions": sorted({tested.session for tested in dataset.tested}),
        "band": trials.band if any(trials.band or ()) else None,
        "filter": trials.filter if trials.band else None,
        "seconds": round(dataset.n_times / dataset.sfreq, 2),
        "last_sample": round(trials.tmin + (dataset.n_times - 1) / dataset.sfreq, 4),
        "sfreq": dataset.sfreq,
        "seeds": sorted(study.seeds),
    }
    yield from departures(published, here)
    n_tested = len({tested.subject for tested in dataset.tested})
    if n_tested < len(dataset.subjects):
        yield f"{n_tested} of the subjects tested here"
    if trials.tmin:
        yield f"window starts {trials.tmin:g} s from the cue here"
    for name, value in trials:
        if name not in (*_COMPARED_OR_OPEN, "align") and value not in (None, False, "none"):
            yield f"{name}: {_text(value)} here"


def additions(pipeline: PipelineChoice, study: Study) -> Iterator[str]:
    """Name what the study gives a pipeline that no published protocol has."""
    for key, value in ("align", pipeline.align or study.trials.align), ("adapt", pipeline.adapt):
        if value not in (None, "none"):
            yield f"{key}: {_text(value)} here"
    if pipeline.training.get("recipe") == "common":
        yield "the common recipe here"
    if pipeline.weights:
        yield "pretrained here"
    if pipeline.augment:
        yield f"augment: {_text(pipeline.augment)} here"
    if pipeline.space:
        yield f"{', '.join(pipeline.space)} searched here"


def departures(published: dict[str, Any], here: dict[str, Any]) -> Iterator[str]:
    """Name each published setting that has another value here."""
    for name, value in published.items():
        if here[name] != value:
            label = _LABELS.get(name, name)
            yield f"{label}: {_text(here[name], name)} here, {_text(value, name)} as published"


def _text(value: Any, name: str = "") -> str:
    if name == "band" and value:
        return "–".join("open" if edge is None else _text(edge) for edge in value)
    if isinstance(value, list):
        is_long = len(value) > _LONGEST_LIST
        return f"{len(value)} in all" if is_long else f"[{', '.join(map(_text, value))}]"
    if isinstance(value, float):
        return f"{value:g}"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
