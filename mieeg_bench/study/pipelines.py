"""Reading and checking a study's list of pipelines."""

import inspect
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field
from sklearn.pipeline import Pipeline

from mieeg_bench.core import objects
from mieeg_bench.core.access import exceeds
from mieeg_bench.core.imports import import_object, look_beside
from mieeg_bench.core.schema import (
    Section,
    Settings,
    Text,
    check_distinct,
    spelled_as,
    validate,
)
from mieeg_bench.core.shipped import shipped
from mieeg_bench.core.yaml_files import read_yaml
from mieeg_bench.errors import InputError, blaming, check_known, did_you_mean
from mieeg_bench.pipelines import ToTrials
from mieeg_bench.preprocessing.settings import check_alignment
from mieeg_bench.signal.filter_bank import FilterBank
from mieeg_bench.study.files import pipeline_file
from mieeg_bench.study.pipeline_spec import Grid, PipelineSpec
from mieeg_bench.study.schema import PipelineChoice, Study
from mieeg_bench.study.spaces import resolve_space
from mieeg_bench.study.variants import with_inherited
from mieeg_bench.training import NetworkClassifier
from mieeg_bench.training.adaptation import find_adaptation
from mieeg_bench.training.augmentation import check_augment
from mieeg_bench.training.networks import NetworkSpec, registry
from mieeg_bench.training.parts import check_together
from mieeg_bench.training.settings import check_training
from mieeg_bench.training.weights import Weights


class _Step(Section):
    name: str
    source: str = Field(alias="from")
    parameters: Settings = Field(default_factory=dict)


class _PipelineFile(BaseModel):
    """MOABB's format. Keys that running does not need, such as `citations`, may be there."""

    name: Text
    paradigms: list[str] = []
    pipeline: list[_Step] = Field(min_length=1)
    param_grid: Grid | list[Grid] | None = None


def resolve_pipelines(study: Study, folder: Path) -> list[PipelineSpec]:
    """Read and check the study's pipelines. Paths start from its `root`, or `folder`."""
    with blaming("training"):
        check_training(study.training)
    with blaming("augment"):
        check_augment(study.augment or [])
    folder, specs = (folder / (study.root or "")).resolve(), []
    for index, stated in enumerate(study.pipelines):
        with blaming(f"pipelines[{index}]"):
            choice = with_inherited(stated, study.pipelines)
            spec = _resolve(choice, study, folder)
            if choice is not stated:
                spec = replace(spec, base=stated.base)
            stated._augment_in_file = tuple(spec.augment)
            stated._is_causal = spec.is_fed_in_turn
            spec = _with_augment(spec, choice, study)
            if spec.network is not None:
                # In full, so that a fit's key and the report do not depend on what was stated.
                parameters = spec.steps[-1]["parameters"]
                parameters |= asdict(spec.training)
                parameters.pop("paper", None)
            if study.search is not None:
                spec = replace(spec, search=study.search, space=resolve_space(spec, choice))
            specs.append(spec)
    names = [spec.name for spec in specs]
    try:
        check_distinct(names)
    except InputError as error:
        raise InputError(
            f"pipelines: {error} Give each its own name, as in {{name: mine, base: …}}."
        ) from None
    study.reference = study.reference and spelled_as(study.reference, names)
    if study.reference is not None and study.reference not in names:
        raise InputError(
            f'reference: "{study.reference}" is not in this study. '
            f"{did_you_mean(study.reference, names)}"
        )
    return specs


