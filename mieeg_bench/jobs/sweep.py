"""A benchmark for each point of a study's sweep."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from inspect import signature

from mieeg_bench.errors import InputError, blaming
from mieeg_bench.evaluation.checks import check_pipeline
from mieeg_bench.jobs.benchmark import Benchmark, Point
from mieeg_bench.splits.dataset import SplitDataset
from mieeg_bench.splits.points import with_folds_of, with_less_training
from mieeg_bench.study import Study
from mieeg_bench.study.pipeline_spec import PipelineSpec
from mieeg_bench.study.spaces import with_settings
from mieeg_bench.study.sweep import ALL, AMOUNTS, Change, name_of, sweep_changes
from mieeg_bench.training.settings import check_together, check_training

Split = Callable[[Study], dict[str, SplitDataset]]
OWN = "as in the study"


def sweep_points(own: Benchmark, split: Split) -> Iterator[Point]:
    """Each setting also gets the study's own value, unless that is among those listed."""
    changes = sweep_changes(own.study)
    own = replace(own, study=own.study.model_copy(update={"sweep": {}}))
    for setting in dict.fromkeys(change.setting for change in changes):
        points = []
        for change in (change for change in changes if change.setting == setting):
            with blaming(f"sweep: {setting} {change.name}"):
                changed = _changed(own, change, split)
            unchanged = replace(
                own, pipelines={name: own.pipelines[name] for name in changed.pipelines}
            )
            is_own = setting not in AMOUNTS and changed.entries == unchanged.entries
            if not is_own:  # calibration would only cost time
                changed = replace(
                    changed, study=changed.study.model_copy(update={"calibration": None})
                )
            points.append(Point(setting, change.name, change.draw, is_own, changed))
        yield from points
        if not any(point.is_own for point in points):
            yield Point(setting, _own_name(own, change, points), 0, True, unchanged)


def _changed(own: Benchmark, change: Change, split: Split) -> Benchmark:
    if change.setting in AMOUNTS:
        amount = change.setting, change.value, change.draw
        return replace(
            own, datasets={c: with_less_training(d, *amount) for c, d in own.datasets.items()}
        )
    if change.section == "trials":
        found = split(study := change.of_trials(own.study))
        return replace(
            own,
            study=study,
            datasets={
                c: with_folds_of(own.datasets[c], d, study.evaluation.name == "WithinSession")
                for c, d in found.items()
            },
        )
    specs = {
        name: _with(spec, change) for name, spec in own.pipelines.items() if _takes(spec, change)
    }
    if not specs:
        raise InputError("no network of this study has that setting. Correct its name.")
    for spec in specs.values():
        for code, dataset in own.datasets.items():
            check_pipeline(spec, dataset.trials.info, dataset.source.classes, code)
    return replace(own, pipelines=specs)


def _takes(spec: PipelineSpec, change: Change) -> bool:
    if spec.network is None:
        return False
    return (
        change.section == "training"
        or change.key in signature(spec.network.kind.__init__).parameters
    )


def _with(spec: PipelineSpec, change: Change) -> PipelineSpec:
    if change.setting in spec.space:
        raise InputError(f"the search of {spec.name} chooses it. Leave it out of one of them.")
    if change.section == "training":
        if change.key == "recipe":
            raise InputError("a recipe is many settings. Compare recipes as variants.")
        check_training({change.key: change.value})
    changed = with_settings(spec, {change.setting: change.value})
    check_together(changed.training)
    return replace(changed, search=spec.search, space=spec.space)


def _own_name(own: Benchmark, change: Change, points: list[Point]) -> str:
    values = {OWN}
    if change.setting in AMOUNTS:
        values = {ALL}
    elif change.section == "trials":
        values = {name_of(getattr(d.source.settings, change.key)) for d in own.datasets.values()}
    name = values.pop() if len(values) == 1 else OWN
    return OWN if len(name) > len(OWN) or name in ("null", *(p.value for p in points)) else name
