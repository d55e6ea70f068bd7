"""What MLflow should hold for a run folder, as plain data."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from mieeg_bench.errors import InputError, did_you_mean
from mieeg_bench.stats.chance import default_metric
from mieeg_bench.stats.metrics import METRICS
from mieeg_bench.store import ControlRecord, DatasetRecord, Entry, PipelineRecord, Run
from mieeg_bench.store.access import ADAPTED, with_alignment
from mieeg_bench.store.records import CandidateRecord
from mieeg_bench.store.undertraining import signs_of
from mieeg_bench.store.verdicts import Predictions
from mieeg_bench.tracking.artifacts import report_files

_MAX_KEY, _MAX_VALUE = 250, 6000  # MLflow's limits
_DATASET_FACTS = {"subjects", "classes", "channels", "sfreq", "n_times", "n_trials", "simulated"}
_OF_COMMANDS = ["mcc", "hit_rate", "false_per_minute", "delay_seconds", "bits_per_minute"]
VIEW_KEY = "mieeg-bench"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW_KEY}"


@dataclass
class TrackedRun:
    """One MLflow run. Its parameters cannot change, so `identity` covers them."""

    identity: str
    name: str
    params: dict[str, str]
    tags: dict[str, str]
    metrics: Mapping[str, Sequence[float | None]]  # one value a step, from step 1
    status: str = "FINISHED"
    description: str = ""
    children: list["TrackedRun"] = field(default_factory=list)
    dataset: dict[str, str] = field(default_factory=dict)  # the fields of MLflow's Dataset
    files: Mapping[str, Path] = field(default_factory=dict)


def digest(*content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]


def tracked_runs(run: Run) -> tuple[list[TrackedRun], str]:
    """Return one run per dataset and pipeline, and the metric that the report compares."""
    predicted = [Predictions([run], dataset, dataset.order) for dataset in run.manifest.datasets]
    metric, runs = default_metric(own.chance.unequal for own in predicted), []
    report = report_files(run.folder.path)
    page = {name: path for name, path in report.items() if name == "report/index.html"}
    entries = defaultdict(list)
    for entry in run.manifest.entries:
        entries[entry.dataset, entry.pipeline].append(entry)
    for dataset, predictions in zip(run.manifest.datasets, predicted, strict=True):
        flaws, chance = _flaws(run, dataset, predictions, metric), predictions.chance.levels(metric)
        for pipeline in run.manifest.pipelines:
            if planned := entries[dataset.code, pipeline.name]:
                tracked = _pipeline_run(run, dataset, pipeline, planned, flaws.get(pipeline.name))
                tracked.tags |= {"metric": metric, "chance": f"{chance.mean():.4g}"}
                is_reference = pipeline.name == run.manifest.study.reference
                tracked.files = report if is_reference else page
                runs.append(tracked)
    return runs, metric


def _flaws(run: Run, dataset: DatasetRecord, predictions: Predictions, metric: str) -> pd.Series:
    results = run.results[run.results["dataset"] == dataset.code].astype({"subject": str})
    scores = results.groupby(["subject", "pipeline"])[metric].mean().unstack()
    return predictions.verdicts(scores, metric)["flaw"]


def moabb_runs(results: pd.DataFrame, metric: str) -> Iterator[TrackedRun]:
    """Yield one run per dataset and pipeline of a results frame from MOABB."""
    if metric not in (known := ["score", *METRICS]):
        raise InputError(
            f'There is no metric "{metric}". {did_you_mean(metric, known).strip()} '
            f"Choose from {', '.join(known)}."
        )
    needed = ["dataset", "pipeline", "subject", "score"]
    if absent := [name for name in needed if name not in results]:
        raise InputError(f"The results lack {', '.join(absent)}. Pass a frame that MOABB returned.")
    scores = pd.to_numeric(results["score"], errors="coerce")
    if results.empty or scores.isna().any() or results[needed].isna().any(axis=None):
        raise InputError(
            "The results need rows, each with a dataset, a pipeline, a subject and a numeric "
            "score. Remove the others."
        )
    table = results[needed].astype(str).assign(score=scores.astype(float))
    several = table["dataset"].nunique() > 1
    for (dataset, pipeline), own in table.groupby(["dataset", "pipeline"]):
        subjects = own.groupby("subject")["score"].mean().to_frame(metric)
        params = _texts({"dataset": dataset, "pipeline": pipeline})
        yield TrackedRun(
            identity=digest(params, subjects.round(12).to_dict()),
            name=_name(pipeline, [dataset] if several else []),
            params=params,
            tags={"level": "pipeline"},
            metrics=_over_subjects(subjects),
            dataset=_dataset(dataset, {"subjects": list(subjects.index)}),
        )


def _pipeline_run(
    run: Run,
    dataset: DatasetRecord,
    pipeline: PipelineRecord,
    planned: list[Entry],
    flaw: str | None,
) -> TrackedRun:
    finished = [entry for entry in planned if entry.key in run.records]
    missing = len(planned) - len(finished)
    marks = [dataset.code] if len(run.manifest.datasets) > 1 else []
    if dataset.simulated:
        marks.append("simulated")
    failed = _failed_controls(run, dataset)
    cautions = [f"failed control: {control.control}" for control in failed]
    probed = run.probed.get((dataset.code, pipeline.name))
    if probed == "unlabelled":
        cautions.append(ADAPTED)
    if missing:
        marks.append(f"incomplete: {len(finished)} of {len(planned)} folds")
    elif flaw:
        cautions.insert(0, flaw)
    state = {"missing_folds": str(missing), "caution": ", ".join(cautions)}
    if probed and (access := with_alignment(probed, run.manifest.study.trials.align)):
        state["test_access"] = access
    signs = signs_of([run.records[entry.key] for entry in finished], len(dataset.classes))
    state["undertrained"] = ", ".join(signs)
    # MLflow's comparison lists the parameters above the scores, and the tags below them.
    evaluation = run.manifest.study.evaluation.name
    params = _texts({"dataset": dataset.code, "evaluation": evaluation, "pipeline": pipeline.name})
    settings = _settings(run, dataset, pipeline)
    versions = {_key(f"version.{name}"): value for name, value in run.manifest.versions.items()}
    return TrackedRun(
        identity=digest(params, settings, sorted(entry.key for entry in planned)),
        name=_name(pipeline.name, marks + cautions),
        params=params,
        tags=settings | _tags("pipeline", run, dataset) | versions | state,
        metrics={} if missing else _scores(run, dataset, pipeline),
        status="FAILED" if missing else "FINISHED",
        description=" ".join(
            f"The control {control.control} failed: a linear classifier beats chance with "
            f"{control.sees}, so the scores need not come from motor imagery."
            for control in failed
        ),
        children=[
            _fold_run(run, dataset, entry)
            for entry in finished
            if run.records[entry.key].curves or run.records[entry.key].candidates
        ],
        dataset=_dataset(dataset.code, dataset.model_dump(include=_DATASET_FACTS)),
    )


def _fold_run(run: Run, dataset: DatasetRecord, entry: Entry) -> TrackedRun:
    record = run.records[entry.key]
    facts = record.model_dump(include={"n_train", "fit_seconds", "n_parameters", "best_epoch"})
    if record.settled:
        facts |= {"lr": record.settled["lr"], "steps": record.steps}
    chosen = next((each.settings for each in record.candidates if each.chosen), {})
    return TrackedRun(
        identity=digest(entry.model_dump()),
        name=_name(
            f"{entry.pipeline}, seed {entry.seed}, fold {entry.fold}",
            ["simulated"] if dataset.simulated else [],
        ),
        params=_texts(entry.model_dump(exclude={"key"}) | {"chosen": chosen}),
        tags=_tags("fold", run, dataset)
        | {"device": record.device}
        | _candidates(record.candidates),
        metrics={_key(name): curve for name, curve in record.curves.items()}
        | {name: [value] for name, value in facts.items()}
        | _search_curves(record.candidates),
    )


def _candidates(candidates: list[CandidateRecord]) -> dict[str, str]:
    """A tag for each, since a run for each would take longer to log than many take to fit."""
    width = len(str(len(candidates)))
    return _texts(
        {
            f"candidate.{number:0{width}}": candidate.model_dump_json(exclude_defaults=True)
            for number, candidate in enumerate(candidates, start=1)
        }
    )


def _search_curves(candidates: list[CandidateRecord]) -> dict[str, list[float | None]]:
    """The score and each numeric setting, with a step for each candidate."""
    curves: dict[str, list[float | None]] = defaultdict(list)
    for candidate in candidates:
        for name, value in (candidate.settings | {"score": candidate.score}).items():
            curves[_key(f"search.{name}")].append(value if type(value) in (int, float) else None)
    return dict(curves)


def _scores(run: Run, dataset: DatasetRecord, pipeline: PipelineRecord) -> dict[str, list[float]]:
    """Average over subjects, after averaging each subject's seeds and sessions."""
    results = run.results
    own = results[(results["dataset"] == dataset.code) & (results["pipeline"] == pipeline.name)]
    subjects = own.groupby("subject")[list(METRICS)].mean()
    if run.manifest.study.online:
        own = run.online[
            (run.online["dataset"] == dataset.code) & (run.online["pipeline"] == pipeline.name)
        ]
        subjects = subjects.join(own.groupby("subject")[_OF_COMMANDS].mean())
    return _over_subjects(subjects)


