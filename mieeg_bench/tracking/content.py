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

from mieeg_bench.errors import InputError
from mieeg_bench.report import stored_text
from mieeg_bench.report.controls import alarms
from mieeg_bench.report.formats import markdown_text
from mieeg_bench.report.runs import from_runs
from mieeg_bench.report.scores import Scores
from mieeg_bench.stats.metrics import metric_of_score
from mieeg_bench.store import DatasetRecord, Entry, PipelineRecord, Run
from mieeg_bench.store.records import CandidateRecord
from mieeg_bench.tracking.artifacts import report_files

_MAX_KEY, _MAX_VALUE, _MAX_NOTE = 250, 6000, 5000  # MLflow's limits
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
    """Return a run's identity. It must not change, or logged runs would be logged again."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]


def tracked_runs(run: Run) -> tuple[list[TrackedRun], str]:
    """Return one run per dataset, evaluation and pipeline, and the metric that is compared."""
    comparison, runs = from_runs([run]), []
    report = report_files(run.folder.path)
    page = {name: path for name, path in report.items() if name == "report/index.html"}
    is_of_several = len({scores.code for scores in comparison.datasets}) > 1
    for scores in comparison.datasets:
        marks = [scores.code] if is_of_several else []
        if scores.among_evaluations:
            marks.append(scores.evaluation)
        for pipeline in scores.records:
            if pipeline.name in scores.n_folds:
                tracked = _pipeline_run(scores, pipeline, marks.copy())
                tracked.files = report if pipeline.name == comparison.reference else page
                runs.append(tracked)
    return runs, comparison.metric.name


def description(run: Run) -> str:
    """Return the report's findings and main table as Markdown, or "" if there is no report."""
    findings = stored_text(run.folder.path, "findings.txt").splitlines()
    text = "".join(f"{markdown_text(line)}\n\n" for line in findings)
    # MLflow leaves no room between columns.
    table = stored_text(run.folder.path, "tables/main.md").replace(" |", "&emsp; |")
    if len(text + table) > _MAX_NOTE:
        table = "The main table is in each run's report/index.html."
    return (text + table)[:_MAX_NOTE]


def moabb_runs(results: pd.DataFrame, metric: str) -> Iterator[TrackedRun]:
    """Yield one run per dataset, evaluation and pipeline of a results frame from MOABB."""
    metric_of_score(metric)  # which refuses an unknown one
    needed = ["dataset", "pipeline", "subject", "score"]
    absent = [name for name in needed if name not in results]
    if absent:
        raise InputError(f"The results lack {', '.join(absent)}. Pass a frame that MOABB returned.")
    scores = pd.to_numeric(results["score"], errors="coerce")
    if results.empty or scores.isna().any() or results[needed].isna().any(axis=None):
        raise InputError(
            "The results need rows, each with a dataset, a pipeline, a subject and a numeric "
            "score. Remove the others."
        )
    table = results.filter([*needed, "evaluation"]).astype(str).assign(score=scores.astype(float))
    varied = [name for name in table.filter(["dataset", "evaluation"]) if table[name].nunique() > 1]
    names = list(dict.fromkeys(["dataset", "pipeline", *varied]))
    for values, rows in table.groupby(names, dropna=False):
        subjects = rows.groupby("subject")["score"].mean().to_frame(metric)
        params = _texts(dict(zip(names, values, strict=True)))
        yield TrackedRun(
            identity=digest(params, subjects.round(12).to_dict()),
            name=_name(params["pipeline"], [params[name] for name in varied]),
            params=params,
            tags={"level": "pipeline"},
            metrics=_over_subjects(subjects),
            dataset=_dataset(params["dataset"], {"subjects": list(subjects.index)}),
        )


