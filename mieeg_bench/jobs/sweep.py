"""A benchmark for each point of a study's sweep."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from inspect import signature
from pathlib import Path
from typing import Any

from mieeg_bench.errors import InputError, blaming
from mieeg_bench.fitting.checks import check_pipeline
from mieeg_bench.jobs.benchmark import Benchmark, Point
from mieeg_bench.preprocessing.disturbances import Disturbance
from mieeg_bench.splits.dataset import SplitDataset
from mieeg_bench.splits.points import with_folds_of, with_less_training
from mieeg_bench.study import Study
from mieeg_bench.study.pipeline_spec import PipelineSpec
from mieeg_bench.study.pipelines import resolve_pipelines
from mieeg_bench.study.schema import PipelineChoice
from mieeg_bench.study.spaces import current_settings
from mieeg_bench.study.sweep import (
    AMOUNTS,
    AS_IN_STUDY,
    TRAINS_AGAIN,
    Change,
    name_of,
    sweep_changes,
)

Splitter = Callable[[Study], dict[str, SplitDataset]]


def sweep_points(base: Benchmark, split: Splitter) -> Iterator[Point]:
    """Each setting also gets the study's own value, unless that is among those listed."""
    changes = sweep_changes(base.study)
    base = replace(base, study=base.study.model_copy(update={"sweep": {}}))
    for setting in dict.fromkeys(change.setting for change in changes):
        points = []
        for change in (change for change in changes if change.setting == setting):
            with blaming(f"sweep: {setting} {change.name}"):
                changed = _changed(base, change, split)
            unchanged = replace(
                base, pipelines={name: base.pipelines[name] for name in changed.pipelines}
            )
            is_own = changed.entries == unchanged.entries and _has_study_value(
                base, changed, change
            )
            if not is_own and changed.disturbance is None:  # whose fits are the study's
                changed = _without_calibration(changed)
            points.append(Point(setting, change.name, change.draw, is_own, changed))
        yield from points
        if not any(point.is_own for point in points):
            yield Point(
                setting, _name_of_study_value(unchanged, change, points), 0, True, unchanged
            )


def _without_calibration(benchmark: Benchmark) -> Benchmark:
    """At a point it would only cost time. No pipeline then sees a tested person's labels."""
    specs = {
        name: replace(spec, declared_access="unlabelled")
        if spec.test_access == "labelled"
        else spec
        for name, spec in benchmark.pipelines.items()
    }
    study = benchmark.study.model_copy(update={"calibration": None})
    return replace(benchmark, study=study, pipelines=specs)


def _changed(base: Benchmark, change: Change, split: Splitter) -> Benchmark:
    if change.setting in AMOUNTS:
        amount = change.setting, change.value, change.draw
        return replace(
            base, datasets={c: with_less_training(d, *amount) for c, d in base.datasets.items()}
        )
    if change.section == "test":
        return _disturbed(base, change)
    if change.section == "trials":
        study = change.of_trials(base.study)
        if change.key == "align":
            base = replace(base, pipelines=_following_the_study(study, base))
        datasets = {
            code: with_folds_of(base.datasets[code], dataset, study.evaluation.splits_sessions)
            for code, dataset in split(study).items()
        }
        return replace(base, study=study, datasets=datasets)
    specs = _changed_pipelines(base, change)
    for spec in specs.values():
        for dataset in base.datasets.values():
            check_pipeline(spec, dataset.trials.info, dataset.source)
    return replace(base, pipelines=specs)


def _disturbed(base: Benchmark, change: Change) -> Benchmark:
    specs = {name: spec for name, spec in base.pipelines.items() if not spec.trains_again}
    if not specs:
        raise InputError(f"every pipeline {TRAINS_AGAIN} Add another, or remove the setting.")
    if change.value == 0:
        return replace(base, pipelines=specs)
    disturbance = Disturbance(change.key, float(change.value), change.draw, base.study.trials.edges)
    for code, dataset in base.datasets.items():
        with blaming(code):
            disturbance.check(dataset.trials.info.ch_names)
    return replace(base, pipelines=specs, disturbance=disturbance)


def sweep_warnings(benchmark: Benchmark) -> list[str]:
    """Return a line for each pipeline that the `test.` settings leave out."""
    if not any(point.benchmark.disturbance for point in benchmark.points):
        return []
    return [
        f"The sweep's `test.` settings leave out {name}. It {TRAINS_AGAIN}"
        for name, spec in benchmark.pipelines.items()
        if spec.trains_again
    ]


def _following_the_study(study: Study, base: Benchmark) -> dict[str, PipelineSpec]:
    """Return the pipelines that state no `align`, with that of this study."""
    folder = next(iter(base.pipelines.values())).folder or Path()
    specs = {spec.name: spec for spec in resolve_pipelines(study, folder) if not spec.states_align}
    if not specs:
        raise InputError("every pipeline states its own `align`. Remove that from those to sweep.")
    return specs


def _takes(spec: PipelineSpec, change: Change) -> bool:
    if spec.network is None:
        return False
    return (
        change.section == "training"
        or change.key in signature(spec.network.kind.__init__).parameters
    )


def _changed_pipelines(base: Benchmark, change: Change) -> dict[str, PipelineSpec]:
    """Resolve them as a study that states the value would, since other defaults can follow it."""
    taking = [spec for spec in base.pipelines.values() if _takes(spec, change)]
    if not taking:
        raise InputError("no network of this study has that setting. Correct its name.")
    if change.setting == "training.recipe":
        raise InputError("a recipe is many settings. Compare recipes as variants.")
    for spec in taking:
        if change.setting in spec.space:
            raise InputError(f"the search of {spec.name} chooses it. Leave it out of one of them.")

    def stating(choice: PipelineChoice) -> PipelineChoice:
        section = getattr(choice, change.section) | {change.key: change.value}
        return choice.model_copy(update={change.section: section})

    pairs = zip(base.study.pipelines, base.pipelines.values(), strict=True)
    choices = [stating(choice) if _takes(spec, change) else choice for choice, spec in pairs]
    study = base.study.model_copy(update={"pipelines": choices})
    changed = {spec.name: spec for spec in resolve_pipelines(study, taking[0].folder or Path())}
    # One that has this value already keeps its fits.
    kept = [s.name for s in taking if current_settings(s).get(change.setting, ...) == change.value]
    return {spec.name: spec if spec.name in kept else changed[spec.name] for spec in taking}


def _has_study_value(base: Benchmark, changed: Benchmark, change: Change) -> bool:
    """Equal fits do not show it: an amplitude limit may drop nothing."""
    if change.section != "trials" or change.key == "channels":  # whose order is of no account
        return change.setting not in AMOUNTS
    return _values(base, change) == _values(changed, change)


def _values(benchmark: Benchmark, change: Change) -> list[Any]:
    """Return the setting's value for each dataset or pipeline."""
    if change.setting == "trials.align":
        return [benchmark.study.trials.align]
    if change.section == "trials":
        return [
            getattr(dataset.source.settings, change.key) for dataset in benchmark.datasets.values()
        ]
    if change.setting in AMOUNTS:
        return [None]
    if change.section == "test":
        return [0]
    return [
        current_settings(spec).get(change.setting, AS_IN_STUDY)
        for spec in benchmark.pipelines.values()
    ]


def _name_of_study_value(base: Benchmark, change: Change, points: list[Point]) -> str:
    name, *others = {name_of(change.setting, value) for value in _values(base, change)}
    is_taken = name in (point.value for point in points)
    return AS_IN_STUDY if others or is_taken or len(name) > len(AS_IN_STUDY) else name
