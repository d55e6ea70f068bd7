"""The keys of a study file and their defaults."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SerializeAsAny, model_serializer

from mieeg_bench.core.access import Access
from mieeg_bench.core.facts import Facts
from mieeg_bench.core.schema import (
    DISTINCT,
    SOME,
    Number,
    Section,
    Settings,
    Subjects,
    Text,
    Whole,
    as_list,
    validate,
)
from mieeg_bench.errors import InputError, blaming
from mieeg_bench.evaluations import Evaluation, read_evaluations, split_named
from mieeg_bench.preprocessing.settings import Online, TrialSettings, check_alignment

RANDOM_START = "random weights"
_MOST_SEEDS = 1000


def _list_or_none(value: Any) -> Any:
    return [] if value in (False, "none") else [value] if isinstance(value, str) else value


def _alignment_or_none(value: Any) -> str:
    return check_alignment(value) or "none"


Augment = Annotated[Annotated[list[Text], DISTINCT] | None, BeforeValidator(_list_or_none)]


class DatasetChoice(Section):
    """An entry of `datasets`."""

    shorthand = "name"
    name: Text
    subjects: Subjects | None = None
    parameters: Settings = {}
    train_only: bool = False
    classes: dict[Text, Text] = {}  # the study's name for a class that the dataset calls otherwise
    people: Text | None = None  # datasets with the same name here number the same people alike
    rename: dict[Text, Text] = {}
    exclude: Annotated[list[Text], BeforeValidator(as_list)] = []
    include: Annotated[list[Text], BeforeValidator(as_list)] = []
    facts: Settings = {}  # those that the dataset does not state, or states wrongly
    _object: Any = None  # the dataset itself, if it was given so in Python

    def check(self) -> None:
        with blaming("facts"):
            self.facts = validate(self.facts, Facts).model_dump(exclude_unset=True)


class PipelineChoice(Section):
    """A pipeline by name or path in `base`, with any changes."""

    shorthand = "base"
    name: Text | None = None
    base: Annotated[str, Field(min_length=1)]
    model: Settings = {}
    training: Settings = {}
    adapt: Any = None  # checked with its class. None takes that of the pipeline's file
    augment: Augment = None  # None takes the study's
    align: Annotated[str | None, BeforeValidator(_alignment_or_none)] = None  # likewise
    test_access: Access | None = None  # None takes what the settings imply
    space: Settings = {}
    weights: Annotated[str, Field(min_length=1)] | None = None
    freeze: Literal["none", "all_but_head"] = "none"
    trunk_lr: Annotated[Number, Field(gt=0, le=1)] | None = None  # as a share of the head's
    _augment_in_file: tuple[str, ...] = ()  # which holds where the study names none
    _is_causal: bool = False  # whether its steps get the tested trials one by one, in time order

    def check(self) -> None:
        if self.weights is None and (self.freeze != "none" or self.trunk_lr):
            raise InputError("`freeze` and `trunk_lr` need pretrained `weights`. Name them.")


class Search(Section):
    """The budget that every pipeline gets in every fold."""

    candidates: Annotated[Whole, Field(ge=2, le=1000)] = 20
    folds: Annotated[Whole, Field(ge=2, le=20)] = 3


class Calibration(Section):
    """How many of a test subject's first trials adapt the model, and for how long."""

    trials: Annotated[
        list[Annotated[Whole, Field(ge=0)]],
        Field(max_length=50),
        *SOME,
        DISTINCT,
        AfterValidator(lambda counts: sorted({0, *counts})),
    ]
    epochs: Annotated[Whole, Field(ge=1, le=10_000)] = 25