def _pipeline_run(scores: Scores, pipeline: PipelineRecord, marks: list[str]) -> TrackedRun:
    (run, dataset), name = scores.runs[0], pipeline.name
    planned = [e for e in run.manifest.entries if (e.dataset, e.pipeline) == (dataset.code, name)]
    finished = [entry for entry in planned if entry.key in run.records]
    missing = len(planned) - len(finished)
    if dataset.simulated:
        marks.append("simulated")
    cautions = [f"failed control: {control}" for control in scores.failed_controls]
    if scores.differ_in_access and scores.test_access[name]:
        marks.append(f"test access: {scores.test_access[name]}")
    if missing:
        marks.append(f"incomplete: {len(finished)} of {len(planned)} folds")
    elif name in scores.flawed:
        cautions.insert(0, scores.verdicts["flaw"][name])
    shared = {
        "simulated": str(dataset.simulated).lower(),
        "failed_controls": " ".join(scores.failed_controls),
    }
    state = {
        "level": "pipeline",
        "missing_folds": str(missing),
        "caution": ", ".join(cautions),
        "undertrained": ", ".join(scores.undertrained.get(name, ())),
        "memorised": str(name in scores.memorised).lower(),
        "align": pipeline.align or "none",
        "metric": scores.metric.name,
        "chance": f"{scores.mean_chance:.4g}",
    }
    if scores.test_access[name]:
        state["test_access"] = str(scores.test_access[name])
    # MLflow's comparison lists the parameters above the scores, and the tags below them.
    params = _texts({"dataset": dataset.code, "evaluation": scores.evaluation, "pipeline": name})
    settings = _settings(run, dataset, pipeline)
    return TrackedRun(
        identity=digest(params, settings, sorted(entry.key for entry in planned)),
        name=_name(name, marks + cautions),
        params=params,
        tags=settings | shared | _texts({"version": run.manifest.versions}) | state,
        metrics={} if missing else _scores(scores, name),
        status="FAILED" if missing else "FINISHED",
        description=" ".join(alarm.text for alarm in alarms(scores)),
        children=[
            _fold_run(run, dataset, entry, shared)
            for entry in finished
            if run.records[entry.key].curves or run.records[entry.key].candidates
        ],
        dataset=_dataset(dataset.code, dataset.model_dump(include=_DATASET_FACTS)),
    )


def _fold_run(run: Run, dataset: DatasetRecord, entry: Entry, tags: dict[str, str]) -> TrackedRun:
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
        tags=tags | {"level": "fold", "device": record.device} | _candidates(record.candidates),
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
    curves = defaultdict(list)
    for candidate in candidates:
        for name, value in (candidate.settings | {"score": candidate.score}).items():
            curves[_key(f"search.{name}")].append(value if type(value) in (int, float) else None)
    return dict(curves)


def _scores(scores: Scores, pipeline: str) -> dict[str, list[float]]:
    subjects = scores.subject_means
    if scores.study.online:
        subjects = subjects.join(scores.online_means[_OF_COMMANDS])
    return _over_subjects(subjects.xs(pipeline, level="pipeline"))


def _over_subjects(subjects: pd.DataFrame) -> dict[str, list[float]]:
    """Return each column's mean and standard deviation, where it has one, as MLflow's metrics."""
    scores = pd.concat([subjects.mean(), subjects.std().add_suffix("_sd")]).dropna()
    return {name: [value] for name, value in scores.items()} | {"n_subjects": [len(subjects)]}


def _settings(run: Run, dataset: DatasetRecord, pipeline: PipelineRecord) -> dict[str, str]:
    study = run.study.as_written()  # so that an upgrade changes no run's identity
    used = dataset.model_dump(include={"classes", "channels", "sfreq"})
    settings: dict[str, Any] = {
        "base": pipeline.base or pipeline.name,
        "subjects": dataset.subjects,
        "seeds": study["seeds"],
        "evaluation": study["evaluation"],
        "trials": study["trials"] | used,
        "steps": [step["name"] for step in pipeline.steps],
    }
    if pipeline.align != run.manifest.study.trials.align:
        settings["trials"]["align"] = pipeline.align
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


def view(metric: str) -> str:
    """Return the state of MLflow's table that shows the pipelines, best first."""
    metrics = dict.fromkeys((metric, f"{metric}_sd", "kappa", "n_subjects"))
    return json.dumps(
        {
            "searchFilter": "tags.level = 'pipeline'",
            "orderByKey": f"metrics.`{metric}`",
            "orderByAsc": False,
            "selectedColumns": [
                *(f"metrics.`{name}`" for name in metrics),
                *("params.`dataset`", "params.`evaluation`"),
                *("tags.`test_access`", "tags.`align`", "tags.`chance`", "tags.`caution`"),
            ],
            "runsHiddenMode": "SHOW_ALL",  # else the charts stop at ten pipelines
        }
    )