def get_pipeline(name: str, **changes: Any) -> Pipeline:
    """Return a shipped pipeline, or one of braindecode's networks, as a scikit-learn estimator.

    `changes` are the keys of a study's entry, such as `model`, `training` and `weights`. It takes
    `Epochs`, or an array from `with_channels`, and does not filter them. Once fitted, it finds its
    channels by name.

    In `GridSearchCV`, a training setting is `networkclassifier__lr`. For the network's own
    arguments, list whole dicts: `{"networkclassifier__model": [{"F1": 4}, {"F1": 8}]}`.
    """
    entry = {
        "datasets": "Simulated",
        "evaluation": "WithinSession",
        "pipelines": [{"base": name} | changes],
    }
    study = validate(entry, Study)
    (choice,) = study.pipelines
    if check_alignment(choice.align):
        raise InputError("Outside a study, the paradigm aligns. Give `align` to that instead.")
    # The recipe's settings stay open, so that `set_params` can still choose another recipe.
    spec = _with_augment(_resolve(choice, study, Path.cwd()), choice, study)
    pipeline = replace(spec, param_grid=None).build(NetworkClassifier.random_state, "auto")
    if spec.augment:
        if spec.network is None:
            raise InputError("Outside a study, only a network can be augmented. Remove `augment`.")
        pipeline[-1].set_params(augment=spec.augment)
    return Pipeline([("totrials", ToTrials()), *pipeline.steps])


def _find(name: str, folder: Path, entries: list[str]) -> PipelineSpec:
    pipelines = shipped("pipelines")
    spelt = spelled_as(name, pipelines)
    if spelt in pipelines:
        return _read(pipelines[spelt], spelt)
    if path := pipeline_file(name, folder):
        return replace(_read(path, str(path)), file_content=path.read_bytes())
    if name.startswith(f"{objects.PREFIX}pipeline_"):
        return _from_file(validate(import_object(*name.rsplit(".", 1)), _PipelineFile), name)
    if name in registry() or "." in name:
        parameters = {"network": name}
        step = {"name": "NetworkClassifier", "from": "mieeg_bench.pipelines"}
        return PipelineSpec(name, name, None, [step | {"parameters": parameters}])
    cure = did_you_mean(name, [*entries, *pipelines, *registry()])
    raise InputError(f'unknown pipeline "{name}". {cure}')


def _read(path: Path, origin: str) -> PipelineSpec:
    file = read_yaml(path, _PipelineFile)
    with blaming(path):
        return _from_file(file, origin)


def _from_file(file: _PipelineFile, origin: str) -> PipelineSpec:
    banded = {name.startswith("FilterBank") for name in file.paradigms} == {True}
    steps = [step.model_dump(by_alias=True) for step in file.pipeline]
    for step in steps:
        _check_step(step)
    return PipelineSpec(
        file.name, origin, None, steps, file.param_grid, FilterBank() if banded else None
    )


def _check_step(step: dict[str, Any]) -> None:
    known = inspect.signature(import_object(step["from"], step["name"])).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values()):
        for name in step["parameters"]:
            check_known(name, known, f"{step['name']} has no parameter")


def _resolve(choice: PipelineChoice, study: Study, folder: Path) -> PipelineSpec:
    """Return the entry's pipeline with its changes. `augment` is still that of its file."""
    look_beside(folder)
    entries = [entry.name for entry in study.pipelines if entry.name]
    align = check_alignment(choice.align or study.trials.align)
    spec = _find(choice.base, folder, entries)
    spec = replace(spec, folder=folder, align=align, states_align=choice.align is not None)
    as_found = spec.network
    if choice.name and choice.name != spec.name:
        spec = replace(spec, name=choice.name, base=spec.name)
    if spec.network is not None:
        spec = _with_network(spec, spec.network, choice, study, folder)
    elif choice.adapt not in (None, "none"):
        raise InputError(
            f"{spec.origin} is not a network, so `adapt` does not apply. Use `align` to adapt it."
        )
    elif choice.model or choice.training or choice.weights:
        raise InputError(
            f"{spec.origin} is not a network, so `model`, `training` and `weights` do not apply. "
            "Copy its file to change it."
        )
    if spec.centres_features and not spec.is_plain_network:
        raise InputError(
            f"`align` centres the features that the network of {spec.name} reads, so it must get "
            "the trials directly: with no step before it, no `param_grid` and no second decoder. "
            "Give this pipeline `align: none`, or remove those. `search` can tune it."
        )
    try:
        spec.build()
    except (TypeError, ValueError, KeyError) as error:
        raise InputError(f"{spec.origin} cannot be built: {error}") from error
    is_as_found = as_found == spec.network and study.search is None
    return _with_access(spec, choice, study, is_as_found and spec.origin in shipped("pipelines"))


