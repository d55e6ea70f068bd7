"""From a study's list of pipelines to estimators."""

import inspect
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from braindecode.models.util import models_dict
from moabb.pipelines.utils import create_pipeline_from_config
from pydantic import BaseModel, Field
from sklearn.base import BaseEstimator
from sklearn.model_selection import GridSearchCV, ParameterGrid, StratifiedKFold

from mieeg_bench.errors import InputError, did_you_mean
from mieeg_bench.signal.filter_bank import FilterBank
from mieeg_bench.study.loading import blaming
from mieeg_bench.study.reading import read_yaml
from mieeg_bench.study.schema import (
    PipelineChoice,
    Search,
    Section,
    Settings,
    Study,
    Text,
    check_distinct,
)
from mieeg_bench.study.shipped import shipped
from mieeg_bench.study.spaces import resolve_space
from mieeg_bench.training import NetworkClassifier
from mieeg_bench.training.augmentation import check_augment
from mieeg_bench.training.ensemble import TangentAndNetwork
from mieeg_bench.training.networks import check_arguments, find_network, import_object
from mieeg_bench.training.recipes import TRAINING_SETTINGS, resolve_training
from mieeg_bench.training.settings import check_together, check_training

SPLIT_SEED = 42  # that of moabb.benchmark, so that the folds are the same

Grid = dict[str, list[Any]]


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


@dataclass(frozen=True)
class Recipe:
    """A pipeline in MOABB's format with the study's changes made. `origin` is where it is from."""

    name: str
    origin: str
    base: str | None
    steps: list[dict[str, Any]]
    param_grid: Grid | list[Grid] | None = None
    filter_bank: FilterBank | None = None
    augment: tuple[str, ...] = ()
    search: Search | None = None
    space: dict[str, Any] = field(default_factory=dict)  # the settings that the search may change

    @property
    def network(self) -> dict[str, Any] | None:
        """The arguments of the last step if that is our classifier."""
        last = self.steps[-1]
        is_ours = import_object(last["from"], last["name"]) in (
            NetworkClassifier,
            TangentAndNetwork,
        )
        return last["parameters"] if is_ours else None

    @property
    def is_plain_network(self) -> bool:
        """Whether our classifier gets the trials directly, with no step, search or partner."""
        is_alone = len(self.steps) == 1 and self.steps[0]["name"] != TangentAndNetwork.__name__
        return self.network is not None and is_alone and not self.param_grid

    def build(self, seed: int = 0, device: str = "cpu") -> BaseEstimator:
        pipeline = create_pipeline_from_config(deepcopy(self.steps))
        seeded = [key for key in pipeline.get_params() if key.endswith("__random_state")]
        pipeline.set_params(**dict.fromkeys(seeded, seed))
        if isinstance(pipeline[-1], NetworkClassifier):
            pipeline[-1].set_params(device=device)
        if not self.param_grid:
            return pipeline
        known = pipeline.get_params()
        for key in (key for grid in ParameterGrid(self.param_grid).param_grid for key in grid):
            if key not in known:
                raise InputError(f'param_grid: no parameter "{key}". {did_you_mean(key, known)}')
        inner = StratifiedKFold(3, shuffle=True, random_state=SPLIT_SEED)
        return GridSearchCV(pipeline, self.param_grid, scoring="accuracy", cv=inner)


def resolve_pipelines(study: Study, folder: Path) -> list[Recipe]:
    """Read and check the study's pipelines. Paths are relative to `folder`."""
    with blaming("training"):
        check_training(study.training)
    with blaming("augment"):
        check_augment(study.augment or [])
    recipes = []
    for index, choice in enumerate(study.pipelines):
        with blaming(f"pipelines[{index}]"):
            recipe = _changed(_find(choice.base, folder), choice, study.training)
            in_file = (recipe.network or {}).pop("augment", None) or []
            augment = next(a for a in (choice.augment, study.augment, in_file) if a is not None)
            with blaming("augment"):
                check_augment(augment)
            recipe = replace(recipe, augment=tuple(augment))
            if study.search is not None:
                recipe = replace(recipe, search=study.search, space=resolve_space(recipe, choice))
            recipes.append(recipe)
    names = [recipe.name for recipe in recipes]
    try:
        check_distinct(names)
    except InputError as error:
        raise InputError(f"pipelines: {error} A variant needs a `name` of its own.") from None
    if study.reference is not None and study.reference not in names:
        raise InputError(
            f'reference: "{study.reference}" is not in this study. '
            f"{did_you_mean(study.reference, names)}"
        )
    return recipes


def _find(name: str, folder: Path) -> Recipe:
    pipelines = shipped("pipelines")
    if name in pipelines:
        return _read(pipelines[name], name)
    if name.lower().endswith((".yml", ".yaml")):
        path = (folder / Path(name.replace("\\", "/")).expanduser()).resolve()
        return _read(path, str(path))
    if name in models_dict or "." in name:
        parameters = {"network": name}
        step = {"name": "NetworkClassifier", "from": "mieeg_bench.pipelines"}
        return Recipe(name, name, None, [step | {"parameters": parameters}])
    raise InputError(f'unknown pipeline "{name}". {did_you_mean(name, [*pipelines, *models_dict])}')


def _read(path: Path, origin: str) -> Recipe:
    file = read_yaml(path, _PipelineFile)
    banded = {name.startswith("FilterBank") for name in file.paradigms} == {True}
    steps = [step.model_dump(by_alias=True) for step in file.pipeline]
    with blaming(path):
        for step in steps:
            _check_step(step)
    return Recipe(file.name, origin, None, steps, file.param_grid, FilterBank() if banded else None)


def _check_step(step: dict[str, Any]) -> None:
    known = inspect.signature(import_object(step["from"], step["name"])).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values()):
        for name in step["parameters"]:
            if name not in known:
                raise InputError(
                    f'{step["name"]} has no parameter "{name}". {did_you_mean(name, known)}'
                )


def _changed(recipe: Recipe, choice: PipelineChoice, training: dict[str, Any]) -> Recipe:
    if choice.name not in (None, recipe.name):
        recipe = replace(recipe, name=str(choice.name), base=recipe.name)
    if (network := recipe.network) is not None:
        with blaming("training"):
            check_training(choice.training)
        network.setdefault("network", NetworkClassifier().network)
        stated = network | training | choice.training
        check_training(network.pop("paper", None) or {})
        check_training({name: stated[name] for name in TRAINING_SETTINGS if name in stated})
        with blaming("training"):
            check_together(settings := resolve_training(stated))
        network |= asdict(settings) | {"betas": list(settings.betas)}
        network["model"] = (network.get("model") or {}) | choice.model
        with blaming("model"):
            check_arguments(find_network(network["network"]), network["model"])
    elif choice.model or choice.training:
        raise InputError(
            f"{recipe.origin} is not a network, so `model` and `training` do not apply. "
            "Copy its file to change it."
        )
    try:
        recipe.build()
    except (TypeError, ValueError, KeyError) as error:
        raise InputError(f"{recipe.origin} cannot be built: {error}") from error
    return recipe
