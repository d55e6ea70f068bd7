"""The manifest of a benchmark: the study with every default filled in, and what it consists of."""

import inspect
import json
from collections import defaultdict
from dataclasses import asdict
from typing import Any

import numpy as np

from mieeg_bench.core.digests import library_versions
from mieeg_bench.core.revisions import REVISIONS
from mieeg_bench.core.schema import STORED
from mieeg_bench.jobs.benchmark import Benchmark
from mieeg_bench.splits.dataset import SplitDataset
from mieeg_bench.store import DatasetRecord, Manifest, PipelineRecord, SessionRecord, SweepPoint
from mieeg_bench.study import Study
from mieeg_bench.study.datasets import Source
from mieeg_bench.study.pipeline_spec import PipelineSpec


def manifest_of(benchmark: Benchmark) -> Manifest:
    """Return what a run folder stores about a benchmark."""
    points = [
        SweepPoint(
            setting=point.setting, value=point.value, draw=point.draw, is_own=point.is_own,
            pipelines=list(point.benchmark.pipelines), manifest=manifest_of(point.benchmark),
        )
        for point in benchmark.points
    ]  # fmt: skip
    return Manifest(
        study=_filled_study(benchmark),
        versions=library_versions(),
        revisions=REVISIONS,
        datasets=list(map(_dataset_record, benchmark.datasets.values())),
        pipelines=[
            PipelineRecord(
                name=spec.name,
                base=spec.base,
                steps=spec.steps,
                param_grid=spec.param_grid,
                filter_bank=spec.filter_bank is not None,
                code=benchmark.code[spec.name],
                own_code=benchmark.user_code[spec.name],
                augment=list(spec.augment),
                align=spec.align,
                centres_features=spec.centres_features,
                test_access=spec.test_access,
                space=spec.space,
                start=spec.start,
            )
            for spec in benchmark.pipelines.values()
        ],
        entries=benchmark.entries,
        refits=benchmark.refits,
        points=points,
        evaluations=list(map(manifest_of, benchmark.evaluations)),
        skipped=list(benchmark.skipped),
    )


def _dataset_record(dataset: SplitDataset) -> DatasetRecord:
    folds = defaultdict(list)
    for number, (_, test) in enumerate(dataset.folds):
        sessions = dataset.table.iloc[test][["subject", "session"]].drop_duplicates()
        for subject, session in sessions.itertuples(index=False):
            folds[subject, session].append(number)
    source = dataset.source
    tested = np.concatenate([test for _, test in dataset.folds])
    return DatasetRecord(
        code=source.code,
        name=source.choice.name,
        simulated=source.simulated,
        subjects=source.subjects,
        classes=source.classes,
        channels=list(dataset.trials.info.ch_names),
        sfreq=dataset.trials.info.sfreq,
        n_times=dataset.trials.info.n_times,
        n_sessions=source.dataset.n_sessions,
        n_trials=len(dataset.tested_table),
        largest_class=dataset.table["label"].iloc[tested].value_counts(normalize=True).max(),
        split=dataset.split,
        trial_keys=dict(
            zip(dataset.table["subject"].map(str), dataset.table["content"], strict=True)
        ),
        trained_on=dataset.trained_on,
        doi=source.dataset.doi,
        command_seconds=source.preprocessor.command_seconds,
        others={other.code: len(other.subjects) for other in dataset.sources[1:]},
        cohorts=list(source.cohorts),
        order=source.facts.order,
        dropped=dataset.dropped,
        flat=dataset.trials.notes["flat"],
        warnings=dataset.warnings,
        tested=[
            SessionRecord(subject=subject, session=session, folds=numbers)
            for (subject, session), numbers in folds.items()
        ],
    )


def _filled_study(benchmark: Benchmark) -> Study:
    study, parts = benchmark.study.model_dump(), benchmark.by_evaluation
    datasets = [dataset for part in parts for dataset in part.datasets.values()]
    # Only an evaluation with the study's `calibration` keeps a `test_access: labelled`.
    stated = max(parts, key=lambda part: part.study.calibration is not None)
    sources = {id(source.choice): source for dataset in datasets for source in dataset.sources}
    choices = map(id, benchmark.study.datasets)
    study["datasets"] = [_filled_dataset(sources[key]) for key in choices if key in sources]
    study["pipelines"] = [_filled_pipeline(spec) for spec in stated.pipelines.values()]
    study["reference"] = stated.study.reference or next(iter(stated.pipelines))
    tested = [dataset.source for dataset in datasets]
    found: dict[str, list[Any]] = {
        "classes": [source.cued_classes for source in tested],
        "channels": [list(dataset.trials.info.ch_names) for dataset in datasets],
        "tmax": [source.preprocessor.tmax for source in tested],
    }
    for key, values in found.items():
        if all(value == values[0] for value in values):  # or each dataset keeps its own
            study["trials"][key] = values[0]
    return Study.model_validate_json(json.dumps(study, default=str), context=STORED)


def _filled_dataset(source: Source) -> dict[str, Any]:
    defaults = {
        name: parameter.default
        for name, parameter in inspect.signature(type(source.dataset)).parameters.items()
        if isinstance(parameter.default, str | int | float | list | tuple)
    }
    parameters = ({} if source.choice._object else defaults) | source.choice.parameters
    stated = source.choice.model_dump(exclude_defaults=True)
    return stated | {"subjects": source.subjects, "parameters": parameters}


def _filled_pipeline(spec: PipelineSpec) -> dict[str, Any]:
    filled: dict[str, Any] = {"name": spec.name, "base": spec.origin}
    filled |= {"augment": list(spec.augment), "space": spec.space}
    if spec.states_align:  # the others still follow a sweep of `trials.align`
        filled["align"] = spec.align
    if spec.declared_access:
        filled["test_access"] = spec.declared_access
    if spec.network is not None:
        filled["model"] = spec.network.arguments
        filled["training"] = asdict(spec.training)
        filled["adapt"] = spec.steps[-1]["parameters"].get("adapt", "none")
        if spec.weights:
            filled |= {key: spec.steps[-1]["parameters"][key] for key in ("freeze", "trunk_lr")}
            filled["weights"] = spec.weights.origin
    return filled
