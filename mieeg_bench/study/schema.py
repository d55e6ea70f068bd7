"""The keys of a study file and their defaults."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Literal, Self, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
    field_validator,
    model_validator,
)

from mieeg_bench.alignments import check_alignment
from mieeg_bench.errors import InputError, did_you_mean


def check_distinct(values: Iterable[Any]) -> Any:
    for value, count in Counter(values).items():
        if count > 1:
            raise InputError(f'"{value}" is listed twice. List it once.')
    return values


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _by_subject(value: Any) -> Any:
    return value if isinstance(value, dict) else {"all": value}


def _subject(value: Any) -> int | str:
    if isinstance(value, bool) or not isinstance(value, int | str):
        raise InputError(f"{value!r} is not a subject. Give a whole number or a name.")
    return as_listed(value)


def as_listed(subject: int | str) -> int | str:
    """A study's `01` is the number 1, also where a dataset has it as a name beside `pilot`."""
    return int(subject) if isinstance(subject, str) and subject.isdecimal() else subject


def _no_truth_value(value: Any) -> Any:
    if isinstance(value, bool):
        raise InputError(f"should be a number, not {str(value).lower()}.")
    return value


def _alignment(value: Any) -> Any:
    if value in (None, False, "none"):
        return None
    check_alignment(value)
    return value


def _list_or_none(value: Any) -> Any:
    return [] if value in (False, "none") else value if value is None else _as_list(value)


Text = Annotated[str, Field(min_length=1, max_length=200)]
Number = Annotated[float, BeforeValidator(_no_truth_value)]
Whole = Annotated[int, BeforeValidator(_no_truth_value)]
Subject = Annotated[int | str, PlainValidator(_subject)]
_SOME = (Field(min_length=1), BeforeValidator(_as_list))
Names = Annotated[list[Text], *_SOME, AfterValidator(check_distinct)]
Subjects = Annotated[list[Subject], *_SOME, AfterValidator(check_distinct)]
Augment = Annotated[
    Annotated[list[Text], AfterValidator(check_distinct)] | None, BeforeValidator(_list_or_none)
]
Settings = Annotated[dict[str, Any], BeforeValidator(lambda value: {} if value is None else value)]


class Section(BaseModel):
    """A mapping that names the nearest key or choice when one is misspelt."""

    model_config = ConfigDict(
        allow_inf_nan=False, coerce_numbers_to_str=True, str_strip_whitespace=True
    )
    shorthand: ClassVar[str | None] = None  # the key that a bare name stands for

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, content: Any) -> Any:
        if content is None:
            return {}
        if isinstance(content, str) and cls.shorthand:
            return {cls.shorthand: content}
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in content if isinstance(content, dict) else ():
            if key not in keys:
                raise InputError(f'unknown key "{key}". {did_you_mean(key, keys)}')
        return content

    @field_validator("*", mode="before")
    @classmethod
    def _known_choice(cls, value: Any, info: ValidationInfo) -> Any:
        annotation = cls.model_fields[str(info.field_name)].annotation
        if get_origin(annotation) is Literal and value not in (choices := get_args(annotation)):
            raise InputError(f'unknown choice "{value}". {did_you_mean(value, choices)}')
        return value


class DatasetChoice(Section):
    shorthand = "name"
    name: Text
    subjects: Subjects | None = None
    parameters: Settings = {}


class Evaluation(Section):
    shorthand = "name"
    name: Literal["WithinSession", "CrossSession", "CrossSubject"]
    folds: Annotated[Whole, Field(ge=2, le=1000)] | None = None
    split: Literal["auto", "shuffled", "runs", "chronological", "blocks"] = "auto"
    test_subjects: Subjects | None = None
    train_sessions: Names | None = None
    test_sessions: Names | None = None

    @model_validator(mode="after")
    def _keys_suit_the_evaluation(self) -> Self:
        unsuited = {
            "WithinSession": ("test_subjects", "train_sessions", "test_sessions"),
            "CrossSession": ("folds", "test_subjects"),
            "CrossSubject": (),
        }
        for key in unsuited[self.name]:
            if getattr(self, key) is not None:
                raise InputError(f"{self.name} does not use `{key}`. Remove it.")
        if self.split != "auto" and self.name != "WithinSession":
            raise InputError(f"{self.name} does not use `split`. Remove it.")
        if self.split == "runs" and self.folds:
            raise InputError("`split: runs` makes one fold a run. Remove `folds`.")
        if self.folds and self.test_subjects:
            raise InputError("`test_subjects` makes one fold. Remove it or `folds`.")
        both = set(self.train_sessions or ()) & set(self.test_sessions or ())
        if both and self.name == "CrossSession":
            raise InputError(f'session "{min(both)}" would be trained on and tested. Choose one.')
        if self.name == "WithinSession" and self.split != "runs" and self.folds is None:
            self.folds = 5
        return self


