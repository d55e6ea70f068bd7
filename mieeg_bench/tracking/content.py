"""What MLflow should hold for a run folder, as plain data."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mieeg_bench.store import METRICS, DatasetRecord, Entry, PipelineRecord, Run

_MAX_KEY, _MAX_VALUE = 250, 6000  # MLflow's limits


@dataclass
class TrackedRun:
    """One MLflow run. Its parameters cannot change, so `identity` covers them."""

    identity: str
    name: str
    params: dict[str, str]
    tags: dict[str, str]
    metrics: Mapping[str, Sequence[float | None]]  # one value a step, from step 1
    status: str = "FINISHED"
    children: list["TrackedRun"] = field(default_factory=list)


def digest(*content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]


def tracked_runs(run: Run) -> Iterator[TrackedRun]:
    """Yield one run per dataset and pipeline."""
    entries = defaultdict(list)
    for entry in run.manifest.entries:
        entries[entry.dataset, entry.pipeline].append(entry)
    for dataset in run.manifest.datasets:
        for pipeline in run.manifest.pipelines:
            if planned := entries[dataset.code, pipeline.name]:
                yield _pipeline_run(run, dataset, pipeline, planned)


def _pipeline_run(
    run: Run, dataset: DatasetRecord, pipeline: PipelineRecord, planned: list[Entry]
) -> TrackedRun:
    finished = [entry for entry in planned if entry.key in run.records]
    missing = len(planned) - len(finished)
    marks = [dataset.code] if len(run.manifest.datasets) > 1 else []
    if dataset.simulated:
        marks.append("simulated")
    if missing:
        marks.append(f"incomplete: {len(finished)} of {len(planned)} folds")
    params = _params(run, dataset, pipeline)
    versions = {_key(f"version.{name}"): value for name, value in run.manifest.versions.items()}
    return TrackedRun(
        identity=digest(params, sorted(entry.key for entry in planned)),
        name=_name(pipeline.name, marks),
        params=params,
        tags=_tags("pipeline", dataset) | versions | {"missing_folds": str(missing)},
        metrics={} if missing else _scores(run, dataset, pipeline),
        status="FAILED" if missing else "FINISHED",
        children=[_fold_run(run, dataset, e) for e in finished if run.records[e.key].curves],
    )


def _fold_run(run: Run, dataset: DatasetRecord, entry: Entry) -> TrackedRun:
    record = run.records[entry.key]
    facts = record.model_dump(include={"n_train", "fit_seconds", "n_parameters", "best_epoch"})
    return TrackedRun(
        identity=digest(entry.model_dump()),
        name=_name(
            f"{entry.pipeline}, seed {entry.seed}, fold {entry.fold}",
            ["simulated"] if dataset.simulated else [],
        ),
        params=dict(_flatten(entry.model_dump(exclude={"key"}))),
        tags=_tags("fold", dataset) | {"device": record.device},
        metrics={_key(name): curve for name, curve in record.curves.items()}
        | {name: [value] for name, value in facts.items()},
    )


def _scores(run: Run, dataset: DatasetRecord, pipeline: PipelineRecord) -> dict[str, list[float]]:
    """Average over subjects, after averaging each subject's seeds and sessions."""
    results = run.results
    own = results[(results["dataset"] == dataset.code) & (results["pipeline"] == pipeline.name)]
    subjects = own.groupby("subject")[list(METRICS)].mean()
    scores = subjects.mean().dropna().to_dict() | (
        subjects.std().dropna().add_suffix("_sd").to_dict()
    )
    return {name: [value] for name, value in (scores | {"n_subjects": len(subjects)}).items()}


def _params(run: Run, dataset: DatasetRecord, pipeline: PipelineRecord) -> dict[str, str]:
    study = run.manifest.study
    used = dataset.model_dump(include={"classes", "channels", "sfreq"})
    settings = {
        "dataset": dataset.code,
        "pipeline": pipeline.name,
        "base": pipeline.base or pipeline.name,
        "subjects": dataset.subjects,
        "seeds": study["seeds"],
        "evaluation": study["evaluation"],
        "trials": study["trials"] | used,
        "steps": [step["name"] for step in pipeline.steps],
    }
    for position, step in enumerate(pipeline.steps):
        name = step["name"] if step["name"] not in settings else f"{step['name']}-{position}"
        settings[name] = step.get("parameters") or {}
    return dict(_flatten(settings))


def _flatten(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield _key(f"{prefix}{name}"), text[:_MAX_VALUE]


def _key(name: str) -> str:
    return re.sub(r"[^\w. -]|^\.", "_", name)[:_MAX_KEY]


def _name(name: str, marks: list[str]) -> str:
    suffix = f" ({', '.join(marks)})" if marks else ""
    return name[: _MAX_KEY - len(suffix)] + suffix


def _tags(level: str, dataset: DatasetRecord) -> dict[str, str]:
    return {"level": level, "simulated": str(dataset.simulated).lower()}