def _with_access(
    spec: PipelineSpec, choice: PipelineChoice, study: Study, is_vetted: bool
) -> PipelineSpec:
    """Refuse a test access that is less than the settings need, or more than the study has."""
    spec = replace(
        spec,
        declared_access=choice.test_access,
        is_vetted=is_vetted,
        is_online=study.online is not None,
        tests_new_people=study.evaluation.tests_new_people,
        trains_on_later_trials=study.evaluation.trains_on_later_trials,
    )
    for setting, needed in spec.implied_access.items():
        if spec.is_online and exceeds(needed, "causal"):
            raise InputError(
                f"`online` sees only the past, and {setting} needs all of the tested person's "
                "trials. Use a causal method instead, such as `align`."
            )
        if choice.test_access and exceeds(needed, choice.test_access):
            raise InputError(
                f"test_access: {setting} needs more than {choice.test_access}. "
                f"Write `test_access: {spec.test_access}`, or remove the key."
            )
    if spec.is_online and exceeds(spec.test_access, "causal"):
        raise InputError("`online` sees only the past. Write `test_access: causal`, or none.")
    return spec


def _with_network(
    spec: PipelineSpec, network: NetworkSpec, choice: PipelineChoice, study: Study, folder: Path
) -> PipelineSpec:
    """The entry wins over the study, that over the weights, and those over the pipeline's file."""
    *earlier, last = spec.steps
    given = last["parameters"] | {"network": network.network} | study.training | choice.training
    with blaming("training"):
        check_training(choice.training)
        check_together(NetworkClassifier(**given).settings)
    model, weights = dict(network.arguments), None
    if name := choice.weights or given.get("weights"):
        weights = Weights.find(name, folder)
        dotted = f"{network.kind.__module__}.{network.kind.__qualname__}"
        if weights.network not in (None, network.network, dotted):
            raise InputError(f"weights: they are those of {weights.network}. Make it the `base`.")
        model |= network.stored_arguments(weights.arguments)
        given = {"freeze": "none", "trunk_lr": NetworkClassifier.trunk_lr} | given
        given |= choice.model_dump(include={"freeze", "trunk_lr"}, exclude_defaults=True)
        given["weights"] = str(weights.file)
        if network.native and spec.align and not isinstance(network.native.unit, str):
            raise InputError(
                f"the weights of {spec.origin} need microvolts, and aligned trials have no "
                "unit. Give this pipeline `align: none`."
            )
    given["model"] = model | choice.model
    with blaming("model"):
        replace(network, arguments=given["model"]).check()
    if choice.adapt is not None:
        given["adapt"] = choice.adapt
    if "adapt" in given and find_adaptation(given["adapt"])[0] is None:
        del given["adapt"]
    if NetworkClassifier(**given).test_access != "none" and study.online:
        raise InputError(
            "it adapts to the tested person's cued trials, which an `online` study does not have. "
            "Give it `adapt: none`, and a network and a loss that take no `target`."
        )
    augment = given.pop("augment", None) or ()
    steps = [*earlier, last | {"parameters": given}]
    return replace(spec, steps=steps, augment=augment, weights=weights)


def _with_augment(spec: PipelineSpec, choice: PipelineChoice, study: Study) -> PipelineSpec:
    names = next(a for a in (choice.augment, study.augment, spec.augment) if a is not None)
    with blaming("augment"):
        check_augment(names)
    if "segments" in names and spec.centres_features and spec.classifier().trains_with_target:
        raise InputError(
            f"{spec.name} trains again for each person, on trials that no longer know the sessions "
            "on which `align` would centre their joined `segments`. Leave `segments` out of this "
            "pipeline's `augment`."
        )
    return replace(spec, augment=tuple(names))
