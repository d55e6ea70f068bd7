"""One pipeline of a study, from which its estimator is built."""

from copy import deepcopy
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from moabb.pipelines.utils import create_pipeline_from_config
from sklearn.base import BaseEstimator
from sklearn.model_selection import GridSearchCV, ParameterGrid, StratifiedKFold
from sklearn.pipeline import Pipeline

from mieeg_bench.core import objects
from mieeg_bench.core.access import Access, alignment_access, most_access
from mieeg_bench.core.imports import import_object, look_beside
from mieeg_bench.core.trials import Features, TrialInfo, is_centred
from mieeg_bench.errors import blaming, check_known
from mieeg_bench.evaluations import SPLIT_SEED
from mieeg_bench.preprocessing.alignment import Alignment
from mieeg_bench.preprocessing.settings import Online
from mieeg_bench.signal.filter_bank import FilterBank
from mieeg_bench.study.schema import RANDOM_START, Search
from mieeg_bench.training import NetworkClassifier
from mieeg_bench.training.adaptation import find_adaptation
from mieeg_bench.training.augmentation import needs_plain_trials
from mieeg_bench.training.domains import adapts_to_new_people
from mieeg_bench.training.ensemble import TangentAndNetwork
from mieeg_bench.training.foundation import FOUNDATION_MODELS
from mieeg_bench.training.networks import NetworkSpec
from mieeg_bench.training.settings import Training
from mieeg_bench.training.weights import Weights

Grid = dict[str, list[Any]]