def _over_subjects(subjects: pd.DataFrame) -> dict[str, list[float]]:
    scores = subjects.mean().dropna().to_dict() | (
        subjects.std().dropna().add_suffix("_sd").to_dict()
    )
    return {name: [value] for name, value in (scores | {"n_subjects": len(subjects)}).items()}


def _settings(run: Run, dataset: DatasetRecord, pipeline: PipelineRecord) -> dict[str, str]:
    study = run.study.as_written()  # so that an upgrade changes no run's identity
    used = dataset.model_dump(include={"classes", "channels", "sfreq"})
    settings = {
        "base": pipeline.base or pipeline.name,
        "subjects": dataset.subjects,
        "seeds": study["seeds"],
        "evaluation": study["evaluation"],
        "trials": study["trials"] | used,
        "steps": [step["name"] for step in pipeline.steps],
    }
    # Only where they are used, so that a run without them keeps the identity it was logged under.
    optional: dict[str, Any] = {"augment": pipeline.augment, "space": pipeline.space}
    optional |= {name: study.get(name) for name in ("search", "calibration", "online")}
    optional |= {"trained_on": dataset.trained_on, "start": pipeline.start}
    settings |= {name: value for name, value in optional.items() if value}
    for position, step in enumerate(pipeline.steps):
        name = step["name"] if step["name"] not in settings else f"{step['name']}-{position}"
        settings[name] = step.get("parameters") or {}
    return _texts(settings)