class TrialSettings(Section):
    classes: Names | None = None
    tmin: Number = 0.0
    tmax: Number | None = None
    band: Annotated[list[Number | None], Field(min_length=2, max_length=2)] | None = [4.0, 40.0]
    filter: Literal["causal", "iir", "fir"] = "causal"
    sfreq: Annotated[Number, Field(gt=0, le=10_000)] = 250.0
    channels: Names | None = None
    reference: Names | None = None
    notch: Annotated[list[Annotated[Number, Field(gt=1)]], *_SOME] | None = None
    bad_channels: Annotated[dict[Subject, Names], BeforeValidator(_by_subject)] | None = None
    max_amplitude: Annotated[Number, Field(gt=0)] | None = None
    align: Annotated[str | None, BeforeValidator(_alignment)] = None

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        low, high = self.band or (None, None)
        if self.classes and len(self.classes) < 2:
            raise InputError("`classes` needs at least two classes.")
        if self.tmax is not None and self.tmax <= self.tmin:
            raise InputError(f"`tmax` ({self.tmax:g}) must lie after `tmin` ({self.tmin:g}).")
        if (low or 0) < 0 or (high is not None and high <= (low or 0)):
            raise InputError(
                f"`band` must rise from 0 Hz or more, such as [4, 40], not {self.band}."
            )
        if (edge := high or low or 0) >= self.sfreq / 2:
            raise InputError(
                f"`band` reaches {edge:g} Hz, but the Nyquist frequency at `sfreq` "
                f"{self.sfreq:g} is {self.sfreq / 2:g} Hz. Lower the band or raise the rate."
            )
        return self


class PipelineChoice(Section):
    """A pipeline by name or path in `base`, with any changes."""

    shorthand = "base"
    name: Text | None = None
    base: Annotated[str, Field(min_length=1)]
    model: Settings = {}
    training: Settings = {}
    augment: Augment = None  # None takes the study's
    space: Settings = {}


class Search(Section):
    """The budget that every pipeline gets in every fold."""

    candidates: Annotated[Whole, Field(ge=2, le=1000)] = 20
    folds: Annotated[Whole, Field(ge=2, le=20)] = 3


class Calibration(Section):
    """How many of a test subject's first trials adapt the model, and for how long."""

    trials: Annotated[
        list[Annotated[Whole, Field(ge=0)]],
        Field(min_length=1, max_length=50),
        BeforeValidator(_as_list),
        AfterValidator(check_distinct),
        AfterValidator(lambda counts: sorted({0, *counts})),
    ]
    epochs: Annotated[Whole, Field(ge=1, le=10_000)] = 10


class Study(Section):
    name: Text | None = None
    datasets: Annotated[list[DatasetChoice], *_SOME]
    evaluation: Evaluation
    trials: TrialSettings = TrialSettings()
    pipelines: Annotated[list[PipelineChoice], *_SOME]
    reference: Text | None = None
    seeds: Annotated[
        list[Annotated[Whole, Field(ge=0, lt=2**32)]], *_SOME, AfterValidator(check_distinct)
    ] = [2024]
    training: Settings = {}
    augment: Augment = None
    search: Search | None = None
    calibration: Calibration | None = None

    @model_validator(mode="after")
    def _sections_suit_each_other(self) -> Self:
        if self.calibration and self.evaluation.name != "CrossSubject":
            raise InputError("`calibration` adapts to new subjects. Use CrossSubject with it.")
        if self.search is None and any(choice.space for choice in self.pipelines):
            raise InputError("a pipeline's `space` needs a budget. Add `search: {candidates: 20}`.")
        return self