@dataclass(frozen=True)
class PipelineSpec:
    """A pipeline in MOABB's format with the study's changes made. `origin` is where it is from."""

    name: str
    origin: str
    base: str | None
    steps: list[dict[str, Any]]
    param_grid: Grid | list[Grid] | None = None
    filter_bank: FilterBank | None = None
    augment: tuple[str, ...] = ()
    align: str | None = None  # the entry's method, or else the study's
    states_align: bool = False  # whether the entry has its own, so that `trials.align` is not used
    search: Search | None = None
    space: dict[str, Any] = field(default_factory=dict)  # the settings that the search may change
    weights: Weights | None = None
    folder: Path | None = None  # the study's, where its modules may lie
    file_content: bytes = b""  # of the user's pipeline file, if that is its origin
    declared_access: Access | None = None
    is_vetted: bool = False  # whether it is as shipped, and so tested to use no undeclared access
    is_online: bool = False
    tests_new_people: bool = False
    trains_on_later_trials: bool = False

    def __getstate__(self) -> dict[str, Any]:
        """Take along what a worker needs to import the steps."""
        return {field.name: getattr(self, field.name) for field in fields(self)} | {
            "objects": objects.registered([self.steps, self.space])
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        objects.restore(state.pop("objects"))
        vars(self).update(state)
        if self.folder is not None:
            look_beside(self.folder)

    @cached_property
    def network(self) -> NetworkSpec | None:
        """The last step's network, if that step is our classifier."""
        is_ours = self._last_step() in (NetworkClassifier, TangentAndNetwork)
        return self.classifier().spec if is_ours else None

    @cached_property
    def training(self) -> Training:
        """The settings with which that network trains."""
        return self.classifier().settings

    def classifier(self) -> NetworkClassifier:
        """Return a new, untrained classifier of that network alone, on the CPU."""
        return NetworkClassifier(**self.steps[-1]["parameters"] | {"device": "cpu"})

    @property
    def start(self) -> str:
        """In words, the weights that a pretrained network or a foundation model starts from."""
        if self.weights is None:
            is_foundation = self.network and self.network.network in FOUNDATION_MODELS
            return RANDOM_START if is_foundation else ""
        given = self.classifier()
        trunk = "frozen"
        if given.freeze != "all_but_head":
            trunk = f"trained at {given.trunk_lr:g} times its rate"
        return f"{self.weights.in_words()}, with a new head and the rest {trunk}"

    @property
    def implied_access(self) -> dict[str, Access]:
        """The test access that each of its settings needs, under that setting's name."""
        aligning = alignment_access(self.align, self.is_online)
        if self.align and self.trains_on_later_trials and not self.is_online:
            aligning = "unlabelled"  # a test trial joins the mean of the training trials after it
        return {"`align`": aligning} | self._access_of_steps

    @cached_property
    def _access_of_steps(self) -> dict[str, Access]:
        found: dict[str, Access] = {}
        if self.network is not None:
            found["its adaptation"] = self.classifier().test_access
        for step in self.steps if self.tests_new_people else ():
            if adapts_to_new_people(import_object(step["from"], step["name"])):
                found[f"its step {step['name']}"] = "unlabelled"
        return found

    @property
    def test_access(self) -> Access:
        """The most that its settings imply or its entry declares."""
        return most_access(self.declared_access, *self.implied_access.values())

    @property
    def handover(self) -> Access:
        """The access under which the fitted steps get the test trials, which are aligned already.

        One batch is quickest. It serves where the steps are known to need no more, or where only a
        causal alignment does, and the steps can be checked.
        """
        if self.test_access in ("unlabelled", "labelled") and not self.is_vetted:
            return "unlabelled"
        declared = None if self.is_vetted else self.declared_access
        return most_access(declared, *self._access_of_steps.values())

    @property
    def is_fed_in_turn(self) -> bool:
        """Whether a step learns from one test trial after another, and so needs their order."""
        adaptation, _ = find_adaptation(self.classifier().adapt if self.network else None)
        return self.handover == "causal" or hasattr(adaptation, "after_trial")

    @property
    def needs_probe(self) -> bool:
        """Whether it gets more test trials at once than it may use, and is not known to be fair."""
        return self.handover == "none" and not self.is_vetted

    @property
    def trains_again(self) -> bool:
        """Whether it trains for each tested person, on trials that a fold's stored model lacks."""
        return self.network is not None and self.classifier().trains_with_target

    @property
    def is_plain_network(self) -> bool:
        """Whether a network gets the trials directly, with no step, grid or partner."""
        is_alone = len(self.steps) == 1 and self._last_step() is NetworkClassifier
        return is_alone and not self.param_grid

    @property
    def centres_features(self) -> bool:
        """Whether `align` centres its network's features, instead of whitening the trials."""
        if self.align is None or self.network is None:
            return False
        return is_centred(getattr(self.network.kind, "features_type", None))

    def alignment(self, online: Online | None) -> Alignment | None:
        """Return how its cued trials, or these windows, are aligned."""
        return Alignment.of(self.align, self.centres_features, online)

    def device(self, wanted: str) -> str:
        """Return the device of a fit on a worker that has `wanted`."""
        return self.network.device(wanted) if self.network else "cpu"

    def _last_step(self) -> Any:
        return import_object(self.steps[-1]["from"], self.steps[-1]["name"])

    def features(self, info: TrialInfo, n_classes: int) -> Features | None:
        """Return what can be computed in advance. A network that does not fit is refused here."""
        if self.network is None or len(self.steps) > 1:
            return self.filter_bank
        with blaming(f"pipeline {self.name}"):
            features = self.network.needs(info, n_classes).features
        is_fixed = self.is_plain_network and not self.search
        return features if is_fixed and not needs_plain_trials(self.augment, features) else None

    def unfitted(self) -> Pipeline:
        """Return new instances of the steps."""
        return create_pipeline_from_config(deepcopy(self.steps))

    def build(self, seed: int = 0, device: str = "cpu") -> BaseEstimator:
        """Return the unfitted pipeline, inside a grid search if it has a `param_grid`."""
        pipeline = self.unfitted()
        seeded = [key for key in pipeline.get_params() if key.endswith("__random_state")]
        pipeline.set_params(**dict.fromkeys(seeded, seed))
        if self.network is not None:
            pipeline[-1].set_params(device=device)
        if not self.param_grid:
            return pipeline
        known = pipeline.get_params()
        for key in chain(*ParameterGrid(self.param_grid).param_grid):
            check_known(key, known, "param_grid: no parameter")
        inner = StratifiedKFold(3, shuffle=True, random_state=SPLIT_SEED)
        return GridSearchCV(pipeline, self.param_grid, scoring="accuracy", cv=inner)
