"""The manifest of a plan: the study with every default filled in, and what it consists of."""

import inspect
import json
from collections import defaultdict
from typing import Any

import numpy as np

from mieeg_bench.evaluation.dataset_plan import DatasetPlan
from mieeg_bench.evaluation.keys import library_versions
from mieeg_bench.evaluation.plan import Plan
from mieeg_bench.store import DatasetRecord, Manifest, PipelineRecord, SessionRecord
from mieeg_bench.study.datasets import Source
from mieeg_bench.study.pipelines import Recipe
from mieeg_bench.training.settings import TRAINING_SETTINGS


def describe(plan: Plan) -> Manifest:
    return Manifest(
        study=_filled_study(plan),
        versions=library_versions(),
        datasets=[_dataset_record(dataset) for dataset in plan.datasets.values()],
        pipelines=[
            PipelineRecord(
                name=recipe.name,
                base=recipe.base,
                steps=recipe.steps,
                param_grid=recipe.param_grid,
                filter_bank=recipe.filter_bank is not None,
                code=plan.code[recipe.name],
                own_code=plan.own_code[recipe.name],
                augment=list(recipe.augment),
                space=recipe.space,
            )
            for recipe in plan.recipes.values()
        ],
        entries=plan.entries,
        refits=plan.refits,
    )


def _dataset_record(plan: DatasetPlan) -> DatasetRecord:
    folds = defaultdict(list)
    for number, (_, test) in enumerate(plan.folds):
        sessions = plan.table.iloc[test][["subject", "session"]].drop_duplicates()
        for subject, session in sessions.itertuples(index=False):
            folds[subject, session].append(number)
    source = plan.source
    tested = np.concatenate([test for _, test in plan.folds])
    return DatasetRecord(
        code=source.dataset.code,
        name=source.choice.name,
        simulated=source.simulated,
        subjects=source.subjects,
        classes=source.classes,
        channels=list(plan.info.ch_names),
        sfreq=plan.info.sfreq,
        n_times=plan.info.n_times,
        n_sessions=source.dataset.n_sessions,
        n_trials=len(plan.table),
        largest_class=plan.table["label"].iloc[tested].value_counts(normalize=True).max(),
        split=plan.split,
        trial_keys={str(subject): trials.key for subject, trials in plan.subjects.items()},
        dropped=plan.dropped,
        flat=plan.flat,
        warnings=plan.warnings,
        tested=[
            SessionRecord(subject=subject, session=session, folds=numbers)
            for (subject, session), numbers in folds.items()
        ],
    )


def _filled_study(plan: Plan) -> dict[str, Any]:
    study = plan.study.model_dump()
    datasets = list(plan.datasets.values())
    study["datasets"] = [_filled_dataset(dataset.source) for dataset in datasets]
    study["pipelines"] = [_filled_pipeline(recipe) for recipe in plan.recipes.values()]
    study["reference"] = plan.study.reference or next(iter(plan.recipes))
    found: dict[str, list[Any]] = {
        "classes": [dataset.source.classes for dataset in datasets],
        "channels": [list(dataset.info.ch_names) for dataset in datasets],
        "tmax": [d.source.paradigm.window(d.source.dataset)[1] for d in datasets],
    }
    for key, values in found.items():
        if all(value == values[0] for value in values):  # otherwise each dataset keeps its own
            study["trials"][key] = values[0]
    return json.loads(json.dumps(study, default=str))


def _filled_dataset(source: Source) -> dict[str, Any]:
    defaults = {
        name: parameter.default
        for name, parameter in inspect.signature(type(source.dataset)).parameters.items()
        if isinstance(parameter.default, str | int | float | list | tuple)
    }
    parameters = defaults | source.choice.parameters
    return {"name": source.choice.name, "subjects": source.subjects, "parameters": parameters}


def _filled_pipeline(recipe: Recipe) -> dict[str, Any]:
    filled: dict[str, Any] = {"name": recipe.name, "base": recipe.origin}
    filled |= {"augment": list(recipe.augment), "space": recipe.space}
    if (network := recipe.network) is not None:
        filled["model"] = network["model"]
        filled["training"] = {name: network[name] for name in TRAINING_SETTINGS}
    return filled