def _dataset(name: str, facts: dict[str, Any]) -> dict[str, str]:
    return {
        "name": name,
        "digest": digest(name, facts)[:8],
        "source_type": "code",
        "source": json.dumps({"tags": {"dataset": name}}),
        "profile": json.dumps(facts),
    }


def _texts(settings: dict[str, Any], prefix: str = "") -> dict[str, str]:
    texts = {}
    for name, value in settings.items():
        if isinstance(value, dict):
            texts.update(_texts(value, f"{prefix}{name}."))
        else:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            texts[_key(f"{prefix}{name}")] = text[:_MAX_VALUE]
    return texts


def _key(name: str) -> str:
    return re.sub(r"[^\w. -]|^\.", "_", name)[:_MAX_KEY]


def _name(name: str, marks: list[str]) -> str:
    suffix = f" ({', '.join(marks)})" if marks else ""
    return name[: _MAX_KEY - len(suffix)] + suffix


def _failed_controls(run: Run, dataset: DatasetRecord) -> list[ControlRecord]:
    return [own for own in run.controls if own.dataset == dataset.code and own.beats_chance]


def _tags(level: str, run: Run, dataset: DatasetRecord) -> dict[str, str]:
    failed = " ".join(sorted(control.control for control in _failed_controls(run, dataset)))
    return {"level": level, "simulated": str(dataset.simulated).lower(), "failed_controls": failed}


def view(metric: str) -> str:
    metrics = dict.fromkeys((metric, f"{metric}_sd", "kappa", "n_subjects"))
    return json.dumps(
        {
            "searchFilter": "tags.level = 'pipeline'",
            "orderByKey": f"metrics.`{metric}`",
            "orderByAsc": False,
            "selectedColumns": [
                *(f"metrics.`{name}`" for name in metrics),
                *("tags.`chance`", "tags.`caution`"),
            ],
            "runsHiddenMode": "SHOW_ALL",  # else the charts stop at ten pipelines
        }
    )