class Study(Section):
    """A whole study file. Most code gets one of `by_evaluation`, and reads its `evaluation`."""

    name: Text | None = None
    note: Annotated[str, Field(max_length=2000)] | None = None  # shown under the report's title
    root: Annotated[str, Field(min_length=1)] | None = None  # where paths start, if not beside it
    datasets: Annotated[list[DatasetChoice], *SOME]
    evaluations: Annotated[
        list[SerializeAsAny[Evaluation]],
        Field(alias="evaluation", min_length=1),
        BeforeValidator(read_evaluations),
    ]
    trials: TrialSettings = TrialSettings()
    pipelines: Annotated[list[PipelineChoice], *SOME]
    reference: Text | None = None
    seeds: Annotated[list[Annotated[Whole, Field(ge=0, lt=2**32)]], *SOME, DISTINCT] = [2024]
    training: Settings = {}
    augment: Augment = None
    search: Search | None = None
    calibration: Calibration | None = None
    match_channels: Literal["shared", "interpolate"] = "shared"
    online: Online | None = None
    sweep: Settings = {}

    @model_serializer(mode="wrap")
    def _as_in_a_file(self, dump: Any) -> dict[str, Any]:
        content = {}
        for key, value in dump(self).items():
            if key in ("evaluation", "evaluations"):
                key, value = "evaluation", value if len(value) > 1 else value[0]
            content[key] = value
        return content

    @property
    def evaluation(self) -> Evaluation:
        """That of a study which has only one."""
        (only,) = self.evaluations
        return only

    def by_evaluation(self) -> list["Study"]:
        """Return the study that each evaluation would have by itself.

        `calibration` and a sweep of `training_subjects` go only to those that have a use for them.
        """
        parts = []
        joins_others = any(choice.train_only for choice in self.datasets)
        has_others = [
            joins_others or each.across_datasets or each.trains_on_other_subjects
            for each in self.evaluations
        ]
        for evaluation, trains_on_others in zip(self.evaluations, has_others, strict=True):
            # Resolving a pipeline leaves notes on its entry, and these depend on the evaluation.
            pipelines = [choice.model_copy() for choice in self.pipelines]
            part = self.model_copy(update={"evaluations": [evaluation], "pipelines": pipelines})
            if self.calibration and not evaluation.tests_new_people:
                part.calibration = None
                for choice in pipelines:
                    if choice.test_access == "labelled":
                        choice.test_access = "unlabelled"
            if any(has_others) and not trains_on_others:
                part.sweep = {
                    key: values
                    for key, values in self.sweep.items()
                    if key.casefold() != "training_subjects"
                }
            parts.append(part)
        return parts

    @property
    def mirrors(self) -> bool:
        """Whether any pipeline trains on mirrored trials."""
        for choice in self.pipelines:
            stated = self.augment if choice.augment is None else choice.augment
            if "mirror" in (choice._augment_in_file if stated is None else stated):
                return True
        return False

    @property
    def causal_entry(self) -> str:
        """The key of the first pipeline that gets the tested trials one by one, if one does."""
        places = [index for index, choice in enumerate(self.pipelines) if choice._is_causal]
        return f"pipelines[{places[0]}]" if places else ""

    def tests(self, choice: DatasetChoice, names: set[str]) -> bool:
        """Tell whether it tests a dataset, which goes by these names, or only trains on it."""
        chosen = self.evaluation.test_datasets or names
        return not choice.train_only and not names.isdisjoint(chosen)

    def check_window(self) -> None:
        """Refuse a window from the cue in a study of sliding ones, once its datasets allow them."""
        if self.online and (self.trials.tmin or self.trials.tmax is not None):
            raise InputError(
                "online: a class lasts for the dataset's whole `interval`. Remove `tmin` and "
                "`tmax`, and set the length under `online.window`."
            )

    def without_evaluation(self) -> "Study":
        """Return the study with an evaluation that any dataset allows, for those who need none."""
        none = Evaluation(name="Evaluation")
        return self.model_copy(
            update={"evaluations": [none], "reference": None, "calibration": None, "sweep": {}}
        )

    def check(self) -> None:
        if len(self.seeds) > _MOST_SEEDS:
            raise InputError(f"seeds: list {_MOST_SEEDS:,} at most, not {len(self.seeds):,}.")
        if self.calibration and not any(each.tests_new_people for each in self.evaluations):
            raise InputError(
                "`calibration` adapts to new subjects. Use CrossSubject or CrossDataset with it."
            )
        names = [evaluation.name for evaluation in self.evaluations]
        for evaluation in self.evaluations:
            if names.count(evaluation.name) > 1:
                raise InputError(
                    f"evaluation: {evaluation.name} is listed twice, and tables know an evaluation "
                    "by its name. Move one into a study of its own."
                )
            if evaluation.across_datasets and len(self.datasets) < 2:
                raise InputError(
                    f"{evaluation.name} needs two datasets or more. Add one to train on."
                )
        if self.online:
            self._check_online()
        if not self.calibration and any(c.test_access == "labelled" for c in self.pipelines):
            raise InputError(
                "`test_access: labelled` needs labelled trials of the tested person. Add "
                "`calibration: {trials: [20]}` to the study, or declare `unlabelled`."
            )
        if self.search is None and any(choice.space for choice in self.pipelines):
            raise InputError("a pipeline's `space` needs a budget. Add `search: {candidates: 20}`.")

    def _check_online(self) -> None:
        if self.calibration:
            raise InputError("`calibration` counts cued trials, and `online` has none. Remove one.")
        if self.trials.filter != "causal":
            raise InputError("`online` sees only the past. Remove `trials.filter`.")
        if any(split_named(each.split).shuffles for each in self.evaluations):
            raise InputError(
                "`online` tests unbroken stretches of time. Use another `split`, or none."
            )
