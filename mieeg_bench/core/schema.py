"""The parts from which checked settings are built, and their messages."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import islice
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar, get_args, get_origin

import pydantic
from annotated_types import Interval
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter

from mieeg_bench.errors import InputError, check_known

Model = TypeVar("Model", bound=BaseModel)
STORED = {"stored": True}  # the context of validation for what an earlier release has accepted
_MOST_ITEMS = 100_000


def check_distinct(values: Iterable[Any]) -> Any:
    """Return the values, or refuse one that is listed twice."""
    for value, count in Counter(values).items():
        if count > 1:
            raise InputError(f'"{value}" is listed twice. List it once.')
    return values


def spelled_as(word: Any, options: Iterable[Any]) -> Any:
    """Return the option that `word` is in any letter case, or else the word."""
    alike = [option for option in options if str(option).casefold() == str(word).casefold()]
    return alike[0] if len(alike) == 1 else word


def as_list(value: Any) -> list[Any]:
    """Return a value's items, or else the value. A huge range or an endless iterator is refused."""
    if not isinstance(value, Iterable) or isinstance(value, str | dict):
        return [value]
    items = list(islice(value, _MOST_ITEMS + 1))
    if len(items) > _MOST_ITEMS:
        raise InputError(f"it has more than {_MOST_ITEMS:,} items. List fewer.")
    return items


def _subject(value: Any) -> int | str:
    if isinstance(value, bool) or not isinstance(value, int | str):
        raise InputError(f"{value!r} is not a subject. Give a whole number or a name.")
    return as_listed(value)


def as_listed(subject: int | str) -> int | str:
    """A study's `01` is the number 1, also where a dataset has it as a name beside `pilot`."""
    return int(subject) if isinstance(subject, str) and subject.isdecimal() else subject


def natural_key(label: int | str) -> tuple[int | str, ...]:
    """A sort key under which 10 follows 2, and 01 equals 1."""
    pieces = re.split(r"(\d+)", str(label))
    return tuple(int(piece) if index % 2 else piece for index, piece in enumerate(pieces))


def _as_number(value: Any) -> Any:
    if isinstance(value, bool):
        raise InputError(f"should be a number, not {str(value).lower()}.")
    # A comma before three digits could group thousands, and stays an error.
    has_decimal_comma = isinstance(value, str) and re.fullmatch(r"-?(0,\d+|\d+,\d\d?)", value)
    return value.replace(",", ".") if has_decimal_comma else value


Text = Annotated[str, Field(min_length=1, max_length=200)]
Number = Annotated[float, BeforeValidator(_as_number)]
Whole = Annotated[int, BeforeValidator(_as_number)]
Subject = Annotated[int | str, pydantic.PlainValidator(_subject)]
SOME = (Field(min_length=1), BeforeValidator(as_list))
DISTINCT = AfterValidator(check_distinct)
Names = Annotated[list[Text], *SOME, DISTINCT]
Subjects = Annotated[list[Subject], *SOME, DISTINCT]
Settings = Annotated[dict[str, Any], BeforeValidator(lambda value: {} if value is None else value)]


class Section(BaseModel):
    """A mapping that names the nearest key or choice when one is misspelt."""

    model_config = ConfigDict(
        allow_inf_nan=False, coerce_numbers_to_str=True, str_strip_whitespace=True
    )
    shorthand: ClassVar[str | None] = None  # the key that a bare name stands for

    @pydantic.model_validator(mode="before")
    @classmethod
    def _known_keys(cls, content: Any) -> Any:
        if content is None:
            return {}
        if isinstance(content, str) and cls.shorthand:
            return {cls.shorthand: content}
        if not isinstance(content, dict):
            return content
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        spelt = check_distinct(
            [check_known(spelled_as(key, keys), keys, "unknown key") for key in content]
        )
        return dict(zip(spelt, content.values(), strict=True))

    @pydantic.field_validator("*", mode="before")
    @classmethod
    def _known_choice(cls, value: Any, info: pydantic.ValidationInfo) -> Any:
        annotation = cls.model_fields[str(info.field_name)].annotation
        if get_origin(annotation) is not Literal:
            return value
        choices = get_args(annotation)
        return check_known(spelled_as(value, choices), choices, "unknown choice")

    @pydantic.model_validator(mode="after")
    def _checked(self, info: pydantic.ValidationInfo) -> Self:
        if info.context != STORED:
            self.check()
        return self

    def check(self) -> None:
        """Refuse values that do not go together."""


def validate(content: Any, model: type[Model]) -> Model:
    """Return the content as `model`, or raise an InputError that names the keys at fault."""
    try:
        return model.model_validate(content)
    except pydantic.ValidationError as error:
        raise InputError("\n".join(map(_in_words, error.errors()[:5]))) from None


def _in_words(problem: Any) -> str:
    path = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
    where = "".join(path).lstrip(".")
    if problem["type"] == "value_error":
        message = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        message = "is missing. Add it."
    elif problem["type"] == "model_type":
        message = f"should be `key: value` lines, not {problem['input']!r:.60}."
    else:
        wanted = problem["msg"].removeprefix("Input ").replace(" after validation", "")
        message = f"{wanted}; got {problem['input']!r:.60}."
    return f"{where}: {message}" if where else message


def checked(name: str, value: Any, kind: Any, wanted: str) -> Any:
    """Return an argument as the type `kind`, or say what is `wanted` of it. Text is no number."""
    plain = value.item() if type(value).__module__ == "numpy" and not value.shape else value
    try:
        return _adapter(kind).validate_python(list(plain) if isinstance(plain, tuple) else plain)
    except pydantic.ValidationError:
        raise InputError(f"{name} must be {wanted}, not {value!r}.") from None


def whole(least: int, most: int | None = None) -> tuple[Any, str]:
    """Return the `kind` and the words with which `checked` asks for a whole number."""
    words = f"a whole number from {least}{f' to {most}' if most else ''}"
    return Annotated[int, Interval(ge=least, le=most)], words


def number(least: float, most: float | None = None) -> tuple[Any, str]:
    """Return the `kind` and the words with which `checked` asks for a number."""
    words = f"a number from {least}{f' to {most}' if most else ''}"
    return Annotated[float, Interval(ge=least, le=most)], words


@cache
def _adapter(kind: Any) -> TypeAdapter:
    return TypeAdapter(kind, config=ConfigDict(strict=True, allow_inf_nan=False))
